"""Applying a batch of degradations to crops on any device, with operations that can be captured."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from unscatter.core.arrays import Array
from unscatter.core.samples import SUBPIXELS_PER_PIXEL
from unscatter.sampling.resample import compute_taps
from unscatter.training.degradations import KERNEL_PROBABILITIES, Degradation

_KERNELS = list(KERNEL_PROBABILITIES)
_FIRST_TAP, _TAP_COUNT = -2, 6
_MIN_QUANTIZED_GRADIENT = 0.01  # 8 bits would destroy the detail of a smoother crop


class MeasurementPlan(NamedTuple):
    """B degradations as tensors. The N rows are their samples in order, then any padding."""

    shapes: Tensor  # (B, 2) height and width without the margin
    downscale_matrices: Tensor  # (B, 2, S, S) for y and x
    kernel_indices: Tensor  # (B,)
    is_quantized: Tensor  # (B,)
    noise: Tensor  # (B,)
    relative_noise: Tensor  # (B,)
    crop_indices: Tensor  # (N,)
    positions: Tensor  # (N, 2) y and x in the downscaled crop, in subpixels
    unit_noise: Tensor  # (N, 3) normal variates over the square root of the weight
    drift: Tensor  # (N,)


def build_measurement_plan(
    rngs: Sequence[Generator], degradations: Sequence[Degradation], size: int, row_count: int | None
) -> MeasurementPlan:
    """Build the plan for crops of `size` pixels, padded to `row_count` rows if that is given."""
    crop_fields, row_fields = [], []
    for crop_index, (rng, degradation) in enumerate(zip(rngs, degradations, strict=True)):
        count = len(degradation.xy)
        positions = (degradation.xy[:, ::-1] + 0.5) / degradation.scale - 0.5
        weights = np.ones(count) if degradation.weights is None else degradation.weights
        crop_fields.append(
            (
                degradation.shape,
                [_build_downscale_matrix(degradation, axis, size) for axis in range(2)],
                _KERNELS.index(degradation.kernel),
                degradation.is_quantized,
                np.float32(degradation.noise),
                np.float32(degradation.relative_noise),
            )
        )
        row_fields.append(
            (
                np.full(count, crop_index, np.int32),
                np.rint(positions * SUBPIXELS_PER_PIXEL).astype(np.int32),
                (rng.normal(size=(count, 3)) / np.sqrt(weights)[:, None]).astype(np.float32),
                np.full(count, degradation.drift, np.float32),
            )
        )
    rows = [np.concatenate(field) for field in zip(*row_fields, strict=True)]
    padded = (np.resize(field, (row_count or len(field), *field.shape[1:])) for field in rows)
    arrays = *map(np.array, zip(*crop_fields, strict=True)), *padded
    return MeasurementPlan(*map(torch.from_numpy, arrays))


def build_kernel_table() -> Tensor:
    """Tabulate the tap weights of each kernel at each subpixel phase."""
    phases = np.arange(SUBPIXELS_PER_PIXEL)[:, None] / SUBPIXELS_PER_PIXEL
    distances = np.arange(_TAP_COUNT) + _FIRST_TAP - phases
    weights = np.stack([kernel.profile(distances) for kernel in _KERNELS])
    return torch.from_numpy(weights / weights.sum(axis=2, keepdims=True)).float()


def measure_crops(crops: Tensor, plan: MeasurementPlan, kernel_table: Tensor) -> Tensor:
    """Return the (N, 3) RGB sample values of (B, 3, S, S) crops."""
    matrix_y, matrix_x = plan.downscale_matrices.split(1, dim=1)
    values = _interpolate_rows(matrix_y @ crops @ matrix_x.mT, plan, kernel_table)
    gradient = crops[:, 0].diff(dim=2).abs().mean((1, 2))
    is_quantized = plan.is_quantized & (gradient > _MIN_QUANTIZED_GRADIENT)
    is_grey = (crops[:, :1] == crops).flatten(1).all(1)
    deviation = crops.flatten(2).std(2).mean(1)
    noise_level = torch.hypot(plan.noise, plan.relative_noise * deviation)
    index = plan.crop_indices[:, None]
    values = ((values * 255).round() / 255).where(is_quantized[index], values)
    values = values + plan.unit_noise * noise_level[index] + plan.drift[:, None] * deviation[index]
    return values[:, :1].where(is_grey[index], values)


def _interpolate_rows(images: Tensor, plan: MeasurementPlan, kernel_table: Tensor) -> Tensor:
    size, crop_indices = images.shape[-1], plan.crop_indices
    phases = plan.positions % SUBPIXELS_PER_PIXEL
    weight_y, weight_x = kernel_table[plan.kernel_indices[crop_indices, None], phases].unbind(1)
    offsets = torch.arange(_TAP_COUNT, dtype=torch.int32, device=images.device) + _FIRST_TAP
    taps = (plan.positions[..., None] // SUBPIXELS_PER_PIXEL + offsets).clamp(min=0)
    rows, columns = taps.minimum(plan.shapes.int()[crop_indices, :, None] - 1).unbind(1)
    index = ((crop_indices[:, None] * size + rows) * size)[:, :, None] + columns[:, None]
    weights = (weight_y[:, :, None] * weight_x[:, None]).flatten(1)
    planes = images.transpose(0, 1).flatten(1)
    channels = (plane.index_select(0, index.flatten()).view_as(weights) for plane in planes)
    return torch.stack([(channel * weights).sum(1) for channel in channels], dim=1)


def _build_downscale_matrix(degradation: Degradation, axis: int, size: int) -> Array:
    if degradation.scale == 1:
        return np.eye(size, dtype=np.float32)
    length, scale = degradation.shape[axis], degradation.scale
    centres = np.arange(scale / 2, length, scale) - 0.5
    columns, weights = compute_taps(centres, length, *degradation.downscale_kernel, "trim")
    matrix = np.zeros((size, size), np.float32)
    np.add.at(matrix, (np.arange(len(centres))[:, None], columns), weights)
    return matrix
