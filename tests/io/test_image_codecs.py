"""PNG, JPEG and WebP files, checked with Pillow and OpenCV."""

from pathlib import Path

import cv2
import numpy as np
import pytest
import rasterio
import rasterio.warp
from numpy.testing import assert_array_equal
from PIL import Image, ImageCms, ImageOps
from raster_files import (
    DOUBLE_NEAREST,
    IS_MISSING,
    RAMP,
    UTM_BOUNDS,
    assert_close,
    read_with_pillow,
    repeat_pixels,
)

from unscatter.io.images import read_image


def test_16_bit_colour_png_agrees_with_opencv(tmp_path, rng):
    pixels = rng.integers(0, 65536, (6, 7, 3), np.uint16)
    cv2.imwrite(tmp_path / "input.png", pixels[..., ::-1])
    assert_array_equal(read_image(tmp_path / "input.png").pixels, pixels)


@pytest.mark.parametrize("name", ["input.png", "input.tif"])
def test_read_image_expands_palette(name, tmp_path, rgb_image):
    image = Image.fromarray(rgb_image).quantize(50)
    image.save(tmp_path / name)
    assert_array_equal(read_image(tmp_path / name).pixels, image.convert("RGB"))


def write_palette_image(name, **options):
    image = Image.fromarray(np.uint8(RAMP > 131) * 2)
    image.putpalette([0, 160, 0, 255, 0, 0, 0, 0, 220])
    image.save(name, **options)


@pytest.mark.parametrize("source", ["input.png", "input.tif"])
@pytest.mark.parametrize("output", ["output.png", "output.tif", "output.webp"])
def test_palette_colours_are_not_blended(run_cli, source, output):
    write_palette_image(source)
    run_cli(f"upscale {source} -o {output} --scale 2 --method bicubic")
    colours = np.unique(read_with_pillow(output, "RGB").reshape(-1, 3), axis=0)
    assert colours.tolist() == [[0, 0, 220], [0, 160, 0]]


def test_palette_transparency_is_kept(run_cli):
    write_palette_image("input.png", transparency=2)
    run_cli(f"upscale input.png -o output.png {DOUBLE_NEAREST}")
    expected = repeat_pixels(read_with_pillow("input.png", "RGBA"))
    assert_array_equal(read_with_pillow("output.png", "RGBA"), expected)


def test_no_categorical_interpolates_palette_colours(run_cli):
    write_palette_image("input.png")
    run_cli("upscale input.png -o output.png --scale 2 --method bilinear --no-categorical")
    red, _, blue = np.moveaxis(read_with_pillow("output.png", "RGB"), 2, 0)
    assert red.max() == 0  # interpolated indices would select the red entry
    assert len(np.unique(blue)) > 2


@pytest.mark.parametrize("source", ["input.png", "input.tif"])
def test_one_bit_image_stays_binary(run_cli, source):
    Image.fromarray(IS_MISSING).save(source)
    run_cli(f"upscale {source} -o output.png --scale 3 --method bicubic")
    output = read_with_pillow("output.png", "L")
    assert set(output.flat) == {0, 255}
    assert_array_equal(output[1::3, 1::3], 255 * IS_MISSING)


def test_categorical_option_keeps_label_values(run_cli):
    Image.fromarray(np.where(RAMP > 131, 90, 20).astype("u1")).save("input.png")
    run_cli("upscale input.png -o output.png --scale 2 --categorical")
    assert set(read_with_pillow("output.png", "L").flat) == {20, 90}


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["input.jpg", "input.png"])
def test_orientation_agrees_with_pillow(name, orientation, tmp_path, rgb_image):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(rgb_image).save(tmp_path / name, exif=exif)
    with Image.open(tmp_path / name) as image:
        assert_array_equal(read_image(tmp_path / name).pixels, ImageOps.exif_transpose(image))


@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "tif", "tif --nodata 0"])
@pytest.mark.parametrize("option", ["", "--strip"])
def test_colour_profile_is_kept_unless_stripped(suffix, option, run_cli, rgb_image):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(rgb_image).save("input.jpg", icc_profile=profile)
    run_cli(f"upscale input.jpg -o output.{suffix} {DOUBLE_NEAREST} {option}")
    with Image.open(f"output.{suffix.split()[0]}") as image:
        assert image.info.get("icc_profile") == (None if option else profile)


@pytest.mark.parametrize(("name", "world_file"), [("a.png", "a.pgw"), ("a.jpg", "a.jgw")])
def test_world_file_georeferences_geotiff(run_cli, name, world_file):
    Image.fromarray(RAMP.astype("u1")).save(name)
    Path(world_file).write_text("50\n0\n0\n-50\n400025\n5099975\n")
    run_cli(f"upscale {name} -o output.tif {DOUBLE_NEAREST}")
    with rasterio.open("output.tif") as dataset:
        assert_close(dataset.bounds, UTM_BOUNDS)


def test_animation_is_rejected(run_failing_cli):
    first, second = (Image.new("L", (4, 4), value) for value in (0, 200))
    first.save("input.png", save_all=True, append_images=[second])
    assert "animation" in run_failing_cli("upscale input.png -o output.png --scale 2")
