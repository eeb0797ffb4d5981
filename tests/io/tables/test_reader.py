import numpy as np
import pytest
from numpy.testing import assert_array_equal

from unscatter.io.tables import Table, write_table

TEXT = "x,y,z\n0,0,1\n1,0,2\n2,1,-999.25\n0,2,-999.25\n1,3,0\n"


def test_sentinel_is_replaced_and_reported(read_text):
    table = read_text(TEXT)
    assert_array_equal(table.values[:, 0], [1, 2, np.nan, np.nan, 0])
    assert table.sentinels == [-999.25]


def test_nodata_nan_keeps_sentinels(read_text):
    assert read_text(TEXT, nodata=np.nan).values.min() == -999.25


def test_nodata_zero_keeps_positions_at_origin(read_text):
    table = read_text(TEXT, nodata=0)
    assert np.isfinite(table.xy).all()
    assert np.isnan(table.values[-1, 0])


def test_long_format_becomes_spectra(read_text):
    rows = "".join(f"{x}\t-5\t{wave}\t{x + wave}\n" for x in (0, 1) for wave in (300, 200, 100))
    table = read_text("#X\t\t#Y\t\t#Wave\t\t#Intensity\n" + rows)
    assert_array_equal(table.values, [[100, 200, 300], [101, 201, 301]])


@pytest.mark.parametrize("header", ["", "/ X Y MAG\n"])
def test_line_records_label_their_rows(read_text, header):
    table = read_text(header + "Line 10\n0 0 1\n\n1 0 2\nTIE 10\n0 1 3\n", line_ids="line")
    assert table.line_ids.tolist() == ["Line 10", "Line 10", "Tie 10"]


def test_line_id_column_follows_skipped_rows_and_is_not_a_value(read_text):
    table = read_text("x,y,track,z\n0,0,7,1\n,,8,2\n\n1,0,9,3\nTotal,,,6\n", line_ids="track")
    assert (table.line_ids.tolist(), table.value_names) == (["7", "9"], ["z"])


def test_row_without_line_id_is_rejected(read_text):
    with pytest.raises(ValueError, match="line 3 has no 'track'"):
        read_text("x,y,track,z\n0,0,A,1\n1,0,,3\n", line_ids="track")


def test_dataset_is_rejected_for_text(read_text):
    with pytest.raises(ValueError, match="--dataset 'z' selects a sheet"):
        read_text(TEXT, dataset="z")


def test_written_column_name_is_not_a_formula(tmp_path):
    write_table(tmp_path / "a.csv", Table(np.ones((1, 2)), np.ones((1, 1)), "x", "y", ["=A1"]))
    assert (tmp_path / "a.csv").read_text().startswith("x,y,'=A1\n")
