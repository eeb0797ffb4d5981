"""Reading each table format into a `RawTable`."""

import io
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from unscatter.core.validation import check_file_size, check_table_size
from unscatter.io.errors import choose_dataset, guard_file_read, import_optional, wrap_read_errors
from unscatter.io.tables.arrays import read_npy_table, read_npz_table
from unscatter.io.tables.cells import AMBIGUOUS_NUMBER, is_numeric
from unscatter.io.tables.delimited import read_text_file, read_text_table
from unscatter.io.tables.gxyzf import read_gxyzf
from unscatter.io.tables.table import RawTable

_PARQUET_SUFFIXES = (".parquet", ".pq", ".parq")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_SHEET_PREVIEW_ROW_COUNT = 500


@contextmanager
def open_raw_table(path: Path, dataset: str | None = None) -> Iterator[RawTable]:
    """Read a table's cells. Errors in the block, too, become ValueErrors that name `path`."""
    with wrap_read_errors(path) if path.is_dir() else guard_file_read(path):
        check_dataset_option(path, dataset)
        yield _read_raw_table(path, dataset)


def check_dataset_option(path: Path, dataset: str | None) -> None:
    """Raise ValueError if `dataset` is given for a format that holds one table."""
    if dataset is not None and path.suffix.lower() not in _WORKBOOK_SUFFIXES:
        raise ValueError(
            f"--dataset {dataset!r} selects a sheet of a workbook, but this file holds one table; "
            f"select columns with --values"
        )


def is_parquet_path(path: Path) -> bool:
    """Return whether `path` is a Parquet file, or a directory, which must hold Parquet files."""
    return path.is_dir() or path.suffix.lower() in _PARQUET_SUFFIXES


def open_parquet_dataset(path: Path) -> Any:
    """Return a `pyarrow.dataset.Dataset`. Hive partition keys become dictionary columns."""
    pyarrow = import_optional("pyarrow", "parquet")
    datasets = import_optional("pyarrow.dataset", "parquet")
    partitioning = datasets.HivePartitioning.discover(infer_dictionary=True)
    dataset = datasets.dataset(path.absolute(), format="parquet", partitioning=partitioning)
    if not dataset.files:
        raise ValueError("the directory holds no Parquet files")
    # Arrow takes the first file's schema, but a later file can have more or wider columns.
    schemas = [dataset.schema, *(part.physical_schema for part in dataset.get_fragments())]
    schema = pyarrow.unify_schemas(schemas, promote_options="permissive")
    return datasets.dataset(path.absolute(), schema, "parquet", partitioning=dataset.partitioning)


def convert_arrow_table(table: Any, first_row_index: int = 0) -> RawTable:
    """Convert a `pyarrow.Table`. A stored pandas index becomes ordinary columns."""
    frame = table.to_pandas(ignore_metadata=True).set_axis(range(table.num_columns), axis=1)
    frame.index += first_row_index + 1
    return RawTable([frame], table.column_names)


def _read_raw_table(path: Path, dataset: str | None) -> RawTable:
    suffix = path.suffix.lower()
    if is_parquet_path(path):
        parquet = open_parquet_dataset(path)
        check_table_size((parquet.count_rows(), len(parquet.schema)))
        return convert_arrow_table(parquet.to_table())
    if suffix in (".npz", *_WORKBOOK_SUFFIXES):
        with zipfile.ZipFile(path) as archive:
            check_file_size(sum(member.file_size for member in archive.infolist()))
        return read_npz_table(path) if suffix == ".npz" else _read_workbook(path, dataset)
    if suffix == ".npy":
        return read_npy_table(path)
    if suffix == ".gxyzf":
        array, names = read_gxyzf(path)
        return RawTable([pd.DataFrame(array)], names)
    return _read_las(path) if suffix in (".las", ".laz") else read_text_file(path)


def _read_workbook(path: Path, dataset: str | None) -> RawTable:
    """Read a sheet as text, since it can have the same titles, units and totals."""
    sheets = pd.read_excel(path, None, header=None, engine="openpyxl", dtype=object)
    names = [name for name, sheet in sheets.items() if _has_numeric_row(sheet)]
    sheet = sheets[choose_dataset(names or list(sheets), dataset, "sheet")]
    sheet = sheet.dropna(axis=1, how="all").map(_format_sheet_cell, na_action="ignore")
    text = sheet.to_csv(sep="\t", header=False, index=False, lineterminator="\n")
    return read_text_table(io.StringIO(text), ("\t",))


def _has_numeric_row(sheet: pd.DataFrame) -> bool:
    rows = sheet.head(_SHEET_PREVIEW_ROW_COUNT).itertuples(index=False)
    return any(sum(is_numeric(str(cell).strip()) for cell in row) > 1 for row in rows)


def _format_sheet_cell(cell: object) -> str:
    """Format a cell as one line. The number 1.234 must not be parsed as a grouped integer."""
    text = " ".join(str(cell).splitlines())
    return f"{text}0" if isinstance(cell, float) and AMBIGUOUS_NUMBER.fullmatch(text) else text


def _read_las(path: Path) -> RawTable:
    """Read a LAS or LAZ point cloud, without the points that it flags as withheld."""
    with import_optional("laspy", "las").open(path) as reader:
        point_count = reader.header.point_count
        check_table_size((point_count,))
        cloud = reader.read()
    if len(cloud.points) != point_count:
        raise ValueError(
            f"it has {len(cloud.points):,} points, but its header specifies {point_count:,}"
        )
    names = ["x", "y", "z", *list(cloud.point_format.dimension_names)[3:]]
    is_kept = ~np.asarray(cloud.withheld, bool)
    columns = {name: np.asarray(cloud[name])[is_kept] for name in names}
    columns = {name: column for name, column in columns.items() if column.ndim == 1}
    crs = cloud.header.parse_crs()
    return RawTable(
        [pd.DataFrame(dict(enumerate(columns.values())), copy=False)],
        list(columns),
        default_values=["z"],
        skipped=Counter({"withheld point(s)": int((~is_kept).sum())}),
        crs=crs and crs.to_string(),
        is_map=True,
    )
