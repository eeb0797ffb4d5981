"""Reconstruction of each frame of a series from its own samples and those of nearby frames.

Samples of other frames are moved along the estimated motion, and dropped where the scene changed.
Held-out samples then weight this pooled reconstruction against the frame's own.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from unscatter.core.arrays import Array
from unscatter.core.grid import Grid
from unscatter.core.progress import track_progress
from unscatter.core.samples import InMemorySampleSource, Samples
from unscatter.core.surface import (
    ConcatenatedSurface,
    ReconstructionRequest,
    Reconstructor,
    Surface,
)
from unscatter.reconstruction.blending import (
    WeightedSumSurface,
    compute_gain_scores,
    estimate_blend_weights,
)
from unscatter.reconstruction.channels import group_channels_by_mask, select_valid_samples
from unscatter.reconstruction.corrections import restore_exact_samples
from unscatter.reconstruction.execution import limit_blas_threads
from unscatter.reconstruction.frame_model import FrameModel, fit_frame_model
from unscatter.reconstruction.normalization import RangeScaler
from unscatter.reconstruction.pixel_surface import PixelSurface
from unscatter.reconstruction.pooling import select_pooled_samples
from unscatter.reconstruction.registration import Registration, register_frames
from unscatter.sampling.resample import apply_footprint
from unscatter.sampling.splits import assign_folds, estimate_block_size

_NEIGHBOUR_COUNT = 10  # frames
_MIN_SAMPLE_COUNT = 20
_PRIOR_WEIGHTS = (-1, 2), (0, 0.9)  # z-scores of the pooled reconstruction's gain, and its weights
_MIN_DOMINANT_WEIGHT = 0.6  # above it, the frame's own reconstruction is not refitted


def fit_time_series(
    reconstructor: Reconstructor, requests: Sequence[ReconstructionRequest]
) -> Iterator[Surface]:
    """Yield a surface for each frame's request, in time order. All requests have one spec.

    A frame without samples is interpolated linearly between the nearest frames that have some.
    """
    parts = [request.samples for request in requests]
    groups = group_channels_by_mask(InMemorySampleSource(Samples.concatenate(parts)))
    series = [_Series(reconstructor, requests, group) for group in groups]
    for index in track_progress(range(len(requests)), "Reconstructing frames"):
        with limit_blas_threads():
            surfaces = [part.fit_frame(index) for part in series]
        yield ConcatenatedSurface(list(zip(groups, surfaces, strict=True)))


@dataclass(frozen=True)
class _Frame:
    """A frame's reconstruction from the samples that are not held out."""

    scaled_samples: Samples
    is_test: Array
    image: Array
    errors: Array  # (N, C) at the held-out samples, scaled
    model: FrameModel


class _Series:
    """The frames of channels that share a mask. Only a window of frames is kept in memory."""

    def __init__(
        self,
        reconstructor: Reconstructor,
        requests: Sequence[ReconstructionRequest],
        channels: list[int],
    ) -> None:
        self._reconstructor, self._spec = reconstructor, requests[0].spec
        self._grid = Grid.from_shape(self._spec.shape)
        self._samples = [select_valid_samples(channels, request.samples) for request in requests]
        self._scaler = RangeScaler.fit(np.concatenate([part.values for part in self._samples]))
        self._is_noisy = bool(self._samples[0].noise or self._spec.estimates_noise)
        self._is_exact = self._samples[0].footprint <= 1 and not self._is_noisy
        counts = np.array([len(part.xy) for part in self._samples])
        self._sampled_indices = np.flatnonzero(counts)
        sparsest = self._samples[np.where(counts < _MIN_SAMPLE_COUNT, np.inf, counts).argmin()]
        self._block_size = len(sparsest.xy) and estimate_block_size(sparsest.xy, self._spec.shape)
        self._fit_sampled_frame = lru_cache(2)(self._fit_pooled_frame)
        self._get_frame = lru_cache(_NEIGHBOUR_COUNT + 6)(self._fit_single_frame)
        self._registrations: dict[tuple[int, int], Registration | None] = {}

    def fit_frame(self, index: int) -> Surface:
        indices = self._sampled_indices
        position, fraction = divmod(np.interp(index, indices, np.arange(len(indices))), 1)
        surface = self._fit_sampled_frame(indices[int(position)])
        if not fraction:
            return surface
        following = self._fit_sampled_frame(indices[int(position) + 1])
        weights = np.full(surface.channel_count, fraction)
        return WeightedSumSurface([(surface, 1 - weights), (following, weights)])

    def _fit_pooled_frame(self, index: int) -> Surface:
        own = self._samples[index]
        is_complete = self._is_exact and len(own.xy) >= math.prod(self._spec.shape)
        frame = None if is_complete or len(self._sampled_indices) == 1 else self._get_frame(index)
        if not frame or not (pooled := self._pool_samples(index, frame)):
            return self._fit_samples(own)
        test, training = own[np.flatnonzero(frame.is_test)], own[np.flatnonzero(~frame.is_test)]
        image = self._render_image(Samples.concatenate([training, pooled]))
        errors = self._compute_errors(apply_footprint(image, own.footprint), test)
        score = compute_gain_scores(np.square(frame.errors).sum(1), np.square(errors).sum(1))
        weights = estimate_blend_weights(frame.errors, errors, np.interp(score, *_PRIOR_WEIGHTS))
        if not weights.any():
            return self._fit_samples(own)
        if not self._is_exact:  # the held-out samples cannot simply be restored
            image = self._render_image(Samples.concatenate([own, pooled]))
        single = frame.image if weights.min() > _MIN_DOMINANT_WEIGHT else self._render_image(own)
        image = weights * image + (1 - weights) * single
        if self._is_exact:
            restore_exact_samples(image, own)
        return PixelSurface(image, self._grid)

    def _pool_samples(self, index: int, frame: _Frame) -> Samples | None:
        """Return the registered samples of the nearest frames that agree with frame `index`."""
        self._registrations = {
            pair: item for pair, item in self._registrations.items() if pair[1] >= index
        }
        indices = self._sampled_indices
        nearest = indices[np.argsort(np.abs(indices - index), kind="stable")]
        parts = [frame.scaled_samples[np.flatnonzero(~frame.is_test)]]
        for other_index in nearest[1 : _NEIGHBOUR_COUNT + 1]:
            other = self._get_frame(other_index)
            registration = other and self._register_frames(
                {other_index: other.model, index: frame.model}
            )
            if other and registration:
                registration = registration if other_index < index else registration.invert()
                parts.append(registration.transform_samples(other.scaled_samples))
        if not any(len(part.xy) for part in parts[1:]):
            return None
        pooled = select_pooled_samples(frame.model, parts, is_noisy=self._is_noisy)
        return replace(pooled, values=self._scaler.inverse_transform(pooled.values))

    def _register_frames(self, models: dict[int, FrameModel]) -> Registration | None:
        """Return the cached registration from the earlier of two frames to the later."""
        first, second = sorted(models)
        if (first, second) not in self._registrations:
            initial = self._registrations.get((first, second - 1))
            self._registrations[first, second] = register_frames(
                models[first], models[second], initial
            )
        return self._registrations[first, second]

    def _fit_single_frame(self, index: int) -> _Frame | None:
        """Return None if the frame is too small to hold samples out."""
        samples = self._samples[index]
        if len(samples.xy) < _MIN_SAMPLE_COUNT or min(self._spec.shape) < 2:
            return None
        is_test = assign_folds(np.random.default_rng(index), samples.xy, self._block_size) == 0
        if is_test.mean() > 0.5:
            return None
        image = self._render_image(samples[np.flatnonzero(~is_test)])
        blurred = apply_footprint(image, samples.footprint)
        errors = self._compute_errors(blurred, samples[np.flatnonzero(is_test)])
        scaled = replace(samples, values=self._scaler.transform(samples.values))
        model = fit_frame_model(self._scaler.transform(blurred), scaled, is_test, errors)
        return _Frame(scaled, is_test, image, errors, model)

    def _fit_samples(self, samples: Samples) -> Surface:
        return self._reconstructor(ReconstructionRequest(self._spec, samples))

    def _render_image(self, samples: Samples) -> Array:
        centres = self._grid.map_centres_to(self._grid)
        return self._fit_samples(samples).evaluate_grid(*centres, copy=False)

    def _compute_errors(self, image: Array, samples: Samples) -> Array:
        values = PixelSurface(image, self._grid).evaluate_points(samples.xy)
        return self._scaler.transform(values) - self._scaler.transform(samples.values)
