import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import unscatter


@pytest.mark.parametrize("method", ["nearest", "bilinear", "bicubic", "lanczos"])
@pytest.mark.parametrize("scale", [0.36, 1.48, 3])
def test_interpolation_equals_pillow(method, scale, rng):
    image = rng.random((25, 75), np.float32)
    actual = unscatter.upscale(image, scale, method=method)
    expected = Image.fromarray(image).resize(actual.shape[::-1], Image.Resampling[method.upper()])
    assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i4", "i8", ">u2"])
def test_integer_result_is_rounded_and_clipped_float_result(dtype, rng):
    limits = np.iinfo(dtype)
    image = rng.choice([limits.min, limits.max, 5], (40, 45, 3)).astype(dtype)
    expected = unscatter.upscale(image.astype(float), 1.7, method="bicubic")
    actual = unscatter.upscale(image, 1.7, method="bicubic")
    assert actual.dtype == dtype
    assert_allclose(actual, expected.clip(limits.min, limits.max), atol=0.501, rtol=1e-15)


@pytest.mark.parametrize("options", [{"dtype": "f8"}, {"dtype": "f8", "wrap": True}])
def test_float_result_of_integer_image_is_not_rounded(options, rgb_image):
    expected = unscatter.upscale(rgb_image.astype(float), 2, method="bicubic", **options)
    assert_allclose(unscatter.upscale(rgb_image, 2, method="bicubic", **options), expected)
