"""Rectangular windows of an image, and its division into overlapping tiles."""

import itertools
import math
from typing import NamedTuple

from unscatter.core.arrays import Shape


class Window(NamedTuple):
    """A rectangle of pixels. It is a tuple of slices, so it indexes an (H, W, ...) array."""

    rows: slice
    columns: slice

    @classmethod
    def from_shape(cls, shape: tuple[int, ...]) -> "Window":
        return cls(slice(0, shape[0]), slice(0, shape[1]))

    @property
    def shape(self) -> Shape:
        return self.rows.stop - self.rows.start, self.columns.stop - self.columns.start

    @property
    def origin(self) -> tuple[int, int]:
        """The (x, y) of the first pixel."""
        return self.columns.start, self.rows.start

    def relative_to(self, other: "Window") -> "Window":
        """Return this window, counted from the first pixel of `other`."""
        pairs = zip(self, other, strict=True)
        return Window(*(slice(a.start - b.start, a.stop - b.start) for a, b in pairs))

    def intersect(self, other: "Window") -> "Window":
        pairs = zip(self, other, strict=True)
        return Window(*(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in pairs))

    def upscale(self, factor: int) -> "Window":
        return Window(*(slice(span.start * factor, span.stop * factor) for span in self))

    def downscale(self, factor: int) -> "Window":
        """Return the window that covers this one on a grid that is `factor` times coarser."""
        return Window(*(slice(span.start // factor, -(-span.stop // factor)) for span in self))

    def split(self, block_size: int) -> list["Window"]:
        """Return the parts of this window in the blocks of a regular grid, in row-major order."""
        axes = (
            [slice(index, index + 1) for index in range(span.start, span.stop)]
            for span in self.downscale(block_size)
        )
        blocks = itertools.starmap(Window, itertools.product(*axes))
        return [self.intersect(block.upscale(block_size)) for block in blocks]


class Tile(NamedTuple):
    """`padded_window` is computed, and only `core_window` is kept."""

    padded_window: Window
    core_window: Window

    @property
    def crop_slices(self) -> Window:
        """`core_window`, relative to `padded_window`."""
        return self.core_window.relative_to(self.padded_window)

    @property
    def origin(self) -> tuple[int, int]:
        """The (x, y) of the first pixel of `padded_window`."""
        return self.padded_window.origin

    @property
    def shape(self) -> Shape:
        """The shape of `padded_window`."""
        return self.padded_window.shape

    def upscale(self, factor: int) -> "Tile":
        return Tile(*(window.upscale(factor) for window in self))

    def downscale(self, factor: int) -> "Tile":
        return Tile(*(window.downscale(factor) for window in self))


def split_into_tiles(shape: Shape, size: int, halo: int, alignment: int) -> list[Tile]:
    """Return evenly sized tiles of at most about `size`, starting at multiples of `alignment`."""
    counts = math.ceil(shape[0] / size), math.ceil(shape[1] / size)
    return _make_tiles(shape, counts, halo, alignment)


def split_by_count(shape: Shape, min_count: int, halo: int, alignment: int) -> list[Tile]:
    """Return about `min_count` or more tiles, in the arrangement with the least overlap."""

    def compute_padded_area(counts: Shape) -> int:
        return math.prod(n + 2 * halo * (count - 1) for n, count in zip(shape, counts, strict=True))

    candidates = ((rows, math.ceil(min_count / rows)) for rows in range(min_count, 0, -1))
    return _make_tiles(shape, min(candidates, key=compute_padded_area), halo, alignment)


def _make_tiles(shape: Shape, counts: Shape, halo: int, alignment: int) -> list[Tile]:
    axes = (_split_axis(*pair, halo, alignment) for pair in zip(shape, counts, strict=True))
    return [Tile(*map(Window, rows, columns)) for rows, columns in itertools.product(*axes)]


def _split_axis(length: int, count: int, halo: int, alignment: int) -> list[tuple[slice, slice]]:
    step = math.ceil(length / count / alignment) * alignment
    return [
        (
            slice(max(start - halo, 0), min(start + step + halo, length)),
            slice(start, min(start + step, length)),
        )
        for start in range(0, length, step)
    ]
