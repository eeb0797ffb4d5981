"""The default network's task: reconstructing crops from the training mix of degradations.

The host draws only random numbers and sample positions. Crops and sample values are computed on
the device, in `forward_batch`, so one CUDA graph covers the whole step.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from unscatter.core.arrays import Array
from unscatter.core.samples import Samples
from unscatter.models.colour import opponent_to_rgb, rgb_to_opponent
from unscatter.models.sample_index import SampleIndex, build_sample_index
from unscatter.sampling.patterns import sample_off_grid, sample_random_pixels, sample_spiral
from unscatter.sampling.resample import compute_footprint_taps
from unscatter.torch_backend.device import move_to_device
from unscatter.torch_backend.networks.default.network import CropSamples, DefaultNetwork
from unscatter.torch_backend.training import distillation, measurement
from unscatter.torch_backend.training.crops import DeviceCropSampler
from unscatter.torch_backend.training.tasks.base import (
    BatchOutput,
    ImageTrainingTask,
    compute_mean_psnr,
    stack_images,
)
from unscatter.training.datasets import TrainingImage
from unscatter.training.degradations import (
    MAX_SCALE,
    draw_degradation,
    draw_downscaled_samples,
    draw_point_samples,
)

_ERROR_HEAD_WEIGHT = 0.02
_LIKELIHOOD_TAIL_START = 30  # in predicted errors
_MAX_CACHED_LAYOUTS = 256  # for each crop size
_MAX_CACHED_PIXELS = 1 << 26
_LAYOUT_STREAM = 1
_MAX_TAP_COUNT = len(compute_footprint_taps(MAX_SCALE))
_VALIDATION_SAMPLERS: dict[str, Callable[[Generator, Array], Samples]] = {
    "pixels 0.2": partial(draw_point_samples, pattern=sample_random_pixels, ratio=0.2),
    "off-grid 0.2": partial(draw_point_samples, pattern=sample_off_grid, ratio=0.2),
    "off-grid 0.8": partial(draw_point_samples, pattern=sample_off_grid, ratio=0.8),
    "spiral 0.2": partial(draw_point_samples, pattern=sample_spiral, ratio=0.2),
    "half, x2": partial(draw_downscaled_samples, scale=2, ratio=0.5),
}


class SampleLayout(NamedTuple):
    """The part of a batch that is independent of its images."""

    sample_index: SampleIndex
    plan: measurement.MeasurementPlan


class DefaultBatch(NamedTuple):
    layout: SampleLayout
    crop_variates: Tensor


class DefaultTask(ImageTrainingTask):
    task_losses = ("relative",)

    def load_data(self, directories: Sequence[Path]) -> None:
        super().load_data(directories)
        device, identity = self.context.device, np.eye(3)
        self.has_static_shapes = device.type == "cuda" and self.config.batch_repeat_count == 1
        self._size_multiple: int = self.config.network_config.size_multiple
        self._teacher: DefaultNetwork | None = None
        self._teacher_cache = distillation.PredictionCache(self.config.batch_repeat_count)
        self._layouts: dict[int, SampleLayout] = {}
        self._row_counts: dict[int, int] = {}
        self._kernel_table = measurement.build_kernel_table().to(device)
        self._to_opponent = torch.tensor(rgb_to_opponent(identity)).float().to(device)
        self._to_rgb = torch.tensor(opponent_to_rgb(identity)).float().to(device)

    def make_crop_sampler(self, images: Sequence[TrainingImage]) -> DeviceCropSampler:
        return DeviceCropSampler(images, self.config, self.context.device)

    def set_teacher(self, teacher: Any) -> None:
        """Blend the predictions of a frozen default network into the targets."""
        teacher.move_to(self.context.device)
        self._teacher = teacher.eval()
        self._size_multiple = math.lcm(self._size_multiple, teacher.settings.size_multiple)

    def get_crop_size(self, step: int) -> int:
        return super().get_crop_size(step) // self._size_multiple * self._size_multiple

    def get_worker_count(self) -> int:
        return 0

    def __getitem__(self, step: int) -> DefaultBatch:
        layout = (
            self._get_static_layout(step) if self.has_static_shapes else self._make_layout(step)
        )
        return DefaultBatch(layout, self.crop_sampler.draw_variates(self.make_rngs(step)))

    def forward_batch(self, network: DefaultNetwork, batch: DefaultBatch) -> BatchOutput:
        sample_index, plan = batch.layout
        size = plan.downscale_matrices.shape[-1]
        with torch.no_grad():
            target = self.crop_sampler.extract_crops(batch.crop_variates, size)
            values = measurement.measure_crops(target, plan, self._kernel_table)
            values = _transform_colours(self._to_opponent, values).T.contiguous()
            samples = CropSamples(sample_index, values, plan.noise)
        prediction = network.predict_crops(samples, size)
        image = _transform_colours(self._to_rgb, prediction.image)
        base = _transform_colours(self._to_rgb, prediction.base.detach())

        is_inside = torch.arange(size, device=image.device) < plan.shapes[..., None]
        mask = is_inside[:, :1, :, None] & is_inside[:, 1:, None, :]
        pixel_weights = mask / mask.sum((2, 3), keepdim=True)
        soft_target = target
        if self._teacher:
            with torch.no_grad():
                predict = partial(self._predict_rgb, self._teacher, samples, size)
                teacher_image = self._teacher_cache.get_prediction(batch.crop_variates, predict)
                soft_target = distillation.blend_targets(
                    target, teacher_image, image, mask, self.config.teacher_weight
                )
        relative_loss = compute_relative_loss(image, base, target, soft_target, pixel_weights)
        errors = ((image.detach() - target).square().mean(1, keepdim=True) + 1e-12).sqrt()
        error_loss = compute_error_loss(network.predict_log_error(prediction), errors)
        return BatchOutput(
            image.where(mask, soft_target),
            soft_target,
            {"relative": relative_loss},
            _ERROR_HEAD_WEIGHT * (error_loss * pixel_weights).sum() / len(image),
        )

    def validate(self, network: DefaultNetwork) -> dict[str, float]:
        scores = {}
        for name, sampler in _VALIDATION_SAMPLERS.items():
            rng, pairs = np.random.default_rng(0), []
            for _, group in itertools.groupby(self.validation_crops, len):
                crops = list(group)
                image = self._reconstruct(network, [sampler(rng, c) for c in crops], len(crops[0]))
                pairs.append((image, stack_images(crops).to(image)))
            scores[name] = compute_mean_psnr(pairs)
        return scores

    def _reconstruct(self, network: DefaultNetwork, batch: list[Samples], size: int) -> Tensor:
        padded_size = size + -size % network.settings.size_multiple
        batch = [replace(s, values=rgb_to_opponent(s.values.T).T) for s in batch]
        samples = move_to_device(CropSamples.from_samples(batch, padded_size), self.context.device)
        return self._predict_rgb(network, samples, padded_size)[..., :size, :size]

    def _predict_rgb(self, network: DefaultNetwork, samples: CropSamples, size: int) -> Tensor:
        return _transform_colours(self._to_rgb, network.predict_crops(samples, size).image)

    def _make_layout(self, step: int, row_count: int | None = None) -> SampleLayout:
        size, rngs = self.get_crop_size(step), self.make_rngs(step, _LAYOUT_STREAM)
        degradations = [draw_degradation(rng, size) for rng in rngs]
        batch = [Samples(d.xy, d.xy[:, :0], d.weights, d.scale) for d in degradations]
        index = build_sample_index(batch, (size, size), row_count)
        padding = (_MAX_TAP_COUNT - index.taps.shape[1]) // 2  # for a static shape
        index = index._replace(taps=np.pad(index.taps, ((0, 0), (padding, padding))))
        plan = measurement.build_measurement_plan(rngs, degradations, size, row_count)
        return move_to_device(SampleLayout(index, plan), self.context.device)

    def _get_static_layout(self, step: int) -> SampleLayout:
        """Cycle through layouts that are cached on the device, padded to the largest one."""
        size_count = len(self.config.crop_sizes)
        cycle_count = math.ceil(_MAX_CACHED_PIXELS / self.config.pixels_per_step / size_count)
        period = size_count * min(cycle_count, _MAX_CACHED_LAYOUTS)
        step, size_index = step % period, step % size_count
        if size_index not in self._row_counts:
            steps = range(size_index, period, size_count)
            self._row_counts[size_index] = max(map(self._count_samples, steps))
        if step not in self._layouts:
            self._layouts[step] = self._make_layout(step, self._row_counts[size_index])
        return self._layouts[step]

    def _count_samples(self, step: int) -> int:
        size, rngs = self.get_crop_size(step), self.make_rngs(step, _LAYOUT_STREAM)
        return sum(len(draw_degradation(rng, size).xy) for rng in rngs)


def compute_relative_loss(
    image: Tensor, base: Tensor, target: Tensor, soft_target: Tensor, pixel_weights: Tensor
) -> Tensor:
    """Average each crop's RMS error over the square root of its base's RMS error.

    Smooth crops then contribute, and flat ones do not dominate. The gradient points towards
    `soft_target`, with the magnitude that the error against `target` gives it.
    """

    def compute_mse(first: Tensor, second: Tensor) -> Tensor:
        return ((first - second).square().mean(1, keepdim=True) * pixel_weights).sum((1, 2, 3))

    soft_mse = compute_mse(image, soft_target)
    rms_error = (compute_mse(image.detach(), target).maximum(soft_mse.detach()) + 1e-12).sqrt()
    loss = rms_error + (soft_mse - soft_mse.detach()) / (2 * rms_error)
    return (loss / (compute_mse(base, target) + 1e-8) ** 0.25).mean()


def compute_error_loss(log_scale: Tensor, errors: Tensor) -> Tensor:
    """Compute the Laplace negative log-likelihood of `errors`, with a logarithmic tail.

    The tail keeps one missed feature in a flat region from dominating the loss.
    """
    log_ratio = (errors / _LIKELIHOOD_TAIL_START).log() - log_scale
    return log_scale + _LIKELIHOOD_TAIL_START * functional.softplus(log_ratio)


def _transform_colours(matrix: Tensor, colours: Tensor) -> Tensor:
    """Multiply along axis 1, without the fused rounding that would add colour to grey."""
    return (matrix.view(3, 3, *[1] * (colours.ndim - 2)) * colours[:, None]).sum(dim=2)
