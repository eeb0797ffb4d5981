import numpy as np
import pytest
from skimage.color import rgb2ycbcr
from skimage.metrics import peak_signal_noise_ratio

from unscatter.metrics import psnr


def test_psnr_equals_scikit_image(rgb_image, noisy_image):
    expected = peak_signal_noise_ratio(rgb_image, noisy_image)
    assert psnr(rgb_image, noisy_image) == pytest.approx(expected)


def test_psnr_equals_closed_form_for_constant_error():
    assert psnr(np.zeros((2, 2)), np.full((2, 2), 0.1), data_range=1) == pytest.approx(20)


def test_psnr_of_equal_images_is_infinite(rgb_image):
    assert psnr(rgb_image, rgb_image) == np.inf


def test_luma_with_border_equals_cropped_ycbcr(rgb_image, noisy_image):
    lumas = [rgb2ycbcr(image)[3:-3, 3:-3, 0] for image in (rgb_image, noisy_image)]
    expected = psnr(*lumas, data_range=255)
    assert psnr(rgb_image, noisy_image, colour="luma", border=3) == pytest.approx(expected)
