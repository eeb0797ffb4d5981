"""Finer grids for clusters of samples that the working grid does not resolve.

They serve queries below the pixel size, and each is computed on the first query that reaches it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from unscatter.core.arrays import Array
from unscatter.core.grid import Grid
from unscatter.core.samples import Samples
from unscatter.core.surface import (
    ReconstructionRequest,
    Reconstructor,
    Surface,
)
from unscatter.reconstruction.execution import LazyAttribute
from unscatter.reconstruction.pixel_surface import PixelSurface

_MIN_WINDOW_COUNT = 14  # samples in 3 x 3 pixels
_MIN_CLUSTER_COUNT = 20
_NESTED_DENSITY = 0.25  # samples per pixel
_MIN_REFINEMENT = 1.5
_BLEND_WIDTH = 3  # pixels of the nested grid
_MAX_STATISTICS_SAMPLES = 2000
_MIN_CORRELATION = 0.3  # of neighbours' residuals; below it they are noise, and not detail
_MIN_RESIDUAL = 1e-3  # of the values' deviation


@dataclass
class _Cluster:
    """`grid`, `mask` and the queries are in the pixels of the parent's working grid."""

    reconstructor: Reconstructor
    request: ReconstructionRequest  # in the pixels of `grid`
    grid: Grid
    mask: Array  # the cluster's pixels
    origin: Array  # the (x, y) of the mask's first pixel

    @LazyAttribute
    def _surface(self) -> Surface:
        return self.reconstructor(self.request)

    def blend_into(self, values: Array, xy: Array) -> None:
        pixels = self.grid.to_pixels(xy)
        outside = np.maximum(-pixels, pixels + 1 - self.grid.shape[::-1]).max(axis=1)
        weights = (1 - outside / _BLEND_WIDTH).clip(0, 1)
        weights *= ndimage.map_coordinates(self.mask * 1.0, (xy - self.origin).T[::-1], order=1)
        if len(indices := np.flatnonzero(weights)):
            nested = self._surface.evaluate_points(pixels[indices])
            values[indices] += weights[indices, None] * (nested - values[indices])


class NestedSurface(Surface):
    """Blends `base` with a reconstruction of each cluster that `image` does not resolve.

    The request's samples are in the pixels of `image`. Where `base` and the clusters pass through
    the samples, so does the blend.
    """

    def __init__(
        self,
        base: Surface,
        image: PixelSurface,
        reconstructor: Reconstructor,
        request: ReconstructionRequest,
    ) -> None:
        self._base, self._image, self._grid = base, image, image.grid
        self._reconstructor, self._spec, self._samples = (
            reconstructor,
            request.spec,
            request.samples,
        )
        self.channel_count = base.channel_count

    def evaluate_points(self, xy: Array) -> Array:
        values = self._base.evaluate_points(xy)
        if self._clusters:
            pixels = self._grid.to_pixels(xy)
            order = np.argsort(pixels[:, 1])
            rows = pixels[order, 1]
            for cluster in self._clusters:
                start, stop = rows.searchsorted(
                    cluster.origin[1] + np.array([0, len(cluster.mask)])
                )
                part = values[order[start:stop]]
                cluster.blend_into(part, pixels[order[start:stop]])
                values[order[start:stop]] = part
        return values

    def evaluate_grid(self, x: Array, y: Array, *, copy: bool = True) -> Array:
        is_finer = any((np.abs(np.diff(axis[:2])) < 1 - 1e-6).any() for axis in (x, y))
        if is_finer and self._clusters:
            return super().evaluate_grid(x, y)
        return self._base.evaluate_grid(x, y, copy=copy)

    @LazyAttribute
    def _clusters(self) -> list[_Cluster]:
        return list(self._generate_clusters())

    def _generate_clusters(self) -> Iterator[_Cluster]:
        height, width = self._grid.shape
        columns, rows = (self._samples.xy.T + 0.5).astype(np.intp)
        counts = np.bincount(rows * width + columns, minlength=height * width)
        if counts.max() * 9 < _MIN_WINDOW_COUNT:
            return
        counts = ndimage.uniform_filter(9.0 * counts.reshape(height, width), 3, mode="constant")
        # A cluster that is attached to long tracks is isolated only by a higher threshold.
        threshold = _MIN_WINDOW_COUNT - 0.5
        while (is_crowded := counts > threshold).any():
            labels = ndimage.label(ndimage.maximum_filter(is_crowded, 3))[0]
            for label, window in enumerate(ndimage.find_objects(labels), 1):
                mask = labels[window] == label
                origin = np.array([window[1].start, window[0].start])
                if cluster := self._make_cluster(np.pad(mask, 1), origin - 1):
                    counts[window][mask] = 0
                    yield cluster
            threshold *= 4

    def _make_cluster(self, mask: Array, origin: Array) -> _Cluster | None:
        samples = self._samples.crop_to_window(origin, (mask.shape[0], mask.shape[1]))
        columns, rows = np.rint(samples.xy.T).clip(0, np.c_[mask.shape[::-1]].T - 1).astype(np.intp)
        samples = replace(samples, xy=samples.xy + origin)
        members = samples[np.flatnonzero(mask[rows, columns])].merge_duplicates()
        if len(members.xy) < _MIN_CLUSTER_COUNT:
            return None
        low, size = members.xy.min(axis=0), np.ptp(members.xy, axis=0)
        pixel_count = len(members.xy) / _NESTED_DENSITY
        step = max(math.sqrt(size.prod() / pixel_count), size.max() / pixel_count)
        step = max(step, samples.footprint)  # the samples hold no finer detail
        if not 1e-9 < step < 1 / _MIN_REFINEMENT or not self._has_unresolved_detail(members):
            return None
        width, height = np.ceil(size / step).astype(int) + 1
        (left, top), (right, bottom) = (
            low - step / 2,
            low + step * (np.array([width, height]) - 0.5),
        )
        grid = Grid((int(height), int(width)), (left, right, bottom, top))
        samples = replace(
            samples, xy=grid.to_pixels(samples.xy), footprint=samples.footprint / step
        )
        spec = replace(self._spec, shape=grid.shape, pixel_aspect_ratio=1)
        return _Cluster(
            self._reconstructor, ReconstructionRequest(spec, samples), grid, mask, origin
        )

    def _has_unresolved_detail(self, samples: Samples) -> bool:
        indices = np.arange(0, len(samples.xy), len(samples.xy) // _MAX_STATISTICS_SAMPLES + 1)
        tree = KDTree(samples.xy, balanced_tree=False, compact_nodes=False)
        pairs = samples[tree.query(samples.xy[indices], 2)[1].T.ravel()]
        scale = np.maximum(np.ptp(pairs.values / 2.0, axis=0), np.finfo(float).tiny)
        residuals = self._image.compute_residuals(pairs) / scale
        first, second = np.split(residuals.clip(-1e6, 1e6), 2)
        variance = np.mean(first**2 + second**2, axis=0) / 2
        is_correlated = np.mean(first * second, axis=0) > _MIN_CORRELATION * variance
        return bool((is_correlated & (variance > _MIN_RESIDUAL**2)).any())
