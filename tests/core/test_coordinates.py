import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import unscatter


def upscale_coordinate(name, dims, values, attributes=None):
    array = xr.DataArray(np.ones((8, 8)), {name: (dims, values, attributes)}, ("y", "x"))
    return unscatter.upscale(array, 2, method="nearest")[name].values


@pytest.mark.parametrize(("start", "first"), [(-180, 176), (0, 356)])
@pytest.mark.parametrize(("name", "attributes"), [("lon", None), ("xc", {"units": "degrees_east"})])
def test_two_dimensional_longitudes_are_interpolated_modulo_360(start, first, name, attributes):
    def compute_longitudes(scale):
        rows, columns = (np.indices((8 * scale, 8 * scale)) + 0.5) / scale - 0.5
        return (first + 0.31 * rows + 0.7 * columns - start) % 360 + start

    actual = upscale_coordinate(name, ("y", "x"), compute_longitudes(1), attributes)
    assert_allclose(actual, compute_longitudes(2))


def test_one_dimensional_longitudes_cross_the_antimeridian():
    actual = upscale_coordinate("lon", "x", np.r_[176:180, -180:-176])
    assert_allclose(actual, (np.arange(175.75, 183.5, 0.5) + 180) % 360 - 180)


def test_global_longitudes_stay_monotonic():
    assert_allclose(upscale_coordinate("lon", "x", np.arange(8) * 45), np.arange(-11.25, 330, 22.5))


def test_projected_coordinates_are_not_wrapped():
    assert_allclose(upscale_coordinate("x", "x", np.arange(8) * 400), np.arange(-100, 3000, 200))
