"""Writing GeoTIFF through GDAL."""

import itertools
from base64 import b64encode
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from unscatter.io.gdal_output import create_geotiff
from unscatter.io.gdal_reader import GdalHeader
from unscatter.io.gdal_tags import format_band_names, format_band_tags, format_dataset_tags
from unscatter.io.georeference import CELESTIAL, Georeference, parse_crs
from unscatter.io.lazy_arrays import CHUNK_SIZE, is_lazy
from unscatter.io.metadata import Metadata, list_lost_metadata
from unscatter.io.missing_data import reserve_nodata
from unscatter.io.raster import Raster

_MISSING_GDAL_DTYPES = {"bool": "uint8", "float16": "float32"}


def write_geotiff(path: Path, raster: Raster) -> list[str]:
    """Write the channels as bands; Dask arrays are computed one tile at a time."""
    if raster.mask is not None and not _has_dataset_mask(raster):
        raster = reserve_nodata(raster)
    with create_geotiff(path, _make_profile(raster)) as (dataset, should_stop):
        _write_metadata(dataset, raster)
        _write_pixels(dataset, raster, should_stop)
    return list_lost_metadata(raster, _get_stored_metadata(raster))


def _has_dataset_mask(raster: Raster) -> bool:
    """Return whether the mask is equal in all bands, as a GeoTIFF's mask must be."""
    assert raster.mask is not None
    return raster.mask.shape[2] == 1 or bool((raster.mask == raster.mask[..., :1]).all())


def _get_stored_metadata(raster: Raster) -> set[Metadata]:
    stored = set(Metadata) - {Metadata.HEADER}
    if raster.georeference and raster.georeference.crs == CELESTIAL:
        stored.remove(Metadata.CRS)
    if not _has_colour_table(raster):
        stored.remove(Metadata.COLOUR_TABLE)
    return stored


def _has_colour_table(raster: Raster) -> bool:
    return raster.colour_table is not None and raster.pixels.dtype in (np.uint8, np.uint16)


def _make_profile(raster: Raster) -> dict[str, Any]:
    height, width, band_count = raster.cube.shape
    dtype = raster.pixels.dtype
    profile = {
        "width": width,
        "height": height,
        "count": band_count,
        "dtype": _MISSING_GDAL_DTYPES.get(dtype.name, dtype.name),
        "nodata": raster.nodata,
        "photometric": _choose_photometric(raster),
        "bigtiff": "IF_SAFER",
    }
    if raster.nodata is None and dtype.kind == "f" and np.isnan(raster.pixels).any():
        profile["nodata"] = np.nan
    if dtype.kind == "b":
        profile["nbits"] = 1
    if is_lazy(raster.pixels):
        profile |= {"tiled": True, "blockxsize": CHUNK_SIZE, "blockysize": CHUNK_SIZE}
    if raster.colour_profile:
        profile["source_icc_profile"] = b64encode(raster.colour_profile).decode()
    return profile | _make_georeference_profile(raster.georeference or Georeference(None))


def _choose_photometric(raster: Raster) -> str:
    if _has_colour_table(raster):
        return "PALETTE"
    if raster.is_min_white:
        return "MINISWHITE"
    if isinstance(raster.header, GdalHeader):
        is_rgb = [c.name for c in raster.header.colour_interpretations[:3]] == [
            "red",
            "green",
            "blue",
        ]
    else:
        is_rgb = raster.channel_count - raster.has_alpha == 3 and not raster.is_stack
    return "RGB" if is_rgb else "MINISBLACK"


def _make_georeference_profile(georeference: Georeference) -> dict[str, Any]:
    from rasterio import CRS, Affine
    from rasterio.control import GroundControlPoint
    from rasterio.rpc import RPC

    crs = georeference.terrestrial_crs
    profile = {
        "crs": crs and parse_crs(crs),
        "rpcs": georeference.rpcs and RPC(**georeference.rpcs),
    }
    if georeference.affine is not None:
        profile["transform"] = Affine(*georeference.affine.ravel().tolist())
    elif georeference.control_points is not None:
        points = georeference.control_points[:, [1, 0, 2, 3, 4]].tolist()
        profile |= {"gcps": [GroundControlPoint(*point) for point in points]}
        profile["crs"] = profile["crs"] or CRS()
    return profile


def _write_metadata(dataset: Any, raster: Raster) -> None:
    from rasterio.enums import ColorInterp

    header = raster.header if isinstance(raster.header, GdalHeader) else None
    tags = format_dataset_tags(raster)
    if header and header.area_or_point:
        tags["AREA_OR_POINT"] = header.area_or_point
    _update_tags(dataset, 0, tags)
    for index, band_tags in enumerate(format_band_tags(raster)):
        _update_tags(dataset, index + 1, (header.band_tags[index] if header else {}) | band_tags)
    for index, name in enumerate(format_band_names(raster), 1):
        dataset.set_band_description(index, name)
    if raster.units:
        dataset.units = raster.units
    if raster.packing is not None:
        dataset.scales, dataset.offsets = raster.packing.tolist()
    if raster.colour_table is not None and _has_colour_table(raster):
        dataset.write_colormap(1, dict(enumerate(map(tuple, raster.colour_table.tolist()))))
    elif raster.has_alpha:
        dataset.colorinterp = [*dataset.colorinterp[:-1], ColorInterp.alpha]
    elif header and not {ColorInterp.palette, ColorInterp.alpha} & {*header.colour_interpretations}:
        dataset.colorinterp = header.colour_interpretations


def _update_tags(dataset: Any, band_index: int, tags: dict[str, str]) -> None:
    """Tags named like a parameter of `update_tags` get a trailing underscore."""
    dataset.update_tags(
        band_index, **{k + "_" * (k in ("bidx", "ns", "self")): v for k, v in tags.items()}
    )


def _write_pixels(dataset: Any, raster: Raster, should_stop: Callable[[], bool]) -> None:
    height, width = dataset.shape
    tile_width = CHUNK_SIZE if is_lazy(raster.pixels) else width
    # An alpha band is GDAL's mask already.
    mask = None if raster.has_alpha else raster.mask
    for top, left in itertools.product(range(0, height, CHUNK_SIZE), range(0, width, tile_width)):
        if should_stop():
            return
        window = (top, min(top + CHUNK_SIZE, height)), (left, min(left + tile_width, width))
        slices = slice(*window[0]), slice(*window[1])
        tile = np.asarray(raster.cube[slices], dataset.dtypes[0])
        dataset.write(np.moveaxis(tile, 2, 0), window=window)
        if mask is not None:
            dataset.write_mask(~np.asarray(mask[slices])[..., 0], window=window)
