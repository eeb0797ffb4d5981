"""The training mix of sampling patterns, kernels and noise, drawn independently of any image."""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from unscatter.core.arrays import Array, Shape
from unscatter.core.samples import Samples
from unscatter.sampling import patterns, resample
from unscatter.training.synthetic import draw_log_uniform, generate_fractal_noise

# No instrument has exactly the kernel that the network assumes. The box kernel represents scenes
# with edges sharper than a pixel.
KERNEL_PROBABILITIES = {
    resample.SHARP_CUBIC: 0.6,
    resample.CUBIC: 0.19,
    resample.LANCZOS: 0.1,
    resample.LINEAR: 0.06,
    resample.BOX: 0.05,
}
_PATH_PATTERNS = (
    patterns.sample_lines,
    patterns.sample_lines,
    patterns.sample_spiral,
    patterns.sample_lissajous,
    patterns.sample_clusters,
)
MAX_SCALE = 4.3
_MAX_MARGIN = 15
_MIN_SAMPLE_COUNT = 8

Choice = TypeVar("Choice")


@dataclass(frozen=True)
class Degradation:
    """How one crop is sampled. Pixels beyond `shape` are an empty margin, outside the loss."""

    shape: Shape
    xy: Array  # (N, 2)
    kernel: resample.Kernel = resample.SHARP_CUBIC
    scale: float = 1.0  # above 1, the samples are pixels of the crop downscaled by this factor
    downscale_kernel: tuple[resample.Kernel, float] = (resample.CUBIC, 1)  # and its stretch
    is_quantized: bool = False  # to 8 bits
    noise: float = 0.0  # a standard deviation that the network receives as an input
    relative_noise: float = 0.0  # one that it does not, in units of the crop's standard deviation
    drift: Array | float = 0.0  # (N,) offsets, in units of the crop's standard deviation
    weights: Array | None = None  # (N,) relative inverse variances of the noise


def draw_degradation(rng: Generator, size: int) -> Degradation:
    """Draw from the training mix, for a square crop of `size` pixels."""
    margins = rng.integers(min(_MAX_MARGIN, size // 4) + 1, size=2) * (rng.random() < 0.5)
    height, width = (size - margins).tolist()
    degradation = _draw_choice(rng, PATTERN_PROBABILITIES)(rng, (height, width))
    if len(degradation.xy) < _MIN_SAMPLE_COUNT:
        return draw_degradation(rng, size)
    noise = draw_log_uniform(rng, 0.004, 0.1) if rng.random() < 0.08 else 0
    weights = None
    if (noise or degradation.relative_noise) and rng.random() < 0.3:
        weights = np.exp(rng.normal(size=len(degradation.xy)) * rng.uniform(0.3, 1.5))
        weights /= weights.mean()
    xy = degradation.xy.clip(-0.5, [width - 0.501, height - 0.501])
    kernel = _draw_choice(rng, KERNEL_PROBABILITIES)
    return replace(degradation, xy=xy, kernel=kernel, noise=noise, weights=weights)


def draw_point_samples(
    rng: Generator, crop: Array, pattern: patterns.Pattern, ratio: float
) -> Samples:
    """Sample an (H, W, 3) crop by the ISP2HRNet paper's protocol."""
    xy = pattern(rng, crop.shape[:2], ratio)
    return Samples(xy, resample.interpolate_points(crop, xy, resample.SHARP_CUBIC))


def draw_downscaled_samples(rng: Generator, crop: Array, scale: float, ratio: float) -> Samples:
    """Draw a fraction `ratio` of the pixels of a crop downscaled by `scale`."""
    samples = resample.sample_downscaled(crop, scale)
    return samples[_draw_subset(rng, len(samples.xy), ratio)]


def _draw_random_pixels(rng: Generator, shape: Shape) -> Degradation:
    low, high = _draw_choice(rng, {(0.01, 0.1): 0.07, (0.1, 0.3): 0.45, (0.3, 0.95): 0.48})
    ratio = draw_log_uniform(rng, low, high)
    return Degradation(shape, patterns.sample_random_pixels(rng, shape, ratio))


def _draw_off_grid(rng: Generator, shape: Shape) -> Degradation:
    ranges = {(0.03, 0.1): 0.08, (0.1, 0.3): 0.43, (0.3, 1.1): 0.44, (1.1, 4): 0.05}
    xy = patterns.sample_off_grid(rng, shape, draw_log_uniform(rng, *_draw_choice(rng, ranges)))
    return Degradation(shape, xy, relative_noise=_draw_relative_noise(rng, 0.07))


def _draw_uneven_density(rng: Generator, shape: Shape) -> Degradation:
    field = generate_fractal_noise(rng, max(shape), 2.2)[: shape[0], : shape[1]]
    density = np.exp(field * rng.uniform(0.7, 2)).ravel()
    count = int(density.size * draw_log_uniform(rng, 0.02, 0.5))
    rows, columns = np.divmod(rng.choice(density.size, count, p=density / density.sum()), shape[1])
    xy = np.c_[columns, rows] + rng.uniform(-0.5, 0.5, (count, 2))
    return Degradation(shape, xy, relative_noise=_draw_relative_noise(rng, 0.4))


def _draw_downscaled_pixels(rng: Generator, shape: Shape) -> Degradation:
    """Draw all or some of the pixels of a downscaled image, which may be aliased."""
    scale = float(rng.choice([2, 2, 3, 4, 4]))
    if rng.random() < 0.3:
        scale = draw_log_uniform(rng, 1.1, MAX_SCALE)
    y, x = (np.arange(scale / 2, length, scale) - 0.5 for length in shape)
    xy = np.dstack(np.meshgrid(x, y)).reshape(-1, 2)
    ratio = 1 if rng.random() < 0.55 else rng.triangular(0.15, 0.5, 1)
    kernels = {(resample.CUBIC, scale): 0.87, (resample.BOX, scale): 0.07, (resample.BOX, 1): 0.06}
    return Degradation(
        shape,
        xy[np.sort(_draw_subset(rng, len(xy), ratio))],
        scale=scale,
        downscale_kernel=_draw_choice(rng, kernels),
        is_quantized=rng.random() < 0.6,
    )


def _draw_repeated_positions(rng: Generator, shape: Shape) -> Degradation:
    """Draw positions that are measured several times, with strong noise."""
    xy = patterns.sample_off_grid(rng, shape, draw_log_uniform(rng, 0.05, 0.4))
    repeats = xy[rng.integers(len(xy), size=round(len(xy) * draw_log_uniform(rng, 0.1, 3)))]
    repeats += rng.normal(size=repeats.shape) * draw_log_uniform(rng, 0.01, 0.4)
    return Degradation(shape, np.r_[xy, repeats], relative_noise=draw_log_uniform(rng, 0.1, 2))


def _draw_paths(rng: Generator, shape: Shape) -> Degradation:
    """Draw tracks that may be oversampled along their length, and drift in value."""
    oversampling, ratio = int(rng.choice([1, 1, 2, 3])), draw_log_uniform(rng, 0.05, 0.5)
    if rng.random() < 0.3:
        xy = _sample_survey_lines(rng, shape, 1 / ratio, 1 / oversampling)
    else:
        pattern = _PATH_PATTERNS[rng.integers(len(_PATH_PATTERNS))]
        fine_shape = shape[0] * oversampling, shape[1] * oversampling
        xy = (pattern(rng, fine_shape, ratio / oversampling) + 0.5) / oversampling - 0.5
    if rng.random() < 0.2:
        return Degradation(shape, _snap_to_pixels(xy, shape))
    drift_scale = 7 * draw_log_uniform(rng, 0.01, 0.5) * (rng.random() < 0.3)
    drift = ndimage.gaussian_filter1d(rng.normal(size=len(xy)), 15) * drift_scale
    return Degradation(shape, xy, relative_noise=_draw_relative_noise(rng, 0.4), drift=drift)


def _sample_survey_lines(rng: Generator, shape: Shape, pitch: float, spacing: float) -> Array:
    """Return positions `spacing` apart on nearly parallel lines that are `pitch` apart."""
    heading = rng.integers(2) * np.pi / 2 + rng.normal() * rng.choice([0.03, 1])
    across = np.arange(-max(shape), max(shape), pitch)[:, None] + rng.uniform(0, pitch)
    along = np.arange(-max(shape), max(shape), spacing) + rng.random(across.shape)
    deviation = np.sin(along / rng.uniform(8, 40) + rng.uniform(0, 7, across.shape))
    across = across + deviation * pitch * rng.uniform(0, 0.2)
    points = ((along + 1j * across) * np.exp(1j * heading)).ravel()
    xy, extent = np.c_[points.real, points.imag], np.array(shape[::-1])
    return xy[(np.abs(xy) <= extent / 2).all(axis=1)] + (extent - 1) / 2


def _draw_scan_lines(rng: Generator, shape: Shape) -> Degradation:
    """Draw whole rows or columns: evenly spaced, random, or each on a bounded random walk."""
    axis_order = int(rng.choice([1, -1]))
    (height, width), ratio = shape[::axis_order], draw_log_uniform(rng, 0.1, 0.6)
    xy = patterns.sample_rows(rng, (height, width), ratio)
    row_count, style = len(xy) // width, rng.integers(3)
    if style == 1:
        xy[:, 1] = np.repeat(rng.choice(height, row_count, replace=False), width)
    elif style == 2:
        offsets = rng.integers(-1, 2, (row_count, width)).cumsum(axis=1)
        xy[:, 1] += np.clip(offsets, -0.5 // ratio, 0.5 // ratio).ravel()
    return Degradation(shape, _snap_to_pixels(xy[:, ::axis_order], shape))


def _draw_holes(rng: Generator, shape: Shape) -> Degradation:
    """Draw a full frame without some blobs, rows, columns and single pixels."""
    field = ndimage.gaussian_filter(rng.normal(size=shape), draw_log_uniform(rng, 1, 7))
    missing = field > np.quantile(field, rng.uniform(0.65, 1))
    for view in (missing, missing.T):
        for start in rng.integers(len(view), size=rng.integers(3)):
            view[start : start + int(draw_log_uniform(rng, 1, 9))] = True
    missing |= rng.random(shape) < draw_log_uniform(rng, 0.003, 0.2)
    xy = np.argwhere(~missing)[:, ::-1].astype(float)
    if rng.random() < 0.25:
        xy = xy[rng.choice(len(xy), int(len(xy) * draw_log_uniform(rng, 0.15, 1)))]
        xy += rng.uniform(-0.5, 0.5, xy.shape)
    return Degradation(shape, xy)


PATTERN_PROBABILITIES = {
    _draw_random_pixels: 0.25,
    _draw_off_grid: 0.32,
    _draw_downscaled_pixels: 0.2,
    _draw_repeated_positions: 0.015,
    _draw_paths: 0.09,
    _draw_scan_lines: 0.06,
    _draw_holes: 0.045,
    _draw_uneven_density: 0.02,
}


def _draw_choice(rng: Generator, probabilities: dict[Choice, float]) -> Choice:
    return list(probabilities)[rng.choice(len(probabilities), p=list(probabilities.values()))]


def _draw_subset(rng: Generator, count: int, fraction: float) -> Array:
    return rng.choice(count, max(round(count * fraction), 1), replace=False)


def _draw_relative_noise(rng: Generator, probability: float) -> float:
    return draw_log_uniform(rng, 0.01, 0.5) if rng.random() < probability else 0


def _snap_to_pixels(xy: Array, shape: Shape) -> Array:
    """Return the distinct pixel centres nearest to `xy`."""
    columns, rows = xy.round().clip(0, [shape[1] - 1, shape[0] - 1]).T
    rows, columns = np.divmod(np.unique(rows * shape[1] + columns), shape[1])
    return np.c_[columns, rows]
