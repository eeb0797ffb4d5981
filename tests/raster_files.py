"""Small raster files, written and read by netCDF4, GDAL and Pillow."""

from contextlib import contextmanager

import netCDF4
import numpy as np
import rasterio
import rasterio.warp
from PIL import Image

SIZE = 24
RAMP = 100 + np.add.outer(np.arange(SIZE), 2.0 * np.arange(SIZE))  # from 100 to 169
IS_MISSING = np.zeros((SIZE, SIZE), bool)
IS_MISSING[9:12, 9:13] = True
UTM_CRS = rasterio.CRS.from_epsg(32633)
UTM_TRANSFORM = rasterio.Affine(50, 0, 400_000, 0, -50, 5_100_000)
UTM_BOUNDS = (400_000, 5_098_800, 401_200, 5_100_000)
UTM_CF_PARAMETERS = {
    "grid_mapping_name": "transverse_mercator",
    "longitude_of_central_meridian": 15.0,
    "latitude_of_projection_origin": 0.0,
    "scale_factor_at_central_meridian": 0.9996,
    "false_easting": 500_000.0,
    "false_northing": 0.0,
    "semi_major_axis": 6378137.0,
    "inverse_flattening": 298.257223563,
}
TANGENT_WCS = {
    "CTYPE1": "RA---TAN",
    "CTYPE2": "DEC--TAN",
    "CRVAL1": 10.0,
    "CRVAL2": 20.0,
    "CRPIX1": 5.0,
    "CRPIX2": 7.0,
    "CDELT1": -0.001,
    "CDELT2": 0.001,
}
DOUBLE_NEAREST = "--scale 2 --method nearest"


def repeat_pixels(image):
    """Return the nearest-neighbour enlargement by 2 of the first two axes."""
    return image.repeat(2, axis=0).repeat(2, axis=1)


def assert_close(actual, expected, tolerance=0.02):
    """Masked entries count as NaN, and NaN equals only NaN."""
    actual = np.ma.filled(np.ma.asarray(actual).astype(float), np.nan)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance)


@contextmanager
def create_netcdf(units="m", **dimension_lengths):
    """Create input.nc, with x and y at the pixel centres of UTM_TRANSFORM."""
    offsets = 50 * (np.arange(SIZE) + 0.5)
    with netCDF4.Dataset("input.nc", "w") as dataset:
        for name, length in (dimension_lengths | {"y": SIZE, "x": SIZE}).items():
            dataset.createDimension(name, length)
        for name, metres in (("x", 400_000 + offsets), ("y", 5_100_000 - offsets)):
            axis = dataset.createVariable(name, "f8", (name,))
            axis.setncatts({"standard_name": f"projection_{name}_coordinate", "units": units})
            axis[:] = metres / {"m": 1, "km": 1000}[units]
        yield dataset


def write_projected_netcdf(mapping_attributes, units="m", mapping_dimensions=()):
    with create_netcdf(units, **dict.fromkeys(mapping_dimensions, 1)) as dataset:
        dataset.createVariable("crs", "i4", mapping_dimensions).setncatts(mapping_attributes)
        dataset["crs"][...] = 1
        variable = dataset.createVariable("level", "f4", ("y", "x"), fill_value=-9999)
        variable.grid_mapping = "crs"
        variable[:] = np.ma.array(RAMP, mask=IS_MISSING)


def read_netcdf_values(name):
    """Return the only variable of two or more dimensions, unpacked and masked by netCDF4."""
    with netCDF4.Dataset(name) as dataset:
        (variable,) = (each for each in dataset.variables.values() if each.ndim >= 2)
        return variable[:]


@contextmanager
def create_geotiff(bands, **options):
    """Create input.tif from an (H, W) or (C, H, W) array."""
    bands = bands.reshape(-1, SIZE, SIZE)
    profile = {"width": SIZE, "height": SIZE, "count": len(bands), "dtype": bands.dtype}
    if "rpcs" not in options:
        profile |= {"crs": UTM_CRS, "transform": UTM_TRANSFORM}
    with rasterio.open("input.tif", "w", driver="GTiff", **profile, **options) as dataset:
        dataset.write(bands)
        yield dataset


def read_geotiff_values(name):
    """Return the (C, H, W) values, with GDAL's masks, scales and offsets applied."""
    with rasterio.open(name) as dataset:
        scales, offsets = np.reshape([dataset.scales, dataset.offsets], (2, -1, 1, 1))
        return dataset.read(masked=True) * scales + offsets


def assert_has_utm_bounds(name):
    with rasterio.open(name) as dataset:
        assert dataset.crs is not None
        bounds = rasterio.warp.transform_bounds(dataset.crs, UTM_CRS, *dataset.bounds)
    assert_close(bounds, UTM_BOUNDS, tolerance=1)


def read_with_pillow(name, mode):
    with Image.open(name) as image:
        return np.array(image.convert(mode))
