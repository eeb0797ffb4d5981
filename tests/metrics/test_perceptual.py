import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch.nn import functional

from unscatter.metrics import lpips
from unscatter.torch_backend import backbones


def compute_reference_lpips(pair, vgg_weights):
    """Evaluate the paper's formula on whole images."""
    mean, std = torch.tensor([[-0.030, -0.088, -0.188], [0.458, 0.448, 0.450]])
    features = ((torch.tensor(np.stack(pair)) / 127.5 - 1 - mean) / std).permute(0, 3, 1, 2)
    weights, levels = load_file(backbones._LPIPS_WEIGHTS_PATH), {2: 1, 7: 2, 14: 3, 21: 4, 28: 5}
    distance = 0
    for index in (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28):
        layer = [vgg_weights[f"features.{index}.{name}"] for name in ("weight", "bias")]
        features = functional.conv2d(features, *layer, padding=1).relu()
        if index in levels:
            squares = functional.normalize(features).diff(dim=0).square().mean(dim=(0, 2, 3))
            distance += (squares @ weights[f"level{levels[index]}"]).item()
            features = functional.max_pool2d(features, 2)
    return distance


@pytest.mark.parametrize("tile_size", [128, 1024])
def test_lpips_equals_formula(rgb_image, noisy_image, small_backbones, monkeypatch, tile_size):
    monkeypatch.setattr(backbones, "_LPIPS_TILE_SIZE", tile_size)
    pair = [np.tile(image, (4, 1, 1))[:, :35] for image in (rgb_image, noisy_image)]
    assert lpips(*pair) == pytest.approx(compute_reference_lpips(pair, small_backbones), rel=1e-4)


@pytest.mark.usefixtures("small_backbones")
def test_lpips_of_equal_grey_images_is_zero(rgb_image):
    assert lpips(rgb_image[..., 0], rgb_image[..., 0]) == pytest.approx(0)


def test_lpips_without_torch_names_the_extra(rgb_image, monkeypatch):
    def find_spec(name, path, target=None):
        if name == "torch":
            raise ModuleNotFoundError(name=name)

    monkeypatch.setattr(sys, "meta_path", [SimpleNamespace(find_spec=find_spec), *sys.meta_path])
    monkeypatch.delitem(sys.modules, "torch")
    monkeypatch.delitem(sys.modules, backbones.__name__)
    with pytest.raises(ImportError, match=r"^LPIPS needs the torch extra[^\n]*$"):
        lpips(rgb_image, rgb_image)
