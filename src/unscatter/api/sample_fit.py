"""Validation, grid selection and fitting of in-memory scattered samples."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unscatter.api.cleaning import clean_samples
from unscatter.api.containers import ValuesContainer
from unscatter.api.coverage import make_region_tests
from unscatter.api.guides import load_guide
from unscatter.api.noise import resolve_noise
from unscatter.api.options import FitOptions, ModelOptions, reject_combination
from unscatter.core.arrays import Array
from unscatter.core.conversion import as_float_array, as_numeric_array
from unscatter.core.grid import Grid
from unscatter.core.grid_selection import choose_grid
from unscatter.core.masks import OutputOptions
from unscatter.core.samples import Samples
from unscatter.core.surface import (
    ReconstructionRequest,
    ReconstructionSpec,
    Surface,
    get_noise_level,
)
from unscatter.core.units import get_unit
from unscatter.core.validation import check_image_size, check_table_size
from unscatter.methods import Method, get_method_spec, load_reconstructor
from unscatter.reconstruction.requests import fit_request

_MAX_NETWORK_PIXEL_RATIO = 1e4  # the working grid's length grows with this ratio
_MAX_BASELINE_PIXEL_RATIO = 1e100  # keeps squared distances finite
_MAX_WEIGHT_RATIO = 1e12  # larger ratios are indistinguishable in float32


@dataclass(frozen=True)
class SampleFit:
    """A fitted surface, with the request and the grid that it was fitted on."""

    request: ReconstructionRequest
    grid: Grid
    surface: Surface
    container: ValuesContainer
    output: OutputOptions
    outlier_mask: Array  # (N,), for the caller's rows
    is_used: Array  # (N,), the caller's rows that `request` holds
    method: Method
    position_unit: Any  # of a quantity

    def render(self, grid: Grid, *, copy: bool = True) -> Any:
        """Evaluate the surface on `grid`. With `copy=False` the result may share its memory."""
        return self.container.wrap_result(self.evaluate_grid(grid, copy=copy), grid)

    def evaluate_grid(self, grid: Grid, *, copy: bool = True) -> Array:
        """Like `render`, but return an (H, W, C) ndarray."""
        values = self.surface.evaluate_grid(*grid.map_centres_to(self.grid), copy=copy)
        return self.output.cast_values(values)

    def predict_error(self, grid: Grid | None = None) -> Array:
        centres = (grid or self.grid).map_centres_to(self.grid)
        return self.surface.predict_error().evaluate_grid(*centres).clip(min=0)

    def get_samples(self) -> tuple[ReconstructionRequest, Grid]:
        return self.request, self.grid


def fit_samples(
    xy: Any, values: Any, weights: Any, options: FitOptions, channel_axis: int = -1
) -> SampleFit:
    samples, container, is_used = load_samples(xy, values, weights, channel_axis)
    guide = load_guide(options.guide, 0 if channel_axis in (0, -2) else -1)
    if guide:
        options = replace(options, grid=guide.complete_grid_options(options.grid, samples.xy))
    request, grid, outlier_mask = build_request(samples, options, is_used)
    tests = options.coverage.is_restricted and make_region_tests(
        options.coverage, request.get_valid_positions(), grid, request.spec.pixel_aspect_ratio
    )
    model, guide_pixels = options.model, guide.align_to(grid) if guide else None
    reconstructor = load_reconstructor(model.method)
    surface = fit_request(reconstructor, request, guide_pixels, model.uses_channel_guides)
    if tests:
        from unscatter.reconstruction.regions import MaskedSurface

        surface = MaskedSurface(surface, tests)
    output = options.output.with_defaults(container.result_dtype)
    return SampleFit(
        request, grid, surface, container, output, outlier_mask, is_used, model.method, get_unit(xy)
    )


def load_samples(
    xy: Any, values: Any, weights: Any, channel_axis: int
) -> tuple[Samples, ValuesContainer, Array]:
    """Convert the arguments, and also return the mask of the rows that the samples hold.

    Rows with a non-finite position or zero weight are dropped.
    """
    positions, table = as_numeric_array(xy, "xy"), as_numeric_array(values, "values")
    container = ValuesContainer.from_values(values, table, positions.shape, channel_axis)
    check_table_size((len(positions), *container.channel_shape))
    samples = Samples(
        as_float_array(xy, "xy"),
        container.to_table(as_float_array(values, "values")),
        None if weights is None else _normalize_weights(weights, len(positions)),
    )
    is_valid = np.isfinite(samples.xy[:, 0]) & np.isfinite(samples.xy[:, 1])
    if samples.weights is not None:
        is_valid &= samples.weights > 0
    if not is_valid.any():
        raise ValueError(f"none of the {len(positions)} positions is finite; at least one must be")
    return samples if is_valid.all() else samples[np.flatnonzero(is_valid)], container, is_valid


def build_request(
    samples: Samples, options: FitOptions, is_used: Array
) -> tuple[ReconstructionRequest, Grid, Array]:
    """Choose the grid, and clean the samples in its pixels. Also return the outlier mask."""
    grid, ratio = choose_grid(samples.xy, options.grid)
    check_image_size((*grid.shape, samples.values.shape[1]))
    samples = replace(
        samples,
        xy=grid.to_pixels(samples.xy),
        footprint=options.model.footprint / abs(grid.step[0]),
        noise=get_noise_level(options.model.noise),
    )
    spec = make_spec(grid, ratio, options.model)
    if options.model.noise_levels is not None:
        samples, spec = _apply_noise_levels(samples, spec, options.model.noise_levels, is_used)
    samples, outlier_mask = clean_samples(samples, ratio, options.cleaning, is_used)
    return ReconstructionRequest(spec, samples), grid, outlier_mask


def make_spec(grid: Grid, pixel_aspect_ratio: float, model: ModelOptions) -> ReconstructionSpec:
    is_network = get_method_spec(model.method).model_path is not None
    limit = _MAX_NETWORK_PIXEL_RATIO if is_network else _MAX_BASELINE_PIXEL_RATIO
    if not 1 / limit <= pixel_aspect_ratio <= limit:
        raise ValueError(
            f"aspect makes a pixel {pixel_aspect_ratio:.3g} times as high as wide, but the ratio "
            f"must be from {1 / limit:g} to {limit:g}; change aspect or the grid"
        )
    return ReconstructionSpec(grid.shape, pixel_aspect_ratio, model.channels, model.noise == "auto")


def _apply_noise_levels(
    samples: Samples, spec: ReconstructionSpec, levels: Array, is_used: Array
) -> tuple[Samples, ReconstructionSpec]:
    is_known = np.zeros((len(is_used), samples.values.shape[1]), bool)
    is_known[is_used] = np.isfinite(samples.values)
    noise = resolve_noise(levels, is_known)
    if noise.weights is not None:
        reject_combination("noise for each sample", {"weights": samples.weights is not None})
        samples = replace(samples, weights=noise.weights[is_used])
    return replace(samples, noise=noise.level), replace(spec, channel_noise=noise.channel_levels)


def _normalize_weights(weights: Any, sample_count: int) -> Array:
    """Scale the weights to a median of 1. NaN becomes 0, which drops the sample."""
    array = np.nan_to_num(as_float_array(weights, "weights"), posinf=np.inf, neginf=-np.inf)
    if array.shape != (sample_count,):
        raise ValueError(
            f"weights has shape {array.shape}, but must have one for each sample: ({sample_count},)"
        )
    if not (array.min() >= 0 and 0 < array.max() < np.inf):
        raise ValueError(
            f"weights must be finite and non-negative with a positive maximum; "
            f"got min={array.min()}, max={array.max()}"
        )
    relative = array / np.median(array[array > 0])
    return np.where(array > 0, relative.clip(1 / _MAX_WEIGHT_RATIO, _MAX_WEIGHT_RATIO), 0)
