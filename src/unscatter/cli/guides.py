"""Reading of a `--guide` file, and its alignment with the result."""

from pathlib import Path

import numpy as np

from unscatter.api.guides import Guide
from unscatter.io.georeference import CELESTIAL, Georeference, parse_crs
from unscatter.io.images import read_raster
from unscatter.io.raster import Raster

_POSITION_TOLERANCE = 0.01  # in guide pixels


def read_table_guide(path: Path, crs: str | None) -> tuple[Guide, str | None]:
    """Return the guide for samples in `crs`, and the CRS that they share."""
    raster = _read_guide_raster(path)
    if raster.georeference is None:
        return _make_guide(raster), crs
    _check_same_crs(path, raster.georeference.crs, crs)
    return _make_georeferenced_guide(path, raster), crs or raster.georeference.crs


def read_image_guide(path: Path, image: Raster) -> Guide:
    """Return the guide over the extent of `image`, resampled if both are georeferenced."""
    raster, target = _read_guide_raster(path), image.georeference
    if raster.georeference is None or target is None:
        return _make_guide(raster)
    _check_same_crs(path, raster.georeference.crs, target.crs)
    shape = raster.pixels.shape[:2]
    if _are_aligned(raster.georeference, target.resize(image.pixels.shape[:2], shape), shape):
        return _make_guide(raster)
    if (grid := target.to_grid(image.pixels.shape[:2])) is None:
        raise ValueError(
            f"the guide {path} has another extent than the image, which is rotated or warped; "
            f"resample the guide to the image's extent first"
        )
    return Guide(_make_georeferenced_guide(path, raster).align_to(grid))


def _read_guide_raster(path: Path) -> Raster:
    return read_raster(path).expand_colour_table()


def _make_guide(raster: Raster) -> Guide:
    pixels = np.atleast_3d(raster.to_float_pixels())
    if raster.has_alpha:
        pixels = np.where(pixels[..., -1:] == 0, np.nan, pixels[..., :-1])
    return Guide(pixels)


def _make_georeferenced_guide(path: Path, raster: Raster) -> Guide:
    grid = raster.georeference.to_grid(raster.pixels.shape[:2]) if raster.georeference else None
    if grid is None:
        raise ValueError(f"the guide {path} is rotated or warped; resample it to a north-up grid")
    return Guide(_make_guide(raster).pixels, grid)


def _check_same_crs(path: Path, guide_crs: str | None, crs: str | None) -> None:
    if not (guide_crs and crs) or guide_crs == crs:
        return
    if CELESTIAL in (guide_crs, crs) or parse_crs(guide_crs) != parse_crs(crs):
        raise ValueError(
            f"the guide {path} has another coordinate system than the data; reproject it first"
        )


def _are_aligned(first: Georeference, second: Georeference, shape: tuple[int, int]) -> bool:
    """Return whether two georeferences place a raster of `shape` at the same positions."""
    if first.affine is None or second.affine is None:
        if first.control_points is None or second.control_points is None:
            return first.rpcs is not None and first.rpcs == second.rpcs
        points = first.control_points, second.control_points
        return points[0].shape == points[1].shape and np.allclose(*points, rtol=1e-9)
    corners = np.array([[0, shape[1], 0], [0, 0, shape[0]], [1, 1, 1]])
    offsets = np.abs((first.affine - second.affine) @ corners)
    return bool(offsets.max() <= _POSITION_TOLERANCE * np.abs(first.affine[:, :2]).max())
