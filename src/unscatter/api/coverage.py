"""Application of `max_distance` and `region` to surfaces and images."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from unscatter.api.options import RegionOptions
from unscatter.core.arrays import Array
from unscatter.core.conversion import as_numeric_array
from unscatter.core.grid import Grid
from unscatter.core.masks import as_mask


def make_region_tests(
    options: RegionOptions, positions: Array, grid: Grid, pixel_aspect_ratio: float = 1
) -> list[Callable[[Array], Array]]:
    """Build the predicates that select covered points. `positions` are in `grid`'s pixels."""
    from unscatter.reconstruction import regions

    if not len(positions):
        raise ValueError("every value is missing; at least one must be a finite number")
    tests = []
    if options.max_distance is not None:
        distance = options.max_distance / abs(grid.step[0])
        tests.append(regions.make_distance_test(positions, distance, pixel_aspect_ratio))
    if isinstance(options.region, str):
        tests.append(regions.make_hull_test(positions))
    elif options.region is not None:
        array = as_numeric_array(options.region, "region")
        if array.dtype != bool and array.shape[1:] == (2,) and len(array) > 2:
            tests.append(regions.make_polygon_test(grid.to_pixels(array)))
        else:
            tests.append(regions.make_mask_test(as_mask(array, grid.shape, "region")))
    return tests


def compute_unfilled_mask(is_missing: Array, options: RegionOptions) -> Array | None:
    """Return the (H, W, C) mask of missing values outside the region, or None with no region."""
    if not options.is_restricted:
        return None
    from scipy import ndimage

    from unscatter.reconstruction.regions import evaluate_region_tests

    is_known = ~is_missing.all(axis=2)
    if isinstance(options.region, str) and options.region == "enclosed":
        options = RegionOptions(options.max_distance, ndimage.binary_fill_holes(is_known))
    # Hulls and distances depend only on the boundary pixels of the known areas.
    boundary = _get_positions(is_known & ~ndimage.binary_erosion(is_known))
    tests = make_region_tests(options, boundary, Grid.from_shape(is_known.shape))
    is_unfilled = np.zeros_like(is_known)
    is_unfilled[~is_known] = ~evaluate_region_tests(tests, _get_positions(~is_known))
    return is_missing & is_unfilled[..., None]


def _get_positions(mask: ArrayLike) -> Array:
    return np.argwhere(mask)[:, ::-1].astype(float)
