"""Cross-validation of a guide by local kriging, which costs far less than a reconstruction."""

import math
from dataclasses import replace
from functools import cache

import numpy as np

from unscatter.core.arrays import Array
from unscatter.reconstruction.blending import compute_gain_scores
from unscatter.reconstruction.guided_kriging import Covariance, Neighbourhoods
from unscatter.reconstruction.guided_samples import GuidedSamples

_PIXELS_PER_TEST = 70
_TEST_COUNT_LIMITS = 500, 10_000
_MIN_GAIN_SCORE = 1.5  # in standard errors
_MAX_REGRESSION_LOSS = 0.8  # the fraction of the squared error that the regression may leave
_MIN_REGRESSOR_ERROR = 1e-4  # RMS; a smaller one is the rounding of a smooth regressor
_COVARIANCES = (
    Covariance((0.012, 0.15, 0.12, 0.5, 0.03, 0.03), 0.02),  # the guide marks the values' edges
    Covariance((0.026, 0.045, 0.115, 0.08, 0.12, 0.145), 0.03),  # similar patches, similar values
)
_NUGGETS = 0.02, 0.2  # for noisy samples


class GuideValidator:
    """Predicts the samples at `test_indices` from the other folds. Errors are of scaled values."""

    def __init__(self, guided: GuidedSamples, folds: Array) -> None:
        samples, spec = guided.samples, guided.spec
        count = np.clip(math.prod(spec.shape) // _PIXELS_PER_TEST, *_TEST_COUNT_LIMITS)
        order = np.random.default_rng(0).permutation(len(folds))
        self.test_indices = order[np.argsort(folds[order], kind="stable")][:count]
        table = np.hstack([guided.scaler.transform(samples.values), guided.regressors])
        self._targets, self._channel_count = table[self.test_indices], samples.values.shape[1]
        self._neighbourhoods: list[Neighbourhoods] = []
        for fold in np.unique(folds[self.test_indices]):
            test = self.test_indices[folds[self.test_indices] == fold]
            kriging = guided.make_kriging(table, np.flatnonzero(folds != fold))
            self._neighbourhoods.append(
                kriging.find_neighbourhoods(samples.xy[test], guided.features[test])
            )
        self._nugget = _NUGGETS[0] if samples.noise or spec.estimates_noise else 0
        self._errors, self._regressor_errors = self._compute_errors(Covariance(nugget=self._nugget))

    def fit_slopes(self) -> Array:
        """Return the (K, C) regression of the values' errors on the guide's; 0 where it is weak."""
        basis, singular_values, axes = np.linalg.svd(self._regressor_errors, full_matrices=False)
        is_kept = singular_values > _MIN_REGRESSOR_ERROR * math.sqrt(len(basis))
        basis, projections = basis[:, is_kept], basis[:, is_kept].T @ self._errors
        leverage = np.square(basis).sum(axis=1, keepdims=True).clip(max=0.99)
        losses = np.square((self._errors - basis @ projections) / (1 - leverage))  # leave-one-out
        is_strong = losses.sum(axis=0) < _MAX_REGRESSION_LOSS * np.square(self._errors).sum(axis=0)
        return (axes[is_kept].T / singular_values[is_kept]) @ projections * is_strong

    def select_covariance(self, slopes: Array) -> tuple[Covariance, Array, Array]:
        """Return the residuals' best covariance, its (N, C) errors and (C,) prior blend weights.

        A channel's prior weight is 0 unless the guide reduces its errors significantly.
        """
        unguided_losses = np.square(self._errors)
        totals = unguided_losses.sum(axis=0) + np.finfo(float).tiny

        @cache
        def compute_errors(covariance: Covariance) -> Array:
            errors, regressor_errors = self._compute_errors(covariance)
            return errors - regressor_errors @ slopes

        def compute_loss(covariance: Covariance) -> float:
            return float((np.square(compute_errors(covariance)) / totals).sum())

        best = min((replace(item, nugget=self._nugget) for item in _COVARIANCES), key=compute_loss)
        if self._nugget:
            best = min((replace(best, nugget=nugget) for nugget in _NUGGETS), key=compute_loss)
        losses = np.square(compute_errors(best))
        is_significant = compute_gain_scores(unguided_losses, losses) > _MIN_GAIN_SCORE
        prior = np.sqrt(1 - np.minimum(losses.sum(axis=0), totals) / totals)
        return best, compute_errors(best), prior * is_significant

    def _compute_errors(self, covariance: Covariance) -> list[Array]:
        """Return the errors of the values, and those of the regressors."""
        parts = [part.predict_values(covariance)[:, 0] for part in self._neighbourhoods]
        return np.hsplit(np.concatenate(parts) - self._targets, [self._channel_count])
