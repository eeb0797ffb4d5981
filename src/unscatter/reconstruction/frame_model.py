"""One frame's own reconstruction and its expected error, against which other frames are tested.

Values have a range of about 1. Positions are (2, N) arrays, and values (C, N) arrays.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage

from unscatter.core.arrays import Array, Shape
from unscatter.core.samples import Samples
from unscatter.reconstruction.cell_grid import find_nearest_pixels, is_inside_image
from unscatter.reconstruction.guide_features import blur_plane

_MAX_PROBE_DENSITY = 0.1  # samples per pixel
_MIN_PROBE_COUNT = 500
_ENERGY_FLOOR = 0.03  # relative to the mean squared gradient
_DISTANCE_EXPONENT = 1.3
_MIN_DISTANCE = 0.6  # pixels
_MIN_VARIANCE = 1e-12


class Comparison(NamedTuple):
    """The differences between N values and a reconstruction."""

    residuals: Array  # (C, N)
    gradients: Array  # (2, C, N) of the reconstruction
    variances: Array  # (N,) of the reconstruction's error; inf outside the image

    @property
    def squares(self) -> Array:
        """The (N,) squared residuals, summed over the channels as the variances are."""
        return np.square(self.residuals).sum(axis=0)


@dataclass(frozen=True)
class FrameModel:
    """The probes are the samples, in random order, that are compared with other frames."""

    shape: Shape
    table: Array  # (H * W, 3C + 1): the values, their x and y derivatives, and the error variance
    detail: Array  # (H, W): the high frequencies of the sum of the channels
    detail_spectrum: Array
    gap_variance: float  # the mean error variance of the pixels without a sample
    probe_positions: Array
    probe_values: Array

    @property
    def probe_spacing(self) -> float:
        return math.sqrt(len(self.table) / self.probe_positions.shape[1])

    def compare_values(self, positions: Array, values: Array) -> Comparison:
        """Compare `values` with the first-order expansion about their nearest pixels."""
        entries = self.table.take(find_nearest_pixels(positions, self.shape), axis=0).T.copy()
        planes = entries[:-1].reshape(3, *values.shape)
        x, y = (positions - np.rint(positions)).astype(np.float32)
        variances = np.where(is_inside_image(positions, self.shape), entries[-1], np.inf)
        return Comparison(values - planes[0] - x * planes[1] - y * planes[2], planes[1:], variances)


def fit_frame_model(image: Array, samples: Samples, is_test: Array, errors: Array) -> FrameModel:
    """Model an (H, W, C) `image` that has (N, C) `errors` at the held-out `samples[is_test]`."""
    image, shape = image.astype(np.float32), image.shape[:2]
    count = max(round(math.prod(shape) * _MAX_PROBE_DENSITY), _MIN_PROBE_COUNT)
    probes = samples[np.random.default_rng(0).permutation(len(samples.xy))[:count]]
    spacing = math.sqrt(math.prod(shape) / len(probes.xy))
    gradients = np.dstack([np.gradient(image, axis=axis) for axis in (1, 0)])
    pixels, is_gap = find_nearest_pixels(samples.xy.T, shape), np.ones(shape, bool)
    is_gap.put(pixels[~is_test], False)
    variances = _compute_relative_variances(gradients, is_gap, spacing)
    variances *= np.square(errors).sum() / variances.take(pixels[is_test]).sum()
    variances += _MIN_VARIANCE
    table = np.concatenate([image, gradients, variances[..., None]], axis=2, dtype=np.float32)
    plane = image @ np.ones(image.shape[2], np.float32)
    detail = plane - blur_plane(plane, 2 * spacing)
    return FrameModel(
        shape,
        table.reshape(-1, table.shape[2]),
        detail,
        fft.rfft2(detail),
        float(variances[is_gap].mean()),
        probes.xy.T,
        probes.values.T.astype(np.float32),
    )


def _compute_relative_variances(gradients: Array, is_gap: Array, spacing: float) -> Array:
    """Return error variances that grow with the local gradient and the distance from a sample."""
    energy = np.abs(blur_plane(np.einsum("hwc,hwc->hw", gradients, gradients), spacing / 2))
    distances = ndimage.distance_transform_edt(is_gap).astype(np.float32).clip(min=_MIN_DISTANCE)
    return (energy + _ENERGY_FLOOR * energy.mean() + _MIN_VARIANCE) * distances**_DISTANCE_EXPONENT
