"""Local neighbourhoods of samples, and a smooth partition of unity that blends them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from unscatter.core.arrays import Array

MAX_GLOBAL_SAMPLES = 300  # up to this count, all samples form one system

_NEAREST_COUNT, _NOISY_NEAREST_COUNT = 96, 224
# A golden-angle spiral, in units of the radius of the nearest samples.
_PROBES = (np.geomspace(0.9, 8, 56) * np.exp(2.39996j * np.arange(56))).view(float).reshape(-1, 2)
_INNER_PROBES = np.r_[[[0, 0]], _PROBES[2:22]]
_MAX_EVEN_DISTANCE = 0.23  # from an inner probe to a sample; rarely exceeded by random samples
_SPACING_SAMPLE_COUNT = 200
_OVERLAP = 0.25  # a cell's support extends this fraction of its half size beyond each edge
_ROOT_MARGIN = 2.1  # the root cell's size over that of the samples' bounding box
_MIN_CELL_SIZE = 1e-12  # relative to the root cell


class Patch(NamedTuple):
    """The samples that predict some query points, and each point's unnormalized weight."""

    sample_indices: Array
    query_indices: Array
    weights: Array


class Neighbourhoods:
    """An index of (N, 2) sample positions, in a space in which the field is isotropic."""

    def __init__(self, points: Array) -> None:
        self.tree = KDTree(points, balanced_tree=False)

    def estimate_spacing(self) -> float:
        """Return the median distance from a sample to its fourth nearest neighbour."""
        subsample = self.tree.data[:: self.tree.n // _SPACING_SAMPLE_COUNT + 1]
        return float(np.median(self.tree.query(subsample, [min(5, self.tree.n)])[0]))

    def select_samples(self, centre: Array) -> Array:
        """Return the indices of the samples that describe the field around `centre`."""
        distances, nearest = self.tree.query(centre, _NEAREST_COUNT)
        return self._add_distant_samples(centre, distances[-1], nearest, is_noisy=True)

    def generate_patches(self, queries: Array, *, is_noisy: bool) -> Iterator[Patch]:
        """Cover (M, 2) points with overlapping patches that depend only on the samples.

        A cell is halved until the samples nearest to its centre include all those in its support.
        Every patch with a positive weight at a sample therefore contains that sample.
        Noisy samples screen distant ones less, so they need larger patches to agree in the overlap.
        """
        tree = self.tree
        nearest_count = _NOISY_NEAREST_COUNT if is_noisy else _NEAREST_COUNT
        centre = (tree.mins + tree.maxes) / 2
        # Halving the longer side keeps an aspect ratio of sqrt(2).
        half_size = _ROOT_MARGIN * (tree.maxes - centre).max() * np.array([np.sqrt(2), 1])
        coordinates = np.ascontiguousarray(queries.clip(centre - half_size, centre + half_size).T)
        min_size = _MIN_CELL_SIZE * half_size[0]
        cells = [(centre, half_size, np.arange(len(queries)))]
        while cells:
            centre, half_size, indices = cells.pop()
            distances, nearest = tree.query(centre, nearest_count)
            if distances[-1] >= (1 + _OVERLAP) * np.hypot(*half_size) or half_size[0] < min_size:
                offsets = (coordinates[:, indices] - centre[:, None]) / half_size[:, None]
                samples = self._add_distant_samples(
                    centre, distances[-1], nearest, is_noisy=is_noisy
                )
                yield Patch(samples, indices, _compute_blend_weights(offsets))
            else:
                cells.extend(_split_cell(centre, half_size, indices, coordinates))

    def _add_distant_samples(
        self, centre: Array, radius: float, nearest: Array, *, is_noisy: bool
    ) -> Array:
        """Add samples in all directions: the nearest may all lie on one track or side of a hole.

        Exact samples that surround the centre evenly screen the distant ones, so a few suffice.
        """
        if not is_noisy:
            distances, indices = self.tree.query(centre + radius * _INNER_PROBES)
            if distances.max() < _MAX_EVEN_DISTANCE * radius:
                return np.union1d(nearest, indices)
        return np.union1d(nearest, self.tree.query(centre + radius * _PROBES)[1])


def _split_cell(
    centre: Array, half_size: Array, indices: Array, coordinates: Array
) -> Iterator[tuple[Array, Array, Array]]:
    """Yield each half of a cell whose support contains some of the (2, M) query points."""
    axis = half_size.argmax()
    shift = np.eye(2)[axis] * half_size / 2
    positions = coordinates[axis].take(indices)
    for child_centre in (centre - shift, centre + shift):
        is_inside = np.abs(positions - child_centre[axis]) < (1 + _OVERLAP) * shift[axis]
        if is_inside.any():
            yield child_centre, half_size - shift, indices[is_inside]


def _compute_blend_weights(offsets: Array) -> Array:
    """Return a smoothstep across each edge of the cell, for (2, M) offsets in half sizes."""
    ramps = ((1 + _OVERLAP - np.abs(offsets)) / (2 * _OVERLAP)).clip(0, 1)
    return (ramps * ramps * (3 - 2 * ramps)).prod(axis=0)
