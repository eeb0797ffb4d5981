"""From an xarray dataset that follows the CF conventions to a raster."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from unscatter.core.arrays import Array
from unscatter.io.cf_georeference import find_spatial_dimensions, get_axis_role, read_georeference
from unscatter.io.errors import choose_dataset, import_optional
from unscatter.io.lazy_arrays import check_loadable
from unscatter.io.metadata import REFERENCE_ATTRIBUTES, remove_stale_attributes
from unscatter.io.missing_data import apply_mask
from unscatter.io.raster import Dimension, Raster, squeeze_channels

_MARKER_ATTRIBUTES = ("_FillValue", "missing_value", "nodata")
_CHANNEL_DIMENSIONS = ("band", "channel")


@dataclass(frozen=True)
class CfHeader:
    """What is copied from one NetCDF file or Zarr store to another."""

    variable: Any  # the DataArray, as (y, x, *others); only its metadata is used
    file_order: tuple[str, ...]  # its dimensions in the file
    context: Any  # a Dataset of the global attributes and the non-gridded variables
    other_variables: tuple[str, ...]  # the gridded variables that are not copied


def list_gridded_variables(dataset: Any) -> list[str]:
    """Return the numeric variables of two or more dimensions, except coordinates and bounds."""
    referenced = {
        name
        for variable in dataset.variables.values()
        for key in ("bounds", "climatology", "coordinates")
        for name in str(variable.attrs.get(key, "")).split()
    }
    names = [
        str(name)
        for name, variable in dataset.data_vars.items()
        if variable.ndim >= 2 and variable.dtype.kind in "buif"
    ]
    data_names = [n for n in names if n not in referenced and not get_axis_role(dataset[n])]
    return data_names or names


def open_groups(path: Path, engine: str, options: dict[str, Any]) -> dict[str, Any]:
    """Open every group undecoded. An absolute path cannot be mistaken for an OPeNDAP URL."""
    # `decode_cf=False` has no effect in this function.
    decoders = ("mask_and_scale", "decode_times", "decode_timedelta", "decode_coords")
    return import_optional("xarray", "netcdf").open_groups(
        path.resolve(), engine=engine, **options | dict.fromkeys(decoders, False)
    )


def decode_groups(
    groups: dict[str, Any], requested: str | None, lazily: bool, default_fills: dict[str, Any]
) -> Raster:
    """Decode one variable of undecoded datasets, which are keyed by their group's path."""
    locations = {
        f"{path}/{name}".strip("/"): (path, name)
        for path, group in groups.items()
        for name in list_gridded_variables(group)
    }
    path, name = locations[choose_dataset(list(locations), requested, "gridded variable")]
    dataset = groups[path]
    for parent_path, parent in reversed(groups.items()):
        if f"{path}/".startswith(parent_path.rstrip("/") + "/"):
            inherited = set(dataset[name].dims) & set(parent.coords) - set(dataset.coords)
            dataset = dataset.assign_coords({dim: parent[dim].variable for dim in inherited})
    return _decode_variable(dataset, name, lazily, default_fills)


def _decode_variable(
    dataset: Any, name: str, lazily: bool, default_fills: dict[str, Any]
) -> Raster:
    y_dim, x_dim = find_spatial_dimensions(dataset[name])
    stored = dataset[name].variable.transpose(y_dim, x_dim, ...)
    check_loadable(stored.shape, lazily)
    stored = stored.chunk(_get_chunks(stored)) if lazily else stored.load()
    # Missing values are decoded here, so that xarray does not convert integers to floats.
    unmarked = stored.copy(deep=False)
    unmarked.attrs = {k: v for k, v in stored.attrs.items() if k not in _MARKER_ATTRIBUTES}
    decoded = _decode_cf(dataset.assign({name: unmarked}))
    variable = decoded[name]
    raster = _describe_variable(variable, decoded, dataset[name].dims)
    markers = [each for key in _MARKER_ATTRIBUTES for each in _get_numbers(stored, key)]
    if markers and variable.dtype.kind in "ui":
        raster = replace(raster, nodata=_reinterpret(markers[0], stored, variable))
    if "_FillValue" not in stored.attrs and stored.dtype.str[1:] in default_fills:
        markers.append(default_fills[stored.dtype.str[1:]])
    is_missing = _find_invalid(stored, variable)
    for marker in markers:
        is_missing = is_missing | _match_marker(stored, variable, marker)
    return apply_mask(raster, is_missing.reshape(*stored.shape[:2], -1))


def _get_chunks(stored: Any) -> dict[str, int]:
    preferred = stored.encoding.get("preferred_chunks", {})
    spatial = {dim: preferred.get(dim, 1024) for dim in stored.dims[:2]}
    return dict.fromkeys(stored.dims, -1) | spatial


def _decode_cf(dataset: Any) -> Any:
    import xarray

    with warnings.catch_warnings(action="ignore", category=xarray.SerializationWarning):
        return xarray.decode_cf(dataset, decode_times=False, decode_timedelta=False)


def _describe_variable(variable: Any, dataset: Any, file_order: tuple[str, ...]) -> Raster:
    y_dim, x_dim = variable.dims[:2]
    for coordinate in variable.coords.values():
        coordinate.variable.load()
    cube = variable.data.reshape(*variable.shape[:2], -1)
    cube = cube.astype(cube.dtype.newbyteorder("="), copy=False)
    gridded = [n for n, each in dataset.variables.items() if {y_dim, x_dim} & set(each.dims)]
    others = tuple(str(n) for n in gridded if n not in (variable.name, *variable.coords))
    georeference = read_georeference(variable, dataset)
    attributes = remove_stale_attributes(dataset.attrs | variable.attrs)
    names = _get_channel_names(variable, cube.shape[2])
    excluded = (*REFERENCE_ATTRIBUTES, "units", "Conventions", "crs", "channels")
    is_transformed = georeference is not None and georeference.affine is not None
    represented = {*variable.dims[2 * (not is_transformed) :], "band_name", "band_units"}
    represented |= set(str(variable.attrs.get("grid_mapping")).split() if georeference else ())
    lost = [str(name) for name in variable.coords if name not in represented]
    return Raster(
        squeeze_channels(cube),
        is_categorical=bool({"flag_values", "flag_masks"} & set(variable.attrs)),
        georeference=georeference,
        dimensions=_read_dimensions(variable),
        labels=(x_dim, y_dim, *names) if names else (),
        name=None if variable.name == "values" else str(variable.name),
        units=_get_units(variable, cube.shape[2]),
        attributes={key: value for key, value in attributes.items() if key not in excluded},
        header=CfHeader(variable, file_order, dataset.drop_vars(gridded).load(), others),
        header_contents=(
            *([f"coordinates ({', '.join(lost)})"] if lost else []),
            *([f"other variables ({', '.join(others)})"] if others else []),
        ),
    )


def _get_channel_names(variable: Any, channel_count: int) -> list[str]:
    """rioxarray stores band names in `long_name`."""
    candidates = (
        variable.coords.get("band_name"),
        variable.coords.get(variable.dims[-1]) if variable.ndim == 3 else None,
        variable.attrs.get("channels"),
        variable.attrs.get("long_name") if channel_count > 1 or variable.name == "values" else None,
    )
    for names in (np.ravel(each) for each in candidates if each is not None):
        if len(names) == channel_count and names.dtype.kind in "OSUT":
            return [str(name) for name in names.astype(object).astype(str)]
    return [] if variable.name == "values" else [str(variable.name)] * channel_count


def _get_units(variable: Any, channel_count: int) -> tuple[str, ...]:
    units = np.ravel(variable.coords.get("band_units", variable.attrs.get("units", ())))
    return tuple(map(str, np.resize(units, channel_count))) if units.size else ()


def _read_dimensions(variable: Any) -> tuple[Dimension, ...]:
    if variable.ndim == 3 and variable.dims[2] in _CHANNEL_DIMENSIONS:
        values = variable[variable.dims[2]].values
        if values.dtype.kind not in "uif" or (values - values[0] == np.arange(len(values))).all():
            return ()
    return tuple(
        Dimension(
            dim,
            variable.sizes[dim],
            variable[dim].values if dim in variable.coords else None,
            {
                key: value
                for key, value in remove_stale_attributes(variable[dim].attrs).items()
                if key not in REFERENCE_ATTRIBUTES
            },
        )
        for dim in variable.dims[2:]
    )


def _get_numbers(stored: Any, key: str) -> list[Any]:
    """Return an attribute's numbers. Some files store them as text, such as "nan" or "-9999"."""
    value = stored.attrs.get(key)
    values = np.ravel(() if value is None else value)
    try:
        return list(values if values.dtype.kind in "uif" else values.astype(float))
    except ValueError:
        return []


def _is_unsigned(stored: Any, variable: Any) -> bool:
    return stored.dtype.kind == "i" and str(variable.encoding.get("_Unsigned")).lower() == "true"


def _reinterpret(number: Any, stored: Any, variable: Any) -> Any:
    """Apply `_Unsigned`, which covers the attributes as well as the data."""
    if _is_unsigned(stored, variable) and number < 0:
        return int(number) + 256**stored.dtype.itemsize
    return number.item() if isinstance(number, np.generic) else number


def _get_packed_values(stored: Any, variable: Any) -> Array:
    if _is_unsigned(stored, variable):
        return stored.data.astype(f"u{stored.dtype.itemsize}")
    return stored.data


def _match_marker(stored: Any, variable: Any, marker: Any) -> Array:
    """A Python scalar is compared in the data's precision: a float64 1e20 matches float32."""
    with np.errstate(over="ignore"):
        return _get_packed_values(stored, variable) == _reinterpret(marker, stored, variable)


def _find_invalid(stored: Any, variable: Any) -> Array:
    """Compare packed values with the valid range, unless it has the unpacked values' type."""
    valid_range = _get_numbers(stored, "valid_range")
    lows = valid_range[:1] if len(valid_range) == 2 else _get_numbers(stored, "valid_min")[:1]
    highs = valid_range[1:] if len(valid_range) == 2 else _get_numbers(stored, "valid_max")[:1]
    is_invalid = np.zeros_like(stored.data, bool)
    for limits, compare in ((lows, np.less), (highs, np.greater)):
        for limit in limits:
            is_unpacked = limit.dtype.kind == "f" and stored.dtype.kind != "f"
            values = variable.data if is_unpacked else _get_packed_values(stored, variable)
            is_invalid = is_invalid | compare(values, _reinterpret(limit, stored, variable))
    return is_invalid
