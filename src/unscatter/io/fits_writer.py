"""Writing FITS images through astropy."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from unscatter.core.arrays import Array, Shape
from unscatter.io import fits_wcs
from unscatter.io.errors import import_optional
from unscatter.io.fits_reader import STORAGE_KEYS, FitsHeader, is_image_hdu, open_fits, read_hdu
from unscatter.io.georeference import CELESTIAL
from unscatter.io.metadata import Metadata, list_lost_metadata
from unscatter.io.raster import Raster

_MISSING_FITS_DTYPES = {"bool": "uint8", "float16": "float32"}


def write_fits(path: Path, raster: Raster) -> list[str]:
    fits = import_optional("astropy.io.fits", "fits")
    if not isinstance(raster.header, FitsHeader):
        hdu, stored = _create_hdu(raster)
        hdu.writeto(path, output_verify="silentfix+ignore")
        return list_lost_metadata(raster, stored)
    with open_fits(raster.header.path) as source:
        hdus = [_update_hdu(source, index, raster) for index in range(len(source))]
        fits.HDUList(hdus).writeto(path, output_verify="silentfix+ignore")
    return []


def _update_hdu(source: Any, index: int, raster: Raster) -> Any:
    """Return the output's HDU `index`. Images on the input's grid are resized along with it."""
    from astropy.io import fits

    hdu, old_shape = source[index], source[raster.header.hdu_index].shape[-2:]
    new_shape = raster.pixels.shape[:2]
    if index == raster.header.hdu_index:
        content = raster
    elif index == raster.header.mask_index:
        content = Raster(raster.find_missing())
    elif is_image_hdu(hdu) and hdu.shape[-2:] == old_shape != new_shape:
        content = _resize_nearest(read_hdu(hdu), new_shape)
    elif isinstance(hdu, fits.CompImageHDU):  # compressing floats again would quantize them again
        content = read_hdu(hdu)
    else:
        return hdu
    header = hdu.header.copy()
    for key in STORAGE_KEYS:
        header.remove(key, ignore_missing=True)
    scale_y, scale_x = np.divide(content.pixels.shape[:2], hdu.shape[-2:]).tolist()
    fits_wcs.rescale_header(header, scale_x, scale_y)
    data = _arrange_data(content, hdu.shape[:-2])
    return _set_blank((fits.ImageHDU if index else fits.PrimaryHDU)(data, header), content)


def _resize_nearest(raster: Raster, shape: Shape) -> Raster:
    rows, columns = (
        (2 * np.arange(new) + 1) * old // (2 * new)
        for old, new in zip(raster.pixels.shape[:2], shape, strict=True)
    )
    return raster.with_resized_pixels(raster.pixels[np.ix_(rows, columns)])


def _arrange_data(raster: Raster, layer_shape: tuple[int, ...]) -> Array:
    """Return (*layer_shape, H, W) values in a dtype of FITS, with NaN for missing floats."""
    if raster.pixels.dtype.kind == "f":
        raster = replace(raster, pixels=raster.to_float_pixels())
    data = np.moveaxis(raster.cube, 2, 0).reshape(*layer_shape, *raster.pixels.shape[:2])
    return data.astype(_MISSING_FITS_DTYPES.get(data.dtype.name, data.dtype), copy=False)


def _set_blank(hdu: Any, raster: Raster) -> Any:
    if raster.nodata is not None and raster.pixels.dtype.kind in "ui":
        hdu.header["BLANK"] = int(raster.nodata) - hdu.header.get("BZERO", 0)
    return hdu


def _create_hdu(raster: Raster) -> tuple[Any, set[Metadata]]:
    """Return the primary HDU of a raster from another format, and the metadata that it stores."""
    from astropy.io import fits

    layer_shape = tuple(each.size for each in raster.dimensions) or raster.pixels.shape[2:]
    data, cards = _arrange_data(raster, layer_shape), {}
    stored = {Metadata.MISSING, Metadata.TRANSFORM, Metadata.DIMENSIONS, Metadata.DIMENSION_VALUES}
    if (georeference := raster.georeference) and georeference.affine is not None:
        data, affine = fits_wcs.orient_for_display(data, georeference)
        cards = fits_wcs.make_linear_cards(affine)
        if georeference.crs == CELESTIAL:
            cards = fits_wcs.make_celestial_cards(affine, data.shape[-1])
            stored.add(Metadata.CRS)
    if layer_shape and (cards or raster.dimensions):  # an omitted CDi_i would be 0
        cards = {f"CD{axis}_{axis}": 1.0 for axis in range(1, data.ndim + 1)} | cards
    for axis, dimension in enumerate(raster.dimensions[::-1], 3):
        cards |= fits_wcs.make_dimension_cards(dimension, axis)
        if dimension.values is not None and f"CRVAL{axis}" not in cards:
            stored.discard(Metadata.DIMENSION_VALUES)
    if not any(key.startswith("CRVAL") for key in cards):
        cards = {key: value for key, value in cards.items() if not key.startswith("CD")}
    names = set(raster.labels[2:])
    name = raster.name or (names.pop() if len(names) == 1 else None)
    if _is_card_text(name):
        cards["BTYPE"] = name
        stored |= {Metadata.NAME, Metadata.CHANNEL_NAMES} if not raster.name else {Metadata.NAME}
    if _is_card_text(raster.common_unit):
        cards["BUNIT"] = raster.common_unit
        stored.add(Metadata.UNIT)

    return _set_blank(fits.PrimaryHDU(data, fits.Header(cards)), raster), stored


def _is_card_text(text: str | None) -> bool:
    return bool(text and re.fullmatch(r"[ -~]+", text))
