"""NetCDF files, through xarray and netCDF4."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from unscatter.io.cf_decoding import decode_groups, open_groups
from unscatter.io.cf_encoding import encode_dataset
from unscatter.io.errors import import_optional
from unscatter.io.missing_data import reserve_nodata
from unscatter.io.raster import Raster


def read_netcdf(path: Path, dataset: str | None, lazily: bool) -> Raster:
    default_fills = _get_default_fills()
    groups = open_groups(path, "netcdf4", {})
    try:
        _check_complete(path, groups["/"])
        return decode_groups(groups, dataset, lazily, default_fills)
    finally:
        for group in groups.values():
            group.close()


def write_netcdf(path: Path, raster: Raster) -> list[str]:
    default_fill = _get_default_fills().get(raster.pixels.dtype.str[1:])
    import_optional("xarray", "netcdf")
    # With no _FillValue, readers would mask valid values that equal the default one.
    is_integer = raster.pixels.dtype.kind in "ui"
    if is_integer and raster.nodata is None and (raster.pixels == default_fill).any():
        raster = reserve_nodata(raster, is_forced=True)
    dataset, name, lost = encode_dataset(raster)
    for each in (dataset, *dataset.variables.values()):
        each.attrs = {key: _encode_attribute(value) for key, value in each.attrs.items()}
    if dataset[name].dtype in (np.uint8, np.int8) and "_FillValue" not in dataset[name].encoding:
        dataset[name].attrs["_FillValue"] = False  # netCDF4's no-fill mode, in which 255 is valid
    dataset.to_netcdf(path, engine="netcdf4")
    return lost


def _check_complete(path: Path, dataset: Any) -> None:
    """The library returns zeros for the absent part of a file in a classic format."""
    with path.open("rb") as file:
        is_classic = file.read(3) == b"CDF"
    if is_classic and dataset.nbytes > path.stat().st_size:
        raise ValueError("the file is truncated")


def _encode_attribute(value: Any) -> Any:
    """Encode the JSON values that Zarr's attributes allow, and NetCDF's do not, as text."""
    if isinstance(value, list):
        is_text = all(isinstance(each, str) for each in value)
        is_supported = is_text or all(type(each) in (int, float) for each in value)
    else:
        is_supported = not isinstance(value, dict | bool | None)
    return value if is_supported else json.dumps(value)


def _get_default_fills() -> dict[str, Any]:
    """The NetCDF User Guide tells readers to assume no default fill value for bytes."""
    fills = import_optional("netCDF4", "netcdf").default_fillvals
    return {code: value for code, value in fills.items() if not code.endswith("1")}
