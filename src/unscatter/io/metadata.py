"""Which metadata a raster has, and which attributes must not be copied to an output."""

import re
from collections.abc import Collection, Mapping
from enum import StrEnum
from typing import Any

from unscatter.io.lazy_arrays import is_lazy
from unscatter.io.raster import Raster

# Attributes that describe the input's storage, value range or pixel size.
_STALE_ATTRIBUTE = re.compile(
    r"_.*|missing_value|nodata(vals)?|scale_factor|add_offset|scales|offsets"
    r"|(unpacked_)?valid_(range|min|max)|actual_(range|min|max)|(data|value)_(min|max)"
    r"|statistics_.*|least_significant_digit|tifftag_(m..samplevalue|.resolution|resolutionunit)"
    r"|(geo)?transform|res|geospatial_(lat|lon)_resolution|spatial_resolution",
    re.IGNORECASE,
)
# CF attributes that name other variables of the same file.
REFERENCE_ATTRIBUTES = (
    "bounds", "climatology", "cell_measures", "ancillary_variables", "grid_mapping", "coordinates",
)  # fmt: skip


class Metadata(StrEnum):
    """The kinds of metadata. Each value is the description shown to the user."""

    CRS = "CRS"
    TRANSFORM = "pixel coordinates"
    CONTROL_POINTS = "ground control points"
    RPCS = "RPCs"
    MISSING = "missing-data mask"
    PACKING = "scale and offset"
    UNIT = "units"
    CHANNEL_UNITS = "units of each band"
    NAME = "variable name"
    CHANNEL_NAMES = "band names"
    DIMENSIONS = "stack dimensions"
    DIMENSION_VALUES = "stack coordinates"
    ATTRIBUTES = "attributes"
    ALPHA = "alpha interpretation"
    COLOUR_PROFILE = "colour profile"
    COLOUR_TABLE = "colour table"
    MIN_WHITE = "MinIsWhite display"
    HEADER = "header"


def remove_stale_attributes(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in attributes.items() if not _STALE_ATTRIBUTE.fullmatch(key)}


def list_lost_metadata(raster: Raster, stored: Collection[Metadata]) -> list[str]:
    """Describe the raster's metadata whose kinds are not in `stored`."""
    georeference = raster.georeference
    is_present = {
        Metadata.CRS: georeference and georeference.crs,
        Metadata.TRANSFORM: georeference and georeference.affine is not None,
        Metadata.CONTROL_POINTS: georeference and georeference.control_points is not None,
        Metadata.RPCS: georeference and georeference.rpcs,
        Metadata.MISSING: Metadata.MISSING not in stored and _has_marked_values(raster),
        Metadata.PACKING: raster.packing is not None,
        Metadata.UNIT: raster.common_unit,
        Metadata.CHANNEL_UNITS: len(set(raster.units)) > 1,
        Metadata.NAME: raster.name,
        Metadata.CHANNEL_NAMES: set(raster.labels[2:]) - {raster.name, ""},
        Metadata.DIMENSIONS: raster.is_stack,
        Metadata.DIMENSION_VALUES: any(each.values is not None for each in raster.dimensions),
        Metadata.ATTRIBUTES: raster.attributes,
        Metadata.ALPHA: raster.has_alpha,
        Metadata.MIN_WHITE: raster.is_min_white,
        Metadata.COLOUR_PROFILE: raster.colour_profile,
        Metadata.COLOUR_TABLE: raster.colour_table is not None,
    }
    details = {
        Metadata.DIMENSIONS: [each.name for each in raster.dimensions],
        Metadata.DIMENSION_VALUES: [d.name for d in raster.dimensions if d.values is not None],
    }
    lost = [
        f"{kind} ({', '.join(details[kind])})" if kind in details else str(kind)
        for kind, value in is_present.items()
        if value and kind not in stored
    ]
    return lost if Metadata.HEADER in stored else [*lost, *raster.header_contents]


def _has_marked_values(raster: Raster) -> bool:
    if raster.nodata is None and (raster.mask is None or raster.has_alpha):  # alpha is the mask
        return False
    return is_lazy(raster.pixels) or bool(raster.find_missing().any())
