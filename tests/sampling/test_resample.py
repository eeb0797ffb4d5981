import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from unscatter.sampling.kernels import BOX, CUBIC, LANCZOS, LINEAR, SHARP_CUBIC, compute_taps
from unscatter.sampling.resample import interpolate_grid, interpolate_points, resize


@pytest.mark.parametrize("kernel", [CUBIC, SHARP_CUBIC])
def test_kernel_polynomials_equal_profile(kernel, rng):
    positions = rng.uniform(-5, 15, 200)
    expected = compute_taps(positions, 10, replace(kernel, polynomials=None))
    assert_allclose(compute_taps(positions, 10, kernel), expected, atol=1e-14)


@pytest.mark.parametrize(
    ("border", "mode"), [("repeat", cv2.BORDER_REPLICATE), ("black", cv2.BORDER_CONSTANT)]
)
def test_point_interpolation_equals_opencv_remap(border, mode, rng):
    image = rng.random((9, 12, 3), np.float32)
    xy = rng.integers(-16, (12 * 32 - 16, 9 * 32 - 16), (20_000, 2)) / 32
    expected = cv2.remap(image, np.float32([xy]), None, cv2.INTER_CUBIC, borderMode=mode)
    assert_allclose(interpolate_points(image, xy, SHARP_CUBIC, border), expected[0], atol=1e-5)


def test_slope_border_preserves_plane_to_outer_edge(rng):
    y, x = np.mgrid[:4, :6]
    xy = rng.uniform(-0.5, (5.5, 3.5), (200, 2))
    values = interpolate_points((x + 7.0 * y)[..., None], xy, CUBIC, "slope")
    assert_allclose(values[:, 0], xy @ (1, 7))


@settings(max_examples=150)
@given(
    seed=st.integers(0, 2**32),
    channels=st.sampled_from([1, 2, 3, 5, 12]),
    kernel=st.sampled_from([BOX, LINEAR, CUBIC, LANCZOS]),
    border=st.sampled_from(["repeat", "black", "slope"]),
    order=st.sampled_from(["ascending", "descending", "random"]),
    layout=st.sampled_from("CF"),
)
def test_grid_interpolation_equals_point_interpolation(
    seed, channels, kernel, border, order, layout
):
    rng = np.random.default_rng(seed)
    image = np.asarray(rng.random((*rng.integers(1, 70, 2), channels)), order=layout)
    x, y = (rng.uniform(-5, 75, rng.choice([1, 3, 40, 70])) for _ in range(2))
    if order != "random":
        x, y = (np.sort(axis)[:: 1 if order == "ascending" else -1] for axis in (x, y))
    expected = interpolate_points(
        image, np.dstack(np.meshgrid(x, y)).reshape(-1, 2), kernel, border
    )
    actual = interpolate_grid(image, x, y, kernel, border=border)
    assert_allclose(actual, expected.reshape(len(y), len(x), channels), atol=1e-12)


def test_empty_positions_give_empty_results():
    image = np.ones((4, 4, 3))
    assert interpolate_points(image, np.empty((0, 2)), CUBIC).shape == (0, 3)
    assert interpolate_grid(image, np.empty(0), np.arange(2), CUBIC).shape == (2, 0, 3)


def test_resize_to_same_shape_is_exact(rng):
    image = rng.random((40, 50, 3))
    assert_array_equal(resize(image, (40, 50)), image)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_non_finite_pixel_affects_only_its_support_and_channel(value, rng):
    image = rng.random((40, 40, 3))
    expected = resize(image, (80, 80))
    image[20, 10, 1], expected[37:45, 17:25, 1] = value, np.nan
    assert_allclose(resize(image, (80, 80)), expected)


def test_resampling_does_not_import_scipy():
    script = (
        "import sys, numpy; from unscatter.sampling import resample as r; "
        "image = r.resize(numpy.ones((4, 4, 1)), (8, 8)); "
        "r.interpolate_points(image, numpy.ones((3, 2)), r.CUBIC); print('scipy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
