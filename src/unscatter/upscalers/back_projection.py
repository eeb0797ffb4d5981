"""Iterative back-projection (Irani and Peleg 1991).

It enforces the reconstruction constraint: the estimate, downscaled, equals the source image.
"""

from collections.abc import Callable

from unscatter.core.arrays import Array, Shape
from unscatter.sampling.resample import resize


def upscale_back_projection(source: Array, shape: Shape) -> Array:
    """Upscale bicubically, then back-project."""
    return apply_back_projection(resize(source, shape), source, iterations=10)


def apply_back_projection(estimate: Array, source: Array, iterations: int) -> Array:
    """Repeatedly add the upscaled residual of the reconstruction constraint to `estimate`."""
    for _ in range(iterations):
        residual = source - resize(estimate, source.shape[:2])
        estimate = estimate + resize(residual, estimate.shape[:2])
    return estimate


def run_projected_descent(
    estimate: Array, source: Array, compute_step: Callable[[Array], Array], iterations: int
) -> Array:
    """Alternate a prior's descent step with back-projection."""
    for _ in range(iterations):
        estimate = apply_back_projection(estimate + compute_step(estimate), source, iterations=1)
    return apply_back_projection(estimate, source, iterations=3)
