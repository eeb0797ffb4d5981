"""The commands that estimate errors."""

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose
from PIL import Image

import unscatter
from unscatter.evaluation.protocols import draw_known_mask


@pytest.fixture
def input_files(run_cli, rgb_image):
    Image.fromarray(rgb_image[:40, :48]).save("photo.png")
    Image.fromarray(draw_known_mask((40, 48), 0.5)).save("known.png")
    run_cli("sample photo.png -o samples.csv --ratio 0.3")


def test_error_files_equal_python_calls(run_cli, input_files, rgb_image):
    image, known = rgb_image[:40, :48], draw_known_mask((40, 48), 0.5)
    run_cli("fill photo.png -o out.png --known known.png --error error.tif")
    assert_allclose(
        tifffile.imread("error.tif"), unscatter.fill_error(image, known=known), rtol=1e-6
    )
    run_cli("upscale photo.png -o out.png --scale 2 --error error.npy")
    assert_allclose(np.load("error.npy"), unscatter.fill_error(image, scale=2), rtol=1e-6)
    assert "chart" in run_cli("reconstruct samples.csv -o out.png --error error.png")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("reconstruct samples.csv -o out.tif --error out.tif", "a name of their own"),
        ("reconstruct samples.csv -o out.tif --error e.tif --method cubic", "does not predict"),
        ("reconstruct samples.csv -o out.tif --report report.txt", "must end in .html"),
        ("reconstruct samples.csv -o out.tif --steps 5", "for --method best"),
        ("upscale photo.png -o out.png --scale 2 --error photo.png", "also an input"),
        ("upscale photo.png -o out.png --scale 0.5 --error e.tif", "no error map"),
    ],
)
def test_invalid_options_are_rejected(run_failing_cli, input_files, command, message):
    assert message in run_failing_cli(command)
