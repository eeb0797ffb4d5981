"""Shared layers, which store float32 weights and compute in their input's dtype."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional


class Conv(nn.Conv2d):
    def __init__(self, in_channels: int, out_channels: int, size: int, stride: int = 1) -> None:
        super().__init__(in_channels, out_channels, size, stride, padding=(size - 1) // 2)

    def forward(self, features: Tensor) -> Tensor:
        return self.apply_weights(features, self.weight, self.bias)

    def apply_weights(self, features: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return functional.conv2d(
            features, *_cast_weights(features, weight, bias), self.stride, self.padding
        )


class UpConv(nn.ConvTranspose2d):
    """Doubles the resolution."""

    def __init__(self, in_channels: int, out_channels: int, size: int = 2) -> None:
        super().__init__(in_channels, out_channels, size, stride=2)

    def forward(self, features: Tensor) -> Tensor:  # type: ignore[override]
        return self.apply_weights(features, self.weight, self.bias)

    def apply_weights(self, features: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        padding = self.kernel_size[0] // 2 - 1
        return functional.conv_transpose2d(
            features, *_cast_weights(features, weight, bias), 2, padding
        )


class Linear(nn.Linear):
    def forward(self, features: Tensor) -> Tensor:
        return self.apply_weights(features, self.weight, self.bias)

    def apply_weights(self, features: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return functional.linear(features, *_cast_weights(features, weight, bias))


class CastingPReLU(nn.PReLU):
    def forward(self, features: Tensor) -> Tensor:
        return functional.prelu(features, self.weight.to(features.dtype))


class BatchNormLayer(nn.Module):
    """A layer, then batch normalization. With fixed statistics the two are folded into one."""

    mean: Tensor
    variance: Tensor

    def __init__(self, layer: Conv | UpConv | Linear, gain: float = 1) -> None:
        super().__init__()
        self.layer = layer
        self._output_axis = int(isinstance(layer, UpConv))
        width = layer.weight.shape[self._output_axis]
        self.gain = nn.Parameter(torch.full((width,), float(gain)))
        self.shift = nn.Parameter(torch.zeros(width))
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("variance", torch.ones(width))

    def forward(self, features: Tensor) -> Tensor:
        return self.apply_normalization(
            self.layer.apply_weights(features, *self.get_folded_weights())
        )

    def get_folded_weights(self) -> tuple[Tensor, Tensor | None]:
        """Return the weight and bias to apply before `apply_normalization`."""
        weight, bias = self.layer.weight, self.layer.bias
        if self.training or bias is None:
            return weight, bias
        gain, shift = fold_batch_norm(self.mean - bias, self.variance, self.gain, self.shift)
        return weight * gain.view(-1, *[1] * (weight.ndim - 1 - self._output_axis)), shift

    def apply_normalization(self, outputs: Tensor) -> Tensor:
        if not self.training:
            return outputs
        rows = outputs.flatten(0, -2) if isinstance(self.layer, Linear) else outputs
        statistics = self.mean, self.variance, self.gain, self.shift
        return functional.batch_norm(rows, *statistics, training=True).view(outputs.shape)


class Residual(nn.Sequential):
    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)


def fold_batch_norm(
    mean: Tensor, variance: Tensor, gain: Tensor, shift: Tensor
) -> tuple[Tensor, Tensor]:
    """Express batch normalization as a scale and an offset for each channel."""
    factor = gain * (variance + 1e-5).rsqrt()
    return factor, shift - mean * factor


@torch.no_grad()
def initialize_linear_map(layer: Conv | Linear, matrix: Tensor) -> None:
    """Initialize a layer's first outputs to `matrix` times its first inputs."""
    output_count, input_count = matrix.shape
    layer.weight[:output_count] = 0
    taps = (
        layer.weight
        if isinstance(layer, Linear)
        else layer.weight.flatten(2)[..., layer.weight[0, 0].numel() // 2]
    )
    taps[:output_count, :input_count] = matrix
    if layer.bias is not None:
        layer.bias[:output_count] = 0


def _cast_weights(
    features: Tensor, weight: Tensor, bias: Tensor | None
) -> tuple[Tensor, Tensor | None]:
    return weight.to(features.dtype), None if bias is None else bias.to(features.dtype)


class Network(nn.Module):
    """The base class of the networks that a model file can contain."""

    kind: ClassVar[str]  # its name in model files

    def __init__(self, settings: Any) -> None:
        super().__init__()
        self.settings = settings

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def move_to(self, device: torch.device) -> None:
        self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
