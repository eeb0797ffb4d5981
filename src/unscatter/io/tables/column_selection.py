"""Choosing the columns that hold the positions, the values and the weights."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from unscatter.core.arrays import Array
from unscatter.io.tables import column_names
from unscatter.io.tables.cells import (
    SPREADSHEET_ERROR,
    find_hemisphere,
    is_numeric,
    parse_number,
)
from unscatter.io.tables.column_names import Confidence, find_column, format_names
from unscatter.io.tables.line_ids import selects_line_records
from unscatter.io.tables.split_angles import find_unnamed_angle_part, reject_split_angles
from unscatter.io.tables.table import ColumnSelection, RawTable, get_finite_numbers

_MIN_COUNTER_LENGTH = 8
# A measurement that is not a plain number: a detection limit, or a number with a sign or unit.
_ANNOTATED_NUMBER = re.compile(
    r"[<>≤≥~].+|n\.?d\.?|b\.?d\.?l\.?|\([\d.,]+\)|[\d.,]+-|[$€£] ?[\d.,]+|[+-]?[\d.,]+ ?[%‰°]C?"
    r"|[+-]?\d+([.,]\d+ ?| )[^\W\d]{1,4}(/\w{1,3})?",
    re.IGNORECASE,
)
_CLOCK_TIME = re.compile(r"\d+:\d+(:[\d.,]+)?")


class ColumnIndices(NamedTuple):
    """The indices of a table's columns, by role."""

    position: tuple[int, int]
    values: list[int]
    weight: list[int]  # at most one


def select_columns(table: RawTable, selection: ColumnSelection) -> ColumnIndices:
    """Resolve the requested columns and detect the others. An ambiguity raises ValueError."""
    names = table.names
    values = [find_column(names, name) for name in selection.values or table.default_values]
    weight = [find_column(names, selection.weights)] if selection.weights else []
    reserved = [*values, *weight]
    if selection.line_ids and not selects_line_records(table, selection.line_ids):
        reserved.append(find_column(names, selection.line_ids))
    numeric = [index for index in find_numeric_columns(table) if index not in reserved]
    position = select_position_columns(table, selection, numeric, min_value_count=not values)
    if not values:
        candidates = [index for index in numeric if index not in position]
        values = _detect_value_columns(table, candidates, [*position, *reserved])
    return ColumnIndices(position, values, weight)


def find_numeric_columns(table: RawTable) -> list[int]:
    """Return the columns that hold measurements, even if many of their cells are invalid."""
    return [index for index in range(len(table.names)) if _is_numeric_column(table, index)]


def select_position_columns(
    table: RawTable, selection: ColumnSelection, numeric: list[int], min_value_count: int
) -> tuple[int, int]:
    """Return the indices of x and y."""
    x, y = (find_column(table.names, name) if name else None for name in (selection.x, selection.y))
    if x is None or y is None:
        if table.header:
            x, y = _detect_positions_by_name(table, numeric, x, y)
            reject_split_angles(table, (x, y))
        else:
            x, y = _detect_positions_by_order(table, numeric, x, y, min_value_count)
    if x == y:
        raise ValueError("it needs separate columns of numbers for x and y")
    return x, y


def _is_numeric_column(table: RawTable, index: int) -> bool:
    if all(block[index].dtype.kind in "uif" for block in table.blocks):
        return any(block[index].count() for block in table.blocks)
    column = table.get_preview(index)
    if column.dtype.kind in "uif":
        return len(column) > 0
    if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind != "O":
        return False
    cells = table.get_text_preview(index)
    numeric = [cell for cell in cells if _is_measurement(cell)]
    if 2 * len(numeric) >= len(cells):
        return bool(numeric)
    return 2 * len(set(numeric)) >= max(len(set(cells)), 6)  # numbers, and a word such as "dry"


def _is_measurement(cell: str) -> bool:
    return bool(
        (is_numeric(cell) and not _CLOCK_TIME.fullmatch(cell))
        or parse_number(cell, ".") is not None
        or _ANNOTATED_NUMBER.fullmatch(cell)
        or SPREADSHEET_ERROR.fullmatch(cell)
    )


def _detect_positions_by_name(
    table: RawTable, numeric: list[int], x: int | None, y: int | None
) -> tuple[int, int]:
    names = table.names
    pairs, confidence = column_names.find_position_pairs(names)
    if x is not None or y is not None:
        matching = [pair for pair in pairs if pair[0] == x or pair[1] == y]
        other_axis = [
            index
            for index, name in enumerate(names)
            if column_names.get_axis_family(name, "y" if y is None else "x") and index not in (x, y)
        ]
        pairs = matching or [(i if x is None else x, i if y is None else y) for i in other_axis]
        confidence = Confidence.PLAIN
    if len(pairs) == 1 and confidence < Confidence.QUALIFIED_MAP:
        # Such names also denote vector components, so no earlier columns may fit.
        earlier = [index for index in _remove_metadata(table, numeric) if index < min(pairs[0])]
        pairs += [(earlier[0], earlier[1])] if len(earlier) > 1 else []
    if len(pairs) == 1:
        return pairs[0]
    if pairs:
        options = " or ".join(f"--x {names[x]!r} --y {names[y]!r}" for x, y in pairs[:4])
        raise ValueError(f"several columns could be x and y; choose {options}")
    has_x = x is not None or any(column_names.get_axis_family(name, "x") for name in names)
    raise ValueError(
        f"no column could be {'y' if has_x else 'x'}; "
        f"choose with --x and --y from {format_names(names)}"
    )


def _detect_positions_by_order(
    table: RawTable, numeric: list[int], x: int | None, y: int | None, min_value_count: int
) -> tuple[int, int]:
    unused = [index for index in numeric if index not in (x, y)]
    if len(unused) < [x, y].count(None):
        raise ValueError("it needs separate columns of numbers for x and y")
    if x is not None or y is not None:
        return unused[0] if x is None else x, unused[0] if y is None else y
    if problem := _find_order_problem(table, unused, min_value_count):
        raise ValueError(
            f"{problem}; give each column one name in a header, "
            f"or choose with --x and --y from {format_names(table.names)}"
        )
    x, y = unused[:2]
    first_cells = table.get_text_preview(x)[:1]
    return (y, x) if any(find_hemisphere(cell) in ("N", "S") for cell in first_cells) else (x, y)


def _find_order_problem(table: RawTable, numeric: list[int], min_value_count: int) -> str | None:
    """Return why the first two numeric columns may not be x and y."""
    if table.unmatched_header:
        return f"the header {table.unmatched_header!r} does not fit the {len(table.names)} columns"
    if len(numeric) > 2 + min_value_count and _starts_with_counter(table, numeric):
        return f"column {numeric[0] + 1} counts the rows, so it may not be x"
    if (index := find_unnamed_angle_part(table, numeric)) is not None:
        cell = table.get_text_preview(index)[0]
        return f"column {index + 1} holds {cell!r}, which is part of an angle"
    return None


def _detect_value_columns(
    table: RawTable, numeric: list[int], reserved: Sequence[int]
) -> list[int]:
    """Return the numeric columns without metadata, unless the table has nothing else."""
    if values := _remove_metadata(table, numeric):
        return values
    others = [index for index in range(len(table.names)) if index not in (*reserved, *numeric)]
    others = [index for index in others if not _is_metadata(table, index)]
    if numeric and not others:
        return [index for index in numeric if not _is_identifier(table, index)] or numeric
    examples = "".join(
        f"; {table.names[index]!r} holds {cell!r}"
        for index in others[:3]
        for cell in table.get_text_preview(index)[:1]
    )
    names = [table.names[index] for index in numeric]
    hint = f"; to use {format_names(names)}, pass --values" if names else ""
    raise ValueError(f"it has no column of numbers besides x and y{examples}{hint}")


def _remove_metadata(table: RawTable, indices: list[int]) -> list[int]:
    return [index for index in indices if not _is_metadata(table, index)]


def _is_metadata(table: RawTable, index: int) -> bool:
    return _is_identifier(table, index) or column_names.is_time_name(table.names[index])


def _is_identifier(table: RawTable, index: int) -> bool:
    name = table.names[index]
    if not table.header or (
        index and not column_names.is_identifier_name(name, has_fractions=False)
    ):
        return False
    numbers = get_finite_numbers(table.get_preview(index))
    has_fractions = bool((numbers != numbers.round()).any())
    is_leading_counter = index == 0 and _is_counter(numbers, max_step=np.inf)
    return is_leading_counter or column_names.is_identifier_name(name, has_fractions=has_fractions)


def _starts_with_counter(table: RawTable, numeric: list[int]) -> bool:
    """Integers that increase unevenly can be sorted pixel positions, unless fractions follow."""
    following = get_finite_numbers(table.get_preview(numeric[1]))
    max_step = np.inf if (following != following.round()).any() else 1
    return _is_counter(get_finite_numbers(table.get_preview(numeric[0])), max_step) and (
        _is_counter(get_finite_numbers(table.get_columns(numeric[:1])[numeric[0]]), max_step)
    )


def _is_counter(numbers: Array, max_step: float) -> bool:
    steps = np.diff(numbers)
    is_increasing = ((steps >= 1) & (steps <= max_step)).all()
    return bool(len(numbers) >= _MIN_COUNTER_LENGTH and is_increasing and (numbers % 1 == 0).all())
