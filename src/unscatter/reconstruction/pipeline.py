"""The sequence of transforms between the user's values and the default network."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from unscatter.core.arrays import Array, Shape
from unscatter.core.samples import InMemorySampleSource, Samples
from unscatter.models.inference import NetworkInputs
from unscatter.models.sample_index import MAX_SAMPLES_PER_PIXEL
from unscatter.reconstruction.corrections import (
    MIN_CORRECTION_DENSITY,
    compensate_kernel_bias,
    correct_residuals,
    restore_exact_samples,
)
from unscatter.reconstruction.dynamic_range import NO_CLIP, DynamicRangeSplit
from unscatter.reconstruction.gaps import GapKriging
from unscatter.reconstruction.normalization import AffineNormalization
from unscatter.reconstruction.opponent_colour import OpponentColourTransform
from unscatter.reconstruction.periodic import PeriodicComponent, fit_periodic_component
from unscatter.reconstruction.range_limits import RangeLimits
from unscatter.reconstruction.spectral_projection import SpectralProjection
from unscatter.reconstruction.transform import Estimate, Origin, Transform, apply_transforms
from unscatter.reconstruction.trend import CosineTrend, fit_cosine_trend

MAX_NOISE = 1e6  # keeps float32 finite


@dataclass(frozen=True)
class TransformPipeline:
    """The transforms in the order of their application, and the corrections around them."""

    projection: SpectralProjection | None
    normalization: AffineNormalization
    trend: CosineTrend | None
    periodic: Sequence[PeriodicComponent]
    split: DynamicRangeSplit
    colour: OpponentColourTransform
    gaps: GapKriging | None
    limits: RangeLimits
    noise: Array  # of a sample, in each normalized channel
    density: float  # samples per pixel
    has_kernel_bias: bool
    has_exact_samples: bool
    is_sparse: bool  # on the requested grid

    @property
    def transforms(self) -> list[Transform]:
        stages: list[Transform | None] = [self.projection, self.normalization, self.trend]
        stages += [*self.periodic, self.split, self.colour, self.gaps]
        return [stage for stage in stages if stage is not None]

    @property
    def channel_count(self) -> int:
        return len(self.projection.mean if self.projection else self.normalization.scale)

    @property
    def sample_noise(self) -> Array:
        """The (C,) noise deviation of a sample, in the user's units."""
        noise = self.noise * self.normalization.scale
        return self.projection.propagate_errors(noise) if self.projection else noise

    def transform(self, samples: Samples, shape: Shape, origin: Origin = (0, 0)) -> NetworkInputs:
        """Transform the samples of a window, whose positions are relative to its `origin`."""
        transformed = apply_transforms(self.transforms, replace(samples, xy=samples.xy + origin))
        xy = compensate_kernel_bias(samples.xy) if self.has_kernel_bias else samples.xy
        # The network sees a crowded pixel as fewer samples, whose mean is as precise.
        noise = self.noise * math.sqrt(min(MAX_SAMPLES_PER_PIXEL / self.density, 1))
        levels = [
            min(float(noise[group].mean()) / level.scale, MAX_NOISE)
            for group, level in self.split.copies
        ]
        return NetworkInputs(replace(transformed, xy=xy), shape, self.colour.groups, levels)

    def inverse_transform(self, estimate: Estimate, origin: Origin = (0, 0)) -> Estimate:
        for stage in reversed(self.transforms):
            estimate = stage.inverse_transform(estimate, origin)
        return estimate

    def apply_corrections(self, image: Array, samples: Samples, origin: Origin = (0, 0)) -> None:
        """Correct an (H, W, C) image in place, using its residuals at `samples.xy`."""
        extrapolation = None
        if (gaps := self.gaps) and gaps.extrapolation.any():
            extrapolation = gaps.interpolate_nodes(gaps.extrapolation, image.shape[:2], origin)[
                ..., 0
            ]
        self.limits.apply_to(np.moveaxis(image, 2, 0), samples, extrapolation)
        if not self.has_exact_samples:
            return
        if self.density >= MIN_CORRECTION_DENSITY and self.has_kernel_bias and not self.trend:
            correct_residuals(image, samples)
        restore_exact_samples(image, samples)

    def remove_clipping(self) -> "TransformPipeline":
        """Return the pipeline without the clipped copies."""
        indices = [index for index, (_, level) in enumerate(self.split.copies) if level == NO_CLIP]
        split = DynamicRangeSplit([self.split.copies[index] for index in indices])
        signs = [self.colour.signs[index] for index in indices]
        colour = OpponentColourTransform(split.output_groups, signs)
        return replace(self, split=split, colour=colour)

    def refit_models(self, samples: Samples, shape: Shape) -> "TransformPipeline":
        """Return the pipeline without kriging, and with its models fitted to `samples` alone."""
        normalized = apply_transforms([self.projection, self.normalization], samples)
        source = InMemorySampleSource(normalized)
        periodic = [
            fit_periodic_component(source, shape, component.channels, component.frequencies)
            for component in self.periodic
        ]
        trend = self.trend and fit_cosine_trend(normalized, shape, self.split.is_unclipped)
        return replace(self, trend=trend, periodic=periodic, gaps=None)

    def predict_gap_errors(self, gaps: GapKriging) -> Array:
        """Return kriging's (rows, columns, C) errors at its nodes, in the user's units."""
        nodes = gaps.values.copy(), gaps.predict_node_errors()
        estimate = Estimate(*(np.moveaxis(array, 2, 0) for array in nodes))
        stages: list[Transform | None] = [self.colour, self.split, self.normalization]
        for stage in filter(None, [*stages, self.projection]):
            estimate = stage.inverse_transform(estimate, (0, 0))
        return np.moveaxis(estimate.get_arrays()[1], 0, 2)
