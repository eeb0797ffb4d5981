import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from unscatter.core.tiling import Window, split_by_count, split_into_tiles

lengths = st.integers(1, 60)


@given(shape=st.tuples(lengths, lengths), size=lengths, halo=st.integers(0, 9))
def test_cropped_tiles_cover_each_pixel_once(shape, size, halo):
    image = np.arange(1, np.prod(shape) + 1).reshape(shape)
    total = np.zeros_like(image)
    for tile in split_into_tiles(shape, size, halo, 4):
        total[tile.core_window] += image[tile.padded_window][tile.crop_slices]
    assert_array_equal(total, image)


def test_window_splits_at_block_boundaries():
    parts = Window(slice(3, 12), slice(10, 20)).split(10)
    assert parts == [(slice(3, 10), slice(10, 20)), (slice(10, 12), slice(10, 20))]


def test_downscaled_window_covers_partial_cells():
    assert Window(slice(3, 9), slice(4, 8)).downscale(4) == (slice(0, 3), slice(1, 2))


@given(shape=st.tuples(lengths, lengths), count=st.integers(1, 12), halo=st.integers(0, 9))
def test_split_by_count_covers_each_pixel_once(shape, count, halo):
    coverage = np.zeros(shape, int)
    for tile in split_by_count(shape, count, halo, 4):
        coverage[tile.core_window] += 1
    assert_array_equal(coverage, 1)


@pytest.mark.parametrize(
    ("shape", "count", "core_shape"),
    [((400, 400), 2, (200, 400)), ((400, 400), 4, (200, 200)), ((40, 800), 4, (40, 200))],
)
def test_split_by_count_minimizes_overlap(shape, count, core_shape):
    tiles = split_by_count(shape, count, 8, 4)
    assert [tile.core_window.shape for tile in tiles] == [core_shape] * count
