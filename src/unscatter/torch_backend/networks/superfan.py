"""Super-FAN's generator, and the face alignment network that is trained with it."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from unscatter.core.arrays import Array
from unscatter.models.config import UPSCALE_FACTOR, SuperFanConfig
from unscatter.torch_backend.device import choose_precision
from unscatter.torch_backend.networks.layers import BatchNormLayer, Conv, Network, Residual, UpConv

LANDMARK_COUNT = 68

_SIGMA = 1.25  # in heatmap pixels
_HOURGLASS_LEVEL_COUNT = 4


def landmarks_to_heatmaps(landmarks: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Render (B, N, 2) landmarks, in image pixels, as unit Gaussians at half the resolution."""
    return (_compute_squared_distances((landmarks + 0.5) / 2 - 0.5, shape) / (-2 * _SIGMA**2)).exp()


def heatmaps_to_landmarks(heatmaps: Tensor) -> Tensor:
    """Return the centroid of each heatmap's peak, in image pixels."""
    grid = _make_pixel_grid(heatmaps.shape, heatmaps.device).flatten(0, 1)
    maxima, peaks = heatmaps.flatten(2).max(dim=2, keepdim=True)
    is_near = _compute_squared_distances(grid[peaks[..., 0]], heatmaps.shape).flatten(2) <= 9
    weights = ((heatmaps.flatten(2) - maxima / 10).clamp(min=0) + 1e-9) * is_near
    return (weights @ grid / weights.sum(dim=2, keepdim=True) + 0.5) * 2 - 0.5


def _compute_squared_distances(points: Tensor, shape: tuple[int, ...]) -> Tensor:
    return (_make_pixel_grid(shape, points.device) - points[:, :, None, None]).square().sum(dim=-1)


def _make_pixel_grid(shape: tuple[int, ...], device: torch.device) -> Tensor:
    y, x = (torch.arange(length, dtype=torch.float32, device=device) for length in shape[-2:])
    return torch.stack(torch.meshgrid(x, y, indexing="xy"), dim=-1)


class MultiScaleBlock(nn.Module):
    """FAN's residual block: three sequential convolutions whose outputs are concatenated."""

    def __init__(self, width: int) -> None:
        super().__init__()
        sizes = (width, width // 2), (width // 2, width // 4), (width // 4, width // 4)
        self.layers = nn.ModuleList(BatchNormLayer(Conv(*size, 3)) for size in sizes)

    def forward(self, features: Tensor) -> Tensor:
        outputs = [features]
        for layer in self.layers:
            outputs.append(layer(outputs[-1].relu()))
        return features + torch.cat(outputs[1:], dim=1)


class Hourglass(nn.Module):
    def __init__(self, width: int, levels: int) -> None:
        super().__init__()
        self.skip = MultiScaleBlock(width)
        inner = Hourglass(width, levels - 1) if levels > 1 else MultiScaleBlock(width)
        pool = nn.AvgPool2d(2, ceil_mode=True)
        self.coarse = nn.Sequential(pool, MultiScaleBlock(width), inner, MultiScaleBlock(width))

    def forward(self, features: Tensor) -> Tensor:
        coarse = functional.interpolate(self.coarse(features), features.shape[2:])
        return self.skip(features) + coarse / 2


class FaceAlignmentNetwork(nn.Module):
    """FAN: stacked hourglasses that predict a heatmap for each landmark."""

    def __init__(self, width: int, stacks: int) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            BatchNormLayer(Conv(3, width, 6, stride=2)), MultiScaleBlock(width)
        )
        self.hourglasses = nn.ModuleList(
            Hourglass(width, _HOURGLASS_LEVEL_COUNT) for _ in range(stacks)
        )
        self.heads = nn.ModuleList(Conv(width, LANDMARK_COUNT, 1) for _ in range(stacks))
        self.returns = nn.ModuleList(Conv(LANDMARK_COUNT, width, 1) for _ in range(stacks - 1))
        for parameter in self.heads.parameters():
            nn.init.zeros_(parameter)

    def forward(self, faces: Tensor) -> list[Tensor]:
        """Return each stack's (B, 68, H / 2, W / 2) heatmaps; the last are the most accurate."""
        features = self.stem(faces * 4 - 2)
        heatmaps: list[Tensor] = []
        for stack, (hourglass, head) in enumerate(zip(self.hourglasses, self.heads, strict=True)):
            if stack:
                features = features + self.returns[stack - 1](heatmaps[-1])
            features = hourglass(features)
            heatmaps.append(head(features.relu()))
        return [maps.float() for maps in heatmaps]


class SuperFan(Network):
    kind = "superfan"

    def __init__(self, settings: SuperFanConfig) -> None:
        super().__init__(settings)
        width = settings.width
        coarse, middle, fine = settings.blocks
        self.body = nn.Sequential(
            Conv(3, width, 3),
            nn.ReLU(),
            *_build_residual_blocks(width, coarse),
            *_build_upsampler(width),
            *_build_residual_blocks(width, middle),
            *_build_upsampler(width),
            *_build_residual_blocks(width, fine),
        )
        self.head = Conv(width, 3, 3)
        self.aligner = FaceAlignmentNetwork(settings.aligner_width, settings.stacks)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)

    def forward(self, faces: Tensor) -> Tensor:
        """Map (B, 3, H, W) to (B, 3, 4 H, 4 W); both from 0 to 1."""
        detail = self.head(self.body((faces * 2 - 1).to(choose_precision(self.device))))
        return functional.interpolate(faces, scale_factor=UPSCALE_FACTOR, mode="bicubic") + detail

    def predict_heatmaps(self, faces: Tensor) -> list[Tensor]:
        return self.aligner(faces.to(choose_precision(self.device)))

    @torch.inference_mode()
    def predict_landmarks(self, face: Array) -> Array:
        """Predict the (68, 2) landmarks of an (H, W, 1 or 3) face from 0 to 1."""
        pixels = torch.tensor(face, dtype=torch.float32, device=self.device).expand(1, -1, -1, 3)
        heatmaps = self.predict_heatmaps(pixels.permute(0, 3, 1, 2))[-1]
        return heatmaps_to_landmarks(heatmaps)[0].cpu().double().numpy()


def _build_residual_blocks(width: int, count: int) -> list[nn.Module]:
    return [
        Residual(
            BatchNormLayer(Conv(width, width, 3)), nn.ReLU(), BatchNormLayer(Conv(width, width, 3))
        )
        for _ in range(count)
    ]


def _build_upsampler(width: int) -> list[nn.Module]:
    return [BatchNormLayer(UpConv(width, width, 4)), nn.ReLU()]
