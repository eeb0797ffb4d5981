"""A cosine series as the trend of very smooth data, such as a formula's or a simulation's.

On such data a series is far more accurate than the network, which then reconstructs the residual.
On other data it rings, and diverges in gaps. The cases are distinguished by fits under penalties of
increasing order, which converge over the whole image only for smooth data.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from unscatter.core.arrays import Array, Shape
from unscatter.core.samples import Samples
from unscatter.reconstruction.sample_statistics import fit_local_quadratics
from unscatter.reconstruction.transform import Estimate, Origin

_TERM_COUNT = 28  # along each axis
_MARGIN = 0.25  # of the image's size; the cosines have zero slope only at its end
_CHOSEN_ORDER, _OTHER_ORDERS = 4, (2, 3, 5)  # of the penalized derivatives; 2 is a thin plate
_MIN_SAMPLES, _MAX_SAMPLES = 50, 3000
_LOCAL_FIT_COUNT = 50
_MAX_LOCAL_RESIDUAL = 0.52  # of a local quadratic, over the values' local deviation
_MIN_SMOOTH_FRACTION = 0.88  # of the local quadratics; photographs rarely reach it
# The blend weight falls from 1 to 0 over each of these intervals.
_CONVERGENCE_RATIO_LIMITS = 0.35, 0.6  # the last two fits' difference over the first two fits'
_DIFFERENCE_LIMITS = 0.1, 0.2  # the last two fits' difference over the values' deviation
_RESIDUAL_LIMITS = 5e-4, 1e-3  # at the samples, over the values' deviation; a hole magnifies it
_VALUE_BATCH_SIZE = 1 << 18


@dataclass(frozen=True)
class CosineSeries:
    shape: Shape  # of the image that it spans
    coefficients: Array  # (C, terms along y, terms along x)

    def evaluate_points(self, xy: Array) -> Array:
        """Return the (C, N) values."""
        values = np.empty((len(self.coefficients), len(xy)))
        step = _VALUE_BATCH_SIZE // (_TERM_COUNT * len(values)) + 1
        for start in range(0, len(xy), step):
            y_terms, x_terms = _compute_cosines(self.shape, *xy[start : start + step].T)
            values[:, start : start + step] = np.vecdot(y_terms @ self.coefficients, x_terms)
        return values

    def evaluate_grid(self, x: Array, y: Array) -> Array:
        """Return the (C, len(y), len(x)) values."""
        y_terms, x_terms = _compute_cosines(self.shape, x, y)
        return y_terms @ self.coefficients @ x_terms.T


@dataclass(frozen=True)
class CosineTrend:
    """Subtracts a series."""

    series: CosineSeries
    error_terms: tuple[CosineSeries, ...]  # its differences from the fits of adjacent orders
    is_fitted: Array  # (C,) whether the series is non-zero

    def transform(self, samples: Samples) -> Samples:
        return replace(samples, values=samples.values - self.series.evaluate_points(samples.xy).T)

    def inverse_transform(self, estimate: Estimate, origin: Origin) -> Estimate:
        values, errors = estimate
        x, y = np.arange(values.shape[2]) + origin[0], np.arange(values.shape[1]) + origin[1]
        if errors is not None:
            errors = errors + sum(np.abs(term.evaluate_grid(x, y)) for term in self.error_terms)
        return Estimate(values + self.series.evaluate_grid(x, y), errors)


def fit_cosine_trend(samples: Samples, shape: Shape, is_eligible: Array) -> CosineTrend | None:
    """Fit a trend that is zero except in the channels that are eligible and smooth."""
    count = len(samples.xy)
    if count < _MIN_SAMPLES:
        return None
    indices = np.random.default_rng(0).choice(count, min(count, _MAX_SAMPLES), replace=False)
    xy, values = samples.xy[indices], samples.values.T[:, indices]
    local = fit_local_quadratics(xy, values.T, _LOCAL_FIT_COUNT)
    deviation = values.std(axis=1)
    limit = _MAX_LOCAL_RESIDUAL * local.deviation + _RESIDUAL_LIMITS[1] * deviation
    is_smooth = (local.residual < limit).mean(axis=0) > _MIN_SMOOTH_FRACTION
    if not (is_eligible := is_eligible & is_smooth).any():
        return None
    fit_series = _prepare_fit(xy, values * is_eligible[:, None], shape)
    chosen, deviation = fit_series(_CHOSEN_ORDER), deviation + 1e-100
    residual = (values - CosineSeries(shape, chosen).evaluate_points(xy)).std(axis=1)
    weight = np.interp(residual / deviation, _RESIDUAL_LIMITS, (1, 0)) * is_eligible
    if not weight.any():
        return None
    lowest, lower, higher = map(fit_series, _OTHER_ORDERS)
    weight *= _compute_convergence_weight(lowest - lower, chosen - higher, deviation, shape)
    if not weight.any():
        return None
    series, *error_terms = (
        CosineSeries(shape, weight[:, None, None] * terms)
        for terms in (chosen, chosen - lower, chosen - higher)
    )
    return CosineTrend(series, tuple(error_terms), weight > 0)


def _compute_convergence_weight(first: Array, last: Array, deviation: Array, shape: Shape) -> Array:
    """Return 0 to 1 for each channel, from the differences of the first and the last two fits."""
    x, y = (np.linspace(0, length - 1, 2 * _TERM_COUNT) for length in shape[::-1])
    first_difference, last_difference = (
        np.sqrt(np.square(CosineSeries(shape, terms).evaluate_grid(x, y)).mean((1, 2))) + 1e-100
        for terms in (first, last)
    )
    weight = np.interp(last_difference / first_difference, _CONVERGENCE_RATIO_LIMITS, (1, 0))
    return weight * np.interp(last_difference / deviation, _DIFFERENCE_LIMITS, (1, 0))


def _prepare_fit(xy: Array, values: Array, shape: Shape) -> Callable[[int], Array]:
    """Return a function from a penalty order to the coefficients of a least-squares fit."""
    frequency = np.hypot(*np.mgrid[:_TERM_COUNT, :_TERM_COUNT])
    rows, columns = np.nonzero(frequency < min(_TERM_COUNT, 1.5 * len(xy) ** 0.5))
    y_terms, x_terms = _compute_cosines(shape, *xy.T)
    roughness = (4 + frequency[rows, columns] ** 2) / (4 + _TERM_COUNT**2)
    terms = y_terms.T[rows] * x_terms.T[columns]
    gram_matrix, projections = terms @ terms.T, terms @ values.T

    def fit_series(order: int) -> Array:
        coefficients = np.zeros((len(values), _TERM_COUNT, _TERM_COUNT))
        penalty = np.diag((1e-3 * roughness**order + 1e-13) * len(xy))
        coefficients[:, rows, columns] = np.linalg.solve(gram_matrix + penalty, projections).T
        return coefficients

    return fit_series


def _compute_cosines(shape: Shape, x: Array, y: Array) -> list[Array]:
    """Return the terms of each y and of each x. Chebyshev's recurrence is faster than `np.cos`."""
    phases = (
        ((positions + 0.5) / length + _MARGIN) / (1 + 2 * _MARGIN)
        for positions, length in zip((y, x), shape, strict=True)
    )
    return [chebvander(np.cos(np.pi * phase), _TERM_COUNT - 1) for phase in phases]
