"""The Matern correlation of any smoothness, as a function of the squared distance.

A Matern correlation is a mixture of Gaussian ones, exp(-r^2 / 2t), in which t has a gamma
distribution with mean 1 and shape equal to the smoothness. The mixture is tabulated as a cubic
Hermite spline in log r^2, which is far cheaper to evaluate than the Bessel function.
"""

from functools import cache, lru_cache

import numpy as np
from scipy.linalg import toeplitz

from unscatter.core.arrays import Array

_NODE_STEP = 0.5
_LOG_VARIANCES = np.arange(-40, 5.5, _NODE_STEP)  # the quadrature nodes of log t
_MIN_LOG_SQUARE, _MAX_LOG_SQUARE, _KNOTS_PER_UNIT = -44, 10, 48
_CACHE_SIZE = 32  # at least the number of smoothness values that a fit can select


class MaternCorrelation:
    """The correlation 2^(1 - v) / Gamma(v) z^v K_v(z), with z = sqrt(2v) r and smoothness v."""

    def __init__(self, squared_distances: Array, smoothness: float) -> None:
        position = squared_distances.clip(np.exp(_MIN_LOG_SQUARE), np.exp(_MAX_LOG_SQUARE))
        np.log(position, out=position)
        position -= _MIN_LOG_SQUARE
        position *= _KNOTS_PER_UNIT
        self._intervals = position.astype(np.intp)
        position -= self._intervals
        self._fractions, self._smoothness = position, smoothness

    def evaluate(self) -> Array:
        return self._evaluate_spline(_tabulate_correlation(self._smoothness))

    def differentiate(self) -> tuple[Array, Array]:
        """Return the derivatives by log r^2 and by log smoothness."""
        by_log_square, by_smoothness = _tabulate_derivatives(self._smoothness)
        return self._evaluate_spline(by_log_square), self._evaluate_spline(by_smoothness)

    def _evaluate_spline(self, coefficients: Array) -> Array:
        # The indices are valid; "clip" only selects NumPy's faster loop.
        result = coefficients[-1].take(self._intervals, mode="clip")
        for row in coefficients[-2::-1]:
            result *= self._fractions
            result += row.take(self._intervals, mode="clip")
        return result


@lru_cache(_CACHE_SIZE)
def _tabulate_correlation(smoothness: float) -> Array:
    coefficients = _tabulate_mixture(_compute_mixture_weights(smoothness)[0])
    coefficients[0] += 1
    return coefficients


@lru_cache(_CACHE_SIZE)
def _tabulate_derivatives(smoothness: float) -> tuple[Array, Array]:
    weights, exponents = _compute_mixture_weights(smoothness)
    by_log_square = _tabulate_correlation(smoothness)[1:] * _KNOTS_PER_UNIT * [[1], [2], [3]]
    return by_log_square, _tabulate_mixture(weights * (exponents - weights @ exponents))


def _compute_mixture_weights(smoothness: float) -> tuple[Array, Array]:
    """Return the weights of the quadrature nodes, and their logarithms before normalization."""
    exponents = smoothness * (_LOG_VARIANCES - np.exp(_LOG_VARIANCES))
    # The lower limit avoids subnormal products, on which arithmetic is slow.
    weights = np.exp(exponents.clip(min=-200))
    return weights / weights.sum(), exponents


def _tabulate_mixture(weights: Array) -> Array:
    """Return the (4, intervals) polynomial coefficients, in ascending order."""
    # In log r^2 the Gaussians are shifts of one another, so their mixture is a convolution.
    table = _tabulate_gaussian()
    row = np.concatenate([weights[::-1], np.zeros(table.shape[1] - len(weights))])
    column = np.concatenate([row[:1], row[len(weights) :]])
    return (toeplitz(column, row) @ table).reshape(4, -1)


@cache
def _tabulate_gaussian() -> Array:
    """Return the spline of a Gaussian minus 1 in log r^2 / t, as (4, nodes, intervals)."""
    start, stop = _MIN_LOG_SQUARE - _LOG_VARIANCES[-1], _MAX_LOG_SQUARE - _LOG_VARIANCES[0]
    knots = np.arange(start * _KNOTS_PER_UNIT, (stop + _NODE_STEP) * _KNOTS_PER_UNIT + 1)
    exponents = (-0.5 * np.exp(knots / _KNOTS_PER_UNIT)).clip(min=-100)
    values, slopes = np.expm1(exponents), exponents * np.exp(exponents) / _KNOTS_PER_UNIT
    rise, left, right = np.diff(values), slopes[:-1], slopes[1:]
    table = np.stack([values[:-1], left, 3 * rise - 2 * left - right, left + right - 2 * rise])
    return table.reshape(4, -1, round(_NODE_STEP * _KNOTS_PER_UNIT))
