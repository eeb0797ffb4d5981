"""An input image, and the command-line options that override its metadata."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from unscatter.api.options import ImageOptions
from unscatter.cli.stacks import StackAxis
from unscatter.core.arrays import Array
from unscatter.io.cf_decoding import CfHeader
from unscatter.io.chunked_rasters import CHUNKED_SUFFIXES
from unscatter.io.images import can_read_lazily, read_raster, split_dataset
from unscatter.io.lazy_arrays import is_lazy
from unscatter.io.missing_data import apply_mask
from unscatter.io.raster import Raster
from unscatter.io.sentinels import find_partitioned_sentinels

_MAX_IN_MEMORY_ZARR_VALUES = 2**24


@dataclass(frozen=True)
class InputImage:
    path: Path
    dataset: str | None = None
    nodata: float | None = None
    strip: bool = False
    categorical: bool | None = None
    guide: Path | None = None
    stack_axis: StackAxis | None = None

    def choose_scheduler(self, output: Path, options: ImageOptions) -> str | None:
        """Return "local" for a large job that reads or writes Zarr, and otherwise None."""
        if self.guide or self.stack_axis or options.cleaning.is_enabled:
            return None
        suffixes = split_dataset(self.path)[0].suffix.lower(), output.suffix.lower()
        if ".zarr" not in suffixes or suffixes[1] not in CHUNKED_SUFFIXES:
            return None
        if not can_read_lazily(self.path):
            return None
        value_count = read_raster(self.path, self.dataset, lazily=True).pixels.size
        scale = options.scale
        return "local" if value_count * max(scale, 1) ** 2 > _MAX_IN_MEMORY_ZARR_VALUES else None

    def apply_options(self, raster: Raster) -> tuple[Raster, list[str]]:
        """Return the raster to process, and a line for the user if it has sentinel values."""
        if self.strip:
            raster = replace(raster, colour_profile=None)
        if self.categorical is False and not (raster.georeference or is_lazy(raster.pixels)):
            raster = raster.expand_colour_table()
        if self.categorical is not None:
            raster = replace(raster, is_categorical=self.categorical)
        if self.nodata is not None:
            raster = _override_nodata(raster, self.nodata)
        is_detection_off = self.nodata is not None and math.isnan(self.nodata)
        if is_detection_off or raster.is_categorical or raster.pixels.dtype.itemsize == 1:
            return raster, []
        return _mask_sentinels(raster)


def _override_nodata(raster: Raster, nodata: float) -> Raster:
    if isinstance(raster.header, CfHeader) and raster.nodata is not None:
        raster = replace(raster, mask=raster.find_missing())  # CF's markers always apply
    return replace(raster, nodata=nodata, is_nodata_joint=True)


def _mask_sentinels(raster: Raster) -> tuple[Raster, list[str]]:
    values = raster.cube
    if raster.nodata is not None or raster.mask is not None:
        values = np.where(raster.find_missing(), np.float32(np.nan), values)
    sentinels = find_partitioned_sentinels(partial(_map_chunks, values))
    if not sentinels:
        return raster, []
    if raster.nodata is None and raster.pixels.dtype.kind != "f":
        raster = replace(raster, nodata=sentinels[0])
    listed = ", ".join(f"{value:g}" for value in sentinels)
    note = f"Treated the undeclared no-data value {listed} as missing; --nodata nan keeps it"
    return apply_mask(raster, np.isin(raster.cube, sentinels)), [note]


def _map_chunks(array: Any, function: Callable[[Array], Any]) -> list[Any]:
    if not is_lazy(array):
        return [function(array)]
    import dask

    return list(dask.compute(*map(dask.delayed(function), array.to_delayed().flat)))
