import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import unscatter
from unscatter.evaluation.protocols import make_downscaled_pair
from unscatter.models.config import SrResNetConfig
from unscatter.torch_backend.device import use_seed
from unscatter.torch_backend.networks import srresnet
from unscatter.torch_backend.serialization import Model, save_model
from unscatter.torch_backend.training.discriminators import build_srgan_discriminator
from unscatter.upscalers import learned


def test_parameter_counts_match_the_paper():
    """Derived from Figure 4 of Ledig et al., with one slope for each parametric ReLU."""
    convolution = 64 * 64 * 9 + 64
    generator = (
        (3 * 81 * 64 + 64) + 33 * (convolution + 128) + 2 * 4 * convolution + (64 * 81 * 3 + 3) + 19
    )
    with torch.device("meta"):
        networks = srresnet.SrResNet(SrResNetConfig()), build_srgan_discriminator()
    assert [sum(p.numel() for p in n.parameters()) for n in networks] == [generator, 23_565_505]


@pytest.fixture
def model_path(tmp_path):
    with use_seed(0):
        network = srresnet.SrResNet(SrResNetConfig(8, 1))
        torch.nn.init.normal_(network.head.weight, 0, 0.01)
    save_model(tmp_path / "generator", Model(network, []))
    return tmp_path / "generator"


def test_tiled_result_equals_untiled_result(model_path, rgb_image, use_float32, monkeypatch):
    untiled = unscatter.upscale(rgb_image / 255, 4, method=model_path)
    monkeypatch.setattr(learned, "_TILE_SIZE", 40)
    assert_allclose(unscatter.upscale(rgb_image / 255, 4, method=model_path), untiled, atol=1e-5)


@pytest.mark.parametrize("channels", [(), (2,), (4,)])
def test_other_scales_and_channels_follow_from_the_x4_result(model_path, rng, channels):
    image = rng.random((9, 8, *channels))
    expected = unscatter.upscale(
        unscatter.upscale(image, 4, method=model_path), 0.75, method="bicubic"
    )
    assert_allclose(unscatter.upscale(image, 3, method=model_path), expected, atol=1e-9)


def test_shipped_networks_beat_bicubic_or_add_texture(full_rgb_image):
    target, low_resolution = make_downscaled_pair(full_rgb_image[40:200, 150:310], 4)
    bicubic, sharp, textured = (
        unscatter.upscale(low_resolution, 4, method=name)
        for name in ("bicubic", "srresnet", "srgan")
    )
    assert unscatter.metrics.psnr(target, sharp) > unscatter.metrics.psnr(target, bicubic) + 1
    assert (
        np.abs(np.diff(textured[..., 1] * 1.0)).mean() > np.abs(np.diff(sharp[..., 1] * 1.0)).mean()
    )
    assert_allclose(textured.mean(axis=(0, 1)), target.mean(axis=(0, 1)), atol=2)


def test_upscaling_model_is_rejected_for_other_tasks(model_path):
    with pytest.raises(ValueError, match="use it to upscale"):
        unscatter.fill(np.eye(4), nodata=1, method=model_path)
    with pytest.raises(ValueError, match="no face model"):
        unscatter.upscale_face(np.eye(4), model_path)
