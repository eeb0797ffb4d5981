import dask.array as da
import numpy as np
import pytest
import torch
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import unscatter


@pytest.fixture
def images(rgb_image):
    return np.stack([rgb_image[start : start + 12, :16] for start in (0, 20, 40)]).astype(float)


@pytest.fixture
def known(images, rng):
    return rng.random(images.shape[:3]) < 0.4


def fill_each(images, known, **options):
    pairs = zip(images, known, strict=True)
    return np.stack([unscatter.fill(image, known=mask, **options) for image, mask in pairs])


def test_parallel_batch_equals_a_loop(images, known, monkeypatch):
    expected = fill_each(images, known)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert_allclose(unscatter.fill(images, known=known, batch_axis=0), expected, atol=1e-3)


@pytest.mark.parametrize("order", [(0, 3, 1, 2), (1, 2, 0, 3), (3, 1, 2, 0), (1, 0, 3, 2)])
def test_batch_is_equivariant_to_axis_order(images, known, order):
    result = unscatter.fill(
        images.transpose(order),
        known=known.transpose([axis for axis in order if axis < 3]),
        batch_axis=order.index(0),
        channel_axis=order.index(3),
        method="nearest",
    )
    assert_array_equal(result, fill_each(images, known, method="nearest").transpose(order))


def test_one_mask_applies_to_every_image(images, known):
    result = unscatter.fill(images[..., 0], known=known[0], batch_axis=0, method="nearest")
    assert_array_equal(result, fill_each(images[..., 0], [known[0]] * 3, method="nearest"))


def test_tensor_batch_accepts_a_mask_with_a_channel_axis(images, known):
    tensor, mask = torch.tensor(images).permute(0, 3, 1, 2), torch.tensor(known)[:, None]
    result = unscatter.fill(tensor, known=mask, batch_axis=0, channel_axis=1, method="nearest")
    assert_array_equal(result.permute(0, 2, 3, 1), fill_each(images, known, method="nearest"))


def test_upscaled_data_array_keeps_its_batch_coordinates(images):
    coords = {"time": [4, 5, 6], "x": np.arange(16.0)}
    array = xr.DataArray(images.transpose(0, 3, 1, 2), coords, ("time", "band", "y", "x"))
    result = unscatter.upscale(array, 2, batch_axis=0, method="bicubic")
    assert_array_equal(result.sel(time=5), unscatter.upscale(array[1], 2, method="bicubic"))
    assert result.x[0] == -0.25


def test_upscaled_masked_batch_keeps_its_mask(images, known):
    masked = np.ma.masked_array(images[..., 0], ~known)
    result = unscatter.upscale(masked, 2, batch_axis=0, method="nearest")
    assert_array_equal(result.mask[:, ::2, ::2], ~known)


def test_dask_batch_equals_a_loop(images, known):
    result = unscatter.fill(da.from_array(images[:2]), known=known[:2], batch_axis=0)
    assert_allclose(result.compute(), fill_each(images[:2], known[:2]), atol=0.01)


def test_each_image_of_a_batch_has_its_own_guide(images, known):
    red, green = images[..., 0], images[..., 1]
    result = unscatter.fill(red, known=known, guide=green, batch_axis=0, method="linear")
    expected = unscatter.fill(red[2], known=known[2], guide=green[2], method="linear")
    assert_allclose(result[2], expected)


def test_time_series_pools_frames_and_keeps_known_pixels(rgb_image, rng):
    frames = np.stack([rgb_image[:32, :32, 1].astype(float)] * 5)
    known = rng.random(frames.shape) < 0.25
    result = unscatter.fill(frames, known=known, time_axis=0)
    assert_array_equal(result[known], frames[known])
    assert np.std(result - frames) < 0.8 * np.std(fill_each(frames, known) - frames)


def test_batch_of_time_series_interpolates_an_empty_frame():
    series = np.array([[1, np.nan, 3], [10, np.nan, 20]])[..., None, None] * np.ones((4, 4))
    result = unscatter.fill(series, batch_axis=0, time_axis=1, method="nearest")
    assert_allclose(result[..., 0, 0], [[1, 2, 3], [10, 15, 20]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_axis": 4}, "batch_axis is 4"),
        ({"batch_axis": 0, "channel_axis": 0}, "are both axis 0"),
        ({"batch_axis": 0, "time_axis": 0}, "are both axis 0"),
        ({"batch_axis": 0, "known": np.ones((3, 4, 5))}, r"or \(2, 4, 5\) with one for each"),
        ({"batch_axis": 0, "known": np.arange(40).reshape(2, 4, 5) < 20}, "item 1 .* every pixel"),
        ({"batch_axis": 0, "guide": np.ones((4, 5))}, "2 guides along axis 0"),
        ({"batch_axis": 0, "image": np.ones((4, 5))}, "must be a stack"),
        ({"time_axis": 0, "wrap": True}, "time_axis cannot be used with wrap"),
        ({"time_axis": 0, "image": da.ones((2, 4, 5))}, "time_axis cannot be used on data"),
        ({"time_axis": 0, "known": np.zeros((4, 5))}, "is missing"),
    ],
)
def test_invalid_stack_is_rejected(options, message):
    with pytest.raises(ValueError, match=message):
        unscatter.fill(**{"image": np.ones((2, 4, 5, 3)), "method": "nearest"} | options)


def test_batch_of_points_equals_a_loop(rng):
    xy, values, weights = rng.random((3, 30, 2)), rng.random((3, 2, 30)), rng.random((3, 30)) < 0.8
    xy[1, 20:] = np.nan
    options = {"shape": (5, 6), "method": "linear"}
    result = unscatter.reconstruct(
        xy, torch.tensor(values), weights=weights, channel_axis=1, **options
    )
    for index, image in enumerate(result):
        expected = unscatter.reconstruct(
            xy[index], values[index].T, weights=weights[index], **options
        )
        assert_array_equal(image.permute(1, 2, 0), expected)


def test_batch_of_points_needs_values_for_each_set():
    with pytest.raises(ValueError, match="a batch of 2 sets"):
        unscatter.reconstruct(np.ones((2, 5, 2)), np.ones(5))
