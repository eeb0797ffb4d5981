"""Samples with their neighbours and gradients, and the part of them that one tile needs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from unscatter.core.arrays import Array, Shape
from unscatter.core.grid import make_pixel_centres

FAN_SIZE = 8  # K

_MIN_AREA = 1e-9

TILE_SIZE = 48
CELL_NEIGHBOURS = 12  # K'

# The ranges seen in training; wide holes and nearly collinear fans are clipped to them.
_MAX_DISTANCE = 6.0
_MAX_GRADIENT = 2.0
_SAMPLE_BATCH_SIZE = 1 << 16


# Gradient derivation (GD, section 3.3): a fan of triangles around each sample gives its slope.


def find_nearest_samples(tree: KDTree, xy: Array, count: int) -> Array:
    """(N, count) sample indices, nearest first. With too few samples, the farthest repeats."""
    return tree.query(xy, np.arange(1, count + 1).clip(max=tree.n))[1]


def find_triangle_fans(tree: KDTree, xy: Array) -> Array:
    """(N, K): the neighbours of samples at `xy`, counterclockwise."""
    neighbours = find_nearest_samples(tree, xy, FAN_SIZE + 1)[:, 1:]
    x, y = np.moveaxis(tree.data[neighbours] - xy[:, None], 2, 0)
    return np.take_along_axis(neighbours, np.argsort(np.arctan2(y, x), kind="stable"), axis=1)


def estimate_gradients(edge_vectors: Array) -> Array:
    """Return (N, C, 2) gradients from the (N, K, 2 + C) edge vectors of triangle fans."""
    x, y, v = edge_vectors[..., :1], edge_vectors[..., 1:2], edge_vectors[..., 2:]
    next_x, next_y, next_v = (np.roll(part, -1, axis=1) for part in (x, y, v))
    # A cross product is already the unit normal times twice the area.
    normal_z = x * next_y - y * next_x
    # Across a gap of more than 180 degrees there is no triangle.
    is_triangle = normal_z > 0
    normal_x, normal_y, normal_z = (
        np.sum(part * is_triangle, axis=1)
        for part in (y * next_v - v * next_y, v * next_x - x * next_v, normal_z)
    )
    normal_z = np.where(normal_z > _MIN_AREA, normal_z, np.inf)
    return np.stack([-normal_x / normal_z, -normal_y / normal_z], axis=2)  # Eq. 2


class PointCloudWindow(NamedTuple):
    """The network's inputs for a batch of tiles, as arrays or tensors, in tile coordinates."""

    samples: Any  # (N, 11) u: position, value and gradient
    corners: Any  # (N, K, 11) u of each sample's fan
    edge_vectors: Any  # (N, K, 5) differences in position and value to those corners
    cells: Any  # (B, h, w, 2) r
    nearest: Any  # (B, h, w, K') indices of each cell's samples
    offsets: Any  # (B, h, w, K', 2) vectors from the cell to them

    @classmethod
    def concatenate(cls, windows: Sequence["PointCloudWindow"]) -> "PointCloudWindow":
        starts = np.cumsum([0, *(len(window.samples) for window in windows[:-1])]).tolist()
        shifted = (w._replace(nearest=w.nearest + s) for w, s in zip(windows, starts, strict=True))
        return cls(*(np.concatenate(parts) for parts in zip(*shifted, strict=True)))


class PointCloud:
    """(N, 2) positions, with cell centres on whole numbers, and (N, 3) values."""

    def __init__(self, xy: Array, values: Array) -> None:
        self._tree = KDTree(xy, balanced_tree=False)
        self._points = np.hstack([xy, values])
        batches = np.array_split(np.arange(len(xy)), len(xy) // _SAMPLE_BATCH_SIZE + 1)
        self._fans = np.concatenate(
            [find_triangle_fans(self._tree, xy[batch]) for batch in batches]
        )
        gradients = np.concatenate(
            [estimate_gradients(self._compute_edge_vectors(batch)) for batch in batches]
        )
        self._gradients = gradients.reshape(len(xy), -1).clip(-_MAX_GRADIENT, _MAX_GRADIENT)

    def extract_window(
        self, origin: Array, shape: Shape, tile_offset: Array | float = 0
    ) -> PointCloudWindow:
        """Describe `shape` cells from (x, y) `origin`, which is at `tile_offset` in its tile."""
        cells = make_pixel_centres(shape) + origin
        neighbours = find_nearest_samples(
            self._tree, cells.reshape(-1, 2), CELL_NEIGHBOURS
        ).reshape(*shape, -1)
        used, indices = np.unique(neighbours, return_inverse=True)

        def normalize_positions(xy: Array) -> Array:
            return ((xy - origin + tile_offset + 0.5) * (2 / TILE_SIZE) - 1).clip(-1.25, 1.25)

        def describe_samples(index: Array) -> Array:
            points = self._points[index]
            return np.concatenate(
                [normalize_positions(points[..., :2]), points[..., 2:], self._gradients[index]],
                axis=-1,
            )

        return PointCloudWindow(
            _to_float32(describe_samples(used)),
            _to_float32(describe_samples(self._fans[used])),
            _to_float32(self._compute_edge_vectors(used)).clip(-_MAX_DISTANCE, _MAX_DISTANCE),
            _to_float32(normalize_positions(cells))[None],
            indices.reshape(1, *neighbours.shape),
            _to_float32(self._tree.data[neighbours] - cells[:, :, None]).clip(
                -_MAX_DISTANCE, _MAX_DISTANCE
            )[None],
        )

    def _compute_edge_vectors(self, index: Array) -> Array:
        return self._points[self._fans[index]] - self._points[index, None]


def _to_float32(array: Array) -> Array:
    return array.astype(np.float32)
