"""Interpolation kernels, and the filter taps that they give at arbitrary positions."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from unscatter.core.arrays import Array

# How an image extends beyond its edge:
#   "repeat"  with the edge pixel
#   "black"   with zeros
#   "trim"    not at all; the remaining weights are renormalized, as in Pillow
#   "slope"   linearly up to the outer pixel edge, which preserves planes, and constant beyond it
Border = Literal["repeat", "black", "trim", "slope"]


@dataclass(frozen=True, eq=False)
class Kernel:
    """A `profile` of the distance in pixels, which is zero beyond `radius`.

    `polynomials` optionally gives each tap's weight as a cubic in the fractional position, in
    ascending powers. It is faster to evaluate than `profile`.
    """

    profile: Callable[[Array], Array]
    radius: int
    polynomials: Array | None = None


def _evaluate_box(distance: Array) -> Array:
    return ((distance > -0.5) & (distance <= 0.5)).astype(float)


def _evaluate_triangle(distance: Array) -> Array:
    return np.maximum(1 - np.abs(distance), 0)


def _evaluate_keys(distance: Array, a: float) -> Array:
    d = np.minimum(np.abs(distance), 2)
    return np.where(d < 1, ((a + 2) * d - (a + 3)) * d * d + 1, a * (d - 1) * (d - 2) ** 2)


def _evaluate_lanczos(distance: Array) -> Array:
    return np.sinc(distance) * np.sinc(distance / 3) * (np.abs(distance) < 3)


def _make_keys_kernel(a: float) -> Kernel:
    rows = [0, a, -2 * a, a], [1, 0, -a - 3, a + 2], [0, -a, 2 * a + 3, -a - 2], [0, 0, a, -a]
    return Kernel(partial(_evaluate_keys, a=a), 2, np.array(rows))


BOX = Kernel(_evaluate_box, 1)
LINEAR = Kernel(_evaluate_triangle, 1)
CUBIC = _make_keys_kernel(-0.5)  # "bicubic" in Pillow and MATLAB
SHARP_CUBIC = _make_keys_kernel(-0.75)  # "bicubic" in OpenCV and torch
LANCZOS = Kernel(_evaluate_lanczos, 3)


def compute_taps(
    positions: Array, size: int, kernel: Kernel, stretch: float = 1, border: Border = "repeat"
) -> tuple[Array, Array]:
    """Return the (N, K) pixel indices and weights that interpolate an axis at N positions.

    The axis has `size` pixels. `stretch` widens the kernel, for antialiasing.
    """
    radius = math.ceil(kernel.radius * stretch)
    margin = 0.5 if border == "slope" else radius + 1
    positions = np.clip(positions, -margin, size - 1 + margin, dtype=float)
    floors, offsets = np.floor(positions), np.arange(1 - radius, radius + 1)[:, None]
    fractions, indices = positions - floors, floors.astype(np.intp) + offsets
    if kernel.polynomials is not None and stretch == 1:
        squares = fractions * fractions
        weights = kernel.polynomials[:, 1:] @ np.array([fractions, squares, squares * fractions])
        weights[radius - 1] += 1
    else:
        weights = kernel.profile((offsets - fractions) / stretch)
        weights /= weights.sum(axis=0)
    if len(edge := np.flatnonzero((indices[0] < 0) | (indices[-1] >= size))):
        weights[:, edge] = _apply_border(indices[:, edge], weights[:, edge], size, border)
        indices[:, edge] = indices[:, edge].clip(0, size - 1)
    return indices.T, weights.T


def _apply_border(indices: Array, weights: Array, size: int, border: Border) -> Array:
    """Return the weights to use once `indices` are clipped to the axis."""
    if border in ("black", "trim"):
        weights = weights * ((indices >= 0) & (indices < size))
    if border == "slope":
        for edge, inward in ((0, 1), (size - 1, -1)):
            overhang = (weights * np.maximum((edge - indices) * inward, 0)).sum(axis=0)
            weights = weights + overhang * (indices == edge) - overhang * (indices == edge + inward)
    return weights / weights.sum(axis=0) if border == "trim" else weights
