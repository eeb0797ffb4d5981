"""TIFF files. GDAL handles those with geospatial metadata, and tifffile handles the others."""

import math
import operator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from unscatter.core.arrays import Array
from unscatter.io.errors import choose_dataset
from unscatter.io.gdal_reader import GdalHeader, attach_gdal_metadata, has_sidecar, read_gdal_pixels
from unscatter.io.gdal_writer import write_geotiff
from unscatter.io.lazy_arrays import FileArray, check_loadable, is_lazy
from unscatter.io.raster import Dimension, Raster, apply_orientation, squeeze_channels
from unscatter.io.tiff_colours import apply_photometric
from unscatter.io.tiff_pages import AXIS_NAMES, TiffHeader, read_calibration, write_tiff_pages

_MAX_UNLABELLED_CHANNELS = 16
# GeoTIFF's scale, tie points, matrix and keys; GDAL's no-data value; RPCs.
_GEOSPATIAL_TAGS = (33550, 33922, 34264, 34735, 42113, 50844)
_CONVERTED_BY_GDAL = (PHOTOMETRIC.YCBCR, PHOTOMETRIC.CIELAB)
_PREVIEW_NAMES = ("Thumbnail", "Label", "Macro")


def read_tiff(path: Path, dataset: str | None, lazily: bool) -> Raster:
    with tifffile.TiffFile(path) as file:
        indices = _choose_series(file, dataset)
        series = file.series[indices[0]]
        page = series.keyframe
        is_geospatial = indices[0] == 0 and _is_geospatial(file, path)
        uses_gdal = is_geospatial or (indices[0] == 0 and "GDAL_METADATA" in page.tags)
        is_first_page_only = indices == [0] and series.size == page.size
        if is_first_page_only and (uses_gdal or page.photometric in _CONVERTED_BY_GDAL):
            _check_complete(page, path)
            cube = read_gdal_pixels(path, "GTiff", lazily)[..., : page.samplesperpixel]
            raster = Raster(squeeze_channels(cube.astype(bool) if page.dtype == bool else cube))
        elif page.photometric in _CONVERTED_BY_GDAL and page.compression != COMPRESSION.JPEG:
            raise ValueError("it is a stack of YCbCr or CIELAB pages; save it as RGB")
        else:
            raster = _read_series(file, path, indices, lazily)
        header = read_calibration(file, indices[0], raster.pixels.shape[:2])
        names = header.metadata.get("Channel", {}).get("Name", ())
        labels = ("x", "y", *names) if len(names) == raster.channel_count else ()
        raster = replace(raster, labels=labels, header=header, header_contents=header.contents)
        raster = apply_photometric(raster, file, page, is_geospatial)
        orientation = int(page.tags.valueof("Orientation", 1))
    if uses_gdal:  # GDAL ignores the orientation tag
        return attach_gdal_metadata(raster, path, "GTiff")
    return replace(raster, pixels=apply_orientation(raster.pixels, orientation))


def write_tiff(path: Path, raster: Raster) -> list[str]:
    """Write a stack with no georeference as pages, and other channels as bands."""
    if raster.georeference is not None or isinstance(raster.header, GdalHeader):
        return write_geotiff(path, raster)
    has_gdal_metadata = (
        raster.nodata is not None
        or raster.mask is not None
        or raster.packing is not None
        or any((raster.units, raster.name, raster.attributes))
        or (raster.labels and not is_lazy(raster.pixels))
    )
    is_calibrated = isinstance(raster.header, TiffHeader) and raster.header.flavour
    if has_gdal_metadata and not (raster.is_stack or is_calibrated):
        return write_geotiff(path, raster)
    return write_tiff_pages(path, raster)


def _check_complete(page: Any, path: Path) -> None:
    if max(map(operator.add, page.dataoffsets, page.databytecounts)) > path.stat().st_size:
        raise ValueError("the file is truncated")


def _is_geospatial(file: Any, path: Path) -> bool:
    has_mask_page = len(file.pages) > 1 and file.pages.get(1, aspage=True).is_mask
    has_tags = any(code in file.pages.first.tags for code in _GEOSPATIAL_TAGS)
    return has_tags or has_mask_page or has_sidecar(path)


def _choose_series(file: Any, dataset: str | None) -> list[int]:
    """Return the indices of the series to read: one, or all if they are pages of one stack."""
    candidates = {
        index: series
        for index, series in enumerate(file.series)
        if index == 0
        or (
            not (series.keyframe.is_reduced or series.keyframe.is_mask)
            and series.name not in _PREVIEW_NAMES
        )
    }
    if not candidates:
        raise ValueError("it contains no image, or it is damaged")
    layouts = {(series.shape, series.dtype) for series in candidates.values()}
    if dataset is None and len(layouts) == 1 and not file.is_ome:
        return list(candidates)
    names = [series.name for series in candidates.values()]
    indices = {
        series.name if series.name and names.count(series.name) == 1 else str(index): index
        for index, series in candidates.items()
    }
    if dataset and dataset in map(str, candidates) and dataset not in indices:
        return [int(dataset)]
    return [indices[choose_dataset(list(indices), dataset, "image series")]]


def _read_series(file: Any, path: Path, indices: list[int], lazily: bool) -> Raster:
    series = file.series[indices[0]]
    axes, shape = series.axes, series.shape
    # tifffile stores an (H, W, C) array with no axis labels as H pages of W x C.
    if axes == "QYX" and shape[2] <= _MAX_UNLABELLED_CHANNELS < shape[0]:
        axes = "YXS"
    if "Y" not in axes or "X" not in axes:
        raise ValueError(f"it has the axes {axes}, but an image needs Y and X")
    height, width = shape[axes.index("Y")], shape[axes.index("X")]
    check_loadable((height, width, len(indices) * math.prod(shape) // (height * width)), lazily)
    arrays = [
        FileArray(partial(_read_block, path, index), shape, series.dtype).to_dask_array()
        if lazily
        else file.series[index].asarray()
        for index in indices
    ]
    stored, axes = (np.stack(arrays), "I" + axes) if len(arrays) > 1 else (arrays[0], axes)
    pixels = np.moveaxis(stored, (axes.index("Y"), axes.index("X")), (0, 1))
    other_axes = axes.replace("Y", "").replace("X", "")
    names = [AXIS_NAMES.get(axis, f"axis_{index}") for index, axis in enumerate(other_axes)]
    dimensions = () if other_axes == "S" else tuple(map(Dimension, names, pixels.shape[2:]))
    if pixels.ndim > 3:
        pixels = pixels.reshape(height, width, -1)
    return Raster(pixels, dimensions=dimensions)


def _read_block(path: Path, series_index: int, index: tuple[slice, ...]) -> Array:
    return tifffile.imread(path, series=series_index, selection=index)
