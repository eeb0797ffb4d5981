"""An (H, W, C) image as delayed blocks, so that reading a window computes only its blocks."""

import bisect
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np
from dask.delayed import Delayed, delayed

from unscatter.core.arrays import Array, Shape
from unscatter.core.tiling import Window
from unscatter.reconstruction.execution import get_execution_config


@dataclass(frozen=True)
class BlockGrid:
    edges: tuple[list[int], ...]  # of the block rows, and of the block columns
    blocks: Sequence[Delayed]  # in row-major order

    @classmethod
    def from_array(cls, array: da.Array) -> "BlockGrid":
        size = get_execution_config().block_size
        blocks = array.rechunk((size, size, -1)).to_delayed().ravel()
        return cls.from_windows(Window.from_shape(array.shape).split(size), list(blocks))

    @classmethod
    def from_function(cls, make_block: Callable[[Window], Delayed], shape: Shape) -> "BlockGrid":
        windows = Window.from_shape(shape).split(get_execution_config().block_size)
        return cls.from_windows(windows, list(map(make_block, windows)))

    @classmethod
    def from_windows(cls, windows: Sequence[Window], blocks: Sequence[Delayed]) -> "BlockGrid":
        """Build the grid from blocks whose windows tile the image in row-major order."""
        edges = (sorted({0, *(span.stop for span in axis)}) for axis in zip(*windows, strict=True))
        return cls(tuple(edges), blocks)

    @property
    def shape(self) -> Shape:
        return self.edges[0][-1], self.edges[1][-1]

    def get_windows(self) -> list[Window]:
        spans = (itertools.starmap(slice, itertools.pairwise(axis)) for axis in self.edges)
        return list(itertools.starmap(Window, itertools.product(*spans)))

    def read_window(self, window: tuple[slice, slice]) -> Delayed:
        rows, columns = map(_find_overlaps, window, self.edges)
        row_length = len(self.edges[1]) - 1
        blocks = [[self.blocks[row * row_length + column] for column in columns] for row in rows]
        return delayed(_stitch_blocks)(blocks, list(rows.values()), list(columns.values()))

    def arrange_in_rows(self, items: Sequence[Any]) -> list[list[Any]]:
        """Nest one item for each block as `np.block` takes them."""
        length = len(self.edges[1]) - 1
        return [list(items[start : start + length]) for start in range(0, len(items), length)]

    def to_dask_array(self, channel_count: int, dtype: np.dtype | None) -> da.Array:
        arrays = [
            [da.from_delayed(block, (*window.shape, channel_count), dtype)]
            for block, window in zip(self.blocks, self.get_windows(), strict=True)
        ]
        return da.block(self.arrange_in_rows(arrays))


def compute_covering_slice(positions: Array, margin: int, length: int) -> slice:
    """Return the non-empty range of an axis's pixels within `margin` of the positions."""
    start = int(np.clip(np.floor(positions.min()) - margin, 0, length - 1))
    return slice(start, int(np.clip(np.ceil(positions.max()) + margin + 1, start + 1, length)))


def _find_overlaps(span: slice, edges: list[int]) -> dict[int, slice]:
    """Map the index of each block that `span` overlaps to the overlap, relative to the block."""
    start, stop = bisect.bisect_right(edges, span.start) - 1, bisect.bisect_left(edges, span.stop)
    return {
        index: slice(max(span.start - edges[index], 0), span.stop - edges[index])
        for index in range(start, stop)
    }


def _stitch_blocks(blocks: list[list[Array]], rows: list[slice], columns: list[slice]) -> Array:
    return np.block(
        [
            [[block[row_span, span]] for block, span in zip(row, columns, strict=True)]
            for row, row_span in zip(blocks, rows, strict=True)
        ]
    )
