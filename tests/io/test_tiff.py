"""TIFF files with no georeference, checked with tifffile and Pillow."""

import numpy as np
import pytest
import rasterio
import rasterio.warp
import tifffile
import xarray as xr
from numpy.testing import assert_array_equal
from PIL import Image
from raster_files import (
    DOUBLE_NEAREST,
    IS_MISSING,
    RAMP,
    SIZE,
    assert_close,
    read_with_pillow,
    repeat_pixels,
)

from unscatter.io.images import read_raster


def test_multi_page_tiff_keeps_every_page(run_cli):
    """Pages appended by separate calls are separate series to tifffile."""
    pages = [(RAMP + 100 * index).astype("u2") for index in range(5)]
    with tifffile.TiffWriter("input.tif") as writer:
        for page in pages:
            writer.write(page)
    run_cli(f"upscale input.tif -o output.tif {DOUBLE_NEAREST}")
    with tifffile.TiffFile("output.tif") as file:
        actual = [page.asarray() for page in file.pages]
    assert_close(actual, [repeat_pixels(page) for page in pages])


def test_imagej_min_is_white_values_are_not_inverted(run_cli):
    """ImageJ writes MinIsWhite for an inverted lookup table; the stored values are the data."""
    options = {"photometric": "miniswhite", "description": "ImageJ=1.54f\n", "metadata": None}
    tifffile.imwrite("input.tif", RAMP.astype("u2"), **options)
    run_cli(f"upscale input.tif -o output.tif {DOUBLE_NEAREST}")
    assert_close(tifffile.imread("output.tif"), repeat_pixels(RAMP))


def test_one_bit_min_is_white_tiff_keeps_polarity(run_cli):
    tifffile.imwrite("input.tif", IS_MISSING, photometric="miniswhite", metadata=None)
    expected = np.where(IS_MISSING, 0, 255)
    assert_close(read_with_pillow("input.tif", "L"), expected)
    run_cli(f"upscale input.tif -o output.tif {DOUBLE_NEAREST}")
    assert_close(read_with_pillow("output.tif", "L"), repeat_pixels(expected))


def test_ycbcr_tiff_is_converted_to_rgb(run_cli):
    Image.new("RGB", (SIZE, SIZE), (200, 30, 60)).convert("YCbCr").save("input.tif")
    run_cli(f"upscale input.tif -o output.png {DOUBLE_NEAREST}")
    expected = np.broadcast_to([200, 30, 60], (2 * SIZE, 2 * SIZE, 3))
    assert_close(read_with_pillow("output.png", "RGB"), expected, tolerance=3)


def test_associated_alpha_is_unpremultiplied_for_png(run_cli):
    pixels = np.full((SIZE, SIZE, 4), [80, 40, 20, 102], "u1")  # an opacity of 0.4
    tifffile.imwrite("input.tif", pixels, photometric="rgb", extrasamples=["assocalpha"])
    run_cli(f"upscale input.tif -o output.png {DOUBLE_NEAREST}")
    expected = np.broadcast_to([200, 100, 50, 102], (2 * SIZE, 2 * SIZE, 4))
    assert_close(read_with_pillow("output.png", "RGBA"), expected, tolerance=1)


@pytest.mark.parametrize("page_count", [3, 5])
def test_stack_is_written_as_pages(page_count, run_cli):
    stack = np.float32(RAMP * np.arange(page_count)[:, None, None])
    tifffile.imwrite("input.tif", stack, imagej=True, metadata={"axes": "TYX"})
    run_cli(f"upscale input.tif -o output.tif {DOUBLE_NEAREST}")
    assert_array_equal(tifffile.imread("output.tif"), stack.repeat(2, 1).repeat(2, 2))


def test_rgb_stack_keeps_pages_and_colours(run_cli, rng):
    stack = rng.integers(0, 256, (4, 6, 7, 3), np.uint8)
    tifffile.imwrite("input.tif", stack, photometric="rgb")
    run_cli(f"upscale input.tif -o output.tif {DOUBLE_NEAREST}")
    with tifffile.TiffFile("output.tif") as file:
        assert_array_equal(file.asarray(), stack.repeat(2, 1).repeat(2, 2))
        assert file.pages.first.photometric.name == "RGB"


def test_imagej_hyperstack_keeps_axes_and_calibration(run_cli, rng):
    stack = rng.integers(0, 999, (2, 3, 2, 6, 7), np.uint16)
    metadata = {"axes": "TZCYX", "unit": "um", "spacing": 0.4}
    tifffile.imwrite("input.tif", stack, imagej=True, resolution=(5, 8), metadata=metadata)
    run_cli(f"upscale input.tif -o output.tif {DOUBLE_NEAREST}")
    with tifffile.TiffFile("output.tif") as file:
        assert_array_equal(file.asarray(), stack.repeat(2, 3).repeat(2, 4))
        assert (file.series[0].axes, file.pages.first.resolution) == ("TZCYX", (10, 16))
        assert (file.imagej_metadata["unit"], file.imagej_metadata["spacing"]) == ("um", 0.4)


def write_ome_series():
    with tifffile.TiffWriter("input.tif", ome=True) as writer:
        for index, name in enumerate(("well_a", "well_b"), 1):
            metadata = {"axes": "CYX", "Name": name, "PhysicalSizeX": 0.5 * index}
            metadata["Channel"] = {"Name": ["DAPI", "GFP"]}
            writer.write(np.uint16([RAMP, 2 * RAMP]) * index, metadata=metadata)


def test_several_ome_series_require_dataset(run_failing_cli):
    write_ome_series()
    assert "'well_a', 'well_b'" in run_failing_cli("upscale input.tif -o output.tif --scale 2")


@pytest.mark.parametrize("dataset", ["well_b", "1"])
def test_ome_series_keeps_channel_names_and_pixel_size(run_cli, dataset):
    write_ome_series()
    run_cli(f"upscale input.tif -o output.tif --dataset {dataset} {DOUBLE_NEAREST}")
    with tifffile.TiffFile("output.tif") as file:
        assert_array_equal(file.asarray()[1], repeat_pixels(4 * RAMP))
        pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"]
    assert pixels["PhysicalSizeX"] == 0.5
    assert [channel["Name"] for channel in pixels["Channel"]] == ["DAPI", "GFP"]


def test_ome_channel_names_survive_netcdf(run_cli):
    write_ome_series()
    run_cli(f"upscale input.tif[well_a] -o output.nc {DOUBLE_NEAREST}")
    assert xr.load_dataarray("output.nc").band_name.values.tolist() == ["DAPI", "GFP"]


def test_pages_of_different_sizes_require_dataset(run_failing_cli):
    tifffile.imwrite("input.tif", RAMP)
    tifffile.imwrite("input.tif", RAMP[:9], append=True)
    assert "--dataset" in run_failing_cli("upscale input.tif -o output.tif --scale 2")


@pytest.mark.parametrize("photometric", ["minisblack", "miniswhite"])
@pytest.mark.parametrize("bit_count", [2, 4, 8])
def test_grey_levels_agree_with_pillow(run_cli, bit_count, photometric):
    levels = (RAMP % 2**bit_count).astype("u1")
    with pytest.warns(rasterio.errors.NotGeoreferencedWarning):
        dataset = rasterio.open(
            "input.tif",
            "w",
            "GTiff",
            SIZE,
            SIZE,
            1,
            dtype="uint8",
            nbits=bit_count,
            photometric=photometric,
        )
    with dataset:
        dataset.write(levels, 1)
    run_cli(f"upscale input.tif -o output.png {DOUBLE_NEAREST}")
    expected = repeat_pixels(read_with_pillow("input.tif", "L"))
    assert_array_equal(read_with_pillow("output.png", "L"), expected)


def test_boolean_array_keeps_values_and_appearance(run_cli):
    tifffile.imwrite("input.tif", IS_MISSING)
    run_cli(f"upscale input.tif -o output.tif {DOUBLE_NEAREST}")
    assert_array_equal(tifffile.imread("output.tif"), repeat_pixels(IS_MISSING))
    expected = repeat_pixels(read_with_pillow("input.tif", "L"))
    assert_array_equal(read_with_pillow("output.tif", "L"), expected)


@pytest.mark.parametrize("page_count", [1, 2])
def test_jpeg_compressed_ycbcr_is_read_as_rgb(tmp_path, page_count):
    pages = np.full((page_count, 32, 32, 3), (200, 30, 60), "u1")
    tifffile.imwrite(tmp_path / "input.tif", pages, photometric="rgb", compression="jpeg")
    pixels = read_raster(tmp_path / "input.tif").pixels
    assert_close(pixels[5, 5], [200, 30, 60] * page_count, tolerance=3)
