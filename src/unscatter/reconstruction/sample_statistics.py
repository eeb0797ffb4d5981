"""A subsample to which the transforms are fitted, and local statistics of samples."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from unscatter.core.arrays import Array
from unscatter.core.samples import (
    SUBPIXELS_PER_PIXEL,
    Samples,
    SampleSource,
    argsort_by_row,
    quantize_positions,
)
from unscatter.reconstruction.execution import get_execution_config

_MIN_SAMPLES = 2000
_MAX_VALUES = 3_000_000
_SAMPLES_PER_CELL = 100

NEIGHBOUR_COUNT = 14


def draw_subsample(
    source: SampleSource, count: int, area: float, channel_count: int = 1
) -> Samples:
    """Select whole square cells of `count` samples on `area` pixels, each cell sorted by row.

    The selection depends on position alone, and not on the samples' order or partitioning.
    """
    size = max(_MAX_VALUES // channel_count, _MIN_SAMPLES)
    size = min(size, get_execution_config().subsample_size)
    if count <= size:
        samples = source.map_reduce(lambda part: part, Samples.concatenate)
        return samples[argsort_by_row(samples)]
    cell_size = math.ceil(math.sqrt(_SAMPLES_PER_CELL * area / count))

    def select_lowest_hashes(part: Samples) -> Samples:
        hashes = _hash_cells(part.xy, cell_size)
        limit = np.partition(hashes, size)[size] if len(hashes) > size else hashes.max(initial=0)
        indices = np.flatnonzero(hashes <= limit)
        indices = indices[argsort_by_row(part[indices])]
        return part[indices[np.argsort(hashes[indices], kind="stable")[:size]]]

    return source.map_reduce(
        select_lowest_hashes, lambda parts: select_lowest_hashes(Samples.concatenate(parts))
    )


def _hash_cells(xy: Array, cell_size: int) -> Array:
    column, row = (quantize_positions(xy.T) // (SUBPIXELS_PER_PIXEL * cell_size)).view(np.uint64)
    hashes = (row << np.uint64(32)) + column + np.uint64(1)
    for _ in range(2):
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(29)
    return hashes


class LocalFits(NamedTuple):
    """Statistics of quadratics that are fitted to neighbourhoods. Each is (fit count, C)."""

    slope: Array  # the length of the gradient
    residual: Array  # the standard deviation of the residuals
    deviation: Array  # the standard deviation of the values


def fit_local_quadratics(xy: Array, values: Array, fit_count: int) -> LocalFits:
    """Fit around about `fit_count` of at least `NEIGHBOUR_COUNT` samples."""
    centres = xy[:: len(xy) // fit_count + 1]
    tree = KDTree(xy, leafsize=64, balanced_tree=False, compact_nodes=False)
    neighbours = tree.query(centres, NEIGHBOUR_COUNT)[1]
    offsets = xy[neighbours] - centres[:, None]
    radii = np.abs(offsets).max(axis=(1, 2), initial=1e-100)[:, None]
    x, y = np.moveaxis(offsets, -1, 0) / radii
    terms = np.stack([x, y, x * x, x * y, y * y, np.ones_like(x)], axis=-1)
    pseudoinverse = np.linalg.solve(terms.mT @ terms + 1e-11 * np.eye(6), terms.mT)
    values = values[neighbours]
    fits = pseudoinverse @ values
    # Neighbours along a track determine fewer than the six terms.
    degrees_of_freedom = NEIGHBOUR_COUNT - np.einsum("pij,pji->p", pseudoinverse, terms)[:, None]
    residual = np.sqrt(np.square(values - terms @ fits).sum(axis=1) / degrees_of_freedom)
    return LocalFits(np.hypot(fits[:, 0], fits[:, 1]) / radii, residual, values.std(axis=1))


def estimate_noise(xy: Array, values: Array) -> Array:
    """Estimate each channel's noise deviation from the smoothest neighbourhoods."""
    if len(xy) < NEIGHBOUR_COUNT:
        return np.zeros(values.shape[1])
    # For pure noise, with 8 degrees of freedom, this quantile is 0.76 standard deviations.
    return np.quantile(fit_local_quadratics(xy, values, 1000).residual, 0.2, axis=0) / 0.76
