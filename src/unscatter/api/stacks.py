"""Splitting of a batch or time series into images, and stacking of their results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unscatter.api.containers import find_channel_axis, get_nodata, is_data_array, wrap_like
from unscatter.api.guides import load_image_guide
from unscatter.api.options import ImageOptions
from unscatter.core.conversion import as_numeric_array, get_mask, is_dask_collection
from unscatter.core.masks import Masks
from unscatter.core.threads import Item, Result, map_in_threads
from unscatter.core.validation import check_axis, check_stack_size
from unscatter.reconstruction.execution import limit_blas_threads


@dataclass(frozen=True)
class ImageArguments:
    """The arguments of a call on an image, whose axis numbers refer to `image`."""

    image: Any
    masks: Masks
    options: ImageOptions
    channel_axis: int | None = None
    time_axis: int | None = None


@dataclass(frozen=True)
class ImageStack:
    """An array of images along `axis`, which the parameter `axis_name` selects."""

    arguments: ImageArguments
    array: Any  # a NumPy, masked or Dask array
    axis: int
    axis_name: str

    @classmethod
    def from_arguments(cls, arguments: ImageArguments, axis: Any, axis_name: str) -> "ImageStack":
        array = as_indexable_array(arguments.image, "image")
        image_ndim = array.ndim - 1 - (arguments.time_axis is not None)
        if image_ndim not in (2, 3) or not array.size > 0:
            raise ValueError(
                f"image has shape {array.shape}, but with {axis_name} it must be a stack of "
                f"(H, W) or (H, W, C) images, not empty"
            )
        if not is_dask_collection(array):
            check_stack_size(array.size * max(arguments.options.scale, 1) ** 2)
        axis = check_axis(axis, array.ndim, axis_name)
        stack_axes = [axis]
        if arguments.time_axis is not None:
            stack_axes.append(check_axis(arguments.time_axis, array.ndim, "time_axis"))
        channel_axis = arguments.channel_axis
        if image_ndim == 3:
            channel_axis = find_channel_axis(arguments.image, channel_axis, stack_axes)
        return cls(replace(arguments, channel_axis=channel_axis), array, axis, axis_name)

    def split(self) -> list[ImageArguments]:
        """Return the arguments of the call on each image."""
        source, options = self.arguments, self.arguments.options
        line_axis = self._renumber_axis(options.cleaning.line_axis, "line_axis")
        options = replace(
            options,
            cleaning=replace(options.cleaning, line_axis=line_axis),
            output=options.output.with_defaults(self.array.dtype, get_nodata(source.image)),
        )
        has_channels = self._has_channels
        channel_axis = self._renumber_axis(source.channel_axis, "channel_axis", has_channels)
        time_axis = self._renumber_axis(source.time_axis, "time_axis")
        columns = (
            _unstack(self.array, self.axis),
            self._split_mask(source.masks.missing, "missing"),
            self._split_mask(source.masks.known, "known"),
            self._split_guide(options.guide),
        )
        return [
            ImageArguments(
                image,
                Masks(missing, known, source.masks.bad_pixels),
                options if guide is None else replace(options, guide=guide),
                channel_axis,
                time_axis,
            )
            for image, missing, known, guide in zip(*columns, strict=True)
        ]

    def stack_results(self, results: Sequence[Any]) -> Any:
        """Join the images' results, in the layout and container type of the input."""
        if not any(map(np.ma.isMA, results)):
            return wrap_like(self.arguments.image, np.stack(results, self.axis))
        masked = np.ma.stack(results, self.axis)
        return wrap_like(self.arguments.image, masked.data, np.ma.getmaskarray(masked))

    @property
    def _has_channels(self) -> bool:
        return bool(self.array.ndim - (self.arguments.time_axis is not None) == 4)

    def _renumber_axis(self, axis: int | None, name: str, is_used: bool = True) -> int | None:
        """Return the number that an axis of the stack has in one image."""
        if axis is None or not is_used:
            return axis
        index = check_axis(axis, self.array.ndim, name)
        if index == self.axis:
            raise ValueError(f"{name} and {self.axis_name} are both axis {index}; they must differ")
        return index - (index > self.axis)

    def _split_mask(self, mask: Any, name: str) -> list[Any]:
        """Repeat an (H, W) mask, or split one that has the stack's shape without the channels."""
        count = self.array.shape[self.axis]
        if mask is None:
            return [None] * count
        array, shape, axis = as_indexable_array(mask, name), list(self.array.shape), self.axis
        if array.ndim == 2:
            return [array] * count
        if self._has_channels and (channel_axis := self.arguments.channel_axis) is not None:
            del shape[channel_axis]
            axis -= axis > channel_axis
            if array.ndim == self.array.ndim and array.shape[channel_axis] == 1:
                array = array.squeeze(channel_axis)
        if array.shape != tuple(shape):
            raise ValueError(
                f"the {name} mask has shape {array.shape}, but must be (H, W) for all images, "
                f"or {tuple(shape)} with one for each image"
            )
        return _unstack(array, axis)

    def _split_guide(self, guide: Any) -> list[Any]:
        count = self.array.shape[self.axis]
        if guide is None:
            return [None] * count
        array = as_indexable_array(guide, "guide")
        if self.axis != 0 or array.ndim < 3 or len(array) != count:
            raise ValueError(
                f"guide has shape {array.shape} and {self.axis_name} is {self.axis}, but a guided "
                f"batch needs {self.axis_name}=0 and {count} guides along axis 0"
            )
        axis, image = self.arguments.channel_axis, self.arguments.image
        guides = guide if is_data_array(guide) else array  # a DataArray keeps its coordinates
        channel_axis = 0 if axis in (1, -3) else -1
        return [load_image_guide(guides[index], image, channel_axis) for index in range(count)]


def map_batch(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Apply `function` to the items in parallel. An error names the item that caused it."""

    def process_item(index: int) -> Result:
        try:
            return function(items[index])
        except ValueError as error:
            raise ValueError(f"item {index} of the batch: {error}") from error

    with limit_blas_threads():  # set once, and not by every item
        return map_in_threads(process_item, range(len(items)), "Processing the batch")


def as_indexable_array(data: Any, name: str) -> Any:
    """Return a Dask array unchanged, and otherwise a NumPy array that keeps any mask."""
    if is_dask_collection(data):
        return data
    array, mask = as_numeric_array(data, name), get_mask(data)
    if mask is None and not np.ma.isMA(data):
        return array
    return np.ma.masked_array(array, False if mask is None else np.broadcast_to(mask, array.shape))


def _unstack(array: Any, axis: int) -> list[Any]:
    return [array[(*[slice(None)] * axis, index)] for index in range(array.shape[axis])]
