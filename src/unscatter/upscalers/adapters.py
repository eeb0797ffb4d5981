"""Adapt upscalers of one plane or RGB image from 0 to 1 to any channel count and value range."""

from collections.abc import Callable

import numpy as np

from unscatter.core.arrays import Array, Shape
from unscatter.core.progress import track_progress
from unscatter.reconstruction.channels import group_channels
from unscatter.reconstruction.normalization import RangeScaler
from unscatter.sampling.resample import resize
from unscatter.upscalers.back_projection import upscale_back_projection

Upscaler = Callable[[Array, Shape], Array]

_MAX_SCALE = 4  # the methods add no detail at larger scales
_LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114])


def upscale_channel_groups(upscaler: Upscaler, channels: str, image: Array, shape: Shape) -> Array:
    """Normalize an (H, W, C) image, and upscale each RGB triple or single channel separately."""
    height, width, channel_count = image.shape
    if shape[0] <= height and shape[1] <= width:
        return resize(image, shape)
    scaler = RangeScaler.fit(image)
    normalized = scaler.transform(image)
    working_shape = min(shape[0], _MAX_SCALE * height), min(shape[1], _MAX_SCALE * width)
    groups = group_channels(normalized.reshape(-1, channel_count).T, channels)
    steps = track_progress(groups, "Upscaling")
    result = np.dstack([upscaler(normalized[..., group], working_shape) for group in steps])
    return scaler.inverse_transform(result if working_shape == shape else resize(result, shape))


def upscale_luminance(plane_upscaler: Upscaler, image: Array, shape: Shape) -> Array:
    """Apply `plane_upscaler` to the luma, as the papers do, and back-project the chroma."""
    if image.shape[2] == 1:
        return plane_upscaler(image[..., 0], shape)[..., None]
    luma = image @ _LUMA_WEIGHTS
    chroma = upscale_back_projection(image - luma[..., None], shape)
    return chroma + plane_upscaler(luma, shape)[..., None]
