"""Validation of scalar arguments, and the size limits that are checked before allocation."""

import math
import operator
import textwrap
from collections.abc import Callable, Collection
from numbers import Integral, Real
from typing import Any

from unscatter.core.arrays import Extent, Shape
from unscatter.core.conversion import as_float_array

MAX_SAMPLES = 200_000_000
MAX_PIXELS = 250_000_000
MAX_CHUNKED_PIXELS = 10_000_000_000
MAX_CHANNELS = 50_000
MAX_VALUES = 1_000_000_000  # samples or pixels, times channels
MAX_FILE_BYTES = 16 * 10**9  # uncompressed
_MAX_TILE_SIZE = 1280

SizeCheck = Callable[[tuple[float, ...]], None]


def check_image_size(shape: tuple[float, ...]) -> None:
    """Raise if an (H, W) or (H, W, C) image exceeds the limits."""
    _check_array_size("pixels", math.prod(shape[:2]), MAX_PIXELS, math.prod(shape[2:]))


def check_chunked_image_size(shape: tuple[float, ...]) -> None:
    """Like `check_image_size`, for an image that is in memory one tile at a time."""
    _check_limit("pixels", math.prod(shape[:2]), MAX_CHUNKED_PIXELS)
    check_image_size((*(min(length, _MAX_TILE_SIZE) for length in shape[:2]), *shape[2:]))


def check_table_size(shape: tuple[int, ...]) -> None:
    """Raise if an (N,) or (N, C) table exceeds the limits."""
    _check_array_size("samples", math.prod(shape[:1]), MAX_SAMPLES, math.prod(shape[1:]))


def check_stack_size(value_count: float) -> None:
    _check_limit("values", value_count, MAX_VALUES)


def check_file_size(size: int) -> None:
    _check_limit("bytes", size, MAX_FILE_BYTES)


def _check_array_size(kind: str, count: float, limit: int, channel_count: float) -> None:
    _check_limit(kind, count, limit)
    _check_limit("channels", channel_count, MAX_CHANNELS)
    _check_limit("values", count * channel_count, MAX_VALUES)


def _check_limit(kind: str, count: float, limit: int) -> None:
    if count > limit:
        text = f"{count:,.0f}" if count < 1e15 else "over 1e15"
        raise ValueError(
            f"{text} {kind} are past the limit of {limit:,}; "
            f"reduce the size, or process one part at a time"
        )


def make_argument_error(name: str, value: Any, rule: str) -> ValueError:
    """Build the error for an invalid argument, truncating `value`, which may be a large array."""
    text = textwrap.shorten(repr(value), 100, placeholder=" ...")
    return ValueError(f"{name} is {text}, but must be {rule}")


def check_shape(shape: Any) -> Shape:
    try:
        height, width = map(operator.index, shape)
    except (TypeError, ValueError):
        height = width = 0
    if min(height, width) < 1:
        raise make_argument_error("shape", shape, "two integers above 0: (height, width)")
    return height, width


def compute_scaled_shape(
    shape: tuple[int, ...], scale: Any, check_size: SizeCheck = check_image_size
) -> Shape:
    """Return the scaled height and width of an (H, W, C) image, checking both sizes."""
    check_size(shape)
    height, width = (length * check_positive(scale, "scale") for length in shape[:2])
    check_size((height, width, shape[2]))
    return max(round(height), 1), max(round(width), 1)


def check_extent(extent: Any) -> Extent:
    edges = as_float_array(extent, "extent")
    if edges.shape == (4,):
        left, right, bottom, top = edges.tolist()
        if 0 < abs(right - left) < math.inf and 0 < abs(top - bottom) < math.inf:
            return left, right, bottom, top
    raise make_argument_error(
        "extent", extent, "four finite numbers (left, right, bottom, top) that enclose an area"
    )


def check_positive(number: Any, name: str, *, or_zero: bool = False) -> float:
    value = float(number) if isinstance(number, Real) else math.nan
    if 0 < value < math.inf or (or_zero and value == 0):
        return value
    rule = "of 0 or more" if or_zero else "above 0"
    raise make_argument_error(name, number, f"a finite number {rule}")


def check_count(number: Any, name: str) -> int:
    if not isinstance(number, Integral) or int(number) < 0:
        raise make_argument_error(name, number, "an integer of 0 or more")
    return int(number)


def check_axis(axis: Any, ndim: int, name: str) -> int:
    """Return the non-negative number of an axis of an array with `ndim` dimensions."""
    if not isinstance(axis, Integral) or not -ndim <= int(axis) < ndim:
        raise make_argument_error(name, axis, f"an integer from {-ndim} to {ndim - 1}")
    return int(axis) % ndim


def check_choice(choice: Any, choices: Collection[str], name: str) -> str:
    if not isinstance(choice, str) or choice not in choices:
        raise make_argument_error(name, choice, f"one of {', '.join(choices)}")
    return choice
