"""Selection of the registered samples of other frames that are added to a frame's own.

Small or slow objects escape the comparison of two frames. They show in the pooled samples, as
residuals from the frame's own reconstruction on which the frames disagree.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from unscatter.core.arrays import Array
from unscatter.core.samples import Samples
from unscatter.reconstruction.cell_grid import CellGrid, find_nearest_pixels
from unscatter.reconstruction.frame_model import Comparison, FrameModel

_CONFLICT_CELL_SIZE = 2.5  # pixels
_CONFLICT_SIGMA = 1.2  # cells
_MAX_CONFLICT_FRACTION = 0.5  # of the squared residuals
_MIN_CONFLICT_VARIANCE = 0.5  # relative to the frame's gap variance
_MAX_CONFLICT_RESIDUAL = 0.25  # squared, relative to the variance between frames
_MIN_OUTLIER_RATIO = 6.0  # of a squared residual to its expected value
_VARIANCE_FLOOR = 0.1  # relative to the frame's gap variance
_MIN_SUPPORT = 0.15  # the ratio of the largest adjacent squared residual to an outlier's
_MIN_ADJACENT_COUNT = 3
_MAX_EXACT_COUNT = 2  # samples in a pixel


def select_pooled_samples(model: FrameModel, parts: list[Samples], *, is_noisy: bool) -> Samples:
    """Return the consistent samples of `parts[1:]`; `parts[0]` holds the frame's own samples.

    Unless there is noise to average, earlier parts take precedence within a pixel.
    """
    samples, sizes = Samples.concatenate(parts), [len(part.xy) for part in parts]
    pixels = find_nearest_pixels(samples.xy.T, model.shape)
    frames = np.repeat(np.arange(len(parts)), sizes)
    comparison = model.compare_values(samples.xy.T, samples.values.T.astype(np.float32))
    pool = _Pool(model, samples.xy.T, frames, pixels, comparison)
    is_kept = ~(pool.find_conflicts() | pool.find_outliers()) & (frames > 0)
    if not is_noisy:
        counts = np.zeros(math.prod(model.shape), np.uint8)
        counts[pixels[: sizes[0]]] = _MAX_EXACT_COUNT
        for start, stop in itertools.pairwise(np.cumsum(sizes)):
            is_kept[start:stop] &= counts[pixels[start:stop]] < _MAX_EXACT_COUNT
            counts[pixels[start:stop][is_kept[start:stop]]] += 1
    return samples[np.flatnonzero(is_kept)]


@dataclass(frozen=True)
class _Pool:
    """The samples of all frames, compared with the reconstruction of frame 0."""

    model: FrameModel
    positions: Array  # (2, N)
    frames: Array  # (N,) indices
    pixels: Array  # (N,) flat indices
    comparison: Comparison

    def find_conflicts(self) -> Array:
        """Mask the large residuals in areas where the samples within a pixel disagree."""
        pixels, residuals, squares = self.pixels, self.comparison.residuals, self.comparison.squares
        counts = np.bincount(pixels)[pixels]
        means = np.array([np.bincount(pixels, row)[pixels] for row in residuals]) / counts
        variances = np.square(residuals - means).sum(axis=0) * counts / np.maximum(counts - 1, 1)
        terms = np.array([variances, squares, np.ones(len(pixels))]) * (counts > 1)
        grid = CellGrid(self.model.shape, _CONFLICT_CELL_SIZE)
        cells = grid.find_cells(self.positions)
        sums = grid.sum_locally(cells, terms, _CONFLICT_SIGMA)
        conflict, total = sums[:2] / (sums[2] + 0.1)
        floor = _MIN_CONFLICT_VARIANCE * self.model.gap_variance
        is_conflict = conflict > np.maximum(_MAX_CONFLICT_FRACTION * total, floor)
        return is_conflict.take(cells) & (squares > _MAX_CONFLICT_RESIDUAL * conflict.take(cells))

    def find_outliers(self) -> Array:
        """Mask the large residuals that no adjacent sample of another frame shares."""
        squares, (height, width) = self.comparison.squares, self.model.shape
        variances = self.comparison.variances + _VARIANCE_FLOOR * self.model.gap_variance
        is_outlier = squares > _MIN_OUTLIER_RATIO * variances
        indices, (rows, columns) = np.flatnonzero(is_outlier), np.divmod(self.pixels, width)
        stack = np.full((height + 2, width + 2, self.frames[-1] + 1), -1, np.float32)
        stack[rows + 1, columns + 1, self.frames] = squares
        adjacent = sliding_window_view(stack, (3, 3), (0, 1))[rows[indices], columns[indices]]
        adjacent[np.arange(len(indices)), self.frames[indices]] = -1
        is_surrounded = (adjacent >= 0).sum(axis=(1, 2, 3)) >= _MIN_ADJACENT_COUNT
        is_supported = adjacent.max(axis=(1, 2, 3)) >= _MIN_SUPPORT * squares[indices]
        is_outlier[indices] = is_surrounded & ~is_supported
        return is_outlier
