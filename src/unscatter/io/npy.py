"""NumPy's NPY files."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap

from unscatter.core.arrays import Array
from unscatter.io.errors import reject_dataset
from unscatter.io.lazy_arrays import FileArray, check_loadable
from unscatter.io.metadata import list_lost_metadata
from unscatter.io.raster import Raster


def memory_map_npy(path: Path) -> Array:
    """Map the file, so that its shape is known before it is read and no pickle is loaded."""
    return open_memmap(path, mode="r")


def read_npy_image(path: Path, dataset: str | None, lazily: bool) -> Raster:
    reject_dataset(dataset)
    mapped = memory_map_npy(path)
    check_loadable(mapped.shape, lazily)
    dtype = mapped.dtype.newbyteorder("=")
    if lazily:
        return Raster(FileArray(partial(_read_block, path), mapped.shape, dtype).to_dask_array())
    return Raster(np.array(mapped, dtype))


def convert_for_npy(raster: Raster) -> Raster:
    """Return physical values. Missing ones become NaN, except a no-data value set by the user."""
    if raster.is_nodata_joint and raster.mask is None and raster.packing is None:
        raster = replace(raster, nodata=None)
    values = raster.to_physical_values().reshape(raster.pixels.shape)
    return replace(raster, pixels=values, nodata=None, mask=None, packing=None)


def write_npy_image(path: Path, raster: Raster) -> list[str]:
    np.save(path, raster.pixels)
    return list_lost_metadata(raster, ())


def _read_block(path: Path, index: tuple[slice, ...]) -> Array:
    return memory_map_npy(path)[index]
