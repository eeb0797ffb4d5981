"""The generator of SRResNet and SRGAN (Ledig et al. 2017), which upscales by four."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from unscatter.models.config import SrResNetConfig
from unscatter.torch_backend.device import choose_precision
from unscatter.torch_backend.networks.layers import (
    BatchNormLayer,
    CastingPReLU,
    Conv,
    Network,
    Residual,
    initialize_linear_map,
)


class _OutputConv(Conv):
    """Exported as a convolution along x for each kernel row, then a sum of the shifted rows.

    ONNX Runtime pads the outputs to its vector width, which wastes most of the work on 3 channels.
    """

    def forward(self, features: Tensor) -> Tensor:
        if not torch.compiler.is_exporting():
            return super().forward(features)
        size = self.kernel_size[0]
        rows = self.weight.transpose(1, 2).flatten(0, 1)[:, :, None]
        rows = torch.cat([rows, rows.new_zeros(-len(rows) % 16, *rows.shape[1:])])
        sums = torch.eye(self.out_channels * size, len(rows)).view(-1, size, len(rows), 1)
        features = functional.conv2d(features, rows, padding=(0, size // 2))
        return functional.conv2d(features, sums.transpose(1, 2), self.bias, padding=(size // 2, 0))


class SrResNet(Network):
    kind = "srresnet"

    def __init__(self, settings: SrResNetConfig) -> None:
        super().__init__(settings)
        width = settings.width
        self.stem = _initialize_as_identity(Conv(3, width, 9))
        blocks = (
            Residual(_build_normalized_conv(width), CastingPReLU(), _build_normalized_conv(width))
            for _ in range(settings.blocks)
        )
        self.body = nn.Sequential(
            CastingPReLU(), Residual(*blocks, _build_normalized_conv(width, gain=0.1))
        )
        self.doublers = nn.Sequential(*_build_upsampler(width), *_build_upsampler(width))
        self.head = _initialize_as_identity(_OutputConv(width, 3, 9))

    def forward(self, images: Tensor) -> Tensor:
        """Map (B, 3, H, W) to (B, 3, 4 H, 4 W); both from 0 to 1."""
        features = self.stem(images.to(choose_precision(self.device)))
        return self.head(self.doublers(self.body(features))).float()


def _build_normalized_conv(width: int, gain: float = 1) -> BatchNormLayer:
    return BatchNormLayer(Conv(width, width, 3), gain)


def _initialize_as_identity(layer: Conv) -> Conv:
    initialize_linear_map(layer, torch.eye(3))
    return layer


def _build_upsampler(width: int) -> list[nn.Module]:
    """Build a sub-pixel convolution, initialized free of checkerboards (Aitken et al. 2017)."""
    layer, phase = Conv(width, 4 * width, 3), _initialize_as_identity(Conv(width, width, 3))
    layer.load_state_dict({k: v.repeat_interleave(4, 0) for k, v in phase.state_dict().items()})
    return [layer, nn.PixelShuffle(2), CastingPReLU()]
