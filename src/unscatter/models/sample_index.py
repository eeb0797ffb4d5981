"""The pixel and sub-pixel position of each sample, as the default network's inputs."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from unscatter.core.arrays import Shape
from unscatter.core.samples import SUBPIXELS_PER_PIXEL, Samples, quantize_positions
from unscatter.sampling.resample import compute_footprint_taps

# Training never shows a region with more samples in each pixel than this.
MAX_SAMPLES_PER_PIXEL = 4
# A batch is sampled as one tall image, with this many repeated rows above and below each image.
STACK_PADDING = 2
_PADDING_STRIDE = 37


class SampleIndex(NamedTuple):
    """The N samples of B images of one shape. Fields are NumPy arrays or tensors."""

    pixel_indices: Any  # (N,) into B * H * W
    offsets: Any  # (2, N) from the pixel's centre, in [-1, 1]
    positions: Any  # (N, 2) for grid_sample, in [-1, 1]
    weights: Any  # (N,)
    footprints: Any  # (B,) widths in pixels, at least 1
    taps: Any  # (B, K) of each footprint's filter


def build_sample_index(
    batch: Sequence[Samples], shape: Shape, row_count: int | None = None
) -> SampleIndex:
    """Index the samples of `batch`; rows of weight 0 pad the result to `row_count`."""
    height, width = shape
    counts = [len(samples.xy) for samples in batch]
    ticks = np.concatenate([quantize_positions(samples.xy.T) for samples in batch], axis=1)
    weights = [np.ones(len(s.xy)) if s.weights is None else s.weights for s in batch]
    image_indices = np.repeat(np.arange(len(batch)), counts)
    if row_count is not None:
        # Padding rows are spread out, since atomic additions to one pixel are serialized.
        flat = np.arange(row_count - sum(counts)) * _PADDING_STRIDE % (len(batch) * height * width)
        images, rows, columns = np.unravel_index(flat, (len(batch), height, width))
        centres = quantize_positions(np.stack([columns, rows]))
        ticks, image_indices = np.hstack([ticks, centres]), np.hstack([image_indices, images])
        weights.append(np.zeros(len(flat)))
    pixels = (ticks // SUBPIXELS_PER_PIXEL).clip(0, [[width - 1], [height - 1]])
    offsets = (ticks - pixels * SUBPIXELS_PER_PIXEL).astype(np.float32)
    padding = STACK_PADDING if len(batch) > 1 else 0
    stride = (height + 2 * padding) * SUBPIXELS_PER_PIXEL
    positions = np.empty((ticks.shape[1], 2), np.float32)
    positions[:, 0] = ticks[0] * (2 / SUBPIXELS_PER_PIXEL / width) - 1
    stacked_y = ticks[1] + (image_indices * stride + padding * SUBPIXELS_PER_PIXEL)
    positions[:, 1] = stacked_y * (2 / stride / len(batch)) - 1
    footprints = [max(samples.footprint, 1.0) for samples in batch]
    return SampleIndex(
        image_indices * math.prod(shape) + pixels[1] * width + pixels[0],
        offsets * np.float32(2 / SUBPIXELS_PER_PIXEL) - 1,
        positions,
        np.concatenate(weights, dtype=np.float32),
        np.array(footprints, np.float32),
        _stack_footprint_taps(footprints),
    )


def _stack_footprint_taps(footprints: Sequence[float]) -> Any:
    filters = [compute_footprint_taps(width) if width > 1 else [1.0] for width in footprints]
    tap_count = max(map(len, filters))
    return np.array([np.pad(taps, (tap_count - len(taps)) // 2) for taps in filters], np.float32)
