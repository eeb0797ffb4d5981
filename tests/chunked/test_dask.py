"""Dask and in-memory results agree. Tiles and blocks are small, so that there are many."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import unscatter
from unscatter.reconstruction.execution import ExecutionConfig, use_execution_config

pytestmark = pytest.mark.usefixtures("use_float32")


@pytest.fixture(autouse=True)
def use_small_blocks():
    config = ExecutionConfig(tile_size=128, subsample_size=1500, block_size=96)
    with use_execution_config(config), dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(scope="module")
def table(full_rgb_image):
    """Colour samples around a hole that is wider than a tile."""
    xy = np.random.default_rng(0).uniform(0, (399, 59), (7000, 2))
    xy = xy[np.abs(xy[:, 0] - 200) > 80]
    columns, rows = np.rint(xy).astype(int).T
    return xy * 30 + [5e5, 4e6], full_rgb_image[rows + 100, columns] / 255


def to_dask(array, chunks=900):
    return da.from_array(array, chunks)


def assert_close(actual, expected):
    assert isinstance(actual, da.Array)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    assert_allclose(actual.compute(), expected, atol=1e-4 if expected.dtype.kind == "f" else 1)


@pytest.mark.parametrize(
    "options",
    [
        {"shape": (60, 400)},
        {"spacing": 9, "y_axis": "up", "limits": (0.2, 0.8)},
        {"shape": (40, 150), "extent": (501e3, 503e3, 4001e3, 4e6), "noise": "auto", "dtype": "f4"},
    ],
)
def test_scattered_samples(table, options):
    xy, values = table
    actual = unscatter.reconstruct(to_dask(xy), to_dask(values, 1500), **options)
    assert_close(actual, unscatter.reconstruct(xy, values, **options))


def test_smooth_field_with_outlier(rng):
    xy = rng.uniform(0, (399, 59), (5000, 2))
    values = np.sin(xy[:, :1] / 90 + [0, 1]) * np.cos(xy[:, 1:] / 40)
    values[0, 1] = 1e12
    actual = unscatter.reconstruct(to_dask(xy), to_dask(values), (60, 400), limits=(-1, 1))
    assert_close(actual, unscatter.reconstruct(xy, values, (60, 400), limits=(-1, 1)))


def test_dense_samples_beside_an_empty_tile(rng):
    xy = rng.uniform(0, (160, 19), (20_000, 2))
    values, grid = np.sin(xy[:, 0] / 2), {"shape": (20, 400), "extent": (-0.5, 399.5, 19.5, -0.5)}
    actual = unscatter.reconstruct(to_dask(xy, 5000), to_dask(values, 5000), **grid)
    assert_close(actual, unscatter.reconstruct(xy, values, **grid))


def test_columns_with_different_masks_across_the_antimeridian(rng):
    frame = pd.DataFrame({"lon": rng.uniform(170, 190, 900), "lat": rng.uniform(50, 55, 900)})
    frame = frame.assign(a=np.sin(frame.lon), b=np.cos(frame.lat).where(frame.lon > 175))
    frame["lon"] = ((frame.lon + 180) % 360 - 180).where(frame.index > 2)
    options = {"spacing": 0.2, "aspect": "geographic"}
    parts = dd.from_pandas(frame.sort_values("lon", ignore_index=True), 4)
    actual = unscatter.reconstruct(parts[["lon", "lat"]], parts[["a", "b"]], **options)
    assert_close(actual, unscatter.reconstruct(frame[["lon", "lat"]], frame[["a", "b"]], **options))


@pytest.mark.parametrize(
    "hole", [np.s_[90:105, 90:105], np.s_[70:140, 30:180]], ids=["task", "tiles"]
)
def test_frame_with_dead_pixels_and_wide_hole(full_rgb_image, rng, hole):
    frame = full_rgb_image[:509, :501, 1] / 255
    missing = rng.random(frame.shape) < 3e-4
    missing[[0, -1], [0, -1]] = missing[hole] = missing[280:330, 400] = True
    actual = unscatter.fill(to_dask(frame * ~missing, 200), missing=to_dask(missing, 170))
    assert_close(actual, unscatter.fill(frame, missing=missing))


@pytest.mark.parametrize("options", [{}, {"scale": 1.3}, {"noise": 3.0}])
def test_sparse_image(full_rgb_image, rng, options):
    image = np.moveaxis(full_rgb_image[100:140, :230], 2, 0)
    options = {"known": rng.random(image.shape[1:]) < 0.3, "channel_axis": 0, **options}
    assert_close(unscatter.fill(to_dask(image, 70), **options), unscatter.fill(image, **options))


def test_upscale_keeps_nodata_missing(rgb_image):
    image = rgb_image[:30, :, 0].astype("i2")
    image[5:12, 35:50] = -999
    actual = unscatter.upscale(to_dask(image, 50), 2.5, nodata=-999)
    assert_close(actual, unscatter.upscale(image, 2.5, nodata=-999))


def test_result_has_chunks_of_the_block_size():
    assert unscatter.fill(da.ones((300, 300), chunks=150)).chunksize == (96, 96)


def test_pixel_limit_is_larger_than_in_memory():
    with pytest.raises(ValueError, match="past the limit of 10,000,000,000"):
        unscatter.upscale(da.ones((300, 300)), 334)


def test_parquet_columns(table, tmp_path):
    frame = pd.DataFrame(np.column_stack(table)[:, :3], columns=["easting", "northing", "depth"])
    for index in range(3):
        frame[index::3].to_parquet(tmp_path / f"{index}.parquet")
    columns = dd.read_parquet(tmp_path)
    actual = unscatter.reconstruct(columns[["easting", "northing"]], columns.depth, (20, 130))
    assert_close(actual, unscatter.reconstruct(table[0], table[1][:, 0], (20, 130)))


def test_boolean_image_is_categorical_in_any_dtype():
    image = np.tri(12, dtype=bool)
    expected = unscatter.upscale(image, 2, dtype=float)
    assert_close(unscatter.upscale(to_dask(image), 2, dtype=float), expected)
