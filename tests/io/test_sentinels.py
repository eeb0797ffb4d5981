import numpy as np
import pytest

from unscatter.io.sentinels import find_partitioned_sentinels, find_sentinels_by_column

VALUES = np.random.default_rng(0).uniform(20, 30, 200)
DEPTHS = np.random.default_rng(0).integers(-3000, 0, 20_000).astype(float)


def find_sentinels(*partitions):
    return find_partitioned_sentinels(lambda function: [*map(function, partitions)])


def find_position_sentinels(values, nodata=None):
    columns = [np.asarray(values, float)]
    return find_sentinels_by_column(lambda function: [function(columns)], nodata)[0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "code", [-9999, -999.25, -99.99, -32768, 9999, 999.9, 1e20, 1e33, -3.4028234e38, 2**31 - 1]
)
def test_repeated_code_is_found_as_stored(code, dtype):
    values = np.r_[VALUES, code, code, np.nan, np.inf].astype(dtype)
    assert find_sentinels(values) == [float(dtype(code))]


def test_several_codes_are_found():
    assert find_sentinels(np.r_[VALUES, [-9999, -99, 1e33] * 2]) == [-9999, -99, 1e33]


def test_code_is_found_in_integer_image():
    assert find_sentinels(np.array([[3, -32768], [-32768, 9]], np.int16)) == [-32768]


def test_single_distant_negative_code_is_found():
    assert find_sentinels(np.r_[VALUES, -9999]) == [-9999]


def test_frequent_code_inside_data_range_is_found():
    assert find_sentinels(np.r_[DEPTHS, [-999] * 500]) == [-999]


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(DEPTHS, id="depths that include -999"),
        pytest.param(np.arange(-999.0, 1000).repeat(3), id="ramp that ends at codes"),
        pytest.param(np.array([0, 65535] * 9), id="binary image"),
        pytest.param(np.minimum(VALUES * 2500, 65535), id="saturated image"),
        pytest.param(np.logspace(15, 18, 4).repeat(5), id="doping levels"),
        pytest.param(np.r_[VALUES, 1e9], id="one bright point"),
        pytest.param(np.full(5, np.nan), id="no finite value"),
    ],
)
def test_measurements_are_not_sentinels(values):
    assert find_sentinels(values) == []


def test_partitions_give_same_result_as_whole_column():
    partitions = [np.full(1, -999.25), VALUES, np.empty(0), np.array([-999.25, 1e33, 1e33])]
    assert (
        find_sentinels(*partitions) == find_sentinels(np.concatenate(partitions)) == [-999.25, 1e33]
    )


def test_distant_code_is_found_in_positions():
    assert find_position_sentinels([52.1, 52.3, -999, -999]) == [-999]


def test_lattice_edge_is_not_a_position_sentinel():
    assert find_position_sentinels([-999, -666, -333, 0] * 4) == []


@pytest.mark.parametrize(("origin", "expected"), [(1, []), (500_000, [0])])
def test_nodata_applies_to_positions_only_outside_their_range(origin, expected):
    assert find_position_sentinels([0, origin, origin + 1, origin + 2], nodata=0) == expected
