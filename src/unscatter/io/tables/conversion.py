"""Converting the selected columns of a table to numbers."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from unscatter.core.arrays import Array
from unscatter.core.threads import map_in_threads
from unscatter.io.tables import column_names
from unscatter.io.tables.cells import (
    AMBIGUOUS_NUMBER,
    AXES,
    Axis,
    normalize_cell,
    parse_angle,
    parse_number,
)
from unscatter.io.tables.delimited import TEXT_ROWS
from unscatter.io.tables.summary_rows import find_summary_rows, is_summary_label
from unscatter.io.tables.table import RawTable

_Parser = Callable[[str], float | None]

_DEGREES_PER_UNIT = {"h": 15, "hours": 15, "rad": 180 / math.pi, "radians": 180 / math.pi}
_SUMMARY_ROWS = "row(s) of statistics"
_UNPLACED_ROWS = "row(s) without a position"


class ConvertedColumns(NamedTuple):
    """The selected columns of the rows that are samples."""

    numbers: Array  # (N, K)
    is_sample: Array  # for each row of the table
    skipped: Counter[str]


def convert_columns(table: RawTable, indices: Sequence[int]) -> ConvertedColumns:
    """Convert the columns at `indices`, of which the first two are x and y.

    Text in a row of data raises ValueError.
    """
    numbers, invalid_columns = parse_columns(table, indices, AXES)
    is_skipped = np.isnan(numbers[:, 0])
    is_skipped[is_skipped] = np.isnan(numbers[:, 1][is_skipped])
    is_skipped[list(invalid_columns)] = True
    skipped = table.skipped.copy()
    rows = ~is_skipped if is_skipped.any() else slice(None)
    if is_skipped.any():
        cells = table.get_rows(is_skipped)
        is_filled = cells.notna().any(axis=1).to_numpy()
        row_indices = np.flatnonzero(is_skipped)[is_filled]
        for row_index, row in zip(row_indices, cells[is_filled].itertuples(name=None), strict=True):
            invalid_index = invalid_columns.get(row_index)
            skipped[_classify_row(table, row, indices, numbers[row_index], invalid_index)] += 1
    numbers = numbers[rows]
    if table.is_spreadsheet:
        labels = table.get_columns(_find_label_columns(table, indices))
        if summary_rows := find_summary_rows(labels[rows], numbers):
            skipped[_SUMMARY_ROWS] += len(summary_rows)
            numbers = np.delete(numbers, summary_rows, axis=0)
            is_skipped[np.flatnonzero(~is_skipped)[summary_rows]] = True
    return ConvertedColumns(numbers, ~is_skipped, +skipped)


def parse_columns(
    table: RawTable, indices: Sequence[int], axes: Sequence[Axis] = ()
) -> tuple[Array, dict[int, int]]:
    """Return an (N, K) array with NaN for invalid cells, and each row's first invalid column.

    The first columns are positions along `axes`, and can hold angles.
    """
    numbers = np.empty((table.row_count, len(indices)), order="F")
    formats = [
        _get_position_format(table.names[index], axis)
        for index, axis in itertools.zip_longest(indices, axes)
    ]
    starts = [0, *itertools.accumulate(map(len, table.blocks))]

    def parse_block(block_index: int) -> dict[int, int]:
        block, start = table.blocks[block_index], starts[block_index]
        outputs = numbers[start : start + len(block)].T
        invalid_columns: dict[int, int] = {}
        for output, index, (scale, parse_position) in zip(outputs, indices, formats, strict=True):
            if (column := block[index]).dtype.kind in "uif":
                np.multiply(column.to_numpy(float), scale, out=output)
                continue
            parse = partial(_parse_cell, table.decimal_mark, scale, parse_position)
            output[:], invalid_rows = _parse_cells(column, parse)
            invalid_columns = (
                dict.fromkeys((start + invalid_rows).tolist(), index) | invalid_columns
            )
        return invalid_columns

    results = map_in_threads(parse_block, range(len(table.blocks)))
    return numbers, {row: index for result in results for row, index in result.items()}


def _get_position_format(name: str, axis: Axis | None) -> tuple[float, _Parser | None]:
    """Return the factor that converts a column to degrees, and the parser of its angles."""
    if axis is None:
        return 1, None
    family = column_names.get_axis_family(name, axis)
    words = re.findall(r"[a-z]+", name.lower()) if family in ("geographic", "celestial") else []
    scale = next((_DEGREES_PER_UNIT[word] for word in words if word in _DEGREES_PER_UNIT), 1)
    is_hours = family == "celestial" and axis == "x" and "deg" not in name.lower()
    return scale, partial(parse_angle, axis=axis, is_hours=is_hours)


def _find_label_columns(table: RawTable, indices: Sequence[int]) -> list[int]:
    kinds = [[dtype.kind for dtype in block.dtypes] for block in table.blocks]
    columns = enumerate(zip(*kinds, strict=True))
    return [index for index, kinds in columns if "O" in kinds and index not in indices]


def _parse_cells(column: pd.Series, parse: Callable[[object], float | None]) -> tuple[Array, Array]:
    codes, distinct_cells = pd.factorize(column)
    parsed = [*map(parse, distinct_cells.tolist()), math.nan]  # empty cells have the code -1
    is_invalid = np.array([number is None for number in parsed])
    return np.array(parsed, float)[codes], np.flatnonzero(is_invalid[codes])


def _parse_cell(
    decimal_mark: str | None,
    scale: float,
    parse_position: _Parser | None,
    cell: object,
) -> float | None:
    if isinstance(cell, float):
        return cell * scale
    text = normalize_cell(cell)
    if (number := parse_number(text, decimal_mark if isinstance(cell, str) else ".")) is not None:
        return number * scale
    return parse_position(text) if parse_position and not AMBIGUOUS_NUMBER.fullmatch(text) else None


def _classify_row(
    table: RawTable, row: tuple, indices: Sequence[int], numbers: Array, invalid_index: int | None
) -> str:
    """Return the kind of a row (its label, then its cells) that is skipped; raise for a sample."""
    if invalid_index is None:
        return _UNPLACED_ROWS
    location = f"{table.row_noun} {row[0]}"
    cells = ["" if pd.isna(cell) else str(cell).strip() for cell in row[1:]]
    if table.is_spreadsheet:
        pairs, confidence = column_names.find_position_pairs(cells)
        if confidence == column_names.Confidence.PLAIN and np.isnan(numbers[:2]).all():
            names = [table.names[index].casefold() for index in indices]
            is_repeated = names == [cells[index].casefold().lstrip("#% ") for index in indices]
            has_same_order = (indices[0], indices[1]) in pairs
            if is_repeated or (has_same_order and (len(cells) == 3 or np.isfinite(numbers).any())):
                return TEXT_ROWS
            raise ValueError(f"{location} is a second header with other columns; split the file")
        if any(is_summary_label(cells[index]) for index in (0, *indices[:2])):
            return _SUMMARY_ROWS
        if np.isnan(numbers).all():
            return TEXT_ROWS
    cell = cells[invalid_index]
    if cell[:1] in "<>≤≥":
        remedy = "replace each detection limit by a number, such as half the limit, or empty it"
    elif AMBIGUOUS_NUMBER.fullmatch(cell) and "," in cell:
        remedy = "its comma may mark decimals or thousands, so write it with a decimal point"
    else:
        remedy = "replace it by a number, or empty it"
    if invalid_index in indices[2:] and len(indices) > 3:
        remedy += "; or select other columns with --values"
    raise ValueError(
        f"column {table.names[invalid_index]!r} holds {cell!r} in {location}; {remedy}"
    )
