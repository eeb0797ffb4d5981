"""Projection of many channels that mix a few spectra onto their principal components."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np
from scipy.spatial import KDTree

from unscatter.core.arrays import Array
from unscatter.core.samples import Samples, SampleSource
from unscatter.reconstruction.transform import Estimate, Origin

_MIN_CHANNELS = 16
_MIN_SAMPLES = 200
_MAX_COMPONENTS = 40
_MAX_PAIRS = 3000
# A channel's residual is discarded only if it is rounding error or white noise.
_ROUNDING_ERROR = 1e-4  # relative to the differences between neighbours
_MAX_CORRELATION = 0.12  # between neighbours
_MAX_RESIDUAL = 8  # standard deviations


@dataclass(frozen=True)
class SpectralProjection:
    """The K outputs are the components, followed by the channels that they do not explain."""

    mean: Array  # (C,)
    unmixing: Array  # (C, K)
    mixing: Array  # (K, C)
    discarded_noise: Array  # (C,) standard deviations

    def transform(self, samples: Samples) -> Samples:
        return replace(samples, values=(samples.values - self.mean) @ self.unmixing)

    def inverse_transform(self, estimate: Estimate, origin: Origin) -> Estimate:
        # Channels are last in memory, as in the final image.
        values = np.tensordot(estimate.values, self.mixing, (0, 0))
        values += self.mean
        if estimate.errors is None:
            return Estimate(np.moveaxis(values, 2, 0))
        errors = self.propagate_errors(np.moveaxis(estimate.errors, 0, 2))
        return Estimate(np.moveaxis(values, 2, 0), np.moveaxis(errors, 2, 0))

    def propagate_errors(self, deviations: Array) -> Array:
        """Convert (..., K) independent standard deviations of the outputs to (..., C)."""
        scale = np.abs(self.mixing).max(axis=0) + 1e-300  # keeps the squares finite
        mixed = np.sqrt(deviations**2 @ (self.mixing / scale) ** 2) * scale
        return np.hypot(mixed, self.discarded_noise)


def fit_spectral_projection(source: SampleSource, subsample: Samples) -> SpectralProjection | None:
    """Return a projection, or None unless it halves the number of channels."""
    count, channel_count = subsample.values.shape
    if channel_count < _MIN_CHANNELS or count < _MIN_SAMPLES:
        return None
    mean = subsample.values.mean(axis=0, dtype=float)
    _, low, high = source.compute_bounds(attrgetter("values"))
    # A given noise level is equal in all channels only while they keep their units.
    scale = np.ones(channel_count) if subsample.noise else np.where(high > low, high - low, 1)
    pairs = ((subsample.values[_find_neighbour_pairs(subsample.xy)] - mean) / scale).mT
    rounding_error = _ROUNDING_ERROR * (pairs[0] - pairs[1]).std(axis=1)
    basis, noise = _select_components(pairs, rounding_error)
    if basis.shape[1] + np.isnan(noise).sum() > channel_count / 2:
        return None
    unmixing, mixing = basis / scale[:, None], basis.T * scale

    # The subsample may lack a rare feature, so the largest residual is taken over all samples.
    def compute_residuals(part: Samples) -> Array:
        centred = part.values - mean
        centred -= centred @ unmixing @ mixing
        return centred

    _, low, high = source.compute_bounds(compute_residuals)
    tolerance = _MAX_RESIDUAL * np.maximum(noise, rounding_error)
    is_explained = np.maximum(high, -low) / scale <= tolerance
    selection = np.flatnonzero(~is_explained)[:, None] == np.arange(channel_count)
    if len(mixing) + len(selection) > channel_count / 2:
        return None
    return SpectralProjection(
        mean,
        np.hstack([unmixing, selection.T / scale[:, None]]),
        np.vstack([mixing * is_explained, selection * scale]),
        np.where(is_explained, noise * scale, 0),
    )


def _find_neighbour_pairs(xy: Array) -> Array:
    """Return the (2, P) indices of some samples and of their nearest neighbours."""
    indices = np.arange(0, len(xy), len(xy) // (_MAX_PAIRS + 1) + 1)
    return np.stack([indices, KDTree(xy, balanced_tree=False).query(xy[indices], [2])[1][:, 0]])


def _select_components(pairs: Array, rounding_error: Array) -> tuple[Array, Array]:
    """Return the (C, K) basis that needs the fewest outputs for the (2, C, P) values of pairs.

    Also return each channel's RMS residual, which is NaN where it must not be discarded.
    """
    basis = _compute_principal_axes(np.hstack([*pairs]), min(_MAX_COMPONENTS, pairs.shape[1] // 2))
    noise_levels, costs = [], []
    for rank, (noise, is_white) in enumerate(_generate_residual_statistics(pairs, basis), 1):
        noise_levels.append(np.where(is_white | (noise <= rounding_error), noise, np.nan))
        costs.append(rank + np.isnan(noise_levels[-1]).sum())
        if costs[-1] == rank:
            break
    best = int(np.argmin(costs))
    return basis[:, : best + 1], noise_levels[best]


def _compute_principal_axes(table: Array, count: int) -> Array:
    """Return (C, count) for a (C, N) table, by subspace iteration (Halko et al. 2011)."""
    axes = np.random.default_rng(0).normal(size=(len(table), min(count + 8, len(table))))
    for _ in range(2):
        axes = np.linalg.qr(table @ np.linalg.qr(table.T @ axes)[0])[0]
    return axes @ np.linalg.svd(axes.T @ table, full_matrices=False)[0][:, :count]


def _generate_residual_statistics(pairs: Array, basis: Array) -> Iterator[tuple[Array, Array]]:
    """After each component, yield the channels' RMS residuals and whether they are white noise."""
    residuals = pairs.copy()
    for axis in basis.T:
        residuals -= axis[:, None] * (axis @ residuals)[:, None]
        energy = np.vecdot(residuals, residuals).mean(axis=0)
        yield np.sqrt(energy / pairs.shape[2]), np.vecdot(*residuals) < _MAX_CORRELATION * energy
