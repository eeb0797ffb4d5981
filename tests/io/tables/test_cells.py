import math

import pytest
from astropy.coordinates import Angle
from hypothesis import given, settings
from hypothesis import strategies as st

from unscatter.io.tables.cells import is_numeric, parse_angle, parse_number


@pytest.mark.parametrize(
    ("cell", "decimal_mark", "expected"),
    [
        ("1,234.5", ".", 1234.5),
        ("1.234,5", ",", 1234.5),
        ("1\N{NO-BREAK SPACE}234,5", ",", 1234.5),
        ("1'234'567", None, 1234567),
        ("1,500", ".", 1500),
        ("1,500", ",", 1.5),
        ("1,500", None, None),
        ("1,5", None, 1.5),
        ("1.5D+03", ".", 1500),
        ("-Inf", ".", -math.inf),
        ("01.03.2024", ",", None),
        ("1.3.24", ",", None),
        ("1_000", ".", None),
        ("12,34,5", ".", None),
    ],
)
def test_parse_number(cell, decimal_mark, expected):
    assert parse_number(cell, decimal_mark) == expected


@pytest.mark.parametrize(
    "cell",
    [
        "3°30'36\"W",
        "3° 30' 36'' W",
        "W3°30.6'",
        "W 3 30.6",
        "3 30 36 w",
        "-3:30:36",
        "-03 30 36.0",
        "-3d30m36s",
        "3º30\N{PRIME}36\N{DOUBLE PRIME}W",
        "3°30,6'W",
        "3.51W",
        "-3.51°",
    ],
)
def test_angle_notations_are_equivalent(cell):
    assert is_numeric(cell)
    assert parse_angle(cell, "x") == pytest.approx(-3.51)


@pytest.mark.parametrize("cell", ["52 15 30 S", "52 15 30S", "52d15m30sS", "52°15'30\"s"])
def test_southern_hemisphere_is_not_a_seconds_mark(cell):
    assert parse_angle(cell, "y") == pytest.approx(-52.258333333)


@pytest.mark.parametrize("cell", ["3°30'N", "-3°30'W", "3°75'", "3.5°30'", "E3°W"])
def test_invalid_longitude_is_rejected(cell):
    assert parse_angle(cell, "x") is None


@given(degrees=st.floats(-90, 90), separator=st.sampled_from([":", " ", "dms"]))
def test_declination_matches_astropy(degrees, separator):
    cell = str(Angle(degrees, "deg").to_string(sep=separator, precision=5, alwayssign=True))
    assert parse_angle(cell, "y") == pytest.approx(degrees, abs=1e-8)


@given(degrees=st.floats(0, 359.9), separator=st.sampled_from([":", " ", "hms"]))
def test_right_ascension_matches_astropy(degrees, separator):
    cell = str(Angle(degrees, "deg").to_string(unit="hourangle", sep=separator, precision=6))
    assert parse_angle(cell, "x", is_hours=True) == pytest.approx(degrees, abs=1e-7)


@settings(max_examples=300)
@given(cell=st.text("0139.,-+eEdD '\"°:NSWhm*", max_size=9), mark=st.sampled_from([".", ",", None]))
def test_any_cell_gives_a_number_or_none(cell, mark):
    assert isinstance(parse_number(cell, mark), float | None)
    assert isinstance(parse_angle(cell, "x"), float | int | None)
