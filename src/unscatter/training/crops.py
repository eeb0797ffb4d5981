"""Random NumPy crops of any size, for the networks whose batches are prepared on the host."""

import bisect
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter

import numpy as np
from numpy.random import Generator

from unscatter.core.arrays import Array
from unscatter.core.conversion import cast_to_dtype
from unscatter.core.threads import map_in_threads
from unscatter.sampling.resample import resize
from unscatter.training.datasets import TrainingImage
from unscatter.training.synthetic import draw_log_uniform

_ZOOMS = 0.5, 0.6, 0.75
_get_min_size = attrgetter("min_size")


class HostCropSampler:
    """Draws augmented square crops of images and of their downscaled copies."""

    def __init__(self, images: Sequence[TrainingImage], *, is_plain: bool) -> None:
        def downscale_image(index: int) -> TrainingImage:
            pixels, zoom = images[index].pixels, _ZOOMS[index % len(_ZOOMS)]
            resized = resize(pixels, (round(pixels.shape[0] * zoom), round(pixels.shape[1] * zoom)))
            return replace(images[index], pixels=cast_to_dtype(resized, pixels.dtype))

        copies = [] if is_plain else map_in_threads(downscale_image, range(len(images)))
        self._images, self._is_plain = sorted([*images, *copies], key=_get_min_size), is_plain
        self.max_crop_size = self._images[-1].min_size

    def draw_crop(self, rng: Generator, size: int) -> Array:
        """Draw a (size, size, 3) crop."""
        if not self._is_plain:
            rng.random()  # part of the random stream that stored checkpoints continue
        # Flat crops are uninformative, so the more detailed of two candidates is used.
        candidates = (self._draw_window(rng, size) for _ in range(1 if self._is_plain else 2))
        crop = max(candidates, key=lambda crop: np.abs(np.diff(crop[::2, ::2, 1])).mean())
        step_y, step_x = rng.choice([1, -1], 2)
        crop = crop[::step_y, ::step_x].swapaxes(0, rng.integers(2))
        return crop if self._is_plain else _augment_colours(rng, crop)

    def _draw_window(self, rng: Generator, size: int) -> Array:
        first_index = bisect.bisect_left(self._images, size, key=_get_min_size)
        image = self._images[int(rng.integers(first_index, len(self._images)))]
        top, left = (int(rng.integers(length - size + 1)) for length in image.pixels.shape[:2])
        return image.crop(top, left, size)


def _augment_colours(rng: Generator, crop: Array) -> Array:
    """Permute channels, invert, raise the saturation, replicate one channel, or add noise."""
    crop = crop[..., :: rng.choice([1, -1])]
    if rng.random() < 0.5:
        crop = 1 - crop
    if rng.random() < 0.1:
        crop = crop[..., rng.permutation(3)]
    if rng.random() < 0.2:
        grey = crop.mean(axis=2, keepdims=True)
        crop = grey + (crop - grey) * rng.uniform(1, 2.5)
    if rng.random() < 0.08:
        crop = crop[..., :1]
    if rng.random() < 0.04:
        crop = crop + rng.normal(size=crop.shape) * draw_log_uniform(rng, 0.005, 0.05)
    return np.ascontiguousarray(np.broadcast_to(crop, (*crop.shape[:2], 3)))
