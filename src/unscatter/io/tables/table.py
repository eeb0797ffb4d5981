"""The data types of the table readers."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from unscatter.core.arrays import Array
from unscatter.io.tables.cells import is_missing, normalize_cell

PREVIEW_CELL_COUNT = 400


@dataclass(frozen=True)
class ColumnSelection:
    """What to read. A column is a name or a number from 1; omitted columns are detected."""

    x: str | None = None
    y: str | None = None
    values: Sequence[str] = ()
    weights: str | None = None
    dataset: str | None = None
    nodata: float | None = None  # NaN disables sentinel detection
    line_ids: str | None = None  # a column of labels; `line` also selects Geosoft line records


@dataclass(frozen=True)
class Table:
    """Samples, with NaN for missing values."""

    xy: Array  # (N, 2)
    values: Array  # (N, C)
    x_name: str
    y_name: str
    value_names: list[str]
    weights: Array | None = None
    skipped: Counter[str] = field(default_factory=Counter)  # counts by description
    crs: str | None = None
    is_map: bool = False  # whether the format defines y as northward
    sentinels: Sequence[float] = ()  # the missing-value codes that were replaced by NaN
    line_ids: Array | None = None  # (N,) strings


@dataclass(frozen=True)
class RawTable:
    """A file's cells, before columns are selected and text is parsed."""

    # Consecutive rows. Columns are numbered from 0, and rows as `row_noun` counts them.
    blocks: Sequence[pd.DataFrame]
    header: list[str] | None
    row_noun: str = "row"
    decimal_mark: str | None = None  # None if the file does not establish one
    is_spreadsheet: bool = False  # whether rows can hold statistics or notes
    unmatched_header: str | None = None  # a line that names x and y but does not fit the rows
    line_records: Mapping[int, str] = field(default_factory=dict)  # labels by row number
    default_values: Sequence[str] = ()
    skipped: Counter[str] = field(default_factory=Counter)
    crs: str | None = None
    is_map: bool = False

    @cached_property
    def names(self) -> list[str]:
        """The header, or the column numbers from 1."""
        return self.header or [str(index + 1) for index in self.blocks[0]]

    @property
    def row_count(self) -> int:
        return sum(map(len, self.blocks))

    def get_columns(self, indices: Sequence[int]) -> pd.DataFrame:
        """Return all rows of the columns at `indices`."""
        return pd.concat([block[list(indices)] for block in self.blocks])

    def get_rows(self, is_selected: Array) -> pd.DataFrame:
        """Return the rows that a boolean mask over all blocks selects."""
        masks = np.split(
            is_selected, np.cumsum([len(block) for block in self.blocks[:-1]], dtype=int)
        )
        return pd.concat([block[mask] for block, mask in zip(self.blocks, masks, strict=True)])

    def get_preview(self, index: int) -> pd.Series:
        """Return the first cells of a column that are not empty."""
        return take_preview(block[index] for block in self.blocks)

    def get_text_preview(self, index: int) -> list[str]:
        """Return `get_preview` as strings, without missing-value tokens."""
        cells = map(normalize_cell, self.get_preview(index))
        return [cell for cell in cells if not is_missing(cell)]


def get_finite_numbers(column: pd.Series) -> Array:
    """Return the cells of `column` that are plain, finite numbers."""
    if column.dtype.kind not in "uifO":
        return np.empty(0)
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan)
    return numbers[np.isfinite(numbers)]


def take_preview(parts: Iterable[pd.Series]) -> pd.Series:
    """Return the first cells that are not empty, from consecutive parts of a column."""
    previews = []
    for part in parts:
        cells = part.head(2 * PREVIEW_CELL_COUNT).dropna()
        previews.append(cells if len(cells) >= PREVIEW_CELL_COUNT else part.dropna())
        if sum(map(len, previews)) >= PREVIEW_CELL_COUNT:
            break
    previews = [cells for cells in previews if len(cells)] or previews[:1]
    preview = pd.concat(previews) if len(previews) > 1 else previews[0]
    return preview.head(PREVIEW_CELL_COUNT)
