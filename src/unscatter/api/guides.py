"""Validation of a guide image, and its alignment with the result's grid."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unscatter.api.containers import ImageContainer, is_data_array
from unscatter.core.arrays import Array, Extent
from unscatter.core.conversion import as_pixel_array
from unscatter.core.coordinates import find_spatial_dims, infer_grid
from unscatter.core.grid import Grid
from unscatter.core.grid_selection import GridOptions
from unscatter.core.masks import find_missing, mask_with_nan
from unscatter.core.validation import check_image_size

_MAX_COLOUR_CHANNELS = 4
_MIN_PIXEL_GRID_SPAN = 0.9  # of the grid's width or height, for positions to be pixel indices
_MAX_EDGE_GAP = 10  # in mean gaps between fractional coordinates
_MAX_OVERSAMPLING = 4  # resampled guide pixels for each pixel of the result, along an axis
_ALIGNMENT_TOLERANCE = 1e-2  # in guide pixels


@dataclass(frozen=True)
class Guide:
    """A guide's (H, W, G) pixels, with NaN for missing values."""

    pixels: Array
    grid: Grid | None = None  # None if the guide has the outer edges of the result

    def __post_init__(self) -> None:
        if not np.isfinite(self.pixels).any():
            raise ValueError("every value of the guide is missing; at least one must be finite")

    def align_to(self, target: Grid) -> Array:
        """Return the pixels over the extent of `target`, in its orientation."""
        if self.grid is None:
            return self.pixels
        source = replace(self.grid, is_geographic=target.is_geographic)
        zoom = np.abs(np.divide(target.step, source.step))[::-1]
        limit = np.maximum(source.shape, _MAX_OVERSAMPLING * np.array(target.shape))
        height, width = np.rint(zoom * target.shape).clip(1, limit).astype(int).tolist()
        check_image_size((height, width, self.pixels.shape[2]))
        columns, rows = target.resize((height, width)).map_centres_to(source)
        pixels = _interpolate_axis(_interpolate_axis(self.pixels, rows, 0), columns, 1)
        if not np.isfinite(pixels).any():
            raise ValueError(
                f"the guide has extent {source.extent}, and no value in the result's extent "
                f"{target.extent}; they must overlap, in one coordinate system"
            )
        return pixels

    def complete_grid_options(self, options: GridOptions, xy: Array) -> GridOptions:
        """Return `options` with the guide's extent and resolution where they specify none."""
        shape = self.pixels.shape[:2]
        if options.extent is None:
            extent = self.grid.extent if self.grid else _find_pixel_extent(xy, options, shape)
            if extent and options.y_axis and (options.y_axis == "up") != (extent[3] > extent[2]):
                extent = (*extent[:2], extent[3], extent[2])
            options = replace(options, extent=extent)
        if options.shape or options.spacing:
            return options
        if self.grid and options.extent:
            steps = np.divide(Grid((1, 1), options.extent).step, self.grid.step)
            shape = max(round(abs(steps[1])), 1), max(round(abs(steps[0])), 1)
        return replace(options, shape=shape)


def load_guide(guide: Any, channel_axis: int | None) -> Guide | None:
    """Convert the `guide` argument of a call on samples. A DataArray keeps its coordinates."""
    if guide is None or isinstance(guide, Guide):
        return guide
    array, grid = as_pixel_array(guide, "guide"), None
    if array.ndim not in (2, 3) or not array.size:
        raise ValueError(f"guide has shape {array.shape}, but must be (H, W) or (H, W, C)")
    if is_data_array(guide) and (dims := find_spatial_dims(guide)):
        guide, channel_axis = guide.transpose(*dims, ...), -1
        grid = infer_grid(guide, "guide")
    container = ImageContainer.from_image(guide, channel_axis)
    pixels = container.pixels
    check_image_size(pixels.shape)
    if min(pixels.shape[:2]) <= _MAX_COLOUR_CHANNELS < min(pixels.shape[2], max(pixels.shape[:2])):
        raise ValueError(
            f"guide has shape {array.shape}, which would be {pixels.shape[2]} channels; "
            f"its channels must lie on channel_axis, by default the last"
        )
    is_missing = find_missing(pixels, container.nodata)
    if container.mask is not None:
        is_missing |= container.mask
    pixels = pixels.view(np.uint8) if pixels.dtype == bool else pixels
    return Guide(mask_with_nan(pixels, is_missing), grid)


def load_image_guide(guide: Any, image: Any, channel_axis: int | None) -> Guide | None:
    """Return a guide with the outer edges of `image`; two DataArrays are aligned by coordinates."""
    loaded = load_guide(guide, channel_axis)
    if loaded is None or not (is_data_array(guide) and find_spatial_dims(guide)):
        return loaded
    has_dims = is_data_array(image) and find_spatial_dims(image)
    grid = infer_grid(image, "image") if has_dims else None
    pixels = loaded.align_to(grid) if grid else loaded.pixels
    # `load_guide` puts y first; an image without named axes has the guide's original order.
    return Guide(pixels.swapaxes(0, 1) if _is_x_first(image if has_dims else guide) else pixels)


def _is_x_first(array: Any) -> bool:
    y_axis, x_axis = array.get_axis_num(find_spatial_dims(array))
    return bool(x_axis < y_axis)


def _find_pixel_extent(xy: Array, options: GridOptions, shape: tuple[int, int]) -> Extent | None:
    """Return the pixel extent of the guide or of the result, if `xy` are pixel indices in it."""
    low, high = xy.min(axis=0), xy.max(axis=0)
    min_span = _MIN_PIXEL_GRID_SPAN
    if (xy % 1).any():  # these may have any unit, so only chance may keep them from the edges
        min_span = max(min_span, 1 - _MAX_EDGE_GAP / len(xy))
    for height, width in sorted({shape, options.shape or shape}):
        is_inside = (low >= -0.5).all() and (high <= [width - 0.5, height - 0.5]).all()
        if is_inside and ((high - low + 1) / [width, height]).max() >= min_span:
            return Grid.from_shape((height, width)).extent
    return None


def _interpolate_axis(pixels: Array, indices: Array, axis: int) -> Array:
    """Interpolate linearly at fractional `indices`. The result is NaN outside the outer edges."""
    length, nearest = pixels.shape[axis], np.rint(indices)
    is_outside = np.abs(indices - (length - 1) / 2) > length / 2
    indices = np.where(np.abs(indices - nearest) < _ALIGNMENT_TOLERANCE, nearest, indices)
    indices = indices.clip(0, length - 1)
    lower, upper = (pixels.take(bound(indices).astype(int), axis) for bound in (np.floor, np.ceil))
    fractions = np.where(is_outside, np.nan, indices % 1).reshape(-1, *[1] * (2 - axis))
    return lower * (1 - fractions) + upper * fractions
