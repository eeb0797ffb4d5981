"""Weighted sums of surfaces, and the estimation of their weights from held-out samples."""

from collections.abc import Sequence

import numpy as np

from unscatter.core.arrays import Array
from unscatter.core.surface import Surface

_PRIOR_VARIANCE = 0.25**2  # of a blend weight
_WEIGHT_TOLERANCE = 0.05  # a weight this close to 0 or 1 does not justify a second surface


class WeightedSumSurface(Surface):
    """The sum of surfaces, each multiplied by (C,) weights or by a (C_in, C) matrix.

    The predicted error is that of the first surface, multiplied by the (C,) `error_ratio`.
    """

    def __init__(
        self, terms: Sequence[tuple[Surface, Array]], error_ratio: Array | float = 1
    ) -> None:
        self._error_source = terms[0][0]
        self._terms = [term for term in terms if term[1].any()] or terms[:1]
        self.channel_count = terms[0][1].shape[-1]
        self._error_ratio = np.full(self.channel_count, error_ratio, float)

    def evaluate_points(self, xy: Array) -> Array:
        return self._sum_terms([surface.evaluate_points(xy) for surface, _ in self._terms])

    def evaluate_grid(self, x: Array, y: Array, *, copy: bool = True) -> Array:
        return self._sum_terms([term[0].evaluate_grid(x, y, copy=False) for term in self._terms])

    def predict_error(self) -> Surface:
        return WeightedSumSurface([(self._error_source.predict_error(), self._error_ratio)])

    def _sum_terms(self, arrays: list[Array]) -> Array:
        total = np.zeros((*arrays[0].shape[:-1], self.channel_count))
        for values, (_, weights) in zip(arrays, self._terms, strict=True):
            total += values @ weights if weights.ndim == 2 else values * weights
        return total


def estimate_blend_weights(base_errors: Array, errors: Array, prior: Array | float) -> Array:
    """Return the (C,) weights from 0 to 1 of a second predictor, given both (N, C) errors.

    The least-squares weight is combined with `prior` according to its sandwich variance, which is
    large if a few samples dominate the errors.
    """
    differences = base_errors - errors
    scale = np.abs(differences).max(axis=0, initial=np.finfo(float).tiny)
    differences, base_errors = (
        differences / scale,
        base_errors / np.where(differences.any(axis=0), scale, np.inf),
    )
    energy = np.maximum(np.square(differences).sum(axis=0), 1)
    weights = (differences * base_errors).sum(axis=0) / energy
    # Leverage-corrected residuals: a dominant sample would otherwise fit its own weight exactly.
    leverage = np.minimum(np.square(differences) / energy, 0.99)
    scores = differences * (base_errors - weights * differences) / (1 - leverage)
    variance = np.square(scores / energy).sum(axis=0)
    weights = (weights * _PRIOR_VARIANCE + prior * variance) / (_PRIOR_VARIANCE + variance)
    weights = weights.clip(0, 1)
    return np.where(np.abs(weights - 0.5) > 0.5 - _WEIGHT_TOLERANCE, weights.round(), weights)


def compute_gain_scores(base_losses: Array, losses: Array) -> Array:
    """Return the paired z-scores by which `losses` are below `base_losses`, along axis 0."""
    gains = base_losses - losses
    norms = np.sqrt(np.square(gains).sum(axis=0))
    return gains.sum(axis=0) / np.where(norms, norms, np.inf)
