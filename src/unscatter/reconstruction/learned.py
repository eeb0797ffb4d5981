"""Reconstruction by the default network in memory, for samples in any units and on any grid."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from unscatter.core.arrays import Array
from unscatter.core.samples import InMemorySampleSource, Samples
from unscatter.core.surface import ReconstructionRequest, Surface
from unscatter.core.threads import map_in_threads
from unscatter.core.tiling import Tile
from unscatter.models.backend import Backend
from unscatter.models.inference import NetworkInputs, Runner, plan_tiles
from unscatter.reconstruction.calibration import FoldPrediction, fit_calibration
from unscatter.reconstruction.corrections import restore_exact_samples
from unscatter.reconstruction.exact_surface import ExactSurface
from unscatter.reconstruction.execution import LazyAttribute, limit_blas_threads
from unscatter.reconstruction.nested_surface import NestedSurface
from unscatter.reconstruction.pixel_surface import PixelSurface
from unscatter.reconstruction.plan import ReconstructionPlan, plan_reconstruction
from unscatter.reconstruction.transform import Estimate

Adapter = Callable[[Backend, NetworkInputs], Runner]


class LearnedSurface(Surface):
    """Runs the network on first use. `adapt` returns a runner that is tuned to the samples."""

    def __init__(
        self, backend: Backend, request: ReconstructionRequest, adapt: Adapter | None = None
    ) -> None:
        source, footprint = InMemorySampleSource(request.samples), request.samples.footprint
        with limit_blas_threads():
            self._plan, mapped = plan_reconstruction(backend, source, footprint, request.spec)
        self._samples = mapped.map_reduce(lambda part: part, Samples.concatenate)
        self._adapt, self._spec = adapt, request.spec
        self.channel_count = self._plan.pipeline.channel_count

    def evaluate_points(self, xy: Array) -> Array:
        return self._surface.evaluate_points(xy)

    def evaluate_grid(self, x: Array, y: Array, *, copy: bool = True) -> Array:
        return self._surface.evaluate_grid(x, y, copy=copy)

    def predict_error(self) -> Surface:
        return self._error_surface

    @LazyAttribute
    def _surface(self) -> Surface:
        plan, samples = self._plan, self._samples
        image = (
            self._predict_adapted(self._adapt) if self._adapt else execute_plan(plan, samples)[0]
        )
        pixels = PixelSurface(image, plan.grid, plan.pipeline.limits.bounds)
        base: Surface = pixels
        if plan.pipeline.has_exact_samples:
            base = ExactSurface(pixels, samples, is_sparse=plan.pipeline.is_sparse)
        request = ReconstructionRequest(self._spec, samples)
        return NestedSurface(base, pixels, partial(LearnedSurface, plan.backend), request)

    @LazyAttribute
    def _error_surface(self) -> Surface:
        pipeline, grid, samples = self._plan.pipeline, self._plan.grid, self._samples
        if (gaps := pipeline.gaps) is None:
            errors = self._predict_network_errors()
        else:
            weights = gaps.interpolate_nodes(gaps.error_weights, grid.shape)
            errors = weights * gaps.interpolate_nodes(pipeline.predict_gap_errors(gaps), grid.shape)
            if gaps.error_weights.min() < 1:
                errors += (1 - weights) * self._predict_network_errors()
        # Two standard deviations need not exceed the values' range.
        np.minimum(errors, np.ptp(samples.values / 2.0, axis=0), out=errors)
        if pipeline.has_exact_samples:
            restore_exact_samples(errors, replace(samples, values=np.zeros(samples.values.shape)))
        return PixelSurface(errors, grid)

    def _predict_network_errors(self) -> Array:
        plan, samples = self._plan, self._samples
        errors = execute_plan(plan, samples, with_errors=True)[1]
        noise = plan.pipeline.sample_noise
        fit_calibration(samples, plan.grid.shape, noise, self._predict_fold).apply_to(errors)
        return errors

    def _predict_fold(self, samples: Samples) -> FoldPrediction:
        pipeline = self._plan.pipeline.refit_models(samples, self._plan.grid.shape)
        plan = replace(self._plan, pipeline=pipeline)
        return FoldPrediction(*execute_plan(plan, samples, with_errors=True))

    def _predict_adapted(self, adapt: Adapter) -> Array:
        plan, samples, shape = self._plan, self._samples, self._plan.grid.shape
        run = adapt(plan.backend, plan.pipeline.remove_clipping().transform(samples, shape))
        layers = run(plan.pipeline.transform(samples, shape))
        (tile,) = plan_tiles(shape, max(shape))
        return np.dstack(list(plan.decode_tile(tile, Estimate(layers), samples).values))


def execute_plan(
    plan: ReconstructionPlan, samples: Samples, *, with_errors: bool = False
) -> list[Array]:
    """Return the (H, W, C) image on the working grid and, if `with_errors`, its errors."""
    shape = *plan.grid.shape, plan.pipeline.channel_count
    images = [np.empty(shape) for _ in range(1 + with_errors)]

    def crop_samples(tile: Tile) -> Samples:
        return samples.crop_to_window(tile.origin, tile.shape) if len(plan.tiles) > 1 else samples

    def write_tile(pair: tuple[Tile, Array]) -> None:
        tile, coarse_base = pair
        estimate = plan.predict_tile(tile, coarse_base, crop_samples(tile), with_errors=with_errors)
        for image, planes in zip(images, estimate.get_arrays(), strict=True):
            _write_planes(planes, image[tile.core_window])

    with limit_blas_threads():
        sums = map_in_threads(lambda tile: plan.reduce_tile(tile, crop_samples(tile)), plan.tiles)
        pairs = zip(plan.tiles, plan.compute_coarse_bases(sums), strict=True)
        map_in_threads(write_tile, pairs, "Reconstructing")
    return images


def _write_planes(planes: Array, image: Array) -> None:
    if len(planes) > 4:
        image[:] = np.moveaxis(planes, 0, 2)
    else:  # NumPy is slow along a short last axis
        np.stack(list(planes), axis=2, out=image)
