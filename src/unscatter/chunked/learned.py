"""Execution of a reconstruction plan as Dask tasks."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import dask
import numpy as np
from dask.delayed import Delayed, delayed

from unscatter.chunked.arrays import BlockGrid, compute_covering_slice
from unscatter.chunked.samples import DaskSampleSource
from unscatter.core.arrays import Array
from unscatter.core.grid import Grid
from unscatter.core.masks import OutputOptions
from unscatter.core.samples import Samples
from unscatter.core.surface import ReconstructionSpec
from unscatter.core.tiling import Tile, Window
from unscatter.methods import Method, load_backend
from unscatter.reconstruction.channels import group_channels_by_mask, select_valid_samples
from unscatter.reconstruction.exact_surface import MAX_BUMP_RADIUS, ExactSurface
from unscatter.reconstruction.pixel_surface import PixelSurface
from unscatter.reconstruction.plan import ReconstructionPlan, plan_reconstruction
from unscatter.sampling.resample import CUBIC


class _WorkingImage(NamedTuple):
    blocks: BlockGrid
    grid: Grid
    bounds: Array
    tile_samples: list[tuple[Tile, Delayed]]  # empty unless the result needs `ExactSurface`

    def resample_window(self, window: Window) -> Delayed:
        """Return a window of the requested grid."""
        grid, (y, x) = self.grid, (np.arange(span.start, span.stop) for span in window)
        # A bump depends on its sample's neighbours, up to twice its radius away.
        margin = CUBIC.radius + 3 * MAX_BUMP_RADIUS * bool(self.tile_samples)
        covering = Window(
            compute_covering_slice(grid.y_to_rows(y), margin, grid.shape[0]),
            compute_covering_slice(grid.x_to_columns(x), margin, grid.shape[1]),
        )
        corners = np.add(covering.origin, [[0, 0], covering.shape[::-1]]) - 0.5
        (left, top), (right, bottom) = grid.from_pixels(corners)
        parts = [
            delayed(partial(_crop_samples, tile, overlap, covering))(samples)
            for tile, samples in self.tile_samples
            if min((overlap := tile.core_window.intersect(covering)).shape) > 0
        ]
        part_grid = Grid(covering.shape, (left, right, bottom, top))
        make_surface = partial(PixelSurface, grid=part_grid, bounds=self.bounds)
        surface = delayed(make_surface)(self.blocks.read_window(covering))
        return delayed(partial(_evaluate_window, x, y))(surface, parts)


def reconstruct_chunked(
    source: DaskSampleSource,
    footprint: float,
    spec: ReconstructionSpec,
    method: Method,
    output: OutputOptions,
) -> BlockGrid:
    """Return the image of `spec.shape`. Planning reads the samples a few times immediately."""
    groups, backend = group_channels_by_mask(source), load_backend(method)
    sources = (source.map(partial(select_valid_samples, group)) for group in groups)
    plans = [plan_reconstruction(backend, valid, footprint, spec) for valid in sources]
    images = [_execute_plan(plan, mapped) for plan, mapped in plans]
    merge = partial(_merge_channels, output, np.argsort(np.concatenate(groups)))

    def make_block(window: Window) -> Delayed:
        return delayed(merge)([image.resample_window(window) for image in images])

    return BlockGrid.from_function(make_block, spec.shape)


def _execute_plan(plan: ReconstructionPlan, source: DaskSampleSource) -> _WorkingImage:
    tiles, parts = plan.tiles, source.split_by_tile(plan.tiles, plan.grid.from_pixels)
    pairs = list(zip(tiles, parts, strict=True))
    # One graph node holds the plan, so that it is not serialized with every task.
    shared = delayed(plan, traverse=False)
    sums = dask.compute(*(delayed(partial(_reduce_tile, t))(shared, part) for t, part in pairs))
    blocks = [
        delayed(partial(_predict_tile, tile, coarse_base))(shared, part)
        for (tile, part), coarse_base in zip(pairs, plan.compute_coarse_bases(sums), strict=True)
    ]
    image = BlockGrid.from_windows([tile.core_window for tile in tiles], blocks)
    has_bumps = plan.pipeline.has_exact_samples and plan.pipeline.is_sparse
    return _WorkingImage(image, plan.grid, plan.pipeline.limits.bounds, pairs if has_bumps else [])


def _reduce_tile(tile: Tile, plan: ReconstructionPlan, samples: Samples) -> Array:
    return plan.reduce_tile(tile, samples)


def _predict_tile(tile: Tile, base: Array, plan: ReconstructionPlan, samples: Samples) -> Array:
    return np.moveaxis(plan.predict_tile(tile, base, samples).values, 0, 2)


def _crop_samples(tile: Tile, overlap: Window, window: Window, samples: Samples) -> Samples:
    """Return the tile's samples in `overlap`, in the pixels of `window`."""
    part = samples.crop_to_window(overlap.relative_to(tile.padded_window).origin, overlap.shape)
    return replace(part, xy=part.xy + overlap.relative_to(window).origin)


def _evaluate_window(x: Array, y: Array, pixels: PixelSurface, parts: list[Samples]) -> Array:
    surface = ExactSurface(pixels, Samples.concatenate(parts), is_sparse=True) if parts else pixels
    return surface.evaluate_grid(x, y, copy=False)


def _merge_channels(output: OutputOptions, order: Array, parts: list[Array]) -> Array:
    return output.cast_values(np.concatenate(parts, axis=2).take(order, axis=2))
