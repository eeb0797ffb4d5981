"""The convolutional parts of the default network. They compute in their input's dtype."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from unscatter.models.config import DefaultConfig
from unscatter.torch_backend.networks.default.filters import pad_to_even
from unscatter.torch_backend.networks.layers import Conv, UpConv

_CHANNEL_ALIGNMENT = 16  # of the vectorized convolution kernels


class InputConv(Conv):
    """A convolution of a list of planes, which it concatenates and pads to an aligned width."""

    def convolve_planes(self, planes: list[Tensor], dtype: torch.dtype) -> Tensor:
        padding = -self.in_channels % _CHANNEL_ALIGNMENT
        features = _concatenate_with_zeros(planes, padding).to(
            dtype, memory_format=torch.channels_last
        )
        weight = _concatenate_with_zeros([self.weight], padding)
        return self.apply_weights(features, weight, self.bias)


def _concatenate_with_zeros(parts: list[Tensor], zero_count: int) -> Tensor:
    """Not `pad`, since ONNX Runtime mistakes a padded weight for a convolution's padded input."""
    zeros = parts[0].new_zeros(len(parts[0]), zero_count, *parts[0].shape[2:])
    return torch.cat([*parts, zeros] if zero_count else parts, dim=1)


class GatedBlock(nn.Module):
    """A residual block with a product, which weighting values by sample positions requires."""

    def __init__(self, width: int, gate_kernel_size: int) -> None:
        super().__init__()
        self.value = Conv(width, width, 3)
        self.gate = Conv(width, width, gate_kernel_size)
        self.mix = Conv(width, width, 1)

    def forward(self, features: Tensor) -> Tensor:
        # With a bounded gate, activations grow at most linearly with the input.
        return features + self.mix(self.value(features) * functional.hardtanh(self.gate(features)))


class UNet(nn.Module):
    """One level of a U-Net, which contains the coarser levels."""

    def __init__(self, config: DefaultConfig, level: int = 0) -> None:
        super().__init__()
        width, depth = config.widths[level], config.depths[level]
        blocks = [GatedBlock(width, config.gate_kernel_size) for _ in range(depth)]
        self.before = nn.Sequential(*blocks[: depth // 2])
        self.after = nn.Sequential(*blocks[depth // 2 :])
        self.inner = UNet(config, level + 1) if level + 1 < len(config.widths) else None
        if self.inner is not None:
            self.down = Conv(width, config.widths[level + 1], 2, stride=2)
            self.up = UpConv(config.widths[level + 1], width)

    def forward(self, features: Tensor) -> Tensor:
        features = self.before(features)
        if self.inner is not None:
            height, width = features.shape[2:]
            coarse = self.inner(self.down(pad_to_even(features, "constant")))
            features = features + self.up(coarse)[..., :height, :width]
        return self.after(features)
