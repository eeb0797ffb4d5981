"""Standardized kriging errors, which decorrelate a smooth surface at linear cost.

Each sample is predicted from its nearest neighbours among those that precede it in a random order
(Vecchia's approximation). The early samples compare distant lines. The prediction variance
vanishes at a crossing, so the errors there have the largest coefficients.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from unscatter.core.arrays import Array

DEGREES_OF_FREEDOM = 4  # of the Student's t distribution of the errors

_NEIGHBOUR_COUNT = 12
_LEVEL_RATIO = 0.7  # the fraction of the samples from which each level predicts the others
_MIN_TARGETS_PER_LEVEL = 400
_TARGETS_PER_LINE = 2  # in each level
_BATCH_SIZE = 256


class Variogram(NamedTuple):
    """`nugget + distance ** exponent`, with distances in sample spacings."""

    exponent: float
    nugget: float


class KrigingErrors(NamedTuple):
    """Linear combinations of the samples that have equal variance if the lines are level."""

    indices: Array  # (M, K + 1): the predicted sample, and then its neighbours
    coefficients: Array  # (M, K + 1)

    @staticmethod
    def build(xy: Array, indices: Array, variogram: Variogram) -> "KrigingErrors":
        batches = np.array_split(indices, len(indices) // _BATCH_SIZE + 1)
        coefficients = [_compute_coefficients(xy[batch], variogram) for batch in batches]
        return KrigingErrors(indices, np.concatenate(coefficients))

    def evaluate(self, values: Array) -> Array:
        return np.vecdot(self.coefficients, values[self.indices])

    def compute_loss(self, values: Array) -> float:
        """Return the negative log-likelihood for errors with a Student's t distribution."""
        errors = np.abs(self.evaluate(values))
        scale = np.quantile(errors, 0.65) + 1e-12
        misfits = (
            (DEGREES_OF_FREEDOM + 1) / 2 * np.log1p((errors / scale) ** 2 / DEGREES_OF_FREEDOM)
        )
        return float(np.mean(misfits - np.log(self.coefficients[:, 0] / scale)))

    def sum_by_line(self, lines: Array) -> sparse.csr_array:
        """Return the matrix that maps the lines' offsets to the errors."""
        rows = np.repeat(np.arange(len(self.indices)), self.indices.shape[1])
        return sparse.csr_array(
            (self.coefficients.ravel(), (rows, lines[self.indices].ravel())),
            shape=(len(self.indices), lines.max() + 1),
        )


def select_neighbourhoods(xy: Array, lines: Array) -> Array:
    """Return `KrigingErrors.indices`, preferring samples that are nearest to another line."""
    # The result does not depend on the samples' order, and sorted queries are faster.
    order = np.argsort(xy @ [1j, 1], kind="stable")
    ranks = np.random.default_rng(0).permutation(len(order))
    count = max(_MIN_TARGETS_PER_LEVEL, _TARGETS_PER_LINE * (lines.max() + 1))
    levels = []
    while len(order) > _NEIGHBOUR_COUNT:
        is_source = ranks < max(int(len(order) * _LEVEL_RATIO), _NEIGHBOUR_COUNT)
        targets, priorities = order[~is_source], ranks[~is_source]
        order, ranks = order[is_source], ranks[is_source]
        tree = KDTree(xy.take(order, axis=0), 32, balanced_tree=False, compact_nodes=False)
        if len(targets) > count:
            is_own_line = lines[order[tree.query(xy[targets])[1]]] == lines[targets]
            targets = targets[np.argpartition(priorities + len(xy) * is_own_line, count)[:count]]
        neighbours = order[tree.query(xy[targets], _NEIGHBOUR_COUNT)[1]]
        levels.append(np.column_stack([targets, neighbours]))
    return np.concatenate(levels)


def _compute_coefficients(points: Array, variogram: Variogram) -> Array:
    """Return the weights of each standardized kriging error, for (M, K + 1, 2) positions."""
    x, y = np.moveaxis(points, 2, 0)
    squares = np.square(x[:, :, None] - x[:, None]) + np.square(y[:, :, None] - y[:, None])
    gamma = squares ** (variogram.exponent / 2) + variogram.nugget * (1 - np.eye(x.shape[1]))
    # This is the covariance of the differences between the neighbours and the first sample.
    covariance = gamma[:, 1:, :1] + gamma[:, :1, 1:] - gamma[:, 1:, 1:]
    weights = np.linalg.solve(covariance, np.ones_like(covariance[..., :1]))[..., 0]
    precision = weights.sum(axis=1, keepdims=True)
    return np.hstack([precision, -weights]) / np.sqrt(precision)
