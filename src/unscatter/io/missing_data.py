"""Conversions between the representations of missing data: NaN, no-data values and masks."""

from dataclasses import replace
from functools import partial

import numpy as np

from unscatter.core.arrays import Array
from unscatter.core.conversion import cast_to_dtype
from unscatter.io.lazy_arrays import is_lazy, map_blocks
from unscatter.io.raster import Raster


def apply_mask(raster: Raster, mask: Array) -> Raster:
    """Mark values as missing where the (H, W, 1 or C) `mask` is true."""
    if not is_lazy(mask) and not mask.any():
        return raster
    if raster.pixels.dtype.kind == "f" or (
        raster.nodata is not None and not raster.has_joint_nodata
    ):
        marker = np.nan if raster.nodata is None else raster.nodata
        return _fill_masked(raster, mask, marker)
    return replace(raster, mask=mask if raster.mask is None else raster.mask | mask)


def decode_missing(raster: Raster) -> tuple[Array, float | None]:
    """Return the `image` and `nodata` arguments with which `fill` sees the raster's gaps."""
    kind = raster.pixels.dtype.kind
    is_per_band = kind == "u" and raster.channel_count > 1 and not raster.is_nodata_joint
    if raster.mask is not None or (raster.nodata is not None and (kind == "f" or is_per_band)):
        return raster.to_float_pixels(), None
    return raster.pixels, raster.nodata


def encode_missing(raster: Raster, values: Array) -> Raster:
    """Resize `raster` to `values`, the result of an operation on `decode_missing(raster)`."""
    dtype = raster.pixels.dtype
    if values.dtype.kind != "f" or (dtype.kind == "f" and raster.nodata is None):
        return raster.with_resized_pixels(values)
    cube = values if values.ndim == 3 else values[..., None]
    # Dask tasks need the no-data rule but not the pixels.
    template = Raster(
        np.empty((0, 0), dtype),
        raster.has_alpha,
        nodata=raster.nodata,
        is_nodata_joint=raster.is_nodata_joint,
    )
    cube = cube.rechunk({2: -1}) if is_lazy(cube) else cube  # type: ignore[attr-defined]
    stored = map_blocks(partial(_cast_block, template), cube, dtype)
    mask = None if raster.mask is None else np.isnan(cube)
    if mask is not None and not is_lazy(mask) and not mask.any():
        mask = None
    return replace(raster, mask=mask).with_resized_pixels(stored.reshape(values.shape))


def reserve_nodata(raster: Raster, is_forced: bool = False) -> Raster:
    """Return an equivalent raster with no mask, in which each missing value is `nodata` or NaN.

    With `is_forced`, integers get a no-data value even if none of them is missing.
    """
    if raster.mask is None and not raster.has_joint_nodata and not is_forced:
        return raster
    is_missing, pixels = raster.find_missing(), raster.pixels
    if pixels.dtype.kind in "ui" and not is_lazy(pixels):
        limits = np.iinfo(pixels.dtype)
        for nodata in (limits.min, limits.max)[:: -1 if limits.min == 0 else 1]:
            if not ((raster.cube == nodata) & ~is_missing).any():
                unmasked = replace(raster, mask=None, nodata=nodata, is_nodata_joint=False)
                return _fill_masked(unmasked, is_missing, nodata)
    widened = pixels.astype(f"i{min(2 * pixels.dtype.itemsize, 8)}")
    nodata = np.iinfo(widened.dtype).min
    unmasked = replace(raster, pixels=widened, mask=None, nodata=nodata, is_nodata_joint=False)
    return _fill_masked(unmasked, is_missing, nodata)


def _fill_masked(raster: Raster, mask: Array, marker: float) -> Raster:
    cube = np.where(mask, raster.pixels.dtype.type(marker), raster.cube)
    return replace(raster, pixels=cube if raster.pixels.ndim == 3 else cube[..., 0])


def _cast_block(template: Raster, values: Array) -> Array:
    """Cast (H, W, C) floats to the template's dtype. Only NaN becomes its no-data value."""
    dtype, nodata, is_missing = template.pixels.dtype, template.nodata, np.isnan(values)
    if dtype.kind == "f":
        return np.where(is_missing, dtype.type(nodata), cast_to_dtype(values, dtype))
    stored = cast_to_dtype(np.where(is_missing, 0, values), dtype)
    if nodata is not None:
        step = -1 if nodata == np.iinfo(dtype).max else 1
        np.copyto(stored, dtype.type(int(nodata) + step), where=template.match_nodata(stored))
        stored[is_missing] = nodata
    return stored
