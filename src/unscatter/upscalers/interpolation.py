"""Interpolation of (H, W, C) images with Pillow's kernels and conventions, in their own dtype."""

from functools import partial

import numpy as np

from unscatter.core.arrays import Array, Shape
from unscatter.sampling.resample import CUBIC, LANCZOS, LINEAR, Kernel, resize


def _interpolate(kernel: Kernel, image: Array, shape: Shape) -> Array:
    return resize(image, shape, kernel, image.dtype)


resize_bilinear = partial(_interpolate, LINEAR)
resize_bicubic = partial(_interpolate, CUBIC)
resize_lanczos = partial(_interpolate, LANCZOS)


def resize_nearest(image: Array, shape: Shape) -> Array:
    """Resize by nearest-neighbour interpolation."""
    rows, columns = map(compute_nearest_indices, image.shape[:2], shape)
    return image.take(rows, axis=0).take(columns, axis=1)


def compute_nearest_indices(input_size: int, output_size: int) -> Array:
    """Return the index of the input pixel that contains each output pixel's centre."""
    return np.arange(1, 2 * output_size, 2) * input_size // (2 * output_size)
