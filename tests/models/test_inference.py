"""Tiled inference equals inference on the whole image."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import unscatter
from unscatter.evaluation.protocols import draw_off_grid_samples
from unscatter.reconstruction.execution import ExecutionConfig, use_execution_config


def call_in_tiles(tile_size, function, *arguments):
    with use_execution_config(ExecutionConfig(tile_size=tile_size)):
        return function(*arguments)


def test_tiles_leave_no_seam_across_wide_hole(full_rgb_image):
    xy, values = draw_off_grid_samples(full_rgb_image[:150, :450], 0.3)
    is_outside_hole = np.abs(xy[:, 0] - 300) > 90
    arguments = xy[is_outside_hole], values[is_outside_hole], (150, 450)
    expected = unscatter.reconstruct(*arguments)
    actual = call_in_tiles(96, unscatter.reconstruct, *arguments)
    grey_levels = 255 * np.abs(actual - expected).max(axis=(0, 2))
    assert grey_levels[np.abs(np.arange(450) - 300) > 90].max() < 0.1
    assert grey_levels.max() < 1  # in a hole, the receptive field slightly exceeds the halo


@settings(max_examples=5)
@given(tile_size=st.integers(32, 200), width=st.integers(210, 400), ratio=st.floats(0.1, 0.9))
def test_result_is_independent_of_tile_size(full_rgb_image, tile_size, width, ratio):
    arguments = *draw_off_grid_samples(full_rgb_image[300:345, :width], ratio), (45, width)
    expected = unscatter.reconstruct(*arguments)
    assert_allclose(
        call_in_tiles(tile_size, unscatter.reconstruct, *arguments), expected, atol=0.5 / 255
    )


@pytest.mark.parametrize("channel_count", [1, 2])
def test_tile_without_samples_is_reconstructed(channel_count, rng):
    image = np.full((10, 500, channel_count), np.nan)
    image[:, :60] = rng.random((10, 60, channel_count))
    expected = unscatter.fill(image)
    assert_allclose(call_in_tiles(96, unscatter.fill, image), expected, atol=0.5 / 255)
    assert np.isfinite(call_in_tiles(96, unscatter.fill_error, image)).all()


def test_result_is_independent_of_thread_count(full_rgb_image, monkeypatch):
    arguments = *draw_off_grid_samples(full_rgb_image[300:345, :200], 0.3), (45, 200)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    expected = call_in_tiles(96, unscatter.reconstruct, *arguments)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert_array_equal(call_in_tiles(96, unscatter.reconstruct, *arguments), expected)
