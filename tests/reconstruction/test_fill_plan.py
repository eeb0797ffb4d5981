import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from skimage.restoration import inpaint_biharmonic

import unscatter
from unscatter.core.tiling import Window
from unscatter.reconstruction.fill_plan import pack_cell_masks, plan_fill

SHAPE = (509, 501)
FRAME = Window.from_shape(SHAPE)


def draw_defects(seed):
    """Return a mask with dead pixels, corners, a dead column segment and a wide hole."""
    rng = np.random.default_rng(seed)
    mask = rng.random(SHAPE) < 5e-4
    row, column = rng.integers(0, 480, 2)
    mask[[0, -1], [0, -1]] = mask[row : row + 14, column : column + 14] = True
    mask[column : column + 80, row] = True
    return mask[..., None]


def make_plan(is_missing):
    return plan_fill(pack_cell_masks(is_missing), is_missing.shape[:2])


@given(seed=st.integers(0, 999))
def test_steps_write_each_missing_pixel_once_from_its_own_position(seed):
    is_missing = draw_defects(seed)
    image = np.random.default_rng(seed).uniform(1, 2, is_missing.shape)
    total = np.zeros_like(image)
    for step in make_plan(is_missing):
        result = np.zeros_like(image)
        step.write(result, is_missing, FRAME, step.fill(np.copy, step.read(image, FRAME)))
        total += result
    assert_allclose(total, image * is_missing)


@given(seed=st.integers(0, 999), block_size=st.sampled_from([64, 96, 1024]))
def test_parts_read_their_windows_of_the_step_input(seed, block_size):
    image = np.arange(math.prod(SHAPE)).reshape(*SHAPE, 1)
    for step in make_plan(draw_defects(seed)):
        for part, window in step.split(block_size):
            expected = step.read(image, FRAME)[window]
            assert_array_equal(part.read(image[part.window], part.window), expected)


def test_isolated_defects_cost_small_patches(rng):
    is_missing = rng.random((2000, 2000, 1)) < 5e-5
    inputs = [
        step.read(is_missing, Window.from_shape((2000, 2000))) for step in make_plan(is_missing)
    ]
    assert sum(map(np.size, inputs)) == 12 * 12 * is_missing.sum()


@pytest.mark.parametrize("fraction", [0.02, 0.8])
def test_many_defects_use_the_whole_frame(rng, fraction):
    (step,) = make_plan(rng.random((*SHAPE, 1)) < fraction)
    assert step.window == FRAME


def test_complete_image_needs_no_step():
    assert make_plan(np.zeros((*SHAPE, 3), bool)) == []


def test_patches_are_more_accurate_than_biharmonic_inpainting(full_rgb_image):
    image, is_missing = full_rgb_image[: SHAPE[0], : SHAPE[1], 1] / 255, draw_defects(0)[..., 0]
    is_missing[200:400:7, 100:400:31] = True
    assert len(make_plan(is_missing[..., None])) == 3
    actual = unscatter.fill(image * ~is_missing, missing=is_missing)
    baseline = inpaint_biharmonic(image, is_missing)
    assert np.abs(actual - image).sum() < np.abs(baseline - image).sum()


def test_patches_restore_a_quadratic_surface():
    y, x = np.indices(SHAPE)
    expected, is_missing = 7 + 0.3 * x - 0.01 * x * y + 0.02 * y**2, np.zeros(SHAPE, bool)
    is_missing[20:490:47, 20:490:53] = is_missing[100:160, 50] = True
    assert_allclose(unscatter.fill(expected, missing=is_missing), expected, atol=1e-5)


@pytest.mark.parametrize("height", [1, 2, 9])
def test_long_gap_in_partial_cells_is_filled(height):
    image = np.ones((height, 120_000))
    image[-2:, 500:600] = image[-1, -1] = np.nan
    assert_allclose(unscatter.fill(image, method="nearest"), 1)
