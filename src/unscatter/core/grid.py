"""Pixel grids, and conversion between user coordinates and pixels."""

from dataclasses import dataclass, replace

import numpy as np

from unscatter.core.arrays import Array, Extent, Shape


@dataclass(frozen=True)
class Grid:
    """`extent` is (left, right, bottom, top) of the outer edges; row 0 lies at `top`."""

    shape: Shape
    extent: Extent
    is_geographic: bool = False  # x is a longitude, so it repeats every 360

    @classmethod
    def from_shape(cls, shape: Shape) -> "Grid":
        """Return the grid whose coordinates are its column and row indices."""
        return cls(shape, (-0.5, shape[1] - 0.5, shape[0] - 0.5, -0.5))

    def resize(self, shape: Shape) -> "Grid":
        """Return the grid with the same extent and another shape."""
        return replace(self, shape=shape)

    @property
    def step(self) -> tuple[float, float]:
        """The signed change in x from column to column, and in y from row to row."""
        left, right, bottom, top = self.extent
        return (right - left) / self.shape[1], (bottom - top) / self.shape[0]

    @property
    def x(self) -> Array:
        return self.extent[0] + (np.arange(self.shape[1]) + 0.5) * self.step[0]

    @property
    def y(self) -> Array:
        return self.extent[3] + (np.arange(self.shape[0]) + 0.5) * self.step[1]

    def x_to_columns(self, x: Array) -> Array:
        if self.is_geographic:
            x = wrap_longitudes(
                x, sum(self.extent[:2]) / 2, abs(self.extent[1] - self.extent[0]) / 2
            )
        return (x - self.extent[0]) / self.step[0] - 0.5

    def y_to_rows(self, y: Array) -> Array:
        return (y - self.extent[3]) / self.step[1] - 0.5

    def to_pixels(self, xy: Array) -> Array:
        return np.stack([self.x_to_columns(xy[:, 0]), self.y_to_rows(xy[:, 1])]).T

    def from_pixels(self, pixels: Array) -> Array:
        return (pixels + 0.5) * self.step + [self.extent[0], self.extent[3]]

    def map_centres_to(self, other: "Grid") -> tuple[Array, Array]:
        """Return this grid's pixel centres as columns and rows of `other`."""
        if self == other:  # exact, however large the coordinates
            return np.arange(self.shape[1], dtype=float), np.arange(self.shape[0], dtype=float)
        return other.x_to_columns(self.x), other.y_to_rows(self.y)


def make_pixel_centres(shape: Shape) -> Array:
    """Return the (H, W, 2) column and row of each pixel."""
    return np.stack(np.meshgrid(np.arange(shape[1]), np.arange(shape[0])), axis=-1)


def wrap_longitudes(longitudes: Array, centre: float, radius: float = 0) -> Array:
    """Move longitudes farther than `radius` from `centre` to within 180 degrees of it."""
    offsets = longitudes - centre
    return longitudes - np.where(np.abs(offsets) > radius, 360 * np.rint(offsets / 360), 0)
