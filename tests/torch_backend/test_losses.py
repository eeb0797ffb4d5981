import importlib
import math
import sys

import huggingface_hub
import pytest
import torch

import unscatter
from unscatter import losses
from unscatter.torch_backend.backbones import load_backbone

ZEROS, HALVES = torch.zeros(2, 3, 4, 4), torch.full((2, 3, 4, 4), 0.5)


def extract_scaled_maps(images):
    return [images, 2 * images, 4 * images]


def sum_pixels(images):
    return images.sum(dim=(1, 2, 3))


def test_package_exposes_losses_lazily():
    assert unscatter.__getattr__("losses") is losses


def test_pointwise_losses():
    assert losses.pixel_loss(HALVES, ZEROS) == 0.25
    assert losses.absolute_loss(ZEROS, HALVES) == 0.5
    assert losses.heatmap_loss(HALVES, ZEROS) == 16 * 0.25


def test_shape_mismatch_is_rejected():
    with pytest.raises(ValueError, match="must be the same"):
        losses.pixel_loss(HALVES, ZEROS[0])


def test_feature_loss_sums_the_chosen_levels():
    assert losses.FeatureLoss(extract_scaled_maps, [1, 3])(HALVES, ZEROS) == 0.25 + 4
    with pytest.raises(ValueError, match="levels"):
        losses.FeatureLoss(extract_scaled_maps, [4])(HALVES, ZEROS)


def test_style_loss_compares_gram_matrices_and_ignores_positions():
    style = losses.StyleLoss(extract_scaled_maps, [1])
    assert style(HALVES, ZEROS) == pytest.approx(9 * (0.25 / 3) ** 2)
    image = torch.arange(96.0).view(2, 3, 4, 4) / 96
    assert style(image, image.flip(2).mT) == pytest.approx(0, abs=1e-12)


def test_standard_adversarial_losses():
    def discriminator(images):  # probability 0.75 for HALVES and 0.5 for ZEROS
        return images.mean(dim=(1, 2, 3)) * 2 * math.log(3)

    assert losses.adversarial_loss(discriminator, HALVES) == pytest.approx(-math.log(0.75))
    expected = -math.log(0.75) - math.log(0.5)
    assert losses.discriminator_loss(discriminator, ZEROS, HALVES) == pytest.approx(expected)


def test_wasserstein_losses_of_a_linear_critic():
    assert losses.wasserstein_loss(sum_pixels, HALVES) == -24
    expected = -24 + 10 * (48**0.5 - 1) ** 2
    assert losses.critic_loss(sum_pixels, ZEROS, HALVES) == pytest.approx(expected)


def test_gradient_penalty_interpolates_and_trains_the_critic():
    gain = torch.tensor(1.0, requires_grad=True)
    penalty = losses.gradient_penalty(
        lambda images: gain * sum_pixels(images**2) / 2, ZEROS, HALVES, mix=torch.tensor([0.5, 0.5])
    )
    norm = 0.25 * 48**0.5
    penalty.backward()
    assert (penalty.item(), gain.grad.item()) == pytest.approx(
        ((norm - 1) ** 2, 2 * (norm - 1) * norm)
    )


@pytest.mark.parametrize(
    ("name", "sizes"), [("vgg16", [64, 32, 16, 8, 4]), ("resnet50", [16, 8, 4, 2])]
)
def test_backbones_pass_gradients_through_every_level(small_backbones, name, sizes):
    image = torch.linspace(0, 1, 64).expand(1, 1, 64, 64).clone().requires_grad_()
    assert [maps.shape[-1] for maps in load_backbone(name)(image)] == sizes
    losses.FeatureLoss(name, [len(sizes)])(image, 1 - image).backward()
    assert image.grad.abs().sum() > 0


@pytest.mark.parametrize("error_type", [ConnectionError, RuntimeError])
def test_failed_download_names_the_file_to_fetch(tmp_path, monkeypatch, error_type):
    def fail_download(repository, filename, revision):
        raise error_type("peer closed connection")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fail_download)
    monkeypatch.setenv("UNSCATTER_BACKBONES", str(tmp_path))
    with pytest.raises(ValueError, match=r"fetch model\.safetensors .* timm/resnet18") as error:
        losses.FeatureLoss("resnet18")
    assert str(tmp_path / "resnet18.a1_in1k.safetensors") in str(error.value)


def test_missing_torch_names_the_extra(monkeypatch, run_failing_cli):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "unscatter.torch_backend.training.loop", raising=False)
    assert "torch extra" in run_failing_cli("train . -o model")
    with pytest.raises(ImportError, match=r"unscatter\.losses needs the torch extra"):
        importlib.reload(losses)


def test_grid_loss_detects_a_checkerboard_but_no_offset_or_longer_period():
    target, index = torch.rand(2, 3, 32, 32), torch.arange(32)
    checkerboard = (-1.0) ** (index + index[:, None])
    assert losses.grid_loss(target + 0.1 * checkerboard, target).item() == pytest.approx(0.1)
    assert losses.grid_loss(target + 5 + torch.sin(index * torch.pi / 4), target) < 1e-5
