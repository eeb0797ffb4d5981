"""Every pair of raster formats. Each format's own library writes the input and reads the output."""

import itertools
import tempfile
from pathlib import Path
from typing import NamedTuple

import cv2
import netCDF4
import numpy as np
import pytest
import rasterio
import rioxarray  # noqa: F401 (registers the `rio` accessor)
import tifffile
import xarray as xr
from astropy.io import fits
from astropy.wcs import WCS
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from raster_files import UTM_CRS

from unscatter.io.images import read_raster, write_image

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

NODATA = 7
NUMERIC_DTYPES = ("u1", "u2", "i2", "i4", "f4", "f8")


class Contents(NamedTuple):
    """(C, H, W) masked values, north up; the centres' x and y; and the CRS."""

    values: np.ma.MaskedArray
    x: np.ndarray | None = None
    y: np.ndarray | None = None
    crs: rasterio.CRS | None = None


def write_gdal(path, contents):
    count, height, width = contents.values.shape
    step = contents.x[1] - contents.x[0]
    transform = rasterio.Affine(
        step, 0, contents.x[0] - step / 2, 0, -step, contents.y[0] + step / 2
    )
    driver, dtype = "AAIGrid" if path.suffix == ".asc" else "GTiff", contents.values.dtype
    with rasterio.open(
        path, "w", driver, width, height, count, contents.crs, transform, dtype, NODATA
    ) as dataset:
        dataset.write(contents.values.filled(NODATA))


def read_gdal(path):
    with rasterio.open(path) as dataset:
        step_x, _, left, _, step_y, top = dataset.transform[:6]
        x = left + step_x * (np.arange(dataset.width) + 0.5)
        y = top + step_y * (np.arange(dataset.height) + 0.5)
        if dataset.transform.is_identity:  # a stack with no georeference is stored as pages
            with tifffile.TiffFile(path) as file:
                if len(file.pages) > 1:
                    return Contents(np.ma.masked_equal(file.asarray(), dataset.nodata))
        return Contents(dataset.read(masked=True), x, y, dataset.crs)


def write_xarray(path, contents):
    coordinates = {"y": contents.y, "x": contents.x}
    array = xr.DataArray(contents.values.filled(NODATA), coordinates, ("band", "y", "x"), "level")
    array = array.rio.write_crs(contents.crs).rio.write_nodata(NODATA)
    array.to_netcdf(path) if path.suffix == ".nc" else array.to_zarr(path, consolidated=False)


def read_xarray(path):
    (array,) = xr.load_dataset(path, decode_coords="all").data_vars.values()
    values = array.values
    if path.suffix == ".nc":
        with netCDF4.Dataset(path) as dataset:
            values = dataset[array.name][:]
    return Contents(values, array.x.values, array.y.values, array.rio.crs)


def write_astropy(path, contents):
    values, step = contents.values[:, ::-1], contents.x[1] - contents.x[0]
    cards = {"CRPIX1": 1, "CRVAL1": contents.x[0], "CDELT1": step}
    cards |= {"CRPIX2": 1, "CRVAL2": contents.y[-1], "CDELT2": step}
    is_float = values.dtype.kind == "f"
    hdu = fits.PrimaryHDU(values.filled(np.nan if is_float else NODATA), fits.Header(cards))
    if not is_float:
        hdu.header["BLANK"] = NODATA - hdu.header.get("BZERO", 0)
    hdu.writeto(path)


def read_astropy(path):
    with fits.open(path, memmap=False, uint=False) as hdus:
        wcs, values = WCS(hdus[0].header).sub(2), hdus[0].data
    x = wcs.all_pix2world(np.arange(values.shape[-1]), 0, 0)[0]
    y = wcs.all_pix2world(0, np.arange(values.shape[-2]), 0)[1]
    return Contents(values, x, y)


def write_opencv(path, contents):
    cv2.imwrite(path, np.moveaxis(contents.values.data[::-1], 0, 2))


def read_opencv(path):
    return Contents(np.moveaxis(np.atleast_3d(cv2.imread(path, cv2.IMREAD_UNCHANGED)), 2, 0)[::-1])


def write_pillow(path, contents):
    pixels = np.moveaxis(contents.values.data, 0, 2)
    Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).save(path, lossless=True)


def read_pillow(path):
    with Image.open(path) as image:
        return Contents(np.moveaxis(np.atleast_3d(image), 2, 0))


def write_numpy(path, contents):
    np.save(path, np.moveaxis(contents.values.data, 0, 2))


def read_numpy(path):
    return Contents(np.moveaxis(np.atleast_3d(np.load(path)), 2, 0))


class Format(NamedTuple):
    write: object
    read: object
    features: str = ""
    dtypes: tuple[str, ...] = NUMERIC_DTYPES
    channel_counts: tuple[int, ...] = (1, 2, 3, 4)


FORMATS = {
    "png": Format(write_opencv, read_opencv, "", ("u1", "u2"), (1, 3)),
    "jpg": Format(write_pillow, read_pillow, "", ("u1",), (1, 3)),
    "webp": Format(write_pillow, read_pillow, "", ("u1",), (3,)),
    "npy": Format(write_numpy, read_numpy),
    "tif": Format(write_gdal, read_gdal, "mask transform crs"),
    "asc": Format(write_gdal, None, "mask transform crs", ("i4", "f4"), (1,)),
    "fits": Format(write_astropy, read_astropy, "mask transform"),
    "nc": Format(write_xarray, read_xarray, "mask transform crs"),
    "zarr": Format(write_xarray, read_xarray, "mask transform crs"),
}
PAIRS = [
    (source, target)
    for source, target in itertools.product(FORMATS, repeat=2)
    if FORMATS[target].read and set(FORMATS[source].dtypes) & set(FORMATS[target].dtypes)
]


@st.composite
def generate_contents(draw, source, target):
    dtype = draw(st.sampled_from([each for each in source.dtypes if each in target.dtypes]))
    count = draw(st.sampled_from([n for n in source.channel_counts if n in target.channel_counts]))
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    shape = (count, *rng.integers(2, 9, 2))
    limits = np.iinfo("i2" if dtype[0] == "f" else dtype)
    values = rng.integers(limits.min, limits.max, shape, endpoint=True).astype(dtype)
    values.flat[:2] = limits.min, limits.max
    has_mask = "mask" in source.features
    mask = (values == NODATA) | (rng.random(shape) < 0.2) if has_mask else False
    step = draw(st.sampled_from([0.25, 30]))
    x, y = 400_000 + step * np.arange(shape[2]), 5_100_000 - step * np.arange(shape[1])
    return Contents(np.ma.array(values, mask=mask), x, y, UTM_CRS)


@pytest.mark.parametrize(("source_suffix", "target_suffix"), PAIRS)
@settings(max_examples=4)
@given(data=st.data())
def test_conversion_keeps_or_reports_values_mask_and_location(source_suffix, target_suffix, data):
    source, target = FORMATS[source_suffix], FORMATS[target_suffix]
    expected = data.draw(generate_contents(source, target))
    with tempfile.TemporaryDirectory() as directory:
        input_path = Path(directory, f"input.{source_suffix}")
        output_path = Path(directory, f"output.{target_suffix}")
        source.write(input_path, expected)
        if source_suffix == "jpg":
            expected = Contents(np.ma.array(read_pillow(input_path).values))
        lost = write_image(output_path, read_raster(input_path))
        actual = target.read(output_path)

    values = np.ma.masked_invalid(actual.values.astype(float)).reshape(expected.values.shape)
    if "transform" in source.features and "transform" in target.features:
        order = np.argsort(-actual.y)
        values = values[:, order]
        assert_allclose([*actual.x, *actual.y[order]], [*expected.x, *expected.y], rtol=1e-12)
    elif "transform" in source.features:
        values = values[:, ::-1] if source_suffix == "fits" else values
        assert "pixel coordinates" in lost
    if "crs" in source.features:
        assert actual.crs == UTM_CRS if "crs" in target.features else "CRS" in lost
    is_missing = np.ma.getmaskarray(expected.values)
    if "missing-data mask" not in lost:
        assert_array_equal(np.ma.getmaskarray(values), is_missing)
    tolerance = 20 if target_suffix == "jpg" else 0
    assert_allclose(values.data[~is_missing], expected.values.compressed(), rtol=0, atol=tolerance)
