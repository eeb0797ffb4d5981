"""Conversion between the caller's containers and channels-last arrays."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from unscatter.core.arrays import Array
from unscatter.core.conversion import as_pixel_array, get_mask, is_instance_of
from unscatter.core.coordinates import X_NAMES, Y_NAMES, wrap_resized_data_array
from unscatter.core.grid import Grid
from unscatter.core.units import get_unit
from unscatter.core.validation import check_axis, make_argument_error


@dataclass(frozen=True)
class ImageContainer:
    """An image's pixels, and the layout and container type for its results."""

    original: Any
    pixels: Array  # (H, W, C)
    mask: Array | None  # the container's own mask, in the shape of `pixels`
    channel_axis: int | None  # None for an (H, W) image

    @classmethod
    def from_image(cls, image: Any, channel_axis: int | None) -> "ImageContainer":
        return cls.from_array(image, as_pixel_array(image, "image"), channel_axis)

    @classmethod
    def from_array(cls, original: Any, array: Any, channel_axis: int | None) -> "ImageContainer":
        """Validate the shape of a NumPy or Dask `array`, which holds the pixels of `original`."""
        if array.ndim not in (2, 3) or not array.size > 0:
            raise ValueError(
                f"image has shape {array.shape}, but must be (H, W) or (H, W, C), not empty"
            )
        axis = None if array.ndim == 2 else find_channel_axis(original, channel_axis)

        def move_channels_last(data: Any) -> Any:
            return data[..., None] if axis is None else np.moveaxis(data, axis, 2)

        mask = get_mask(original)
        if mask is not None:
            mask = move_channels_last(np.broadcast_to(mask, array.shape))
        return cls(original, move_channels_last(array), mask, axis)

    @property
    def nodata(self) -> float | None:
        return get_nodata(self.original)

    @property
    def has_missing(self) -> bool:
        return bool(np.any(self.mask)) or not np.isfinite(self.pixels).all()

    def wrap_result(self, result: Any, mask: Array | None = None) -> Any:
        """Convert an (H, W, C) result to the layout and container type of the input."""
        array = _move_channels(result, self.channel_axis)
        if mask is not None and (self.mask is not None or np.ma.isMA(self.original)):
            return wrap_like(self.original, array, _move_channels(mask, self.channel_axis))
        return wrap_like(self.original, array)

    def find_pixel_axis(self, axis: int, name: str) -> int:
        """Return the axis of `pixels` that is the original's spatial `axis`."""
        if self.channel_axis is None:
            return check_axis(axis, 2, name)
        if (index := check_axis(axis, 3, name)) == self.channel_axis:
            raise ValueError(f"{name} is {axis}, the channel axis, but must be a spatial axis")
        return index - (index > self.channel_axis)


@dataclass(frozen=True)
class ValuesContainer:
    """The layout and container type of the samples' values, for their results."""

    template: Any  # a tensor or DataArray with no samples, or None
    channel_shape: tuple[int, ...]  # () for (N,) values
    channels_first: bool
    result_dtype: np.dtype
    unit: Any = None  # of a quantity

    @classmethod
    def from_values(
        cls, original: Any, array: Any, xy_shape: tuple[int, ...], channel_axis: int
    ) -> "ValuesContainer":
        """Validate the shape of a NumPy or Dask `array`, which holds the values of `original`."""
        if np.ndim(channel_axis) or channel_axis not in (-2, -1, 0, 1):
            raise make_argument_error("channel_axis", channel_axis, "0 or -1 for samples")
        channels_first = array.ndim == 2 and channel_axis in (-2, 0)
        shape = array.shape[::-1] if channels_first else array.shape
        _check_sample_shapes(xy_shape, shape)
        template = None
        if is_instance_of(original, "torch", "Tensor"):
            template = original.new_empty(0)
        elif is_data_array(original):
            template = original.isel({original.dims[int(channels_first)]: []})
        is_float32 = array.dtype.kind == "f" and array.dtype.itemsize == 4
        dtype = np.dtype("f4" if is_float32 else "f8")
        return cls(template, shape[1:], channels_first, dtype, get_unit(original))

    def to_table(self, values: Any) -> Any:
        """Return the values in shape (N, C)."""
        return values.T if self.channels_first else values if values.ndim == 2 else values[:, None]

    def wrap_result(self, result: Any, grid: Grid | None = None) -> Any:
        """Convert a (..., C) result to the layout and container type of the values."""
        axis = None if not self.channel_shape else 0 if self.channels_first else -1
        array, template = _move_channels(result, axis), self.template
        if self.unit is not None:
            return array << self.unit
        if grid is None or not is_data_array(template):
            return _convert_to_tensor(template, array)
        sample_dim = template.dims[int(self.channels_first)]
        channel_dims = [dim for dim in template.dims if dim != sample_dim]
        coords = {name: c for name, c in template.coords.items() if sample_dim not in c.dims}
        dims = (*channel_dims, "y", "x") if self.channels_first else ("y", "x", *channel_dims)
        return type(template)(
            array, coords | {"x": grid.x, "y": grid.y}, dims, template.name, template.attrs
        )


def _check_sample_shapes(xy_shape: tuple[int, ...], shape: tuple[int, ...]) -> None:
    """Check the shapes of `xy` and of channels-last values. Dask's unknown lengths are NaN."""
    if 0 in xy_shape:
        raise ValueError("got no samples; at least one position and value are needed")
    if xy_shape[1:] != (2,):
        raise ValueError(
            f"xy has shape {xy_shape}, but must be (N, 2), x first; "
            f"pass separate arrays as a tuple (x, y), and a batch to reconstruct"
        )
    count = xy_shape[0]
    if len(shape) not in (1, 2) or abs(shape[0] - count) > 0 or 0 in shape:
        raise ValueError(
            f"got {count} positions but values of shape {shape}; values must be "
            f"({count},) or ({count}, channels)"
        )


def get_nodata(image: Any) -> float | None:
    """Return the no-data value in a DataArray's attributes."""
    attributes = image.attrs if is_data_array(image) else {}
    return attributes.get("_FillValue", attributes.get("nodata"))


def wrap_like(original: Any, array: Array, mask: Array | None = None) -> Any:
    """Convert a result with the axes of the image `original` to its container type."""
    if is_data_array(original):
        return wrap_resized_data_array(original, array)
    if (unit := get_unit(original)) is not None:
        quantity = array << unit
        return (
            quantity if mask is None else sys.modules["astropy.utils.masked"].Masked(quantity, mask)
        )
    if mask is not None:
        return np.ma.masked_array(array, mask)
    return _convert_to_tensor(original, array)


def find_channel_axis(image: Any, channel_axis: Any, stack_axes: Sequence[int] = ()) -> int:
    """Return the channel axis of an (H, W, C) image, or of a stack of them along `stack_axes`."""
    ndim = 3 + len(stack_axes)
    if channel_axis is not None:
        return check_axis(channel_axis, ndim, "channel_axis")
    candidates = [axis for axis in range(ndim) if axis not in stack_axes]
    if is_data_array(image):
        names = [str(dim).lower() for dim in image.dims]
        axes = [axis for axis in candidates if names[axis] not in X_NAMES + Y_NAMES]
        if len(axes) == 1:
            return axes[0]
    elif not is_instance_of(image, "torch", "Tensor"):
        return candidates[-1]
    raise ValueError(
        f"a {type(image).__name__} of shape {tuple(image.shape)} may have its channels first or "
        f"last; pass channel_axis={candidates[0]} or channel_axis=-1"
    )


def _move_channels(array: Any, channel_axis: int | None) -> Any:
    """Move the last axis to `channel_axis`, or drop it for None."""
    if channel_axis is None:
        return array[..., 0]
    moved = np.moveaxis(array, -1, channel_axis)
    return np.ascontiguousarray(moved) if isinstance(moved, np.ndarray) else moved


def is_data_array(data: Any) -> bool:
    return is_instance_of(data, "xarray", "DataArray")


def _convert_to_tensor(original: Any, array: Array) -> Any:
    """Return `array` as a tensor on the device of `original`, if that is a tensor."""
    if not is_instance_of(original, "torch", "Tensor"):
        return array
    torch = sys.modules["torch"]
    tensor = torch.from_numpy(array)
    if original.dtype == torch.bfloat16 and tensor.dtype == torch.float32:
        tensor = tensor.bfloat16()
    elif original.device.type == "mps" and tensor.dtype == torch.float64:  # MPS has no float64
        tensor = tensor.float()
    return tensor.to(original.device)
