"""Edge detection: the ridges of the gradient magnitude, and the profiles normal to them."""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from unscatter.core.arrays import Array
from unscatter.upscalers.finite_differences import compute_gradient

_MIN_MAGNITUDE = 1e-4
# At a corner, a pixel is compared with itself; rounding errors must not decide such ties.
_TIE_TOLERANCE = 1e-12
_PROFILE_RADIUS = 3  # source pixels


class EdgeMaps(NamedTuple):
    """Features of each pixel's nearest edge. Lengths are in source pixels."""

    normal: Array  # complex unit vectors
    distance: Array
    width: Array  # the standard deviation of the gradient profile
    strength: Array  # the gradient magnitude on the edge


def find_edges(plane: Array, scale: float) -> EdgeMaps:
    """Detect edges by non-maximum suppression, in a plane that was upscaled by `scale`."""
    magnitude = np.abs(compute_gradient(plane))
    normal = np.exp(1j * np.angle(compute_gradient(ndimage.gaussian_filter(plane, 0.5 * scale))))
    positions = np.add.outer(1j * np.arange(len(plane)), np.arange(plane.shape[1]))
    forward, backward = (_interpolate(magnitude, positions + sign * normal) for sign in (1, -1))
    is_edge = magnitude > np.maximum(forward + _TIE_TOLERANCE, _MIN_MAGNITUDE)
    is_edge &= magnitude >= backward - _TIE_TOLERANCE
    is_edge.flat[magnitude.argmax()] = True

    curvature = np.maximum(2 * magnitude - forward - backward, 1e-12)
    ridges = positions + normal * ((forward - backward) / (2 * curvature)).clip(-0.5, 0.5)
    widths = np.zeros(plane.shape)
    widths[is_edge] = _measure_widths(magnitude, ridges[is_edge], normal[is_edge], scale)
    nearest = tuple(ndimage.distance_transform_edt(~is_edge, None, False, return_indices=True))
    distance = np.abs(((positions - ridges[nearest]) / normal[nearest]).real)
    return EdgeMaps(normal, distance / scale, widths[nearest], magnitude[nearest] * scale)


def _measure_widths(magnitude: Array, ridges: Array, normals: Array, scale: float) -> Array:
    """Return each profile's standard deviation, over the part where `magnitude` decreases."""
    peak = _interpolate(magnitude, ridges)
    total, moment = peak + 1e-12, np.zeros(len(peak))
    for sign in (1, -1):
        profile = peak
        for offset in range(1, math.ceil(_PROFILE_RADIUS * scale) + 1):
            values = _interpolate(magnitude, ridges + sign * offset * normals)
            profile = np.where(values <= profile + _TIE_TOLERANCE, values, 0)
            total += profile
            moment += profile * offset**2
    return np.sqrt(moment / total) / scale


def _interpolate(plane: Array, positions: Array) -> Array:
    """Interpolate bilinearly at complex positions x + iy."""
    return ndimage.map_coordinates(plane, [positions.imag, positions.real], order=1, mode="nearest")
