"""GeoTIFF files and ESRI ASCII grids, checked with GDAL."""

from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.warp
import tifffile
from astropy.io import fits
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from raster_files import (
    DOUBLE_NEAREST,
    IS_MISSING,
    RAMP,
    SIZE,
    UTM_BOUNDS,
    UTM_CRS,
    assert_close,
    assert_has_utm_bounds,
    create_geotiff,
    read_geotiff_values,
    read_netcdf_values,
    repeat_pixels,
)
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from rasterio.transform import RPCTransformer

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


@pytest.mark.parametrize(
    ("output_name", "read_values"),
    [("output.nc", read_netcdf_values), ("output.fits", fits.getdata)],
    ids=["netcdf", "fits"],
)
def test_geotiff_scale_and_offset_apply_in_other_formats(run_cli, output_name, read_values):
    expected = np.full((SIZE, SIZE), 273.15) + RAMP[0] / 10  # independent of the row order
    with create_geotiff(np.rint((expected - 273.15) / 0.01).astype("i2")) as dataset:
        dataset.scales, dataset.offsets = [0.01], [273.15]
    run_cli(f"upscale input.tif -o {output_name} {DOUBLE_NEAREST}")
    assert_close(read_values(output_name), repeat_pixels(expected))


def write_geotiff_with_mask_band():
    band = np.where(IS_MISSING, 0, RAMP).astype("f4")
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True), create_geotiff(band) as dataset:
        dataset.write_mask(~IS_MISSING)


def test_geotiff_mask_band_selects_pixels_to_fill(run_cli):
    write_geotiff_with_mask_band()
    run_cli("fill input.tif -o output.tif --method linear")
    assert_close(read_geotiff_values("output.tif")[0], RAMP)


def test_geotiff_mask_band_is_upscaled(run_cli):
    write_geotiff_with_mask_band()
    run_cli(f"upscale input.tif -o output.tif {DOUBLE_NEAREST}")
    expected = repeat_pixels(np.where(IS_MISSING, np.nan, RAMP))
    assert_close(read_geotiff_values("output.tif")[0], expected)


def test_geotiff_nodata_applies_to_each_band(run_cli):
    """GDAL masks each band separately; only band 2 holds the no-data value."""
    expected = np.stack([10 * RAMP, 11 * RAMP, 12 * RAMP, 13 * RAMP])
    bands = expected.astype("u2")
    bands[1, IS_MISSING] = 0
    with create_geotiff(bands, nodata=0):
        pass
    run_cli("fill input.tif -o output.tif --method linear")
    assert_close(read_geotiff_values("output.tif"), expected, tolerance=1)


def test_geotiff_rounded_float32_nodata_is_missing(run_cli):
    """The GDAL_NODATA tag holds the lowest float32 rounded to six digits."""
    band = np.where(IS_MISSING, np.finfo("f4").min, RAMP).astype("f4")
    tifffile.imwrite("input.tif", band, extratags=[(42113, "s", 0, "-3.40282e+38", True)])
    with rasterio.open("input.tif") as dataset:
        np.testing.assert_array_equal(dataset.read_masks(1) == 0, IS_MISSING)
    run_cli("fill input.tif -o output.tif --method linear")
    assert_close(tifffile.imread("output.tif"), RAMP)


CLASS_COLOURS = {20: (0, 160, 0, 255), 90: (0, 0, 220, 255)}
CLASSES = np.where(RAMP > 131, 90, 20).astype("u1")


def write_palette_geotiff():
    band = np.where(IS_MISSING, 0, CLASSES).astype("u1")
    with create_geotiff(band, nodata=0, photometric="palette") as dataset:
        dataset.write_colormap(1, CLASS_COLOURS)


def test_palette_geotiff_keeps_colour_table(run_cli):
    write_palette_geotiff()
    run_cli("fill input.tif -o output.tif --method nearest")
    with rasterio.open("output.tif") as dataset:
        assert dataset.colorinterp == (rasterio.enums.ColorInterp.palette,)
        assert {code: dataset.colormap(1)[code] for code in CLASS_COLOURS} == CLASS_COLOURS


def test_palette_geotiff_class_codes_are_not_interpolated(run_cli):
    write_palette_geotiff()
    run_cli("fill input.tif -o output.tif")
    classes = tifffile.imread("output.tif")
    assert set(np.unique(classes).tolist()) == set(CLASS_COLOURS)
    assert np.count_nonzero(classes != CLASSES) <= 3


@pytest.mark.parametrize("scale", [1, 2])
def test_geotiff_rpcs_locate_output_pixels(run_cli, scale):
    constant_term, longitude_term, latitude_term = np.eye(20)[:3]
    rpcs = RPC(
        height_off=0, height_scale=100, lat_off=45, lat_scale=0.01, long_off=9, long_scale=0.01,
        line_off=11.5, line_scale=12, samp_off=11.5, samp_scale=12,
        line_num_coeff=(-latitude_term).tolist(), line_den_coeff=constant_term.tolist(),
        samp_num_coeff=longitude_term.tolist(), samp_den_coeff=constant_term.tolist(),
    )  # fmt: skip
    with create_geotiff(np.where(IS_MISSING, np.nan, RAMP).astype("f4"), rpcs=rpcs):
        pass
    run_cli(f"fill input.tif -o output.tif --scale {scale} --method linear")
    with rasterio.open("output.tif") as dataset:
        assert dataset.rpcs is not None
        with RPCTransformer(dataset.rpcs) as transformer:
            corners = transformer.xy([0, SIZE * scale], [0, SIZE * scale], offset="ul")
    assert_close(corners, [[8.99, 9.01], [45.01, 44.99]], tolerance=2e-5)


def test_world_file_georeferences_output(run_cli):
    tifffile.imwrite("input.tif", RAMP.astype("f4"))
    Path("input.tfw").write_text("50\n0\n0\n-50\n400025\n5099975\n")
    run_cli(f"upscale input.tif -o output.tif {DOUBLE_NEAREST}")
    for name in ("input.tif", "output.tif"):
        with rasterio.open(name) as dataset:
            assert_close(dataset.bounds, UTM_BOUNDS)


@pytest.mark.parametrize("area_or_point", ["Area", "Point"])
@pytest.mark.parametrize("affine", [(30, 0, 5e5, 0, -30, 4e6), (20, 5, 5e5, 4, 20, 4e6)])
def test_geotiff_keeps_transform_crs_and_nodata(affine, area_or_point, run_cli):
    with create_geotiff(np.where(IS_MISSING, -1, RAMP).astype("i2"), nodata=-1) as dataset:
        dataset.transform = rasterio.Affine(*affine)
        dataset.update_tags(AREA_OR_POINT=area_or_point)
    run_cli("fill input.tif -o output.tif --scale 2.5 --method linear")
    with rasterio.open("output.tif") as dataset:
        assert (dataset.crs, dataset.nodata, dataset.shape) == (UTM_CRS, -1, (60, 60))
        assert dataset.tags()["AREA_OR_POINT"] == area_or_point
        assert_allclose(dataset.transform[:6], np.divide(affine, [2.5, 2.5, 1] * 2))
        assert dataset.read(1).min() > 90


def test_control_points_are_rescaled(run_cli):
    points = [GroundControlPoint(r, c, 2 * c, 50 - r) for r, c in ((0, 0), (12, 0), (6, 16))]
    with rasterio.open(
        "input.tif", "w", "GTiff", SIZE, SIZE, 1, UTM_CRS, dtype="float64", gcps=points
    ) as dataset:
        dataset.write(RAMP, 1)
    run_cli(f"upscale input.tif -o output.tif {DOUBLE_NEAREST}")
    with rasterio.open("output.tif") as dataset:
        points, crs = dataset.gcps
    assert [(p.row, p.col, p.x) for p in points] == [(0, 0, 0), (24, 0, 0), (12, 32, 32)]
    assert crs == UTM_CRS


def write_described_geotiff():
    with create_geotiff(np.uint8([RAMP] * 4), photometric="rgb") as dataset:
        dataset.descriptions, dataset.units = ["r", "g", "b", "nir"], ["K", "K", "K", "m"]
        dataset.scales = [1, 2, 3, 4]
        dataset.update_tags(SENSOR="x & y")
        dataset.update_tags(4, WAVELENGTH="850", STATISTICS_MAXIMUM="169")


def test_geotiff_keeps_band_metadata_except_statistics(run_cli):
    write_described_geotiff()
    assert "Not stored" not in run_cli(f"upscale input.tif -o output.tif {DOUBLE_NEAREST}")
    with rasterio.open("input.tif") as source, rasterio.open("output.tif") as output:
        for name in ("descriptions", "units", "scales", "colorinterp", "dtypes"):
            assert getattr(output, name) == getattr(source, name)
        assert (output.tags()["SENSOR"], output.tags(4)) == ("x & y", {"WAVELENGTH": "850"})


def test_band_names_survive_netcdf(run_cli):
    write_described_geotiff()
    run_cli(f"upscale input.tif -o output.nc {DOUBLE_NEAREST}")
    run_cli(f"upscale output.nc -o output.tif {DOUBLE_NEAREST}")
    with rasterio.open("output.tif") as dataset:
        assert dataset.descriptions == ("r", "g", "b", "nir")
        assert dataset.units == ("K", "K", "K", "m")


@pytest.mark.parametrize(
    ("suffix", "expected"),
    [
        ("npy", "CRS, pixel coordinates, units of each band, band names, attributes"),
        ("fits", "CRS, units of each band, band names, attributes"),
    ],
)
def test_lost_metadata_is_named_in_one_line(run_cli, suffix, expected):
    write_described_geotiff()
    lines = run_cli(f"upscale input.tif -o output.{suffix} {DOUBLE_NEAREST}").splitlines()
    assert lines[1:] == [f"Not stored in output.{suffix}: {expected}"]


def test_error_map_keeps_scale_but_not_offset(run_cli):
    band = np.where(IS_MISSING, -1, RAMP + 40 * np.sin(RAMP)).astype("i2")
    with create_geotiff(band, nodata=-1) as dataset:
        dataset.scales, dataset.offsets = [0.01], [273.15]
    run_cli("fill input.tif -o output.tif --error error.tif")
    with rasterio.open("error.tif") as dataset:
        assert (dataset.scales, dataset.offsets, dataset.crs) == ((0.01,), (0,), UTM_CRS)


@pytest.mark.parametrize("scheduler", ["", "--scheduler local"])
@pytest.mark.parametrize("is_internal", [True, False])
def test_integer_mask_band_is_upscaled(run_cli, is_internal, scheduler):
    band = np.where(IS_MISSING, 0, RAMP).astype("u1")
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=is_internal), create_geotiff(band) as dataset:
        dataset.write_mask(~IS_MISSING)
    run_cli(f"upscale input.tif -o output.tif --scale 2 {scheduler}")
    output = read_geotiff_values("output.tif")[0]
    assert_array_equal(np.ma.getmaskarray(output), repeat_pixels(IS_MISSING))
    assert output.min() > 95


def test_transparent_geotiff_pixels_are_filled(run_cli):
    bands = np.where(IS_MISSING, 0, [RAMP, RAMP, RAMP, np.full_like(RAMP, 255)]).astype("u1")
    with create_geotiff(bands, photometric="rgb", alpha="yes"):
        pass
    run_cli("fill input.tif -o output.tif --method linear")
    assert_close(read_geotiff_values("output.tif")[0], RAMP)


def test_filled_values_avoid_each_bands_nodata(run_cli):
    with create_geotiff(np.uint8([RAMP, np.where(IS_MISSING, 130, RAMP)]), nodata=130):
        pass
    run_cli("fill input.tif -o output.tif --method linear")
    assert_close(read_geotiff_values("output.tif"), [RAMP, RAMP], tolerance=1)


def test_nodata_option_does_not_mask_pure_colours_in_gdal(run_cli):
    Image.fromarray(np.uint8(~IS_MISSING[..., None] * (255, 0, 0))).save("input.png")
    run_cli(f"upscale input.png -o output.tif --nodata 0 {DOUBLE_NEAREST}")
    mask = np.ma.getmaskarray(read_geotiff_values("output.tif"))
    assert_array_equal(mask, [repeat_pixels(IS_MISSING)] * 3)


def test_overviews_are_not_pages(run_cli):
    with create_geotiff(RAMP, compress="lerc") as dataset:
        dataset.build_overviews([2, 4])
    run_cli(f"upscale input.tif -o output.npy {DOUBLE_NEAREST}")
    assert_close(np.load("output.npy"), repeat_pixels(RAMP))


def test_georeferenced_pages_become_bands(run_cli):
    tags = [(33550, "d", 3, (50, 50, 0)), (33922, "d", 6, (0, 0, 0, 400_000, 5_100_000, 0))]
    tifffile.imwrite("input.tif", np.array([RAMP, -RAMP]), extratags=tags)
    run_cli("upscale input.tif -o output.tif --scale 1 --method nearest")
    assert_close(read_geotiff_values("output.tif"), [RAMP, -RAMP])


def test_crs_that_needs_a_sidecar_is_kept(run_cli):
    crs = rasterio.CRS.from_string("+proj=ob_tran +o_proj=longlat +o_lat_p=39 +lon_0=18 +R=6371229")
    with create_geotiff(RAMP) as dataset:
        dataset.crs = crs
    run_cli(f"upscale input.tif -o output.tif {DOUBLE_NEAREST}")
    with rasterio.open("output.tif") as dataset:
        assert dataset.crs.to_dict() == crs.to_dict()
    assert not list(Path().glob(".unscatter*"))


def test_replaced_outputs_sidecar_does_not_override_transform(run_cli):
    with create_geotiff(RAMP):
        pass
    Path("output.tif").write_bytes(Path("input.tif").read_bytes())
    sidecar = "<PAMDataset><GeoTransform>0,2,0,0,0,-2</GeoTransform></PAMDataset>"
    Path("output.tif.aux.xml").write_text(sidecar)
    run_cli(f"upscale input.tif -o output.tif {DOUBLE_NEAREST}")
    assert_has_utm_bounds("output.tif")


def test_esri_ascii_grid_is_read(run_cli):
    header = "NCOLS 24\nNROWS 24\nXLLCENTER 400025\nYLLCENTER 5098825\nCELLSIZE 50\nNODATA_VALUE -1"
    np.savetxt("input.asc", np.where(IS_MISSING, -1, RAMP), "%.1f", header=header, comments="")
    Path("input.prj").write_text(UTM_CRS.to_wkt(version="WKT1_ESRI"))
    run_cli("fill input.asc -o output.tif --method linear")
    assert_close(read_geotiff_values("output.tif")[0], RAMP)
    assert_has_utm_bounds("output.tif")


@pytest.mark.parametrize("name", ["map.tif", "map.nc"])
@pytest.mark.parametrize(
    ("header", "origin", "option", "code"),
    [("lon,lat,z", (245, 20), "", 4326), ("x,y,z", (5e5, 4e6), "--crs EPSG:32633", 32633)],
)
def test_reconstructed_map_is_north_up_and_located(
    name, header, origin, option, code, run_cli, rng
):
    xy = np.vstack([[0, 0], [4, 4], rng.random((50, 2)) * 4])
    np.savetxt("a.csv", np.column_stack([xy + origin, xy @ (1, 10)]), delimiter=",", header=header)
    run_cli(f"reconstruct a.csv -o {name} --spacing 0.5 --method linear {option}")
    with rasterio.open(name) as dataset:
        assert dataset.transform.e < 0
        assert dataset.crs.to_epsg() == code
        position = (origin[0] + 2 - 360 * (code == 4326), origin[1] + 2.5)
        assert dataset.read(1)[dataset.index(*position)] == pytest.approx(27)


def test_truncated_geotiff_is_rejected(run_failing_cli):
    with create_geotiff(RAMP):
        pass
    Path("input.tif").write_bytes(Path("input.tif").read_bytes()[:-100])
    assert "truncated" in run_failing_cli("upscale input.tif -o output.tif --scale 2")
