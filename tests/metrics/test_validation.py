import numpy as np
import pytest

from unscatter.metrics import fsim, lpips, psnr, ssim


@pytest.mark.parametrize("metric", [psnr, ssim, fsim])
def test_score_is_independent_of_units(metric, rgb_image, noisy_image):
    actual = metric(rgb_image * 1e-9, noisy_image * 1e-9, data_range=255e-9)
    assert actual == pytest.approx(metric(rgb_image, noisy_image))


@pytest.mark.parametrize(
    ("compute_score", "message"),
    [
        (lambda image: psnr(image / 255, image / 255), "data_range is required"),
        (lambda image: ssim(image, image.astype(np.uint16)), "data_range is required"),
        (lambda image: psnr(image, image[1:]), r"\(92, 111, 3\)"),
        (lambda image: psnr(image, image * np.nan, data_range=1), "image has NaN"),
        (lambda image: psnr(np.ma.masked_greater(image, 200), image), "reference has .* masked"),
        (lambda image: fsim(image[..., :2], image[..., :2]), "grey or RGB"),
        (lambda image: psnr(image[..., :2], image[..., :2], colour="luma"), "grey or RGB"),
        (lambda image: lpips(image[:9], image[:9]), "at least 16"),
        (lambda image: ssim(image[:10], image[:10]), "at least 11"),
        (lambda image: psnr(image, image, border=47), "border=47 requires at least 95"),
        (lambda image: ssim(image, image, colour="blue"), "all, luma, grey"),
    ],
)
def test_invalid_arguments_are_rejected(rgb_image, compute_score, message):
    with pytest.raises(ValueError, match=message):
        compute_score(rgb_image)
