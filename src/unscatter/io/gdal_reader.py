"""Reading through GDAL: GeoTIFF, ESRI ASCII grids, and the sidecar files of any image."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from unscatter.core.arrays import Array
from unscatter.io.errors import reject_dataset
from unscatter.io.gdal_tags import parse_tags
from unscatter.io.georeference import Georeference
from unscatter.io.lazy_arrays import FileArray, check_loadable, is_lazy
from unscatter.io.metadata import remove_stale_attributes
from unscatter.io.missing_data import apply_mask
from unscatter.io.raster import Raster, squeeze_channels


@dataclass(frozen=True)
class GdalHeader:
    """Metadata that is copied only from one GeoTIFF to another."""

    colour_interpretations: tuple[Any, ...]
    band_tags: tuple[dict[str, str], ...]
    area_or_point: str | None


@contextmanager
def configure_gdal() -> Iterator[Any]:
    """Yield the rasterio module, with GDAL's messages redirected from stderr to the log."""
    import rasterio

    # Direct I/O bypasses the block cache. It does not detect truncation, so `read_tiff` does.
    with (
        rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True, GTIFF_DIRECT_IO=True),
        warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning),
    ):
        yield rasterio


@contextmanager
def _open_dataset(path: Path, driver: str) -> Iterator[Any]:
    """The explicit `driver` keeps GDAL from opening a disguised VRT, which can name any URL."""
    with configure_gdal() as rasterio, rasterio.open(path.absolute(), driver=driver) as dataset:
        yield dataset


def has_sidecar(path: Path) -> bool:
    """Return whether a world file, auxiliary XML, mask or RPC file accompanies `path`."""
    extension = path.suffix[1:]
    endings = (
        *(f".{extension[0]}{extension[-1]}w", f".{extension}w", ".wld", ".rpb", "_rpc.txt"),
        *(f".{extension}.aux.xml", f".{extension}.msk"),
    )
    return any(
        path.with_name(path.stem + spelling).exists()
        for ending in endings
        for spelling in {ending, ending.lower(), ending.upper()}
    )


def read_ascii_grid(path: Path, dataset: str | None, lazily: bool) -> Raster:
    reject_dataset(dataset)
    pixels = squeeze_channels(read_gdal_pixels(path, "AAIGrid", lazily))
    return attach_gdal_metadata(Raster(pixels), path, "AAIGrid")


def read_gdal_pixels(path: Path, driver: str, lazily: bool) -> Array:
    """Return the stored (H, W, C) values."""
    with _open_dataset(path, driver) as dataset:
        check_loadable((*dataset.shape, dataset.count), lazily)
        if not lazily:
            return _read_all_bands(dataset)
        shape, dtype = (*dataset.shape, dataset.count), np.dtype(dataset.dtypes[0])
    return FileArray(partial(_read_block, path, driver, "read"), shape, dtype).to_dask_array()


def _read_all_bands(dataset: Any) -> Array:
    """Read into the file's own memory layout, which spares GDAL a transposition."""
    if dataset.profile.get("interleave") != "pixel":
        return np.moveaxis(dataset.read(), 0, 2)
    pixels = np.empty((*dataset.shape, dataset.count), dataset.dtypes[0])
    dataset.read(out=np.moveaxis(pixels, 2, 0))
    return pixels


def attach_gdal_metadata(raster: Raster, path: Path, driver: str) -> Raster:
    """Add the georeference, missing data and band metadata that GDAL reports for `path`."""
    with _open_dataset(path, driver) as dataset:
        raster = replace(raster, georeference=_read_georeference(dataset), nodata=dataset.nodata)
        if dataset.count == raster.channel_count:  # not so for a stack of pages
            raster = _attach_band_metadata(raster, dataset)
        return _attach_mask(raster, dataset, path, driver)


def _read_georeference(dataset: Any) -> Georeference | None:
    points, points_crs = dataset.gcps
    crs = dataset.crs or points_crs
    has_transform = not dataset.transform.is_identity
    if not (has_transform or points or dataset.rpcs or crs):
        return None
    return Georeference(
        np.reshape(dataset.transform[:6], (2, 3)) if has_transform else None,
        crs.to_wkt(version="WKT2_2019") if crs else None,
        np.array([(p.col, p.row, p.x, p.y, p.z or 0) for p in points]) if points else None,
        dataset.rpcs.to_dict() if dataset.rpcs else None,
    )


def _attach_band_metadata(raster: Raster, dataset: Any) -> Raster:
    tags = dataset.tags()
    band_tags = tuple(remove_stale_attributes(dataset.tags(index)) for index in dataset.indexes)
    packing = np.array([dataset.scales, dataset.offsets])
    names = [description or "" for description in dataset.descriptions]
    raster = replace(
        raster,
        is_nodata_joint="NODATA_VALUES" in tags,
        packing=None if (packing.T == (1, 0)).all() else packing,
        labels=("x", "y", *names) if any(names) else (),
        units=tuple(unit or "" for unit in dataset.units) if any(dataset.units) else (),
        header=GdalHeader(dataset.colorinterp, band_tags, tags.get("AREA_OR_POINT")),
    )
    return parse_tags(raster, tags, band_tags)


def _attach_mask(raster: Raster, dataset: Any, path: Path, driver: str) -> Raster:
    """Read GDAL's masks only if the no-data value does not already imply them."""
    flags = {flag.name for band_flags in dataset.mask_flag_enums for flag in band_flags}
    has_one_nodata = len({str(value) for value in dataset.nodatavals}) == 1
    if not has_one_nodata:
        raster = replace(raster, nodata=None)
    elif "per_dataset" not in flags or ("alpha" in flags and raster.georeference is None):
        return raster
    band_count = 1 if "per_dataset" in flags else dataset.count
    if is_lazy(raster.pixels):
        read = partial(_read_block, path, driver, "read_masks")
        masks = FileArray(read, (*dataset.shape, band_count), np.dtype("u1")).to_dask_array()
    else:
        masks = np.moveaxis(dataset.read_masks(dataset.indexes[:band_count]), 0, 2)
    return apply_mask(raster, masks == 0)


def _read_block(path: Path, driver: str, method: str, index: tuple[slice, ...]) -> Array:
    rows, columns, bands = index
    window = (rows.start, rows.stop), (columns.start, columns.stop)
    with _open_dataset(path, driver) as dataset:
        return np.moveaxis(getattr(dataset, method)(dataset.indexes[bands], window=window), 0, 2)
