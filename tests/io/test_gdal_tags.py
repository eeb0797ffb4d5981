"""GDAL's text tags."""

import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from unscatter.io.gdal_tags import format_band_tags, format_dataset_tags, parse_tags
from unscatter.io.raster import Dimension, Raster

TAG_KEYS = ["NETCDF_DIM_EXTRA", "NETCDF_DIM_t_DEF", "NETCDF_DIM_t_VALUES", "flag_values", "t#units"]
COORDINATES = st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=3)


@given(st.lists(COORDINATES, min_size=1, max_size=3))
def test_dimension_values_round_trip(coordinates):
    dimensions = tuple(Dimension(f"d{i}", len(c), np.array(c)) for i, c in enumerate(coordinates))
    pixels = np.zeros((1, 1, math.prod(map(len, coordinates))))
    raster = Raster(pixels, dimensions=dimensions)
    parsed = parse_tags(Raster(pixels), format_dataset_tags(raster), format_band_tags(raster))
    assert [each.values.tolist() for each in parsed.dimensions] == coordinates


@given(st.fixed_dictionaries({key: st.text("{},t-.e29", max_size=8) for key in TAG_KEYS}))
def test_malformed_tags_never_contradict_band_count(tags):
    raster = parse_tags(Raster(np.zeros((1, 1, 2))), tags, [{}, {}])
    assert not raster.dimensions or math.prod(each.size for each in raster.dimensions) == 2
