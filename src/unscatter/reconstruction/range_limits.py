"""Bounds on overshoot, which leave room for real peaks between the samples.

Few samples come near the top of a peak, whereas many lie on the plateau beside a step. The margin
beyond the extreme value is therefore proportional to its distance from the values next to it.
"""

import math
from dataclasses import dataclass
from operator import attrgetter

import numpy as np
from scipy import ndimage

from unscatter.core.arrays import Array
from unscatter.core.samples import Samples, SampleSource

_TAIL_FRACTION, _MIN_TAIL_COUNT = 0.005, 8
_TAIL_FACTOR = 4
# Margins are fractions of the range. On a lattice, all samples can miss the peaks equally.
_MIN_MARGIN, _MIN_PLATEAU_MARGIN = 0.05, 0.015
_MAX_MARGIN = 0.4
_SATURATED_MARGIN = 0.03  # a smaller one indicates a physical limit, such as sea level
_MAX_STATISTICS_SAMPLES = 20_000

_MAX_PLATEAU_DIFFERENCE = 0.1  # the median difference between neighbours, over their RMS
_SAMPLES_PER_CELL = 3
_WINDOW_SIZES = 5, 13  # cells
_MIN_OCCUPANCY = 0.7  # of the smaller window's cells
_PLATEAU_FACTOR = 2


@dataclass(frozen=True)
class RangeLimits:
    """Bounds for the whole image, and local ones in the channels that consist of plateaus."""

    extremes: Array  # (C, 2): the samples' minimum and maximum
    bounds: Array  # (C, 2): the same with margins
    has_plateaus: Array  # (C,)
    cell_size: int

    def apply_to(self, planes: Array, samples: Samples, extrapolation: Array | None = None) -> None:
        """Clip (C, h, w) planes in place. There is no margin where `extrapolation` is 1."""
        for channel, plane in enumerate(planes):
            plane.clip(*self.bounds[channel], out=plane)
            if self.has_plateaus[channel]:
                _clip_locally(plane, samples.xy, samples.values[:, channel], self.cell_size)
            if extrapolation is not None:
                plane += extrapolation * (plane.clip(*self.extremes[channel]) - plane)


def fit_range_limits(
    source: SampleSource,
    subsample: Samples,
    density: float,
    extrapolated_fraction: float,
    is_exempt: Array,
) -> RangeLimits:
    """Fit the bounds, which are infinite in the channels that are exempt."""
    extremes = np.column_stack(source.compute_bounds(attrgetter("values"))[1:])
    # Dividing by half the range first keeps every intermediate finite.
    half_range = np.maximum(np.diff(extremes / 2), np.finfo(float).tiny)
    step = len(subsample.xy) // _MAX_STATISTICS_SAMPLES + 1
    values, following = (
        (subsample.values.T[:, start::step] / 2 - extremes[:, :1] / 2) / half_range
        for start in (0, 1)
    )
    has_plateaus = _detect_plateaus(following - values[:, : following.shape[1]]) & ~is_exempt
    values.sort()
    rank = min(max(round(_TAIL_FRACTION * values.shape[1]), _MIN_TAIL_COUNT), values.shape[1] - 1)
    tails = np.column_stack([values[:, rank], 1 - values[:, -1 - rank]])
    margins = (_TAIL_FACTOR * tails - _SATURATED_MARGIN).clip(0, _MAX_MARGIN)
    min_margins = np.where(has_plateaus, _MIN_PLATEAU_MARGIN, _MIN_MARGIN)
    margins += min_margins[:, None] * max(1 - 10 * extrapolated_fraction, 0)
    extremes[is_exempt] = -np.inf, np.inf
    with np.errstate(over="ignore"):
        bounds = extremes + margins * half_range * [-2, 2]
    exponent = math.ceil(math.log2(_SAMPLES_PER_CELL / density) / 2)
    return RangeLimits(extremes, bounds, has_plateaus, 2 ** min(max(exponent, 1), 3))


def _detect_plateaus(differences: Array) -> Array:
    """Return whether most of each channel's (C, N) differences between neighbours are tiny."""
    squares = np.square(differences)
    limits = _MAX_PLATEAU_DIFFERENCE**2 * squares.sum(axis=1, keepdims=True)
    return np.sum(squares * squares.shape[1] < limits, axis=1) > squares.shape[1] / 2


def _clip_locally(plane: Array, xy: Array, values: Array, cell_size: int) -> None:
    shape = tuple(-(-length // cell_size) for length in plane.shape)
    columns, rows = ((xy.T + 0.5) / cell_size).astype(np.intp)
    # The maxima of the values and of their negatives.
    maxima = np.full((2, *shape), -np.inf)
    for cells, sign in zip(maxima, (1.0, -1.0), strict=True):
        np.maximum.at(
            cells.ravel(), rows * shape[1] + columns, np.multiply(sign, values, dtype=float)
        )
    occupancy = ndimage.uniform_filter(np.isfinite(maxima[0]) * 1.0, _WINDOW_SIZES[0])
    bounds = _compute_local_bounds(maxima, _WINDOW_SIZES[0])
    if (is_sparse := occupancy < _MIN_OCCUPANCY).any():
        bounds = np.where(is_sparse, _compute_local_bounds(maxima, _WINDOW_SIZES[1]), bounds)
    high, negated_low = bounds.repeat(cell_size, axis=2)[..., : plane.shape[1]]
    low = -negated_low
    for offset in range(cell_size):
        pixels = plane[offset::cell_size]
        np.minimum(pixels, high[: len(pixels)], out=pixels)
        np.maximum(pixels, low[: len(pixels)], out=pixels)


def _compute_local_bounds(maxima: Array, window_size: int) -> Array:
    """Return upper bounds for the values and for their negatives, from each cell's maxima."""
    minima = np.where(np.isfinite(maxima), -maxima[::-1], -np.inf)
    # The highest level that all samples in some block of 2 x 2 cells reach.
    blocks = np.full_like(minima, -np.inf)
    pairs = np.minimum(minima[:, 1:], minima[:, :-1])
    np.minimum(pairs[..., 1:], pairs[..., :-1], out=blocks[:, 1:, 1:])
    plateaus, peaks = _dilate(blocks, window_size // 2), _dilate(maxima, window_size // 2)
    with np.errstate(invalid="ignore", over="ignore"):
        bounds = peaks + _PLATEAU_FACTOR * (peaks - plateaus)
        bounds += _MIN_PLATEAU_MARGIN * peaks.sum(axis=0)
    return np.where(np.isnan(bounds), np.inf, bounds)


def _dilate(planes: Array, radius: int) -> Array:
    """Return the maxima of square windows; several times faster than `ndimage.maximum_filter`."""
    for _ in range(2):
        source, planes = planes, planes.copy(order="K")
        for shift in range(1, radius + 1):
            np.maximum(planes[:, shift:], source[:, :-shift], out=planes[:, shift:])
            np.maximum(planes[:, :-shift], source[:, shift:], out=planes[:, :-shift])
        planes = planes.mT
    return planes
