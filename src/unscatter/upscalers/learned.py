"""Upscaling with a network that was trained for a fixed factor."""

import numpy as np

from unscatter.core.arrays import Array, Shape
from unscatter.core.progress import track_progress
from unscatter.core.tiling import split_into_tiles
from unscatter.models.backend import Backend
from unscatter.models.config import UPSCALE_FACTOR
from unscatter.sampling.resample import resize

_TILE_SIZE = 256
_HALO = 40  # the published networks' receptive radius


def upscale_with_network(backend: Backend, image: Array, shape: Shape) -> Array:
    """Upscale a grey or RGB `image` in [0, 1] by `UPSCALE_FACTOR`, and resize it to `shape`."""
    height, width, channel_count = image.shape
    planes = np.broadcast_to(np.moveaxis(image, 2, 0), (1, 3, height, width)).astype(np.float32)
    result = np.empty((height * UPSCALE_FACTOR, width * UPSCALE_FACTOR, 3), np.float32)
    tiles = split_into_tiles((height, width), _TILE_SIZE, _HALO, 1)
    for tile in track_progress(tiles, "Upscaling"):
        output = np.moveaxis(backend.run("forward", planes[:, :, *tile.padded_window])[0], 0, 2)
        output_tile = tile.upscale(UPSCALE_FACTOR)
        result[output_tile.core_window] = output[output_tile.crop_slices]
    return resize(result if channel_count == 3 else result.mean(axis=2, keepdims=True), shape)
