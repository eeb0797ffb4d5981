"""Dask arrays that read from files, and helpers for code that accepts NumPy or Dask arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from unscatter.core.arrays import Array
from unscatter.core.validation import check_image_size
from unscatter.io.errors import import_optional

CHUNK_SIZE = 1024


@dataclass(frozen=True)
class FileArray:
    """An array in a file. `read` opens the file on each call, so tasks share no handle."""

    read: Callable[[tuple[slice, ...]], Array]
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __getitem__(self, index: tuple[slice, ...]) -> Array:
        return np.array(self.read(index), self.dtype)

    def to_dask_array(self) -> Any:
        return import_optional("dask.array", "dask").from_array(
            self, CHUNK_SIZE, meta=np.empty((0,) * self.ndim, self.dtype), getitem=_get_block
        )


def _get_block(array: FileArray, index: tuple[slice, ...]) -> Array:
    """Dask fuses later indexing only into its own getters, so `index` holds plain slices."""
    return array[index]


def is_lazy(array: Any) -> bool:
    return hasattr(array, "dask")


def map_blocks(function: Callable[[Array], Array], array: Any, dtype: np.dtype) -> Any:
    if not is_lazy(array):
        return function(array)
    return array.map_blocks(function, dtype=dtype, meta=np.empty((0,) * array.ndim, dtype))


def check_loadable(shape: tuple[int, ...], lazily: bool) -> None:
    """Reject an (H, W, ...) shape that exceeds the in-memory limits, unless it is read `lazily`."""
    if not lazily:
        check_image_size(shape)
