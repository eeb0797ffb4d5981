import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

from unscatter.metrics import psnr


@pytest.fixture(autouse=True)
def write_image(tmp_path, rgb_image):
    Image.fromarray(rgb_image).save(tmp_path / "image.png")


@pytest.mark.parametrize(
    ("pattern", "table"), [("pixels", "s.csv"), ("off-grid", "s.npy"), ("spiral", "s.xyz")]
)
def test_samples_reconstruct_the_image(run_cli, rgb_image, pattern, table):
    printed = run_cli(f"sample image.png -o {table} --ratio 0.4 --pattern {pattern}")
    grid_options = printed.split("reconstruct:")[1].strip()
    assert grid_options in run_cli(f"reconstruct {table} -o output.png {grid_options}")
    with Image.open("output.png") as image:
        score = psnr(rgb_image, np.asarray(image))
    assert score > 23
    assert f"PSNR {score:.2f} dB" in run_cli("compare image.png output.png")


def test_nodata_pixels_are_sampled_as_nan(run_cli):
    pixels = np.array([[1, -5], [3, 4]], np.int16)
    tifffile.imwrite("image.tif", pixels, extratags=[("GDAL_NODATA", "s", 0, "-5")])
    run_cli("sample image.tif -o samples.csv --ratio 1")
    assert sorted(pd.read_csv("samples.csv").value.dropna()) == [1, 3, 4]


@pytest.mark.parametrize(
    ("ratios", "message"), [("20", "at most 1"), ("0.1 --ratio 0.2", "write a .png plot")]
)
def test_invalid_ratio_is_rejected(run_failing_cli, ratios, message):
    assert message in run_failing_cli(f"sample image.png -o samples.csv --ratio {ratios}")


def test_plotted_scores_rise_with_ratio(run_cli, rgb_image):
    Image.fromarray(rgb_image[:40, :48]).save("crop.png")
    printed = run_cli(
        "sample crop.png -o plan.png --ratio 0.5 --ratio 0.2 --pattern pixels --pattern spiral"
    )
    table = np.array([line.split()[1:] for line in printed.splitlines()[2:-1]], float)
    assert table[:, 0].tolist() == [0.2, 0.5] * 2
    assert (table[1::2, 1:] > table[::2, 1:]).all()
    assert (table[:, 1] > table[:, 2]).all()
    with Image.open("plan.png") as plot:
        assert plot.width > 600


def test_image_with_missing_values_is_not_scored(run_failing_cli):
    np.save("holes.npy", [[1, np.nan], [3, 4]])
    assert "holes.npy has 1 missing" in run_failing_cli("compare holes.npy holes.npy")
