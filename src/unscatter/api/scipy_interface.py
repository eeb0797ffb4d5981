"""Interpolation with the arguments of `scipy.interpolate.griddata`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unscatter.api.field import Field
from unscatter.api.options import FitOptions, ModelOptions, RegionOptions
from unscatter.api.sample_fit import fit_samples
from unscatter.core.arrays import Array
from unscatter.core.conversion import as_float_array, get_mask
from unscatter.core.grid_selection import GridOptions, infer_lattice_shape
from unscatter.core.validation import check_image_size
from unscatter.methods import BASELINES, Method

Points = ArrayLike | tuple[ArrayLike, ArrayLike]


def griddata(
    points: Points,
    values: ArrayLike,
    xi: Points,
    method: Method = "default",
    fill_value: float | None = math.nan,
    rescale: bool = False,
) -> Array:
    """Interpolate 2-D scattered data, with the arguments of `scipy.interpolate.griddata`.

    Parameters
    ----------
    points : array_like of shape (N, 2), or a tuple of x and y
        Sample positions.
    values : array_like of shape (N, ...)
        Real or complex values. NaN, inf and masked entries are missing.
    xi : array_like of shape (..., 2), or a tuple of x and y that broadcast together
        Query points.
    method : str, path or Best, default "default"
        Any method of `fit`.
    fill_value : float or None, default NaN
        The value outside the samples' convex hull, except for "nearest". None extrapolates.
    rescale : bool, default False
        Scale x and y to the same range before measuring distances.

    Returns
    -------
    values : ndarray
        The value at each query point, independent of the other query points.

    Examples
    --------
    >>> points = np.random.default_rng(0).random((300, 2))
    >>> unscatter.griddata(points, np.sin(3 * points[:, 0]), [[0.5, 0.5], [2, 2]]).round(1)
    array([ 1., nan])
    """
    xy, queries = _as_points(points, "points").reshape(-1, 2), _as_points(xi, "xi")
    is_complex = np.iscomplexobj(values)
    table = _split_complex(values) if is_complex else as_float_array(values, "values")
    value_shape = table.shape[: table.ndim - is_complex]
    if value_shape[:1] != xy.shape[:1]:
        raise ValueError(
            f"got {len(xy)} points but values of shape {value_shape}; pass one for each point"
        )
    table = table.reshape(len(table), math.prod(table.shape[1:]))
    options = FitOptions(
        _choose_grid_options(xy, table, method, rescale),
        ModelOptions(method),
        RegionOptions(region=None if fill_value is None or method == "nearest" else "hull"),
    )
    result = _evaluate_queries(Field(fit_samples(xy, table, None, options)), queries.reshape(-1, 2))
    result = result.view(complex) if is_complex else result
    if fill_value is not None:
        result[np.isnan(result)] = fill_value
    return result.reshape(queries.shape[:-1] + value_shape[1:])


def _evaluate_queries(field: Field, queries: Array) -> Array:
    """Return the contiguous (M, C) values at (M, 2) queries, with NaN for non-finite queries."""
    if np.isfinite(queries).all():
        return np.ascontiguousarray(field.at(queries))
    is_finite = np.isfinite(queries).all(axis=1, keepdims=True)
    return np.where(is_finite, _evaluate_queries(field, np.where(is_finite, queries, 0)), np.nan)


def _as_points(points: Any, name: str) -> Array:
    if isinstance(points, tuple) and len(points) == 2:
        axes = np.broadcast_arrays(*(as_float_array(axis, name) for axis in points))
        check_image_size((axes[0].size, 1))
        return np.stack(axes, axis=-1)
    array = as_float_array(points, name)
    if array.shape[-1:] != (2,):
        raise ValueError(
            f"{name} has shape {array.shape}, but must be (..., 2) or a tuple of x and y; "
            f"for other dimensions, use scipy.interpolate.griddata"
        )
    return np.atleast_2d(array)


def _split_complex(values: Any) -> Array:
    """Return the real and imaginary parts on a new last axis; both are NaN for a missing value."""
    array, mask = np.asarray(values), get_mask(values)
    is_missing = ~np.isfinite(array) | (False if mask is None else mask)
    return np.where(
        is_missing[..., None], np.nan, np.stack([array.real, array.imag], -1, dtype=float)
    )


def _choose_grid_options(xy: Array, table: Array, method: Method, rescale: bool) -> GridOptions:
    """Choose the grid from the samples alone, so that the queries cannot affect one another."""
    is_finite = np.isfinite(xy[:, 0]) & np.isfinite(xy[:, 1])
    if not is_finite.any():
        return GridOptions()
    xy, aspect = xy.compress(is_finite, axis=0), 1.0 if method in BASELINES else None
    if rescale:
        width, height = np.ptp(xy, axis=0)
        aspect = float((width or 1) / (height or 1))
    lattice = infer_lattice_shape(xy)
    if lattice and math.prod(lattice) <= len(xy) and np.isfinite(table).all():
        # On a complete lattice, the method needs pixels between the samples to add any detail.
        return GridOptions((2 * lattice[0] - 1, 2 * lattice[1] - 1), aspect=aspect)
    return GridOptions(aspect=aspect)
