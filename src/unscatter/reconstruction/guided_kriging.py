"""Local kriging whose covariance depends on the features of a guide image.

The pixels of a block share their nearest samples, so a block needs one small linear solve.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial import KDTree

from unscatter.core.arrays import Array
from unscatter.core.samples import Samples
from unscatter.core.threads import map_in_threads

_NEIGHBOURS_PER_SPACING = 12  # a dense set has many blocks, so its systems must be small
_NEIGHBOUR_COUNT_LIMITS = 16, 48
_GAP_NEIGHBOUR_FRACTION = 0.625  # of the neighbour count, from each of two sets
_THINNING_CELL_SIZE = 0.5  # relative to the gap size
_BLOCK_SAMPLE_FRACTION = 0.18  # of a block's neighbours that lie inside it
_BLOCK_SIZE_LIMITS = 4, 48  # pixels
_BATCH_SIZE = 1 << 13  # pixels
_MEAN_VARIANCE = 10.0  # of a neighbourhood's unknown constant
_MIN_NUGGET = 1e-4


@dataclass(frozen=True)
class Covariance:
    """An exponential covariance of the features, plus a linear one of the guide's components."""

    weights: tuple[float, ...] = (0.012, 0, 0, 0, 0, 0)  # of each group of `compute_features`
    slope_variance: float = 0
    nugget: float = 0

    def compute_matrix(self, first: Array, second: Array) -> Array:
        """Return the (B, M, N) covariances of centred (B, M, F) and (B, N, F) features."""
        count = first.shape[2] // 4 - 1
        metric = np.square(np.repeat(self.weights, [2, 2, *[count] * 4]), dtype=np.float32)
        matrix = first @ np.ascontiguousarray((second * (-2 * metric)).mT)
        matrix += (np.square(first) @ metric)[:, :, None]
        matrix += (np.square(second) @ metric)[:, None]
        np.sqrt(np.abs(matrix, out=matrix), out=matrix)
        np.exp(np.negative(matrix, out=matrix), out=matrix)
        if self.slope_variance:
            components = slice(4, 4 + count)
            scaled = second[..., components].mT * np.float32(self.slope_variance)
            matrix += (
                first[..., components] * scaled if count == 1 else first[..., components] @ scaled
            )
        return matrix


@dataclass(frozen=True)
class Neighbourhoods:
    """B groups of M queries, each group with its K nearest samples."""

    query_features: Array  # (B, M, F)
    features: Array  # (B, K, F)
    values: Array  # (B, K, C)
    weights: Array  # (B, K)

    def predict_values(self, covariance: Covariance) -> Array:
        """Return the (B, M, C) values at the queries."""
        matrix = covariance.compute_matrix(self.features, self.features).astype(float)
        diagonal = np.einsum("bkk->bk", matrix)
        diagonal += _MIN_NUGGET * diagonal + covariance.nugget / self.weights
        means = self.values.mean(axis=1, keepdims=True)
        coefficients = np.linalg.solve(matrix + _MEAN_VARIANCE, self.values - means)
        means += _MEAN_VARIANCE * coefficients.sum(axis=1, keepdims=True)
        cross = covariance.compute_matrix(self.query_features, self.features)
        return means + cross @ coefficients.astype(np.float32)


class GuidedKriging:
    """Samples with values of order 1 and (N, F) `features`, about `spacing` pixels apart."""

    def __init__(
        self,
        samples: Samples,
        features: Array,
        spacing: float,
        gap_size: float,
        pixel_aspect_ratio: float,
    ) -> None:
        self._features, self._values = features, np.ascontiguousarray(samples.values)
        self._weights = np.ones(len(features)) if samples.weights is None else samples.weights
        self._position_scale = np.array([1, pixel_aspect_ratio])
        points = samples.xy * self._position_scale
        subsets = [np.arange(len(points))]
        if gap_size:  # the nearest samples lie on one side of a gap; a thinned set surrounds it
            cells = points // (_THINNING_CELL_SIZE * gap_size)
            subsets.append(np.unique(cells @ [1j, 1], return_index=True)[1])
        self._trees = [(KDTree(points[subset], balanced_tree=False), subset) for subset in subsets]
        self._neighbour_count = np.clip(_NEIGHBOURS_PER_SPACING * spacing, *_NEIGHBOUR_COUNT_LIMITS)
        block_size = spacing * np.sqrt(_BLOCK_SAMPLE_FRACTION * self._neighbour_count)
        self._block_size = int(np.clip(round(block_size), *_BLOCK_SIZE_LIMITS))

    def find_neighbourhoods(self, xy: Array, features: Array) -> Neighbourhoods:
        """Return a neighbourhood of the minimum size for each of (N, 2) positions."""
        return self._gather_samples(xy, features[:, None], _NEIGHBOUR_COUNT_LIMITS[0])

    def render_image(self, features: Array, covariance: Covariance, is_needed: Array) -> Array:
        """Return the (H, W, C) values at (H, W, F) features, where the (H, W) mask `is_needed`."""
        size, margin = self._block_size, self._block_size // 6
        width = size + 2 * margin
        padding = [(margin, margin + -length % size) for length in is_needed.shape]
        windows, needed_windows = (
            sliding_window_view(array, (width, width), (0, 1))[::size, ::size]
            for array in (np.pad(features, [*padding, (0, 0)], "edge"), np.pad(is_needed, padding))
        )
        blocks = np.argwhere(needed_windows.any(axis=(2, 3)))
        results = np.zeros((*windows.shape[:2], width**2, self._values.shape[1]), np.float32)

        def render_batch(batch: Array) -> None:
            queries = np.moveaxis(windows, 2, 4)[*batch.T].reshape(len(batch), width**2, -1)
            centres = (batch[:, ::-1] + 0.5) * size - 0.5
            neighbourhoods = self._gather_samples(centres, queries, self._neighbour_count)
            results[*batch.T] = neighbourhoods.predict_values(covariance)

        step = _BATCH_SIZE // size**2
        map_in_threads(render_batch, [blocks[i : i + step] for i in range(0, len(blocks), step)])
        image = _blend_windows(results.reshape(*results.shape[:2], width, width, -1), size)
        return image[margin:, margin:][: is_needed.shape[0], : is_needed.shape[1]]

    def _gather_samples(self, xy: Array, query_features: Array, count: float) -> Neighbourhoods:
        centres = xy * self._position_scale
        count = round(count * (1 if len(self._trees) == 1 else _GAP_NEIGHBOUR_FRACTION))
        indices = np.hstack(
            [
                subset[tree.query(centres, range(1, min(count, tree.n) + 1))[1]]
                for tree, subset in self._trees
            ]
        )
        features = self._features.take(indices, axis=0)
        means = np.full((1, indices.shape[1]), 1 / indices.shape[1], np.float32) @ features
        values = self._values.take(indices, axis=0)
        return Neighbourhoods(
            query_features - means, features - means, values, self._weights[indices]
        )


def _blend_windows(windows: Array, stride: int) -> Array:
    """Sum (rows, columns, S, S, C) windows that are `stride` apart, cross-fading their overlaps."""
    row_count, column_count, width, _, channel_count = windows.shape
    ramp = (np.arange(width) + 1) / (width - stride + 1)
    taper = np.minimum(np.minimum(ramp, ramp[::-1]), 1)
    tapers = np.tile(taper, (row_count, 1)), np.tile(taper, (column_count, 1))
    for axis_tapers in tapers:  # the outermost windows have no neighbour to fade into
        axis_tapers[0, : width - stride] = axis_tapers[-1, stride:] = 1
    windows = windows.transpose(0, 2, 1, 3, 4) * np.multiply.outer(*tapers)[..., None]
    image = np.zeros((row_count + 1, stride, column_count + 1, stride, channel_count))
    for row, column in itertools.product((0, 1), repeat=2):
        part = windows[:, row * stride :, :, column * stride :][:, :stride, :, :stride]
        image[row:, : part.shape[1], column:, : part.shape[3]][:row_count, :, :column_count] += part
    return image.reshape((row_count + 1) * stride, -1, channel_count)
