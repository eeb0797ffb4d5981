"""Sampling patterns of common instruments.

Each pattern takes a random generator, an image shape and `ratio`, the number of samples per pixel.
It returns (N, 2) positions inside the image, where N is about `ratio` times the pixel count.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from unscatter.core.arrays import Array, Shape
from unscatter.core.validation import check_choice, check_positive
from unscatter.sampling.resample import CUBIC, interpolate_points

Pattern = Callable[[Generator, Shape, float], Array]


def sample_random_pixels(rng: Generator, shape: Shape, ratio: float) -> Array:
    """Draw distinct pixel centres."""
    indices = rng.choice(math.prod(shape), _count_samples(shape, min(ratio, 1)), replace=False)
    return np.stack([indices % shape[1], indices // shape[1]], axis=1).astype(float)


def sample_off_grid(rng: Generator, shape: Shape, ratio: float) -> Array:
    """Draw independent, uniformly distributed positions."""
    return _scale_to_pixels(rng.uniform(-1, 1, (_count_samples(shape, ratio), 2)), shape)


def sample_rows(rng: Generator, shape: Shape, ratio: float) -> Array:
    """Draw evenly spaced complete rows of pixels."""
    count = min(max(round(shape[0] * ratio), 1), shape[0])
    rows = np.floor((np.arange(count) + rng.random()) * shape[0] / count)
    return np.stack(np.meshgrid(np.arange(shape[1]), rows), axis=-1).reshape(-1, 2)


def sample_lines(rng: Generator, shape: Shape, ratio: float) -> Array:
    """Draw straight survey tracks with random directions."""
    length = math.ceil(math.hypot(*shape))
    count = max(round(ratio * length), 1)
    directions = np.exp(1j * rng.uniform(0, np.pi, (count, 1)))
    offsets = (rng.permutation(count)[:, None] - (count - 1) / 2) / count * length
    distances = np.arange(length) - length / 2 + rng.random((count, 1))
    return _centre_and_crop(((distances + 1j * offsets) * directions).ravel(), shape)


def sample_spiral(rng: Generator, shape: Shape, ratio: float) -> Array:
    """Draw an Archimedean spiral at constant speed that extends to the corners."""
    pitch = max(1 / ratio, ratio**-0.5)
    count = math.ceil(ratio * np.pi * (shape[0] ** 2 + shape[1] ** 2) / 4)
    radius = np.sqrt(np.arange(count) / (ratio * np.pi))
    return _centre_and_crop(radius * np.exp(2j * np.pi * (radius / pitch + rng.random())), shape)


def sample_lissajous(rng: Generator, shape: Shape, ratio: float) -> Array:
    """Draw the Lissajous curve of a resonant scanner, which is densest at the edges."""
    count = _count_samples(shape, ratio)
    cycles = max(round(count / (2.7 * max(shape))), 1)
    time = np.arange(count)[:, None] / count
    return _scale_to_pixels(
        np.sin(2 * np.pi * (time * [cycles, cycles + 1] + rng.random(2))), shape
    )


def sample_clusters(rng: Generator, shape: Shape, ratio: float) -> Array:
    """Draw Gaussian clusters of about 100 samples each."""
    count = _count_samples(shape, ratio)
    centres = sample_off_grid(rng, shape, ratio / 100)
    sigmas = rng.uniform(1, 4, (len(centres), 1)) / math.sqrt(ratio)
    labels = rng.integers(len(centres), size=count)
    xy = centres[labels] + sigmas[labels] * rng.normal(size=(count, 2))
    return (xy + 0.5) % shape[::-1] - 0.5


PATTERNS: dict[str, Pattern] = {
    "pixels": sample_random_pixels,
    "off-grid": sample_off_grid,
    "rows": sample_rows,
    "lines": sample_lines,
    "spiral": sample_spiral,
    "lissajous": sample_lissajous,
    "clusters": sample_clusters,
}


def _count_samples(shape: Shape, ratio: float) -> int:
    return max(round(math.prod(shape) * ratio), 1)


def _scale_to_pixels(xy: Array, shape: Shape) -> Array:
    """Map positions from [-1, 1] to the image's extent."""
    return (xy + 1) / 2 * shape[::-1] - 0.5


def _centre_and_crop(points: Array, shape: Shape) -> Array:
    """Move the origin of complex points to the image's centre, and drop those outside it."""
    points = points[(np.abs(points.real) <= shape[1] / 2) & (np.abs(points.imag) <= shape[0] / 2)]
    return np.stack([points.real + (shape[1] - 1) / 2, points.imag + (shape[0] - 1) / 2], axis=1)


def check_sampling_options(ratio: float, pattern: str) -> None:
    """Raise ValueError unless `pattern` is in PATTERNS and 0 < `ratio` <= 1."""
    check_choice(pattern, PATTERNS, "pattern")
    if check_positive(ratio, "ratio") > 1:
        raise ValueError(f"ratio is {ratio:g}, but must be at most 1; for 10% of pixels, use 0.1")


def sample_image(image: Array, ratio: float, pattern: str, seed: int) -> tuple[Array, Array]:
    """Return (N, 2) positions on `pattern` and their (N, C) values, without missing samples."""
    check_sampling_options(ratio, pattern)
    pixels = np.atleast_3d(image)
    xy = PATTERNS[pattern](np.random.default_rng(seed), pixels.shape[:2], ratio)
    if (xy == np.rint(xy)).all():
        xy = xy.astype(int)
        values = pixels[xy[:, 1], xy[:, 0]]
    else:
        values = interpolate_points(pixels, xy, CUBIC)
        if pixels.dtype.kind in "ui":
            values = values.clip(np.iinfo(pixels.dtype).min, np.iinfo(pixels.dtype).max)
    is_known = np.isfinite(values).any(axis=1)
    if not is_known.any():
        raise ValueError(
            f"pattern {pattern!r} samples no known pixel at ratio {ratio:g}; increase it"
        )
    return xy[is_known], values[is_known]
