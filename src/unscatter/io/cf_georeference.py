"""CF coordinate variables and grid mappings, to and from a georeference."""

import re
from typing import Any

import numpy as np

from unscatter.core.arrays import Array, Shape
from unscatter.core.coordinates import X_NAMES, Y_NAMES
from unscatter.io.errors import import_optional
from unscatter.io.georeference import CELESTIAL, WGS84, Georeference, parse_crs

_MAX_DEVIATION_PIXELS = 0.1  # of evenly spaced coordinates, which float32 rounds
_METRES_PER_UNIT = {
    r"m|met(er|re)s?": 1,
    r"km|kilomet(er|re)s?": 1000,
    r"ft|f(oo|ee)t|international_f(oo|ee)t": 0.3048,
    r"us_survey_f(oo|ee)t": 1200 / 3937,
}
_CRS_TEXT_ATTRIBUTES = (
    "crs_wkt", "spatial_ref", "esri_pe_string", "proj4", "proj4_params", "proj4text", "epsg_code",
)  # fmt: skip
_AXIS_PATTERNS = {
    "x": r"(grid_)?longitude|projection_x_(angular_)?coordinate|degrees?_?e(ast)?",
    "y": r"(grid_)?latitude|projection_y_(angular_)?coordinate|degrees?_?n(orth)?",
}


def get_axis_role(coordinate: Any) -> str | None:
    """Return "x" or "y" if a variable's name or CF attributes identify a horizontal axis."""
    keys = ("axis", "standard_name", "units")
    descriptions = [str(coordinate.attrs.get(key)).lower() for key in keys]
    for role, names in (("x", X_NAMES), ("y", Y_NAMES)):
        if str(coordinate.name).lower() in names or any(
            text == role or re.fullmatch(_AXIS_PATTERNS[role], text) for text in descriptions
        ):
            return role
    return None


def find_spatial_dimensions(variable: Any) -> tuple[str, str]:
    """Return the row and column dimensions: y and x if both are identified, else the last two."""
    dims = {get_axis_role(variable[dim]): dim for dim in variable.dims}
    if "x" in dims and "y" in dims:
        return dims["y"], dims["x"]
    extended = [d for d in variable.dims if variable.sizes[d] > 1 and d not in ("band", "channel")]
    rows, columns = (extended if len(extended) >= 2 else variable.dims)[-2:]
    return rows, columns


def read_georeference(variable: Any, dataset: Any) -> Georeference | None:
    """Return the georeference of a (y, x, ...) variable whose coordinates are evenly spaced."""
    y_axis, x_axis = (variable[dim] for dim in variable.dims[:2])
    mapping = _find_grid_mapping(variable, dataset)
    crs = _parse_grid_mapping(mapping, x_axis)
    if crs is None and _is_angle(x_axis, "lon", "e") and _is_angle(y_axis, "lat", "n"):
        crs = WGS84
    if not {x_axis.name, y_axis.name} <= set(variable.coords):
        return _read_transform_attribute(variable, mapping, crs)
    x_values = x_axis.values
    if _is_angle(x_axis, "lon", "e") and x_values.dtype.kind in "uif":
        x_values = np.unwrap(x_values.astype(float), period=360)
    x_fit, y_fit = fit_regular_axis(x_values), fit_regular_axis(y_axis.values)
    if x_fit is None or y_fit is None:
        return None
    (x_start, x_step), (y_start, y_step) = x_fit, y_fit
    affine = np.array([[x_step, 0, x_start - x_step / 2], [0, y_step, y_start - y_step / 2]])
    factors = [[_get_unit_factor(axis, mapping, crs)] for axis in (x_axis, y_axis)]
    return Georeference(affine * factors, crs)


def make_coordinates(georeference: Georeference, shape: Shape) -> dict[str, Any]:
    """Return the coordinate variables x and y, and the grid mapping `crs` if there is a CRS."""
    grid = georeference.to_grid(shape)
    if georeference.affine is None:
        return {}
    if grid is None:
        raise ValueError("the image is rotated, which CF axes cannot express; write a .tif file")
    attributes = {"X": {"axis": "X"}, "Y": {"axis": "Y"}}
    coordinates: dict[str, Any] = {}
    if georeference.crs == CELESTIAL:
        attributes["X"] |= {"long_name": "right ascension (ICRS)", "units": "degree"}
        attributes["Y"] |= {"long_name": "declination (ICRS)", "units": "degree"}
    elif georeference.crs is not None:
        wkt = parse_crs(georeference.crs).to_wkt(version="WKT2_2019")
        crs = import_optional("pyproj", "netcdf").CRS(wkt)
        attributes |= {axis["axis"]: axis for axis in crs.cs_to_cf()}
        coordinates["crs"] = (), 0, crs.to_cf()
    return coordinates | {"x": ("x", grid.x, attributes["X"]), "y": ("y", grid.y, attributes["Y"])}


def fit_regular_axis(centres: Array) -> tuple[float, float] | None:
    """Return the first value and the step of evenly spaced numbers, or else None."""
    if len(centres) < 2 or centres.dtype.kind not in "uif":
        return None
    regular, step = np.linspace(float(centres[0]), float(centres[-1]), len(centres), retstep=True)
    is_regular = step != 0 and np.abs(centres - regular).max() <= _MAX_DEVIATION_PIXELS * abs(step)
    return (float(regular[0]), float(step)) if is_regular else None


def _is_angle(axis: Any, name_prefix: str, direction: str) -> bool:
    has_units = re.match(f"degrees?_?{direction}", str(axis.attrs.get("units")).lower())
    return bool(has_units) or str(axis.name).lower().startswith(name_prefix)


def _find_grid_mapping(variable: Any, dataset: Any) -> dict[str, Any]:
    """Return the grid mapping's attributes. In CF's form "crs: x y", the first name is used."""
    names = re.findall(r"[^\s:]+", str(variable.attrs.get("grid_mapping", "")))[:1]
    for name in (*names, *variable.coords, "crs", "spatial_ref"):
        attributes = dataset[name].attrs if name in dataset.variables else {}
        if {"grid_mapping_name", *_CRS_TEXT_ATTRIBUTES} & set(attributes):
            return attributes
    # GDAL's Zarr driver writes `_CRS`.
    text = variable.attrs.get("crs") or variable.attrs.get("_CRS", {}).get("wkt")
    return {"crs_wkt": text} if text else variable.attrs


def _parse_grid_mapping(mapping: dict[str, Any], x_axis: Any) -> str | None:
    texts = [str(mapping[key]) for key in _CRS_TEXT_ATTRIBUTES if key in mapping]
    if not texts and "grid_mapping_name" not in mapping:
        return None
    pyproj = import_optional("pyproj", "netcdf")
    # CF gives the false origin in the axes' units, but pyproj expects metres.
    metres = _get_metres_per_unit(x_axis) or 1
    origin = {k: mapping[k] * metres for k in ("false_easting", "false_northing") if k in mapping}
    for parameters in (*({"crs_wkt": text} for text in texts), mapping | origin):
        try:
            return pyproj.CRS.from_cf(parameters).to_wkt()
        except (pyproj.exceptions.CRSError, KeyError):
            continue  # the output's note reports the grid mapping as not stored
    return None


def _get_metres_per_unit(axis: Any) -> float | None:
    unit = str(axis.attrs.get("units")).strip().lower()
    return next((m for pattern, m in _METRES_PER_UNIT.items() if re.fullmatch(pattern, unit)), None)


def _get_unit_factor(axis: Any, mapping: dict[str, Any], crs: str | None) -> float:
    """Return the factor from the axis's unit to the unit of a projected `crs`."""
    metres = _get_metres_per_unit(axis)
    if str(axis.attrs.get("units")).startswith("rad"):  # a geostationary satellite's scan angle
        metres = mapping.get("perspective_point_height")
    if crs is None or metres is None or not (parsed := parse_crs(crs)).is_projected:
        return 1
    return float(metres) / parsed.linear_units_factor[1]


def _read_transform_attribute(
    variable: Any, mapping: dict[str, Any], crs: str | None
) -> Georeference | None:
    """Read `transform` in rasterio's order, or the GeoTransform of rioxarray's rotated grids."""
    if "transform" in variable.attrs:
        return Georeference(np.reshape(variable.attrs["transform"][:6], (2, 3)), crs)
    if "GeoTransform" in mapping and "xc" in variable.coords:
        numbers = np.array(mapping["GeoTransform"].split(), float)
        return Georeference(numbers.reshape(2, 3)[:, [1, 2, 0]], crs)
    return None
