import math

import numpy as np
import pytest

from unscatter.core.grid import Grid
from unscatter.core.samples import InMemorySampleSource, Samples
from unscatter.core.surface import ReconstructionSpec
from unscatter.reconstruction.working_grid import choose_working_grid


def choose_grid(xy, shape, pixel_aspect_ratio=1):
    source = InMemorySampleSource(Samples(xy, np.zeros((len(xy), 1))))
    return choose_working_grid(source, 0, ReconstructionSpec(shape, pixel_aspect_ratio))


def test_dense_samples_use_requested_grid(rng):
    assert choose_grid(rng.uniform(0, 49, (500, 2)), (50, 50)) == Grid.from_shape((50, 50))


def test_resolution_is_continuous_in_density(rng):
    xy = rng.random((1000, 2))
    sizes = [choose_grid(xy * (size - 1), (size, size)).shape[0] for size in range(140, 260, 4)]
    assert np.abs(np.diff(np.log(sizes))).max() < 0.08


def test_small_dense_patch_sets_resolution(rng):
    xy = np.vstack([rng.uniform(0, 499, (900, 2)), rng.uniform(200, 220, (100, 2))])
    assert choose_grid(xy, (500, 500)).shape == (500, 500)


@pytest.mark.parametrize("pixel_aspect_ratio", [1e-9, 1e-4, 1e4, 1e9])
def test_pixel_count_is_bounded_at_extreme_aspect(pixel_aspect_ratio, rng):
    grid = choose_grid(rng.uniform(0, 127, (2000, 2)), (128, 128), pixel_aspect_ratio)
    assert math.prod(grid.shape) < 20_000
