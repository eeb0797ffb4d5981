"""The internal calls for Dask arrays and columns. Dask is imported only when they are passed."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from unscatter.api.containers import ImageContainer, ValuesContainer
from unscatter.api.options import FitOptions, ImageOptions
from unscatter.api.results import ReconstructionResult
from unscatter.api.sample_fit import make_spec
from unscatter.core.arrays import Array
from unscatter.core.conversion import check_real_dtype
from unscatter.core.grid import Grid
from unscatter.core.grid_selection import choose_grid
from unscatter.core.masks import Masks, check_mask_shape, find_missing
from unscatter.core.surface import get_noise_level
from unscatter.core.validation import check_chunked_image_size, compute_scaled_shape
from unscatter.methods import METHODS, Method, get_method_spec


def reject_dask_option(name: str, is_set: bool) -> None:
    if is_set:
        raise ValueError(
            f"{name} cannot be used on data larger than memory; omit it, or work in memory"
        )


def reconstruct_dask(
    xy: Any, values: Any, weights: Any, options: FitOptions, channel_axis: int
) -> ReconstructionResult:
    from unscatter.chunked import learned, samples

    reject_dask_option("weights", weights is not None)
    method = _check_supported(options)
    if options.grid.shape is None and options.grid.spacing is None:
        raise ValueError("a table larger than memory needs the image's size or spacing; pass one")
    xy, values = map(_as_dask_array, samples.align_columns(xy, values), ("xy", "values"))
    container = ValuesContainer.from_values(None, values, xy.shape, channel_axis)
    table, output = container.to_table(values), options.output.with_defaults(container.result_dtype)
    source = samples.make_sample_source(xy, table)
    bounds = samples.compute_bounding_positions(source, options.grid.is_geographic)
    grid, ratio = choose_grid(bounds, options.grid, check_chunked_image_size)
    check_chunked_image_size((*grid.shape, table.shape[1]))
    spec = make_spec(grid, ratio, options.model)
    footprint = options.model.footprint / abs(grid.step[0])
    source = samples.map_source_to_grid(
        source, grid, footprint, get_noise_level(options.model.noise)
    )
    blocks = learned.reconstruct_chunked(source, footprint, spec, method, output)
    image = container.wrap_result(blocks.to_dask_array(table.shape[1], output.dtype))
    return ReconstructionResult(image, grid, ratio)


def fill_dask(
    image: Any, masks: Masks, options: ImageOptions, channel_axis: int | None, keep_missing: bool
) -> ReconstructionResult:
    from unscatter.chunked.images import DaskImageReconstructor

    model = options.model
    method = _check_supported(options)
    reject_dask_option("bad_pixels", masks.bad_pixels is not None)
    reject_dask_option("categorical", options.categorical)
    reject_dask_option("wrap", options.wrap)
    reject_dask_option("alpha", options.output.alpha)
    reject_dask_option(f"scale {options.scale}, which is below 1,", options.scale < 1)
    container = ImageContainer.from_array(None, _as_dask_array(image, "image"), channel_axis)
    pixels: Any = container.pixels
    pixels = pixels.rechunk({2: -1})
    shape = compute_scaled_shape(pixels.shape, options.scale, check_chunked_image_size)
    output = options.output.with_defaults(pixels.dtype)
    result_dtype = output.dtype
    if pixels.dtype == bool:  # the cast to bool selects a class
        output = replace(output, dtype=pixels.dtype)
    is_missing = _find_missing(pixels, output.nodata, masks)
    reconstructor = DaskImageReconstructor(method, model.channels, model.noise, output)
    blocks = reconstructor(pixels, is_missing, shape)
    if keep_missing:
        blocks = reconstructor.restore_missing(blocks, pixels, is_missing)
    result = container.wrap_result(
        blocks.to_dask_array(pixels.shape[2], output.dtype).astype(result_dtype)
    )
    return ReconstructionResult(result, Grid.from_shape(pixels.shape[:2]).resize(shape))


def _check_supported(options: FitOptions | ImageOptions) -> Method:
    """Reject what Dask cannot run, and return the method in a form that workers can load."""
    model, coverage = options.model, options.coverage
    for name in options.cleaning.list_enabled_names():
        reject_dask_option(name, True)
    reject_dask_option("an array of noise", model.noise_levels is not None)
    reject_dask_option("guide", options.guide is not None)
    reject_dask_option("max_distance", coverage.max_distance is not None)
    reject_dask_option("region", coverage.region is not None)
    method = model.method
    reject_dask_option(f"method {str(method)!r}", not get_method_spec(method).supports_dask)
    return method if method in METHODS else Path(str(method)).absolute()


def _as_dask_array(data: Any, name: str) -> Any:
    import dask.array as da

    array = data.to_dask_array() if hasattr(data, "to_dask_array") else da.asarray(data)
    check_real_dtype(array.dtype, name)
    return array


def _find_missing(pixels: Any, nodata: float | None, masks: Masks) -> Any:
    import dask.array as da

    def split_mask(mask: Any, name: str) -> Any:
        if mask is None:
            return None
        mask = _as_dask_array(mask, name)
        check_mask_shape(mask.shape, pixels.shape[:2], name)
        return mask.rechunk(pixels.chunks[:2])[..., None]

    layers = split_mask(masks.missing, "missing"), split_mask(masks.known, "known")
    find = partial(_find_missing_in_block, nodata)
    return da.map_blocks(find, pixels, *layers, meta=np.empty((0, 0, 0), bool))


def _find_missing_in_block(nodata: float | None, pixels: Array, *layers: Array | None) -> Array:
    masks = Masks(*(None if layer is None else layer[..., 0] for layer in layers))
    return find_missing(np.asarray(pixels), nodata, masks) | np.ma.getmask(pixels)
