"""Detecting angles that span several columns, of which the first alone is a wrong position."""

import re

from unscatter.io.tables.cells import AXES
from unscatter.io.tables.column_names import format_names, get_axis_family, split_words
from unscatter.io.tables.table import RawTable, get_finite_numbers

_ANGLE_PART = re.compile(r"[NSEW]|[\d.,]+['\"][NSEW]?")
_NEGATING_HEMISPHERES = ({"S"}, {"W"}, {"N", "S"}, {"E", "W"})


def reject_split_angles(table: RawTable, position: tuple[int, int]) -> None:
    """Raise ValueError if a position column and its neighbour are parts of one angle."""
    names = table.names
    for index, axis in zip(position, AXES, strict=True):
        if get_axis_family(names[index], axis) not in ("geographic", "celestial"):
            continue
        for first in (index, index - 1):  # lat_m is minutes after lat_d, and otherwise metres
            is_angle = 0 <= first < len(names) - 1 and get_axis_family(names[first], axis)
            if is_angle and _continues_in_next_column(table, first):
                listed = format_names(names[first : first + 2])
                raise ValueError(
                    f"one angle is split over the columns {listed}; "
                    f"combine them into signed decimal degrees, or into one cell such as 3°30'W"
                )


def find_unnamed_angle_part(table: RawTable, numeric: list[int]) -> int | None:
    """Return a text column of minutes or hemispheres that lies between `numeric` columns."""
    for index in sorted(set(range(numeric[0], numeric[-1])) - set(numeric)):
        cells = table.get_text_preview(index)
        if cells and all(map(_ANGLE_PART.fullmatch, cells)):
            return index
    return None


def _continues_in_next_column(table: RawTable, index: int) -> bool:
    degrees = get_finite_numbers(table.get_preview(index))
    words, next_words = map(split_words, table.names[index : index + 2])
    if next_words[-1:] in (["min"], ["minutes"], ["m"]) and next_words[:-1] in ([], words[:1]):
        return bool((degrees % 1 == 0).all())
    letters = {cell.upper() for cell in table.get_text_preview(index + 1)}
    return letters in _NEGATING_HEMISPHERES and bool((degrees >= 0).all())
