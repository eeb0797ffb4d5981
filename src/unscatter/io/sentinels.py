"""Detection of undeclared missing-value codes, such as -9999, -999.25 and 1e33."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from unscatter.core.arrays import Array

# Applies a function to the columns of each partition of a table, and returns the results.
PartitionMapper = Callable[[Callable[[Sequence[Array]], Any]], Sequence[Any]]

_NINES = [10.0**digits - 1 for digits in range(4, 8)]
# Codes that are rarely measurements: sentinels even inside the range of the data.
_STRONG_CODES = (
    *_NINES,
    *(-nines for nines in _NINES),
    *(-999.0, -999.25, -999.9, -999.99, -999.999, -9999.25, -9999.9, -9999.99, 9999.9, 9999.99),
)
# Codes that are also plausible measurements: sentinels only far outside the range of the data.
_WEAK_CODES = (
    *(-99.0, -99.9, -99.99, -888.0, -7777.0, -8888.0, -9998.0, -32767.0, -32768.0),
    *(99.9, 99.99, 999.0, 999.9, 999.99, 32767.0, 65535.0),
)
_MIN_HUGE_CODE = 9.9e7  # any value beyond this can be a code: 2**31 - 1, 1e20, 1e33, 3.4e38
_MAX_EXTREME_ROUNDS = 3
_NEIGHBOURHOOD = 0.01  # relative to the code


def find_partitioned_sentinels(
    map_partitions: Callable[[Callable[[Array], Any]], Sequence[Any]],
) -> list[float]:
    """Return the missing-value codes, exactly as stored, in one partitioned array of values."""

    def map_columns(function: Callable[[Sequence[Array]], Any]) -> Sequence[Any]:
        return map_partitions(lambda values: function([values]))

    return find_sentinels_by_column(map_columns, position_count=0)[0]


def find_sentinels_by_column(
    map_partitions: PartitionMapper, nodata: float | None = None, position_count: int = 2
) -> list[list[float]]:
    """Return the missing-value codes in each column of a partitioned table.

    The first `position_count` columns are positions. They repeat on any lattice, so there a code,
    `nodata` included, must lie outside the other values. A `nodata` of NaN disables detection.
    """
    by_partition = map_partitions(
        lambda columns: [
            _find_candidates(column, index < position_count, nodata)
            for index, column in enumerate(columns)
        ]
    )
    candidates = [sorted(set().union(*sets)) for sets in zip(*by_partition, strict=True)]
    if not any(candidates) or (nodata is not None and np.isnan(nodata)):
        return [[] for _ in candidates]
    statistics = map_partitions(lambda columns: list(map(_measure, candidates, columns)))
    return [
        _select_sentinels(candidates[index], partitions, index < position_count, nodata)
        for index, partitions in enumerate(zip(*statistics, strict=True))
    ]


def replace_sentinels(columns: Sequence[Array], sentinels: Sequence[list[float]]) -> None:
    """Replace each column's sentinels by NaN, in place."""
    for column, codes in zip(columns, sentinels, strict=True):
        if codes:
            column[np.isin(column, codes)] = np.nan


def _select_sentinels(
    candidates: list[float], statistics: Sequence[Any], is_position: bool, nodata: float | None
) -> list[float]:
    counts, lows, highs = zip(*statistics, strict=True)
    rule = _is_position_sentinel if is_position else _is_value_sentinel
    return [
        code
        for code, (count, neighbour_count) in zip(candidates, np.sum(counts, axis=0), strict=True)
        if rule(code, _is_among(code, [nodata]), count, neighbour_count, min(lows), max(highs))
    ]


def _find_candidates(values: Array, is_position: bool, nodata: float | None) -> set[float]:
    """Return the codes that occur in `values`. Most columns need only their range checked."""
    low, high = _compute_range(values)
    codes = [] if nodata is None else [nodata]
    codes += [] if is_position else _STRONG_CODES
    stored = {variant for code in codes for variant in (code, _round_to_float32(code))}
    found = {code for code in stored if low <= code <= high and _equals(values, code).any()}
    for _ in range(_MAX_EXTREME_ROUNDS):
        extremes = {code for code in (low, high) if _can_be_code(code)}
        if not extremes:
            break
        found |= extremes
        values = values[~np.isin(values, list(extremes))]
        low, high = _compute_range(values)
    return found


def _measure(candidates: list[float], values: Array) -> tuple[list[list[int]], float, float]:
    """Return each candidate's count and neighbour count, and the range of the other values."""
    others = values[~np.isin(values, candidates)] if candidates else values
    counts = []
    for code in candidates:
        radius = abs(code) * _NEIGHBOURHOOD
        is_near = (others > np.float64(code - radius)) & (others < np.float64(code + radius))
        counts.append([int(_equals(values, code).sum()), int(is_near.sum())])
    return counts, *_compute_range(others)


def _is_value_sentinel(
    code: float, is_declared: bool, count: int, neighbour_count: int, low: float, high: float
) -> bool:
    if is_declared:
        return True
    if low > high:  # no other value exists
        return code < 0 and _is_among(code, _STRONG_CODES)
    gap, spread = max(low - code, code - high), high - low
    if abs(code) >= _MIN_HUGE_CODE:
        return _is_huge_sentinel(code, count, low, high)
    if _is_among(code, _STRONG_CODES):
        return count > max(neighbour_count, 1) or (code < 0 and gap > max(spread, -code / 2))
    min_gap = max(spread / 4 if code < 0 else spread, abs(code) / 4)
    return count > 1 and gap > min_gap and (spread > 0 or code < 0)


def _is_position_sentinel(
    code: float, is_declared: bool, count: int, neighbour_count: int, low: float, high: float
) -> bool:
    is_strong = _is_among(code, _STRONG_CODES)
    if is_declared and is_strong and count > neighbour_count:
        return True
    if abs(code) >= _MIN_HUGE_CODE and not is_declared:
        return _is_huge_sentinel(code, count, low, high)
    gap, spread = max(low - code, code - high), high - low
    is_isolated = gap > max(spread, abs(code) / 4) or code <= -99 < 0 <= low
    return spread > 0 and is_isolated and (is_declared or count > 1 or (is_strong and code < 0))


def _is_huge_sentinel(code: float, count: int, low: float, high: float) -> bool:
    """A single huge value can be a bright point, so it must be far more extreme."""
    min_ratio = 1e3 if count > 1 else 1e15
    return (low < high or abs(code) >= 1e20) and abs(code) > min_ratio * max(abs(low), abs(high))


def _can_be_code(value: float) -> bool:
    return _MIN_HUGE_CODE <= abs(value) < np.inf or _is_among(value, _STRONG_CODES + _WEAK_CODES)


def _is_among(value: float, codes: Sequence[float | None]) -> bool:
    return any(code is not None and value in (code, _round_to_float32(code)) for code in codes)


@lru_cache(maxsize=256)
def _round_to_float32(value: float) -> float:
    return float(np.float32(value)) if abs(value) <= float(np.finfo(np.float32).max) else value


def _equals(values: Array, code: float) -> Array:
    return values == np.float64(code)


def _compute_range(values: Array) -> tuple[float, float]:
    """Return the finite minimum and maximum, or (inf, -inf) if no value is finite."""
    if not values.size:
        return np.inf, -np.inf
    low, high = (float(reducer.reduce(values, axis=None)) for reducer in (np.fmin, np.fmax))
    is_finite = np.isfinite([low, high]).all()
    return (low, high) if is_finite else _compute_range(values[np.isfinite(values)])
