"""Conversion of array arguments to NumPy, and of results to the output dtype."""

import sys
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from unscatter.core.arrays import Array


def is_instance_of(data: Any, module: str, name: str) -> bool:
    """Test `isinstance` without importing `module`."""
    return module in sys.modules and isinstance(data, getattr(sys.modules[module], name))


def is_dask_collection(data: object) -> TypeGuard[Any]:
    return type(data).__module__.partition(".")[0] == "dask"


def _unwrap_container(data: Any) -> Any:
    if is_instance_of(data, "torch", "Tensor"):
        tensor = data.detach().cpu()
        return (tensor.float() if tensor.dtype == sys.modules["torch"].bfloat16 else tensor).numpy()
    if is_instance_of(data, "astropy.nddata", "NDData"):
        return data.data
    if is_instance_of(data, "pandas", "DataFrame") or is_instance_of(data, "pandas", "Series"):
        array = data.to_numpy()
        return (
            data.astype(object).where(data.notna(), np.nan).to_numpy()
            if array.dtype == object
            else array
        )
    return data


def as_numeric_array(data: ArrayLike, name: str) -> Array:
    """Return an array of real numbers in the dtype of `data`, ignoring any mask."""
    try:
        array = np.asarray(_unwrap_container(data))
        if array.dtype == object:
            array = array.astype(float)
    except (ValueError, TypeError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}") from error
    check_real_dtype(array.dtype, name)
    return array


def check_real_dtype(dtype: np.dtype, name: str) -> None:
    if dtype.kind not in "buif":
        raise ValueError(f"{name} has dtype {dtype}, but must hold real numbers")


def as_pixel_array(image: Any, name: str) -> Array:
    """Like `as_numeric_array`, but convert a Pillow palette image to its colours."""
    if is_instance_of(image, "PIL.Image", "Image") and image.mode in ("P", "PA"):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    return as_numeric_array(image, name)


def as_float_array(data: ArrayLike, name: str) -> Array:
    """Return a float64 array, with NaN for masked entries."""
    array = as_numeric_array(data, name).astype(float, copy=False)
    return array if (mask := get_mask(data)) is None else np.where(mask, np.nan, array)


def get_mask(data: Any) -> Array | None:
    """Return the mask of a NumPy or astropy masked container, or None if it has none."""
    if is_instance_of(data, "astropy.nddata", "NDData") or is_instance_of(
        data, "astropy.utils.masked", "Masked"
    ):
        return None if data.mask is None else np.asarray(data.mask, bool)
    return np.ma.getmaskarray(data) if np.ma.isMA(data) and np.ma.is_masked(data) else None


def check_dtype(dtype: DTypeLike) -> np.dtype:
    try:
        if np.dtype(dtype).kind in "buif":
            return np.dtype(dtype)
    except TypeError:
        pass
    raise ValueError(f"dtype is {dtype!r}, but must be a NumPy float, integer or bool type")


def cast_to_dtype(values: Array, dtype: np.dtype) -> Array:
    """Convert to `dtype`, rounding integers and clipping to the dtype's range."""
    if dtype == values.dtype:
        return values
    if dtype.kind == "b":
        return values >= 0.5
    if dtype.kind == "f":
        maximum = min(np.finfo(dtype).max, np.finfo(float).max)
        with np.errstate(over="ignore"):
            result = values.astype(dtype)
        return result.clip(-maximum, maximum, out=result)
    limits = np.iinfo(dtype)
    # The largest 64-bit integers round up as floats, and would then wrap around.
    maximum = np.nextafter(float(limits.max), 0) if dtype.itemsize == 8 else limits.max
    rounded = np.rint(values, dtype=np.result_type(values.dtype, dtype, np.float32))
    return rounded.clip(limits.min, maximum, out=rounded).astype(dtype)
