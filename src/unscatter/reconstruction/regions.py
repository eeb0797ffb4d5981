"""The region in which a surface has values. A test maps (N, 2) pixel positions to booleans."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy.spatial import ConvexHull, KDTree, QhullError

from unscatter.core.arrays import Array
from unscatter.core.surface import Surface

RegionTest = Callable[[Array], Array]

_EDGE_TOLERANCE = 1e-6  # pixels


class MaskedSurface(Surface):
    """A surface that is NaN wherever a test fails."""

    def __init__(self, surface: Surface, tests: Sequence[RegionTest]) -> None:
        self._surface, self._tests = surface, tests
        self.channel_count = surface.channel_count

    def evaluate_points(self, xy: Array) -> Array:
        values = self._surface.evaluate_points(xy)
        values[~evaluate_region_tests(self._tests, xy)] = np.nan
        return values

    def evaluate_grid(self, x: Array, y: Array, *, copy: bool = True) -> Array:
        image = self._surface.evaluate_grid(x, y)
        xy = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)
        image[~evaluate_region_tests(self._tests, xy).reshape(image.shape[:2])] = np.nan
        return image

    def predict_error(self) -> Surface:
        return MaskedSurface(self._surface.predict_error(), self._tests)


def evaluate_region_tests(tests: Sequence[RegionTest], xy: Array) -> Array:
    return np.logical_and.reduce([test(xy) for test in tests])


def make_distance_test(sample_xy: Array, distance: float, pixel_aspect_ratio: float) -> RegionTest:
    """Test for a sample within `distance` pixel widths."""
    scale = np.array([1, pixel_aspect_ratio])
    tree = KDTree(sample_xy * scale, balanced_tree=False)
    return partial(_is_near_sample, tree, scale, distance + _EDGE_TOLERANCE)


def make_hull_test(sample_xy: Array) -> RegionTest:
    """Test for the convex hull. This is much faster than a search of a Delaunay triangulation."""
    points = sample_xy @ [1, 1j]
    try:
        vertices = points[ConvexHull(sample_xy).vertices]
    except QhullError:  # fewer than three points, or collinear ones
        start = points[np.abs(points - points[0]).argmax()]
        return partial(_is_on_segment, start, points[np.abs(points - start).argmax()] - start)
    centre = vertices.mean()
    return partial(_is_in_hull, centre, vertices[np.argsort(np.angle(vertices - centre))] - centre)


def make_polygon_test(vertices: Array) -> RegionTest:
    from matplotlib.path import Path

    return Path(vertices).contains_points


def make_mask_test(mask: Array) -> RegionTest:
    return partial(_is_in_mask, mask)


def _is_near_sample(tree: KDTree, scale: Array, radius: float, xy: Array) -> Array:
    return tree.query(xy * scale, distance_upper_bound=radius, workers=-1)[0] <= radius


def _is_in_hull(centre: complex, vertices: Array, xy: Array) -> Array:
    # Only the edge in a point's direction from the centre can exclude it.
    points = xy @ [1, 1j] - centre
    index = np.searchsorted(np.angle(vertices), np.angle(points)) % len(vertices)
    start, edge = vertices[index - 1], vertices[index] - vertices[index - 1]
    return ((points - start) * edge.conj()).imag >= -_EDGE_TOLERANCE * np.abs(edge)


def _is_on_segment(start: complex, direction: complex, xy: Array) -> Array:
    points = xy @ [1, 1j] - start
    fraction = (points / (direction or 1)).real.clip(0, 1)
    return np.abs(points - fraction * direction) <= _EDGE_TOLERANCE


def _is_in_mask(mask: Array, xy: Array) -> Array:
    pixels = np.floor(xy + 0.5)
    clipped = pixels.clip(0, np.subtract(mask.shape[::-1], 1))
    columns, rows = clipped.astype(np.intp).T
    return mask[rows, columns] & (pixels == clipped).all(axis=1)
