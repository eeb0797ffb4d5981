"""Each table row is one node of an 8 x 6 lattice, so a lost row changes one pixel."""

import gzip
import lzma
import subprocess
import sys
from pathlib import Path

import laspy
import numpy as np
import pandas as pd
import pyproj
import pytest
import rasterio
from astropy.io import fits
from astropy.wcs import WCS
from numpy.testing import assert_allclose
from PIL import Image

ROW_INDICES, COLUMN_INDICES = np.indices((6, 8)).reshape(2, -1)
X = 120.5 + 10 * COLUMN_INDICES
Y = 340.5 + 10 * ROW_INDICES
LONGITUDES = -3.5 + 0.125 * COLUMN_INDICES
LATITUDES = 52.25 + 0.125 * ROW_INDICES
VALUES = np.random.default_rng(0).uniform(20, 30, 48).round(2)
INTERIOR_INDICES = [10, 21, 35]
OPTIONS = "-o output.tif --size 8x6 --method linear"


def format_rows(template, x=X, y=Y):
    """Format each sample. The fields are `x`, `y`, `value` and `number`, which counts from 1."""
    return [
        template.format(number=index + 1, x=x[index], y=y[index], value=VALUES[index])
        for index in range(len(VALUES))
    ]


def replace_rows(rows, indices, replacement_rows):
    return [replacement_rows[index] if index in indices else row for index, row in enumerate(rows)]


def write_lines(name, lines):
    Path(name).write_text("\n".join(lines) + "\n", encoding="utf-8")


def assert_output_matches(x=X, y=Y, expected=VALUES, missing_indices=(), band_count=1):
    """Check band 1 at each position. Samples in `missing_indices` must be interpolated."""
    with rasterio.open("output.tif") as dataset:
        assert dataset.count == band_count, "unexpected number of value columns"
        image, transform = dataset.read(1), dataset.transform
    rows, columns = np.indices(image.shape).reshape(2, -1) + 0.5
    centre_x, centre_y = transform.c + transform.a * columns, transform.f + transform.e * rows
    order = np.lexsort((centre_x, centre_y))
    assert_allclose(centre_x[order], x, rtol=0, atol=1e-6, err_msg="x")
    assert_allclose(centre_y[order], y, rtol=0, atol=1e-6, err_msg="y")
    actual = image.ravel()[order]
    is_known = ~np.isin(np.arange(len(actual)), missing_indices)
    assert_allclose(actual[is_known], expected[is_known], rtol=0, atol=1e-3)
    assert actual.min() >= expected.min() - 1e-3
    assert actual.max() <= expected.max() + 1e-3


# A header and rows of different widths


def test_header_without_row_name_column_is_aligned(run_cli):
    """R's `write.table` writes a row name in each row, but no header field for it."""
    write_lines("input.txt", ['"x" "y" "z"', *format_rows('"{number}" {x} {y} {value}')])
    run_cli(f"reconstruct input.txt {OPTIONS}")
    assert_output_matches()


def test_trailing_commas_do_not_discard_header(run_cli):
    """The header puts latitude first, so reading by column order would transpose the map."""
    rows = format_rows("{y},{x},{value},", LONGITUDES, LATITUDES)
    write_lines("input.csv", ["lat,lon,depth", *rows])
    run_cli(f"reconstruct input.csv {OPTIONS}")
    assert_output_matches(LONGITUDES, LATITUDES)


def test_slash_marker_does_not_shift_column_names(run_cli):
    write_lines("input.xyz", ["/  ID  X  Y  TMI", *format_rows("{number} {x} {y} {value}")])
    run_cli(f"reconstruct input.xyz {OPTIONS}")
    assert_output_matches()


def test_empty_field_in_space_aligned_row_does_not_shift_values(run_cli):
    """Data row 22 has no `depth`; its `pressure` of 1013.25 must not be read as one."""
    rows = format_rows("{x:8.1f}{y:8.1f}{value:8.2f}   1013.25")
    rows = replace_rows(rows, [21], format_rows("{x:8.1f}{y:8.1f}           1013.25"))
    write_lines("input.txt", ["       x       y   depth  pressure", *rows])
    run_cli(f"reconstruct input.txt {OPTIONS} --values depth")
    assert_output_matches(missing_indices=[21])


# Rows that must not be dropped


def test_identifiers_starting_with_hash_are_not_comments(run_cli):
    rows = format_rows("W{number},{x},{y},{value}")
    rows = replace_rows(rows, INTERIOR_INDICES, format_rows("#{number},{x},{y},{value}"))
    write_lines("input.csv", ["well,x,y,level", *rows])
    run_cli(f"reconstruct input.csv {OPTIONS}")
    assert_output_matches()


def test_positions_with_degree_signs_are_not_dropped(run_cli):
    rows = format_rows("{x},{y},{value}", LONGITUDES, LATITUDES)
    degree_rows = format_rows("{x}°,{y}°,{value}", LONGITUDES, LATITUDES)
    write_lines("input.csv", ["lon,lat,depth", *replace_rows(rows, INTERIOR_INDICES, degree_rows)])
    run_cli(f"reconstruct input.csv {OPTIONS}")
    assert_output_matches(LONGITUDES, LATITUDES)


def test_rows_between_ditto_marks_are_not_dropped(run_cli):
    """Two cells that hold only `"` must not be parsed as one field that spans 12 rows."""
    rows = format_rows("{x},{y},{value},clay")
    rows = replace_rows(rows, [10, 21], format_rows('{x},{y},{value},"'))
    write_lines("input.csv", ["x,y,level,soil", *rows])
    run_cli(f"reconstruct input.csv {OPTIONS}")
    assert_output_matches()


# Text among the numbers


def test_mostly_text_value_column_is_not_replaced_by_another(run_failing_cli):
    """Two thirds of `lead` is `<0.5`; the `Sample` numbers must not be mapped instead."""
    censored_indices = [index for index in range(48) if index % 3]
    rows = format_rows("{number},{x},{y},{value}")
    rows = replace_rows(rows, censored_indices, format_rows("{number},{x},{y},<0.5"))
    write_lines("input.csv", ["Sample,x,y,lead", *rows])
    assert "'lead' holds '<0.5'" in run_failing_cli(f"reconstruct input.csv {OPTIONS}")


def test_geosoft_line_rows_are_skipped(run_cli):
    rows = format_rows("{x} {y} {value}")
    lines = ["X Y TMI", "Line 10", *rows[:16], "Line 20", *rows[16:32], "Tie 900", *rows[32:]]
    write_lines("input.xyz", lines)
    run_cli(f"reconstruct input.xyz {OPTIONS}")
    assert_output_matches()


def test_geosoft_asterisk_is_missing_value(run_cli):
    rows = replace_rows(format_rows("{x} {y} {value}"), INTERIOR_INDICES, format_rows("{x} {y} *"))
    write_lines("input.xyz", ["X Y TMI", *rows])
    run_cli(f"reconstruct input.xyz {OPTIONS}")
    assert_output_matches(missing_indices=INTERIOR_INDICES)


def test_trailing_comment_is_ignored(run_cli):
    rows = format_rows("{x} {y} {value}")
    rows[17] += " # measured twice"
    write_lines("input.xyz", rows)
    run_cli(f"reconstruct input.xyz {OPTIONS}")
    assert_output_matches()


def test_degrees_minutes_seconds_are_converted(run_cli):
    def format_angle(degrees, hemisphere):
        minutes, seconds = divmod(round(abs(degrees) * 3600), 60)
        return f"{minutes // 60}°{minutes % 60:02}'{seconds:04.1f}\"{hemisphere}"

    longitudes = [format_angle(longitude, "W") for longitude in LONGITUDES]
    latitudes = [format_angle(latitude, "N") for latitude in LATITUDES]
    rows = format_rows("{number},{y},{x},{value}", longitudes, latitudes)
    write_lines("input.csv", ["id,lat,lon,level", *rows])
    run_cli(f"reconstruct input.csv {OPTIONS}")
    assert_output_matches(LONGITUDES, LATITUDES)


def test_dotted_dates_are_not_parsed_as_numbers(run_cli):
    """The points in dd.mm.yyyy are neither decimal marks nor thousands separators."""
    rows = format_rows("{x},{y},{value}")
    rows = [f"{index % 28 + 1:02}.03.2024,{row}" for index, row in enumerate(rows)]
    write_lines("input.csv", ["date,x,y,depth", *rows])
    run_cli(f"reconstruct input.csv {OPTIONS}")
    assert_output_matches()


# Missing-value codes


@pytest.mark.parametrize("sentinel", ["-9999", "-99999"])
def test_undeclared_sentinel_is_not_interpolated(run_cli, sentinel):
    sentinel_rows = format_rows("{x},{y}," + sentinel)
    rows = replace_rows(format_rows("{x},{y},{value}"), INTERIOR_INDICES, sentinel_rows)
    write_lines("input.csv", ["x,y,level", *rows])
    printed = run_cli(f"reconstruct input.csv {OPTIONS}")
    assert f"skipped 3 missing or unplaced value(s); treated {sentinel} as missing" in printed
    assert_output_matches(missing_indices=INTERIOR_INDICES)


def test_nodata_option_applies_to_positions(run_cli):
    write_lines("input.csv", ["x,y,level", *format_rows("{x},{y},{value}"), "-9999,350.5,25.0"])
    run_cli(f"reconstruct input.csv {OPTIONS} --nodata -9999")
    assert_output_matches()


# Column detection


def test_row_counter_is_not_chosen_as_y(run_cli):
    write_lines("input.csv", ["row,x_um,y_um,height", *format_rows("{number},{x},{y},{value}")])
    run_cli(f"reconstruct input.csv {OPTIONS}")
    assert_output_matches()


def test_vector_components_are_not_chosen_as_positions(run_cli):
    eastings, northings = X + 500_000, Y + 4_000_000
    rows = format_rows("{x},{y},{value}", eastings, northings)
    rows = [f"{row},{value}" for row, value in zip(rows, VALUES[::-1], strict=True)]
    write_lines("input.csv", ["UTM_E,UTM_N,wind_x,wind_y", *rows])
    run_cli(f"reconstruct input.csv {OPTIONS}")
    assert_output_matches(eastings, northings, band_count=2)


def test_feature_identifiers_are_not_chosen_as_values(run_cli):
    rows = format_rows("{number},{number},{x},{y},{value}")
    write_lines("input.csv", ["FID,OBJECTID,POINT_X,POINT_Y,depth", *rows])
    run_cli(f"reconstruct input.csv {OPTIONS}")
    assert_output_matches()


def test_summary_rows_are_not_samples(run_cli):
    statistics = {"Min": np.min, "Max": np.max, "Std dev": np.std}
    summary_rows = [
        f"{label},{function(X):.2f},{function(Y):.2f},{function(VALUES):.2f}"
        for label, function in statistics.items()
    ]
    rows = format_rows("P{number},{x},{y},{value}")
    write_lines("input.csv", ["name,x,y,level", *rows, *summary_rows])
    assert "skipped 3 row(s) of statistics" in run_cli(f"reconstruct input.csv {OPTIONS}")
    assert_output_matches()


# File formats


@pytest.mark.parametrize(
    ("suffix", "compress"), [(".gz", gzip.compress), (".xz", lzma.compress)], ids=["gzip", "xz"]
)
def test_compressed_table_is_read(run_cli, suffix, compress):
    text = "\n".join(["x,y,level", *format_rows("{x},{y},{value}")])
    Path(f"input.csv{suffix}").write_bytes(compress(text.encode()))
    run_cli(f"reconstruct input.csv{suffix} {OPTIONS}")
    assert_output_matches()


def test_esri_ascii_grid_is_not_read_as_xyz_rows(run_failing_cli):
    header = ["ncols 8", "nrows 6", "xllcorner 115.5", "yllcorner 335.5", "cellsize 10"]
    rows = [" ".join(map(str, row)) for row in VALUES.reshape(6, 8)[::-1]]
    write_lines("input.asc", [*header, "NODATA_value -9999", *rows])
    with rasterio.open("input.asc") as dataset:
        assert next(dataset.sample([(X[10], Y[10])])) == pytest.approx(VALUES[10])
    assert "ASCII grid" in run_failing_cli(f"reconstruct input.asc {OPTIONS}")


def test_partitioned_parquet_is_read_in_memory(run_cli):
    frame = pd.DataFrame({"x": X, "y": Y, "level": VALUES, "tile": COLUMN_INDICES // 3})
    frame.to_parquet("input.parquet", partition_cols=["tile"])
    run_cli(f"reconstruct input.parquet {OPTIONS}")
    assert_output_matches()


def test_point_cloud_gives_north_up_map_with_its_crs(run_cli):
    cloud = laspy.create(point_format=6, file_version="1.4")
    cloud.header.add_crs(pyproj.CRS.from_epsg(32633))
    cloud.x, cloud.y, cloud.z = X, Y, VALUES
    cloud.write("input.laz")
    run_cli(f"reconstruct input.laz {OPTIONS}")
    assert_output_matches()
    with rasterio.open("output.tif") as dataset:
        assert (dataset.crs.to_epsg(), dataset.transform.e) == (32633, -10)


@pytest.mark.parametrize("first_ra", [150, 359.5], ids=["plain", "across 0h"])
def test_ra_and_dec_give_celestial_wcs(run_cli, first_ra):
    right_ascensions = (first_ra + 0.125 * COLUMN_INDICES) % 360
    rows = format_rows("{y},{x},{value}", right_ascensions, LATITUDES)
    write_lines("input.csv", ["Dec,RA,flux", *rows])
    run_cli("reconstruct input.csv -o output.fits --size 8x6 --method linear")
    image, header = fits.getdata("output.fits", header=True)
    wcs = WCS(header)
    assert wcs.has_celestial
    pixels = np.array(wcs.world_to_pixel_values(right_ascensions, LATITUDES))
    assert_allclose(pixels, [7 - COLUMN_INDICES, ROW_INDICES], atol=1e-6)  # east is left
    assert_allclose(image[ROW_INDICES, 7 - COLUMN_INDICES], VALUES, atol=1e-3)


# Options


@pytest.fixture
def plane_table(tmp_path):
    rows = ["x,y,$z^$,w", "0,0,0.5,1", "4,0,4.5,1", "0,2,20.5,1", "4,2,24.5,1"]
    write_lines(tmp_path / "plane.csv", rows)


def test_values_size_and_y_axis_are_applied(run_cli, plane_table):
    run_cli("reconstruct plane.csv --values $z^$ w -o output.npy --size 5x3 --y-axis up")
    plane = np.add.outer([20, 10, 0], np.arange(5) + 0.5)
    assert_allclose(np.load("output.npy"), np.dstack([plane, np.ones((3, 5))]), rtol=1e-6)


def test_floats_written_to_png_become_a_chart(run_cli, plane_table):
    assert "colour bar" in run_cli("reconstruct plane.csv -o output.png --size 5x3 --weights w")
    with Image.open("output.png") as image:
        assert image.width > 500


def test_nodata_sample_is_outside_max_distance(run_cli, plane_table):
    options = "--size 5x3 --weights w --nodata 24.5 --max-distance 0"
    assert "skipped 1" in run_cli(f"reconstruct plane.csv -o output.npy {options}")
    assert np.isfinite(np.load("output.npy")).sum() == 3


def test_printed_grid_options_reproduce_the_grid(run_cli):
    write_lines("input.csv", ["ra,dec,z", *format_rows("{x},{y},{value}", X, LATITUDES)])
    printed = run_cli("reconstruct input.csv -o output.npy --method linear")
    grid_options = printed.splitlines()[1].removeprefix("Grid: ")
    assert run_cli(f"reconstruct input.csv -o output.npy --method linear {grid_options}") == printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.csv -o output.png", "no such file"),
        ("image.png -o output.png", "not UTF-8 text"),
        ("plane.csv -o output.png --method magic", "unknown method 'magic'"),
        ("plane.csv -o output.png --size big", "800x600"),
        ("plane.csv -o output.png --size 900000x900000", "810,000,000,000"),
        ("plane.csv -o output.png --values q", "no single column is named 'q'"),
        ("plane.csv -o output.png --crs EPSG:0", "not a known coordinate system"),
        ("plane.csv -o output.xyz", "must end in"),
        ("plane.csv -o absent/output.png", "does not exist"),
        ("plane.csv", "--output"),
    ],
)
def test_invalid_arguments_are_rejected(run_failing_cli, plane_table, arguments, message):
    Image.new("L", (4, 4)).save("image.png")
    assert message in run_failing_cli(f"reconstruct {arguments}")


def test_csv_to_npy_imports_no_unused_library(tmp_path, plane_table):
    script = (
        "import sys; from unscatter.cli.main import main; "
        "main('reconstruct plane.csv -o output.npy --size 9x9'.split()); "
        "print(*{name.partition('.')[0] for name in sys.modules})"
    )
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    unused = {"astropy", "dask", "laspy", "matplotlib", "openpyxl", "rasterio", "torch", "xarray"}
    assert "Wrote" in result.stdout
    assert not unused & set(result.stdout.split())
