"""Detection of an image's missing values, and conversion of computed values to the output type."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from unscatter.core.arrays import Array, Shape
from unscatter.core.conversion import as_float_array, as_numeric_array, cast_to_dtype, check_dtype
from unscatter.core.validation import make_argument_error

Limits = tuple[float | None, float | None]

_MIN_OPACITY = 1e-3  # keeps a colour, and a finite quotient, where the image is transparent


@dataclass(frozen=True)
class Masks:
    """The arguments of `fill` that mark pixels as missing."""

    missing: ArrayLike | None = None
    known: ArrayLike | None = None
    bad_pixels: ArrayLike | None = None

    def __post_init__(self) -> None:
        if self.missing is not None and self.known is not None:
            raise ValueError("got both a missing and a known mask; pass only one of them")


def find_missing(pixels: Array, nodata: float | None, masks: Masks | None = None) -> Array:
    """Return a new (H, W, C) mask of the missing values of an (H, W, C) image."""
    masks, shape = masks or Masks(), pixels.shape[:2]
    is_missing = ~np.isfinite(pixels) if pixels.dtype.kind == "f" else np.zeros(pixels.shape, bool)
    if masks.missing is not None:
        is_missing |= as_mask(masks.missing, shape, "missing")[..., None]
    if masks.known is not None:
        is_missing |= ~as_mask(masks.known, shape, "known")[..., None]
    if masks.bad_pixels is not None:
        is_missing[_as_indices(masks.bad_pixels, shape)] = True
    if nodata is not None:
        is_missing |= match_nodata(pixels, nodata)
    return is_missing


def mask_with_nan(pixels: Array, is_missing: Array) -> Array:
    return np.where(is_missing, np.nan, pixels) if is_missing.any() else pixels


def match_nodata(pixels: Array, nodata: float) -> Array:
    """Return the mask of the (..., C) values that `nodata` marks as missing."""
    if pixels.dtype.kind == "f":
        with np.errstate(over="ignore"):
            return pixels == pixels.dtype.type(nodata)
    is_equal = pixels == nodata
    if pixels.dtype.kind == "u" and pixels.shape[-1] > 1:
        # With nodata 0, black is missing but pure red is not.
        return np.broadcast_to(is_equal.all(axis=-1, keepdims=True), pixels.shape)
    return is_equal


def as_mask(mask: ArrayLike, shape: Shape, name: str) -> Array:
    """Return a boolean array for a mask that holds 0 and at most one other value."""
    array = as_numeric_array(mask, name)
    check_mask_shape(array.shape, shape, name)
    if array.dtype == bool:
        return array
    is_set = array != 0
    if not (array[is_set] == array.flat[is_set.argmax()]).all():
        raise ValueError(
            f"the {name} mask holds several values from {array.min()} to {array.max()}; "
            f"it must hold only 0 and one other value, so threshold it"
        )
    return is_set


def check_mask_shape(mask_shape: tuple[int, ...], shape: Shape, name: str) -> None:
    if mask_shape != shape:
        raise ValueError(
            f"the {name} mask has shape {mask_shape}, but the image has {shape} pixels; "
            f"they must be the same"
        )


def _as_indices(bad_pixels: ArrayLike, shape: Shape) -> tuple[Array, Array]:
    xy = as_numeric_array(bad_pixels, "bad_pixels")
    if xy.size and xy.shape[1:] != (2,):
        raise ValueError(f"bad_pixels has shape {xy.shape}, but must be (K, 2): column, then row")
    xy = xy.reshape(-1, 2)
    is_pixel = ((xy >= 0) & (xy < shape[::-1]) & (xy == np.rint(xy))).all(axis=1)
    if not is_pixel.all():
        raise ValueError(
            f"bad pixel {xy[is_pixel.argmin()].tolist()} is not in the image; pass non-negative "
            f"integers: a column below {shape[1]}, then a row below {shape[0]}"
        )
    return xy[:, 1].astype(np.intp), xy[:, 0].astype(np.intp)


@dataclass(frozen=True)
class OutputOptions:
    """The conversion of computed values to the result. `dtype` is None for the default."""

    dtype: np.dtype | None = None
    limits: tuple[float, float] | None = None
    nodata: float | None = None
    alpha: bool = False

    def __post_init__(self) -> None:
        if self.nodata is not None and not isinstance(self.nodata, Real):
            raise make_argument_error("nodata", self.nodata, "a number")

    @classmethod
    def from_arguments(
        cls,
        dtype: DTypeLike | None = None,
        limits: Limits | None = None,
        nodata: float | None = None,
        alpha: bool = False,
    ) -> "OutputOptions":
        """Validate the public arguments."""
        return cls(
            None if dtype is None else check_dtype(dtype),
            None if limits is None else _check_limits(limits),
            nodata,
            alpha,
        )

    def with_defaults(self, dtype: np.dtype, nodata: float | None = None) -> "OutputOptions":
        """Return the options with the input's `dtype` and `nodata` where none is set."""
        return replace(
            self,
            dtype=dtype if self.dtype is None else self.dtype,
            nodata=nodata if self.nodata is None else self.nodata,
        )

    def apply_operation(
        self, operation: Callable[[Array], Array], pixels: Array, is_missing: Array
    ) -> Array:
        """Run `operation` on the pixels, with NaN for the missing ones, and cast its result."""
        image = mask_with_nan(pixels, is_missing)
        return self.cast_values(
            _apply_premultiplied(operation, image) if self.alpha else operation(image)
        )

    def cast_values(self, values: Array) -> Array:
        """Clip and cast (..., C) values. An integer equal to `nodata` is moved by one."""
        clipped = values if self.limits is None else values.clip(*self.limits)
        result = cast_to_dtype(clipped, np.dtype(self.dtype))
        if self.nodata is not None and result.dtype.kind in "ui":
            is_nodata = match_nodata(result, self.nodata)
            if is_nodata.any():
                step = -1 if self.nodata >= np.iinfo(result.dtype).max else 1
                result[is_nodata] = int(self.nodata) + step
        return result

    def copy_pixels(self, pixels: Array) -> Array:
        """Return a cast copy of an image whose missing pixels will be overwritten."""
        with np.errstate(invalid="ignore"):  # NaN has no integer representation
            result = cast_to_dtype(pixels, np.dtype(self.dtype))
        return result.copy() if result is pixels else result

    def restore_missing(self, result: Array, is_unfilled: Array, pixels: Array) -> None:
        """Copy the values that stay missing from `pixels` to `result`."""
        markers = pixels[is_unfilled]
        if not np.isfinite(markers).all():
            self.require_nan()
        result[is_unfilled] = cast_to_dtype(markers, result.dtype)

    def require_nan(self) -> None:
        if np.dtype(self.dtype).kind != "f":
            raise ValueError(
                f"dtype {self.dtype} has no NaN for the pixels left out; use a float type"
            )


def _check_limits(limits: Any) -> tuple[float, float]:
    if np.shape(limits) == (2,):
        low, high = as_float_array(limits, "limits").tolist()
        low, high = -math.inf if math.isnan(low) else low, math.inf if math.isnan(high) else high
        if low < high:
            return low, high
    raise make_argument_error("limits", limits, "(minimum, maximum); either may be None")


def _apply_premultiplied(operation: Callable[[Array], Array], image: Array) -> Array:
    """Run `operation` on colours multiplied by opacity, so that hidden ones cause no fringe."""
    if image.shape[2] < 2:
        raise ValueError("alpha needs an image of at least 2 channels, with the opacity last")
    weighted = image.astype(float)
    max_opacity = np.max(weighted[..., -1], initial=0, where=np.isfinite(weighted[..., -1])) or 1
    weighted[..., :-1] *= np.maximum(weighted[..., -1:] / max_opacity, _MIN_OPACITY)
    result = operation(weighted)
    result[..., :-1] /= np.maximum(result[..., -1:] / max_opacity, _MIN_OPACITY)
    return result
