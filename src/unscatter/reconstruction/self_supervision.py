"""Training examples made from the input samples alone, and averaging over flips."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree

from unscatter.core.arrays import Array, Shape
from unscatter.core.grid import Grid, make_pixel_centres
from unscatter.core.progress import track_progress
from unscatter.core.samples import Samples
from unscatter.models.backend import Backend
from unscatter.models.inference import NetworkInputs, run_network
from unscatter.reconstruction.working_grid import map_samples_to_grid
from unscatter.sampling.resample import sample_downscaled
from unscatter.sampling.splits import assign_folds, estimate_block_size

# Bit 0 flips x and bit 1 flips y. Transposes are omitted: a scene's rows and columns have different
# statistics, and adapting to both is slower.
FLIP_INDICES = range(4)

_MAX_CROP_SIZE = 64
_CROP_FOLD_COUNT = 4  # one fold of each crop's samples is its targets
_VALIDATION_BLOCK_SIZE = 8  # pixels
_MIN_DOWNSCALED_SIZE = 4  # pixels


def flip_inputs(samples: Samples, shape: Shape, flip_index: int) -> Samples:
    """Flip the positions. A flip of one axis also negates the values, as training does."""
    is_flipped = [flip_index & 1, flip_index & 2]
    xy = np.where(is_flipped, np.subtract(shape[::-1], 1) - samples.xy, samples.xy)
    return replace(samples, xy=xy, values=samples.values * _get_sign(flip_index))


def average_flipped_predictions(backend: Backend, inputs: NetworkInputs) -> Array:
    total = np.zeros((inputs.samples.values.shape[1], *inputs.shape), np.float32)
    for flip_index in track_progress(FLIP_INDICES, "Averaging"):
        samples = flip_inputs(inputs.samples, inputs.shape, flip_index)
        samples = map_samples_to_grid(Grid.from_shape(inputs.shape), samples)
        planes = run_network(backend, inputs._replace(samples=samples))
        planes = planes[:, :: -1 if flip_index & 2 else 1, :: -1 if flip_index & 1 else 1]
        total += planes * _get_sign(flip_index)
    return total / len(FLIP_INDICES)


def _get_sign(flip_index: int) -> int:
    return -1 if flip_index.bit_count() % 2 else 1


class AdaptationExample(NamedTuple):
    """The input and target samples of one crop. Their values have three channels."""

    inputs: Samples
    targets: Samples


@dataclass(frozen=True)
class AdaptationDataset:
    """Inputs and targets for adaptation, and `validation_samples` that are in neither."""

    inputs: NetworkInputs
    targets: Samples | None  # None holds out some of the inputs in each crop
    validation_samples: Samples
    block_size: float = 0

    @classmethod
    def from_samples(cls, rng: Generator, inputs: NetworkInputs) -> "AdaptationDataset":
        samples = inputs.samples
        if samples.footprint > 1 and (image := _reshape_to_image(samples)) is not None:
            return cls._from_image(rng, inputs, image)
        block_size = estimate_block_size(samples.xy, inputs.shape)
        training, validation = _split_fold(samples, assign_folds(rng, samples.xy, block_size))
        return cls(inputs._replace(samples=training), None, validation, block_size)

    @classmethod
    def _from_image(
        cls, rng: Generator, inputs: NetworkInputs, image: Array
    ) -> "AdaptationDataset":
        """For upscaling, the task is to recover `image` from a downscaled copy."""
        height, width, channel_count = image.shape
        xy = make_pixel_centres((height, width)).reshape(-1, 2).astype(float)
        pixels = Samples(xy, image.reshape(-1, channel_count))
        targets, validation = _split_fold(pixels, assign_folds(rng, xy, _VALIDATION_BLOCK_SIZE))
        downscaled = sample_downscaled(image, inputs.samples.footprint)
        return cls(inputs._replace(samples=downscaled, shape=(height, width)), targets, validation)

    @property
    def crop_size(self) -> int:
        return min(_MAX_CROP_SIZE, *self.inputs.shape)

    @cached_property
    def _cumulative_detail(self) -> Array:
        """The cumulative sum of each sample's distance from the mean of its three neighbours."""
        xy, values = self.inputs.samples.xy, self.inputs.samples.values
        neighbours = KDTree(xy).query(xy, [2, 3, 4])[1]
        means = sum(values[column] for column in neighbours.T) / 3
        return np.linalg.norm(values - means, axis=1).cumsum(dtype=float)

    def draw_example(self, rng: Generator) -> AdaptationExample:
        """Draw a crop with probability proportional to its detail. Either part may be empty."""
        samples, size, detail = self.inputs.samples, self.crop_size, self._cumulative_detail
        centre = samples.xy[detail.searchsorted(rng.uniform(0, detail[-1]))]
        origin = np.rint(centre - size / 2).clip(0, np.subtract(self.inputs.shape[::-1], size))
        group_index = int(rng.integers(len(self.inputs.groups)))
        flip_index = int(rng.choice(FLIP_INDICES))

        def crop_samples(source: Samples) -> Samples:
            crop = source.crop_to_window(origin, (size, size))
            values = np.zeros((len(crop.xy), 3), np.float32)
            group_values = crop.values[:, self.inputs.groups[group_index]]
            values[:, : group_values.shape[1]] = group_values
            crop = replace(crop, values=values, noise=self.inputs.noise[group_index])
            return flip_inputs(crop, (size, size), flip_index)

        inputs = crop_samples(samples)
        if self.targets is not None:
            return AdaptationExample(inputs, crop_samples(self.targets))
        folds = assign_folds(rng, inputs.xy, self.block_size, _CROP_FOLD_COUNT)
        return AdaptationExample(*_split_fold(inputs, folds))


def _split_fold(samples: Samples, folds: Array) -> tuple[Samples, Samples]:
    """Return the samples outside fold 0, and those in it."""
    return samples[np.flatnonzero(folds != 0)], samples[np.flatnonzero(folds == 0)]


def _reshape_to_image(samples: Samples) -> Array | None:
    """Return the (H, W, C) image if the row-ordered `samples` are all the pixels of one."""
    x, y = (np.unique(axis) for axis in samples.xy.T)
    shape: Shape = len(y), len(x)
    if len(x) * len(y) != len(samples.xy) or min(shape) < _MIN_DOWNSCALED_SIZE * samples.footprint:
        return None
    is_uniform = all(np.allclose(np.diff(axis), samples.footprint, rtol=0.1) for axis in (x, y))
    return samples.values.reshape(*shape, -1) if is_uniform else None
