"""Plots, DataArrays, quantities, position pairs and arrays of noise."""

import base64
import io
import pickle
import re

import astropy.units as u
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import rasterio
import rioxarray  # noqa: F401 (registers the `rio` accessor)
import xarray as xr
from astropy.utils.masked import Masked
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import unscatter

GRID = {"shape": (6, 8), "method": "linear"}


@pytest.fixture
def xy(rng):
    return rng.random((120, 2)) * [8, 6]


@pytest.fixture
def values(xy):
    return np.sin(xy[:, 0] / 3) + xy[:, 1] / 6


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def test_plot_shows_the_samples_result_and_error_of_a_channel(xy, values):
    table = np.column_stack([xy[:, 0], values])
    field = unscatter.fit(xy, table, (6, 8), y_axis="up", method="kriging")
    samples, result, error = field.plot(1)
    assert_allclose(samples.collections[0].get_offsets(), xy)
    assert_allclose(result.images[0].get_array(), field.render()[..., 1])
    assert_allclose(error.images[0].get_array(), field.error()[..., 1])
    assert (*samples.get_xlim(), *samples.get_ylim()) == field.extent


def test_plot_marks_outliers(xy, values):
    xy[0], values[7] = np.nan, 100
    samples, _ = unscatter.fit(xy, values, outliers="reject", **GRID).plot()
    assert_allclose(samples.collections[1].get_offsets(), xy[7:8])


def test_plot_rejects_an_absent_channel(xy, values):
    with pytest.raises(ValueError, match="channel is 1"):
        unscatter.fit(xy, values, **GRID).plot(1)


def test_html_holds_a_thumbnail_and_escaped_properties(xy, values):
    html = unscatter.fit(xy, values * u.def_unit("<b>"), **GRID)._repr_html_()
    thumbnail = Image.open(io.BytesIO(base64.b64decode(re.search('base64,(.*?)"', html)[1])))
    assert thumbnail.width == 256 > thumbnail.height
    assert "<td>(6, 8)</td>" in html
    assert "<td>&lt;b&gt;</td>" in html


@pytest.mark.filterwarnings("ignore:Use `@` matmul")  # raised inside rioxarray
def test_data_array_is_written_as_a_georeferenced_file(xy, tmp_path):
    field = unscatter.fit(xy, xy, extent=(0, 8, 0, 6), **GRID)
    field.to_xarray(crs="EPSG:32633").rio.to_raster(tmp_path / "out.tif")
    with rasterio.open(tmp_path / "out.tif") as file:
        assert (file.crs.to_epsg(), tuple(file.bounds)) == (32633, (0, 0, 8, 6))
        assert_allclose(file.read()[:, 2, 3], file.xy(2, 3))


def test_data_array_inherits_name_and_crs(xy, values):
    values = xr.DataArray(values, dims="station", name="depth").rio.write_crs(4326)
    array = unscatter.fit(xy, values, **GRID).to_xarray()
    assert (array.name, array.dims, array.rio.crs.to_epsg()) == ("depth", ("y", "x"), 4326)


@pytest.mark.parametrize("convert", [np.array, list, tuple, pd.Series])
def test_pair_equals_columns(xy, values, convert):
    pair = convert(xy[:, 0]), convert(xy[:, 1])
    field = unscatter.fit(pair, values, **GRID)
    assert_array_equal(field.render(), unscatter.reconstruct(xy, values, **GRID))
    assert_allclose(field.at(pair), values)


def test_pair_of_dask_arrays_equals_columns(xy, values):
    result = unscatter.reconstruct(tuple(map(da.from_array, xy.T)), values, (16, 16))
    assert_allclose(result, unscatter.reconstruct(xy, values, (16, 16)), atol=0.02)


def test_pair_of_meshes_is_evaluated_but_not_taken_for_a_batch(xy, values):
    field = unscatter.fit(xy, values, **GRID)
    meshes = tuple(np.meshgrid(field.x, field.y))
    assert_allclose(field.at(meshes), field.render())
    with pytest.raises(ValueError, match="flatten"):
        unscatter.reconstruct(meshes, field.render())


def test_two_points_are_rows_unless_ambiguous():
    for points in ([[0, 1], [4, 7]], ((0, 1), (4, 7))):
        assert unscatter.fit(points, [1, 2], method="nearest").at([4, 7]) == 2
    with pytest.raises(ValueError, match="two points or a pair"):
        unscatter.fit((np.array([0, 1]), np.array([4, 7])), [1, 2])


def test_quantities_are_converted_to_the_units_of_the_samples(xy, values):
    expected = unscatter.fit(xy, values, spacing=0.5, limits=(0.5, None), method="linear")
    pair = xy[:, 0] * u.km, 1000 * xy[:, 1] * u.m
    options = {"spacing": 500 * u.m, "limits": (500 * u.mK, None), "method": "linear"}
    field = pickle.loads(pickle.dumps(unscatter.fit(pair, values * u.K, **options)))
    assert_allclose(field.render().to_value(u.K), expected.render())
    assert_allclose(field.at([3000, 2000] * u.m).to_value(u.K), expected.at([3, 2]))
    assert (field.to_xarray().units, field.to_xarray().x.units) == ("K", "km")


def test_image_calls_keep_unit_and_mask():
    image = Masked(np.ones((3, 3)) * u.Jy, np.eye(3, dtype=bool))
    assert unscatter.fill(image, method="nearest").sum() == 9 * u.Jy
    upscaled = unscatter.upscale(image, 2, method="nearest")
    assert (upscaled.unit, upscaled.mask.sum()) == (u.Jy, 12)


@pytest.mark.parametrize("options", [{"noise": 1 * u.s}, {"spacing": 1 * u.m}])
def test_incompatible_quantity_is_rejected(xy, values, options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} is in"):
        unscatter.fit(xy, values * u.K, **options)


def test_noise_of_each_channel_equals_separate_calls(rng):
    image, levels = rng.random((12, 12, 2)), [0.3, 0]
    expected = [unscatter.fill(image[..., index], noise=levels[index]) for index in range(2)]
    assert_allclose(unscatter.fill(image, noise=levels), np.dstack(expected), atol=1e-4)


def test_noise_of_each_sample_equals_weights(xy, values):
    sigma = np.tile([0.1, 0.2, 0.8], 40)
    expected = unscatter.reconstruct(xy, values, (12, 16), noise=0.2, weights=sigma**-2)
    assert_allclose(unscatter.reconstruct(xy, values, (12, 16), noise=sigma), expected, atol=1e-5)


def test_noise_of_each_pixel_suppresses_an_uncertain_pixel():
    image, sigma = np.add.outer(np.arange(12.0), np.arange(12)), np.full((12, 12), 0.05)
    image[5, 5], sigma[5, 5] = 20, 50
    assert abs(unscatter.fill(image, noise=sigma)[5, 5] - 10) < 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"noise": [1, 2]}, r"noise has shape \(2,\)"),
        ({"noise": [1, 2, 3]}, "as many samples as channels"),
        ({"noise": [[1, -2, 3]]}, "noise holds -2"),
        ({"noise": [[1], [2], [3]], "weights": [1, 1, 1]}, "cannot be used with weights"),
        ({"noise": [[1, 2, 3]], "method": "linear"}, "cannot use noise"),
    ],
)
def test_invalid_noise_array_is_rejected(options, message):
    with pytest.raises(ValueError, match=message):
        unscatter.fit(np.eye(3, 2), np.eye(3), **options)


def test_check_of_an_image_equals_that_of_its_known_pixels(rng):
    image, known = rng.random((12, 16)), rng.random((12, 16)) < 0.7
    expected = unscatter.check(np.argwhere(known)[:, ::-1], image[known], methods=["nearest"])
    assert unscatter.check(image, known=known, methods=["nearest"]) == expected


def test_check_does_not_treat_positions_as_an_image(xy):
    with pytest.raises(ValueError, match="no values"):
        unscatter.check(xy)
