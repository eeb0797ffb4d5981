"""Reading FITS images through astropy. Rows keep the file's order."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from unscatter.core.arrays import Array
from unscatter.core.validation import check_image_size
from unscatter.io.errors import choose_dataset, import_optional
from unscatter.io.fits_wcs import WCS_KEY, read_dimensions, read_linear_georeference
from unscatter.io.missing_data import apply_mask
from unscatter.io.raster import Raster, squeeze_channels

STORAGE_KEYS = ("BSCALE", "BZERO", "BLANK", "CHECKSUM", "DATASUM", "DATAMIN", "DATAMAX")

_STRUCTURAL_KEY = re.compile(
    r"SIMPLE|XTENSION|BITPIX|NAXIS\d*|EXTEND|[PG]COUNT|EXT(NAME|VER)|NEXTEND|INHERIT|B(UNIT|TYPE)"
    r"|COMMENT|HISTORY|(DATA|TRIM|BIAS)SEC|.*PIX.*|"
)


@dataclass(frozen=True)
class FitsHeader:
    """Locates the source of a raster, whose HDUs are copied to a FITS output."""

    path: Path
    hdu_index: int
    mask_index: int | None  # of the MASK extension that astropy's CCDData writes


@contextmanager
def open_fits(path: Path) -> Iterator[Any]:
    fits = import_optional("astropy.io.fits", "fits")
    # astropy's own scaling would convert integers with a BLANK to floats.
    with (
        warnings.catch_warnings(action="ignore"),  # old headers violate many rules harmlessly
        fits.open(path, memmap=False, do_not_scale_image_data=True) as hdus,
    ):
        yield hdus


def read_fits(path: Path, dataset: str | None, lazily: bool) -> Raster:
    with open_fits(path) as hdus:
        index = _choose_hdu(hdus, dataset)
        raster, header = read_hdu(hdus[index]), hdus[index].header
        mask_index = _find_mask_hdu(hdus, index)
        if mask_index is not None:
            raster = apply_mask(raster, read_hdu(hdus[mask_index]).cube != 0)
        georeference = read_linear_georeference(header)
        has_wcs = georeference is None and any(WCS_KEY.fullmatch(key) for key in header)
        others = [
            hdu.name or str(position)
            for position, hdu in enumerate(hdus)
            if hdu.size and position not in (index, mask_index)
        ]
        return replace(
            raster,
            georeference=georeference,
            dimensions=read_dimensions(header, hdus[index].shape[:-2]),
            name=str(header.get("BTYPE", "")) or None,
            attributes=_get_attributes(hdus[0].header) | _get_attributes(header),
            header=FitsHeader(path.absolute(), index, mask_index),
            header_contents=(
                *(["world coordinates (WCS)"] if has_wcs else []),
                *([f"other HDUs ({', '.join(others)})"] if others else []),
            ),
        )


def is_image_hdu(hdu: Any) -> bool:
    return hdu.is_image and len(hdu.shape) >= 2 and min(hdu.shape) > 0


def read_hdu(hdu: Any) -> Raster:
    """Return an image HDU's values, no-data value and units."""
    *layer_shape, height, width = hdu.shape
    check_image_size((height, width, *layer_shape))
    header = hdu.header.copy()
    try:
        stored = hdu.data.reshape(-1, height, width)
    except (TypeError, ValueError) as error:
        raise ValueError(f"its image is truncated or damaged ({error})") from error
    cube, nodata = _unpack_values(stored, header)
    units = (str(header["BUNIT"]),) * len(cube) if header.get("BUNIT") else ()
    return Raster(squeeze_channels(np.moveaxis(cube, 0, 2)), nodata=nodata, units=units)


def _choose_hdu(hdus: Any, dataset: str | None) -> int:
    """Select by index, EXTNAME or "EXTNAME,EXTVER". By convention, the first image is the data."""
    indices = [index for index, hdu in enumerate(hdus) if is_image_hdu(hdu)]
    requested = dataset and re.sub(r"\s*,\s*", ",", dataset.strip())
    for index in indices:
        full_name = f"{hdus[index].name},{hdus[index].ver}"
        if requested is None or requested.upper() in (str(index), full_name.upper()):
            return index
    names = [hdus[index].name for index in indices]
    labels = {
        name if names.count(name) == 1 and name else str(index): index
        for name, index in zip(names, indices, strict=True)
    }
    return labels[choose_dataset(list(labels), requested, "image")]


def _find_mask_hdu(hdus: Any, index: int) -> int | None:
    """Wider integers in a MASK extension are bit planes, many of which mark valid pixels."""
    if index != 0 or "MASK" not in hdus or not is_image_hdu(mask := hdus["MASK"]):
        return None
    is_boolean = mask.header["BITPIX"] == 8 and mask.shape == hdus[0].shape
    return hdus.index_of("MASK") if is_boolean else None


def _get_attributes(header: Any) -> dict[str, Any]:
    return {
        key: value
        for key, value in header.items()
        if isinstance(value, str | int | float)
        and not (key in STORAGE_KEYS or _STRUCTURAL_KEY.fullmatch(key) or WCS_KEY.fullmatch(key))
    }


def _unpack_values(stored: Array, header: Any) -> tuple[Array, int | None]:
    """Apply BSCALE and BZERO, and return the values with the integer that BLANK becomes."""
    stored = stored.astype(stored.dtype.newbyteorder("="))
    scale, zero = header.get("BSCALE", 1), header.get("BZERO", 0)
    blank = header.get("BLANK") if stored.dtype.kind != "f" else None
    if (scale, zero) == (1, 0):
        return stored, blank
    if scale == 1 and stored.dtype.kind != "f":
        # An offset of half the range is FITS's convention for the other signedness.
        dtype = np.dtype(f"{'u' if stored.dtype.kind == 'i' else 'i'}{stored.itemsize}")
        if zero == np.iinfo(dtype).min - np.iinfo(stored.dtype).min:
            return stored.view(dtype) + int(zero), None if blank is None else blank + int(zero)
    return np.where(stored == blank, np.nan, stored.astype(float) * scale + zero), None
