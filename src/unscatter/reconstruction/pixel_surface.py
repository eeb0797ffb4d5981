"""An image as a continuous surface, by cubic interpolation."""

import numpy as np

from unscatter.core.arrays import Array
from unscatter.core.grid import Grid
from unscatter.core.samples import Samples
from unscatter.core.surface import Surface
from unscatter.sampling.resample import CUBIC, interpolate_grid, interpolate_points

_POSITION_TOLERANCE = 1e-7  # pixels


class PixelSurface(Surface):
    """Beyond the grid, the edge's value continues. (C, 2) `bounds` limit the kernel's overshoot."""

    def __init__(self, image: Array, grid: Grid, bounds: Array | None = None) -> None:
        self._image, self.grid, self._bounds = image, grid, bounds
        self.channel_count = image.shape[2]

    def evaluate_points(self, xy: Array) -> Array:
        return self._read_points(self.grid.to_pixels(xy))

    def evaluate_grid(self, x: Array, y: Array, *, copy: bool = True) -> Array:
        columns, rows = self.grid.x_to_columns(x), self.grid.y_to_rows(y)
        window = tuple(map(_find_pixel_slice, (rows, columns), self.grid.shape))
        if None in window:
            return self._clip(interpolate_grid(self._image, columns, rows, CUBIC, border="slope"))
        return np.array(self._image[window], order="C", copy=copy or None)

    def compute_residuals(self, samples: Samples) -> Array:
        """Return the (N, C) residuals of samples whose positions are in the image's pixels."""
        return samples.values - self._read_points(samples.xy)

    def _read_points(self, pixels: Array) -> Array:
        centres = np.rint(pixels).clip(0, np.subtract(self.grid.shape[::-1], 1))
        if (np.abs(pixels - centres) < _POSITION_TOLERANCE).all():
            columns, rows = centres.astype(np.intp).T
            return self._image[rows, columns]
        return self._clip(interpolate_points(self._image, pixels, CUBIC, "slope"))

    def _clip(self, values: Array) -> Array:
        if self._bounds is not None:
            for channel, (low, high) in enumerate(self._bounds):
                values[..., channel].clip(low, high, out=values[..., channel])
        return values


def _find_pixel_slice(positions: Array, length: int) -> slice | None:
    """Return the consecutive pixels whose centres are `positions`, or None."""
    indices = np.arange(len(positions)) + np.rint(positions[0])
    is_slice = indices[0] >= 0 and indices[-1] < length and np.array_equal(positions, indices)
    return slice(int(indices[0]), int(indices[-1]) + 1) if is_slice else None
