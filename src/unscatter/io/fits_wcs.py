"""World coordinates in FITS headers: the FITS WCS standard, SIP and IRAF's physical axes."""

import re
from typing import Any

import numpy as np

from unscatter.core.arrays import Array
from unscatter.io.cf_georeference import fit_regular_axis
from unscatter.io.georeference import CELESTIAL, Georeference
from unscatter.io.raster import Dimension

WCS_KEY = re.compile(
    r"(CRPIX|CRVAL|CDELT|CTYPE|CUNIT|CROTA|CNAME|LTV)\d[A-Z]?|(CD|PC|PV|PS|LTM)\d+_?\d+[A-Z]?"
    r"|[AB]P?_(\d_\d|ORDER|DMAX)|(WCSAXES|WCSNAME|LONPOLE|LATPOLE|RADESYS|EQUINOX)[A-Z]?"
)
_UNSCALABLE_KEYS = ("PLTRAH", "CPDIS1", "CPDIS2", "D2IMDIS1", "D2IMDIS2", "CQDIS1", "CQDIS2")
_PIXEL_SIZE_KEY = re.compile(r"[XY]?PIX(SCALE?[12]?|SZ|SIZE[12]?)|SECPIX[12]?")
_SECTION_KEYS = ("DATASEC", "TRIMSEC", "BIASSEC")  # ranges of the input's pixels


def rescale_header(header: Any, scale_x: float, scale_y: float) -> None:
    """Update `header` in place for an image that is resized about its outer edges."""
    if scale_x == scale_y == 1:
        return
    if any(key in header for key in _UNSCALABLE_KEYS):
        raise ValueError(
            "the FITS header has a plate solution or distortion table, which cannot be "
            "resized; write a .tif or .npy file, and solve the coordinates again"
        )
    _add_default_keys(header)
    scales = {"1": scale_x, "2": scale_y}
    for key in list(header):
        if match := re.fullmatch(r"(?:CRPIX|LTV)([12])[A-Z]?", key):
            header[key] = (header[key] - 0.5) * scales[match[1]] + 0.5
        elif match := re.fullmatch(r"CD(?:ELT|\d_|00\d00)([12])[A-Z]?", key):
            header[key] /= scales[match[1]]
        elif match := re.fullmatch(r"PC0*(\d)_?0*(\d)[A-Z]?", key):
            # CDELTi, which multiplies row i, has been divided by that axis's scale.
            header[key] *= scales.get(match[1], 1) / scales.get(match[2], 1)
        elif match := re.fullmatch(r"([AB])P?_(\d)_(\d)", key):
            own_scale = scale_x if match[1] == "A" else scale_y
            header[key] *= own_scale / scale_x ** int(match[2]) / scale_y ** int(match[3])
        elif match := re.fullmatch(r"LTM([12])_\d", key):
            header[key] *= scales[match[1]]
        elif key in _SECTION_KEYS:
            del header[key]
        elif isinstance(header[key], int | float) and key.startswith("PIXAR_"):
            header[key] /= scale_x * scale_y
        elif isinstance(header[key], int | float) and _PIXEL_SIZE_KEY.fullmatch(key):
            header[key] /= scale_y if key[0] == "Y" or key[-1] == "2" else scale_x


def _add_default_keys(header: Any) -> None:
    """Write the standard's defaults, CRPIXj = 0 and CDELTi = 1, for each WCS in the header."""
    pattern = r"(?:(?:CRPIX|CRVAL|CDELT|CTYPE)[12]|(?:CD|PC)[12]_[12])([A-Z]?)"
    for suffix in {match[1] for key in header if (match := re.fullmatch(pattern, key))}:
        has_cd_matrix = any(re.fullmatch(rf"CD\d_\d{suffix}", key) for key in header)
        for axis in "12":
            header.setdefault(f"CRPIX{axis}{suffix}", 0.0)
            if not has_cd_matrix:
                header.setdefault(f"CDELT{axis}{suffix}", 1.0)
    if any(key.startswith(("LTV", "LTM")) for key in header):
        for key, default in {"LTV1": 0.0, "LTV2": 0.0, "LTM1_1": 1.0, "LTM2_2": 1.0}.items():
            header.setdefault(key, default)


def read_linear_georeference(header: Any) -> Georeference | None:
    """Return the first two axes' transform if it is affine: they have no projection."""
    has_axes = any(key in header for key in ("CD1_1", "CD1_2", "CDELT1", "CRVAL1"))
    if not has_axes or "CROTA2" in header or not all(_is_linear(header, i) for i in (1, 2)):
        return None
    matrix = np.array([[_get_matrix_element(header, i, j) for j in (1, 2)] for i in (1, 2)])
    pixel, world = ([header.get(f"{key}{i}", 0) for i in (1, 2)] for key in ("CRPIX", "CRVAL"))
    if np.linalg.det(matrix) == 0:
        return None
    return Georeference(np.column_stack([matrix, world + matrix @ np.subtract(0.5, pixel)]))


def read_dimensions(header: Any, sizes: tuple[int, ...]) -> tuple[Dimension, ...]:
    """Describe the axes after the second, in NumPy's order."""
    dimensions = []
    for axis, size in enumerate(sizes[::-1], 3):
        name = re.sub(r"\W+", "_", str(header.get(f"CTYPE{axis}", "")).strip().lower())
        values = None
        if f"CRVAL{axis}" in header and _is_linear(header, axis):
            offsets = np.arange(1, size + 1) - header.get(f"CRPIX{axis}", 0)
            values = header[f"CRVAL{axis}"] + offsets * _get_matrix_element(header, axis, axis)
        attributes = {"units": header[f"CUNIT{axis}"]} if header.get(f"CUNIT{axis}") else {}
        dimensions.append(Dimension(name or f"axis_{axis}", size, values, attributes))
    return tuple(dimensions[::-1])


def _is_linear(header: Any, axis: int) -> bool:
    """A CTYPE such as RA---TAN or WAVE-LOG ends in the code of a nonlinear algorithm."""
    return not re.match(r".{4}-\w{3}", str(header.get(f"CTYPE{axis}", "")))


def _get_matrix_element(header: Any, row: int, column: int) -> float:
    if f"CD{row}_1" in header or f"CD{row}_2" in header or f"CD{row}_{row}" in header:
        return header.get(f"CD{row}_{column}", 0)
    return header.get(f"CDELT{row}", 1) * header.get(f"PC{row}_{column}", float(row == column))


def orient_for_display(data: Array, georeference: Georeference) -> tuple[Array, Array]:
    """Flip (..., H, W) data so that viewers show north up, and east left on the sky."""
    assert georeference.affine is not None
    affine, (height, width) = georeference.affine, data.shape[-2:]
    if affine[1, 1] < 0:  # viewers put the first row at the bottom
        data, affine = data[..., ::-1, :], affine @ [[1, 0, 0], [0, -1, height], [0, 0, 1]]
    if georeference.crs == CELESTIAL and affine[0, 0] > 0:
        data, affine = data[..., ::-1], affine @ [[-1, 0, width], [0, 1, 0], [0, 0, 1]]
    return data, affine


def make_linear_cards(affine: Array) -> dict[str, Any]:
    cards: dict[str, Any] = {}
    for axis, (per_column, per_row, origin) in enumerate(affine.tolist(), 1):
        cards |= {f"CRPIX{axis}": 0.5, f"CRVAL{axis}": origin}
        cards |= {f"CD{axis}_1": per_column, f"CD{axis}_2": per_row}
    return cards


def make_celestial_cards(affine: Array, width: int) -> dict[str, Any]:
    """Plate carree is linear in ra and dec only if its reference point is on the equator."""
    (ra_step, _, ra_origin), (_, dec_step, dec_origin) = affine.tolist()
    return make_linear_cards(affine) | {
        "CTYPE1": "RA---CAR",
        "CTYPE2": "DEC--CAR",
        "CUNIT1": "deg",
        "CUNIT2": "deg",
        "RADESYS": CELESTIAL,
        "CRPIX1": 0.5 + width / 2,
        "CRVAL1": (ra_origin + ra_step * width / 2) % 360,
        "CRPIX2": 0.5 - dec_origin / dec_step,
        "CRVAL2": 0.0,
    }


def make_dimension_cards(dimension: Dimension, axis: int) -> dict[str, Any]:
    """Return an axis's cards; they include CRVAL only if its coordinates are evenly spaced."""
    cards: dict[str, Any] = {f"CD{axis}_{axis}": 1.0}
    if not dimension.name.startswith("axis_") and dimension.name.isascii():
        cards[f"CTYPE{axis}"] = dimension.name
    values = dimension.values
    if values is None or values.dtype.kind not in "uif":
        return cards
    fit = fit_regular_axis(values) if len(values) > 1 else (float(values[0]), 1.0)
    if fit is None or not np.allclose(np.diff(values), fit[1], rtol=1e-5, atol=0):
        return cards
    cards |= {f"CRPIX{axis}": 1.0, f"CRVAL{axis}": fit[0], f"CD{axis}_{axis}": fit[1]}
    if (unit := str(dimension.attributes.get("units", ""))) and unit.isascii():
        cards[f"CUNIT{axis}"] = unit
    return cards
