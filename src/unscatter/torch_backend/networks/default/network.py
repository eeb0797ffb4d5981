"""The default network: a U-Net corrects a smooth base, and feedback steps reduce its residuals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from unscatter.core.samples import Samples
from unscatter.models.config import DefaultConfig
from unscatter.models.sample_index import SampleIndex, build_sample_index
from unscatter.torch_backend.device import choose_precision, move_to_device
from unscatter.torch_backend.networks.default import base as base_estimate
from unscatter.torch_backend.networks.default.blocks import GatedBlock, InputConv, UNet
from unscatter.torch_backend.networks.default.features import (
    COLOUR_CHANNELS,
    FEEDBACK_CHANNELS,
    INPUT_CHANNELS,
    compute_feedback_features,
    compute_input_features,
)
from unscatter.torch_backend.networks.default.filters import average_pool, blur, upsample
from unscatter.torch_backend.networks.default.scatter import Scatter
from unscatter.torch_backend.networks.layers import Conv, Network


class CropSamples(NamedTuple):
    """The samples of a batch of square crops."""

    sample_index: SampleIndex
    values: Tensor  # (C, N)
    noise: Tensor  # (B,)

    @classmethod
    def from_samples(cls, batch: Sequence[Samples], size: int) -> "CropSamples":
        values = np.concatenate([samples.values.T for samples in batch], axis=1, dtype=np.float32)
        noise = np.array([samples.noise for samples in batch], np.float32)
        arrays = cls._make([build_sample_index(batch, (size, size)), values, noise])
        return move_to_device(arrays, torch.device("cpu"))


class Prediction(NamedTuple):
    image: Tensor  # (B, C, H, W)
    base: Tensor
    contrast: Tensor
    state: Tensor  # the last feature map
    scatter: Scatter


class DefaultNetwork(Network):
    """Maps grey samples, or colour ones in the opponent space of `models.colour`, to images."""

    kind = "default"

    def __init__(self, settings: DefaultConfig) -> None:
        super().__init__(settings)
        width, stride, steps = settings.widths[0], settings.stride, settings.feedback_steps
        self.stem = InputConv(INPUT_CHANNELS, width, settings.stem_kernel_size, stride)
        self.unet = UNet(settings)
        self.feedback = nn.ModuleList(
            InputConv(FEEDBACK_CHANNELS, width, settings.feedback_kernel_size, stride)
            for _ in range(steps)
        )
        self.refiners = nn.ModuleList(
            GatedBlock(width, settings.gate_kernel_size) for _ in range(steps)
        )
        self.heads = nn.ModuleList(
            Conv(width, COLOUR_CHANNELS * stride**2, 1) for _ in range(steps + 1)
        )
        self.error_head = nn.Sequential(Conv(width, 32, 1), nn.ReLU(), Conv(32, stride**2, 1))
        for parameter in self.heads.parameters():
            nn.init.zeros_(parameter)

    def forward(
        self, scatter: Scatter, values: Tensor, noise: Tensor, coarse_base: Tensor | None = None
    ) -> Prediction:
        """Predict from (C, N) `values` and each image's `noise` level."""
        base = base_estimate.compute_base(scatter, values, coarse_base)
        features = compute_input_features(scatter, values, base, noise)
        # A colour difference that is only rounding error gets no correction, so grey stays grey.
        magnitude = base.abs().amax((2, 3), keepdim=True)
        scale = features.contrast * (magnitude > 1e-6 * magnitude[:, :1])
        dtype, channel_count = choose_precision(self.device), values.shape[0]

        state = self.unet(self.stem.convolve_planes(features.planes, dtype))
        image = base + self._apply_head(self.heads[0], state)[:, :channel_count] * scale
        for step, refiner in enumerate(self.refiners):
            residuals = values - scatter.sample_image(image)
            planes = compute_feedback_features(scatter, residuals, features)
            state = refiner(state + self.feedback[step].convolve_planes(planes, dtype))  # type: ignore[operator]
            image = image + self._apply_head(self.heads[step + 1], state)[:, :channel_count] * scale
        return Prediction(image, base, features.contrast, state, scatter)

    def predict_crops(self, crops: CropSamples, size: int) -> Prediction:
        return self(Scatter(crops.sample_index, (size, size)), crops.values, crops.noise)

    def predict_log_error(self, prediction: Prediction) -> Tensor:
        """Return (B, 1, H, W): the logarithm of each pixel's expected absolute error."""
        _, _, contrast, state, scatter = prediction
        # Detached, so that learning the error cannot reduce the image's accuracy.
        logit = self._apply_head(self.error_head, state.detach())
        # The head extrapolates without bound on unfamiliar data. Near samples, true errors saturate
        # at a few times the contrast; they exceed that only in wide gaps.
        density = upsample(
            blur(average_pool(average_pool(scatter.confidence)), 3), scatter.shape, 2
        )
        maximum = (4 + 0.04 / (density + 2e-4)) * scatter.index.footprints.view(-1, 1, 1, 1)
        return (contrast * maximum).log() - functional.softplus(maximum.log() - logit)

    # The functions that `models.inference` calls through a backend. A `template` is any array with
    # the image's shape.

    coarsen_cells = staticmethod(base_estimate.coarsen_cells)
    refine_level = staticmethod(base_estimate.refine_level)

    def reduce_samples(self, *tensors: Tensor) -> Tensor:
        *index, template, values = tensors
        scatter = Scatter(SampleIndex(*index), (template.shape[0], template.shape[1]))
        return base_estimate.build_pyramid(scatter, values)[-1]

    def predict(self, *tensors: Tensor) -> Tensor:
        return self._predict_tile(tensors).image

    def predict_on_grid(self, *tensors: Tensor) -> Tensor:
        return self._predict_tile(tensors, is_on_grid=True).image

    def predict_with_errors(self, *tensors: Tensor) -> Tensor:
        prediction = self._predict_tile(tensors)
        errors = self.predict_log_error(prediction).exp()
        return torch.cat([prediction.image, errors.expand_as(prediction.image)])

    def _predict_tile(self, tensors: Sequence[Tensor], *, is_on_grid: bool = False) -> Prediction:
        *index, template, values, coarse_base, noise = tensors
        shape = template.shape[0], template.shape[1]
        scatter = Scatter(SampleIndex(*index), shape, is_on_grid=is_on_grid)
        return self(scatter, values, noise, coarse_base)

    def _apply_head(self, head: nn.Module, state: Tensor) -> Tensor:
        output = head(state).to(torch.float32, memory_format=torch.contiguous_format)
        return functional.pixel_shuffle(output, 2) if self.settings.stride == 2 else output
