from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from skimage.metrics import structural_similarity

from unscatter.metrics import ssim, ssim_terms

SKIMAGE_OPTIONS = {
    "gaussian": {"channel_axis": 2, "gaussian_weights": True, "use_sample_covariance": False},
    "uniform": {"channel_axis": 2},
}


@pytest.mark.parametrize("window", SKIMAGE_OPTIONS)
def test_ssim_equals_scikit_image(rgb_image, noisy_image, window):
    expected = structural_similarity(rgb_image, noisy_image, **SKIMAGE_OPTIONS[window])
    assert ssim(rgb_image, noisy_image, window=window) == pytest.approx(expected)


@pytest.mark.parametrize(("window", "radius"), [("gaussian", 5), ("uniform", 3)])
def test_ssim_map_equals_scikit_image(rgb_image, noisy_image, window, radius):
    _, full = structural_similarity(rgb_image, noisy_image, full=True, **SKIMAGE_OPTIONS[window])
    actual = ssim_terms(rgb_image, noisy_image, window=window).map
    assert_allclose(actual, full[radius:-radius, radius:-radius], atol=1e-9)


def test_each_term_responds_only_to_its_distortion(rng):
    noise = rng.normal(size=(30, 30))
    compare = partial(ssim_terms, 10 + noise, data_range=1e-3)
    offset, scaled, inverted = compare(20 + noise), compare(10 + 2 * noise), compare(10 - noise)
    assert_allclose(offset.luminance, 0.8, atol=0.03)
    assert_allclose(scaled.contrast, 0.8)
    assert_allclose(inverted.structure, -1, atol=1e-6)
    assert_allclose([offset.contrast, offset.structure, scaled.structure, inverted.contrast], 1)


def test_grey_equals_pillow_greyscale(rgb_image, noisy_image):
    greys = [np.asarray(Image.fromarray(image).convert("L")) for image in (rgb_image, noisy_image)]
    assert ssim(rgb_image, noisy_image, colour="grey") == pytest.approx(ssim(*greys), abs=1e-4)


def test_downsample_halves_512_pixel_image(rgb_image, noisy_image):
    planes = [np.tile(image[..., 0], (3, 3))[:256, :256] for image in (rgb_image, noisy_image)]
    doubled = [plane.repeat(2, 0).repeat(2, 1) for plane in planes]
    assert ssim(*doubled, downsample=True) == pytest.approx(ssim(*planes))
