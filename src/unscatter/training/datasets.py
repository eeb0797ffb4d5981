"""Loading directories of images, and splitting them into training and validation sets."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from unscatter.core.arrays import Array
from unscatter.io.images import find_images, read_image

MIN_IMAGE_SIZE = 16
_VALIDATION_STRIDE = 25
_MAX_VALIDATION_COUNT = 32


@dataclass(frozen=True)
class TrainingImage:
    """(H, W, 1 or 3) pixels in their stored dtype, and the value range that maps to 0 to 1."""

    pixels: Array
    minimum: float = 0.0
    value_range: float = 1.0
    is_jpeg: bool = False

    @property
    def min_size(self) -> int:
        return min(self.pixels.shape[:2])

    def normalize(self, pixels: Array) -> Array:
        return (pixels.astype(float) - self.minimum) / self.value_range

    def crop(self, top: int, left: int, size: int) -> Array:
        """Return a square as normalized RGB."""
        crop = self.normalize(self.pixels[top : top + size, left : left + size])
        return np.broadcast_to(crop, (size, size, 3))

    def crop_centre(self, max_size: int) -> Array:
        size = min(max_size, self.min_size)
        top, left = ((length - size) // 2 for length in self.pixels.shape[:2])
        return self.crop(top, left, size)


def load_training_images(
    directories: Sequence[Path], validation_directory_count: int = 1
) -> tuple[list[TrainingImage], list[TrainingImage]]:
    """Return the training and validation images; only the first directories supply the latter."""
    paths = [find_images(directory) for directory in directories]
    images = [load_training_image(path) for group in paths for path in group]
    if len(images) < 2:
        raise ValueError("got 1 image; training needs at least 2, as one is used for validation")
    indices = choose_validation_indices(sum(map(len, paths[:validation_directory_count])))
    training_images = [image for index, image in enumerate(images) if index not in indices]
    return training_images, [images[index] for index in indices]


def choose_validation_indices(image_count: int) -> range:
    return range(0, image_count, _VALIDATION_STRIDE)[:_MAX_VALIDATION_COUNT]


def compute_fingerprint(arrays: Iterable[Array]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(array.tobytes())
    return digest.hexdigest()[:16]


def load_training_image(path: Path) -> TrainingImage:
    pixels = np.atleast_3d(read_image(path).pixels)
    pixels = pixels[..., : 3 if pixels.shape[2] >= 3 else 1]
    if min(pixels.shape[:2]) < MIN_IMAGE_SIZE or not np.isfinite(pixels).all():
        raise ValueError(
            f"{path} has missing values or a dimension under {MIN_IMAGE_SIZE} pixels; "
            f"training needs complete images, so move it out of the directory"
        )
    if pixels.dtype == np.uint8:
        return TrainingImage(pixels, 0, 255, path.suffix.lower() in (".jpg", ".jpeg"))
    minimum, maximum = float(pixels.min()), float(pixels.max())
    return TrainingImage(pixels, minimum, maximum - minimum or 1)
