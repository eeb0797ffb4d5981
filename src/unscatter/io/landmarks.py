"""A table of face image files and their 68 landmarks."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from unscatter.core.arrays import Array
from unscatter.io.tables.conversion import parse_columns
from unscatter.io.tables.formats import open_raw_table

_COORDINATE_NAMES = [f"{axis}{index}" for index in range(68) for axis in "xy"]


class Landmarks(NamedTuple):
    """One entry for each face."""

    files: list[str]
    points: Array  # (N, 68, 2), x first
    splits: list[str] | None


def read_landmarks(path: Path) -> Landmarks:
    """Read the columns file, x0, y0 to x67, y67, and optionally split."""
    with open_raw_table(path) as table:
        indices = {name.casefold(): index for index, name in enumerate(table.names)}
        if not {"file", *_COORDINATE_NAMES} <= indices.keys():
            raise ValueError("it needs a header with the columns file and x0, y0 to x67, y67")
        frame = table.get_columns(range(len(table.names)))
        is_face = frame.notna().any(axis=1).to_numpy()
        points = parse_columns(table, [indices[name] for name in _COORDINATE_NAMES])[0][is_face]
        if not (is_complete := np.isfinite(points).all(axis=1)).all():
            raise ValueError(
                f"data row {is_complete.argmin() + 1} lacks a number; complete or remove it"
            )

    def get_strings(name: str) -> list[str]:
        return [str(cell).strip() for cell in frame[indices[name]][is_face]]

    splits = [split.casefold() for split in get_strings("split")] if "split" in indices else None
    return Landmarks(get_strings("file"), points.reshape(-1, 68, 2), splits)
