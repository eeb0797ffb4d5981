"""GDAL's text tags, including its convention for the dimensions of a NetCDF variable."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from unscatter.core.arrays import Array
from unscatter.io.metadata import REFERENCE_ATTRIBUTES, remove_stale_attributes
from unscatter.io.raster import Dimension, Raster

_DIMENSION_SCOPES = ("NETCDF_DIM", "STACK_DIM")
_NETCDF_DOUBLE = 6  # the type code in a NETCDF_DIM_name_DEF tag
_INTERPRETED_TAGS = ("AREA_OR_POINT", "NODATA_VALUES", "units", *REFERENCE_ATTRIBUTES)


def parse_tags(
    raster: Raster, tags: Mapping[str, str], band_tags: Sequence[Mapping[str, str]]
) -> Raster:
    """Fill the raster's name, dimensions and attributes from dataset and band tags."""
    name = band_tags[0].get("NETCDF_VARNAME")
    shared_tags = dict(set.intersection(*(set(each.items()) for each in band_tags)))
    attributes: dict[str, Any] = {
        **_get_scoped_tags(tags, "NC_GLOBAL"),
        **{key: value for key, value in tags.items() if "#" not in key},
        **dict(sorted(shared_tags.items())),
    }
    units = tuple(each.get("units", tags.get("units", "")) for each in band_tags)
    if "flag_values" in attributes:
        attributes["flag_values"] = _parse_numbers(attributes["flag_values"])
    has_classes = "flag_values" in attributes or attributes.get("LAYER_TYPE") == "thematic"
    dimensions = raster.dimensions or _parse_dimensions(tags, raster.channel_count)
    # Drop the names that `format_band_names` derives from the coordinates.
    has_derived_names = any(f"{each.name}=" in "".join(raster.labels) for each in dimensions)
    return replace(
        raster,
        labels=() if has_derived_names else raster.labels,
        name=name,
        units=raster.units or (units if any(units) else ()),
        dimensions=dimensions,
        is_categorical=raster.is_categorical or has_classes,
        attributes={
            key: value
            for key, value in remove_stale_attributes(attributes).items()
            if key not in _INTERPRETED_TAGS and not key.startswith(("NETCDF_", *_DIMENSION_SCOPES))
        },
    )


def format_dataset_tags(raster: Raster) -> dict[str, str]:
    tags = {key: _format_value(value) for key, value in raster.attributes.items()}
    if raster.has_joint_nodata:
        tags["NODATA_VALUES"] = " ".join([f"{raster.nodata:.0f}"] * raster.channel_count)
    # rioxarray cannot open a GeoTIFF whose NETCDF_DIM tags describe more than one dimension.
    scope = _DIMENSION_SCOPES[len(raster.dimensions) > 1]
    if raster.dimensions:
        tags[f"{scope}_EXTRA"] = _format_value([each.name for each in raster.dimensions])
    for dimension in raster.dimensions:
        prefix = f"{scope}_{dimension.name}"
        tags[f"{prefix}_DEF"] = _format_value([dimension.size, _NETCDF_DOUBLE])
        if dimension.values is not None and dimension.values.dtype.kind in "uif":
            tags[f"{prefix}_VALUES"] = _format_value(dimension.values)
        tags |= {f"{dimension.name}#{k}": _format_value(v) for k, v in dimension.attributes.items()}
    return tags


def format_band_tags(raster: Raster) -> list[dict[str, str]]:
    """Return each band's variable name and its coordinate in each dimension."""
    name = {"NETCDF_VARNAME": raster.name} if raster.name else {}
    coordinates = _list_coordinates(raster) or [{}] * raster.channel_count
    return [name | {f"NETCDF_DIM_{k}": v for k, v in each.items()} for each in coordinates]


def format_band_names(raster: Raster) -> list[str]:
    """Return the channel names; the layers of one variable are named by their coordinates."""
    if not raster.is_stack or len(set(raster.labels[2:])) > 1:
        return list(raster.labels[2:])
    return [
        " ".join([*raster.labels[2:3], *(f"{key}={value}" for key, value in each.items())])
        for each in _list_coordinates(raster)
    ]


def _list_coordinates(raster: Raster) -> list[dict[str, str]]:
    if not raster.dimensions:
        return []
    return [
        {
            dimension.name: str(index if dimension.values is None else dimension.values[index])
            for dimension, index in zip(raster.dimensions, indices, strict=True)
        }
        for indices in np.ndindex(*(dimension.size for dimension in raster.dimensions))
    ]


def _parse_dimensions(tags: Mapping[str, str], band_count: int) -> tuple[Dimension, ...]:
    dimensions = []
    scope = _DIMENSION_SCOPES["NETCDF_DIM_EXTRA" not in tags]
    for name in re.findall(r"[^{},]+", tags.get(f"{scope}_EXTRA", "")):
        size = int(re.findall(r"\d+", tags.get(f"{scope}_{name}_DEF", "") + ",0")[0])
        values = _parse_numbers(tags.get(f"{scope}_{name}_VALUES", ""))
        attributes = _get_scoped_tags(tags, name)
        dimensions.append(
            Dimension(name, size, values if len(values) == size else None, attributes)
        )
    # The tags are stale in a file that holds a subset of the original bands.
    return tuple(dimensions) if math.prod(each.size for each in dimensions) == band_count else ()


def _get_scoped_tags(tags: Mapping[str, str], scope: str) -> dict[str, str]:
    prefix = f"{scope}#"
    scoped = {k.removeprefix(prefix): v for k, v in tags.items() if k.startswith(prefix)}
    return {
        k: v for k, v in remove_stale_attributes(scoped).items() if k not in REFERENCE_ATTRIBUTES
    }


def _parse_numbers(text: str) -> Array:
    """Parse GDAL's `{1,2}` or the `[1 2]` that rioxarray writes."""
    return np.array(re.findall(r"[-+]?\d+\.?\d*(?:[eE][-+]?\d+)?", text), float)


def _format_value(value: Any) -> str:
    if np.ndim(value) == 0:
        return str(value)
    return "{" + ",".join(map(str, np.ravel(value).tolist())) + "}"
