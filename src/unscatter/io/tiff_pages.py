"""Writing TIFF pages through tifffile, with ImageJ's or OME's calibration."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from unscatter.core.arrays import Array, Shape
from unscatter.io.lazy_arrays import CHUNK_SIZE, is_lazy
from unscatter.io.metadata import Metadata, list_lost_metadata
from unscatter.io.missing_data import reserve_nodata
from unscatter.io.raster import Raster

AXIS_NAMES = {"T": "time", "Z": "depth", "C": "channel", "I": "page", "S": "sample"}

_AXIS_CODES = {name: code for code, name in AXIS_NAMES.items()}
_MAX_CLASSIC_TIFF_BYTES = 3 * 10**9  # leaves room for the padding of tiles
_GDAL_NODATA_TAG = 42113
_IMAGEJ_KEYS = ("unit", "yunit", "zunit", "tunit", "spacing", "finterval", "fps", "mode", "Labels")
_OME_PREFIXES = ("PhysicalSize", "TimeIncrement")


@dataclass(frozen=True)
class TiffHeader:
    """Metadata that is copied only from one TIFF file to another."""

    shape: Shape
    dtype: np.dtype
    flavour: str | None = None  # "imagej" or "ome"
    metadata: dict[str, Any] = field(default_factory=dict)
    resolution: tuple[float, float] | None = None  # ImageJ's pixels per unit, in x and y

    @property
    def contents(self) -> tuple[str, ...]:
        return (f"{self.flavour} calibration",) if self.metadata else ()


def read_calibration(file: Any, series_index: int, shape: Shape) -> TiffHeader:
    series = file.series[series_index]
    if series.kind == "imagej":
        metadata = {k: v for k, v in file.imagej_metadata.items() if k in _IMAGEJ_KEYS}
        return TiffHeader(shape, series.dtype, "imagej", metadata, series.keyframe.resolution)
    if series.kind != "ome":
        return TiffHeader(shape, series.dtype)
    image = _as_list(tifffile.xml2dict(file.ome_metadata)["OME"]["Image"])[series_index]
    metadata = {k: v for k, v in image["Pixels"].items() if k.startswith(_OME_PREFIXES)}
    names = [channel.get("Name") for channel in _as_list(image["Pixels"].get("Channel", []))]
    if names and None not in names:
        metadata["Channel"] = {"Name": [str(name) for name in names]}
    return TiffHeader(shape, series.dtype, "ome", metadata)


def write_tiff_pages(path: Path, raster: Raster) -> list[str]:
    """Write each layer of a stack as a page; Dask arrays are computed one tile at a time."""
    raster = reserve_nodata(raster.unpack())
    pixels, axes = _arrange_pages(raster)
    sample_count = pixels.shape[-1] if axes.endswith("S") else 1
    colour_count = 3 if sample_count - raster.has_alpha == 3 else 1
    extra_samples = ["unspecified"] * (sample_count - colour_count - raster.has_alpha)
    extra_samples += ["unassalpha"] * raster.has_alpha
    nodata_tag = (_GDAL_NODATA_TAG, "s", 0, f"{raster.nodata or 0:.17g}", True)
    options = _make_calibration_options(raster, axes)
    colour_options = _make_colour_options(raster, colour_count)
    tifffile.imwrite(
        path,
        _generate_tiles(pixels, axes.index("Y")) if is_lazy(pixels) else pixels,
        shape=pixels.shape,
        dtype=pixels.dtype,
        tile=(CHUNK_SIZE, CHUNK_SIZE) if is_lazy(pixels) else None,
        bigtiff=pixels.nbytes > _MAX_CLASSIC_TIFF_BYTES,
        planarconfig="contig" if sample_count > 1 else None,
        extrasamples=extra_samples or None,
        iccprofile=raster.colour_profile,
        extratags=[] if raster.nodata is None else [nodata_tag],
        **options | colour_options,
    )
    stored = {Metadata.MISSING, Metadata.DIMENSIONS, Metadata.ALPHA, Metadata.COLOUR_PROFILE}
    stored.add(Metadata.MIN_WHITE)
    stored |= {Metadata.COLOUR_TABLE} if "colormap" in colour_options else set()
    stored |= {Metadata.HEADER} if options.keys() & {"imagej", "ome"} else set()
    stored |= {Metadata.CHANNEL_NAMES} if "ome" in options else set()
    return list_lost_metadata(raster, stored)


def _arrange_pages(raster: Raster) -> tuple[Array, str]:
    """Return the pixels as (*pages, H, W) or (*pages, H, W, S), and tifffile's axis codes."""
    if not raster.is_stack:
        return raster.pixels, "YXS"[: raster.pixels.ndim]
    dimensions = [dimension for dimension in raster.dimensions if dimension.size > 1]
    pixels = raster.pixels.reshape(*raster.pixels.shape[:2], *(each.size for each in dimensions))
    axes = "YX" + "".join(_AXIS_CODES.get(each.name, "I") for each in dimensions)
    order = sorted(range(len(axes)), key=lambda index: "YXS".find(axes[index]))
    return pixels.transpose(order), "".join(axes[index] for index in order)


def _make_colour_options(raster: Raster, colour_count: int) -> dict[str, Any]:
    if raster.colour_table is not None and raster.pixels.dtype in (np.uint8, np.uint16):
        colormap = np.zeros((3, 256**raster.pixels.dtype.itemsize), np.uint16)
        colours = raster.colour_table[: colormap.shape[1], :3].T
        colormap[:, : colours.shape[1]] = colours * np.uint16(257)
        return {"photometric": "palette", "colormap": colormap}
    if raster.is_min_white:
        return {"photometric": "miniswhite"}
    return {"photometric": "rgb" if colour_count == 3 else "minisblack"}


def _make_calibration_options(raster: Raster, axes: str) -> dict[str, Any]:
    header = raster.header
    if not isinstance(header, TiffHeader) or header.flavour is None:
        return {"metadata": {"axes": axes} if raster.is_stack else {}}
    scale_y, scale_x = np.divide(raster.pixels.shape[:2], header.shape).tolist()
    metadata = header.metadata | {"axes": axes}
    if header.flavour == "ome":
        for key, scale in (("PhysicalSizeX", scale_x), ("PhysicalSizeY", scale_y)):
            if key in metadata:
                metadata[key] /= scale
        return {"ome": True, "metadata": metadata}
    if is_lazy(raster.pixels) or ("S" in axes and raster.pixels.dtype != header.dtype):
        return {"metadata": {"axes": axes}}  # ImageJ's format has no tiles or float RGB
    resolution = np.multiply(header.resolution or 1, (scale_x, scale_y)).tolist()
    metadata["axes"] = axes.replace("I", "Z")
    return {"imagej": True, "metadata": metadata, "resolution": resolution}


def _generate_tiles(pixels: Array, page_axis_count: int) -> Iterator[Array]:
    for index in np.ndindex(pixels.shape[:page_axis_count]):
        page = pixels[index]
        for top, left in itertools.product(*(range(0, n, CHUNK_SIZE) for n in page.shape[:2])):
            yield np.asarray(page[top : top + CHUNK_SIZE, left : left + CHUNK_SIZE])


def _as_list(elements: Any) -> list[Any]:
    """`xml2dict` returns a single XML element without a list."""
    return elements if isinstance(elements, list) else [elements]
