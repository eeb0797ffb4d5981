"""Reconstruction with a guide image, which is used only as far as held-out samples support it.

The base surface is the plain reconstruction, or a regression on the guide plus the
reconstruction of its residuals. It is blended with kriging in the guide's feature space.
"""

from dataclasses import dataclass, replace

import numpy as np

from unscatter.core.arrays import Array
from unscatter.core.surface import ReconstructionRequest, Reconstructor, Surface
from unscatter.reconstruction.blending import (
    WeightedSumSurface,
    compute_gain_scores,
    estimate_blend_weights,
)
from unscatter.reconstruction.execution import limit_blas_threads
from unscatter.reconstruction.guide_validation import GuideValidator
from unscatter.reconstruction.guided_samples import GuidedSamples, attach_guide
from unscatter.sampling.splits import assign_folds

_FOLD_COUNT = 5
_MIN_TRAINING_COUNT = 8
_STRIP_TEST_COUNT = 40
_MIN_STRIP_SCORE = 1.0  # in standard errors


def fit_guided_surface(
    reconstructor: Reconstructor, request: ReconstructionRequest, guide: Array
) -> Surface:
    """Fit finite samples with an (H, W, G) guide that has the outer edges of their grid."""
    with limit_blas_threads():
        guided = attach_guide(request, guide)
        surface = _fit_blend(reconstructor, request, guided) if guided else None
    return surface or reconstructor(request)


def _fit_blend(
    reconstructor: Reconstructor, request: ReconstructionRequest, guided: GuidedSamples
) -> Surface | None:
    """Return None if the guide does not reduce the errors at held-out samples."""
    folds = assign_folds(np.random.default_rng(0), guided.samples.xy, guided.gap_size, _FOLD_COUNT)
    if len(folds) - np.bincount(folds).max() < _MIN_TRAINING_COUNT:
        return None
    validator = GuideValidator(guided, folds)
    scaled_slopes = validator.fit_slopes()
    covariance, kriging_errors, prior = validator.select_covariance(scaled_slopes)
    slopes = scaled_slopes * guided.scaler.span
    if not (slopes.any() or prior.any()):
        return None
    is_first = folds[validator.test_indices] == 0
    fold = _Fold(reconstructor, guided, np.flatnonzero(folds), validator.test_indices[is_first])
    base_slopes, errors = fold.validate_slopes(slopes)
    weights = estimate_blend_weights(errors, kriging_errors[is_first], prior) * (prior > 0)
    if guided.samples.footprint > 1:
        # A held-out sample tests the detail between footprints, and overrates that within one.
        weights = weights**2
    base = reconstructor(guided.make_request(base_slopes) if base_slopes.any() else request)
    mean_slopes = (1 - weights) * base_slopes + weights * slopes
    terms = [(base, 1 - weights), (guided.regressor_surface, mean_slopes)]
    if weights.any():
        terms.append((guided.render_kriging(covariance, slopes), weights))
    blend_errors = (1 - weights) * errors + weights * kriging_errors[is_first]
    norms = np.linalg.norm([blend_errors, errors], axis=1) + np.finfo(float).tiny
    return WeightedSumSurface(terms, norms[0] / norms[1])


@dataclass(frozen=True)
class _Fold:
    """One split of the samples, on which the reconstructor itself is tested."""

    reconstructor: Reconstructor
    guided: GuidedSamples
    training_indices: Array
    test_indices: Array

    def validate_slopes(self, slopes: Array) -> tuple[Array, Array]:
        """Return the slopes of the channels that they improve, and the resulting (N, C) errors."""
        height = self.guided.spec.shape[0]
        errors = self._compute_errors(slopes, height)
        if not slopes.any():
            return slopes, errors
        # Kriging has confirmed the slopes, so the top strip of the grid usually suffices.
        rows = np.sort(self.guided.samples.xy[self.test_indices, 1])[:_STRIP_TEST_COUNT]
        strip_height = int(np.clip(rows[-1] + 2, height // 5, height))
        for row_count in sorted({strip_height, height}):
            plain_errors = self._compute_errors(None, row_count)
            scores = compute_gain_scores(
                plain_errors**2, errors[self._is_test_above(row_count)] ** 2
            )
            if (scores > _MIN_STRIP_SCORE)[slopes.any(axis=0)].all():
                return slopes, errors
        return slopes * (scores > 0), np.where(scores > 0, errors, plain_errors)

    def _is_test_above(self, row_count: int) -> Array:
        return self.guided.samples.xy[self.test_indices, 1] <= row_count - 0.5

    def _compute_errors(self, slopes: Array | None, row_count: int) -> Array:
        """Return the scaled errors at the test samples in the grid's first `row_count` rows."""
        request, span = self.guided.make_request(slopes), self.guided.scaler.span
        spec = replace(request.spec, shape=(row_count, request.spec.shape[1]))
        surface = self.reconstructor(
            ReconstructionRequest(spec, request.samples[self.training_indices])
        )
        test = request.samples[self.test_indices[self._is_test_above(row_count)]]
        return (surface.evaluate_points(test.xy) - test.values) / np.where(span, span, np.inf)
