"""Finite-difference operators on (H, W) planes."""

import numpy as np

from unscatter.core.arrays import Array


def compute_gradient(plane: Array) -> Array:
    """Return central differences as one complex plane, d/dx + i d/dy, with edge padding."""
    padded = np.pad(plane, 1, "edge")
    return (padded[1:-1, 2:] - padded[1:-1, :-2] + 1j * (padded[2:, 1:-1] - padded[:-2, 1:-1])) / 2


def compute_forward_differences(plane: Array) -> tuple[Array, Array]:
    """Return the (H, W - 1) differences along x and the (H - 1, W) differences along y."""
    return np.diff(plane, axis=1), np.diff(plane, axis=0)


def compute_midpoints(x: Array, y: Array) -> tuple[Array, Array]:
    """Interpolate a vector field's components onto the grids of the forward differences."""
    return (x[:, 1:] + x[:, :-1]) / 2, (y[1:] + y[:-1]) / 2


def compute_divergence(x: Array, y: Array) -> Array:
    """Apply the negative adjoint of `compute_forward_differences`."""
    return np.diff(x, axis=1, prepend=0, append=0) + np.diff(y, axis=0, prepend=0, append=0)


def compute_laplacian(plane: Array) -> Array:
    """Apply the five-point Laplacian with Neumann boundaries."""
    return compute_divergence(*compute_forward_differences(plane))
