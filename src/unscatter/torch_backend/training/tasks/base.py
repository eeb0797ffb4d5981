"""The interface between the training loop and a network's data, forward pass and validation."""

import itertools
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from unscatter.core.arrays import Array
from unscatter.core.threads import get_cpu_count
from unscatter.torch_backend.device import move_to_device
from unscatter.torch_backend.training import distillation
from unscatter.torch_backend.training.distributed import DistributedContext
from unscatter.training.config import TrainingConfig
from unscatter.training.crops import HostCropSampler
from unscatter.training.datasets import TrainingImage, compute_fingerprint, load_training_images

_VALIDATION_CROP_SIZE = 160
_MAX_WORKER_COUNT = 16


class BatchOutput(NamedTuple):
    """A network's output for a batch. Images are (B, 3, H, W) RGB, from 0 to 1."""

    image: Tensor
    target: Tensor
    task_losses: dict[str, Tensor]  # the losses specific to this network, by name
    auxiliary_loss: Tensor | float = 0.0  # of its other outputs, which are always trained

    def roll(self, rows: int, columns: int) -> "BatchOutput":
        """Shift both images. A strided loss at a constant phase would produce a checkerboard."""
        image, target = (tensor.roll((rows, columns), (2, 3)) for tensor in self[:2])
        return self._replace(image=image, target=target)


class TrainingTask(Dataset, ABC):
    """A dataset of batches, indexed by step. Each example is seeded by its step and its index."""

    task_losses: ClassVar[tuple[str, ...]] = ()
    has_static_shapes = False  # whether all batches with one crop size have the same shapes
    fingerprint: str  # of the training data
    image_counts: tuple[int, int]  # for training and for validation

    def __init__(
        self, directories: Sequence[Path], config: TrainingConfig, context: DistributedContext
    ) -> None:
        self.config, self.context = config, context
        self.load_data(directories)

    @abstractmethod
    def load_data(self, directories: Sequence[Path]) -> None:
        """Load the images, and set `fingerprint` and `image_counts`."""

    @abstractmethod
    def __getitem__(self, step: int) -> Any:
        """Make this process's part of a step's batch, as a named tuple of tensors."""

    @abstractmethod
    def forward_batch(self, network: Any, batch: Any) -> BatchOutput:
        """Run the network on a batch that is on its device."""

    @abstractmethod
    def validate(self, network: Any) -> dict[str, float]:
        """Compute scores on the validation images, by name."""

    def get_batch_index(self, step: int) -> int:
        """Return the step whose batch `step` uses: itself, unless batches are repeated."""
        return distillation.get_batch_index(step, self.config.batch_repeat_count)

    def get_crop_size(self, step: int) -> int:
        return self.config.crop_sizes[step % len(self.config.crop_sizes)]

    def get_batch_size(self, step: int) -> int:
        """Return the example count of a step, over all processes."""
        batch_size = round(self.config.pixels_per_step / self.get_crop_size(step) ** 2)
        return max(batch_size, self.context.world_size)

    def make_rngs(self, step: int, stream: int = 0) -> list[Generator]:
        """Make a generator for each of this process's examples in a step."""
        indices = self.context.get_local_indices(self.get_batch_size(step))
        return [np.random.default_rng([self.config.seed, step, index, stream]) for index in indices]

    def get_worker_count(self) -> int:
        """Return the number of data loader processes: for CUDA, one for each spare core."""
        if self.context.device.type != "cuda":
            return 0
        core_count = get_cpu_count() // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        return min(max(core_count - 2, 0), _MAX_WORKER_COUNT)

    def iterate_batches(self, first_step: int) -> Iterator[Any]:
        """Yield the batches from `first_step` on, on the device."""
        worker_count = self.get_worker_count()
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=map(self.get_batch_index, itertools.count(first_step)),
            num_workers=worker_count,
            pin_memory=worker_count > 0 and self.context.device.type == "cuda",
        )
        return (move_to_device(batch, self.context.device) for batch in loader)

    def score_batches(self, network: Any, batches: Iterable[Any]) -> float:
        """Compute the mean PSNR of the network's output."""
        device = self.context.device
        outputs = (self.forward_batch(network, move_to_device(batch, device)) for batch in batches)
        return compute_mean_psnr(output[:2] for output in outputs)


class ImageTrainingTask(TrainingTask):
    """A task on crops of arbitrary images."""

    def load_data(self, directories: Sequence[Path]) -> None:
        # Version 1 takes validation images from every directory.
        directory_count = len(directories) if self.config.version == 1 else 1
        images, validation_images = load_training_images(directories, directory_count)
        self.fingerprint = compute_fingerprint(image.pixels for image in images)
        self.image_counts = len(images), len(validation_images)
        self.crop_sampler = self.make_crop_sampler(images)
        self.validation_crops = [
            image.crop_centre(_VALIDATION_CROP_SIZE) for image in validation_images
        ]

    def make_crop_sampler(self, images: Sequence[TrainingImage]) -> Any:
        return HostCropSampler(images, is_plain=self.config.plain_crops)

    def get_crop_size(self, step: int) -> int:
        return min(super().get_crop_size(step), self.crop_sampler.max_crop_size)


def stack_images(images: Iterable[Array]) -> Tensor:
    """Stack (H, W, C) arrays into one (B, C, H, W) tensor."""
    return torch.from_numpy(np.stack(list(images), dtype=np.float32)).permute(0, 3, 1, 2)


def compute_mean_psnr(pairs: Iterable[tuple[Tensor, Tensor]]) -> float:
    errors = torch.cat([(image - target).square().mean(dim=(1, 2, 3)) for image, target in pairs])
    return -10 * errors.clamp(min=1e-10).log10().mean().item()
