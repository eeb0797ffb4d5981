"""Planning of a fill whose cost follows the missing pixels and not the frame.

Small gaps are cut out with their surroundings and filled together as a mosaic. Each wide gap is
filled in its own window. Every step reads, fills and writes, in memory or as Dask tasks.
"""

import functools
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from unscatter.core.arrays import Array, Shape
from unscatter.core.tiling import Window
from unscatter.reconstruction.execution import get_execution_config

CELL_SIZE = 8  # the mask of a cell fits a uint64

_MAX_ISOLATED_COUNT = 4  # missing pixels of a cell that each get their own patch
_PIXEL_PATCH_SIZE = 12
_CELL_PATCH_SIZE = 24
_TREND_DEGREE = 2
_RIDGE = 1e-9  # regularizes a patch whose known pixels do not determine the trend
_MAX_NARROW_FRACTION = 0.4  # a cell with more missing pixels is part of a wide gap
_WINDOW_MARGIN = 6  # in cells
_STEP_OVERHEAD = 10_000  # the fixed cost of a step, in pixels
_MIN_FRAME_PIXELS = 100_000

Reconstruct = Callable[[Array], Array]


@dataclass(frozen=True)
class WindowFill:
    """Fills the missing pixels of `window` that lie in the selected `cells`, or all of them."""

    window: Window  # starts on a cell boundary
    cells: Array | None = None

    def read(self, array: Array, bounds: Window) -> Array:
        """Return this step's input from `array`, which holds the `bounds` of the frame."""
        return array[self.window.relative_to(bounds)]

    def fill(self, reconstruct: Reconstruct, image: Array) -> Array:
        return reconstruct(image)

    def write(self, result: Array, is_missing: Array, bounds: Window, filled: Array) -> None:
        """Copy `filled` to the missing values of `result`, which holds `bounds` of the frame."""
        is_target = self.read(is_missing, bounds)
        if self.cells is not None:
            indices = (np.arange(length) // CELL_SIZE for length in self.window.shape)
            is_target = is_target & self.cells[np.ix_(*indices)][..., None]
        np.copyto(self.read(result, bounds), filled, where=is_target)

    def split(self, block_size: int) -> list["StepPart"]:
        parts: list[StepPart] = []
        for window in self.window.split(block_size):
            inner = window.relative_to(self.window)
            cells = None if self.cells is None else self.cells[inner.downscale(CELL_SIZE)]
            parts.append((WindowFill(window, cells), inner))
        return parts

    @property
    def origin(self) -> tuple[int, int]:
        """The (x, y) of the first pixel that the step may write."""
        return self.window.origin


@dataclass(frozen=True)
class MosaicFill:
    """Fills square cores, each at the centre of a patch. Its input is the column of patches."""

    core_origins: Array  # (K, 2) rows and columns, sorted by block
    core_size: int
    patch_size: int
    frame_shape: Shape

    @property
    def window(self) -> Window:
        """The bounding box of the patches."""
        return Window(*(slice(int(a.min()), int(a.max()) + 1) for a in self._index_patches()))

    @property
    def origin(self) -> tuple[int, int]:
        row, column = self.core_origins[0].tolist()
        return column, row

    def read(self, array: Array, bounds: Window) -> Array:
        rows, columns = self._index_patches()
        patches = array[
            rows[:, :, None] - bounds.rows.start, columns[:, None] - bounds.columns.start
        ]
        return patches.reshape(-1, *patches.shape[2:])

    def fill(self, reconstruct: Reconstruct, image: Array) -> Array:
        size, channel_count = image.shape[1:]
        patches = image.reshape(-1, size, size, channel_count).astype(float)
        # Residuals of equal contrast keep a patch from affecting its neighbours in the mosaic.
        trends = _fit_polynomials(patches)
        patches -= trends
        contrasts = np.nanmax(np.abs(patches), axis=(1, 2), keepdims=True)
        patches /= np.where(contrasts, contrasts, 1)
        column_count = math.ceil(math.sqrt(len(patches)))
        row_count = math.ceil(len(patches) / column_count)
        mosaic = np.resize(patches, (row_count, column_count, *patches.shape[1:])).swapaxes(1, 2)
        filled = reconstruct(mosaic.reshape(row_count * size, -1, channel_count))
        filled = filled.reshape(mosaic.shape).swapaxes(1, 2).reshape(-1, *patches.shape[1:])
        return (filled[: len(patches)] * contrasts + trends).reshape(image.shape)

    def write(self, result: Array, is_missing: Array, bounds: Window, filled: Array) -> None:
        core_shape = len(self.core_origins), self.core_size, self.core_size
        patch, *offsets = np.indices(core_shape).reshape(3, -1)
        rows, columns = (self.core_origins[patch] - bounds.origin[::-1]).T + offsets
        is_inside = (rows < result.shape[0]) & (columns < result.shape[1])
        target = rows[is_inside], columns[is_inside]
        values = filled[
            patch * self.patch_size + offsets[0] + self._margin, offsets[1] + self._margin
        ]
        result[target] = np.where(is_missing[target], values[is_inside], result[target])

    def split(self, block_size: int) -> list["StepPart"]:
        is_new_block = np.diff(self.core_origins // block_size, axis=0).any(axis=1)
        edges = [0, *(np.flatnonzero(is_new_block) + 1).tolist(), len(self.core_origins)]
        return [
            (
                replace(self, core_origins=self.core_origins[start:stop]),
                Window(slice(start, stop), slice(0, 1)).upscale(self.patch_size),
            )
            for start, stop in itertools.pairwise(edges)
        ]

    @property
    def _margin(self) -> int:
        return (self.patch_size - self.core_size) // 2

    def _index_patches(self) -> list[Array]:
        """Return the (K, patch_size) rows and columns, mirrored at the frame's border."""
        offsets = np.arange(self.patch_size) - self._margin
        pairs = zip(self.core_origins.T, self.frame_shape, strict=True)
        return [_mirror_indices(starts[:, None] + offsets, length) for starts, length in pairs]


FillStep = WindowFill | MosaicFill
# The part of a step that writes to one block, and that part's window in the step's input.
StepPart = tuple[FillStep, Window]
FillPlan = list[FillStep]


def pack_cell_masks(is_missing: Array) -> Array:
    """Return a uint64 for each cell, with a bit for each pixel that lacks any channel."""
    is_gap = functools.reduce(np.logical_or, np.moveaxis(is_missing, 2, 0))
    rows = np.pad(np.packbits(is_gap, axis=1), [(0, -len(is_gap) % CELL_SIZE), (0, 0)])
    cells = rows.reshape(-1, CELL_SIZE, rows.shape[1]).swapaxes(1, 2)
    return np.ascontiguousarray(cells).view(np.uint64)[..., 0]


def plan_fill(cell_masks: Array, shape: Shape, wrap: bool = False) -> FillPlan:
    """Return steps that cover the missing pixels: the whole frame, unless others cost far less."""
    frame, pixel_count = Window.from_shape(shape), math.prod(shape)
    counts = np.bitwise_count(cell_masks)
    if not counts.any():
        return []
    if wrap or pixel_count < _MIN_FRAME_PIXELS or counts.sum() > pixel_count / 4:
        return [WindowFill(frame)]
    cell_sides = (np.minimum(np.arange(length, 0, -CELL_SIZE), CELL_SIZE) for length in shape)
    windows = _plan_windows(counts > _MAX_NARROW_FRACTION * np.outer(*cell_sides), frame)
    for step in windows:
        counts[step.window.downscale(CELL_SIZE)][step.cells] = 0
    cells = np.argwhere(counts)
    counts = counts[*cells.T]
    is_isolated = counts <= _MAX_ISOLATED_COUNT
    cost = sum(math.prod(step.window.shape) + _STEP_OVERHEAD for step in windows)
    cost += int(counts[is_isolated].sum()) * _PIXEL_PATCH_SIZE**2
    cost += int((~is_isolated).sum()) * _CELL_PATCH_SIZE**2
    if cost > pixel_count / 2:
        return [WindowFill(frame)]
    pixels = _unpack_pixels(cell_masks, cells[is_isolated])
    return [
        *windows,
        *_plan_mosaics(pixels, 1, _PIXEL_PATCH_SIZE, shape),
        *_plan_mosaics(cells[~is_isolated] * CELL_SIZE, CELL_SIZE, _CELL_PATCH_SIZE, shape),
    ]


def _plan_windows(is_wide: Array, frame: Window) -> list[WindowFill]:
    if not is_wide.any():
        return []
    from scipy import ndimage

    labels = ndimage.label(ndimage.maximum_filter(is_wide, 2 * _WINDOW_MARGIN + 1))[0]
    # A window fills only its wide gaps, since pixels near its border lack their surroundings.
    is_near_wide = ndimage.maximum_filter(is_wide, 3)
    return [
        WindowFill(
            Window(*box).upscale(CELL_SIZE).intersect(frame),
            (labels[box] == label) & is_near_wide[box],
        )
        for label, box in enumerate(ndimage.find_objects(labels), 1)
    ]


def _plan_mosaics(origins: Array, core_size: int, patch_size: int, shape: Shape) -> FillPlan:
    if not len(origins):
        return []
    block_size = get_execution_config().block_size
    origins = origins[np.lexsort(origins.T[::-1] // block_size)]
    mosaic_count = math.ceil(len(origins) / (block_size // patch_size) ** 2)
    parts = np.array_split(origins, mosaic_count)
    return [MosaicFill(part, core_size, patch_size, shape) for part in parts]


def _unpack_pixels(cell_masks: Array, cells: Array) -> Array:
    """Return the (K, 2) rows and columns of the missing pixels in `cells`."""
    indices, bits = np.nonzero(np.unpackbits(cell_masks[*cells.T, None].view(np.uint8), axis=1))
    return cells[indices] * CELL_SIZE + np.column_stack(np.divmod(bits, CELL_SIZE))


def _fit_polynomials(patches: Array) -> Array:
    """Return the least-squares polynomial of each channel of (K, S, S, C) patches with NaN gaps."""
    y, x = np.indices(patches.shape[1:3]).reshape(2, -1) / patches.shape[1] - 0.5
    powers = range(_TREND_DEGREE + 1)
    basis = np.array([x**i * y**j for i in powers for j in powers if i + j <= _TREND_DEGREE])
    means = np.nanmean(patches, axis=(1, 2), keepdims=True)
    values = (patches - means).reshape(len(patches), -1, patches.shape[3]).swapaxes(1, 2)
    is_known = np.isfinite(values)
    gram = np.tensordot(is_known, basis[:, None] * basis, (2, 2)) + _RIDGE * np.eye(len(basis))
    moments = np.where(is_known, values, 0) @ basis.T
    coefficients = np.linalg.solve(gram, moments[..., None])[..., 0]
    return (coefficients @ basis).swapaxes(1, 2).reshape(patches.shape) + means


def _mirror_indices(indices: Array, length: int) -> Array:
    wrapped = indices % (2 * length)
    return np.minimum(wrapped, 2 * length - 1 - wrapped)
