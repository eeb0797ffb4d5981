"""Selection and fitting of the transforms, in a few passes over the samples."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from unscatter.core.arrays import Array, Shape
from unscatter.core.samples import InMemorySampleSource, Samples, SampleSource
from unscatter.core.surface import ReconstructionSpec
from unscatter.models.backend import Backend
from unscatter.models.inference import run_network
from unscatter.models.sample_index import MAX_SAMPLES_PER_PIXEL
from unscatter.reconstruction.channels import group_channels
from unscatter.reconstruction.corrections import detect_kernel_bias
from unscatter.reconstruction.dynamic_range import fit_dynamic_range_split
from unscatter.reconstruction.gaps import fit_gap_kriging
from unscatter.reconstruction.normalization import fit_affine_normalization
from unscatter.reconstruction.opponent_colour import OpponentColourTransform
from unscatter.reconstruction.pipeline import MAX_NOISE, TransformPipeline
from unscatter.reconstruction.range_limits import fit_range_limits
from unscatter.reconstruction.sample_statistics import draw_subsample, estimate_noise
from unscatter.reconstruction.spectral_peaks import find_periodic_components
from unscatter.reconstruction.spectral_projection import fit_spectral_projection
from unscatter.reconstruction.transform import Estimate, apply_transforms
from unscatter.reconstruction.trend import fit_cosine_trend
from unscatter.reconstruction.working_grid import SPARSE_DENSITIES

_MAX_PLANE_EXTRAPOLATION = 0.25  # of the area


def fit_pipeline(
    source: SampleSource,
    spec: ReconstructionSpec,
    backend: Backend | None = None,
    requested_area: int | None = None,
) -> TransformPipeline:
    """Fit to samples in the pixels of a working grid of `spec.shape`.

    Periodic components need a `backend` to confirm them. `requested_area` is the number of pixels
    that the user asked for, if it is not that of the working grid.
    """
    count, channel_count = source.map_reduce(lambda part: part.values.shape, _concatenate_shapes)
    density = count / math.prod(spec.shape)
    raw = draw_subsample(source, count, math.prod(spec.shape), channel_count)
    has_noise, are_points = bool(raw.noise or spec.estimates_noise), raw.footprint <= 1
    is_exact = are_points and not has_noise

    projection = fit_spectral_projection(source, raw) if spec.channels == "auto" else None
    project = partial(apply_transforms, [projection])
    normalization, peaks = fit_affine_normalization(source.map(project), project(raw))
    normalize = partial(apply_transforms, [projection, normalization])
    subsample = normalize(raw)
    groups = group_channels(subsample.values.T, "separate" if projection else spec.channels)
    split = fit_dynamic_range_split(subsample.values.T, peaks, groups)
    colour = OpponentColourTransform.fit(split.transform(subsample).values.T, split.output_groups)
    scale = np.where(normalization.scale, normalization.scale, np.inf)
    noise = np.minimum(raw.noise / scale, MAX_NOISE)

    # A model that fits bright peaks would ring in the background.
    trend = fit_cosine_trend(subsample, spec.shape, split.is_unclipped) if is_exact else None
    is_smooth = trend.is_fitted if trend else np.zeros(len(scale), bool)
    periodic = []
    if backend and are_points and density < 1 + has_noise:
        eligible = [group for group in groups if (split.is_unclipped & ~is_smooth)[group].all()]
        predict = partial(_predict_image, backend, spec, float(noise.mean()))
        periodic = list(find_periodic_components(source, spec.shape, normalize, eligible, predict))
    # Differences between many samples in one pixel can only be noise.
    if spec.estimates_noise or (density > MAX_SAMPLES_PER_PIXEL and not raw.noise):
        noise = estimate_noise(subsample.xy, apply_transforms(periodic, subsample).values)

    requested_density = count / requested_area if requested_area else density
    sparsity = are_points * float(np.interp(requested_density, SPARSE_DENSITIES, (1, 0)))
    gaps = None
    if not is_smooth.all():
        stages = [projection, normalization, trend, *periodic, split, colour]
        # `Samples.noise` tells kriging whether its nugget belongs to the image.
        marked = source.map(lambda part: replace(part, noise=float(noise.max() * has_noise)))
        transform = partial(apply_transforms, stages)
        gaps = fit_gap_kriging(marked, spec.shape, transform, colour.groups, sparsity, count)
    extrapolated = float(gaps.extrapolation.mean()) if gaps else 0
    # A trend is accepted only if it converges over the whole image, so it needs no limits.
    # Neither does an exact plane, unless it is extrapolated.
    is_smooth = is_smooth | ((normalization.scale == 0) & (extrapolated < _MAX_PLANE_EXTRAPOLATION))
    is_exempt = np.full(channel_count, is_smooth.any()) if projection else is_smooth
    limits = fit_range_limits(source, raw, density, extrapolated, is_exempt)
    return TransformPipeline(
        *(projection, normalization, trend, periodic, split, colour, gaps, limits, noise, density),
        has_kernel_bias=detect_kernel_bias(subsample),
        has_exact_samples=is_exact,
        is_sparse=sparsity > 0,
    )


def _predict_image(
    backend: Backend, spec: ReconstructionSpec, noise: float, samples: Samples, shape: Shape
) -> Array:
    samples = replace(samples, noise=noise)
    spec = replace(spec, shape=shape, channels="colour")
    pipeline = fit_pipeline(InMemorySampleSource(samples), spec)
    layers = run_network(backend, pipeline.transform(samples, shape))
    return np.moveaxis(pipeline.inverse_transform(Estimate(layers)).values, 0, 2)


def _concatenate_shapes(shapes: list[tuple[int, ...]]) -> tuple[int, ...]:
    return sum(shape[0] for shape in shapes), shapes[0][1]
