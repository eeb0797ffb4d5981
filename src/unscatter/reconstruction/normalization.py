"""Removal of the values' offset, scale and planar trend."""

from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np

from unscatter.core.arrays import Array
from unscatter.core.samples import Samples, SampleSource
from unscatter.reconstruction.transform import Estimate, Origin

_MAX_STATISTICS_SAMPLES = 50_000


@dataclass(frozen=True)
class RangeScaler:
    """Maps each channel of (..., C) values to the range from 0 to 1, and a constant one to 0."""

    minimum: Array
    span: Array

    @classmethod
    def fit(cls, values: Array) -> "RangeScaler":
        axes = tuple(range(values.ndim - 1))
        minimum = values.min(axis=axes).astype(float)
        return cls(minimum, values.max(axis=axes) - minimum)

    def transform(self, values: Array) -> Array:
        return (values - self.minimum) / np.where(self.span, self.span, 1)

    def inverse_transform(self, values: Array) -> Array:
        return values * self.span + self.minimum


@dataclass(frozen=True)
class AffineNormalization:
    """In each channel, value = offset + slope . (x, y) + scale * normalized value."""

    offset: Array  # (C,)
    slope: Array  # (C, 2)
    scale: Array  # (C,); zero where the plane explains the values

    def transform(self, samples: Samples) -> Samples:
        values = np.subtract(samples.values.T, self.offset[:, None], order="C")
        if self.slope.any():
            values -= self.slope @ samples.xy.T
        values /= np.where(self.scale, self.scale, np.inf)[:, None]
        return replace(samples, values=values.T)

    def inverse_transform(self, estimate: Estimate, origin: Origin) -> Estimate:
        scale = self.scale[:, None, None]
        values = estimate.values * scale
        height, width = values.shape[1:]
        along_x = np.outer(self.slope[:, 0], np.arange(width) + origin[0])
        values += (self.offset[:, None] + along_x)[:, None]
        if self.slope.any():
            values += np.outer(self.slope[:, 1], np.arange(height) + origin[1])[..., None]
        return Estimate(values, None if estimate.errors is None else estimate.errors * scale)


def fit_affine_normalization(
    source: SampleSource, subsample: Samples
) -> tuple[AffineNormalization, Array]:
    """Fit a normalization that leaves differences of about 1 between neighbouring samples.

    Also return each channel's largest absolute value after it, over all of `source`.
    """
    count, low, high = source.compute_bounds(attrgetter("values"))
    # The median keeps a faint background precise in float32, however bright the rest is.
    median = np.median(np.array(subsample.values.T, float, order="C"), axis=1)
    radius = np.maximum(high - median, median - low)
    normalization = AffineNormalization(median, np.zeros((len(median), 2)), radius)
    values = normalization.transform(subsample).values.T
    slope = _fit_slope(subsample.xy - subsample.xy.mean(axis=0), values)
    peaks = np.sign(radius)
    if slope.any():
        values -= slope @ subsample.xy.T
        offset = median + radius * np.median(values, axis=1)
        normalization = AffineNormalization(offset, radius[:, None] * slope, radius)
        _, low, high = source.compute_bounds(lambda part: normalization.transform(part).values)
        peaks = np.maximum(high, -low)
    differences = np.diff(values, axis=1)
    variance = np.vecdot(differences, differences) / len(subsample.xy)
    # The subsample may lack the only samples that differ from the rest.
    scale = np.sqrt(np.maximum(variance, peaks**2 / count))
    scale[scale < 1e-12] = 0
    return replace(normalization, scale=radius * scale), peaks / np.where(scale, scale, np.inf)


def choose_sign(values: Array) -> float:
    """Return 1 or -1, so that (N,) values and their negatives give the same product with it."""
    values = values[:: len(values) // _MAX_STATISTICS_SAMPLES + 1]
    tie_break = 1e-3 * np.cos(np.arange(len(values), dtype=np.float32))
    return -1.0 if values @ (values * values + tie_break) < 0 else 1.0


def _fit_slope(xy: Array, values: Array) -> Array:
    """Return the (C, 2) least-squares slope, shrunk unless the plane explains the (C, N) values."""
    values = values - values.mean(axis=1, keepdims=True)
    variances, directions = np.linalg.eigh(xy.T @ xy)
    # Collinear samples do not determine the slope across their line.
    is_determined = variances > 1e-5 * variances[-1] + 1e-12
    variances, directions = variances[is_determined], directions[:, is_determined]
    slopes = values @ xy @ directions / variances
    explained = slopes**2 * variances
    total = explained.sum(axis=1, keepdims=True)
    if (total[:, 0] <= 0.7 * np.vecdot(values, values)).all():
        return np.zeros((len(values), 2))
    residuals = values - slopes @ directions.T @ xy.T
    unexplained = np.vecdot(residuals, residuals)[:, None] + 1e-200
    # The plane must explain most of the variance, and each direction's slope must be significant.
    shrinkage = ((total / (total + unexplained) - 0.7) / 0.3).clip(min=0) ** 2
    shrinkage = shrinkage * explained / (explained + unexplained / 100)
    return slopes * shrinkage @ directions.T
