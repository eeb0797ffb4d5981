import pickle

import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr
from astropy.nddata import CCDData
from astropy.utils.masked import Masked
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import unscatter


@pytest.fixture
def table(rng):
    return rng.random((60, 5))


def test_nullable_pandas_columns_match_nan(table):
    frame = pd.DataFrame(table).convert_dtypes()
    frame.iloc[3, 2], table[3, 2] = pd.NA, np.nan
    assert_array_equal(
        unscatter.reconstruct(frame[[0, 1]], frame[[2, 3]]),
        unscatter.reconstruct(table[:, :2], table[:, 2:4]),
    )


def test_palette_image_is_converted_to_colours(rgb_image):
    palette = Image.fromarray(rgb_image[:20, :20]).convert("P")
    colours = np.asarray(palette.convert("RGB"))
    assert_array_equal(unscatter.upscale(palette, 2), unscatter.upscale(colours, 2))
    assert unscatter.metrics.psnr(palette, colours) == np.inf


def test_channel_axis_applies_to_input_and_result(table, rgb_image):
    first = unscatter.reconstruct(table[:, :2], table[:, 2:].T, (8, 9), channel_axis=0)
    assert_array_equal(
        np.moveaxis(first, 0, 2), unscatter.reconstruct(table[:, :2], table[:, 2:], (8, 9))
    )
    upscaled = unscatter.upscale(np.moveaxis(rgb_image[:9, :9], 2, 1), 2, channel_axis=1)
    assert_array_equal(np.moveaxis(upscaled, 1, 2), unscatter.upscale(rgb_image[:9, :9], 2))


@pytest.mark.parametrize("dtype", [torch.uint8, torch.bfloat16, torch.float32])
def test_tensor_image_returns_tensor(dtype, rgb_image):
    tensor = torch.tensor(rgb_image[:9, :12]).permute(2, 0, 1).to(dtype)
    upscaled = unscatter.upscale(tensor, 2, channel_axis=0)
    assert upscaled.dtype == dtype
    assert_allclose(
        upscaled.permute(1, 2, 0).float().clip(0, 255),
        unscatter.upscale(rgb_image[:9, :12], 2),
        atol=1.5,
    )
    with pytest.raises(ValueError, match="channel_axis"):
        unscatter.upscale(tensor, 2)


def test_tensor_samples_return_tensors(table):
    tensor = torch.tensor(table, requires_grad=True)
    field = unscatter.fit(tensor[:, :2], tensor[:, 2])
    assert_array_equal(field.render().numpy(), unscatter.reconstruct(table[:, :2], table[:, 2]))
    assert isinstance(field.at(tensor[:, :2]), torch.Tensor)


def test_data_array_keeps_coordinates_and_attributes():
    coords = {"band": ["a", "b"], "lat": [30, 20, 10], "lon": ("lon", [0, 4.0], {"units": "deg"})}
    array = xr.DataArray(
        np.ones((2, 3, 2)), coords, name="depth", attrs={"units": "m", "nodata": -1}
    )
    xr.testing.assert_identical(
        unscatter.fill(array.where(array.lat != 20, -1).assign_attrs(array.attrs)), array
    )
    upscaled = unscatter.upscale(array, 2)
    assert (upscaled.name, upscaled.attrs, upscaled.lon.attrs) == (
        "depth",
        array.attrs,
        {"units": "deg"},
    )
    assert list(upscaled.band) == ["a", "b"]
    assert_allclose(upscaled.lon, [-1, 1, 3, 5])
    assert_allclose(upscaled.lat, np.arange(32.5, 7, -5))


def test_data_array_samples_return_data_array(table):
    values = xr.DataArray(
        table[:, 2:], {"band": list("abc")}, ("sample", "band"), attrs={"units": "K"}
    )
    field = unscatter.fit(table[:, :2], values, (4, 5))
    image = field.render()
    assert (image.dims, image.attrs, list(image.band)) == (
        ("y", "x", "band"),
        {"units": "K"},
        list("abc"),
    )
    assert_array_equal(image.x, field.x)


@pytest.mark.parametrize(
    "make_image",
    [np.ma.masked_array, Masked, lambda data, mask: CCDData(data, mask=mask, unit="adu")],
    ids=["numpy", "astropy", "ccddata"],
)
def test_fill_uses_the_mask_of_the_container(make_image):
    expected, mask = np.add.outer(np.arange(8), 2.0 * np.arange(8)), np.zeros((8, 8), bool)
    mask[3:5, 2:6] = True
    image = make_image(np.where(mask, 40_000, expected), mask)
    assert_allclose(unscatter.fill(image, method="linear"), expected)
    assert_array_equal(unscatter.upscale(image, 1, method="bicubic").mask, mask)


def test_samples_under_an_astropy_mask_are_skipped(table):
    values = Masked(np.r_[1e6, table[1:, 2]], np.arange(60) == 0)
    options = {"shape": (5, 5), "extent": (0, 1, 0, 1), "method": "linear"}
    expected = unscatter.reconstruct(table[1:, :2], table[1:, 2], **options)
    assert_allclose(unscatter.reconstruct(table[:, :2], values, **options), expected)


@pytest.mark.parametrize(
    "convert", [lambda a: torch.tensor(a, requires_grad=True) * 1, xr.DataArray]
)
def test_unpickled_field_keeps_the_container_type(table, convert):
    values = convert(table[:, 2])
    field = pickle.loads(pickle.dumps(unscatter.fit(table[:, :2], values, (4, 5), method="linear")))
    assert type(field.render()) is type(values)
