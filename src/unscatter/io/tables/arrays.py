"""Tables in NumPy's NPY and NPZ files."""

from pathlib import Path

import numpy as np
import pandas as pd

from unscatter.core.arrays import Array
from unscatter.core.validation import check_table_size
from unscatter.io.npy import memory_map_npy
from unscatter.io.tables.table import RawTable

_POSITION_ARRAY_NAMES = ("xy", "points", "positions", "coords", "coordinates")


def read_npy_table(path: Path) -> RawTable:
    """Read rows of numbers, or a structured array."""
    return _convert_array(memory_map_npy(path))


def read_npz_table(path: Path) -> RawTable:
    """Read one table, or arrays of positions and values."""
    with np.load(path, allow_pickle=False) as file:
        arrays = dict(file)
    return _convert_array(*arrays.values()) if len(arrays) == 1 else _convert_named_arrays(arrays)


def _convert_array(array: Array) -> RawTable:
    if array.dtype.names:
        return _convert_named_arrays({name: array[name] for name in array.dtype.names})
    if array.ndim != 2 or array.dtype.kind not in "uif" or not len(array):
        raise ValueError(
            f"it holds {array.dtype} of shape {array.shape}, "
            f"but samples are one or more rows of numbers: x, y and the values"
        )
    if len(array) <= 5 and array.shape[1] > 100 * len(array):
        raise ValueError(f"its shape is {array.shape}, but samples are rows; save it transposed")
    check_table_size(array.shape)
    return RawTable([pd.DataFrame(array.astype(float))], None)


def _convert_named_arrays(arrays: dict[str, Array]) -> RawTable:
    """Each array with the positions' shape is a column; one more axis holds several columns."""
    arrays = {
        name: array for name, array in arrays.items() if array.dtype.kind in "uif" and array.ndim
    }
    for name in list(arrays):
        if name.lower() in _POSITION_ARRAY_NAMES and arrays[name].shape[-1] == 2:
            xy = arrays.pop(name)
            arrays = {"x": xy[..., 0], "y": xy[..., 1]} | arrays
    if not arrays:
        raise ValueError("it holds no array of numbers; it needs x, y and values")
    x_names = (name for name in arrays if name.lower() == "x")
    shape = arrays[next(x_names, next(iter(arrays)))].shape
    columns: dict[str, Array] = {}
    for name, array in arrays.items():
        if array.shape[: len(shape)] == shape:
            table = array.reshape(np.prod(shape), -1)
            check_table_size(table.shape)
            names = [f"{name}_{index + 1}" for index in range(table.shape[1])]
            columns |= zip(names if len(names) > 1 else [name], table.T.astype(float), strict=True)
    if len(columns) < 3 <= len(arrays):
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        raise ValueError(f"its arrays differ in length: {shapes}; each needs one entry per sample")
    return RawTable([pd.DataFrame(dict(enumerate(columns.values())))], list(columns))
