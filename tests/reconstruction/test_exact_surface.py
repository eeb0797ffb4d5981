import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial import KDTree

import unscatter
from unscatter.core.grid import Grid
from unscatter.core.samples import Samples
from unscatter.reconstruction.exact_surface import ExactSurface
from unscatter.reconstruction.pixel_surface import PixelSurface


def make_surface(seed, count, is_sparse):
    """Return random samples, and the surface that corrects an image of zeros."""
    rng = np.random.default_rng(seed)
    samples = Samples(rng.uniform(0, 19, (count, 2)), rng.uniform(-1, 1, (count, 2)))
    base = PixelSurface(np.zeros((20, 20, 2)), Grid.from_shape((20, 20)))
    return samples, ExactSurface(base, samples, is_sparse=is_sparse)


@given(seed=st.integers(0, 99), count=st.integers(1, 900), is_sparse=st.booleans())
def test_surface_returns_samples(seed, count, is_sparse):
    samples, surface = make_surface(seed, count, is_sparse)
    assert_allclose(surface.evaluate_points(samples.xy), samples.values, atol=1e-9)


@given(seed=st.integers(0, 99), count=st.integers(1, 900), is_sparse=st.booleans())
def test_grid_equals_points_and_does_not_ring(seed, count, is_sparse):
    surface = make_surface(seed, count, is_sparse)[1]
    x, y = np.arange(0, 19, 0.25), np.arange(19, 0, -0.5)
    image = surface.evaluate_grid(x, y)
    points = np.dstack(np.meshgrid(x, y)).reshape(-1, 2)
    assert_allclose(image.reshape(-1, 2), surface.evaluate_points(points), atol=1e-9)
    assert np.abs(image).max() <= 1


def test_dense_samples_do_not_change_pixel_centres():
    centres = np.argwhere(np.ones((20, 20))).astype(float)
    assert_allclose(make_surface(0, 900, False)[1].evaluate_points(centres), 0, atol=1e-12)


@pytest.mark.parametrize("shape", [None, (8, 8), (32, 32)])
def test_field_returns_each_station(shape, draw_stations):
    xy, values = draw_stations(186)
    assert_allclose(unscatter.fit(xy, values, shape).at(xy), values, atol=1e-3 * np.ptp(values))


def test_griddata_returns_each_station(draw_stations):
    xy, values = draw_stations(186)
    assert_allclose(unscatter.griddata(xy, values, xy), values, atol=1e-3 * np.ptp(values))


def test_field_has_no_spike_at_stations(draw_stations):
    xy, values = draw_stations(186)
    offsets = 0.05 * KDTree(xy).query(xy, [2])[0]
    assert_allclose(unscatter.fit(xy, values).at(xy + offsets), values, atol=0.03 * np.ptp(values))
