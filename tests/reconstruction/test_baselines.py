import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import RBFInterpolator, griddata

import unscatter


@pytest.mark.parametrize("method", ["nearest", "linear", "cubic"])
def test_baseline_equals_griddata_inside_hull_and_nearest_outside(method, rng):
    xy, values = rng.random((200, 2)) * (3, 1), rng.random((200, 2))
    field = unscatter.fit(xy, values, (30, 40), method=method)
    centres = tuple(np.meshgrid(field.x, field.y))
    expected, nearest = (griddata(xy, values, centres, name) for name in (method, "nearest"))
    assert_allclose(field.render(), np.where(np.isnan(expected), nearest, expected), atol=1e-4)


def test_thin_plate_equals_scipy_spline(rng):
    xy, values, points = rng.random((30, 2)), rng.random(30), rng.random((50, 2))
    field = unscatter.fit(xy, values, (9, 9), method="thin-plate")
    assert_allclose(field.at(points), RBFInterpolator(xy, values)(points), atol=1e-8)


def test_thin_plate_is_linear_between_distant_tracks():
    x, y = np.meshgrid(np.arange(200.0), [0, 100])
    field = unscatter.fit(
        np.column_stack([x.flat, y.flat]), y.ravel(), (11, 21), method="thin-plate"
    )
    assert_allclose(field.render(), np.tile(field.y[:, None], 21), atol=1e-6)
