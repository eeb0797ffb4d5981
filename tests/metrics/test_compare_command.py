import numpy as np
import pytest

from unscatter.metrics import fsim, lpips, psnr


@pytest.fixture(autouse=True)
def write_images(tmp_path, rgb_image, noisy_image):
    np.save(tmp_path / "a.npy", rgb_image)
    np.save(tmp_path / "b.npy", noisy_image)


def test_compare_prints_score_with_conventions(run_cli, rgb_image, noisy_image):
    expected = f"FSIMc {fsim(rgb_image, noisy_image):.4f} (YIQ, no border crop"
    assert expected in run_cli("compare a.npy b.npy")


@pytest.mark.usefixtures("small_backbones")
def test_compare_applies_options(run_cli, rgb_image, noisy_image):
    output = run_cli("compare a.npy b.npy --metric psnr --metric LPIPS --colour luma --border 4")
    expected_psnr = psnr(rgb_image, noisy_image, colour="luma", border=4)
    assert f"PSNR {expected_psnr:.2f} dB (luma, border of 4" in output
    assert f"LPIPS {lpips(rgb_image, noisy_image, border=4):.4f}" in output
