"""Loading and augmenting faces with their landmarks."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from unscatter.core.arrays import Array
from unscatter.io.landmarks import read_landmarks
from unscatter.sampling.resample import CUBIC, interpolate_points, resize
from unscatter.training.datasets import choose_validation_indices, load_training_image

# For each landmark of the 68-point scheme, the index of its mirror image.
_MIRRORED_LANDMARK_INDICES = np.r_[
    16:-1:-1, 26:16:-1, 27:31, 35:30:-1, 45:41:-1, 47, 46, 39:35:-1, 41, 40,
    54:47:-1, 59:54:-1, 64:59:-1, 67:64:-1,
]  # fmt: skip


class TrainingFace(NamedTuple):
    pixels: Array  # (size, size, 3), from 0 to 1
    landmarks: Array  # (68, 2), in its pixels


def load_faces(
    directories: Sequence[Path], size: int
) -> tuple[list[TrainingFace], list[TrainingFace]]:
    """Return the training and validation faces, by the table's split column or else by index."""
    training: list[TrainingFace] = []
    validation: list[TrainingFace] = []
    for directory in directories:
        table = read_landmarks(directory / "landmarks.csv")
        indices = choose_validation_indices(len(table.files))
        for index, (file, landmarks) in enumerate(zip(table.files, table.points, strict=True)):
            is_training = table.splits[index] == "train" if table.splits else index not in indices
            face = _load_face(directory / file, landmarks, size)
            (training if is_training else validation).append(face)
    if not (training and validation):
        raise ValueError(
            f"got {len(training)} faces to train on and {len(validation)} to validate on; both are "
            f"needed, so the split column must contain 'train' and another value"
        )
    return training, validation


def augment_face(rng: Generator, face: TrainingFace) -> TrainingFace:
    """Apply a random similarity transform, horizontal flip and colour gain."""
    size = len(face.pixels)
    centre = (size - 1) / 2 * (1 + 1j)
    transform = np.exp(rng.uniform(-0.15, 0.15) + 1j * rng.uniform(-0.4, 0.4))
    origin = centre + rng.uniform(-0.05, 0.05, 2) @ [size, 1j * size]
    sources = (
        np.add.outer(np.arange(size) * 1j, np.arange(size)).ravel() - centre
    ) * transform + origin
    pixels = interpolate_points(face.pixels, _convert_to_xy(sources), CUBIC).reshape(
        face.pixels.shape
    )
    pixels = (pixels * rng.uniform(0.7, 1.3) * rng.uniform(0.9, 1.1, 3)).clip(0, 1)
    landmarks = _convert_to_xy((face.landmarks @ [1, 1j] - origin) / transform + centre)
    if rng.random() < 0.5:
        return TrainingFace(
            pixels[:, ::-1], landmarks[_MIRRORED_LANDMARK_INDICES] * [-1, 1] + [size - 1, 0]
        )
    return TrainingFace(pixels, landmarks)


def _load_face(path: Path, landmarks: Array, size: int) -> TrainingFace:
    image = load_training_image(path)
    height, width = image.pixels.shape[:2]
    if height != width:
        raise ValueError(f"{path} is {width}x{height} pixels, but a face must be a square crop")
    pixels = resize(image.crop_centre(width), (size, size))
    return TrainingFace(pixels.astype(np.float32), (landmarks + 0.5) * size / width - 0.5)


def _convert_to_xy(points: Array) -> Array:
    return np.stack([points.real, points.imag], axis=1)
