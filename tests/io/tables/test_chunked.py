from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from unscatter.io.tables import ColumnSelection, chunked, read_table
from unscatter.io.tables.chunked import open_table

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.uniform(0, 50, (1200, 3)).round(2), columns=["lon", "lat", "z"])
IS_MARKED = FRAME.index % 300 == 7
FRAMES = {
    "float32 sentinels": FRAME.assign(z=FRAME.z.mask(IS_MARKED, -999.9).astype("float32")),
    "sentinel positions": FRAME.assign(lon=FRAME.lon.mask(IS_MARKED, -9999)),
    "missing positions": FRAME.mask(np.outer(IS_MARKED, [True, True, False])),
    "initially empty column": FRAME.assign(late=FRAME.z.mask(FRAME.index < 900)),
    "nullable integers": FRAME.assign(z=FRAME.z.round().astype("Int32").mask(IS_MARKED)),
    "text": FRAME.assign(
        lat=FRAME.lat.map("{}°N".format), z=FRAME.z.astype(str).mask(IS_MARKED, "n/a")
    ),
    "decimals": FRAME.assign(z=FRAME.z.map("{:.3f}".format).map(Decimal)),
    "metadata": FRAME.assign(FID=FRAME.index, ok=True, at=pd.Timestamp(0), name="a"),
}


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_chunked_table_equals_in_memory_table(tmp_path, monkeypatch, frame):
    monkeypatch.setattr(chunked, "_PARTITION_BYTES", 10_000)
    frame = frame.assign(tile=frame.index // 600)
    frame.to_parquet(tmp_path / "parts", partition_cols=["tile"], row_group_size=200)
    expected = read_table(tmp_path / "parts")
    actual = open_table(tmp_path / "parts", ColumnSelection())
    assert_array_equal(actual.xy.compute(), expected.xy)
    assert_array_equal(actual.values.compute(), expected.values)
    assert np.nanmin(expected.values) >= 0
    for name in ("value_names", "skipped", "sentinels"):
        assert getattr(actual, name) == getattr(expected, name)


def test_later_file_with_wider_dtype_is_not_truncated(tmp_path):
    FRAME[:2].astype({"z": int}).to_parquet(tmp_path / "0.parquet")
    FRAME[2:4].to_parquet(tmp_path / "1.parquet")
    assert_array_equal(
        open_table(tmp_path, ColumnSelection()).values.compute()[2:, 0], FRAME.z[2:4]
    )


def test_text_among_numbers_is_rejected_with_its_row(tmp_path):
    FRAME.assign(z=FRAME.z.astype(str).mask(FRAME.index == 999, "<0.5")).to_parquet(
        tmp_path / "a.pq"
    )
    with pytest.raises(ValueError, match=r"'z' holds '<0\.5' in row 1000"):
        open_table(tmp_path / "a.pq", ColumnSelection())


def test_long_format_spectra_are_rejected(tmp_path):
    rows = [(x, 0, wave, x + wave) for x in (0, 1) for wave in (100, 200, 300)]
    pd.DataFrame(rows, columns=["x", "y", "wave", "counts"]).to_parquet(tmp_path / "a.pq")
    with pytest.raises(ValueError, match="one row for each position and 'wave'"):
        open_table(tmp_path / "a.pq", ColumnSelection())
