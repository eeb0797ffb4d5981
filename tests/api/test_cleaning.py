import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import unscatter


@pytest.fixture
def image(rng):
    y, x = np.mgrid[:24, :32]
    return 100 + 20 * np.sin(x / 9) + 10 * np.cos(y / 11) + rng.normal(0, 0.1, x.shape)


@pytest.fixture
def xy(image):
    return np.argwhere(np.isfinite(image))[:, ::-1].astype(float)


def test_outlier_mask_indexes_the_rows_of_the_input(image, xy):
    values = image.flatten()
    xy[3], values[400] = np.nan, 1000
    field = unscatter.fit(xy, values, outliers="reject", method="linear")
    assert np.flatnonzero(field.outlier_mask).tolist() == [400]
    assert abs(field.at(xy[400]) - image.flat[400]) < 1


def test_outlier_mask_is_false_by_default(image, xy):
    assert unscatter.fit(xy, image.ravel()).outlier_mask.tolist() == [False] * len(xy)


def test_fill_replaces_only_the_outlier_of_a_complete_image(image):
    image[10, 12] = 1000
    result = unscatter.fill(image, outliers="reject")
    assert np.argwhere(result != image).tolist() == [[10, 12]]
    assert result.max() < 135


def test_error_map_is_positive_at_a_rejected_outlier(image):
    image[10, 12] = 1000
    assert np.argwhere(unscatter.fill_error(image, outliers="reject")).tolist() == [[10, 12]]


def test_upscale_replaces_outliers_and_keeps_gaps(image):
    image[10, 12], image[0, 0] = 1000, np.nan
    result = unscatter.upscale(image, 2, outliers="reject", method="bicubic")
    assert np.isnan(result).sum() == 4
    assert np.nanmax(result) < 135


def test_check_scores_the_cleaned_samples(image, xy):
    image[10, 12] = 1000
    result = unscatter.check(xy, image.ravel(), outliers="reject", methods=["linear"])
    assert result.errors["linear"] < 1


def test_line_axis_counts_the_axes_of_the_input(image, rng):
    striped = image + rng.normal(0, 5, (24, 1))
    expected = unscatter.fill(striped, line_axis=0)
    assert np.abs(np.diff(expected - image, axis=0)).mean() < 1
    transposed = unscatter.fill(striped.T[None, None], line_axis=3, channel_axis=1, batch_axis=0)
    assert_allclose(transposed[0, 0].T, expected)


def test_levelling_keeps_dtype_and_nodata(image, rng):
    striped = (image + rng.normal(0, 5, (24, 1))).astype(np.uint8)
    striped[4, 4] = 0
    result = unscatter.fill(striped, nodata=0, line_axis=0, max_distance=0)
    assert result.dtype == np.uint8
    assert_array_equal(result == 0, striped == 0)


def test_line_ids_may_be_text_and_skip_dropped_rows(image, xy, rng):
    values = (image + rng.normal(0, 5, (24, 1))).ravel()
    labels = np.array([f"line {row}" for row in xy[:, 1]], object)
    xy[5], labels[5] = np.nan, None
    result = unscatter.reconstruct(xy, values, line_ids=labels, method="nearest")
    assert np.abs(np.diff(result - image, axis=0)).mean() < 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outliers": True}, "outliers is True"),
        ({"line_ids": [1, 2]}, r"line_ids has shape \(2,\)"),
        ({"line_ids": [1, np.nan, 2]}, r"line_ids\[1\] is missing"),
        ({"line_ids": ["a", "b", None]}, r"line_ids\[2\] is missing"),
        ({"line_ids": [1, 1, 2], "values": da.ones(3)}, "line_ids cannot be used on data larger"),
    ],
)
def test_invalid_cleaning_of_samples_is_rejected(options, message):
    with pytest.raises(ValueError, match=message):
        unscatter.reconstruct(**{"xy": np.eye(3, 2), "values": [1, 2, 3]} | options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"line_axis": -1}, "the channel axis"),
        ({"line_axis": 3}, "line_axis is 3"),
        ({"outliers": "reject", "categorical": True}, "outliers cannot be used with categorical"),
        ({"outliers": "reject", "image": da.ones((4, 4))}, "outliers cannot be used on data"),
    ],
)
def test_invalid_cleaning_of_an_image_is_rejected(options, message):
    with pytest.raises(ValueError, match=message):
        unscatter.fill(**{"image": np.ones((4, 4, 3))} | options)
