import bz2
import gzip
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from unscatter.io.tables import ColumnSelection, read_table, text_blocks

EXPECTED = np.array([[0.5, -2, 1500.25], [1, 3.25, -4], [2.5, 1e-9, 6], [7, 8, 0.125]])
ROWS = "0.5,-2,1500.25\n1,3.25,-4\n2.5,1e-09,6\n7,8,0.125\n"
GERMAN_ROWS = ROWS.replace(",", ";").replace(".", ",")


def format_rows(template, **templates_by_row):
    """Format each row with the fields x, y, z and n. `row2=` overrides the second template."""
    return "".join(
        templates_by_row.get(f"row{n}", template).format(x=x, y=y, z=z, n=n) + "\n"
        for n, (x, y, z) in enumerate((row.split(",") for row in ROWS.split()), 1)
    )


LAYOUTS = {
    "plain": "x,y,z\n" + ROWS,
    "no header": ROWS,
    "byte-order mark and capitals": "\ufeffX,Y,Z\r\n" + ROWS.replace("\n", "\r\n"),
    "carriage returns": ("x,y,z\n" + ROWS).replace("\n", "\r"),
    "tabs": "x\ty\tz\n" + ROWS.replace(",", "\t"),
    "tabs and numbers in names": "name\tx\ty\tz\n" + format_rows("Station {n}\t{x}\t{y}\t{z}"),
    "units in names": "#  x (m)  y (m)  z [nm]\n" + format_rows("  {x}   {y}  {z}"),
    "decimal commas": "x;y;z\n" + GERMAN_ROWS,
    "decimal commas and spaces": GERMAN_ROWS.replace(";", " "),
    "grouped thousands": "x;y;z\n" + GERMAN_ROWS.replace("1500", "1.500"),
    "space-grouped thousands": "x;y;z\n" + GERMAN_ROWS.replace("1500", "1 500"),
    "quoted thousands": "x,y,z\n" + ROWS.replace("1500.25", '"1,500.25"'),
    "title": "Scan 3, tip 2\n512,512\n\nx,y,z\nm,m,nm\n" + ROWS,
    "numeric title": "512,512,1\ny,x,z\n" + format_rows("{y},{x},{z}"),
    "group names": "position x,position y,signal\ny,x,z\n" + format_rows("{y},{x},{z}"),
    "prose comment": "# x and y\n" + format_rows("{x} {y} {z}"),
    "comments": "# made on Monday\n# x y z\n" + format_rows("{x} {y} {z}") + "# end\n",
    "long comment block": "# note\n" * 600 + "y,x,z\n" + format_rows("{y},{x},{z}"),
    "empty rows": "x,y,z\n,,\n" + ROWS.replace("\n", "\n\n") + ",,\n   \n",
    "total": "x;y;z\n" + GERMAN_ROWS + "Total;;1502,375\n",
    "repeated header": "x,y,z\n" + ROWS.replace("\n", "\nx,y,z\n", 1),
    "reordered": "Depth (m),Latitude,Longitude\n" + format_rows("{z},{y},{x}"),
    "extra columns": ",station,x_um,y_um,z,time,note\n"
    + format_rows('{n},A{n},{x},{y},{z},{n},"a, b"'),
    "spaces": "x , y , z\n" + format_rows("{x} , {y} , {z}"),
    "minus sign": "x,y,z\n" + ROWS.replace(",-", ",\N{MINUS SIGN}"),
    # Headers of another width
    "doubled tabs": "#X\t\t#Y\t\t#Intensity\n" + ROWS.replace(",", "\t"),
    "trailing separator in rows": "y,x,z\n" + format_rows("{y},{x},{z},"),
    "trailing separator in one row": "y,x,z\n" + format_rows("{y},{x},{z}", row3="{y},{x},{z},,"),
    "trailing separator in first row": "y,x,z\n" + format_rows("{y},{x},{z}", row1="{y},{x},{z},"),
    "trailing separators in header": "y,x,z,,\n" + format_rows("{y},{x},{z}"),
    "omitted last cells": "y,x,z,note\n" + format_rows("{y},{x},{z}", row2="{y},{x},{z},a"),
    "R row names": '"y" "x" "z"\n' + format_rows('"{n}0" {y} {x} {z}'),
    "R row names and text": '"y" "x" "z" "soil"\n' + format_rows('"{n}" {y} {x} {z} "sandy clay"'),
    "R row names with commas": "y,x,z\n" + format_rows("{n},{y},{x},{z}"),
    "R text row names": "y\tx\tz\n" + format_rows("site{n}\t{y}\t{x}\t{z}"),
    "header with another separator": "# y, x, z\n" + format_rows("{y} {x} {z}"),
    "names with spaces": "Sample ID  Y  X  Total field\n" + format_rows("{n} {y} {x} {z}"),
    "date and time under one name": "time y x z\n"
    + format_rows("2024-03-01 12:00:0{n} {y} {x} {z}"),
    **{
        f"marker {marker}": f"{marker} ID Y X TMI\n" + format_rows("{n} {y} {x} {z}")
        for marker in ("/", "//", "!", "%", "##", ";", "*", "$", "--", "C", "# Columns:", "FIELDS")
    },
    "marker in its own cell": "/,X,Y,Z\n" + ROWS,
    "unnamed index and empty last column": ",x,y,z,note\n" + format_rows("{n},{x},{y},{z},"),
    "R row names of a subset": "x y z\n" + format_rows("{n}7 {x} {y} {z}"),
    # Comment markers and quotes inside data
    "hash in one identifier": "well,x,y,z\n"
    + format_rows("W{n},{x},{y},{z}", row1="#1,{x},{y},{z}"),
    "hash in all identifiers": "well x y z\n" + format_rows("#{n} {x} {y} {z}"),
    "hash inside text": "well,x,y,note,z\n" + format_rows("Well #{n},{x},{y},# {n},{z}"),
    "paths": "file,x,y,z\n" + format_rows("/data/{n}.png,{x},{y},{z}"),
    "commented-out row": "x,y,z\n" + format_rows("{x},{y},{z}", row2="#9,9,9\n{x},{y},{z}"),
    "quote in comment": "x,y,z\n" + format_rows("{x},{y},{z}", row2='# a,"b\n{x},{y},{z}'),
    "ditto marks": "x,y,z,soil\n" + format_rows('{x},{y},{z},"', row1="{x},{y},{z},clay"),
    "two ditto marks in a row": "x,y,a,b,z\n"
    + format_rows("{x},{y},a,b,{z}", row3='{x},{y},",",{z}'),
    "ditto marks and spaces": "x y soil z\n"
    + format_rows('{x} {y} " {z}', row1="{x} {y} clay {z}"),
    "inch marks": "x,y,pipe,z\n" + format_rows('{x},{y},PVC 6" pipe,{z}'),
    "unclosed quote": "name,x,y,z\n" + format_rows("a,{x},{y},{z}", row2='"b,{x},{y},{z}'),
    "line break in cell": "x,y,note,z\n" + format_rows("{x},{y},a,{z}", row2='{x},{y},"a\nb",{z}'),
    "line break in header": 'y,x,"depth\n(m)"\n' + format_rows("{y},{x},{z}"),
    "NUL after text": "name,x,y,z\n" + format_rows("abc{n}\0,{x},{y},{z}"),
    # Records and remarks
    "Geosoft": "/ Survey 7\n/  X  Y  MAG\n/==== ==== ====\n//Flight 5\n"
    + format_rows("Line {n}0\n{x} {y} {z}", row3="Tie 900\n{x} {y} {z}"),
    "Geosoft line with flight": "X Y MAG\n" + format_rows("Line {n} 5\n{x} {y} {z}"),
    "Geosoft with commas": "X,Y,MAG\n" + format_rows("LINE,{n}\n{x},{y},{z}"),
    "GMT segments": format_rows("> -Z{n} segment 1 2\n{x} {y} {z}"),
    "remark on one row": format_rows("{x} {y} {z}", row1="{x} {y} {z} measured 2 times"),
    "remarks on all rows": "y x z\n" + format_rows("{y} {x} {z} ok", row2="{y} {x} {z} not ok"),
    "comments on all rows": format_rows("{x} {y} {z} # run {n}"),
    "comments after commas": "x,y,z\n" + format_rows("{x},{y},{z} # run {n}, again"),
    "comment without a space": "x,y,z\n" + format_rows("{x},{y},{z}", row4="{x},{y},{z}#bad"),
    "remark in an extra cell": "x,y,z\n" + format_rows("{x},{y},{z}", row4="{x},{y},{z},windy"),
    "prose footer": format_rows("{x} {y} {z}") + "Exported on 3 March 2024 by Ann\n",
    "aligned names with spaces": "name      x    y     z\n"
    + format_rows("A         {x:4} {y:5} {z}", row2="Old mill  {x:4} {y:5} {z}"),
    "dotted dates and decimal commas": "day;x;y;z\n"
    + "".join(f"01.03.2024;{row}\n" for row in GERMAN_ROWS.replace("1500", "1.500").split()),
}


@pytest.mark.parametrize("text", LAYOUTS.values(), ids=LAYOUTS)
def test_layout_does_not_change_samples(read_array, text):
    assert_array_equal(read_array(text), EXPECTED)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("x,y,z\n", "no samples"),
        ("x,y,z\n" + ROWS + "1,2,oops\n", "'z' holds 'oops' in line 6"),
        ("x,y,z\n#DIV/0!,2,3\n" + ROWS, "'x' holds '#DIV/0!' in line 2"),
        ("1,2,3 m\n" + ROWS, "holds '3 m' in line 1"),
        ("x,y,z\n" + ROWS + "east,north,3\n", "holds 'east' in line 6"),
        ("x,y,z\n" + ROWS + "1,2,<0.5\n", "holds '<0.5' in line 6; replace each detection limit"),
        ("x,y,z\n" + ROWS + "1,2,3,4\n", "line 6 has 4 fields"),
        ("x,y,z,soil\n" + format_rows("{x},{y},{z},a") + "1,5,2,3,a\n", "line 6 has 5 fields"),
        ("x y z p\n" + format_rows("{x} {y} {z} 9") + "1 2 9\n", "line 6 has 3 fields"),
        ("x,y,z\n" + ROWS + "y,x,z\n" + ROWS, "line 6 is a second header"),
        ("well,x,y,z\n#W9,1,2,3\n" + format_rows("W{n},{x},{y},{z}"), "line 2 starts with '#W9'"),
        ("Sample ID X Y Z\n" + format_rows("7 {x} {y} {z}"), "does not fit the 4 columns"),
        ("y,x,z\n" + format_rows("{y},{x},{z},9.5"), "does not fit the 4 columns"),
        ("name x y z\n" + format_rows("Site {n} {x} {y} {z}"), "does not fit the 5 columns"),
        ("# lat and lon in degrees\n" + ROWS, "does not fit"),
        ("x\ty\tz\n1,500\t2\t3\n", "decimals or thousands"),
        ("x;y;z\n1;2;1.234\n2;3;987\n3;4;2.500\n", "decimals or thousands"),
        ("x;y;z\n1,5;2.5;3\n", "mixes the decimal marks"),
        ("x,y,z\n" + ROWS + "1,2,3.\0\0\0005\n", "line 6 holds NUL"),
        ("x\0,\0y\0", "not UTF-8"),
        ("NCOLS 3\nNROWS 1\nXLLCORNER 0\nYLLCORNER 0\nCELLSIZE 1\n1 2 3\n", "ASCII grid"),
    ],
)
def test_ambiguous_text_is_rejected(read_text, text, message):
    with pytest.raises(ValueError, match=message):
        read_text(text)


@pytest.mark.parametrize("token", ["", "n/a", "NaN", "*", "******", "#N/A", "-"])
def test_missing_value_token_is_nan(read_array, token):
    assert_array_equal(read_array(f"x,y,z\n0,0,{token}\n1,1,5\n")[:, 2], [np.nan, 5])


@pytest.mark.parametrize(
    "text",
    [
        " x  y     z     p\n 1  2  10.5  1013\n 3  4         998\n 5  6   9.5  1001\n",
        "x y z p\n1 2 10.5 1013\n3 4  998\n5 6 9.5 1001\n",
    ],
    ids=["aligned", "single spaces"],
)
def test_empty_field_between_spaces_keeps_its_column(read_array, text):
    assert_array_equal(read_array(text)[1], [3, 4, np.nan, 998])


@pytest.mark.parametrize("marker", ["#", "/", "% Columns:"])
def test_marker_is_not_the_name_of_an_unlisted_column(read_array, marker):
    actual = read_array(f"{marker} x y z\n" + format_rows("{x} {y} {z} 9"))
    assert_array_equal(actual[:, :3], EXPECTED)


def test_skipped_rows_are_counted(read_text):
    table = read_text("x,y,z\nm,m,m\n" + ROWS + "#9,9,9\nLine 5\n,,7\n\n# end\nTotal,,9\n")
    assert table.skipped == {
        "row(s) of text or comments": 3,
        "row(s) without a position": 1,
        "row(s) of statistics": 1,
    }


def test_windows_1252_text_loads(read_array):
    text = "lieu;lon;lat;T (°C)\nOrléans;1°54'E;47°54'N;12,5\nNîmes;4°21'E;43°51'N;15,5\n"
    assert_allclose(read_array(text.encode("cp1252")), [[1.9, 47.9, 12.5], [4.35, 43.85, 15.5]])


def write_zip(path, data):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("samples.csv", data)


@pytest.mark.parametrize("suffix", ["gz", "GZ", "bz2", "xz", "zip"])
def test_compressed_table_is_read(tmp_path, suffix):
    path, data = tmp_path / f"samples.csv.{suffix}", LAYOUTS["title"].encode()
    if suffix == "zip":
        write_zip(path, data)
    else:
        path.write_bytes({"gz": gzip, "bz2": bz2, "xz": lzma}[suffix.lower()].compress(data))
    assert_array_equal(read_table(path).xy, EXPECTED[:, :2])


def test_truncated_archive_is_rejected(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(ROWS.encode() * 9)[:-9])
    with pytest.raises(ValueError, match=r"cannot read .*a\.csv\.gz"):
        read_table(tmp_path / "a.csv.gz")


@pytest.fixture
def use_small_blocks(monkeypatch):
    monkeypatch.setattr(text_blocks, "_HEAD_LINE_COUNT", 12)
    monkeypatch.setattr(text_blocks, "_BLOCK_LENGTH", 200)


def test_line_numbers_continue_across_blocks(read_text, use_small_blocks):
    rows = format_rows("{x},{y},{z},a", row2='{x},{y},{z},"a\nb"\n') * 20
    with pytest.raises(ValueError, match="in line 122;"):
        read_text(f"x,y,z,note\n{rows}1,2,oops,a\n")


def test_decimal_mark_first_seen_in_later_block(read_array, use_small_blocks):
    assert_array_equal(read_array("x;y;z\n" + "1;2;3\n" * 50 + "1;2;3,5\n")[-1], [1, 2, 3.5])


@settings(max_examples=40)
@given(
    expected=st.lists(st.tuples(*[st.floats(-1e6, 1e6)] * 3), min_size=1, max_size=6),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", " .", "|."]),
    title=st.sampled_from(["", "Run 12 of 2020\n", "a;b,c\n\n"]),
)
def test_numbers_round_trip_through_pandas(tmp_path_factory, expected, marks, title):
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    frame = pd.DataFrame(expected, columns=list("xyz"))
    path.write_text(title + frame.to_csv(sep=marks[0], decimal=marks[1], index=False))
    table = read_table(path, ColumnSelection(nodata=np.nan))
    assert_allclose(np.column_stack([table.xy, table.values]), expected, rtol=1e-15)


def generate_table(rng):
    """Return the text and samples of a table with random notes, quotes and missing values."""
    separator = rng.choice([",", ";", "\t", " "])
    expected = rng.uniform(-50, 50, (40, 4)).round(2)
    expected[4:, 2:][rng.random((36, 2)) < 0.1] = np.nan
    labels = ["a", "#12", '"', '6"', f'"b{separator}c"', "é"] + ['"d\ne"'] * (separator != " ")
    notes = ["", "# 1 2 3 4", "Line 20", f'# say{separator}"hi', "> segment", "end of day"]
    order = rng.permutation(5)
    lines = [separator.join(np.array(["x", "y", "u", "v", "label"])[order])]
    for row in expected:
        cells = [rng.choice(["NaN", "*"]) if np.isnan(cell) else str(cell) for cell in row]
        cells.append(rng.choice(labels) if rng.random() < 0.2 else "a")
        lines.append(separator.join(cells[index] for index in order))
        if rng.random() < 0.1:
            lines.append(rng.choice(notes))
    return "\n".join(lines), expected


@pytest.mark.parametrize("seed", range(40))
def test_generated_table_is_read_exactly(read_array, use_small_blocks, seed):
    text, expected = generate_table(np.random.default_rng(seed))
    assert_array_equal(read_array(text, values=["u", "v"]), expected)


@settings(max_examples=200)
@given(
    text=st.sampled_from(list(LAYOUTS.values())),
    start=st.integers(0, 100),
    length=st.integers(0, 30),
    insertion=st.binary(max_size=6) | st.text(',;."\n\t #-e19°/', max_size=6).map(str.encode),
)
def test_damaged_text_gives_a_table_or_a_deliberate_error(
    tmp_path_factory, text, start, length, insertion
):
    path, data = tmp_path_factory.getbasetemp() / "damaged.csv", text.encode()
    path.write_bytes(data[:start] + insertion + data[start + length :])
    cause = None
    try:
        table = read_table(path)
        assert len(table.xy) == len(table.values)
    except ValueError as error:
        cause = error.__cause__
    assert cause is None or type(cause) is ValueError
