"""TIFF's photometric conventions: palettes, MinIsWhite, low bit depths and associated alpha."""

from dataclasses import replace
from typing import Any

import numpy as np
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from unscatter.core.arrays import Array
from unscatter.core.conversion import cast_to_dtype
from unscatter.io.image_codecs import is_grey_ramp
from unscatter.io.lazy_arrays import map_blocks
from unscatter.io.raster import Raster


def apply_photometric(raster: Raster, file: Any, page: Any, is_geospatial: bool) -> Raster:
    """Interpret the stored values of `raster` as the tags of the tifffile `page` specify."""
    if page.photometric == PHOTOMETRIC.SEPARATED:
        raise ValueError("it is a CMYK image; save it as RGB")
    raster = replace(raster, colour_profile=page.iccprofile)
    if page.photometric == PHOTOMETRIC.PALETTE:
        # ImageJ's palette is a lookup table for displaying measured values.
        return raster if file.is_imagej else _attach_colour_table(raster, page)
    # These programs store measurements, and use the photometric tag only for display.
    is_measured = is_geospatial or file.is_imagej or file.is_ome
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        # tifffile labels every boolean array as MinIsWhite.
        is_boolean_array = page.dtype == bool and file.is_shaped
        raster = _apply_min_is_white(raster, page, is_measured or is_boolean_array)
    if page.bitspersample in range(2, 8) and page.dtype == np.uint8 and not is_measured:
        levels = raster.pixels * (255 / (2**page.bitspersample - 1))
        raster = replace(raster, pixels=np.rint(levels).astype(np.uint8))
    return raster if raster.is_stack else _apply_alpha(raster, page)


def _attach_colour_table(raster: Raster, page: Any) -> Raster:
    colours = np.asarray(page.colormap).T
    colours = colours >> 8 if colours.max() > 255 else colours  # some writers store 8 bits
    table = np.column_stack([colours, np.full(len(colours), 255)]).astype(np.uint8)
    if is_grey_ramp(table):
        return raster
    pixels = raster.pixels.astype(np.uint8) if page.dtype == bool else raster.pixels
    if raster.is_stack:
        return replace(raster, is_categorical=True, header_contents=("colour table",))
    return replace(raster, pixels=pixels, colour_table=table, is_categorical=True)


def _apply_min_is_white(raster: Raster, page: Any, keeps_values: bool) -> Raster:
    if keeps_values or page.dtype.kind not in "bu":
        return replace(raster, is_min_white=True)
    if page.dtype == bool:
        return replace(raster, pixels=~raster.pixels)
    inverted = 2**page.bitspersample - 1 - raster.pixels
    if page.extrasamples and not raster.is_stack:
        inverted = np.concatenate([inverted[..., :1], raster.pixels[..., 1:]], axis=2)
    return replace(raster, pixels=inverted)


def _apply_alpha(raster: Raster, page: Any) -> Raster:
    last_sample = page.extrasamples[-1] if page.extrasamples else None
    if last_sample == EXTRASAMPLE.ASSOCALPHA:
        pixels = map_blocks(_unpremultiply, raster.pixels, raster.pixels.dtype)
        return replace(raster, pixels=pixels, has_alpha=True)
    return replace(raster, has_alpha=last_sample == EXTRASAMPLE.UNASSALPHA)


def _unpremultiply(pixels: Array) -> Array:
    opaque = 1 if pixels.dtype.kind == "f" else np.iinfo(pixels.dtype).max
    values = pixels.astype(np.result_type(pixels.dtype, np.float32))
    opacity = values[..., -1:] / opaque
    np.divide(values[..., :-1], opacity, out=values[..., :-1], where=opacity > 0)
    return cast_to_dtype(values, pixels.dtype)
