"""Zarr stores, checked with xarray and zarr."""

import numcodecs
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import rasterio.warp
import rioxarray  # noqa: F401 (registers the `rio` accessor)
import xarray as xr
import zarr
from numpy.testing import assert_array_equal
from raster_files import (
    DOUBLE_NEAREST,
    IS_MISSING,
    RAMP,
    SIZE,
    UTM_BOUNDS,
    UTM_CRS,
    UTM_TRANSFORM,
    assert_close,
    assert_has_utm_bounds,
    create_geotiff,
    read_geotiff_values,
    repeat_pixels,
)


def write_xarray_zarr(values, encoding):
    offsets = 50 * (np.arange(SIZE) + 0.5)
    coordinates = {"y": 5_100_000 - offsets, "x": 400_000 + offsets}
    dataset = xr.Dataset({"level": (("y", "x"), values)}, coordinates)
    dataset.to_zarr("input.zarr", encoding={"level": encoding}, consolidated=False)


def test_xarray_zarr_values_are_decoded(run_cli):
    encoding = {"dtype": "i2", "scale_factor": 0.01, "add_offset": 130.0, "_FillValue": -32768}
    write_xarray_zarr(np.where(IS_MISSING, np.nan, RAMP), encoding)
    run_cli("fill input.zarr -o output.tif")
    assert_close(read_geotiff_values("output.tif")[0], RAMP, tolerance=2)


def test_xarray_zarr_coordinates_georeference_geotiff(run_cli):
    write_xarray_zarr(np.where(IS_MISSING, np.nan, RAMP), {})
    run_cli("fill input.zarr -o output.tif")
    with rasterio.open("output.tif") as dataset:
        assert_close(dataset.bounds, UTM_BOUNDS)


@pytest.mark.parametrize("scheduler", ["", "--scheduler local"])
def test_xarray_opens_output_with_crs_and_mask(run_cli, scheduler):
    with create_geotiff(np.where(IS_MISSING, -1, [RAMP, RAMP]).astype("i2"), nodata=-1):
        pass
    run_cli(f"upscale input.tif -o output.zarr --scale 2 {scheduler}")
    values = xr.open_zarr("output.zarr", decode_coords="all")["values"]
    assert values.rio.crs == UTM_CRS
    assert_close(values.rio.bounds(), UTM_BOUNDS)
    assert_array_equal(values.isnull(), [repeat_pixels(IS_MISSING)] * 2)


@pytest.mark.parametrize("scheduler", ["", "--scheduler local"])
@pytest.mark.parametrize("zarr_format", [2, 3])
def test_xarray_store_keeps_name_time_and_units(run_cli, zarr_format, scheduler):
    times = np.array(["2020-01-01", "2020-01-05"], "datetime64[ns]")
    coordinates = {"time": times, "lat": np.arange(24.0), "lon": np.arange(24.0)}
    expected = xr.DataArray([RAMP, 2 * RAMP], coordinates, name="level", attrs={"units": "K"})
    expected.where(~IS_MISSING).to_zarr(
        "input.zarr",
        zarr_format=zarr_format,
        consolidated=False,
        encoding={"level": {"_FillValue": -1, "chunks": (1, 10, 10)}},
    )
    run_cli(f"fill input.zarr -o output.zarr {scheduler}")
    actual = xr.open_zarr("output.zarr").level
    xr.testing.assert_allclose(actual, expected, atol=3)
    assert actual.units == "K"


@pytest.mark.parametrize("scheduler", ["", "--scheduler local"])
def test_plain_array_attributes_are_read(run_cli, scheduler):
    attributes = {"transform": UTM_TRANSFORM[:6], "crs": "EPSG:32633", "nodata": -1}
    zarr.create_array("input.zarr", data=np.where(IS_MISSING, -1, RAMP), attributes=attributes)
    run_cli(f"fill input.zarr -o output.tif {scheduler}")
    assert_close(read_geotiff_values("output.tif")[0], RAMP, tolerance=2)
    assert_has_utm_bounds("output.tif")


def test_dataset_selects_array_without_dimension_names(run_cli):
    group = zarr.open_group("input.zarr", zarr_format=2)
    group["first"], group["second"] = RAMP, RAMP - 100
    run_cli(f"upscale input.zarr -o output.npy --dataset second {DOUBLE_NEAREST}")
    assert_close(np.load("output.npy"), repeat_pixels(RAMP - 100))


@pytest.mark.parametrize("name", [None, "x"], ids=["root", "coordinate"])
def test_pickled_chunks_are_rejected(run_failing_cli, name):
    options = {"zarr_format": 2, "compressors": numcodecs.Pickle()}
    zarr.create_array("input.zarr", name=name, data=np.ones((4, 4)), **options)
    assert "are pickles" in run_failing_cli("upscale input.zarr -o output.zarr --scale 2")


def test_json_attributes_become_netcdf_text(run_cli):
    attributes = {"stage": {"level": 2}, "is_final": True}
    xr.DataArray(RAMP, name="level", attrs=attributes).to_zarr("input.zarr", consolidated=False)
    run_cli(f"upscale input.zarr -o output.nc {DOUBLE_NEAREST}")
    assert xr.load_dataarray("output.nc").attrs == {"stage": '{"level": 2}', "is_final": "true"}


def test_store_written_by_gdal_keeps_crs(run_cli):
    with create_geotiff(RAMP):
        pass
    rasterio.shutil.copy("input.tif", "input.zarr", driver="Zarr")
    run_cli(f"upscale input.zarr -o output.nc {DOUBLE_NEAREST}")
    assert_has_utm_bounds("output.nc")
