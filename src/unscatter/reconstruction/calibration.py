"""Scaling of the network's predicted errors to its residuals at held-out samples."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from unscatter.core.arrays import Array, Shape
from unscatter.core.samples import Samples
from unscatter.sampling.resample import LINEAR, SHARP_CUBIC, apply_footprint, interpolate_points
from unscatter.sampling.splits import (
    estimate_block_size,
    generate_splits,
    samples_resemble_gaps,
    split_tracks,
)

_TWO_SIGMA_COVERAGE = 0.9545
# On unfamiliar data the predicted errors are speckled, and their local means are more accurate.
_SMOOTHING_WEIGHTS, _BLUR_SIGMA = (0, 0.25, 0.5, 0.75, 1), 4
_TEST_COUNT, _MIN_TEST_COUNT = 500, 20
# The factors that validation photographs need: typically, with noise, and when they are upscaled.
_TYPICAL_FACTOR, _MIN_FACTOR_WITH_NOISE, _MIN_FACTOR_WITH_FOOTPRINT = 1.6, 1.2, 2.3
# No sample measures detail that lies between two tracks. Training photographs need this factor.
_UNSAMPLED_DETAIL_FACTOR = 1.5


class FoldPrediction(NamedTuple):
    """An (H, W, C) image from a fold's training samples, and its predicted errors."""

    image: Array
    errors: Array


class Calibration(NamedTuple):
    """Each channel's correction of the predicted errors."""

    factor: Array
    smoothing: Array | float = 0  # the weight of the blurred errors
    floor: Array | float = 0  # an independent error to add

    def apply_to(self, errors: Array) -> None:
        if np.any(self.smoothing):
            errors += self.smoothing * (_blur_errors(errors) - errors)
        errors *= self.factor
        np.hypot(errors, self.floor, out=errors)


class _HeldOut(NamedTuple):
    """(N, C) magnitudes at held-out samples."""

    residuals: Array
    noise: Array
    errors: Array  # as predicted
    blurred_errors: Array

    def mix_errors(self, smoothing: Array | float) -> Array:
        return self.errors + smoothing * (self.blurred_errors - self.errors)

    def choose_smoothing(self) -> Array:
        """Return each channel's weight of the blurred errors, by a Laplace likelihood."""
        costs = []
        for weight in _SMOOTHING_WEIGHTS:
            errors = np.hypot(self.mix_errors(weight), self.noise) + 1e-300
            with np.errstate(over="ignore"):
                scale = np.mean(self.residuals / errors, axis=0) + 1e-300
            costs.append(np.log(scale) + np.log(errors).mean(axis=0))
        return np.take(_SMOOTHING_WEIGHTS, np.argmin(costs, axis=0))

    def compute_required_factors(self, smoothing: Array | float) -> Array:
        """Return the factor that puts each residual at two sigma."""
        errors = self.mix_errors(smoothing)
        errors[errors == 0] = np.inf  # a plane fits the training samples
        # A sample's own noise is not an error of the image.
        return _subtract_in_quadrature(self.residuals / (2 * errors), self.noise / errors)


def fit_calibration(
    samples: Samples, shape: Shape, noise: Array, predict: Callable[[Samples], FoldPrediction]
) -> Calibration:
    """Fit so that two sigma covers as many held-out residuals as in a normal distribution."""

    def evaluate_split(train: Array, test: Array) -> _HeldOut:
        return _evaluate_held_out(predict(samples[train]), samples[test], noise)

    rng = np.random.default_rng(0)
    splits = generate_splits(rng, samples.xy, estimate_block_size(samples.xy, shape), _TEST_COUNT)
    empty = np.empty((len(_HeldOut._fields), 0, samples.values.shape[1]))
    held_out = _HeldOut(*np.hstack([empty, *(evaluate_split(*split) for split in splits)]))
    if len(held_out.residuals) < _MIN_TEST_COUNT:
        return Calibration(
            held_out.compute_required_factors(0).max(axis=0, initial=_TYPICAL_FACTOR)
        )
    has_unsampled_detail = samples.footprint <= 1 and not samples_resemble_gaps(samples.xy, shape)
    split = split_tracks(rng, samples.xy, shape) if has_unsampled_detail else None
    # Samples on a track do not show how the errors vary between tracks.
    smoothing = held_out.choose_smoothing() * (samples.footprint <= 1 and split is None)
    factor = np.quantile(held_out.compute_required_factors(smoothing), _TWO_SIGMA_COVERAGE, axis=0)
    factor *= _UNSAMPLED_DETAIL_FACTOR**has_unsampled_detail
    # Held-out samples cannot reveal an error that is smaller than their noise or their footprint.
    if samples.footprint > 1:
        factor = np.maximum(factor, _MIN_FACTOR_WITH_FOOTPRINT)
    factor = np.maximum(factor, _MIN_FACTOR_WITH_NOISE * (noise > 0))
    if split is None:
        return Calibration(factor, smoothing)
    # An offset of a whole scan line is revealed only when the whole line is held out.
    held_out = evaluate_split(*split)
    excess = _subtract_in_quadrature(held_out.compute_required_factors(smoothing), factor)
    floor = np.quantile(held_out.mix_errors(smoothing) * excess, _TWO_SIGMA_COVERAGE, axis=0)
    return Calibration(factor, smoothing, floor)


def _evaluate_held_out(prediction: FoldPrediction, test: Samples, noise: Array) -> _HeldOut:
    filtered = apply_footprint(prediction.image, test.footprint)
    weights = np.ones(len(test.xy)) if test.weights is None else test.weights
    return _HeldOut(
        np.abs(interpolate_points(filtered, test.xy, SHARP_CUBIC) - test.values),
        noise / np.sqrt(weights)[:, None],
        interpolate_points(prediction.errors, test.xy, LINEAR),
        interpolate_points(_blur_errors(prediction.errors), test.xy, LINEAR),
    )


def _blur_errors(errors: Array) -> Array:
    return ndimage.gaussian_filter(errors, _BLUR_SIGMA, truncate=2, axes=(0, 1))


def _subtract_in_quadrature(total: Array, part: Array) -> Array:
    return np.sqrt((total - part).clip(min=0)) * np.sqrt(total + part)
