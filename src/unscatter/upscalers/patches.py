"""Extracting, selecting and merging the overlapping square patches of a plane."""

import itertools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from unscatter.core.arrays import Array, Shape


def extract_patches(plane: Array, size: int, stride: int) -> Array:
    """Return a (rows, columns, size, size) view of patches centred on each `stride` square."""
    offset = (size - stride) // 2
    padding = [(offset, size - stride - offset + -length % stride) for length in plane.shape]
    return sliding_window_view(np.pad(plane, padding, "edge"), (size, size))[::stride, ::stride]


def merge_patches(patches: Array, stride: int, shape: Shape) -> Array:
    """Invert `extract_patches`, averaging where patches overlap."""
    rows, columns, size, _ = patches.shape
    total, count = np.zeros((2, rows * stride + size, columns * stride + size))
    for y, x in itertools.product(range(size), repeat=2):
        total[y::stride, x::stride][:rows, :columns] += patches[:, :, y, x]
        count[y::stride, x::stride][:rows, :columns] += 1
    offset = (size - stride) // 2
    crop = np.s_[offset : offset + shape[0], offset : offset + shape[1]]
    return total[crop] / count[crop]


def draw_weighted_indices(rng: np.random.Generator, weights: Array, count: int) -> Array:
    """Draw up to `count` flat indices without replacement. Zero weights are drawn last."""
    return np.argsort(-weights.ravel() / rng.exponential(size=weights.size))[:count]
