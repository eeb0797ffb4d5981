"""The base estimate, which has no weights: successive correction (Barnes 1964) on a pyramid.

A pyramid level is (B, 3 + C, h, w): each cell's weight, then that weight times the mean x offset,
the mean y offset and each mean value.
"""

import torch
from torch import Tensor

from unscatter.models.config import COARSE_CELL_SIZE
from unscatter.torch_backend.networks.default.filters import (
    average_pool,
    blur,
    interpolate_at,
    upsample,
)
from unscatter.torch_backend.networks.default.scatter import Scatter

# About a seventh of an isolated sample's blurred weight, so corrections decay without a step.
_DAMPING = 0.02
_CORRECTIONS_PER_LEVEL = 2
_LEVELS_PER_TILE = COARSE_CELL_SIZE.bit_length() - 1


def build_pyramid(scatter: Scatter, values: Tensor) -> list[Tensor]:
    """Return the levels whose cells are 2 to `COARSE_CELL_SIZE` pixels wide."""
    levels = [torch.cat([scatter.centroids, scatter.average(values)], dim=1)]
    for _ in range(_LEVELS_PER_TILE):
        levels.append(coarsen_cells(levels[-1]))
    return levels[1:]


def compute_base(scatter: Scatter, values: Tensor, coarse_base: Tensor | None = None) -> Tensor:
    """Return the (B, C, H, W) base. A tile of a larger image is given its `coarse_base`."""
    levels = build_pyramid(scatter, values)
    while coarse_base is None and max(levels[-1].shape[2:]) > 1:
        levels.append(coarsen_cells(levels[-1]))
    top = levels.pop()
    base = top[:, 3:] / top[:, :1].clamp(min=1e-20) if coarse_base is None else coarse_base
    for level in reversed(levels):
        base = refine_level(base, level)
    base = upsample(base, scatter.shape)
    residuals = scatter.average(values - scatter.sample_image(base))
    return base + blur(residuals) / (blur(scatter.confidence) + _DAMPING)


def coarsen_cells(level: Tensor) -> Tensor:
    """Merge 2 x 2 cells, and limit each merged cell's weight to 1."""
    weight, x_moment, y_moment, sums = level[:, :1], level[:, 1:2], level[:, 2:3], level[:, 3:]
    x_sign, y_sign = (_make_range(level, axis) % 2 * 2 - 1 for axis in (3, 2))
    moments = (x_moment + weight * x_sign) * 0.5, (y_moment + weight * y_sign[:, None]) * 0.5
    merged = average_pool(torch.cat([weight, *moments, sums], dim=1), "constant")
    return merged / merged[:, :1].clamp(min=0.25)


def refine_level(coarser_base: Tensor, level: Tensor) -> Tensor:
    """Upsample the base, and correct it towards each cell's mean at its samples' centroid."""
    weight, sums = level[:, :1], level[:, 3:]
    height, width = level.shape[2:]
    offsets = level[:, 1:3] / weight.clamp(min=1e-20)
    x = (offsets[:, 0] + (2 * _make_range(level, 3) + 1)) / width - 1
    y = (offsets[:, 1] + (2 * _make_range(level, 2) + 1)[:, None]) / height - 1
    centroids = torch.stack([x, y], dim=-1)
    base, support = upsample(coarser_base, (height, width)), blur(weight) + _DAMPING
    for _ in range(_CORRECTIONS_PER_LEVEL):
        base = base + blur(sums - weight * interpolate_at(base, centroids, "bilinear")) / support
    return base


def _make_range(level: Tensor, axis: int) -> Tensor:
    return torch.arange(level.shape[axis], device=level.device).to(level.dtype)
