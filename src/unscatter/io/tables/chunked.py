"""Reading a Parquet table as Dask arrays, with the same conversion as in memory."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
import pandas as pd
from dask.delayed import delayed

from unscatter.core.arrays import Array
from unscatter.io.errors import wrap_read_errors
from unscatter.io.sentinels import find_sentinels_by_column, replace_sentinels
from unscatter.io.tables.column_selection import select_columns
from unscatter.io.tables.conversion import ConvertedColumns, convert_columns
from unscatter.io.tables.formats import (
    check_dataset_option,
    convert_arrow_table,
    is_parquet_path,
    open_parquet_dataset,
)
from unscatter.io.tables.spectra import pivot_spectra
from unscatter.io.tables.table import ColumnSelection, RawTable, Table, take_preview

_Reader = Callable[[], ConvertedColumns]

_PARTITION_BYTES = 64 * 10**6


class _Partition(NamedTuple):
    """Consecutive row groups of one file."""

    fragment: Any
    schema: Any
    first_row_index: int

    def read_columns(self, names: list[str]) -> ConvertedColumns:
        """Read x, y and the values."""
        table = self.fragment.to_table(schema=self.schema, columns=names)
        return convert_columns(convert_arrow_table(table, self.first_row_index), range(len(names)))


def open_table(path: Path, selection: ColumnSelection) -> Table:
    """Open a Parquet file or directory. The table's `xy` and `values` are Dask arrays."""
    with wrap_read_errors(path):
        if not is_parquet_path(path):
            raise ValueError("a table larger than memory must be a Parquet file or directory")
        check_dataset_option(path, selection.dataset)
        dataset = open_parquet_dataset(path)
        partitions, preview = _split_into_partitions(dataset), _read_preview(dataset)
        position, value_indices, _ = select_columns(preview, selection)
        names = [preview.names[index] for index in (*position, *value_indices)]
        readers = [partial(partition.read_columns, names) for partition in partitions]
        summaries = dask.compute(*(delayed(partial(_summarize, read))() for read in readers))
        sentinels = find_sentinels_by_column(partial(_map_partitions, readers), selection.nodata)
        if len(names) == 4 and not selection.values:
            _reject_long_format(readers[0]().numbers, names)
    array = da.concatenate(
        [
            da.from_delayed(
                delayed(partial(_read_numbers, read, sentinels))(), (row_count, len(names)), float
            )
            for read, (row_count, _) in zip(readers, summaries, strict=True)
        ]
    )
    return Table(
        array[:, :2],
        array[:, 2:],
        names[0],
        names[1],
        names[2:],
        skipped=sum((skipped for _, skipped in summaries), Counter()),
        sentinels=sorted(set().union(*sentinels)),
    )


def _read_preview(dataset: Any) -> RawTable:
    """Return the cells that column selection inspects: the first ones that are not empty."""

    def read_column(name: str) -> pd.Series:
        batches = dataset.to_batches(columns=[name], use_threads=False)
        parts = (batch.column(0).to_pandas() for batch in batches)
        return take_preview(parts).reset_index(drop=True)

    names = dataset.schema.names
    return RawTable([pd.DataFrame(dict(enumerate(map(read_column, names))))], names)


def _split_into_partitions(dataset: Any) -> list[_Partition]:
    partitions, row_index = [], 0
    for fragment in dataset.get_fragments():
        groups = fragment.row_groups
        end_bytes = np.cumsum([group.num_rows * 8 * len(dataset.schema) for group in groups])
        for _, indices in pd.Series(range(len(groups))).groupby(end_bytes // _PARTITION_BYTES):
            subset = fragment.subset(row_group_ids=indices.tolist())
            partitions.append(_Partition(subset, dataset.schema, row_index))
            row_index += sum(groups[index].num_rows for index in indices)
    if not row_index:
        raise ValueError("it holds no samples")
    return partitions


def _summarize(read: _Reader) -> tuple[int, Counter[str]]:
    numbers, _, skipped = read()
    return len(numbers), skipped


def _map_partitions(readers: Sequence[_Reader], function: Callable[..., Any]) -> Any:
    return dask.compute(*(delayed(partial(_apply, function, read))() for read in readers))


def _apply(function: Callable[[Sequence[Array]], Any], read: _Reader) -> Any:
    return function(list(read().numbers.T))


def _read_numbers(read: _Reader, sentinels: list[list[float]]) -> Array:
    numbers = read().numbers
    replace_sentinels(list(numbers.T), sentinels)
    return numbers


def _reject_long_format(numbers: Array, names: list[str]) -> None:
    """Raise ValueError for spectra that `read_table` would pivot, which needs the whole table."""
    positions, counts = np.unique(numbers[:, :2] @ [1, 1j], return_counts=True)
    complete = numbers[
        np.isin(numbers[:, :2] @ [1, 1j], positions[counts == counts.max(initial=0)])
    ]
    table = Table(complete[:, :2], complete[:, 2:], names[0], names[1], names[2:])
    if pivot_spectra(table) is not table:
        raise ValueError(
            f"it has one row for each position and {names[2]!r}, which needs an in-memory read; "
            f"omit --scheduler, or store one column for each {names[2]!r}"
        )
