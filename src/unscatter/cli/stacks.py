"""Filling of a file's stack as a time series, or as a batch of independent images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from unscatter.api.image_calls import fill_image
from unscatter.api.options import ImageOptions, reject_combination
from unscatter.api.results import ReconstructionResult
from unscatter.core.arrays import Array
from unscatter.core.masks import Masks
from unscatter.io.raster import Dimension

_FRAME_AXIS = 2


@dataclass(frozen=True)
class StackAxis:
    """The axis of a stack's frames. `index` counts the dimensions other than y and x."""

    index: int
    is_time: bool

    @classmethod
    def from_options(cls, time_axis: int | None, batch_axis: int | None) -> "StackAxis | None":
        if time_axis is None:
            return None if batch_axis is None else cls(batch_axis, is_time=False)
        reject_combination("--time-axis", {"--batch-axis": batch_axis is not None})
        return cls(time_axis, is_time=True)

    @property
    def option_name(self) -> str:
        return "--time-axis" if self.is_time else "--batch-axis"


def fill_stack(
    image: Array,
    dimensions: Sequence[Dimension],
    stack_axis: StackAxis,
    masks: Masks,
    options: ImageOptions,
) -> ReconstructionResult:
    """Fill an (H, W, C) image whose channels enumerate `dimensions`."""
    name, index = stack_axis.option_name, stack_axis.index
    if image.ndim < 3:
        raise ValueError(f"{name} needs a stack of frames, but the file holds a single image")
    sizes = [dimension.size for dimension in dimensions] or [image.shape[2]]
    if not -len(sizes) <= index < len(sizes):
        listed = ", ".join(f"{number} for {d.name}" for number, d in enumerate(dimensions))
        raise ValueError(
            f"{name} is {index}, but counts only the axes other than y and x: "
            f"{listed or '0 for the bands'}"
        )
    axis = _FRAME_AXIS + index % len(sizes)
    stack = np.moveaxis(image.reshape(*image.shape[:2], *sizes), axis, _FRAME_AXIS)
    axes = (_FRAME_AXIS, None) if stack_axis.is_time else (None, _FRAME_AXIS)
    result = fill_image(stack.reshape(*stack.shape[:3], -1), masks, options, -1, *axes)
    shape = result.grid.shape
    filled = np.moveaxis(result.image.reshape(*shape, *stack.shape[2:]), _FRAME_AXIS, axis)
    return replace(result, image=filled.reshape(*shape, -1))
