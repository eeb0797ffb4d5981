"""The plan of a reconstruction by the default network, which memory and Dask both execute.

An executor calls `reduce_tile` for every tile, passes the results to `compute_coarse_bases`, and
then calls `predict_tile` for every tile. The calls for different tiles are independent.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar, cast

import numpy as np

from unscatter.core.arrays import Array
from unscatter.core.grid import Grid
from unscatter.core.samples import Samples, SampleSource
from unscatter.core.surface import ReconstructionSpec
from unscatter.core.tiling import Tile
from unscatter.models import inference
from unscatter.models.backend import Backend
from unscatter.reconstruction.corrections import balance_weights
from unscatter.reconstruction.execution import get_execution_config
from unscatter.reconstruction.pipeline import TransformPipeline
from unscatter.reconstruction.pipeline_fitting import fit_pipeline
from unscatter.reconstruction.transform import Estimate
from unscatter.reconstruction.working_grid import choose_working_grid, map_samples_to_grid

Source = TypeVar("Source", bound=SampleSource)

_MIN_DENSE_TILING_DENSITY = 0.18  # samples per pixel


@dataclass(frozen=True)
class ReconstructionPlan:
    """The `samples` of a tile are those of its padded window, in that window's pixels."""

    backend: Backend
    grid: Grid  # the working grid, in the pixels of the requested one
    pipeline: TransformPipeline
    tiles: Sequence[Tile]

    def reduce_tile(self, tile: Tile, samples: Samples) -> Array:
        inputs = self.pipeline.transform(samples, tile.shape, tile.origin)
        return inference.reduce_tile(self.backend, inputs, tile)

    def compute_coarse_bases(self, sums: Sequence[Array]) -> list[Array]:
        return inference.compute_coarse_bases(self.backend, self.tiles, sums)

    def predict_tile(
        self, tile: Tile, coarse_base: Array, samples: Samples, *, with_errors: bool = False
    ) -> Estimate:
        """Return the estimate for the tile's core window, in the user's units."""
        inputs = self.pipeline.transform(samples, tile.shape, tile.origin)
        layers = inference.predict_tile(self.backend, inputs, coarse_base, with_errors=with_errors)
        return self.decode_tile(tile, Estimate(*np.split(layers, 1 + with_errors)), samples)

    def decode_tile(self, tile: Tile, estimate: Estimate, samples: Samples) -> Estimate:
        """Convert the network's output for a padded window, and crop it to the core window."""
        estimate = self.pipeline.inverse_transform(estimate, tile.origin)
        self.pipeline.apply_corrections(np.moveaxis(estimate.values, 0, 2), samples, tile.origin)
        return Estimate(*(planes[:, *tile.crop_slices] for planes in estimate.get_arrays()))


def plan_reconstruction(
    backend: Backend, source: Source, footprint: float, spec: ReconstructionSpec
) -> tuple[ReconstructionPlan, Source]:
    """Return the plan, and the samples on its working grid."""
    grid = choose_working_grid(source, footprint, spec)
    source = cast(Source, source.map(partial(_prepare_samples, grid, spec)))
    pipeline = fit_pipeline(source, replace(spec, shape=grid.shape), backend, math.prod(spec.shape))
    is_dense = pipeline.density >= _MIN_DENSE_TILING_DENSITY and pipeline.gaps is None
    tiles = inference.plan_tiles(grid.shape, get_execution_config().tile_size, is_dense=is_dense)
    return ReconstructionPlan(backend, grid, pipeline, tiles), source


def _prepare_samples(grid: Grid, spec: ReconstructionSpec, samples: Samples) -> Samples:
    samples = map_samples_to_grid(grid, samples)
    has_noise = samples.noise or spec.estimates_noise
    return samples if has_noise else balance_weights(grid.shape, samples)
