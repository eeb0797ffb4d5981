"""The input and output of a reconstruction method, both in the pixels of the field's grid."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from unscatter.core.arrays import Array, Shape
from unscatter.core.progress import track_progress
from unscatter.core.samples import Samples

NO_ERROR_ESTIMATE_MESSAGE = "this method does not predict its errors; use default, best or kriging"

_PIXEL_BATCH_SIZE = 1 << 18

Noise = float | Literal["auto"]  # a standard deviation, which is 0 for exact samples


def get_noise_level(noise: Noise) -> float:
    """Return the value for `Samples.noise`, which is 0 until "auto" has been estimated."""
    return 0.0 if noise == "auto" else float(noise)


@dataclass(frozen=True)
class ReconstructionSpec:
    """The parameters of a reconstruction, apart from the samples."""

    shape: Shape
    pixel_aspect_ratio: float = 1.0  # a pixel's physical height over its width
    channels: str = "auto"
    estimates_noise: bool = False
    channel_noise: tuple[float, ...] = ()  # overrides `Samples.noise` for each channel


@dataclass(frozen=True)
class ReconstructionRequest:
    spec: ReconstructionSpec
    samples: Samples

    def get_valid_positions(self) -> Array:
        """Return the positions of the samples that have a finite value in some channel."""
        is_known = np.isfinite(self.samples.values)
        return self.samples.xy if is_known.all() else self.samples.xy[is_known.any(axis=1)]


class Surface(ABC):
    """A continuous image. Its results are new float64 arrays."""

    channel_count: int

    @abstractmethod
    def evaluate_points(self, xy: Array) -> Array:
        """Return the (N, C) values at (N, 2) finite positions."""

    def evaluate_grid(self, x: Array, y: Array, *, copy: bool = True) -> Array:
        """Return the (len(y), len(x), C) values at every pair of x and y.

        With `copy=False` the result may share memory with the surface.
        """
        image = np.empty((len(y), len(x), self.channel_count))
        row_count = max(_PIXEL_BATCH_SIZE // len(x), 1)
        for start in track_progress(range(0, len(y), row_count), "Rendering"):
            xy = np.stack(np.meshgrid(x, y[start : start + row_count]), axis=-1).reshape(-1, 2)
            image[start : start + row_count] = self.evaluate_points(xy).reshape(
                -1, *image.shape[1:]
            )
        return image

    def predict_error(self) -> "Surface":
        """Return the predicted standard deviation of this surface's error."""
        raise ValueError(NO_ERROR_ESTIMATE_MESSAGE)


Reconstructor = Callable[[ReconstructionRequest], Surface]


class ConcatenatedSurface(Surface):
    """The union of surfaces that each hold some of the channels."""

    def __init__(self, parts: Sequence[tuple[list[int], Surface]]) -> None:
        self._parts = parts
        self._surfaces = [surface for _, surface in parts]
        self._order = np.argsort([channel for channels, _ in parts for channel in channels])
        self.channel_count = len(self._order)

    def evaluate_points(self, xy: Array) -> Array:
        return self._merge_channels([surface.evaluate_points(xy) for surface in self._surfaces])

    def evaluate_grid(self, x: Array, y: Array, *, copy: bool = True) -> Array:
        return self._merge_channels([surface.evaluate_grid(x, y) for surface in self._surfaces])

    def predict_error(self) -> Surface:
        return ConcatenatedSurface(
            [(channels, surface.predict_error()) for channels, surface in self._parts]
        )

    def _merge_channels(self, results: list[Array]) -> Array:
        return np.concatenate(results, axis=-1).take(self._order, axis=-1)
