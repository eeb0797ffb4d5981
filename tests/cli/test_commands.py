"""The demo, benchmark and train commands."""

import re

import pytest
from PIL import Image


def test_demo_psnr_exceeds_scipy(run_cli):
    scipy_psnr, unscatter_psnr = map(float, re.findall(r"([\d.]+) dB", run_cli("demo")))
    assert unscatter_psnr > scipy_psnr + 2
    with Image.open("demo.png") as figure:
        assert figure.width > 1500


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("benchmark . --method magic", "unknown method"),
        ("train . -o model --preset huge", "must be one of default, gpu"),
        ("train absent -o model", "not a directory"),
    ],
)
def test_invalid_input_prints_one_line(run_failing_cli, rgb_image, command, message):
    Image.fromarray(rgb_image).save("photo.png")
    assert message in run_failing_cli(command)
