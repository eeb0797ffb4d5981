"""The task of SRResNet and SRGAN: inverting bicubic downscaling by four."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor

from unscatter.core.arrays import Array
from unscatter.models.config import UPSCALE_FACTOR
from unscatter.sampling.resample import resize
from unscatter.torch_backend.networks.layers import Network
from unscatter.torch_backend.training.tasks.base import BatchOutput, ImageTrainingTask, stack_images


class UpscalingBatch(NamedTuple):
    low_resolution: Tensor
    target: Tensor

    @classmethod
    def from_crops(cls, crops: Sequence[Array]) -> "UpscalingBatch":
        size = len(crops[0]) // UPSCALE_FACTOR * UPSCALE_FACTOR
        crops = [crop[:size, :size] for crop in crops]
        return cls(stack_images(map(downscale_crop, crops)), stack_images(crops))


class UpscalingTask(ImageTrainingTask):
    def __getitem__(self, step: int) -> UpscalingBatch:
        size, rngs = self.get_crop_size(step), self.make_rngs(step)
        return UpscalingBatch.from_crops([self.crop_sampler.draw_crop(rng, size) for rng in rngs])

    def forward_batch(self, network: Network, batch: UpscalingBatch) -> BatchOutput:
        return BatchOutput(network(batch.low_resolution), batch.target, {})

    def validate(self, network: Network) -> dict[str, float]:
        batches = (UpscalingBatch.from_crops([crop]) for crop in self.validation_crops)
        return {"x4": self.score_batches(network, batches)}


def downscale_crop(crop: Array) -> Array:
    """Downscale a square crop by four, and quantize it to 8 bits like most stored images."""
    return np.rint(resize(crop, (len(crop) // UPSCALE_FACTOR,) * 2) * 255) / 255
