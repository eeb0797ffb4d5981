"""Reading and writing tables of samples."""

from unscatter.io.tables.reader import read_positions, read_table
from unscatter.io.tables.table import ColumnSelection, Table
from unscatter.io.tables.writer import check_table_path, write_table

__all__ = [
    "ColumnSelection",
    "Table",
    "check_table_path",
    "read_positions",
    "read_table",
    "write_table",
]
