"""Detecting the rows of statistics that spreadsheets add to a table."""

import itertools
import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from unscatter.core.arrays import Array

_AGGREGATES = ("total", "totals", "subtotal", "grand total", "sum", "average", "mean")
_STATISTIC = re.compile(
    r"((sub|grand |overall |column |sample )?(totals?|sums?|averages?|avg|means?|median|variance)"
    r"|minimum|maximum|st(d|andard)?\.? ?(dev(iation|\.[sp])?|err(or)?)|std|skew(ness)?|kurtosis"
    r"|(min|max)\.?(?= )|summe|gesamt|somme|mittelwert|moyenne|\d\d?%)( values?)?"
)
# These are also plausible names, such as a station Max or the state SD.
_ABBREVIATED_STATISTIC = re.compile(r"min|max|sd|se|var|n|count|range|mode|q[13]|cv|rms")
_MAX_SUMMARY_ROWS = 20
_MAX_SPREADSHEET_ROWS = 1 << 20  # a longer table has no subtotals between its rows
_MIN_AGGREGATED_ROWS = 8
_MAX_SUBTOTAL_FRACTION = 0.25


def is_summary_label(cell: object) -> bool:
    """Return whether `cell` names a statistic."""
    label = _normalize(cell)
    return bool(_STATISTIC.fullmatch(label) or _ABBREVIATED_STATISTIC.fullmatch(label))


def find_summary_rows(labels: pd.DataFrame, numbers: Array) -> list[int]:
    """Return the indices of the rows that summarise the others.

    `labels` holds the text columns, and `numbers` x, y and the values of the same rows.
    """
    indices: set[int] = set()
    row_count = len(numbers)
    for column_index, (_, column) in enumerate(labels.items()):
        for row_indices in (range(row_count), range(row_count - 1, -1, -1)):
            indices.update(_find_summary_block(column, numbers, row_indices))
        if column_index == 0 and row_count <= _MAX_SPREADSHEET_ROWS:
            indices.update(_find_subtotals(column))
    if not indices:
        with np.errstate(over="ignore", invalid="ignore"):
            indices.update([row_count - 1] if _ends_with_aggregates(numbers) else [])
    return sorted(indices)


def _find_summary_block(column: pd.Series, numbers: Array, row_indices: Iterable[int]) -> list[int]:
    """Return the leading `row_indices` that form a block of different statistics."""
    window = list(itertools.islice(row_indices, _MAX_SUMMARY_ROWS))
    labelled = [
        offset for offset, index in enumerate(window) if is_summary_label(column.iloc[index])
    ]
    # A block of known labels can include fewer unknown ones, such as "Trimmed mean".
    lengths = [
        offset + 1 for count, offset in enumerate(labelled, 1) if 3 * count >= 2 * (offset + 1)
    ]
    block = window[: max(lengths, default=0)]
    if len(block) in (0, len(column)):
        return []
    if column.isin(column.iloc[block]).sum() > column.iloc[block].nunique():
        return []  # a repeated label is a category
    if len(block) > 1 or _STATISTIC.fullmatch(_normalize(column.iloc[block[0]])):
        return block
    position, positions = numbers[block[0], :2], np.delete(numbers[:, :2], block, axis=0)
    statistics = (np.min, np.max, np.size, lambda array, axis: np.std(array, axis, ddof=1))
    with np.errstate(invalid="ignore"):
        expected = [function(positions, 0) for function in statistics[: 2 + len(positions)]]
    return block if any(np.allclose(position, row, 1e-6, 0.01) for row in expected) else []


def _find_subtotals(column: pd.Series) -> list[int]:
    spellings = [
        case(label) + suffix
        for label in _AGGREGATES
        for case in (str.lower, str.upper, str.title, str.capitalize)
        for suffix in ("", ":")
    ]
    (indices,) = column.isin(spellings).to_numpy().nonzero()
    return indices.tolist() if len(indices) <= _MAX_SUBTOTAL_FRACTION * len(column) else []


def _ends_with_aggregates(numbers: Array) -> bool:
    """Return whether the last row holds the sums or means of x, y and a value, under any label."""
    if len(numbers) < _MIN_AGGREGATED_ROWS or numbers.shape[1] < 3:
        return False
    matches = np.ones(2, bool)
    for column in numbers.T[:3]:
        samples = (
            column[:-1] if np.isfinite(column.sum()) else column[:-1][np.isfinite(column[:-1])]
        )
        if not len(samples):
            return False
        total, spread = samples.sum(), np.ptp(samples[:1000])
        matches &= np.isclose(column[-1], [total, total / len(samples)], 0, 1e-3 * spread)
        if not matches.any():
            return False
    return True


def _normalize(cell: object) -> str:
    return cell.strip(" :.=").lower() if isinstance(cell, str) else ""
