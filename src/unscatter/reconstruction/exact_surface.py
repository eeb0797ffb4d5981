"""A surface that passes through its samples.

Each sample's residual is added as a smooth bump whose radius is at most half the distance to the
nearest other sample. The bumps are disjoint, so they cannot ring. A bump narrower than a pixel also
ends before the nearest pixel centre: forcing pixels onto dense samples would amplify their noise.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from unscatter.core.arrays import Array
from unscatter.core.samples import Samples
from unscatter.core.surface import Surface
from unscatter.reconstruction.execution import LazyAttribute
from unscatter.reconstruction.pixel_surface import PixelSurface

MAX_BUMP_RADIUS = 16  # pixels of the working grid
_MIN_BUMP_RADIUS = 1e-6
_MIN_VISIBLE_RADIUS = 0.75  # pixels of the requested grid
_PIXEL_BATCH_SIZE = 1 << 20


class _Bumps(NamedTuple):
    tree: KDTree  # of the positions on the working grid
    radii: Array
    heights: Array  # (N, C)


class ExactSurface(Surface):
    """`samples` are in the pixels of `base`. Bumps reach pixel centres only if `is_sparse`."""

    def __init__(self, base: PixelSurface, samples: Samples, *, is_sparse: bool) -> None:
        self._base, self._grid, self._samples, self._is_sparse = base, base.grid, samples, is_sparse
        self.channel_count = base.channel_count

    def evaluate_points(self, xy: Array) -> Array:
        values = self._base.evaluate_points(xy)
        if self._bumps is not None:
            tree, radii, heights = self._bumps
            distances, nearest = tree.query(
                self._grid.to_pixels(xy), distance_upper_bound=radii.max(), workers=-1
            )
            (indices,) = np.nonzero(distances < radii.take(nearest, mode="clip"))
            nearest = nearest[indices]
            profile = _evaluate_profile(np.square(distances[indices] / radii[nearest]))
            values[indices] += profile[:, None] * heights[nearest]
        return values

    def evaluate_grid(self, x: Array, y: Array, *, copy: bool = True) -> Array:
        if (_are_pixel_centres(x, y) and not self._is_sparse) or self._bumps is None:
            return self._base.evaluate_grid(x, y, copy=copy)
        image = self._base.evaluate_grid(x, y)
        _add_bumps(image, self._grid.x_to_columns(x), self._grid.y_to_rows(y), self._bumps)
        return image

    @LazyAttribute
    def _bumps(self) -> _Bumps | None:
        samples = self._samples.merge_duplicates()
        if not len(samples.xy):
            return None
        heights = self._base.compute_residuals(samples)
        if not heights.any():
            return None
        tree = KDTree(samples.xy, balanced_tree=False, compact_nodes=False)
        radii = np.minimum(tree.query(samples.xy, [2], workers=-1)[0][:, 0] / 2, MAX_BUMP_RADIUS)
        xy, step = self._grid.from_pixels(samples.xy), np.abs(self._grid.step)
        centre_distances = np.hypot(*((xy - np.rint(xy)) / step).T).clip(min=_MIN_BUMP_RADIUS)
        is_visible = self._is_sparse & (radii * step.max() >= _MIN_VISIBLE_RADIUS)
        return _Bumps(tree, np.where(is_visible, radii, radii.clip(max=centre_distances)), heights)


def _are_pixel_centres(x: Array, y: Array) -> bool:
    return all(np.array_equal(axis, np.rint(axis)) for axis in (x, y))


def _evaluate_profile(squared_distances: Array) -> Array:
    return np.square((1 - squared_distances).clip(min=0))


def _add_bumps(image: Array, x: Array, y: Array, bumps: _Bumps) -> None:
    """Add to an image whose columns and rows lie at `x` and `y`, visiting only covered pixels."""
    centres, radii = bumps.tree.data, bumps.radii
    x_order, x_starts, widths = _find_covered_ranges(x, centres[:, 0], radii)
    y_order, y_starts, heights = _find_covered_ranges(y, centres[:, 1], radii)
    areas = widths * heights
    boundaries = np.flatnonzero(np.diff(areas.cumsum() // _PIXEL_BATCH_SIZE)) + 1
    for batch in np.split(np.arange(len(areas)), boundaries):
        owners = batch.repeat(areas[batch])
        starts = (areas[batch].cumsum() - areas[batch]).repeat(areas[batch])
        rows, columns = np.divmod(np.arange(len(owners)) - starts, widths[owners])
        rows, columns = y_order[y_starts[owners] + rows], x_order[x_starts[owners] + columns]
        squares = (x[columns] - centres[owners, 0]) ** 2 + (y[rows] - centres[owners, 1]) ** 2
        profile = _evaluate_profile(squares / radii[owners] ** 2)
        (inside,) = np.nonzero(profile)
        image[rows[inside], columns[inside]] += (
            profile[inside, None] * bumps.heights[owners[inside]]
        )


def _find_covered_ranges(axis: Array, centres: Array, radii: Array) -> tuple[Array, Array, Array]:
    """Return the order that sorts `axis`, and each bump's first index and length in that order."""
    order = np.argsort(axis)
    starts, stops = np.searchsorted(axis[order], [centres - radii, centres + radii])
    return order, starts, stops - starts
