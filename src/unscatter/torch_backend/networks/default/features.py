"""The network's inputs. Values are divided by the local contrast, so their units cancel."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from unscatter.models.sample_index import MAX_SAMPLES_PER_PIXEL
from unscatter.torch_backend.networks.default.filters import average_pool, blur, upsample
from unscatter.torch_backend.networks.default.scatter import Scatter

COLOUR_CHANNELS = 3
INPUT_CHANNELS = 27
FEEDBACK_CHANNELS = 16

# An estimate's residuals at the samples are several times smaller than the contrast.
_FEEDBACK_GAIN = 3.0
_MIN_VARIANCE = 1e-14


class InputFeatures(NamedTuple):
    planes: list[Tensor]  # INPUT_CHANNELS in all
    layout: Tensor  # (B, 7, H, W)
    contrast: Tensor  # (B, 1, H, W)
    feedback_weights: Tensor  # (3, N)


def compute_input_features(
    scatter: Scatter, values: Tensor, base: Tensor, noise: Tensor
) -> InputFeatures:
    """Describe the residuals and detail of `base`, the sample layout, and the (B,) `noise`."""
    residuals, confidence = values - scatter.sample_image(base), scatter.confidence
    # Neither detail responds to a linear trend, which would dominate a smooth field.
    fine_detail = (base - blur(base, 1)) * 4
    broad_detail = (base - upsample(blur(average_pool(base), 3), scatter.shape)) * 0.5
    moments = scatter.accumulate(_multiply_rows(scatter.moment_weights, residuals))
    squares = scatter.average(_sum_squares(residuals, 0))
    variance = (squares * confidence - _sum_squares(moments[:, :COLOUR_CHANNELS], 1)).clamp(min=0)
    # A crowded pixel is presented as MAX_SAMPLES_PER_PIXEL samples with an equally precise mean.
    noise_variance = variance * (
        MAX_SAMPLES_PER_PIXEL / scatter.counts.clamp(min=MAX_SAMPLES_PER_PIXEL)
    )
    misfit = (squares - variance + noise_variance).clamp(min=0)
    energies = torch.cat([misfit, confidence, _sum_squares(fine_detail, 1)], dim=1)
    summary = upsample(_summarize_energies(average_pool(average_pool(energies))), scatter.shape, 2)
    contrast, layout = summary[:, :1], scatter.compute_layout()
    gain = 1 / contrast
    planes = [
        moments * gain,
        _pad_colours(fine_detail * gain, 1),
        _pad_colours(broad_detail * gain, 1),
        layout,
        summary[:, 1:],
        scatter.index.footprints.log().view(-1, 1, 1, 1).expand_as(gain),
        (4 * noise.view(-1, 1, 1, 1) * gain).clamp(max=30).log1p(),
        (noise_variance * gain * gain * 8).log1p(),
    ]
    feedback_weights = scatter.moment_weights * (scatter.gather_pixels(gain) * _FEEDBACK_GAIN)
    return InputFeatures(planes, layout, contrast, feedback_weights)


def compute_feedback_features(
    scatter: Scatter, residuals: Tensor, features: InputFeatures
) -> list[Tensor]:
    """Return FEEDBACK_CHANNELS planes that describe an estimate's (C, N) `residuals`."""
    moments = scatter.accumulate(_multiply_rows(features.feedback_weights, residuals))
    return [moments, features.layout]


def _multiply_rows(weights: Tensor, residuals: Tensor) -> Tensor:
    """Return the (9, N) products of each row of `weights` with each colour's residuals."""
    return (weights[:, None] * _pad_colours(residuals, 0)).flatten(0, 1)


def _pad_colours(values: Tensor, axis: int) -> Tensor:
    """Treat one channel as a colour whose two colour differences are zero."""
    padding = (0, 0) * (values.ndim - 1 - axis) + (0, COLOUR_CHANNELS - values.shape[axis])
    return functional.pad(values, padding)


def _sum_squares(values: Tensor, axis: int) -> Tensor:
    return (values * values).sum(axis, keepdim=True)


def _summarize_energies(energies: Tensor) -> Tensor:
    """From means over 4 x 4 pixels, return the contrast, the density and the relative contrast."""
    blurred = blur(energies, 5)
    misfit, density, detail = blurred[:, :1], blurred[:, 1:2], blurred[:, 2:]
    local = misfit / (density + 0.01) + detail
    # A fraction of the regional contrast lets the network continue edges into holes.
    regional = upsample(blur(average_pool(average_pool(local))), local.shape, 2)
    # Not an addition, since the ONNX optimizer removes addends below 1e-8.
    variance = (local + 0.05 * regional).clamp(min=_MIN_VARIANCE)
    relative = ((variance / regional.clamp(min=_MIN_VARIANCE)).log() * 0.3).clamp(-2, 2)
    return torch.cat([variance.sqrt(), (density + 0.01).log() * 0.5 + 0.7, relative], dim=1)
