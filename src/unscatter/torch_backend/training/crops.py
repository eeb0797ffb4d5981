"""Augmented training crops, extracted on any device as a pure function of random numbers.

Extraction has static shapes and no host synchronization, so a CUDA graph can capture it.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from unscatter.core.threads import map_in_threads
from unscatter.training.config import TrainingConfig
from unscatter.training.datasets import MIN_IMAGE_SIZE, TrainingImage
from unscatter.training.synthetic import GENERATORS

_WINDOW_VARIATE_COUNT = 6
_AUGMENTATION_VARIATE_COUNT = 12
_SYNTHETIC_SIZE = 192
_MAX_SYNTHETIC_BASE_COUNT = 1200
_JPEG_WEIGHT = 2 / 3  # relative to a losslessly stored image of the same area


class ImageBuffer:
    """Weighted (H, W, 1 or 3) images in one flat tensor: uint8, or float32 from 0 to 1."""

    def __init__(self, weighted_images: list[tuple[Tensor, float]], device: torch.device) -> None:
        # In ascending size, so that the last image admits every crop size.
        images, weights = zip(
            *sorted(weighted_images, key=lambda pair: min(pair[0].shape[:2])), strict=True
        )
        self.max_crop_size: int = min(images[-1].shape[:2])
        if any(image.is_floating_point() for image in images):
            images = tuple(map(_convert_to_float, images))
        self._values = torch.cat([image.flatten() for image in images]).to(device)
        self._shapes = torch.tensor([image.shape for image in images], device=device)
        self._starts = self._shapes.prod(1).cumsum(0) - self._shapes.prod(1)
        self._weights = torch.tensor(weights, dtype=torch.float32, device=device)

    def extract_crops(self, variates: Tensor, size: int) -> Tensor:
        """Map (B, 6) uniform variates to (B, 3, size, size) flipped and transposed crops."""
        cumulative = (self._weights * (self._shapes[:, :2].amin(1) >= size)).cumsum(0)
        image_index = torch.searchsorted(cumulative, variates[:, 0] * cumulative[-1], right=True)
        image_index = image_index.clamp(max=len(cumulative) - 1)
        shapes = self._shapes[image_index]
        max_origin = shapes[:, :2] - size
        origin = torch.minimum((variates[:, 1:3] * (max_origin + 1)).long(), max_origin)
        offsets = torch.arange(size, device=variates.device)
        offsets = torch.where(variates[:, 3:5, None] < 0.5, offsets, size - 1 - offsets)
        rows, columns = (origin[..., None] + offsets).unbind(1)
        pixel_index = (rows * shapes[:, 1:2])[:, :, None] + columns[:, None]
        pixel_index = torch.where(variates[:, 5, None, None] < 0.5, pixel_index, pixel_index.mT)
        channels = torch.arange(3, device=variates.device) % shapes[:, 2:]
        starts = (self._starts[image_index, None] + channels)[..., None, None]
        index = starts + (pixel_index * shapes[:, 2, None, None])[:, None]
        return _convert_to_float(self._values[index])


class DeviceCropSampler:
    """Draws square crops of images, their downscaled and rotated copies, and synthetic images."""

    def __init__(
        self, images: Sequence[TrainingImage], config: TrainingConfig, device: torch.device
    ) -> None:
        self._config, rng = config, np.random.default_rng(config.seed)
        copies = [copy for image in images for copy in _generate_copies(rng, image, config, device)]
        self._images = ImageBuffer(copies, device)
        self.max_crop_size = self._images.max_crop_size
        self._synthetic_images = None
        if config.synthetic_fraction:
            self._synthetic_images = ImageBuffer(_generate_synthetic(len(images), config), device)
        noise_size = 4 * max(config.crop_sizes)
        noise = rng.standard_normal((noise_size, noise_size, 3), np.float32)
        self._noise = ImageBuffer([(torch.from_numpy(noise), 1)], device)

    @staticmethod
    def draw_variates(rngs: Sequence[Generator]) -> Tensor:
        """Draw the uniform variates that determine one crop from each generator."""
        count = 3 * _WINDOW_VARIATE_COUNT + _AUGMENTATION_VARIATE_COUNT
        return torch.from_numpy(np.stack([rng.random(count, np.float32) for rng in rngs]))

    def extract_crops(self, variates: Tensor, size: int) -> Tensor:
        """Map the result of `draw_variates` to (B, 3, size, size) RGB crops."""
        first, second, third = variates[:, :-_AUGMENTATION_VARIATE_COUNT].chunk(3, dim=1)
        crops = self._images.extract_crops(first, size)
        # Flat crops are uninformative, so the more detailed of two candidates is used.
        alternatives = self._images.extract_crops(second, size)
        crops = crops.where(_measure_detail(crops) > _measure_detail(alternatives), alternatives)
        uniform = iter(variates[:, -_AUGMENTATION_VARIATE_COUNT:, None, None, None].unbind(1))
        crops = crops ** ((next(uniform) < 0.3) * (0.8 * next(uniform) - 0.4)).exp()
        noise_level = (next(uniform) < 0.04) * 0.005 * (math.log(10) * next(uniform)).exp()
        crops = crops + noise_level * self._noise.extract_crops(third, size)
        if self._synthetic_images:
            is_synthetic = next(uniform) < self._config.synthetic_fraction
            crops = self._synthetic_images.extract_crops(first, size).where(is_synthetic, crops)
        return _augment_colours(crops, uniform)


def _augment_colours(crops: Tensor, uniform: Iterator[Tensor]) -> Tensor:
    """Permute channels, invert, raise the saturation, or replicate one channel."""
    crops = crops.flip(1).where(next(uniform) < 0.5, crops)
    crops = crops.roll(1, 1).where(next(uniform) < 0.08, crops)
    crops = (1 - crops).where(next(uniform) < 0.5, crops)
    saturation_gain = (next(uniform) < 0.2) * 1.5 * next(uniform)
    crops = crops + (crops - crops.mean(1, keepdim=True)) * saturation_gain
    return crops[:, :1].where(next(uniform) < 0.12, crops).contiguous()


def _measure_detail(crops: Tensor) -> Tensor:
    return crops[:, 1:2, ::2, ::2].diff(dim=3).abs().mean((2, 3), keepdim=True)


def _convert_to_float(values: Tensor) -> Tensor:
    return values if values.is_floating_point() else values / 255


def _generate_copies(
    rng: Generator, image: TrainingImage, config: TrainingConfig, device: torch.device
) -> Iterator[tuple[Tensor, float]]:
    """Yield the image and its downscaled and rotated copies, with their sampling weights."""
    is_uint8 = image.pixels.dtype == np.uint8
    array = image.pixels.copy() if is_uint8 else image.normalize(image.pixels).astype(np.float32)
    pixels = torch.from_numpy(array).to(device)
    weight = math.prod(pixels.shape[:2]) * (_JPEG_WEIGHT if image.is_jpeg else 1)
    yield pixels, 0.45 * weight
    # Downscaling sharpens an image per pixel, and most published images were downscaled.
    planes = pixels.float().permute(2, 0, 1)[None]
    sources = [(planes, rng.uniform(0.5, 0.68), 0.15), (planes, rng.uniform(0.68, 0.9), 0.18)]
    for _ in range(config.rotated_copies_per_image):
        # Half of the angles are small, because most horizons and walls are nearly axis-aligned.
        rotated = rotate_image(planes, rng.normal() * rng.choice([0.1, 1]))
        sources.append((rotated, rng.uniform(0.68, 0.92), 0.22 / config.rotated_copies_per_image))
    for source, zoom, fraction in sources:
        shape = [round(length * zoom) for length in source.shape[2:]]
        if min(shape) >= MIN_IMAGE_SIZE:
            resized = functional.interpolate(source, shape, mode="bicubic", antialias=True)
            resized = resized.round().clamp(0, 255).byte() if is_uint8 else resized.clamp(0, 1)
            yield resized[0].permute(1, 2, 0).contiguous(), fraction * weight


def rotate_image(image: Tensor, angle: float) -> Tensor:
    """Resample the largest central square of a (1, C, H, W) image at `angle` radians."""
    (height, width), cos, sin = image.shape[2:], math.cos(angle), math.sin(angle)
    size = int((min(height, width) - 2) / (abs(cos) + abs(sin)))
    matrix = image.new_tensor([[[cos / width, -sin / width, 0], [sin / height, cos / height, 0]]])
    grid = functional.affine_grid(matrix * size, [1, 1, size, size], align_corners=False)
    return functional.grid_sample(image, grid, "bicubic", "border", align_corners=False)


def _generate_synthetic(image_count: int, config: TrainingConfig) -> list[tuple[Tensor, float]]:
    def generate_image(index: int) -> tuple[Tensor, float]:
        rng, size = np.random.default_rng([config.seed, index]), max(config.crop_sizes)
        pixels = GENERATORS[index % len(GENERATORS)](rng, max(_SYNTHETIC_SIZE, size))
        return torch.from_numpy(pixels.astype(np.float32)), 1

    count = min(image_count, _MAX_SYNTHETIC_BASE_COUNT) * config.synthetic_images_per_image
    return map_in_threads(generate_image, range(max(count, len(GENERATORS))))
