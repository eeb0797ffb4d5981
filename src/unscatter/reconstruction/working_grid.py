"""The grid on which the network runs: the requested one, or one within its training range."""

import math
from dataclasses import replace
from operator import attrgetter

import numpy as np
from scipy.spatial import KDTree

from unscatter.core.arrays import Array
from unscatter.core.grid import Grid
from unscatter.core.samples import (
    SUBPIXELS_PER_PIXEL,
    Samples,
    SampleSource,
    argsort_by_row,
    quantize_positions,
)
from unscatter.core.surface import ReconstructionSpec
from unscatter.reconstruction.sample_statistics import draw_subsample

# In samples per pixel. Below the upper density the grid is coarsened, fully so from the lower one.
SPARSE_DENSITIES = 0.02, 0.04
_COARSENED_DENSITY = 0.1
_STRETCHED_DENSITY = 0.3
_MARGIN = 32  # pixels beyond the extent whose samples are used
_NEIGHBOUR_COUNT = 12
_QUERY_COUNT = 1000
# For random positions, this quantile of the neighbourhoods' radii is the median over the factor.
_DENSE_QUANTILE, _DENSE_QUANTILE_FACTOR = 0.02, 1.5
_MAX_FOOTPRINT = 4.3
_MAX_SQUARE_RATIO = 1.15


def choose_working_grid(source: SampleSource, footprint: float, spec: ReconstructionSpec) -> Grid:
    """Return a grid of square pixels that covers the requested grid, in that grid's pixels."""
    is_square = 1 / _MAX_SQUARE_RATIO < spec.pixel_aspect_ratio < _MAX_SQUARE_RATIO
    scale = np.array([1, 1 if is_square else spec.pixel_aspect_ratio], float)
    size = scale * spec.shape[::-1]
    source = source.map(lambda part: Samples((part.xy + 0.5) * scale, part.values[:, :1]))
    count, low, high = source.compute_bounds(attrgetter("xy"))

    # Elongated pixels are split, but no finer than the samples support in an area or on a line.
    area_step = math.sqrt(_STRETCHED_DENSITY * size.prod() / count)
    line_step = size.max() / max(count / _STRETCHED_DENSITY, *spec.shape)
    step = float(np.clip(max(area_step, line_step), scale.min(), scale.max()))
    if footprint > _MAX_FOOTPRINT * step:
        step = footprint / 4
    if (low < 0).any() or (high > size).any():
        source, step = _select_nearby_samples(source, size, step)
        count = source.compute_bounds(attrgetter("xy")).rows
    if count * step**2 < SPARSE_DENSITIES[1] * size.prod():
        spacing = _estimate_spacing(draw_subsample(source, count, size.prod()).xy, size)
        density = (step / spacing) ** 2
        target = np.interp(density, SPARSE_DENSITIES, (_COARSENED_DENSITY, SPARSE_DENSITIES[1]))
        step = max(step, spacing * math.sqrt(target))

    # The tolerance keeps rounding errors from adding a row.
    start = np.clip(np.floor(low / step + 1e-6), -_MARGIN, 0)
    covering = np.maximum(np.ceil(size / step - 1e-6), 1)
    stop = np.clip(np.ceil(high / step - 1e-6), covering, covering + _MARGIN)
    # A strip narrower than one pixel is centred in it, so that the pixel is no extrapolation.
    offset = np.where(stop - start == 1, (np.maximum(size, high) - step).clip(max=0) / 2, 0)
    (left, top), (right, bottom) = ((edge * step + offset) / scale - 0.5 for edge in (start, stop))
    columns, rows = stop - start
    return Grid((int(rows), int(columns)), (left, right, bottom, top))


def map_samples_to_grid(grid: Grid, samples: Samples) -> Samples:
    """Return the samples inside a working grid, in its pixels, sorted by row and then by column."""
    size = np.array(grid.shape[::-1])
    xy = grid.to_pixels(samples.xy)
    mapped = replace(samples, xy=xy, footprint=samples.footprint / grid.step[0])
    if len(xy) and (xy.min() < -0.5 or (xy.max(axis=0) > size - 0.5).any()):
        ticks = quantize_positions(xy.clip(-1, size))
        is_inside = ((ticks >= 0) & (ticks <= size * SUBPIXELS_PER_PIXEL)).all(axis=1)
        mapped = mapped[np.flatnonzero(is_inside)]
    # Positions on the far edges move into the last pixel; all others stay exact.
    np.minimum(mapped.xy, size - 0.5 - 1 / SUBPIXELS_PER_PIXEL, out=mapped.xy)
    return mapped[argsort_by_row(mapped)]


def _select_nearby_samples(
    source: SampleSource, size: Array, step: float
) -> tuple[SampleSource, float]:
    """Return the samples within the margin, and a step at which the margin holds several."""

    def compute_distances(part: Samples) -> Array:
        x, y = part.xy.T
        return np.maximum(np.maximum(-x, x - size[0]), np.maximum(-y, y - size[1]))

    def select_smallest(parts: list[Array]) -> Array:
        distances = np.concatenate(parts)
        if len(distances) <= _NEIGHBOUR_COUNT:
            return distances
        return np.partition(distances, _NEIGHBOUR_COUNT)[:_NEIGHBOUR_COUNT]

    nearest = source.map_reduce(
        lambda part: select_smallest([compute_distances(part)]), select_smallest
    )
    step = max(step, nearest.max() / (_MARGIN - 1))
    radius = _MARGIN * step
    return source.map(lambda part: part[np.flatnonzero(compute_distances(part) <= radius)]), step


def _estimate_spacing(xy: Array, size: Array) -> float:
    """Return the samples' spacing, which is that of the densest part if the density is uneven."""
    distinct = np.unique(xy @ [1, 1j])
    points = np.stack([distinct.real, distinct.imag], axis=1)
    neighbour_count = min(_NEIGHBOUR_COUNT, len(points) - 1)
    if neighbour_count == 0:
        return size.max()
    queries = points[:: len(points) // _QUERY_COUNT + 1]
    radii = KDTree(points, balanced_tree=False).query(queries, [neighbour_count + 1])[0]
    radius = min(np.median(radii), _DENSE_QUANTILE_FACTOR * np.quantile(radii, _DENSE_QUANTILE))
    return min(radius * math.sqrt(math.pi / neighbour_count), size.max())
