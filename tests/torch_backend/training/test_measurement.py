from dataclasses import replace

import numpy as np
import pytest
import torch

from unscatter.sampling import resample
from unscatter.torch_backend.training import measurement
from unscatter.training.degradations import KERNEL_PROBABILITIES, Degradation

SIZE, SHAPE = 32, (27, 30)


@pytest.fixture
def crop(rng):
    return rng.random((SIZE, SIZE, 3))


@pytest.fixture
def degradation(rng):
    return Degradation(SHAPE, (rng.random((4000, 2)) * SHAPE[::-1] * 64).round() / 64 - 0.5)


def measure_crop(crop, degradation):
    """Measure `crop` as the second of a batch."""
    rngs = [np.random.default_rng(seed) for seed in range(2)]
    first = Degradation((SIZE, SIZE), np.zeros((1, 2)))
    plan = measurement.build_measurement_plan(rngs, [first, degradation], SIZE, None)
    crops = torch.tensor(np.stack([0 * crop, crop])).float().permute(0, 3, 1, 2)
    return measurement.measure_crops(crops, plan, measurement.build_kernel_table())[1:].numpy()


@pytest.mark.parametrize("kernel", KERNEL_PROBABILITIES)
def test_values_match_resampler_without_the_margin(crop, degradation, kernel):
    expected = resample.interpolate_points(crop[:27, :30], degradation.xy, kernel)
    actual = measure_crop(crop, replace(degradation, kernel=kernel))
    np.testing.assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize("scale", [1.3, 2, 3, 4.3])
def test_downscaled_values_match_resampler(crop, scale):
    expected = resample.sample_downscaled(crop[:27, :30], scale)
    kernel = resample.CUBIC, scale
    degradation = Degradation(SHAPE, expected.xy, scale=scale, downscale_kernel=kernel)
    np.testing.assert_allclose(measure_crop(crop, degradation), expected.values, atol=1e-5)


def test_noise_variance_is_inverse_to_weight(crop, degradation):
    noisy = replace(degradation, noise=0.1, weights=np.tile([1, 4], 2000))
    noise = measure_crop(crop, noisy) - measure_crop(crop, degradation)
    assert [noise[::2].std(), noise[1::2].std()] == pytest.approx([0.1, 0.05], rel=0.05)


def test_noisy_grey_crop_stays_grey(crop, degradation):
    values = measure_crop(crop[..., [0, 0, 0]], replace(degradation, relative_noise=1))
    assert not np.ptp(values, axis=1).any()


@pytest.mark.parametrize(("contrast", "is_quantized"), [(1, True), (0.01, False)])
def test_only_detailed_crops_are_quantized(crop, degradation, contrast, is_quantized):
    levels = 255 * measure_crop(crop * contrast, replace(degradation, is_quantized=True))
    assert np.allclose(levels, levels.round(), atol=1e-3) == is_quantized
