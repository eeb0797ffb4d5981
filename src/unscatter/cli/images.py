"""The commands from an image to an image."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from unscatter.api.cross_validation import check_image, format_check
from unscatter.api.dask_inputs import reject_dask_option
from unscatter.api.image_calls import fill_image, upscale_image
from unscatter.api.options import FitOptions, ImageOptions, reject_combination
from unscatter.api.results import ReconstructionResult
from unscatter.api.stacks import ImageArguments
from unscatter.cli.guides import read_image_guide
from unscatter.cli.input_image import InputImage
from unscatter.cli.outputs import (
    CommandResult,
    ImageWriter,
    OutputPaths,
    describe_outliers,
    list_settings,
)
from unscatter.cli.stacks import fill_stack
from unscatter.cli.storage import Storage, open_storage
from unscatter.core.arrays import Array
from unscatter.core.masks import Masks
from unscatter.io.flux import get_per_pixel_exponent, match_local_means
from unscatter.io.images import read_raster
from unscatter.io.lazy_arrays import is_lazy
from unscatter.io.masks import read_frame_masks, read_points, read_region
from unscatter.io.missing_data import decode_missing, encode_missing
from unscatter.io.raster import Raster
from unscatter.io.results import get_labels


class MaskPaths(NamedTuple):
    missing: Path | None = None
    known: Path | None = None
    bad_pixels: Path | None = None
    region: str | None = None  # a name or a path


def fill_file(
    source: InputImage,
    paths: MaskPaths,
    outputs: OutputPaths,
    options: ImageOptions,
    scheduler: str | None,
) -> str:
    inputs = [source.path, source.guide, *paths[:3], Path(paths.region or "")]
    if source.stack_axis:
        others = {"--error": outputs.error, "--report": outputs.report, "--guide": source.guide}
        unsupported = {name: path is not None for name, path in others.items()}
        reject_combination(source.stack_axis.option_name, unsupported)
    scheduler = scheduler or source.choose_scheduler(outputs.image, options)
    with open_storage(scheduler, outputs, inputs, options.model.method) as storage:
        raster, notes = _read_input(storage, source, options)
        _check_outputs(storage, outputs, raster)
        if not (paths.missing or paths.known or paths.bad_pixels):
            _require_missing_pixels(source, raster, options)
        coverage = replace(options.coverage, region=read_region(paths.region, raster.georeference))
        image, options = _prepare_arguments(source, raster, replace(options, coverage=coverage))
        filled = _fill_raster(storage, source, raster, image, paths, options)
        notes += describe_outliers(options.cleaning, filled)
        result = _make_result(source, raster, options, filled)
        result = replace(result, settings=result.settings | paths._asdict())
        return "\n".join([*notes, outputs.write(storage, result)])


def upscale_file(
    source: InputImage, outputs: OutputPaths, options: ImageOptions, scheduler: str | None
) -> str:
    scheduler = scheduler or source.choose_scheduler(outputs.image, options)
    with open_storage(
        scheduler, outputs, [source.path, source.guide], options.model.method
    ) as storage:
        raster, notes = _read_input(storage, source, options)
        _check_outputs(storage, outputs, raster)
        image, options = _prepare_arguments(source, raster, options)
        upscaled = upscale_image(image, options)
        notes += describe_outliers(options.cleaning, upscaled)
        result = _make_result(source, raster, options, upscaled)
        return "\n".join([*notes, outputs.write(storage, result)])


def check_image_file(
    source: InputImage, options: FitOptions, methods: Sequence[str] | None, seed: int
) -> str:
    """Cross-validate `methods` on an image's known pixels, and return the message for the user."""
    raster, notes = source.apply_options(read_raster(source.path, source.dataset))
    reject_combination("check", {"categorical data": raster.is_categorical})
    image_options = ImageOptions(model=options.model, cleaning=options.cleaning)
    arguments = ImageArguments(raster.to_physical_values(), Masks(), image_options)
    result = check_image(arguments, methods, seed)
    return "\n".join([*notes, format_check(result, get_labels(raster)[2:])])


def _fill_raster(
    storage: Storage,
    source: InputImage,
    raster: Raster,
    image: Array,
    paths: MaskPaths,
    options: ImageOptions,
) -> ReconstructionResult:
    bad_pixels = read_points(paths.bad_pixels)
    if source.stack_axis:
        reject_dask_option(source.stack_axis.option_name, is_lazy(image))
        missing, known = (read_frame_masks(path, raster.georeference) for path in paths[:2])
        masks = Masks(missing, known, bad_pixels)
        return fill_stack(image, raster.dimensions, source.stack_axis, masks, options)
    missing, known = (storage.read_mask(path, raster.georeference) for path in paths[:2])
    return fill_image(image, Masks(missing, known, bad_pixels), options)


def _read_input(
    storage: Storage, source: InputImage, options: ImageOptions
) -> tuple[Raster, list[str]]:
    raster, notes = source.apply_options(storage.read_image(source.path, source.dataset))
    has_flux = any(map(get_per_pixel_exponent, raster.units)) and not raster.is_categorical
    if has_flux and options.scale != 1:  # fractions of a pixel's flux need floats
        raster = raster.unpack()
        raster = replace(raster, pixels=raster.to_float_pixels(), nodata=None, mask=None)
    return raster, notes


def _check_outputs(writer: ImageWriter, outputs: OutputPaths, raster: Raster) -> None:
    writer.check_image(outputs.image, raster)
    if outputs.error and raster.is_categorical:
        raise ValueError("classes have no error map; omit --error, or add --no-categorical")


def _prepare_arguments(
    source: InputImage, raster: Raster, options: ImageOptions
) -> tuple[Array, ImageOptions]:
    image, nodata = decode_missing(raster)
    output = replace(options.output, nodata=nodata, alpha=raster.has_alpha)
    reject_dask_option("--guide", source.guide is not None and is_lazy(image))
    guide = read_image_guide(source.guide, raster) if source.guide else None
    return image, replace(options, output=output, categorical=raster.is_categorical, guide=guide)


def _make_result(
    source: InputImage, raster: Raster, options: ImageOptions, result: ReconstructionResult
) -> CommandResult:
    settings = {"dataset": source.dataset, **list_settings(options), "nodata": raster.nodata}
    settings["guide"] = source.guide
    factors = raster.compute_flux_factors(result.image.shape[:2])
    image = result.image
    # The correction would restore noise, outliers and line offsets, or exceed the limits.
    alters_values = options.model.noise or options.cleaning.is_enabled or options.output.limits
    if factors is not None and not (alters_values or is_lazy(image)):
        known = np.atleast_3d(raster.to_float_pixels())
        image = match_local_means(known, np.atleast_3d(image)).reshape(image.shape)
    return CommandResult(
        source.path,
        encode_missing(raster, image),
        result,
        options.model.method,
        settings,
        1 if factors is None else factors,
    )


def _require_missing_pixels(source: InputImage, raster: Raster, options: ImageOptions) -> None:
    """Raise if filling an image without a mask would change nothing."""
    pixels = raster.pixels
    has_markers = raster.nodata is not None or raster.mask is not None
    if has_markers or options.model.noise or options.cleaning.is_enabled or options.scale != 1:
        return
    if pixels.dtype.kind != "f" or (not is_lazy(pixels) and np.isfinite(pixels).all()):
        raise ValueError(
            f"nothing marks a pixel of {source.path} as missing; "
            f"give --missing, --known, --bad-pixels or --nodata"
        )
