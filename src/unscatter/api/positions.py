"""Conversion of positions that are passed as a pair (x, y)."""

from typing import Any

import numpy as np

from unscatter.core.conversion import as_float_array, is_dask_collection
from unscatter.core.units import convert_to_unit, get_unit


def join_positions(xy: Any, name: str = "xy", *, any_shape: bool = False) -> Any:
    """Return a tuple (x, y) of equal shapes as one (..., 2) array, and anything else unchanged."""
    if not (isinstance(xy, tuple) and len(xy) == 2):
        return xy
    if any(map(is_dask_collection, xy)):
        return _join_dask_columns(*xy)
    if all(isinstance(item, tuple) and len(item) == 2 for item in xy):
        return xy  # two points, written as ((x0, y0), (x1, y1))
    unit = get_unit(xy)
    pair = xy if unit is None else convert_to_unit(xy, unit, name)
    x, y = (as_float_array(item, name) for item in pair)
    if x.shape != y.shape:
        raise ValueError(f"{name} is a pair of shapes {x.shape} and {y.shape}; they must be equal")
    if x.ndim > 1 and not any_shape:
        raise ValueError(f"{name} is a pair of shape {x.shape}; flatten x, y and the values")
    if x.shape[-1:] == (2,) and not np.array_equal(x[..., 1], y[..., 0]):
        raise ValueError(
            f"{name} may be two points or a pair (x, y); pass one array with a row for each "
            f"point, such as np.column_stack([x, y])"
        )
    joined = np.stack([x, y], axis=-1)
    return joined if unit is None else joined << unit


def _join_dask_columns(x: Any, y: Any) -> Any:
    if hasattr(x, "to_frame") and hasattr(y, "to_frame"):
        return x.to_frame("x").assign(y=y)
    import dask.array as da

    return da.stack([x, y], axis=-1, allow_unknown_chunksizes=True)
