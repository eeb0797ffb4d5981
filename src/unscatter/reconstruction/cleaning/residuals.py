"""Leave-one-out residuals from planes that are fitted to each sample's nearest neighbours."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from unscatter.core.arrays import Array

_NEIGHBOUR_COUNT = 12
_MIN_NEIGHBOUR_COUNT = 5
_RIDGE = 0.01  # determines the slope across a track
_TINY = 1e-150


class Residuals(NamedTuple):
    """One entry for each tested sample."""

    value: Array
    deviation: Array  # the expected magnitude of `value`, from the neighbours' own residuals
    support: Array  # the correlation of the neighbours' residuals with a peak at the sample
    heights: Array  # (N, 4) of the neighbours towards `value`: nearest, near, highest, lowest
    distances: Array  # (N, 3) of the nearest neighbours

    @property
    def score(self) -> Array:
        return np.abs(self.value) / self.deviation

    def select(self, index: Array) -> "Residuals":
        return Residuals(*(field[index] for field in self))


class Neighbourhoods:
    """The nearest neighbours of the samples at the indices `centres`."""

    def __init__(self, tree: KDTree, centres: Array) -> None:
        self.centres = centres
        distances, indices = tree.query(tree.data[centres], _NEIGHBOUR_COUNT + 1)
        # Among duplicate positions, the centre itself need not come first.
        self._indices = np.where(indices[:, 1:] == centres[:, None], indices[:, :1], indices[:, 1:])
        self._distances = distances[:, 1:]
        radii = distances[:, -1:] + _TINY
        self._offsets = (tree.data[self._indices] - tree.data[centres, None]).mT / radii[:, None]
        self._peak = np.exp(-5 * (distances[:, 1:] / radii) ** 2)

    def compute_residuals(self, values: Array, is_excluded: Array) -> Residuals:
        """Fit `values` without the neighbours that `is_excluded` marks."""
        weights = np.where(is_excluded[self._indices], 0.0, 1.0)
        count = weights.sum(axis=1).clip(min=1)

        def subtract_mean(table: Array) -> tuple[Array, Array]:
            mean = np.vecdot(table, weights) / count
            return (table - mean[..., None]) * weights, mean

        errors, mean = subtract_mean(values[self._indices])
        differences = errors.copy()
        (x, y), (mean_x, mean_y) = subtract_mean(self._offsets.swapaxes(0, 1))
        # Gram-Schmidt orthogonalization of y against x solves the two-column regression.
        norm_x = np.vecdot(x, x) + _RIDGE
        shear = np.vecdot(x, y) / norm_x
        y, mean_y = y - shear[:, None] * x, mean_y - shear * mean_x
        norm_y = np.vecdot(y, y) + _RIDGE * (1 + shear**2)
        slope_x, slope_y = np.vecdot(x, errors) / norm_x, np.vecdot(y, errors) / norm_y
        errors -= slope_x[:, None] * x + slope_y[:, None] * y

        residual = values[self.centres] - mean + slope_x * mean_x + slope_y * mean_y
        residual[count < _MIN_NEIGHBOUR_COUNT] = 0
        leverage = 1 / count + mean_x**2 / norm_x + mean_y**2 / norm_y
        norm, peak = np.sqrt(np.vecdot(errors, errors)) + _TINY, subtract_mean(self._peak)[0]
        deviation = norm * np.sqrt((1 + leverage) / (count - 3).clip(min=1))
        correlation = np.vecdot(peak, errors) / norm / (np.sqrt(np.vecdot(peak, peak)) + _TINY)
        signs = np.sign(residual)
        surroundings = self._describe_neighbours(signs[:, None] * differences, weights)
        return Residuals(residual, deviation, signs * correlation, *surroundings)

    def _describe_neighbours(self, heights: Array, weights: Array) -> tuple[Array, Array]:
        """Return `Residuals.heights` and `Residuals.distances`."""
        nearest = np.argsort(-weights, axis=1, kind="stable")[:, :3]
        rows, kernel = np.arange(len(heights)), (self._peak * weights) ** 2
        near = np.vecdot(heights, kernel) / (kernel.sum(axis=1) + _TINY)
        columns = [heights[rows, nearest[:, 0]], near, heights.max(axis=1), heights.min(axis=1)]
        return np.column_stack(columns), self._distances[rows[:, None], nearest]
