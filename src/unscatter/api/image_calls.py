"""Dispatch of a validated call on an image, a time series or a batch, in memory or on Dask."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from unscatter.api.dask_inputs import fill_dask, reject_dask_option
from unscatter.api.image_fit import ImageFit
from unscatter.api.options import ImageOptions, reject_combination
from unscatter.api.results import ReconstructionResult
from unscatter.api.stacks import ImageArguments, ImageStack, map_batch
from unscatter.core.conversion import is_dask_collection
from unscatter.core.grid import Grid
from unscatter.core.masks import Masks
from unscatter.methods import load_reconstructor, load_upscaler

_Call = Callable[[ImageArguments], ReconstructionResult]


def fill_image(
    image: Any,
    masks: Masks,
    options: ImageOptions,
    channel_axis: int | None = None,
    time_axis: int | None = None,
    batch_axis: int | None = None,
) -> ReconstructionResult:
    arguments = ImageArguments(image, masks, options, channel_axis, time_axis)
    fill = _fill_single_image if time_axis is None else _fill_time_series
    return fill(arguments) if batch_axis is None else _run_batch(fill, arguments, batch_axis)


def upscale_image(
    image: Any,
    options: ImageOptions,
    channel_axis: int | None = None,
    batch_axis: int | None = None,
) -> ReconstructionResult:
    arguments = ImageArguments(image, Masks(), options, channel_axis)
    if batch_axis is None:
        return _upscale_single_image(arguments)
    return _run_batch(_upscale_single_image, arguments, batch_axis)


def _fill_single_image(arguments: ImageArguments) -> ReconstructionResult:
    if is_dask_collection(arguments.image):
        return _run_on_dask(arguments, keep_missing=False)
    fit = ImageFit.from_arguments(arguments)
    return _make_result(fit.render(), fit)


def _upscale_single_image(arguments: ImageArguments) -> ReconstructionResult:
    if is_dask_collection(arguments.image):
        return _run_on_dask(arguments, keep_missing=True)
    fit, model = ImageFit.from_arguments(arguments, keep_missing=True), arguments.options.model
    upscaler = load_upscaler(model.method, model.channels) if fit.guide is None else None
    return _make_result(fit.render(upscaler), fit)


def _fill_time_series(arguments: ImageArguments) -> ReconstructionResult:
    from unscatter.reconstruction.time_series import fit_time_series

    reject_dask_option("time_axis", is_dask_collection(arguments.image))
    options, axis = arguments.options, arguments.time_axis
    stack = ImageStack.from_arguments(replace(arguments, time_axis=None), axis, "time_axis")
    unsupported = {
        "categorical data": options.categorical or stack.array.dtype == bool,
        "guide": options.guide is not None,
        "an array of noise": options.model.noise_levels is not None,
        "wrap": options.wrap,
        "alpha": options.output.alpha,
        "a scale below 1": options.scale < 1,
    }
    reject_combination("time_axis", unsupported)
    fits = [ImageFit.from_arguments(frame) for frame in stack.split()]
    requests = [fit.make_frame_request() for fit in fits]
    surfaces = fit_time_series(load_reconstructor(options.model.method), requests)
    results = [
        _make_result(replace(fit, pooled_surface=surface).render(), fit)
        for fit, surface in zip(fits, surfaces, strict=True)
    ]
    return _merge_results(stack, results)


def _run_batch(call: _Call, arguments: ImageArguments, axis: int) -> ReconstructionResult:
    stack = ImageStack.from_arguments(arguments, axis, "batch_axis")
    # Dropping each fit frees its surface.
    results = map_batch(lambda item: replace(call(item), fit=None), stack.split())
    return _merge_results(stack, results)


def _run_on_dask(arguments: ImageArguments, keep_missing: bool) -> ReconstructionResult:
    image, masks, options = arguments.image, arguments.masks, arguments.options
    return fill_dask(image, masks, options, arguments.channel_axis, keep_missing)


def _make_result(image: Any, fit: ImageFit) -> ReconstructionResult:
    grid = Grid.from_shape(fit.is_missing.shape[:2]).resize(fit.shape)
    return ReconstructionResult(image, grid, fit=fit, outlier_count=fit.outlier_count)


def _merge_results(stack: ImageStack, results: list[ReconstructionResult]) -> ReconstructionResult:
    image = stack.stack_results([result.image for result in results])
    outlier_count = sum(result.outlier_count for result in results)
    return ReconstructionResult(image, results[0].grid, outlier_count=outlier_count)
