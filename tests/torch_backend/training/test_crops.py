from dataclasses import replace

import numpy as np
import pytest
import torch

from unscatter.torch_backend.training.crops import DeviceCropSampler, ImageBuffer, rotate_image
from unscatter.training.datasets import TrainingImage
from unscatter.training.presets import PRESETS

CPU = torch.device("cpu")


@pytest.fixture
def variates(rng):
    """Uniform variates, with the extreme values of float32 among them."""
    extremes = np.repeat([[0], [1 - 2**-24]], 6, axis=1)
    return torch.tensor(np.r_[rng.random((2000, 6)), extremes], dtype=torch.float32)


def draw_crops(images, **changes):
    sampler = DeviceCropSampler(images, replace(PRESETS["default"]["tiny"], **changes), CPU)
    rngs = [np.random.default_rng(seed) for seed in range(50)]
    return sampler.extract_crops(sampler.draw_variates(rngs), 16)


@pytest.mark.parametrize("channel_count", [1, 3])
def test_crops_cover_every_window_and_orientation(variates, channel_count):
    image = torch.arange(20.0 * channel_count).view(4, 5, channel_count)
    crops = ImageBuffer([(image, 1), (torch.zeros(2, 2, 3), 9)], CPU).extract_crops(variates, 3)
    windows = image.expand(4, 5, 3).unfold(0, 3, 1).unfold(1, 3, 1).flatten(0, 1)
    expected = [each.rot90(turns, (2, 3)) for each in (windows, windows.mT) for turns in range(4)]
    assert torch.equal(crops.unique(dim=0), torch.cat(expected).unique(dim=0))


def test_images_of_mixed_dtypes_are_drawn_by_weight(variates):
    white = torch.full((3, 3, 1), 255, dtype=torch.uint8)
    buffer = ImageBuffer([(white, 1), (torch.zeros(4, 4, 3), 3)], CPU)
    assert buffer.extract_crops(variates, 2).mean().item() == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize("angle", [0, 0.3, -2, np.pi / 2])
def test_rotation_rotates_the_gradient_of_a_plane(angle):
    rotated = rotate_image(torch.arange(-30.0, 31).expand(1, 1, 41, 61), angle)[0, 0]
    size = len(rotated)
    assert size == pytest.approx(39 / (abs(np.cos(angle)) + abs(np.sin(angle))), abs=1)
    y, x = np.mgrid[:size, :size] - (size - 1) / 2
    # torch's bicubic kernel reproduces a plane only to within 0.05 pixels.
    np.testing.assert_allclose(rotated, np.cos(angle) * x - np.sin(angle) * y, atol=0.05)


def test_rotated_copies_change_the_crops_reproducibly(rgb_image):
    images = [TrainingImage(rgb_image, 0, 255)]
    first, second, unrotated = (draw_crops(images, rotated_copies_per_image=n) for n in (2, 2, 0))
    assert torch.equal(first, second)
    assert not torch.equal(first, unrotated)


@pytest.mark.parametrize("dtype", [np.int16, np.uint16, np.float32, bool])
def test_crops_are_normalized_for_any_dtype(rgb_image, dtype):
    pixels = (rgb_image[..., :1] // 64 * 1000.0).astype(dtype)
    crops = draw_crops([TrainingImage(pixels, 0, float(pixels.max()))])
    assert crops.dtype == torch.float32
    assert -0.5 < crops.min() < 0.1 < 0.9 < crops.max() < 1.5


def test_synthetic_fraction_replaces_crops():
    crops = draw_crops([TrainingImage(np.zeros((16, 16, 1), np.uint8))], synthetic_fraction=0.5)
    assert 15 < (crops[:, 0].std((1, 2)) > 0).sum() < 35
