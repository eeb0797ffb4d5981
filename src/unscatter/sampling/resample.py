"""Interpolating images at points and on grids. Pixel centres have integer coordinates."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.typing import DTypeLike

from unscatter.core.arrays import Array, Shape
from unscatter.core.samples import Samples
from unscatter.sampling.kernels import (
    BOX,
    CUBIC,
    LANCZOS,
    LINEAR,
    SHARP_CUBIC,
    Border,
    Kernel,
    compute_taps,
)
from unscatter.sampling.separable import BLOCK_SIZES, BandedMatrix, apply_separable_filter

# Re-exported, since every function here takes a kernel.
__all__ = ["BOX", "CUBIC", "LANCZOS", "LINEAR", "SHARP_CUBIC", "Border", "Kernel"]

_POINT_BATCH_SIZE = 16_384  # so that the temporaries of a batch fit in the cache
_MAX_CACHED_SIZE = 4096


def interpolate_points(image: Array, xy: Array, kernel: Kernel, border: Border = "repeat") -> Array:
    """Return the (N, C) float64 values of an (H, W, C) image at (N, 2) positions."""
    height, width, channels = image.shape
    if len(xy) * 32 > height * width:  # the faster gather repays a copy
        image = np.ascontiguousarray(image)
    values = np.empty((len(xy), channels))
    gather_size = _POINT_BATCH_SIZE // channels + 1
    for start in range(0, len(xy), _POINT_BATCH_SIZE):
        batch = slice(start, start + _POINT_BATCH_SIZE)
        columns, x_weights = compute_taps(xy[batch, 0], width, kernel, border=border)
        rows, y_weights = compute_taps(xy[batch, 1], height, kernel, border=border)
        for offset in range(0, len(rows), gather_size):
            part = slice(offset, offset + gather_size)
            pixels = _gather_pixels(image, rows[part].T[:, None], columns[part].T)
            values[batch][part] = _sum_weighted_pixels(pixels, y_weights[part].T, x_weights[part].T)
    return values


def interpolate_grid(
    image: Array,
    x: Array,
    y: Array,
    kernel: Kernel,
    stretch: tuple[float, float] = (1, 1),
    border: Border = "repeat",
) -> Array:
    """Return the float64 values of an (H, W) or (H, W, C) image at every pair of `y` and `x`.

    `stretch` widens the kernel along y and along x.
    """
    if len(x) == 0 or len(y) == 0:
        return np.empty((len(y), len(x), *image.shape[2:]))
    return make_grid_interpolator(image.shape[:2], x, y, kernel, stretch, border)(image)


def make_grid_interpolator(
    shape: Shape,
    x: Array,
    y: Array,
    kernel: Kernel,
    stretch: tuple[float, float] = (1, 1),
    border: Border = "repeat",
) -> Callable[[Array], Array]:
    """Precompute the weights of `interpolate_grid`, for many images of `shape`."""
    taps = (compute_taps(p, shape[i], kernel, stretch[i], border) for i, p in enumerate((y, x)))
    y_matrix, x_matrix = map(BandedMatrix.from_taps, taps, BLOCK_SIZES)
    return lambda image: apply_separable_filter(image, y_matrix, x_matrix, np.dtype(float))


def resize(image: Array, shape: Shape, kernel: Kernel = CUBIC, dtype: DTypeLike = float) -> Array:
    """Resize an (H, W) or (H, W, C) image over the same extent, antialiased as in Pillow."""
    is_small = max(*shape, *image.shape[:2]) <= _MAX_CACHED_SIZE
    build = _get_cached_resize_matrix if is_small else _build_resize_matrix
    y_matrix, x_matrix = (build(image.shape[axis], shape[axis], kernel, axis) for axis in (0, 1))
    return apply_separable_filter(image, y_matrix, x_matrix, np.dtype(dtype))


def compute_footprint_taps(width: float) -> list[float]:
    """Return the 1-D filter of a sample whose footprint is `width` pixels."""
    radius = math.ceil(CUBIC.radius * width) - 1
    weights = CUBIC.profile(np.arange(-radius, radius + 1) / width)
    return list(weights / weights.sum())


def apply_footprint(image: Array, width: float) -> Array:
    """Blur an image by a footprint of `width` pixels."""
    y, x = map(np.arange, image.shape[:2])
    return image if width <= 1 else interpolate_grid(image, x, y, CUBIC, (width, width))


def sample_downscaled(image: Array, scale: float) -> Samples:
    """Return the pixels of a downscaled (H, W, C) image as samples of it, in row-major order."""
    y, x = (np.arange(scale / 2, size, scale) - 0.5 for size in image.shape[:2])
    values = interpolate_grid(image, x, y, CUBIC, (scale, scale), "trim")
    xy = np.dstack(np.meshgrid(x, y)).reshape(-1, 2)
    return Samples(xy, values.reshape(-1, image.shape[2]), footprint=scale)


def _gather_pixels(image: Array, rows: Array, columns: Array) -> Array:
    """Return `image[rows, columns]`."""
    if image.flags.c_contiguous:  # otherwise `take` would copy the whole image
        return image.reshape(-1, image.shape[2]).take(rows * image.shape[1] + columns, axis=0)
    return image[rows, columns]


@np.errstate(over="ignore", invalid="ignore")
def _sum_weighted_pixels(pixels: Array, y_weights: Array, x_weights: Array) -> Array:
    """Reduce (K, K, N, C) pixels with two (K, N) weights, vectorized along C if large, else N."""
    _, _, count, channels = pixels.shape
    if channels >= 6:
        weights = (y_weights[:, None] * x_weights).reshape(-1, count).T.copy()
        matrices = pixels.astype(float, copy=False).reshape(-1, count, channels).swapaxes(0, 1)
        return (weights[:, None] @ matrices)[:, 0]
    planes = np.ascontiguousarray(pixels.transpose(3, 0, 1, 2), float)
    return np.einsum("cjn,jn->cn", np.einsum("cjin,in->cjn", planes, x_weights), y_weights).T


def _build_resize_matrix(
    input_size: int, output_size: int, kernel: Kernel, axis: int
) -> BandedMatrix:
    step = input_size / output_size
    positions = (np.arange(output_size) + 0.5) * step - 0.5
    taps = compute_taps(positions, input_size, kernel, max(step, 1), "trim")
    return BandedMatrix.from_taps(taps, BLOCK_SIZES[axis])


_get_cached_resize_matrix = lru_cache(maxsize=32)(_build_resize_matrix)
