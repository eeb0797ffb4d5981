"""The options that add a guide, a time axis, outlier rejection or line levelling."""

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose

import unscatter
from unscatter.core.grid import Grid
from unscatter.io.georeference import Georeference
from unscatter.io.images import write_image
from unscatter.io.raster import Raster

EXTENT = (1000, 1320, 5000, 5240)


@pytest.fixture
def write_map(tmp_path):
    def write_map(name, pixels, extent=EXTENT, crs="EPSG:32633"):
        georeference = Georeference.from_grid(Grid(pixels.shape[:2], extent), crs)
        write_image(tmp_path / name, Raster(pixels, georeference=georeference))

    return write_map


@pytest.fixture
def scene(rgb_image, rng):
    """Return a sparse channel, and a guide with four more pixels on each side."""
    red = rgb_image[4:28, 4:36, 0].astype(float)
    return np.where(rng.random(red.shape) < 0.3, red, np.nan), rgb_image[:32, :40, 1].astype(float)


def write_table(path, **columns):
    table = np.column_stack(list(columns.values()))
    np.savetxt(path, table, delimiter=",", header=",".join(columns), comments="")


def test_guide_is_flipped_and_cropped_to_the_image(run_cli, write_map, scene):
    image, guide = scene
    write_map("in.tif", image)
    write_map("guide.tif", guide[::-1], (960, 1360, 5280, 4960))
    run_cli("fill in.tif --guide guide.tif --method linear -o out.tif")
    expected = unscatter.fill(image, guide=guide[4:-4, 4:-4], method="linear")
    assert_allclose(tifffile.imread("out.tif"), expected, atol=1e-3)


def test_georeferenced_guide_sets_the_grid_of_a_table(run_cli, write_map, scene):
    image, guide = scene[0], scene[1][4:-4, 4:-4]
    rows, columns = np.nonzero(np.isfinite(image))
    x, y = Grid(image.shape, EXTENT).from_pixels(np.column_stack([columns, rows])).T
    write_table("in.csv", x=x, y=y, z=image[rows, columns])
    write_map("guide.tif", guide)
    output = run_cli("reconstruct in.csv --guide guide.tif --method linear -o out.tif")
    assert "--size 32x24 --extent 1000 1320 5000 5240 --crs" in output
    expected = unscatter.fill(image, guide=guide, method="linear")
    assert np.abs(tifffile.imread("out.tif") - expected).mean() < 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [({"crs": "EPSG:32634"}, "another coordinate system"), ({"extent": (0, 9, 0, 9)}, "overlap")],
)
def test_guide_of_another_location_is_rejected(run_failing_cli, write_map, scene, options, message):
    write_map("in.tif", scene[0])
    write_map("guide.tif", scene[1], **options)
    assert message in run_failing_cli("upscale in.tif --scale 2 --guide guide.tif -o out.tif")


def test_output_cannot_overwrite_the_guide(run_failing_cli, write_map, scene):
    write_map("in.tif", scene[0])
    write_map("guide.tif", scene[1])
    assert "guide.tif" in run_failing_cli("fill in.tif --guide guide.tif -o guide.tif")


def test_time_axis_uses_a_mask_for_each_page(run_cli):
    frames = np.array([10, 0, 0, 0, 50], np.uint8)[:, None, None].repeat(6, 1).repeat(7, 2)
    tifffile.imwrite("in.tif", frames)
    tifffile.imwrite("known.tif", frames.clip(max=1))
    run_cli("fill in.tif --known known.tif --time-axis 0 --method nearest -o out.tif")
    assert tifffile.imread("out.tif")[:, 2, 3].tolist() == [10, 20, 30, 40, 50]


def test_image_is_levelled_and_its_outliers_are_counted(run_cli, rng):
    image = np.sin(np.arange(32) / 9) + rng.normal(size=(24, 1)) + rng.normal(0, 0.01, (24, 32))
    image[9, 9] = 50
    np.save("in.npy", image)
    output = run_cli("fill in.npy --line-axis 0 --outliers reject -o out.npy")
    assert "Rejected 1 outlier(s)" in output
    assert np.abs(np.diff(np.load("out.npy"), axis=0)).max() < 0.2


def test_line_ids_level_a_table(run_cli, rng):
    y, x = np.indices((12, 30)).reshape(2, -1)
    write_table("in.csv", x=x, y=y, z=np.sin(x / 9) + rng.normal(size=12)[y], track=y)
    run_cli("reconstruct in.csv --line-ids track --method nearest -o out.npy")
    assert np.abs(np.diff(np.load("out.npy"), axis=0)).max() < 0.3


def test_batch_axis_fills_each_page_with_its_own_mask(run_cli, rng):
    frames, known = rng.random((5, 6, 7)), rng.random((5, 6, 7)) < 0.5
    tifffile.imwrite("in.tif", frames)
    tifffile.imwrite("known.tif", known.astype(np.uint8))
    run_cli("fill in.tif --known known.tif --batch-axis 0 --method nearest -o out.tif")
    expected = unscatter.fill(frames[3], known=known[3], method="nearest")
    assert_allclose(tifffile.imread("out.tif")[3], expected)


def test_check_scores_the_known_pixels_of_an_image(run_cli, write_map, scene):
    write_map("in.tif", scene[0])
    expected = unscatter.check(scene[0], methods=["nearest"]).errors["nearest"]
    assert f"{expected:.4g}" in run_cli("check in.tif --method nearest")
