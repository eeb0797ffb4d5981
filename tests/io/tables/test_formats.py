import struct

import laspy
import numpy as np
import pandas as pd
import pyproj
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from unscatter.io.tables import ColumnSelection, read_table

EXPECTED = np.array([[0.5, -2, 1500.25], [1, 3.25, -4], [2.5, 1e-9, 6], [7, 8, 0.125]])
FRAME = pd.DataFrame(EXPECTED, columns=["X", "y", "z"])


def read_array(path, **selection):
    table = read_table(path, ColumnSelection(**selection))
    return np.column_stack([table.xy, table.values])


def encode_gxyzf(extra_fields=b""):
    header = b"Gwyddion XYZ Field 1.0\nNChannels = 1\nNPoints=4\nZUnits1 = m\n" + extra_fields
    return header + b"\0" * (8 - len(header) % 8) + struct.pack("<12d", *EXPECTED.flat)


WRITERS = {
    "plain.npy": lambda path: np.save(path, EXPECTED),
    "named.npy": lambda path: np.save(path, FRAME.to_records(index=False)),
    "columns.npz": lambda path: np.savez(path, z=FRAME.z, y=FRAME.y, x=FRAME.X, gain=3),
    "points.npz": lambda path: np.savez(path, values=EXPECTED[:, 2:], xy=EXPECTED[:, :2]),
    "fly-scan.npz": lambda path: np.savez(
        path, **{name: FRAME[name].to_numpy().reshape(2, 2) for name in FRAME}
    ),
    "sheet.xlsx": lambda path: FRAME.to_excel(path, startrow=2, startcol=1),
    "table.parquet": lambda path: FRAME.assign(note="a").set_axis([9, 5, 7, 8]).to_parquet(path),
    "index.parquet": lambda path: FRAME.set_index(["X", "y"]).to_parquet(path),
    "hive.parquet": lambda path: FRAME.assign(tile=[1, 1, 2, 3]).to_parquet(
        path, partition_cols=["tile"]
    ),
    "scan.gxyzf": lambda path: path.write_bytes(encode_gxyzf()),
}


@pytest.mark.parametrize("name", WRITERS)
def test_format_is_read(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert_array_equal(read_array(tmp_path / name), EXPECTED)


@pytest.mark.parametrize("length", range(8))
def test_gxyzf_padding_is_skipped(tmp_path, length):
    (tmp_path / "a.gxyzf").write_bytes(encode_gxyzf(b"Title1 = H" + b"h" * length + b"\n"))
    assert read_table(tmp_path / "a.gxyzf").value_names == ["H" + "h" * length + " (m)"]
    assert_array_equal(read_array(tmp_path / "a.gxyzf"), EXPECTED)


@settings(max_examples=60)
@given(start=st.integers(0, 100), length=st.integers(0, 9), insertion=st.binary(max_size=6))
def test_damaged_gxyzf_gives_a_table_or_a_deliberate_error(
    tmp_path_factory, start, length, insertion
):
    path, data = tmp_path_factory.getbasetemp() / "damaged.gxyzf", encode_gxyzf()
    path.write_bytes(data[:start] + insertion + data[start + length :])
    cause = None
    try:
        assert len(read_table(path).xy) == 4
    except ValueError as error:
        cause = error.__cause__
    assert cause is None or type(cause) is ValueError


@pytest.fixture
def workbook_path(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as workbook:
        (FRAME * 2).to_excel(workbook, sheet_name="Before")
        FRAME.to_excel(workbook, sheet_name="After")
    return tmp_path / "a.xlsx"


def test_several_sheets_require_dataset(workbook_path):
    with pytest.raises(ValueError, match="--dataset from 'Before', 'After'"):
        read_table(workbook_path)


def test_dataset_selects_sheet(workbook_path):
    assert_array_equal(read_array(workbook_path, dataset="after"), EXPECTED)


def test_numeric_cell_is_not_parsed_as_grouped_integer(tmp_path):
    pd.DataFrame({"x": [1, 2], "y": [3, 4], "z": [1.234, "2,5"]}).to_excel(tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match="mixes the decimal marks"):
        read_table(tmp_path / "a.xlsx")


def test_parquet_column_numbers_count_all_columns(tmp_path):
    FRAME.assign(ok=True, at=pd.Timestamp(0)).iloc[:, ::-1].to_parquet(tmp_path / "a.parquet")
    assert_array_equal(read_array(tmp_path / "a.parquet", x="5", y="4"), EXPECTED)


@pytest.mark.parametrize(("name", "save"), [("a.npy", np.save), ("a.npz", np.savez)])
def test_pickles_are_rejected(tmp_path, name, save):
    save(tmp_path / name, EXPECTED.astype(object))
    with pytest.raises(ValueError, match=r"(?i)object"):
        read_table(tmp_path / name)


def write_point_cloud(path):
    header = laspy.LasHeader(point_format=6, version="1.4")
    header.scales, header.offsets = np.full(3, 0.001), np.array([5e5, 4e6, 0])
    header.add_crs(pyproj.CRS.from_epsg(32633))
    cloud = laspy.LasData(header)
    cloud.x, cloud.y, cloud.z = (EXPECTED + header.offsets).T
    cloud.intensity, cloud.withheld = np.array([5, 6, 7, 8]), np.array([0, 0, 0, 1])
    cloud.write(path)
    return path


@pytest.mark.parametrize("suffix", ["las", "laz"])
def test_point_cloud_is_scaled_and_omits_withheld_points(tmp_path, suffix):
    actual = read_array(write_point_cloud(tmp_path / f"a.{suffix}"))
    assert_allclose(actual - [5e5, 4e6, 0], EXPECTED[:3], atol=1e-3)


def test_point_cloud_crs_is_read(tmp_path):
    assert pyproj.CRS(read_table(write_point_cloud(tmp_path / "a.las")).crs).to_epsg() == 32633


def test_point_cloud_dimension_is_selected(tmp_path):
    actual = read_array(write_point_cloud(tmp_path / "a.las"), values=["intensity"])
    assert actual[:, 2].tolist() == [5, 6, 7]


def test_truncated_point_cloud_is_rejected(tmp_path):
    path = write_point_cloud(tmp_path / "a.las")
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(ValueError, match="3 points, but its header specifies 4"):
        read_table(path)
