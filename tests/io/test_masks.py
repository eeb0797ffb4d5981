"""A mask file selects the pixels that its author marked."""

import numpy as np
import pytest
import tifffile
import xarray as xr
from astropy.io import fits
from numpy.testing import assert_array_equal
from PIL import Image
from raster_files import IS_MISSING, RAMP, SIZE, assert_close, create_geotiff

from unscatter.io.images import write_image
from unscatter.io.masks import read_mask
from unscatter.io.raster import Raster


def test_rgba_mask_with_one_transparent_pixel_selects_white_pixels(run_cli):
    """The mask is white on opaque black; one transparent pixel must not select all the others."""
    mask = np.zeros((SIZE, SIZE, 4), "u1")
    mask[..., 3], mask[IS_MISSING], mask[0, 0] = 255, 255, 0
    Image.fromarray(mask).save("mask.png")
    np.save("input.npy", np.where(IS_MISSING, 0, RAMP))
    run_cli("fill input.npy -o output.npy --missing mask.png --method linear")
    assert_close(np.load("output.npy"), RAMP)


def make_rgba(selected, background):
    return np.where(IS_MISSING[..., None], selected, background).astype("u1")


MASK_WRITERS = {
    "black_on_clear.png": lambda p: Image.fromarray(make_rgba((0, 0, 0, 255), 0)).save(p),
    "red_on_clear_white.png": lambda p: Image.fromarray(
        make_rgba((255, 0, 0, 255), (255, 255, 255, 0))
    ).save(p),
    "blue_on_black.png": lambda p: Image.fromarray(
        make_rgba((0, 0, 255, 255), (0, 0, 0, 255))
    ).save(p),
    "one_bit.png": lambda p: Image.fromarray(IS_MISSING).save(p),
    "one_bit.tif": lambda p: Image.fromarray(IS_MISSING).save(p, compression="group4"),
    "boolean_array.tif": lambda p: tifffile.imwrite(p, IS_MISSING),
    "min_is_white.tif": lambda p: tifffile.imwrite(
        p, ~IS_MISSING, photometric="miniswhite", metadata=None
    ),
    "imagej_inverted_lut.tif": lambda p: tifffile.imwrite(
        p, IS_MISSING * np.uint8(255), photometric="miniswhite", description="ImageJ=1.54f\n"
    ),
    "nodata_background.tif": lambda p: write_image(
        p, Raster(np.where(IS_MISSING, 1, 255).astype("u1"), nodata=255)
    ),
    "nodata_selected.tif": lambda p: write_image(p, Raster(IS_MISSING * np.uint8(255), nodata=255)),
    "nan_background.npy": lambda p: np.save(p, np.where(IS_MISSING, 1, np.nan)),
    "bytes.nc": lambda p: xr.DataArray(IS_MISSING * np.uint8(255), name="mask").to_netcdf(p),
    "boolean.nc": lambda p: xr.DataArray(IS_MISSING, name="mask").to_netcdf(p),
}


@pytest.mark.parametrize("name", MASK_WRITERS)
def test_mask_selects_marked_pixels(name, tmp_path):
    MASK_WRITERS[name](tmp_path / name)
    assert_array_equal(read_mask(tmp_path / name) != 0, IS_MISSING)


def test_palette_mask_selects_by_colour(tmp_path):
    image = Image.fromarray(np.uint8(~IS_MISSING))
    image.putpalette([255, 255, 255, 0, 0, 0])
    image.save(tmp_path / "mask.png")
    assert_array_equal(read_mask(tmp_path / "mask.png") != 0, IS_MISSING)


def test_south_up_mask_is_aligned_with_north_up_image(run_cli):
    with create_geotiff(np.where(IS_MISSING, 0, RAMP)):
        pass
    offsets = 50 * (np.arange(SIZE) + 0.5)
    coordinates = {"y": 5_098_800 + offsets, "x": 400_000 + offsets}
    xr.DataArray(IS_MISSING[::-1], coordinates, name="mask").to_netcdf("mask.nc")
    run_cli("fill input.tif -o output.npy --missing mask.nc --method linear")
    assert_close(np.load("output.npy"), RAMP)


def write_fits_with_quality_flags():
    flags = IS_MISSING * (1 << np.arange(SIZE) % 15).astype("i2")
    science = fits.ImageHDU(np.where(IS_MISSING, 0, RAMP), name="SCI")
    fits.HDUList([fits.PrimaryHDU(), science, fits.ImageHDU(flags, name="DQ")]).writeto("a.fits")


@pytest.mark.parametrize("extension", ["DQ", "dq,1", "2"])
def test_fits_extension_is_a_bit_mask(run_cli, extension):
    write_fits_with_quality_flags()
    run_cli(f"fill a.fits[SCI] -o output.npy --missing a.fits[{extension}] --method linear")
    assert_close(np.load("output.npy"), RAMP)


def test_file_named_with_extension_is_not_overwritten(run_failing_cli):
    write_fits_with_quality_flags()
    assert "also an input" in run_failing_cli("fill a.fits[SCI] -o a.fits --missing a.fits[DQ]")
