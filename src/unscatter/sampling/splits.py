"""Cross-validation splits whose held-out samples are about as hard to predict as the real gaps."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator
from scipy import ndimage
from scipy.spatial import KDTree

from unscatter.core.arrays import Array, Shape
from unscatter.sampling import patterns

_FOLD_COUNT = 10
_QUERY_COUNT = 2000
_DUPLICATE_DISTANCE = 1e-3  # pixels
_MIN_BLOCKS_PER_AXIS = 12
_MAX_DISTANCE_RATIO = 4 / 3  # scan lines on a grid give at least the square root of 2
_SEGMENT_LENGTH = 48  # cells
_MIN_SEGMENT_COUNT = 12
_SEGMENT_FOLD_COUNT = 6


def estimate_block_size(xy: Array, shape: Shape, pixel_aspect_ratio: float = 1) -> float:
    """Return the width of the square blocks to hold out; 0 unless there are tracks or holes."""
    spacings, gaps = _compute_neighbour_distances(xy, shape, 1, pixel_aspect_ratio)
    if not len(gaps) or gaps.mean() < 1.3 * np.median(spacings):
        return 0
    max_size = np.ptp(xy * [1, pixel_aspect_ratio], axis=0).max() / _MIN_BLOCKS_PER_AXIS
    # The samples of a held-out segment lie a quarter of its length from its ends, on average.
    return min(4 * float(np.median(gaps)), max_size)


def samples_resemble_gaps(xy: Array, shape: Shape) -> bool:
    """Return whether a sample's neighbours are as distant as an unmeasured pixel's."""
    spacings, gaps = _compute_neighbour_distances(xy, shape, 4)
    if not len(gaps) or np.isinf(spacings).any():
        return True
    # The nearest neighbour is ignored: evenly spread samples have a minimum distance.
    differences = np.abs(_compute_log_midmeans(spacings) - _compute_log_midmeans(gaps))[1:]
    return bool(differences.max() < np.log(_MAX_DISTANCE_RATIO))


def assign_folds(rng: Generator, xy: Array, block_size: float, count: int = _FOLD_COUNT) -> Array:
    """Return each sample's fold index. A block's samples share one, whatever their order."""
    if block_size:
        blocks = np.floor(xy / block_size + rng.random(2))
    else:
        blocks = np.rint(xy / _DUPLICATE_DISTANCE)
    distinct, block_indices = np.unique(blocks @ [1j, 1], return_inverse=True)
    return rng.permutation(len(distinct))[block_indices] % count


def generate_splits(
    rng: Generator, xy: Array, block_size: float, min_test_count: int
) -> Iterator[tuple[Array, Array]]:
    """Yield each fold's training and test indices, until `min_test_count` samples are tested."""
    folds = assign_folds(rng, xy, block_size)
    for fold in range(folds.max() + 1 if folds.any() else 0):
        yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        if np.count_nonzero(folds <= fold) >= min_test_count:
            return


def split_tracks(rng: Generator, xy: Array, shape: Shape) -> tuple[Array, Array] | None:
    """Return a split that holds out long segments of single tracks, if most samples lie on such."""
    spacings = _compute_neighbour_distances(np.rint(xy), shape, 1)[0]
    # In cells of this size, the samples of a track are connected.
    cells = np.rint(xy / np.rint(np.median(spacings))).astype(int)
    cells -= cells.min(axis=0)
    cells += cells // _SEGMENT_LENGTH  # empty rows and columns cut the tracks into segments
    is_occupied = np.zeros(cells.max(axis=0) + 1, bool)
    is_occupied[*cells.T] = True
    labels = ndimage.label(is_occupied, np.ones((3, 3)))[0]
    lengths, segments = np.bincount(labels[is_occupied]) / _SEGMENT_LENGTH, labels[*cells.T]
    is_track = (lengths > 0.25) & (lengths < 2.5)  # neither a point nor an area
    if is_track.sum() < _MIN_SEGMENT_COUNT or is_track[segments].mean() < 0.5:
        return None
    is_test = np.isin(segments, rng.permutation(np.flatnonzero(is_track))[::_SEGMENT_FOLD_COUNT])
    return np.flatnonzero(~is_test), np.flatnonzero(is_test)


def _compute_neighbour_distances(
    xy: Array, shape: Shape, count: int, pixel_aspect_ratio: float = 1
) -> tuple[Array, Array]:
    """Return the distances to `count` neighbours, from some samples and some unmeasured pixels."""
    scale = np.array([1, pixel_aspect_ratio])
    distinct = np.unique(np.rint(xy * scale / _DUPLICATE_DISTANCE) @ [1j, 1]) * _DUPLICATE_DISTANCE
    points = np.stack([distinct.imag, distinct.real], axis=1)
    tree = KDTree(points, balanced_tree=False)
    ranks = np.arange(count) + 1
    spacings = tree.query(points[:: len(points) // _QUERY_COUNT + 1], ranks + 1)[0]
    ratio = 10 * _QUERY_COUNT / np.prod(shape)
    pixels = patterns.sample_random_pixels(np.random.default_rng(0), shape, ratio)
    gaps = tree.query(pixels * scale, ranks)[0]
    return spacings, gaps[gaps[:, 0] > _DUPLICATE_DISTANCE]


def _compute_log_midmeans(distances: Array) -> Array:
    """Return each column's interquartile mean logarithm; on a grid, a median is discontinuous."""
    return np.log(np.quantile(distances, np.linspace(0.25, 0.75, 51), axis=0)).mean(axis=0)
