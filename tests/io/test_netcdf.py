"""NetCDF files, checked with netCDF4, xarray, rioxarray and GDAL."""

from pathlib import Path

import netCDF4
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import rioxarray
import xarray as xr
from numpy.testing import assert_array_equal
from raster_files import (
    DOUBLE_NEAREST,
    IS_MISSING,
    RAMP,
    SIZE,
    UTM_BOUNDS,
    UTM_CF_PARAMETERS,
    UTM_CRS,
    assert_close,
    assert_has_utm_bounds,
    create_geotiff,
    create_netcdf,
    read_geotiff_values,
    read_netcdf_values,
    repeat_pixels,
    write_projected_netcdf,
)

from unscatter.io.images import write_image
from unscatter.io.raster import Raster

# rioxarray uses an operator that the affine package has deprecated.
pytestmark = pytest.mark.filterwarnings("ignore:Use `@` matmul:PendingDeprecationWarning")


def test_netcdf_default_fill_value_is_missing(run_cli):
    """Without a `_FillValue` attribute, masked float32 cells hold 9.97e36."""
    with create_netcdf() as dataset:
        dataset.createVariable("level", "f4", ("y", "x"))[:] = np.ma.array(RAMP, mask=IS_MISSING)
    run_cli(f"upscale input.nc -o output.npy {DOUBLE_NEAREST}")
    assert_close(np.load("output.npy"), repeat_pixels(np.where(IS_MISSING, np.nan, RAMP)))


def test_netcdf_values_outside_valid_range_are_missing(run_cli):
    values = np.where(IS_MISSING, np.nan, RAMP)
    values[9:12, 13] = 250
    with create_netcdf() as dataset:
        variable = dataset.createVariable("level", "f4", ("y", "x"), fill_value=np.nan)
        variable.valid_range = np.float32([0, 200])
        variable[:] = values
    run_cli("fill input.nc -o output.npy --method linear")
    assert_close(np.load("output.npy"), RAMP)


def test_netcdf_packed_valid_range_does_not_mask_output(run_cli):
    """`valid_range` is in packed units, so it must not be copied to unpacked values."""
    with create_netcdf() as dataset:
        variable = dataset.createVariable("level", "i2", ("y", "x"), fill_value=-1)
        variable.setncatts({"scale_factor": 0.02, "valid_range": np.int16([4000, 20000])})
        variable[:] = np.ma.array(RAMP, mask=IS_MISSING)
    assert_close(read_netcdf_values("input.nc"), np.where(IS_MISSING, np.nan, RAMP))
    run_cli("fill input.nc -o output.nc --method linear")
    assert_close(read_netcdf_values("output.nc"), RAMP)


@pytest.mark.parametrize(
    ("mapping_attributes", "units"),
    [
        pytest.param(UTM_CF_PARAMETERS, "m", id="cf_parameters"),
        pytest.param({"spatial_ref": UTM_CRS.to_wkt()}, "m", id="spatial_ref"),
        pytest.param({"crs_wkt": UTM_CRS.to_wkt()}, "km", id="kilometre_axes"),
    ],
)
def test_netcdf_grid_mapping_georeferences_geotiff(run_cli, mapping_attributes, units):
    write_projected_netcdf(mapping_attributes, units)
    run_cli("fill input.nc -o output.tif --method linear")
    assert_has_utm_bounds("output.tif")


def test_netcdf_grid_mapping_variable_with_dimension_is_kept(run_cli):
    write_projected_netcdf({"crs_wkt": UTM_CRS.to_wkt()}, mapping_dimensions=("crs",))
    run_cli("fill input.nc -o output.nc --method linear")
    with netCDF4.Dataset("output.nc") as dataset:
        mapping_name = dataset["level"].grid_mapping
        assert mapping_name in dataset.variables
        assert rasterio.CRS.from_wkt(dataset[mapping_name].crs_wkt) == UTM_CRS


def test_netcdf_time_steps_become_geotiff_bands(run_cli):
    """GDAL reads only the first page of a TIFF, so each time step must be a band."""
    expected = np.stack([RAMP, 300 - RAMP])
    with create_netcdf(time=2) as dataset:
        variable = dataset.createVariable("level", "f4", ("time", "y", "x"), fill_value=np.nan)
        variable[:] = np.where(IS_MISSING, np.nan, expected)
    run_cli("fill input.nc -o output.tif --method linear")
    assert_close(read_geotiff_values("output.tif"), expected)


def test_netcdf_four_dimensional_variable_is_filled(run_cli):
    expected = RAMP + 10 * np.arange(6).reshape(2, 3, 1, 1)
    with create_netcdf(time=2, depth=3) as dataset:
        dimensions = ("time", "depth", "y", "x")
        variable = dataset.createVariable("level", "f4", dimensions, fill_value=np.nan)
        variable[:] = np.where(IS_MISSING, np.nan, expected)
    run_cli("fill input.nc -o output.nc --method linear")
    assert_close(read_netcdf_values("output.nc"), expected)


def test_netcdf_longitude_time_section_is_upscaled(run_cli):
    """`lon` is the first dimension, and must not be selected as both x and y."""
    coordinates = {"lon": 10.0 + np.arange(SIZE), "time": 6.0 * np.arange(SIZE)}
    xr.DataArray(RAMP, coordinates, ("lon", "time"), "level").to_netcdf("input.nc")
    run_cli(f"upscale input.nc -o output.nc {DOUBLE_NEAREST}")
    with netCDF4.Dataset("output.nc") as dataset:
        assert dataset["level"].dimensions == ("lon", "time")
        assert_close(dataset["level"][:], repeat_pixels(RAMP))
        assert_close(dataset["lon"][:], 9.75 + 0.5 * np.arange(2 * SIZE))


@pytest.mark.parametrize(
    ("dtype", "attributes", "marker"),
    [
        ("i2", {}, -32767),
        ("f8", {"missing_value": [-1.0, -2.0]}, -2),
        ("i2", {"valid_min": np.int16(0)}, -5),
        ("f4", {"valid_max": np.float32(200)}, 201),
        ("i1", {"_Unsigned": "true", "missing_value": np.int8(-1)}, 255),
        ("i1", {"_Unsigned": "true", "valid_range": np.int8([0, -56])}, 201),
    ],
)
def test_missing_values_agree_with_netcdf4(run_cli, dtype, attributes, marker):
    with create_netcdf() as dataset:
        variable = dataset.createVariable("level", dtype, ("y", "x"))
        variable[:] = np.where(IS_MISSING, marker, RAMP).astype(int).astype(dtype)
        variable.setncatts(attributes)
    expected = repeat_pixels(np.where(IS_MISSING, np.nan, RAMP))
    assert_close(repeat_pixels(read_netcdf_values("input.nc")), expected)
    run_cli(f"upscale input.nc -o output.nc {DOUBLE_NEAREST}")
    assert_close(read_netcdf_values("output.nc"), expected)


def test_float_valid_range_of_packed_variable_is_in_unpacked_units(run_cli):
    with create_netcdf() as dataset:
        variable = dataset.createVariable("level", "i2", ("y", "x"))
        variable.setncatts({"scale_factor": 0.01, "valid_range": np.float32([50.5, 200.5])})
        variable[:] = np.where(IS_MISSING, 300, RAMP)
    run_cli("fill input.nc -o output.npy --method linear")
    assert_close(np.load("output.npy"), RAMP)


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_saturated_values_are_not_masked_as_default_fill(tmp_path, dtype):
    pixels = np.array([[0, 1], [2, np.iinfo(dtype).max]], dtype)
    write_image(tmp_path / "output.nc", Raster(pixels))
    assert_close(read_netcdf_values(tmp_path / "output.nc"), pixels)


def write_two_variables():
    coordinates = {"time": [5], "lon": np.arange(24.0), "lat": np.arange(24.0)}
    attributes = {"units": "m", "actual_range": [100, 169], "ancillary_variables": "other"}
    depth = xr.DataArray(RAMP[None], coordinates, attrs=attributes)
    dataset = xr.Dataset({"depth": depth, "other": depth}, attrs={"title": "Bay"})
    dataset["lon_bounds"] = ("lon", "edge"), np.add.outer(np.arange(24.0), [-0.5, 0.5])
    dataset["time_bounds"] = ("time", "edge"), [[0, 10]]
    dataset.lon.attrs["bounds"], dataset.time.attrs["bounds"] = "lon_bounds", "time_bounds"
    dataset.to_netcdf("input.nc")


def test_several_variables_require_dataset(run_failing_cli):
    write_two_variables()
    assert run_failing_cli("fill input.nc -o output.nc").endswith("from 'depth', 'other'")


def test_netcdf_keeps_dimension_order_and_only_valid_attributes(run_cli):
    write_two_variables()
    message = run_cli(f"upscale input.nc -o output.nc --dataset depth {DOUBLE_NEAREST}")
    assert "other variables (other, lon_bounds)" in message
    output = xr.load_dataset("output.nc")
    assert output.depth.dims == ("time", "lon", "lat")
    assert (output.attrs, output.depth.attrs, output.lon.attrs) == (
        {"title": "Bay"},
        {"units": "m"},
        {},
    )
    assert output[output.time.bounds].values.tolist() == [[0, 10]]


def test_variable_in_group_inherits_coordinates(run_cli):
    with create_netcdf() as dataset:
        dataset.createGroup("science").createVariable("level", "f4", ("y", "x"))[:] = RAMP
    run_cli(f"upscale input.nc -o output.tif {DOUBLE_NEAREST}")
    with rasterio.open("output.tif") as dataset:
        assert_close(dataset.bounds, UTM_BOUNDS)


def test_flag_values_are_not_blended(run_cli):
    classes = np.ma.array(np.where(RAMP > 131, 90, 20), mask=IS_MISSING)
    with create_netcdf() as dataset:
        variable = dataset.createVariable("cover", "i2", ("y", "x"), fill_value=-1)
        variable.setncatts({"flag_values": np.int16([20, 90]), "flag_meanings": "crop water"})
        variable[:] = classes
    run_cli("fill input.nc -o output.tif --scale 2 --method linear")
    run_cli("upscale output.tif -o output.nc --scale 2 --method bicubic")
    with netCDF4.Dataset("output.nc") as dataset:
        assert set(dataset["cover"][:].flat) == set(dataset["cover"].flag_values) == {20, 90}


@pytest.mark.parametrize("sizes", [{"time": 3}, {"time": 2, "depth": 3}], ids=["3d", "4d"])
def test_stack_dimensions_survive_geotiff(run_cli, sizes, rng):
    values = rng.random((*sizes.values(), SIZE, SIZE))
    with create_netcdf(**sizes) as dataset:
        for name, size in sizes.items():
            dataset.createVariable(name, "f8", (name,))[:] = np.arange(size) ** 2 + 0.5
        dataset["time"].units = "days since 2020-01-01"
        dataset.createVariable("level", "f8", (*sizes, "y", "x"))[:] = values
        dataset["level"].units = "K"
    run_cli("upscale input.nc -o output.tif --scale 1 --method nearest")
    run_cli("upscale output.tif -o output.nc --scale 1 --method nearest")
    expected, actual = xr.load_dataarray("input.nc"), xr.load_dataarray("output.nc")
    xr.testing.assert_equal(actual, expected)
    assert (actual.name, actual.units) == ("level", "K")
    with rioxarray.open_rasterio("output.tif") as bands:
        assert_array_equal(bands, values.reshape(-1, SIZE, SIZE))


def test_longitudes_across_antimeridian_georeference_geotiff(run_cli):
    longitudes = (np.arange(168.5, 192) + 180) % 360 - 180
    coordinates = {"lat": 23.5 - np.arange(SIZE), "lon": longitudes}
    xr.DataArray(RAMP, coordinates, name="level").to_netcdf("input.nc")
    run_cli(f"upscale input.nc -o output.tif {DOUBLE_NEAREST}")
    with rasterio.open("output.tif") as dataset:
        assert (dataset.crs.to_epsg(), *dataset.bounds) == (4326, 168, 0, 192, 24)


def test_irregular_coordinates_are_reported_as_lost(run_cli):
    coordinates = {"lat": np.arange(SIZE) ** 1.2, "lon": np.arange(SIZE)}
    xr.DataArray(RAMP, coordinates, name="level").to_netcdf("input.nc")
    assert "coordinates (lat, lon)" in run_cli(f"upscale input.nc -o output.tif {DOUBLE_NEAREST}")


def test_geostationary_scan_angles_are_converted_to_metres(run_cli):
    mapping = {"grid_mapping_name": "geostationary", "perspective_point_height": 35786023.0}
    mapping |= {"longitude_of_projection_origin": -75.0, "sweep_angle_axis": "x"}
    write_projected_netcdf(mapping)
    with netCDF4.Dataset("input.nc", "a") as dataset:
        for name in "xy":
            dataset[name][:] /= mapping["perspective_point_height"]
            dataset[name].units = "rad"
    run_cli("fill input.nc -o output.tif --method linear")
    with rasterio.open("output.tif") as dataset:
        assert_close(dataset.bounds, UTM_BOUNDS)
        assert dataset.crs.to_dict()["proj"] == "geos"


@pytest.mark.parametrize("writer", ["gdal", "rioxarray"])
@pytest.mark.parametrize("suffix", ["tif", "nc"])
def test_netcdf_converted_from_geotiff_keeps_location(run_cli, writer, suffix):
    with create_geotiff(np.where(IS_MISSING, -1, RAMP).astype("i2"), nodata=-1):
        pass
    if writer == "gdal":
        rasterio.shutil.copy("input.tif", "input.nc", driver="netCDF")
    else:
        with rioxarray.open_rasterio("input.tif") as array:
            array.to_netcdf("input.nc")
    run_cli(f"fill input.nc -o output.{suffix} --scale 2 --method linear")
    with rasterio.open(f"output.{suffix}") as dataset:
        assert dataset.crs == UTM_CRS
        assert dataset.read(1)[dataset.index(400_530, 5_099_470)] == pytest.approx(
            RAMP[10, 10], abs=1
        )


def test_truncated_classic_netcdf_is_rejected(run_failing_cli):
    xr.DataArray(RAMP, name="level").to_netcdf("input.nc", format="NETCDF3_CLASSIC")
    Path("input.nc").write_bytes(Path("input.nc").read_bytes()[:3000])
    assert "truncated" in run_failing_cli("upscale input.nc -o output.nc --scale 2")
