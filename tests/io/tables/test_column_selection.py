import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from unscatter.io.tables import read_positions


def make_text(header, template=None):
    """Return ten rows. In `template`, n counts the rows, i is an integer and f a fraction."""
    template = template or ",".join(["{f}"] * len(header.split(",")))
    rows = (template.format(n=n, i=n * 7 % 11, f=n * n + 0.5) for n in range(1, 11))
    return "\n".join([header, *rows]).lstrip()


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("row,x_um,y_um,height", ("x_um", "y_um")),
        ("UTM_E,UTM_N,wind_x,wind_y", ("UTM_E", "UTM_N")),
        ("E,N,vel_x,vel_y", ("E", "N")),
        ("x,y,E,N", ("x", "y")),
        ("x_err,y_err,POINT_X,POINT_Y", ("POINT_X", "POINT_Y")),
        ("laser_x,laser_y,a,b", ("laser_x", "laser_y")),
        ("a,b,decimalLatitude,decimalLongitude", ("decimalLongitude", "decimalLatitude")),
        ("a,b,start_lat,start_lon", ("start_lon", "start_lat")),
        ("lon,lat,nov,dec", ("lon", "lat")),
        ("ra_error,dec_error,Dec,RA", ("RA", "Dec")),
        ("mag,_RAJ2000,_DEJ2000", ("_RAJ2000", "_DEJ2000")),
    ],
)
def test_position_columns_are_detected(read_text, header, expected):
    table = read_text(make_text(header))
    assert (table.x_name, table.y_name) == expected


@pytest.mark.parametrize(
    ("header", "template", "message"),
    [
        ("a,b,c", None, "no column could be x; choose with --x and --y from 'a', 'b', 'c'"),
        ("x,y,lon,lat", None, "--x 'x' --y 'y' or --x 'lon' --y 'lat'"),
        ("col,row,x_um,y_um,z", None, "--x 'col' --y 'row' or --x 'x_um' --y 'y_um'"),
        ("Rechts,Hoch,tilt_x,tilt_y", None, "--x 'Rechts' --y 'Hoch'"),
        ("wind_x,wind_y,Rechts,Hoch", None, "no column could be x"),
        ("", "{n},{i},{f},{f}", "column 1 counts the rows"),
        ("", "{n}7,{f},{f},{f}", "column 1 counts the rows"),
        ("", "52 {f} N 3 {f} W {f}", "part of an angle"),
        ("lat_deg,lat_min,lon_deg,lon_min,z", "52,{i},3,{i},{f}", "'lon_deg', 'lon_min'"),
        ("lat_d,lat_m,lon_d,lon_m,z", "52,{i},3,{i},{f}", "'lon_d', 'lon_m'"),
        ("lat,NS,lon,EW,z", "{f},N,{f},W,{f}", "split over the columns 'lon', 'EW'"),
        ("x,y", None, "no column of numbers besides"),
        ("FID,x,y,soil", "{n},{f},{f},clay", "'soil' holds 'clay'"),
        ("x,y,zinc,lead", "{f},{f},{f},<0.5", "'lead' holds '<0.5'"),
        ("x,y,zinc,depth", "{f},{f},{f},{f} m", "'depth' holds '1.5 m'"),
    ],
)
def test_ambiguous_columns_are_rejected(read_text, header, template, message):
    with pytest.raises(ValueError, match=message):
        read_text(make_text(header, template))


@pytest.mark.parametrize(
    "name",
    [
        "FID",
        "OBJECTID_1",
        "sample_date",
        "PointID",
        "Sample No",
        "station",
        "Line",
        "No.",
        "year",
        "Unnamed: 0",
    ],
)
def test_metadata_column_is_not_a_value(read_text, name):
    assert read_text(make_text(f"x,y,{name},z", "{f},{f},{i},{f}")).value_names == ["z"]


def test_leading_row_counter_is_not_a_value(read_text):
    assert read_text(make_text("Probe,x,y,z", "{n},{f},{f},{f}")).value_names == ["z"]


@pytest.mark.parametrize("name", ["T", "NO", "sample", "refractive index", "acid"])
def test_measurement_with_short_or_generic_name_is_a_value(read_text, name):
    assert read_text(make_text(f"x,y,{name},z")).value_names == [name, "z"]


def test_time_is_a_value_if_nothing_else_is(read_text):
    assert read_text(make_text("id,x,y,time")).value_names == ["time"]


def test_column_with_mostly_one_word_is_not_ignored(read_text):
    text = make_text("x,y,temperature,level") + "\n1,2,3,dry" * 20
    with pytest.raises(ValueError, match="'level' holds 'dry'"):
        read_text(text)


def test_columns_are_selected_by_name_or_number(read_array):
    assert_array_equal(read_array("a,B (m),c\n1,2,3\n", x="b", y="3", values=["A"]), [[2, 3, 1]])


def test_requested_x_determines_its_y(read_text):
    assert read_text(make_text("x,y,lon,lat"), x="lon").y_name == "lat"


def test_hemispheres_order_columns_without_header(read_array):
    assert_allclose(read_array("52°15'N 3°30'W 7\n53°15'N 2°30'W 8\n")[0], [-3.5, 52.25, 7])


@pytest.mark.parametrize(
    "text", ["ra,dec,z\n12:30:00,-00:30:00,7\n", "RA (h),Dec (deg),z\n12.5,-0.5,7\n"]
)
def test_right_ascension_in_hours_becomes_degrees(read_array, text):
    assert_allclose(read_array(text), [[187.5, -0.5, 7]])


@pytest.mark.parametrize(
    "text", ["23 \t 1\n47 \t 5\n", "row,col\n1,23\n5,47\n", "23 1 0\n47 5 0\n"]
)
def test_positions_are_read_without_values(tmp_path, text):
    (tmp_path / "pixels.txt").write_text(text)
    assert_array_equal(read_positions(tmp_path / "pixels.txt"), np.array([[23, 1], [47, 5]]))
