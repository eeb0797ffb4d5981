import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import unscatter
from unscatter.core.grid_selection import GridOptions, choose_grid

CORNERS = np.array([[10.0, 100], [20, 100], [10, 104], [20, 104]])
UNIT_XY = np.random.default_rng(1).random((2000, 2))


def fit_plane(xy=CORNERS, shape=None, **options):
    return unscatter.fit(xy, xy[:, 0] + 1000 * xy[:, 1], shape, method="linear", **options)


def choose_shape(xy):
    return choose_grid(xy, GridOptions())[0].shape


def compute_largest_step_ratio(series):
    return np.exp(np.abs(np.diff(np.log(series), axis=0)).max())


def test_pixel_centres_span_the_samples():
    field = fit_plane(shape=(5, 11))
    assert_allclose(field.x, np.linspace(10, 20, 11))
    assert_allclose(field.y, np.linspace(100, 104, 5))
    assert field.extent == (9.5, 20.5, 104.5, 99.5)
    assert_allclose(field.render(), field.x + 1000 * field.y[:, None])


def test_y_axis_up_puts_the_largest_y_in_row_zero():
    field = fit_plane(shape=(5, 11), y_axis="up")
    assert field.extent == (9.5, 20.5, 99.5, 104.5)
    assert_allclose(field.render(), fit_plane(shape=(5, 11)).render()[::-1])


@pytest.mark.parametrize("extent", [(10, 20, 100, 104), (20, 10, 104, 100)])
def test_extent_is_kept_and_row_zero_lies_at_top(extent):
    field = fit_plane(shape=(4, 5), extent=extent)
    assert field.extent == extent
    assert abs(field.y[0] - extent[3]) == 0.5
    assert abs(field.x[0] - extent[0]) == 1
    assert_allclose(field.render(), field.x + 1000 * field.y[:, None])


@given(spacing=st.floats(0.1, 30), shift=st.sampled_from([0, 5e6]))
def test_spacing_is_exact_and_the_extent_grows_by_under_a_pixel(spacing, shift):
    field = fit_plane(CORNERS + shift, spacing=spacing)
    assert_allclose(np.diff(field.x), spacing, atol=1e-8)
    assert_allclose(np.diff(field.y), spacing, atol=1e-8)
    assert -1e-6 < field.x[-1] - shift - 20 < spacing


def test_rounding_adds_no_pixel():
    assert fit_plane(CORNERS * 0.03 + 5e6, spacing=0.03).shape == (5, 11)
    assert fit_plane(spacing=(0.1, 2), extent=(0, 0.3, 0, 4)).shape == (2, 3)


def test_default_grid_is_the_lattice_of_the_samples(rng):
    xy = np.argwhere(rng.random((50, 30)) < 0.3) / 3
    assert choose_shape(xy.round(3)) == (30, 50)


def test_default_grid_has_four_square_pixels_for_each_sample():
    assert_allclose(choose_shape(UNIT_XY * (20, 1)), (20, 400), atol=1)


@pytest.mark.parametrize("sample_count", [30, 186, 2000])
def test_default_grid_of_few_samples_is_200_pixels_long(sample_count):
    assert_allclose(choose_shape(UNIT_XY[:sample_count] * (1, 2)), (200, 100), atol=8)


def test_default_grid_is_square_for_different_units():
    assert choose_shape(UNIT_XY * (1, 1e-5)) == (200, 200)


def test_default_grid_and_metric_are_continuous_in_extent_ratio():
    scales = 1.1 ** np.arange(-130, 130)
    results = [choose_grid(UNIT_XY * [scale, 1], GridOptions()) for scale in scales]
    assert compute_largest_step_ratio([grid.shape for grid, _ in results]) < 1.3
    extent_ratios = [(g.shape[0] - 1) * ratio / (g.shape[1] - 1) for g, ratio in results]
    assert compute_largest_step_ratio(extent_ratios) < 1.21


def test_pixel_aspect_ratio_is_continuous_in_extent_ratio():
    scales = 1.1 ** np.arange(-80, 80)
    ratios = [choose_grid(UNIT_XY * [scale, 1], GridOptions((64, 64)))[1] for scale in scales]
    assert compute_largest_step_ratio(ratios) < 1.21


@pytest.mark.parametrize(
    ("extent", "aspect", "expected"),
    [
        ((0, 10, 0, 1), None, 0.1),
        ((0, 100, 0, 1), None, 1),
        ((0, 100, 0, 1), 1, 0.01),
        ((0, 10, 0, 1), "pixels", 1),
        ((0, 2, 59, 61), "geographic", 2),
    ],
)
def test_pixel_aspect_ratio(extent, aspect, expected):
    options = GridOptions((8, 8), extent=extent, aspect=aspect)
    assert choose_grid(CORNERS, options)[1] == pytest.approx(expected)


def test_long_survey_on_square_grid_is_not_distorted():
    xy, values = [[0, 0], [3, 1]], [0, 1]
    options = {"extent": (0, 10, 0, 1), "method": "nearest"}
    assert_array_equal(unscatter.fit(xy, values, (9, 9), **options).at([1, 1]), 0)
    assert_array_equal(unscatter.fit(xy, values, (9, 9), aspect="pixels", **options).at([1, 1]), 1)


@pytest.mark.parametrize("aspect", [1e4, 1e-4])
def test_most_extreme_accepted_aspect_follows_the_longer_axis(aspect):
    xy, axis = UNIT_XY[:300], int(aspect > 1)
    image = unscatter.reconstruct(
        xy, np.sin(5 * xy[:, axis]), (32, 32), extent=(0, 1, 1, 0), aspect=aspect
    )
    expected = np.sin(5 * (np.indices((32, 32))[1 - axis] + 0.5) / 32)
    assert np.median(np.abs(image - expected)) < 0.05


def test_error_is_continuous_in_pixel_aspect_ratio():
    def evaluate_surface(x, y):
        return np.sin(90 * x) * np.cos(5 * y)

    values = evaluate_surface(*UNIT_XY.T) + np.random.default_rng(1).normal(0, 0.01, 2000)
    errors = []
    for length in 16 * 1.1 ** np.arange(14):
        field = unscatter.fit(UNIT_XY * [length, 1], values, (128, 128))
        expected = evaluate_surface(*np.meshgrid(field.x / length, field.y))
        errors.append(np.sqrt(np.mean((field.render() - expected)[8:-8, 8:-8] ** 2)))
    assert compute_largest_step_ratio(errors) <= 1.5
    assert errors[0] < 0.15
