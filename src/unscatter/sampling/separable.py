"""Separable filtering by banded matrices.

Each matrix is stored as small dense blocks along its band, so the products run in BLAS. That is
faster than a sparse product, although most entries of a block are zero.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from unscatter.core.arrays import Array
from unscatter.core.conversion import cast_to_dtype

BLOCK_SIZES = 32, 16  # outputs per block along y and x; larger blocks multiply more zeros
_PADDING = 8  # columns; power-of-two row strides would map all rows to the same cache sets


@dataclass(frozen=True)
class BandedMatrix:
    """A matrix with `row_count` rows whose non-zero entries are in the columns `window`."""

    blocks: Array  # (block count, rows per block, columns per block); the last is padded
    starts: Array  # each block's first column, relative to `window`
    window: slice
    row_count: int

    @classmethod
    def from_taps(cls, taps: tuple[Array, Array], block_size: int) -> "BandedMatrix":
        """Build the matrix whose row i has `weights[i]` in the ascending columns `indices[i]`."""
        indices, weights = taps
        count = len(indices)
        max_step = np.abs(np.diff(indices[:, 0])).max(initial=0)
        height = min(max(int(block_size / max(max_step / 2, 1)), 1), count)
        block_indices = np.arange(count) // height
        starts = np.minimum.reduceat(indices[:, 0], np.arange(0, count, height))
        width = (indices[:, -1] - starts[block_indices]).max() + 1
        window = slice(starts.min(), indices.max() + 1)
        starts = np.minimum(starts, window.stop - width)
        entries = indices + (np.arange(count) * width - starts[block_indices])[:, None]
        blocks = np.bincount(entries.ravel(), weights.ravel(), len(starts) * height * width)
        return cls(blocks.reshape(-1, height, width), starts - window.start, window, count)


def apply_separable_filter(
    image: Array, y_matrix: BandedMatrix, x_matrix: BandedMatrix, dtype: np.dtype
) -> Array:
    """Filter an (H, W) or (H, W, C) image, and round and clip the result to `dtype`.

    An output is NaN if a non-finite input has a non-zero weight in it.
    """
    image = image[y_matrix.window, x_matrix.window]
    if image.dtype.kind != "f" or (is_finite := np.isfinite(image)).all():
        return _filter_finite_image(image, y_matrix, x_matrix, dtype)
    # The zeros of a block would spread NaN to all of its outputs.
    result = _filter_finite_image(np.where(is_finite, image, 0), y_matrix, x_matrix, dtype)
    y_support, x_support = (replace(m, blocks=m.blocks != 0) for m in (y_matrix, x_matrix))
    result[_filter_finite_image(~is_finite, y_support, x_support, np.dtype(bool))] = np.nan
    return result


@np.errstate(over="ignore", invalid="ignore")
def _filter_finite_image(
    image: Array, y_matrix: BandedMatrix, x_matrix: BandedMatrix, dtype: np.dtype
) -> Array:
    """Compute one strip of rows at a time, so that intermediate results stay in the cache."""
    precision = np.float32 if image.itemsize == dtype.itemsize == 1 else np.float64
    (_, height, width), rows = y_matrix.blocks.shape, image.reshape(len(image), -1)
    _, column_count, channels = np.atleast_3d(image).shape
    strip = np.empty((height, column_count + _PADDING, channels), precision)
    strip_rows = strip[:, :column_count].reshape(height, -1)
    filter_strip = _make_strip_filter(strip, x_matrix)
    result = np.empty((y_matrix.row_count, x_matrix.row_count, channels), dtype)
    for index, block in enumerate(y_matrix.blocks.astype(precision, copy=False)):
        inputs, output = rows[y_matrix.starts[index] :][:width], result[index * height :][:height]
        np.matmul(block, inputs.astype(precision, copy=False), out=strip_rows)
        output[:] = cast_to_dtype(filter_strip(), dtype)[: len(output), : x_matrix.row_count]
    return result.reshape(*result.shape[:2], *image.shape[2:])


def _make_strip_filter(strip: Array, matrix: BandedMatrix) -> Callable[[], Array]:
    """Return a function that filters the current contents of an (H, W, C) buffer along x."""
    (row_count, column_count, channels), (count, height, width) = strip.shape, matrix.blocks.shape
    shape = column_count - width + 1, row_count, width, channels
    windows: Array = np.ndarray(shape, strip.dtype, strip, 0, (strip.strides[1], *strip.strides))
    result = np.zeros((row_count, count * height + _PADDING, channels), strip.dtype)
    outputs: Array = (
        result[:, :-_PADDING].reshape(row_count, count, height, channels).swapaxes(0, 1)
    )
    blocks = matrix.blocks.astype(strip.dtype, copy=False)
    # With few channels, the Kronecker product with the identity lets one product cover all rows.
    if is_interleaved := channels <= min(row_count, 4):
        blocks = np.zeros((count, width * channels, height * channels), strip.dtype)
        for channel in range(channels):
            blocks[:, channel::channels, channel::channels] = matrix.blocks.mT
        windows, outputs = (a.reshape(len(a), row_count, -1) for a in (windows, outputs))

    def filter_strip() -> Array:
        inputs = windows[matrix.starts]
        np.matmul(*((inputs, blocks) if is_interleaved else (blocks[:, None], inputs)), out=outputs)
        return result

    return filter_strip
