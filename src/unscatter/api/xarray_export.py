"""Conversion of a field to a DataArray with CF coordinates."""

from typing import Any

from unscatter.api.containers import is_data_array
from unscatter.api.sample_fit import SampleFit
from unscatter.core.grid import Grid
from unscatter.io.errors import import_optional
from unscatter.io.georeference import parse_crs

_GRID_MAPPING = "spatial_ref"  # the name that rioxarray and GDAL use


def make_data_array(fit: SampleFit, grid: Grid, crs: Any) -> Any:
    """Render `grid`. Values that were a DataArray keep their name, attributes and CRS."""
    xarray, container = import_optional("xarray", "netcdf"), fit.container
    if is_data_array(container.template):
        array = fit.render(grid)
    else:
        coords, pixels = {"y": grid.y, "x": grid.x}, fit.evaluate_grid(grid)
        array = xarray.DataArray(pixels, coords, ("y", "x", "channel"))
        array = array if container.channel_shape else array.squeeze("channel")
    array = array.transpose(..., "y", "x")  # GDAL and CF expect the spatial axes last
    if container.unit is not None:
        array.attrs["units"] = str(container.unit)
    for name in ("x", "y"):
        array[name].attrs["axis"] = name.upper()
        if fit.position_unit is not None:
            array[name].attrs["units"] = str(fit.position_unit)
    if crs is None and _GRID_MAPPING in array.coords:
        crs = array[_GRID_MAPPING].attrs.get("crs_wkt")
    return array if crs is None else _assign_crs(array, grid, parse_crs(crs))


def _assign_crs(array: Any, grid: Grid, crs: Any) -> Any:
    transform = grid.extent[0], grid.step[0], 0, grid.extent[3], 0, grid.step[1]
    attributes = {"crs_wkt": crs.to_wkt(), "GeoTransform": " ".join(map(str, transform))}
    array = array.assign_coords({_GRID_MAPPING: ((), 0, attributes)})
    array.attrs.pop("grid_mapping", None)
    array.encoding["grid_mapping"] = _GRID_MAPPING
    if crs.is_geographic:
        array.x.attrs |= {"standard_name": "longitude", "units": "degrees_east"}
        array.y.attrs |= {"standard_name": "latitude", "units": "degrees_north"}
    else:
        for name in ("x", "y"):
            array[name].attrs["standard_name"] = f"projection_{name}_coordinate"
    return array
