"""Argument validation shared by the metrics."""

import numpy as np
from numpy.typing import ArrayLike

from unscatter.core.arrays import Array
from unscatter.core.conversion import as_pixel_array
from unscatter.core.validation import check_choice, check_count, check_positive
from unscatter.metrics.preprocessing import convert_colour


def check_image_pair(
    reference: ArrayLike,
    image: ArrayLike,
    data_range: float | None,
    colour: str = "all",
    border: int = 0,
) -> tuple[Array, Array, float]:
    """Return both images as cropped and converted (H, W, C) arrays, and their data range."""
    x, y = _check_pixels(reference, "reference"), _check_pixels(image, "image")
    if x.shape != y.shape or x.ndim not in (2, 3) or x.size == 0:
        raise ValueError(
            f"reference has shape {x.shape} and image has shape {y.shape}; "
            f"they must be the same, non-empty, and (H, W) or (H, W, C)"
        )
    if data_range is None and (x.dtype != y.dtype or x.dtype.kind not in "ui"):
        raise ValueError(
            f"data_range is required for dtypes {x.dtype} and {y.dtype}, since only a shared "
            f"integer dtype implies it; pass data_range=1 for values from 0 to 1"
        )
    data_range = get_integer_range(x.dtype) if data_range is None else data_range
    data_range = check_positive(data_range, "data_range")
    check_min_size(x, 2 * check_count(border, "border") + 1, f"border={border}")
    x, y = (np.atleast_3d(a)[border : -border or None, border : -border or None] for a in (x, y))
    if check_choice(colour, ("all", "luma", "grey"), "colour") != "all":
        check_grey_or_rgb(x, f"colour={colour!r}")
    return convert_colour(x, colour, data_range), convert_colour(y, colour, data_range), data_range


def check_grey_or_rgb(image: Array, required_by: str) -> None:
    """Raise ValueError unless an (H, W, C) image has 1 or 3 channels."""
    if image.shape[2] not in (1, 3):
        raise ValueError(
            f"the images have {image.shape[2]} channels, but {required_by} requires grey or RGB; "
            f"score each channel separately"
        )


def check_min_size(image: Array, size: int, required_by: str) -> None:
    """Raise ValueError if the height or width is below `size`."""
    if min(image.shape[:2]) < size:
        raise ValueError(
            f"the images have {image.shape[:2]} pixels, but {required_by} requires "
            f"at least {size} on each side"
        )


def get_integer_range(dtype: np.dtype) -> float:
    """Return the difference between the largest and smallest values of an integer dtype."""
    return float(np.iinfo(dtype).max - np.iinfo(dtype).min)


def _check_pixels(image: ArrayLike, name: str) -> Array:
    pixels = as_pixel_array(image, name)
    if np.ma.is_masked(image) or not np.isfinite(pixels).all():
        raise ValueError(f"{name} has NaN, inf or masked values; fill it first")
    return pixels
