"""Long-format spectra: one row for each position and wavenumber."""

from dataclasses import replace

import numpy as np

from unscatter.core.arrays import Array
from unscatter.core.validation import MAX_CHANNELS
from unscatter.io.tables.table import Table

_PREVIEW_ROW_COUNT = 200_000


def pivot_spectra(table: Table) -> Table:
    """Return one channel for each wavenumber if `table` is in long format, or else `table`."""
    if table.values.shape[1] != 2 or not _can_be_band_column(table.values[:, 0]):
        return table
    bands, band_indices = np.unique(table.values[:, 0], return_inverse=True)
    row_count = len(band_indices)
    if not 2 < len(bands) <= row_count / 2 or row_count % len(bands):
        return table
    _, first_rows, position_indices = np.unique(
        table.xy @ [1, 1j], return_index=True, return_inverse=True
    )
    cell_count = len(np.unique(position_indices * len(bands) + band_indices))
    if not len(first_rows) * len(bands) == row_count == cell_count:
        return table
    spectra = np.empty((len(first_rows), len(bands)))
    spectra[position_indices, band_indices] = table.values[:, 1]
    names = [f"{table.value_names[0]} {band:g}" for band in bands]
    return replace(table, xy=table.xy[first_rows], values=spectra, value_names=names)


def _can_be_band_column(column: Array) -> bool:
    """Avoid sorting a long column that has more distinct values than a table has channels."""
    return len(np.unique(column[:_PREVIEW_ROW_COUNT])) <= MAX_CHANNELS
