import numpy as np
import pytest
from PIL import Image

from unscatter.evaluation.protocols import EXPERIMENTS
from unscatter.evaluation.published import get_published_scores
from unscatter.methods import METHODS, UPSCALERS


def parse_rows(output):
    lines = [line for line in output.splitlines() if line.startswith("| ")]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


@pytest.fixture
def image(tmp_path, rgb_image):
    """Write one small image five times into the directory Set5, and return it."""
    (tmp_path / "Set5").mkdir()
    for index in range(5):
        Image.fromarray(rgb_image[:24, :24]).save(tmp_path / f"Set5/{index}.png")
    return rgb_image[:24, :24]


def test_published_scores_require_complete_dataset():
    assert get_published_scores("missing", 0.2, "Set5", 5) == (30.94, 0.9059)
    assert get_published_scores("missing", 0.2, "Urban100", 20) == (None, None)


def test_default_run_prints_paper_experiments_with_published_scores(run_cli, image):
    output = run_cli("benchmark Set5 --method nearest --method linear")
    rows = [row for row in parse_rows(output) if row[0] == "Set5"]
    score = EXPERIMENTS["missing"].score(image, 0.2, "linear")
    assert len(rows) == 13
    assert rows[0][3:] == [f"{score.psnr:.2f} / {score.ssim:.4f}", "30.94 / 0.9059"]


@pytest.mark.usefixtures("image")
def test_method_defaults_to_default_model(run_cli):
    headers, row = parse_rows(run_cli("benchmark Set5 --experiment off-grid --setting 0.4"))
    assert headers == ["set", "ratio", "default", "paper"]
    assert row[:2] == ["Set5", "0.4"]


@pytest.mark.parametrize("method", [name for name in METHODS if name != "best"])
def test_any_registered_method_is_accepted(run_cli, rgb_image, method):
    np.save("image.npy", rgb_image[:16, :16])
    headers, row = parse_rows(
        run_cli(f"benchmark . --experiment upscale --setting 2 --method {method}")
    )
    assert headers[2] == method
    assert float(row[2].partition("/")[0]) > 15


@pytest.mark.usefixtures("image")
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--experiment missing --setting 20", "ratios are at most 1"),
        ("--experiment blur", "must be one of missing"),
        ("--method bicubic", "bicubic"),
    ],
)
def test_invalid_options_are_rejected(run_failing_cli, options, message):
    assert message in run_failing_cli(f"benchmark Set5 {options}")


@pytest.mark.usefixtures("small_backbones")
def test_survey_table_has_every_upscaler_and_metric(run_cli, rgb_image):
    np.save("image.npy", rgb_image[:36, :36])
    headers, *rows = parse_rows(run_cli("benchmark . --experiment survey --setting 2"))
    assert headers[3:7] == ["PSNR (dB)", "SSIM", "FSIMc", "LPIPS"]
    assert [row[2] for row in rows] == [*UPSCALERS, "srresnet", "srgan", "default"]
