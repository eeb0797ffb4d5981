"""Corrections of the samples before the network, and of its image afterwards.

All samples are sorted by row and then by column, and all images are (H, W, C).
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from unscatter.core.arrays import Array, Shape
from unscatter.core.samples import SUBPIXELS_PER_PIXEL, Samples, quantize_positions
from unscatter.reconstruction.sample_statistics import NEIGHBOUR_COUNT, fit_local_quadratics
from unscatter.sampling.resample import CUBIC, interpolate_points

_MAX_BIAS_SAMPLES = 10_000
_LOCAL_FIT_COUNT = 50
_MAX_SMOOTH_RESIDUAL = 0.1  # in pixels along the slope

MIN_CORRECTION_DENSITY = 1.5  # samples per pixel
_CORRECTION_STEPS = 3
_WINDOW = np.ones(5) / 5
_OCCUPANCY_LIMITS = 0.5, 0.7  # the fractions of a window's pixels over which a correction fades in


def compensate_kernel_bias(positions: Array) -> Array:
    """Shift positions within their pixels, so that the network's kernel reads the original ones.

    Keys' cubic with a = -0.75 reads a slope up to 0.05 pixels from the requested position. That is
    negligible in a photograph, but is the largest error in a smooth field.
    """
    xy = positions
    for _ in range(2):
        phase = xy - np.floor(xy)
        xy = positions - 0.5 * phase * (1 - phase) * (1 - 2 * phase)
    return xy


def detect_kernel_bias(samples: Samples) -> bool:
    """Return whether samples are off-grid, and quadratics fit most of each channel locally."""
    start = max(len(samples.xy) - _MAX_BIAS_SAMPLES, 0) // 2
    xy, values = (array[start:][:_MAX_BIAS_SAMPLES] for array in (samples.xy, samples.values))
    if samples.footprint > 1 or len(xy) < NEIGHBOUR_COUNT or np.abs(xy - np.rint(xy)).max() < 1e-3:
        return False
    slope, residual, _ = fit_local_quadratics(xy, values, _LOCAL_FIT_COUNT)
    return bool(((residual <= _MAX_SMOOTH_RESIDUAL * slope).mean(axis=0) > 0.6).all())


class PixelGroups:
    """The samples of each occupied pixel, in an image that is `width` pixels wide."""

    def __init__(self, samples: Samples, width: int) -> None:
        columns, rows = quantize_positions(samples.xy.T) // SUBPIXELS_PER_PIXEL
        self.starts = np.flatnonzero(np.diff(rows * width + columns, prepend=-1))
        self.rows, self.columns = rows[self.starts], columns[self.starts]
        self._weights = np.ones(len(rows)) if samples.weights is None else samples.weights

    def compute_means(self, table: Array) -> Array:
        """Return each group's weighted mean of an (N, C) table."""
        if len(self.starts) == len(table):
            return table
        weights = self._weights[:, None]
        return np.add.reduceat(table * weights, self.starts) / np.add.reduceat(weights, self.starts)


def correct_residuals(image: Array, samples: Samples) -> None:
    """Add each pixel's mean residual in place, where samples are dense and their residuals agree.

    The network leaves errors of about a thousandth of a smooth field's range at any density. At
    steps and in noise the residuals within a pixel disagree, and the pixel is not changed.
    """
    groups = PixelGroups(samples, image.shape[1])
    pixels, counts = (groups.rows, groups.columns), np.diff(groups.starts, append=len(samples.xy))

    def average_locally(table: Array) -> Array:
        planes = np.zeros((*image.shape[:2], table.shape[1]))
        planes[pixels] = table
        return ndimage.correlate1d(ndimage.correlate1d(planes, _WINDOW, 0), _WINDOW, 1)[pixels]

    sizes, tiny = counts[:, None].astype(float), np.finfo(float).tiny
    gain = np.interp(average_locally(np.ones_like(sizes)), _OCCUPANCY_LIMITS, (0, 1))
    bessel_factor = average_locally(sizes) / np.maximum(average_locally(sizes - 1), 1e-9)
    for _ in range(_CORRECTION_STEPS):
        residuals = samples.values - interpolate_points(image, samples.xy, CUBIC, "slope")
        scale = np.abs(residuals).max(axis=0, initial=tiny)  # keeps the squares finite
        residuals /= scale
        means = groups.compute_means(residuals)
        variances = groups.compute_means(np.square(residuals - means.repeat(counts, axis=0)))
        noise = average_locally(sizes * variances) * bessel_factor
        signal = average_locally(sizes * np.square(means)) + tiny
        image[pixels] += scale * means * gain * (signal - noise).clip(min=0) / signal


def restore_exact_samples(image: Array, samples: Samples) -> None:
    """Set each pixel whose samples all lie at its centre to their mean, in place."""
    offsets = np.abs(samples.xy - np.rint(samples.xy))
    is_centred = np.maximum(*offsets.T) < 0.5 / SUBPIXELS_PER_PIXEL
    if not is_centred.any():
        return
    groups = PixelGroups(samples, image.shape[1])
    rows, columns, means = groups.rows, groups.columns, groups.compute_means(samples.values)
    if not is_centred.all():
        is_measured = np.logical_and.reduceat(is_centred, groups.starts)
        rows, columns, means = rows[is_measured], columns[is_measured], means[is_measured]
    for channel, values in enumerate(means.T):
        image[rows, columns, channel] = values


def balance_weights(shape: Shape, samples: Samples) -> Samples:
    """Raise low weights until each sample's 3 x 3 pixels hold a weight of at least 1.

    Without noise, weights only arbitrate between neighbours, but the network discounts low ones.
    """
    if samples.weights is None:
        return samples
    columns, rows = (samples.xy.T + 0.5).astype(np.intp)
    maxima = np.zeros(shape, np.float32)
    np.maximum.at(maxima.ravel(), rows * shape[1] + columns, samples.weights.astype(np.float32))
    local_maxima = ndimage.maximum_filter(maxima, 3)[rows, columns]
    return replace(samples, weights=samples.weights / np.minimum(local_maxima, 1))
