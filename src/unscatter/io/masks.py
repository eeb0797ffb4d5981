"""Files that select pixels of an image: masks, lists of pixels, and regions."""

from pathlib import Path

import numpy as np

from unscatter.core.arrays import Array
from unscatter.io.fits_reader import FitsHeader
from unscatter.io.georeference import Georeference
from unscatter.io.images import is_image_path, read_raster
from unscatter.io.raster import Raster

_REGION_NAMES = ("hull", "enclosed")


def read_mask(
    path: Path | None, georeference: Georeference | None = None, lazily: bool = False
) -> Array | None:
    """Return an (H, W) array that is non-zero at the selected pixels.

    If both the mask and the image are georeferenced, the mask's axes follow `georeference`.
    """
    if path is None:
        return None
    raster = read_raster(path, lazily=lazily)
    if raster.georeference is None and not lazily:
        raster = raster.expand_colour_table()
    if isinstance(raster.header, FitsHeader) and raster.pixels.dtype.kind in "ui":
        mask = (raster.cube != 0).any(axis=2)  # data-quality flags: any set bit selects a pixel
    else:
        mask = _select_visible(raster.cube) if raster.has_alpha else _select_valid(raster)
    return _align_axes(mask, raster.georeference, georeference)


def read_frame_masks(path: Path | None, georeference: Georeference | None) -> Array | None:
    """Return (H, W, T) masks for a stack, and otherwise one (H, W) mask for all frames."""
    if path is None:
        return None
    raster = read_raster(path)
    is_plain_array = path.suffix.lower() == ".npy" or raster.georeference is not None
    if raster.channel_count == 1 or not (raster.is_stack or is_plain_array):
        return read_mask(path, georeference)
    return _align_axes(_zero_missing(raster), raster.georeference, georeference)


def read_points(path: Path | None) -> Array | None:
    if path is None:
        return None
    from unscatter.io.tables import read_positions  # pandas is slow to import

    return read_positions(path)


def read_region(region: str | None, georeference: Georeference | None = None) -> str | Array | None:
    if region is None or region in _REGION_NAMES:
        return region
    path = Path(region)
    return read_mask(path, georeference) if is_image_path(path) else read_points(path)


def _select_visible(pixels: Array) -> Array:
    """Select the colour on a black background; if there is none, the opaque part of a layer."""
    colour, alpha = pixels[..., :-1].max(axis=2), pixels[..., -1]
    visible_colour = np.where(alpha > 0, colour, 0)
    has_black_background = ((alpha == alpha.max()) & (colour == 0)).any() and visible_colour.any()
    return visible_colour if has_black_background or alpha.all() else alpha


def _select_valid(raster: Raster) -> Array:
    return _zero_missing(raster).max(axis=2)


def _zero_missing(raster: Raster) -> Array:
    """Missing values select nothing, unless the only other value is 0."""
    valid_values = np.where(raster.find_missing(), 0, raster.cube)
    return valid_values if valid_values.any() else raster.cube


def _align_axes(mask: Array, source: Georeference | None, target: Georeference | None) -> Array:
    if source is None or target is None or source.affine is None or target.affine is None:
        return mask
    is_x_reversed, is_y_reversed = np.diag(source.affine) * np.diag(target.affine) < 0
    return mask[:: -1 if is_y_reversed else 1, :: -1 if is_x_reversed else 1]
