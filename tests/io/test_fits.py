"""FITS files, checked with astropy."""

from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from astropy.io import fits
from astropy.nddata import CCDData
from astropy.wcs import WCS
from numpy.testing import assert_allclose, assert_array_equal
from raster_files import DOUBLE_NEAREST, IS_MISSING, RAMP, TANGENT_WCS, assert_close, repeat_pixels

from unscatter.core.grid import Grid
from unscatter.io.georeference import CELESTIAL, Georeference
from unscatter.io.images import read_image, write_image
from unscatter.io.raster import Raster


def test_rice_compressed_fits_is_read(run_cli):
    """The file is smaller than its decompressed image."""
    image = np.tile(RAMP, (8, 8)).astype("i2")
    compressed_hdu = fits.CompImageHDU(image, compression_type="RICE_1")
    fits.HDUList([fits.PrimaryHDU(), compressed_hdu]).writeto("input.fits")
    run_cli(f"upscale input.fits -o output.fits {DOUBLE_NEAREST}")
    assert_close(fits.getdata("output.fits"), repeat_pixels(image))


def test_gzip_compressed_fits_is_read(run_cli):
    fits.writeto("input.fits.gz", RAMP.astype("f4"))
    run_cli(f"upscale input.fits.gz -o output.fits {DOUBLE_NEAREST}")
    assert_close(fits.getdata("output.fits"), repeat_pixels(RAMP))


def write_multi_extension_fits():
    hdus = [
        fits.PrimaryHDU(header=fits.Header({"EXPTIME": 300.0, "FILTER": "r"})),
        fits.ImageHDU(np.where(IS_MISSING, np.nan, RAMP), fits.Header(TANGENT_WCS), "SCI"),
        fits.ImageHDU(np.sqrt(RAMP), name="ERR"),
        fits.ImageHDU(4 * IS_MISSING.astype("i2"), name="DQ"),
    ]
    fits.HDUList(hdus).writeto("input.fits")


def test_multi_extension_fits_keeps_other_hdus(run_cli):
    write_multi_extension_fits()
    run_cli("fill input.fits -o output.fits --method linear")
    with fits.open("output.fits") as hdus:
        assert [hdu.name for hdu in hdus] == ["PRIMARY", "SCI", "ERR", "DQ"]
        assert_close(hdus["SCI"].data, RAMP)
        assert_close(hdus["ERR"].data, np.sqrt(RAMP))
        assert_close(hdus["DQ"].data, 4 * IS_MISSING)


def test_multi_extension_fits_keeps_primary_header(run_cli):
    write_multi_extension_fits()
    run_cli("fill input.fits -o output.fits --method linear")
    header = fits.getheader("output.fits", 0)
    assert (header.get("EXPTIME"), header.get("FILTER")) == (300, "r")


def test_fits_upscale_conserves_flux_with_per_pixel_bunit(run_cli):
    fits.writeto("input.fits", RAMP, fits.Header(TANGENT_WCS | {"BUNIT": "Jy/pixel"}))
    run_cli(f"upscale input.fits -o output.fits {DOUBLE_NEAREST}")
    image, header = fits.getdata("output.fits", header=True)
    assert header["BUNIT"] == "Jy/pixel"
    assert image.sum() == pytest.approx(RAMP.sum(), rel=0.001)


def test_fits_omitted_cdelt_is_rescaled(run_cli):
    """An omitted CDELTn is 1, so it must be 0.5 after an enlargement by 2."""
    cards = {"CTYPE1": "X", "CTYPE2": "Y", "CRVAL1": 10, "CRVAL2": 20, "CRPIX1": 1, "CRPIX2": 1}
    fits.writeto("input.fits", RAMP, fits.Header(cards))
    run_cli(f"upscale input.fits -o output.fits {DOUBLE_NEAREST}")
    corners = WCS(fits.getheader("output.fits")).all_pix2world([[-0.5, -0.5], [47.5, 47.5]], 0)
    assert_close(corners, [[9.5, 19.5], [33.5, 43.5]])


ROTATION = {"1_1": -0.008, "1_2": 0.006, "2_1": 0.006, "2_2": 0.008}
CD_MATRIX = {f"CD{key}": value for key, value in ROTATION.items()}
PC_MATRIX = {f"PC{key}": value for key, value in ROTATION.items()}
SIP_TYPES = {"CTYPE1": "RA---TAN-SIP", "CTYPE2": "DEC--TAN-SIP"}


@pytest.mark.parametrize(
    "cards",
    [
        CD_MATRIX | {"CRPIX1": 3, "CRPIX2": 5},
        PC_MATRIX | {"CDELT1": 2, "CDELT2": 3},
        PC_MATRIX,
        {"PC1_2": 0.2},
        {"CDELT1": -0.01, "CDELT2": 0.02, "CROTA2": 30},
        CD_MATRIX
        | SIP_TYPES
        | {"CRPIX1": 3, "CRPIX2": 5, "A_ORDER": 2, "B_ORDER": 2, "A_0_2": 0.01},
    ],
    ids=["cd", "pc", "pc_without_cdelt", "default_diagonal", "crota", "sip"],
)
def test_resize_keeps_sky_positions(cards, run_cli):
    axes = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL1": 80, "CRVAL2": 22}
    header = fits.Header(axes | cards)
    fits.writeto("input.fits", RAMP[:12, :16].astype(">f4"), header)
    run_cli("upscale input.fits -o output.fits --scale 1.7 --method nearest")
    actual = WCS(fits.getheader("output.fits")).all_pix2world([[-0.5, -0.5], [26.5, 19.5]], 0)
    assert_allclose(actual, WCS(header).all_pix2world([[-0.5, -0.5], [15.5, 11.5]], 0))


def test_resize_updates_or_removes_stale_cards(run_cli):
    cards = {"OBJECT": "M1", "PIXSCALE": 0.4, "DATAMAX": 169, "DATASEC": "[1:24,1:24]"}
    fits.writeto("input.fits", RAMP, fits.Header(cards), checksum=True)
    run_cli(f"upscale input.fits -o output.fits {DOUBLE_NEAREST}")
    header = fits.getheader("output.fits")
    assert [header.get(key) for key in (*cards, "CHECKSUM")] == ["M1", 0.2, None, None, None]


@pytest.mark.parametrize("dtype", ["u1", "i2", "u2"])
def test_blank_is_missing(dtype, run_cli):
    hdu = fits.PrimaryHDU(np.where(IS_MISSING, 7, RAMP).astype(dtype))
    hdu.header["BLANK"] = 7 - hdu.header.get("BZERO", 0)
    hdu.writeto("input.fits")
    run_cli("fill input.fits -o output.fits --method linear")
    assert_array_equal(read_image(Path("output.fits")).pixels, RAMP.astype(dtype), strict=True)


def test_extensions_on_the_same_grid_are_resized(run_cli):
    write_multi_extension_fits()
    fits.append("input.fits", np.uint16([[1, 60_000]]))
    fits.append("input.fits", np.rec.fromarrays([[1.5, 2.5]], names="flux"))
    run_cli(f"upscale input.fits -o output.fits {DOUBLE_NEAREST}")
    with fits.open("output.fits") as hdus:
        assert_array_equal(hdus["DQ"].data, repeat_pixels(4 * IS_MISSING))
        assert (hdus[4].data.tolist(), hdus[5].data["flux"].tolist()) == ([[1, 60_000]], [1.5, 2.5])


def test_other_format_reports_lost_hdus_and_wcs(run_cli):
    write_multi_extension_fits()
    message = run_cli("fill input.fits -o output.tif --method linear")
    assert message.endswith("output.tif: world coordinates (WCS), other HDUs (ERR, DQ)\n")


def test_ccddata_mask_is_filled_and_cleared(run_cli):
    CCDData(np.where(IS_MISSING, 40_000, RAMP), unit="adu", mask=IS_MISSING).write("input.fits")
    run_cli("fill input.fits -o output.fits --method linear")
    output = CCDData.read("output.fits")
    assert_close(output.data, RAMP)
    assert not output.mask.any()


@pytest.mark.parametrize("name", ["output.fits", "output.fits.gz"])
def test_compressed_floats_are_not_quantized_again(run_cli, name, rng):
    image = np.float32(np.where(IS_MISSING, np.nan, RAMP + rng.normal(size=RAMP.shape)))
    fits.HDUList([fits.PrimaryHDU(), fits.CompImageHDU(image)]).writeto("input.fits.fz")
    run_cli(f"upscale input.fits.fz -o {name} {DOUBLE_NEAREST}")
    assert_array_equal(fits.getdata(name), repeat_pixels(fits.getdata("input.fits.fz")))


@pytest.mark.parametrize(
    ("unit", "factor"),
    [
        *((unit, 1 / 4) for unit in ("JY/PIXEL", "Jy pix-1", "ct / (pix s)", "counts per pixel")),
        ("erg/s/cm**2/Angstrom/pixel", 1 / 4),
        ("Jy pixel**-1", 1 / 4),
        ("(Jy/pixel)^2", 1 / 16),
        ("Jy2 / pix2", 1 / 16),
        *((unit, 1) for unit in ("Jy/beam", "MJy/sr", "pixel", "pixel/s")),
    ],
)
def test_only_per_pixel_units_are_rescaled(unit, factor):
    raster = Raster(np.full((2, 2), 3, "i2"), units=(unit,))
    assert_allclose(raster.with_resized_pixels(repeat_pixels(raster.pixels)).pixels, 3 * factor)


def test_spectral_axis_survives_netcdf(run_cli):
    cards = {"CTYPE3": "FREQ", "CRVAL3": 100.0, "CDELT3": 2.0, "CRPIX3": 2, "CUNIT3": "Hz"}
    cube = RAMP * np.arange(6).reshape(2, 3, 1, 1)
    fits.writeto("input.fits", cube, fits.Header(cards | {"BUNIT": "K"}))
    run_cli("upscale input.fits -o output.nc --scale 1 --method nearest")
    assert xr.load_dataarray("output.nc").freq.values.tolist() == [98, 100, 102]
    run_cli("upscale output.nc -o output.fits --scale 1 --method nearest")
    data, header = fits.getdata("output.fits", header=True)
    assert_array_equal(data, cube)
    assert (header["BUNIT"], WCS(header).all_pix2world([[0, 0, 2, 0]], 0)[0, 2]) == ("K", 102)


def test_reconstructed_image_has_linear_wcs(run_cli, rng):
    xy = rng.random((50, 2)) * 4
    np.save("input.npy", np.column_stack([xy, xy @ (1, 10)]))
    run_cli("reconstruct input.npy -o output.fits --y-axis up")
    data, header = fits.getdata("output.fits", header=True)
    assert data[7, 3] == pytest.approx(WCS(header).all_pix2world([[3, 7]], 0)[0] @ (1, 10))


@pytest.mark.parametrize("extent", [(10, 14, 60, 63), (14, 10, -20, -23), (-2, 2, -1, 2)])
def test_celestial_wcs_locates_every_pixel(tmp_path, extent):
    grid = Grid((6, 8), extent)
    pixels = np.dstack(np.meshgrid(grid.x % 360, grid.y))
    write_image(
        tmp_path / "a.fits", Raster(pixels, georeference=Georeference.from_grid(grid, CELESTIAL))
    )
    data, header = fits.getdata(tmp_path / "a.fits", header=True)
    sky = WCS(header).celestial.pixel_to_world(*np.indices(grid.shape)[::-1])
    assert_allclose([sky.ra.deg, sky.dec.deg], data, atol=1e-9)
    assert header["CD1_1"] < 0 < header["CD2_2"]
