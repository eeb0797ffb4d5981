"""The grids of xarray's DataArrays, and their resizing, without importing xarray."""

from typing import Any

import numpy as np

from unscatter.core.arrays import Array
from unscatter.core.grid import Grid

X_NAMES = ("x", "lon", "longitude", "easting")
Y_NAMES = ("y", "lat", "latitude", "northing")


def find_spatial_dims(array: Any) -> tuple[Any, Any] | None:
    """Return the y and x dimensions of a DataArray, if their names identify them."""
    y_dims, x_dims = (
        [dim for dim in array.dims if str(dim).lower() in names] for names in (Y_NAMES, X_NAMES)
    )
    return (y_dims[0], x_dims[0]) if len(y_dims) == len(x_dims) == 1 else None


def infer_grid(array: Any, name: str) -> Grid | None:
    """Return the grid of a DataArray's y and x coordinates, or None if it has none."""
    dims = find_spatial_dims(array)
    if dims is None or any(dim not in array.coords or array.sizes[dim] < 2 for dim in dims):
        return None
    edges = []
    for dim in dims:
        centres = np.asarray(array[dim], float)
        regular, step = np.linspace(centres[0], centres[-1], len(centres), retstep=True)
        if not np.abs(centres - regular).max() < abs(step) / 2:
            raise ValueError(f"{name} has unevenly spaced {dim} coordinates; resample it first")
        edges += [float(centres[0] - step / 2), float(centres[-1] + step / 2)]
    top, bottom, left, right = edges
    return Grid((array.sizes[dims[0]], array.sizes[dims[1]]), (left, right, bottom, top))


def wrap_resized_data_array(original: Any, array: Array) -> Any:
    """Return a DataArray of the same extent, with coordinates at the new pixel centres."""
    if array.shape == original.shape:
        return original.copy(data=array)
    lengths = dict(zip(original.dims, array.shape, strict=True))
    coords = {}
    for name, coordinate in original.coords.items():
        values = coordinate.values
        resize = _resize_longitudes if _is_longitude(coordinate) else _resize_coordinates
        for axis, dim in enumerate(coordinate.dims):
            if values.shape[axis] != lengths[dim]:
                values = resize(values, axis, lengths[dim])
        # rioxarray's cached transform describes the original pixels.
        attributes = {key: v for key, v in coordinate.attrs.items() if key != "GeoTransform"}
        coords[name] = (coordinate.dims, values, attributes)
    return type(original)(array, coords, original.dims, original.name, original.attrs)


def _is_longitude(coordinate: Any) -> bool:
    names = {str(name).lower() for name in (coordinate.name, coordinate.attrs.get("standard_name"))}
    units = str(coordinate.attrs.get("units")).lower().replace("degrees", "degree").replace("_", "")
    is_named = bool(names & {"lon", "longitude"}) or units in ("degreeeast", "degreee")
    return is_named and coordinate.dtype.kind in "uif"


def _resize_coordinates(values: Array, axis: int, length: int) -> Array:
    """Interpolate numbers linearly along `axis`, and repeat the nearest of other values."""
    old_length = values.shape[axis]
    centres = (np.arange(length) + 0.5) * old_length / length - 0.5
    if old_length == 1 or values.dtype.kind not in "uif":
        return values.take(np.rint(centres).astype(int).clip(0, old_length - 1), axis)
    from scipy.interpolate import make_interp_spline

    return make_interp_spline(np.arange(old_length), values, 1, axis=axis, check_finite=False)(
        centres
    )


def _resize_longitudes(values: Array, axis: int, length: int) -> Array:
    """Interpolate modulo 360 degrees, keeping the convention of the input's range."""
    steps = np.nan_to_num(np.diff(values.astype(float), axis=axis))
    turns = np.insert(np.rint(steps / 360).cumsum(axis), 0, 0, axis)
    resized = _resize_coordinates(values - 360 * turns, axis, length)
    if not turns.any():
        return resized
    start = -180 if np.nanmin(values) < 0 else 0
    return (resized - start) % 360 + start
