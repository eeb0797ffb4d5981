"""The fill, upscale and compare commands."""

import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from raster_files import IS_MISSING, RAMP, repeat_pixels

import unscatter
from unscatter.io.images import read_image, write_image
from unscatter.io.raster import Raster


@pytest.fixture
def image(tmp_path, rgb_image):
    """The pixels of photo.png, which is written beside a mask and an unreadable image."""
    Image.fromarray(rgb_image[:30, :40]).save(tmp_path / "photo.png")
    Image.fromarray(np.eye(5, dtype=bool)).save(tmp_path / "small.png")
    (tmp_path / "old.png").write_text("previous contents")
    return rgb_image[:30, :40]


@pytest.mark.parametrize(
    "option", ["--missing missing.png", "--known known.tif", "--bad-pixels bad.txt"]
)
def test_fill_equals_python_call(run_cli, image, rng, option):
    missing = rng.random(image.shape[:2]) < 0.3
    Image.fromarray(np.uint8(missing[..., None] * (255, 0, 0))).save("missing.png")
    tifffile.imwrite("known.tif", ~missing)
    np.savetxt("bad.txt", np.argwhere(missing)[:, ::-1], "%d", " \t ")
    run_cli(f"fill photo.png -o out.png {option}")
    assert_array_equal(read_image(Path("out.png")).pixels, unscatter.fill(image, missing=missing))


def test_upscale_equals_python_call(run_cli, image):
    run_cli("upscale photo.png -o out.tif --scale 1.5")
    assert_array_equal(tifffile.imread("out.tif"), unscatter.upscale(image, 1.5))


@pytest.mark.parametrize(
    ("dtype", "sentinel"), [("i2", -9999), ("i2", -32768), ("f4", -999.25), ("f4", 1e33)]
)
def test_undeclared_sentinel_is_not_interpolated(run_cli, dtype, sentinel):
    np.save("input.npy", np.where(IS_MISSING, sentinel, RAMP).astype(dtype))
    assert f"{sentinel:g}" in run_cli("upscale input.npy -o out.npy --scale 2 --method bicubic")
    output = np.load("out.npy")
    assert_array_equal(np.isnan(output), repeat_pixels(IS_MISSING))
    assert 99 < np.nanmin(output) < np.nanmax(output) < 171


def test_nodata_nan_disables_sentinel_detection(run_cli):
    pixels = np.where(IS_MISSING, -9999, RAMP)
    np.save("input.npy", pixels)
    run_cli("upscale input.npy -o out.npy --scale 2 --method nearest --nodata nan")
    assert_array_equal(np.load("out.npy"), repeat_pixels(pixels))


@pytest.mark.parametrize("options", ["--scale 2", "--scale 1.5 --method nearest", "--scale 0.5"])
def test_flux_of_point_source_is_conserved(run_cli, options):
    pixels = np.where(RAMP == 100, 9000, RAMP).astype("i2")[::-1]
    pixels[12, 7] = 5000
    write_image(Path("input.tif"), Raster(pixels, units=("counts/pixel",)))
    run_cli(f"upscale input.tif -o out.npy {options}")
    assert_allclose(np.load("out.npy").sum(), pixels.sum(), rtol=1e-5)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fill photo.png -o old.png --missing small.png", "must be the same"),
        ("fill photo.png -o old.png", "nothing marks a pixel"),
        ("fill photo.png -o photo.png --nodata 0", "also an input"),
        ("upscale old.png -o photo.png --scale 2", "cannot read old.png"),
        ("upscale photo.png -o old.png --scale 2 --method small.png", "not a model file"),
        ("upscale photo.png -o old.png --scale nan", "above 0"),
        ("upscale photo.png -o out.asc --scale 2", "must end in"),
        ("upscale photo.png -o old.png --scale 2 --dataset red", "no named datasets"),
        ("upscale small.png -o old.png --scale 2 --error error.tif", "no error map"),
        ("compare photo.png small.png", "must be the same"),
    ],
)
def test_invalid_input_prints_one_line(run_failing_cli, image, command, message):
    assert message in run_failing_cli(command)


@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "tif", "npy", "fits", "nc"])
@pytest.mark.parametrize("fraction", [0.001, 0.5])
def test_truncated_file_prints_one_line(run_failing_cli, rgb_image, suffix, fraction):
    path = Path(f"input.{suffix}")
    write_image(path, Raster(rgb_image[..., 0]))
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * fraction)])
    assert f"cannot read {path}" in run_failing_cli(f"upscale {path} -o out.png --scale 2")


def test_missing_extra_is_named(run_failing_cli, image, monkeypatch):
    monkeypatch.setitem(sys.modules, "astropy.io.fits", None)
    message = run_failing_cli("upscale photo.png -o out.fits --scale 2 --method nearest")
    assert "pip install '.[fits]'" in message
