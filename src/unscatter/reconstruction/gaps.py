"""Kriging where the network has too few samples: in wide gaps, and for small sparse data sets.

The network's receptive field is a few tens of pixels. Beyond it, its result continues slopes
without limit, whereas kriging levels off and its error grows to the field's deviation. Kriging is
computed on a coarse grid of nodes from the means of about a thousand cells, so its cost is bounded.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy import ndimage

from unscatter.core.arrays import Array, Shape
from unscatter.core.samples import Samples, SampleSource
from unscatter.models.colour import opponent_to_rgb
from unscatter.reconstruction.sample_groups import average_groups
from unscatter.reconstruction.transform import Estimate, Origin
from unscatter.sampling.resample import CUBIC, LINEAR, Kernel, interpolate_grid

if TYPE_CHECKING:
    from unscatter.reconstruction.kriging.cells import CellKriging

_MAX_NODES_PER_AXIS = 160
_MIN_NODE_SPACING = 3  # pixels; 1 where kriging also applies beside the samples
_MIN_CELL_COUNT = 3
_CELL_COUNT_LIMITS = 100, 1000
_MIN_GAP_RADIUS = 9
# The weight of kriging at distances in pixels from the nearest sample, fitted on training images.
_DISTANCES, _WEIGHTS = (6, 16, 40), (0, 0.35, 1)
# Its least weight in sparse data, by the number of samples.
_SAMPLE_COUNTS, _MIN_WEIGHTS = (300, 1000, 2500), (0.75, 0.55, 0)
# Kriging is optimal for Gaussian fields, and the network is better at edges. Between these Geary
# ratios, the distances and the least weights above are multiplied by the factors.
_GEARY_RATIOS, _DISTANCE_FACTORS, _MIN_WEIGHT_FACTORS = (0.6, 0.74), (1, 0.4), (0.3, 1)
_FULL_ERROR_WEIGHT = 0.25  # from this weight on, the error map is kriging's alone
_EXTRAPOLATION_DISTANCES = 3, 9


@dataclass(frozen=True)
class GapKriging:
    """Leaves the samples unchanged, and blends the estimate with kriging's.

    The arrays hold the nodes, and are (rows, columns, C) or (rows, columns, 1).
    """

    node_spacing: int
    models: Sequence["CellKriging"]  # one for each group of channels
    values: Array
    weights: Array
    error_weights: Array
    extrapolation: Array  # 0 at the samples, and 1 in gaps that reach the border

    def transform(self, samples: Samples) -> Samples:
        return samples

    def inverse_transform(self, estimate: Estimate, origin: Origin) -> Estimate:
        image = np.moveaxis(estimate.values, 0, 2)
        weights = self.interpolate_nodes(self.weights, image.shape, origin)
        if weights.any():
            kriged = self.interpolate_nodes(self.values, image.shape, origin, CUBIC)
            image += weights * (kriged - image)
        return estimate

    def predict_node_errors(self) -> Array:
        """Return the standard deviations; like the network's, those of a colour are in RGB."""
        functions = [partial(_predict_rgb_errors, model) for model in self.models]
        return _evaluate_nodes(functions, self.error_weights, self.node_spacing)

    def interpolate_nodes(
        self, nodes: Array, shape: Sequence[int], origin: Origin = (0, 0), kernel: Kernel = LINEAR
    ) -> Array:
        """Return the (h, w, C) values in a window of the working grid."""
        x, y = (
            (np.arange(length) + start + 0.5) / self.node_spacing - 0.5
            for length, start in zip((shape[1], shape[0]), origin, strict=True)
        )
        return interpolate_grid(nodes, x, y, kernel)


def fit_gap_kriging(
    source: SampleSource,
    shape: Shape,
    transform: Callable[[Samples], Samples],
    groups: Sequence[slice],
    sparsity: float,
    sample_count: int,
) -> GapKriging | None:
    """Fit to the transformed samples, or return None if the network covers the whole image.

    `sparsity` runs from 0, where kriging applies only in gaps, to 1.
    """
    min_weight = sparsity * float(np.interp(sample_count, _SAMPLE_COUNTS, _MIN_WEIGHTS))
    spacing = math.ceil(math.sqrt(math.prod(shape)) / _MAX_NODES_PER_AXIS)
    spacing = max(spacing, 1 if min_weight else _MIN_NODE_SPACING)
    distances = _compute_node_distances(source, shape, spacing)
    if not min_weight and distances.max() < max(_MIN_GAP_RADIUS, 2.25 * spacing):
        return None
    is_gap = distances > (0 if min_weight else _DISTANCES[0])
    cells, cell_size = _merge_cells(_average_in_nodes(source, transform, spacing), is_gap, spacing)
    # Kriging resolves no gap that is narrower than its cells.
    min_factor = (cell_size - 2) / 4
    error_weights = _compute_weights(distances / max(min_factor, 1), min_weight)
    if len(cells.xy) < _MIN_CELL_COUNT or not error_weights.any():
        return None
    gap_distance = max(float(np.average(distances, weights=error_weights[..., 0])), 1)
    models = _fit_models(cells, groups, gap_distance)
    channel_weights = []
    for model, group in zip(models, groups, strict=True):
        ratio = model.compute_geary_ratio()
        factor = max(float(np.interp(ratio, _GEARY_RATIOS, _DISTANCE_FACTORS)), min_factor)
        floor = min_weight * float(np.interp(ratio, _GEARY_RATIOS, _MIN_WEIGHT_FACTORS))
        channel_weights += [_compute_weights(distances / factor, floor)] * (
            group.stop - group.start
        )
    weights = np.dstack(channel_weights)
    return GapKriging(
        spacing,
        models,
        _evaluate_nodes([model.predict_values for model in models], weights, spacing),
        weights,
        np.minimum(error_weights / _FULL_ERROR_WEIGHT, 1),
        _compute_extrapolation(distances, spacing),
    )


def _compute_node_distances(source: SampleSource, shape: Shape, spacing: int) -> Array:
    """Return each node's distance in pixels from the nearest node with a sample."""
    node_shape = -(-shape[0] // spacing), -(-shape[1] // spacing)

    def mark_occupied_nodes(samples: Samples) -> Array:
        is_occupied = np.zeros(node_shape, bool)
        columns, rows = _find_nodes(samples.xy.T, spacing)
        is_occupied.ravel()[rows * node_shape[1] + columns] = True
        return is_occupied

    is_occupied = source.map_reduce(mark_occupied_nodes, np.logical_or.reduce)
    if is_occupied.all():
        return np.zeros(node_shape)
    return ndimage.distance_transform_edt(~is_occupied) * spacing


def _compute_weights(distances: Array, min_weight: float) -> Array:
    return min_weight + (1 - min_weight) * np.interp(distances, _DISTANCES, _WEIGHTS)[..., None]


def _compute_extrapolation(distances: Array, spacing: int) -> Array:
    start, stop = np.multiply(_EXTRAPOLATION_DISTANCES, max(spacing / _MIN_NODE_SPACING, 1))
    is_open = ~ndimage.binary_fill_holes(distances <= start)
    return np.interp(distances * is_open, (start, stop), (0, 1))[..., None]


def _fit_models(
    cells: Samples, groups: Sequence[slice], gap_distance: float
) -> list["CellKriging"]:
    # An image without gaps does not pay for this import.
    from unscatter.reconstruction.kriging.cells import CellKriging

    return [
        CellKriging(replace(cells, values=cells.values[:, group]), gap_distance) for group in groups
    ]


def _predict_rgb_errors(model: "CellKriging", xy: Array) -> Array:
    variances = np.square(model.predict_errors(xy))
    return np.sqrt(variances @ np.square(opponent_to_rgb(np.eye(variances.shape[1]))).T)


def _average_in_nodes(
    source: SampleSource, transform: Callable[[Samples], Samples], spacing: int
) -> Samples:
    def average_samples(samples: Samples) -> Samples:
        columns, rows = _find_nodes(samples.xy.T, spacing)
        return average_groups(samples, rows * (columns.max(initial=0) + 1) + columns)

    return source.map_reduce(
        lambda part: average_samples(transform(part)),
        lambda parts: average_samples(Samples.concatenate(parts)),
    )


def _find_nodes(xy: Array, spacing: float | Array) -> Array:
    return ((xy + 0.5) / spacing).astype(np.intp)


def _merge_cells(cells: Samples, is_gap: Array, spacing: int) -> tuple[Samples, float]:
    """Merge cells, least of all beside the gaps. Also return the size of the cells there."""
    max_count = np.clip(8 * spacing * math.sqrt(is_gap.sum()), *_CELL_COUNT_LIMITS)
    nodes = _find_nodes(cells.xy, spacing)
    distances = ndimage.distance_transform_edt(~is_gap)[nodes[:, 1], nodes[:, 0]] * spacing
    merged, size = cells, float(spacing)
    while len(merged.xy) > max_count:
        levels = np.log2((distances - _DISTANCES[0]).clip(min=0) / (2 * size) + 1).astype(int)
        keys = _find_nodes(cells.xy, size * 2.0 ** levels[:, None]) @ [1j, 1] + levels / 64
        merged = average_groups(cells, keys)
        size *= 1.2 if len(merged.xy) > max_count else 1
    return merged, size


def _evaluate_nodes(
    functions: Sequence[Callable[[Array], Array]], weights: Array, spacing: int
) -> Array:
    """Evaluate at the nodes that interpolation reads where `weights` is positive; 0 elsewhere."""
    rows, columns = np.nonzero(ndimage.maximum_filter(weights.any(axis=2), 2 * CUBIC.radius + 1))
    xy = (np.column_stack([columns, rows]) + 0.5) * spacing - 0.5
    values = np.hstack([function(xy) for function in functions])
    nodes = np.zeros((*weights.shape[:2], values.shape[1]))
    nodes[rows, columns] = values
    return nodes
