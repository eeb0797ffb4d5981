"""Frozen ImageNet feature extractors for (B, 3, H, W) images from 0 to 1, and LPIPS on them."""

import itertools
import os
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

import huggingface_hub
import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from unscatter.core.arrays import Array
from unscatter.core.tiling import split_into_tiles
from unscatter.core.validation import check_choice
from unscatter.torch_backend.device import choose_device
from unscatter.torch_backend.networks.layers import fold_batch_norm

_FILE_NAME = "model.safetensors"

# Lazily yields one feature map for each level, finest first.
Backbone = Callable[[Tensor], Iterator[Tensor]]
_Weights = dict[str, Tensor]

_REPOSITORIES = {
    "vgg16": ("timm/vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f"),
    "resnet18": ("timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf"),
    "resnet50": ("timm/resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef"),
}
_IMAGENET_STATISTICS = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # mean, standard deviation
_VGG_LEVELS = (0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28)

_LPIPS_WEIGHTS_PATH = Path(__file__).parents[1] / "models/weights/lpips.safetensors"
_LPIPS_TILE_SIZE = 1024
_LPIPS_HALO = 112  # exceeds the last level's receptive radius
_COARSEST_STRIDE = 16


def load_pretrained_weights(repository: str, revision: str, prefixes: tuple[str, ...]) -> _Weights:
    """Load the tensors of a Hugging Face model whose names start with one of `prefixes`."""
    directory = Path(os.environ.get("UNSCATTER_BACKBONES") or Path.home() / ".cache/unscatter")
    local_path = directory / f"{repository.split('/')[1]}.safetensors"
    try:
        path = local_path if local_path.exists() else _download_weights(repository, revision)
        with safe_open(path, "pt") as file:
            names = [name for name in file.keys() if name.startswith(prefixes)]  # noqa: SIM118
            return {name: file.get_tensor(name).float() for name in names}
    # An interrupted download raises the errors of the hub's HTTP client, which varies by version.
    except Exception as error:
        raise ValueError(
            f"cannot download or read {repository} ({type(error).__name__}); retry, or fetch "
            f"{_FILE_NAME} of the Hugging Face model {repository} and save it as {local_path} "
            f"(UNSCATTER_BACKBONES sets another directory)"
        ) from error


def _download_weights(repository: str, revision: str) -> str:
    """Return the path in the hub's cache. A cached commit needs no network access."""
    verbosity = huggingface_hub.logging.get_verbosity()
    huggingface_hub.logging.set_verbosity_error()  # it logs a warning for each retry
    try:
        return huggingface_hub.hf_hub_download(repository, _FILE_NAME, revision=revision)
    finally:
        huggingface_hub.logging.set_verbosity(verbosity)


@cache
def load_backbone(name: str) -> Backbone:
    """Load VGG16, with its five levels' last activations, or a ResNet, with its four stages'."""
    repository, revision = _REPOSITORIES[check_choice(name, _REPOSITORIES, "backbone")]
    run, prefixes = (
        (_run_vgg, ("features",)) if name == "vgg16" else (_run_resnet, ("conv", "bn", "layer"))
    )
    weights = load_pretrained_weights(repository, revision, prefixes)

    @cache
    @torch.inference_mode(False)
    def get_device_weights(device: torch.device) -> _Weights:
        return {key: weight.to(device) for key, weight in weights.items()}

    return lambda images: run(get_device_weights(images.device), images)


def _run_vgg(weights: _Weights, images: Tensor) -> Iterator[Tensor]:
    features = _standardize_images(images)
    for level in _VGG_LEVELS:
        for index in level:
            weight, bias = (weights[f"features.{index}.{part}"] for part in ("weight", "bias"))
            features = _convolve(features, weight, bias).relu_()
        yield features
        features = functional.max_pool2d(features, 2)


def _run_resnet(weights: _Weights, images: Tensor) -> Iterator[Tensor]:
    def apply_layer(features: Tensor, convolution: str, norm: str, stride: int) -> Tensor:
        parts = "running_mean", "running_var", "weight", "bias"
        gain, shift = fold_batch_norm(*(weights[f"{norm}.{part}"] for part in parts))
        weight = weights[f"{convolution}.weight"] * gain.view(-1, 1, 1, 1)
        return _convolve(features, weight, shift, stride)

    def apply_block(features: Tensor, name: str, stride: int) -> Tensor:
        depth = 3 if f"{name}.conv3.weight" in weights else 2
        residual = features
        for index in range(1, depth + 1):
            layer_stride = stride if index == depth - 1 else 1  # the first 3 x 3 convolution
            residual = apply_layer(
                residual, f"{name}.conv{index}", f"{name}.bn{index}", layer_stride
            )
            residual = residual.relu() if index < depth else residual
        if f"{name}.downsample.0.weight" in weights:
            features = apply_layer(features, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return (features + residual).relu()

    features = functional.max_pool2d(
        apply_layer(_standardize_images(images), "conv1", "bn1", 2).relu(), 3, 2, 1
    )
    for level in range(1, 5):
        for index in itertools.count():
            if f"layer{level}.{index}.conv1.weight" not in weights:
                break
            features = apply_block(
                features, f"layer{level}.{index}", 1 + (level > 1 and index == 0)
            )
        yield features


def _standardize_images(images: Tensor) -> Tensor:
    mean, deviation = images.new_tensor(_IMAGENET_STATISTICS)[..., None, None]
    return ((images - mean) / deviation).contiguous(memory_format=torch.channels_last)


def _convolve(features: Tensor, weight: Tensor, bias: Tensor, stride: int = 1) -> Tensor:
    padding = weight.shape[-1] // 2
    return functional.conv2d(features, weight.to(features), bias.to(features), stride, padding)


@torch.inference_mode()
def compute_lpips(first: Array, second: Array) -> float:
    """Compute the VGG16 LPIPS distance of two (H, W, 1 or 3) images from 0 to 1."""
    backbone, device = load_backbone("vgg16"), choose_device()
    # cuDNN rounds float32 to 10 bits, which would make a score depend on the machine.
    dtype = torch.float64 if device.type == "cuda" else torch.float32
    weights = {name: w.to(device, dtype) for name, w in load_file(_LPIPS_WEIGHTS_PATH).items()}
    sums, counts = np.zeros((2, len(weights)))
    for tile in split_into_tiles(first.shape[:2], _LPIPS_TILE_SIZE, _LPIPS_HALO, _COARSEST_STRIDE):
        pair = torch.tensor(
            np.stack([first[tile.padded_window], second[tile.padded_window]]), dtype=dtype
        )
        for level, maps in enumerate(backbone(pair.to(device).permute(0, 3, 1, 2))):
            normalized = _normalize_channels(maps[:, :, tile.crop_slices[0], tile.crop_slices[1]])
            distances = (normalized[0] - normalized[1]).square().permute(1, 2, 0) @ weights[
                f"level{level + 1}"
            ]
            sums[level] += distances.sum().item()
            counts[level] += distances.numel()
            tile = tile.downscale(2)
    return float(np.sum(sums / counts))


def _normalize_channels(maps: Tensor) -> Tensor:
    return maps / (maps.norm(dim=1, keepdim=True) + 1e-10)
