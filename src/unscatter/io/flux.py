"""Conserving totals when values in a per-pixel unit, such as Jy/pixel, are resized."""

import re
from typing import Any

import numpy as np

from unscatter.core.arrays import Array, Shape

_PER_PIXEL_UNIT = re.compile(
    r"(?:(?:/|\bper)\s*(?:\((?:[^()]*[ *.])?)?pix(?:el)?s?(?:(?:\*\*|\^)?(?P<divisor>\d))?\b"
    r"|\bpix(?:el)?s?(?:\*\*|\^)?\(?-(?P<exponent>\d))(?:\)(?:\*\*|\^)?(?P<outer>\d))?",
    re.IGNORECASE,
)


def get_per_pixel_exponent(unit: str) -> int:
    """Return 1 for a unit such as Jy/pixel, 2 for its square, and 0 if it is not per pixel."""
    match = _PER_PIXEL_UNIT.search(unit)
    if match is None:
        return 0
    return int(match["divisor"] or match["exponent"] or 1) * int(match["outer"] or 1)


def match_local_means(original: Array, resized: Array) -> Array:
    """Correct (H, W, C) `resized` so that its mean equals that of `original`.

    The correction is local: each known pixel's residual is added over that pixel's own area.
    """
    corrected = resized.copy()
    for channel in range(original.shape[2]):
        residuals = original[..., channel] - _average_areas(
            resized[..., channel], original.shape[:2]
        )
        residuals[~np.isfinite(residuals)] = 0
        corrected[..., channel] += _average_areas(residuals, resized.shape[:2])
    return corrected


def _average_areas(plane: Array, shape: Shape) -> Array:
    rows, columns = map(_compute_overlaps, plane.shape, shape)
    return rows @ plane @ columns.T


def _compute_overlaps(old_size: int, new_size: int) -> Any:
    """Return the sparse matrix of the fraction of each new pixel that each old pixel covers."""
    from scipy.sparse import csr_array

    edges = np.union1d(np.arange(old_size + 1) * new_size, np.arange(new_size + 1) * old_size)
    indices = edges[:-1] // old_size, edges[:-1] // new_size
    return csr_array((np.diff(edges) / old_size, indices), (new_size, old_size))
