"""From a raster to an xarray dataset that follows the CF conventions."""

import re
from typing import Any

import numpy as np

from unscatter.core.arrays import Array
from unscatter.core.coordinates import wrap_resized_data_array
from unscatter.io.cf_decoding import CfHeader
from unscatter.io.cf_georeference import make_coordinates
from unscatter.io.metadata import (
    REFERENCE_ATTRIBUTES,
    Metadata,
    list_lost_metadata,
    remove_stale_attributes,
)
from unscatter.io.raster import Raster

_VALID_NAME = re.compile(r"[^\W_][\w.@+-]*")
_UNSUPPORTED_METADATA = {
    Metadata.CONTROL_POINTS,
    Metadata.RPCS,
    Metadata.ALPHA,
    Metadata.COLOUR_PROFILE,
    Metadata.COLOUR_TABLE,
    Metadata.MIN_WHITE,
    Metadata.HEADER,
}


def encode_dataset(raster: Raster) -> tuple[Any, str, list[str]]:
    """Return the dataset, the name of its gridded variable, and the metadata that it lacks."""
    is_float = raster.pixels.dtype.kind == "f"
    pixels = raster.to_float_pixels() if is_float else raster.pixels
    if isinstance(header := raster.header, CfHeader):
        dataset, name = _update_dataset(header, pixels), header.variable.name
        _restore_gdal_transform(dataset, header, raster)
        others = ", ".join(header.other_variables)
        lost = [f"other variables ({others})"] if others else []
    else:
        name = raster.name if raster.name and _VALID_NAME.fullmatch(raster.name) else "values"
        dataset, lost = _create_dataset(raster, pixels, name), _list_unsupported(raster)
    for coordinate in dataset.coords.values():
        coordinate.encoding["_FillValue"] = None  # CF allows no missing coordinates
    if raster.nodata is not None:
        dataset[name].encoding["_FillValue"] = pixels.dtype.type(raster.nodata)
    return dataset, name, lost


def _update_dataset(header: CfHeader, pixels: Array) -> Any:
    """Return the input's dataset with new pixels, and with no attribute that they invalidate."""
    values = pixels.reshape(*pixels.shape[:2], *header.variable.shape[2:])
    variable = wrap_resized_data_array(header.variable, values).transpose(*header.file_order)
    dataset = header.context.assign({variable.name: variable}).copy().drop_encoding()
    dataset.attrs = remove_stale_attributes(dataset.attrs)
    for each in dataset.variables.values():
        each.attrs = {
            key: value
            for key, value in remove_stale_attributes(each.attrs).items()
            if key not in REFERENCE_ATTRIBUTES or _has_referenced_variables(dataset, str(value))
        }
    return dataset


def _restore_gdal_transform(dataset: Any, header: CfHeader, raster: Raster) -> None:
    """Update a GeoTransform attribute, and label the axes so that GDAL finds the row order."""
    if raster.georeference is None or raster.georeference.affine is None:
        return
    numbers = raster.georeference.affine[:, [2, 0, 1]].ravel().tolist()
    for name, variable in header.context.variables.items():
        if "GeoTransform" in variable.attrs:
            dataset[name].attrs["GeoTransform"] = " ".join(map(str, numbers))
            for dim, axis in zip(header.variable.dims, "YX", strict=False):
                dataset[dim].attrs.setdefault("axis", axis)


def _has_referenced_variables(dataset: Any, reference: str) -> bool:
    return all(name.endswith(":") or name in dataset.variables for name in reference.split())


def _create_dataset(raster: Raster, pixels: Array, name: str) -> Any:
    import xarray

    sizes = {dimension.name: dimension.size for dimension in raster.dimensions}
    if not sizes and pixels.ndim == 3:
        sizes = {"band": raster.channel_count}
    variable = xarray.DataArray(
        pixels.reshape(*pixels.shape[:2], *sizes.values()),
        {
            dimension.name: (dimension.name, dimension.values, dict(dimension.attributes))
            for dimension in raster.dimensions
            if dimension.values is not None
        },
        ("y", "x", *sizes),
        name,
        _make_attributes(raster, pixels.dtype),
    ).transpose(..., "y", "x")
    if "band" in sizes and not raster.dimensions:  # GDAL needs a numeric coordinate
        variable.coords["band"] = np.arange(1, raster.channel_count + 1)
    if len(sizes) == 1 and len(set(raster.labels[2:])) > 1:
        variable.coords["band_name"] = tuple(sizes), np.array(raster.labels[2:], object)
    if len(sizes) == 1 and len(set(raster.units)) > 1:
        variable.coords["band_units"] = tuple(sizes), np.array(raster.units, object)
    if raster.georeference is not None:
        variable.coords.update(make_coordinates(raster.georeference, pixels.shape[:2]))
    if "crs" in variable.coords:
        variable.encoding["grid_mapping"] = "crs"
    return variable.to_dataset()


def _make_attributes(raster: Raster, dtype: np.dtype) -> dict[str, Any]:
    attributes = {
        key: int(value) if isinstance(value, bool) else value
        for key, value in raster.attributes.items()
        if _VALID_NAME.fullmatch(key) and key not in ("dtype", "CLASS", "NAME")  # reserved
    }
    if len(set(raster.labels[2:])) == 1 and raster.labels[2] != raster.name:
        attributes.setdefault("long_name", raster.labels[2])
    if raster.common_unit:
        attributes["units"] = raster.common_unit
    if "flag_values" in attributes:
        attributes["flag_values"] = np.array(attributes["flag_values"]).astype(dtype)
    return attributes


def _list_unsupported(raster: Raster) -> list[str]:
    stored = set(Metadata) - _UNSUPPORTED_METADATA
    if raster.georeference is not None and raster.georeference.affine is None:
        stored.remove(Metadata.CRS)
    return list_lost_metadata(raster, stored)
