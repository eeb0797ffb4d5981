import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import ndimage

import unscatter
from unscatter.core.grid import Grid
from unscatter.core.samples import Samples
from unscatter.reconstruction.trend import CosineSeries, fit_cosine_trend
from unscatter.sampling.patterns import PATTERNS

GRID = Grid.from_shape((60, 90))
Y, X = np.mgrid[:60, :90]


def evaluate_smooth_field(x, y):
    return np.exp(-((x - 30) ** 2 + (y - 20) ** 2) / 600) - np.sin(x / 25 + y / 40)


def reconstruct_image(xy, values, **options):
    return unscatter.reconstruct(xy, values, GRID.shape, extent=GRID.extent, **options)


def compute_inner_rms(error):
    return np.sqrt(np.mean(np.square(error[5:-5, 5:-5])))


@given(row=st.integers(0, 27), column=st.integers(0, 27))
def test_term_is_product_of_cosines(row, column):
    coefficients = np.zeros((1, 28, 28))
    coefficients[0, row, column] = 1
    series = CosineSeries(GRID.shape, coefficients)
    expected = np.cos(np.pi * row * (Y + 15.5) / 90) * np.cos(np.pi * column * (X + 23) / 135)
    assert_allclose(series.evaluate_grid(X[0], Y[:, 0])[0], expected, atol=1e-12)
    assert_allclose(
        series.evaluate_points(np.column_stack([X.flat, Y.flat]))[0], expected.flat, atol=1e-12
    )


@pytest.mark.parametrize(
    ("pattern", "gain"), [("pixels", 20), ("off-grid", 20), ("rows", 3), ("lissajous", 3)]
)
def test_smooth_field_is_far_more_accurate_than_cubic(pattern, gain, rng):
    xy = PATTERNS[pattern](rng, GRID.shape, 0.2)
    default, cubic = (
        reconstruct_image(xy, evaluate_smooth_field(*xy.T), method=m) - evaluate_smooth_field(X, Y)
        for m in ("default", "cubic")
    )
    assert compute_inner_rms(default) < compute_inner_rms(cubic) / gain


@pytest.mark.usefixtures("use_float32")
def test_trend_is_independent_of_units_and_of_rough_channels(rgb_image, rng):
    xy = PATTERNS["pixels"](rng, GRID.shape, 0.2)
    smooth, rough = evaluate_smooth_field(*xy.T), rgb_image[*xy.T[::-1].astype(int), 0]
    combined = reconstruct_image(xy[::-1], np.column_stack([5 - 1e6 * smooth, rough])[::-1])
    assert_allclose((5 - combined[..., 0]) / 1e6, reconstruct_image(xy, smooth), atol=1e-6)
    assert_allclose(combined[..., 1], reconstruct_image(xy, rough), atol=0.01)


def test_error_map_covers_hole():
    image, hole = evaluate_smooth_field(X, Y), np.hypot(X - 40, Y - 30) < 18
    residuals = np.abs(unscatter.fill(image, missing=hole) - image)[hole]
    errors = unscatter.fill_error(image, missing=hole)[hole]
    assert (residuals < 2 * errors).mean() > 0.9
    assert errors.max() < 0.01


@given(seed=st.integers(0, 999), blur=st.floats(1, 8), radius=st.floats(8, 25))
def test_series_does_not_diverge_in_hole(seed, blur, radius):
    rng = np.random.default_rng(seed)
    image = ndimage.gaussian_filter(rng.normal(size=GRID.shape), blur)
    known = np.hypot(X - rng.uniform(0, 90), Y - rng.uniform(0, 60)) > radius
    xy = np.argwhere(known)[:, ::-1].astype(float)
    trend = fit_cosine_trend(Samples(xy, image[known][:, None]), GRID.shape, np.array([True]))
    series = trend.series.evaluate_grid(X[0], Y[:, 0]) if trend else 0
    assert np.abs(series).max() < 2 * np.abs(image).max()


def test_round_trip_in_offset_window(make_pixel_samples, run_round_trip):
    image = evaluate_smooth_field(X, Y)[..., None]
    trend = fit_cosine_trend(make_pixel_samples(image), GRID.shape, np.array([True]))
    assert np.abs(trend.transform(make_pixel_samples(image)).values).max() < 1e-3
    assert_allclose(run_round_trip(trend, image[9:, 20:], (20, 9)), image[9:, 20:], atol=1e-12)
