"""Local sums over scattered positions, on a grid that is coarser than the image."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from unscatter.core.arrays import Array, Shape


@dataclass(frozen=True)
class CellGrid:
    """Square cells of `size` pixels over an image. Positions are (2, N) arrays of x and y."""

    image_shape: Shape
    size: float

    @property
    def shape(self) -> Shape:
        return int(self.image_shape[0] / self.size) + 2, int(self.image_shape[1] / self.size) + 2

    def find_cells(self, positions: Array) -> Array:
        """Return the flat indices of the nearest cells, whose centres are multiples of `size`."""
        return find_nearest_pixels(positions / self.size, self.shape)

    def sum_locally(self, cells: Array, terms: Array, sigma: float) -> Array:
        """Return the (K, *shape) Gaussian-weighted sums of (K, N) terms; `sigma` is in cells."""
        sums = np.array([np.bincount(cells, row, math.prod(self.shape)) for row in terms])
        radius = round(2.5 * sigma)
        kernel = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
        sums = ndimage.correlate1d(sums.reshape(-1, *self.shape), kernel, 1, mode="constant")
        return ndimage.correlate1d(sums, kernel, 2, mode="constant")

    def interpolate_planes(self, planes: Array, positions: Array) -> Array:
        """Return the (K, N) bilinear interpolation of (K, *shape) planes."""
        height, width = self.shape
        coordinates = (positions / self.size).clip(0, [[width - 1.001], [height - 1.001]])
        corners = coordinates.astype(np.intp)
        (x, y), indices = coordinates - corners, corners[1] * width + corners[0]
        table = planes.reshape(len(planes), -1)
        top, bottom = (
            table.take(left, axis=1) * (1 - x) + table.take(left + 1, axis=1) * x
            for left in (indices, indices + width)
        )
        return top + y * (bottom - top)


def find_nearest_pixels(positions: Array, shape: Shape) -> Array:
    """Return the flat indices of the pixels that are nearest to (2, N) positions."""
    columns, rows = np.rint(positions).astype(np.intp)
    return rows.clip(0, shape[0] - 1) * shape[1] + columns.clip(0, shape[1] - 1)


def is_inside_image(positions: Array, shape: Shape) -> Array:
    """Return whether each of (2, N) positions lies within the outer edges of the pixels."""
    x, y = positions
    return (x >= -0.5) & (x <= shape[1] - 0.5) & (y >= -0.5) & (y <= shape[0] - 0.5)
