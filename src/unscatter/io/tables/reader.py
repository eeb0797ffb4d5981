"""Reading a table of samples into memory."""

from pathlib import Path

from unscatter.core.arrays import Array
from unscatter.io.sentinels import find_sentinels_by_column, replace_sentinels
from unscatter.io.tables.column_selection import (
    find_numeric_columns,
    select_columns,
    select_position_columns,
)
from unscatter.io.tables.conversion import convert_columns
from unscatter.io.tables.formats import open_raw_table
from unscatter.io.tables.line_ids import read_line_ids
from unscatter.io.tables.spectra import pivot_spectra
from unscatter.io.tables.table import ColumnSelection, Table


def read_table(path: Path, selection: ColumnSelection | None = None) -> Table:
    """Read the samples in a file of any supported format, or in a Parquet directory."""
    selection = selection or ColumnSelection()
    with open_raw_table(path, selection.dataset) as raw:
        position, value_indices, weight = select_columns(raw, selection)
        numbers, is_sample, skipped = convert_columns(raw, [*position, *value_indices, *weight])
        line_ids = read_line_ids(raw, selection.line_ids, is_sample) if selection.line_ids else None
    names = [raw.names[index] or str(index + 1) for index in (*position, *value_indices)]
    columns = list(numbers.T[: len(names)])
    sentinels = find_sentinels_by_column(lambda function: [function(columns)], selection.nodata)
    replace_sentinels(columns, sentinels)
    table = Table(
        numbers[:, :2],
        numbers[:, 2 : len(names)],
        names[0],
        names[1],
        names[2:],
        numbers[:, -1] if weight else None,
        skipped,
        raw.crs,
        raw.is_map,
        sorted(set().union(*sentinels)),
        line_ids,
    )
    return table if selection.values or weight or selection.line_ids else pivot_spectra(table)


def read_positions(path: Path) -> Array:
    """Read the (N, 2) positions of a table that needs no values, such as a bad-pixel list."""
    with open_raw_table(path) as raw:
        position = select_position_columns(raw, ColumnSelection(), find_numeric_columns(raw), 0)
        return convert_columns(raw, position).numbers
