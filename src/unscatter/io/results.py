"""Writing a result: as data if the format can store it, and otherwise as a chart."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from unscatter.core.arrays import Array
from unscatter.core.grid import Grid
from unscatter.io.images import (
    can_store_raster,
    check_can_store_raster,
    check_image_path,
    convert_raster,
    write_image,
)
from unscatter.io.raster import Raster

_MAX_CHART_PANELS = 12
_COLOUR_NAMES = ("red", "green", "blue")


def get_channel_names(raster: Raster) -> list[str]:
    """Return default channel names, which identify a grey or RGB image as one."""
    count = raster.channel_count - raster.has_alpha
    has_image_dtype = raster.pixels.dtype in (np.uint8, np.uint16) and raster.packing is None
    if has_image_dtype and not raster.is_stack and count in (1, 3):
        names = list(_COLOUR_NAMES) if count == 3 else ["grey"]
    else:
        names = [f"band_{index + 1}" for index in range(count)] if count > 1 else ["value"]
    return names + ["alpha"] * raster.has_alpha


def get_labels(raster: Raster) -> tuple[str, ...]:
    """Return the names of x, y and each channel."""
    return raster.labels or ("x", "y", *get_channel_names(raster))


def infer_image_format(values: Array, names: Sequence[str]) -> tuple[np.dtype, float] | None:
    """If (N, C) samples are grey or RGB pixels, return a dtype and a factor into its range."""
    lowercase_names = [name.casefold() for name in names]
    is_named = lowercase_names in (["grey"], ["gray"], ["grey", "alpha"]) or any(
        lowercase_names == list(colours)[: len(names)] and len(names) >= 3
        for colours in ("rgba", (*_COLOUR_NAMES, "alpha"))
    )
    finite = values[np.isfinite(values)]
    if not finite.size or finite.min() < 0:
        return None
    is_integral = bool((finite == np.rint(finite)).all())
    is_unnamed_colour = len(names) == 3 and all(name.isdecimal() for name in names)
    if (is_named or is_unnamed_colour) and finite.max() <= 1:
        return np.dtype(np.uint8), 255
    if finite.max() <= 255 and (
        is_named or is_unnamed_colour or (is_integral and len(names) in (1, 3))
    ):
        return np.dtype(np.uint8), 1
    return (np.dtype(np.uint16), 1) if is_named and finite.max() <= 65535 else None


def check_result(path: Path, raster: Raster) -> None:
    """Reject an output that could store neither values like `raster`'s nor a chart of them."""
    check_image_path(path)
    if raster.pixels.dtype in (np.uint8, np.uint16) or raster.channel_count > _MAX_CHART_PANELS:
        check_can_store_raster(path, raster)


def write_result(path: Path, raster: Raster, pixel_aspect_ratio: float = 1) -> str:
    """Write the raster or a chart of it, and return the message for the user."""
    check_result(path, raster)
    if can_store_raster(path, raster):
        raster = convert_raster(path, raster)
        return describe_output(path, raster, write_image(path, raster))
    from unscatter.io.figures import write_figure

    shape = raster.pixels.shape[:2]
    grid = (raster.georeference and raster.georeference.to_grid(shape)) or Grid.from_shape(shape)
    write_figure(path, raster.to_physical_values(), grid, get_labels(raster), pixel_aspect_ratio)
    return f"Wrote {path} as a chart with a colour bar; for the values, write a .tif or .npy file"


def describe_output(path: Path, raster: Raster, lost_metadata: Sequence[str]) -> str:
    height, width = raster.pixels.shape[:2]
    note = f"\nNot stored in {path}: {', '.join(lost_metadata)}" if lost_metadata else ""
    return f"Wrote {path}: {width}x{height}, {raster.pixels.dtype}{note}"
