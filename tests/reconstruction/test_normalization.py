import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from unscatter.core.samples import InMemorySampleSource
from unscatter.reconstruction.normalization import RangeScaler, fit_affine_normalization
from unscatter.reconstruction.transform import Estimate

Y, X = np.mgrid[:20, :30]


def fit_normalization(samples):
    return fit_affine_normalization(InMemorySampleSource(samples), samples)[0]


def test_range_scaler_maps_each_channel_to_unit_range():
    values = np.array([[-100, 5], [100, 5], [0, 5]], np.int8)
    assert_array_equal(RangeScaler.fit(values).transform(values), [[0, 0], [1, 0], [0.5, 0]])


def test_range_scaler_round_trip(rng):
    image = rng.normal(size=(4, 5, 3)) * [1e-9, 0, 1e9]
    scaler = RangeScaler.fit(image)
    assert_allclose(scaler.inverse_transform(scaler.transform(image)), image)


@pytest.mark.parametrize("unit", [1e-200, 1, -1e200])
def test_affine_round_trip_in_offset_window(unit, rng, make_pixel_samples, run_round_trip):
    image = (rng.normal(size=(20, 30, 2)) + np.dstack([3 * X - 2 * Y, 0 * X + 7])) * unit
    normalization = fit_normalization(make_pixel_samples(image))
    assert normalization.slope[0].all()
    assert_allclose(run_round_trip(normalization, image[5:, 8:], (8, 5)), image[5:, 8:])


def test_plane_normalizes_to_zero(make_pixel_samples):
    samples = make_pixel_samples((4.0 + 3 * X - 2 * Y)[..., None])
    normalization = fit_normalization(samples)
    assert_allclose(normalization.slope, [[3, -2]])
    assert not normalization.transform(samples).values.any()


def test_errors_are_scaled_without_offset(rng, make_pixel_samples):
    normalization = fit_normalization(make_pixel_samples(rng.normal(100, 5, (40, 40, 1))))
    estimate = Estimate(np.zeros((1, 2, 2)), np.ones((1, 2, 2)))
    assert_allclose(normalization.inverse_transform(estimate, (0, 0)).errors, 5 * 2**0.5, rtol=0.05)
