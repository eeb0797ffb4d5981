"""Published conventions for converting an (H, W, C) image before it is scored."""

import numpy as np

from unscatter.core.arrays import Array

_BT601_WEIGHTS = np.array([0.299, 0.587, 0.114])
_RGB2GRAY_WEIGHTS = np.array([0.298936021293775, 0.587043074451121, 0.114020904255103])


def convert_colour(image: Array, colour: str, data_range: float) -> Array:
    """Convert a greyscale or RGB image to "luma" or "grey". With "all", return any image as is."""
    if colour == "all":
        return image
    rgb = np.broadcast_to(image, (*image.shape[:2], 3))
    if colour == "luma":
        return (rgb @ _BT601_WEIGHTS[:, None] * 219 + 16 * data_range) / 255
    grey = rgb @ _RGB2GRAY_WEIGHTS[:, None]
    return np.rint(grey) if image.dtype.kind in "ui" else grey


def downsample_to_viewing_size(image: Array) -> Array:
    """Box-filter to a shorter side near 256 pixels, as the MATLAB code of SSIM and FSIM does."""
    factor = max(int(min(image.shape[:2]) / 256 + 0.5), 1)
    height, width = (-(-size // factor) for size in image.shape[:2])
    padding = ((factor - 1) // 2, factor)
    padded = np.pad(image, [padding, padding, (0, 0)])[: height * factor, : width * factor]
    return padded.reshape(height, factor, width, factor, -1).mean(axis=(1, 3))
