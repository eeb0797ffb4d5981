"""Properties shared by the classical upscalers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import unscatter
from unscatter.methods import CLASSICAL_UPSCALERS, UPSCALERS
from unscatter.metrics import psnr
from unscatter.sampling.resample import resize


@pytest.mark.parametrize("method", UPSCALERS)
@given(
    shape=st.tuples(st.integers(1, 9), st.integers(1, 9), st.integers(1, 4)),
    scale=st.sampled_from([0.4, 1, 1.1, 2, 2.7, 6]),
    dtype=st.sampled_from(["u1", "i2", "f4", "?"]),
)
def test_supports_any_scale_dtype_and_channel_count(method, shape, scale, dtype):
    image = np.random.default_rng(0).integers(0, 3, shape).astype(dtype)
    result = unscatter.upscale(image, scale, method=method)
    assert result.shape == (*(max(round(size * scale), 1) for size in shape[:2]), shape[2])
    assert result.dtype == dtype
    assert np.isfinite(result).all()


@pytest.mark.parametrize("method", CLASSICAL_UPSCALERS)
def test_result_is_independent_of_units_and_unrelated_channels(method, rgb_image, rng):
    plane = rgb_image[:20, :20, 0].astype(float)
    stack = np.dstack([plane * 1e-9 + 3e-7, np.full(plane.shape, 5.0), rng.random(plane.shape)])
    actual = (unscatter.upscale(stack, 2, method=method)[..., 0] - 3e-7) * 1e9
    assert np.abs(actual - unscatter.upscale(plane, 2, method=method)).mean() < 0.05


@pytest.mark.parametrize("method", CLASSICAL_UPSCALERS)
def test_constant_channel_stays_constant(method, rng):
    stack = np.dstack([rng.random((12, 12)), np.full((12, 12), 5.0), rng.random((12, 12))])
    assert_allclose(unscatter.upscale(stack, 2, method=method)[..., 1], 5)


@pytest.mark.parametrize("method", CLASSICAL_UPSCALERS)
def test_result_satisfies_reconstruction_constraint(method, rgb_image):
    source = resize(rgb_image, (31, 37))
    downscaled = resize(unscatter.upscale(source, 3, method=method), (31, 37))
    assert psnr(source, downscaled, data_range=255) > 50


@pytest.mark.parametrize("method", [m for m in CLASSICAL_UPSCALERS if m != "back-projection"])
def test_prior_outperforms_back_projection(method, rgb_image, restore_downscaled):
    prior, back_projection, bicubic = (
        psnr(rgb_image, restore_downscaled(rgb_image, name), data_range=255)
        for name in (method, "back-projection", "bicubic")
    )
    assert prior > back_projection + 0.05 > bicubic + 0.45
