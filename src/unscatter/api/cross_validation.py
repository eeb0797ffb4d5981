"""Comparison of methods on held-out samples."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from unscatter.api.containers import is_data_array
from unscatter.api.image_fit import ImageFit
from unscatter.api.options import (
    CleaningOptions,
    FitOptions,
    ImageOptions,
    ModelOptions,
    reject_combination,
)
from unscatter.api.positions import join_positions
from unscatter.api.sample_fit import build_request, load_samples
from unscatter.api.stacks import ImageArguments
from unscatter.core.arrays import Array, Extent, Shape
from unscatter.core.grid import Grid
from unscatter.core.grid_selection import GridOptions, Spacing
from unscatter.core.masks import Masks, OutputOptions
from unscatter.core.progress import track_progress
from unscatter.core.samples import Samples
from unscatter.core.surface import Noise, ReconstructionRequest
from unscatter.core.units import convert_arguments
from unscatter.core.validation import check_count, make_argument_error
from unscatter.methods import BASELINES, Method, load_reconstructor
from unscatter.reconstruction.requests import fit_request

_CLASSICAL_METHODS = ("kriging", *BASELINES)
_MIN_HELD_OUT_COUNT = 2000
_MAX_SCORED_PER_FOLD = 20_000
_MAX_LISTED_CHANNELS = 8
_MAX_TABLE_WIDTH = 4  # a 2-D array with so few columns holds positions, and is no image


@dataclass(frozen=True)
class Check:
    """The result of `check`. Printing it shows a table and a verdict.

    Attributes
    ----------
    errors : dict
        Each method's RMS error by name: a float, or an array with one for each channel.
    left_out : int
        The number of held-out samples that were scored.
    stretch : float
        The width, in x units, of the blocks that were held out whole; 0 for single samples.

    Examples
    --------
    >>> print(unscatter.Check({"default": 0.5, "cubic": 0.75}, 200, 0))
    RMS error on 200 samples, left out singly:
    method   channel 0
    default  0.5
    cubic    0.75
    The lowest error is default's.
    """

    errors: dict[str, Any]
    left_out: int
    stretch: float

    @property
    def ranking(self) -> list[str]:
        """The methods by ascending error. Channels have equal weight, whatever their units."""
        table = np.array(list(self.errors.values())).reshape(len(self.errors), -1)
        maxima = np.nan_to_num(table.max(axis=0))
        scores = np.nansum(table / np.where(maxima, maxima, 1), axis=1)
        return [list(self.errors)[index] for index in np.argsort(scores, kind="stable")]

    @property
    def winner(self) -> str:
        """The method with the lowest error."""
        return self.ranking[0]

    @property
    def protocol(self) -> str:
        """A description of how the samples were held out."""
        split = f"in stretches {self.stretch:.3g} wide" if self.stretch else "singly"
        return f"RMS error on {self.left_out:,} samples, left out {split}"

    @property
    def verdict(self) -> str:
        """A sentence that names the winner."""
        if self.winner in _CLASSICAL_METHODS:
            return f"A classical method wins on these data: use {self.winner}."
        return f"The lowest error is {self.winner}'s."

    def __str__(self) -> str:
        return format_check(self)


def check(
    xy: ArrayLike,
    values: ArrayLike | None = None,
    shape: Shape | None = None,
    *,
    spacing: Spacing | None = None,
    extent: Extent | None = None,
    aspect: float | str | None = None,
    noise: Noise | ArrayLike | None = None,
    weights: ArrayLike | None = None,
    outliers: Literal["keep", "reject"] = "keep",
    line_ids: ArrayLike | None = None,
    missing: ArrayLike | None = None,
    known: ArrayLike | None = None,
    nodata: float | None = None,
    channels: str = "auto",
    channel_axis: int = -1,
    methods: Sequence[Method] | None = None,
    seed: int = 0,
) -> Check:
    """Measure each method's error on held-out samples.

    A tenth of the samples is held out at a time: in whole blocks where they lie along tracks, and
    otherwise singly. `check(image)`, without `values`, uses an image's known pixels as samples.

    Parameters
    ----------
    xy, values, shape, spacing, extent, aspect, noise, weights, channels, channel_axis
        As for `fit`. `noise` applies only to the methods that support it.
    outliers, line_ids : optional
        As for `fit`. The samples are cleaned once, before they are split.
    missing, known, nodata : optional
        The gaps of an image, as for `fill`.
    methods : sequence, optional
        The methods to compare; by default "default", the classical interpolators and, for up to
        eight channels, "kriging".
    seed : int, default 0
        The seed of the split.

    Returns
    -------
    result : Check
        The RMS errors, in the units of the values.

    Examples
    --------
    >>> xy = np.random.default_rng(0).random((300, 2))
    >>> unscatter.check(xy, np.sin(3 * xy[:, 0]), methods=["nearest", "linear"]).ranking
    ['linear', 'nearest']
    """
    noise, nodata = convert_arguments(xy if values is None else values, noise=noise, nodata=nodata)
    model = ModelOptions.from_arguments("default", channels, noise)
    cleaning = CleaningOptions(outliers, line_ids)
    if values is None:
        _reject_arguments(
            "an image",
            shape=shape,
            spacing=spacing,
            extent=extent,
            aspect=aspect,
            weights=weights,
            line_ids=line_ids,
        )
        axis = None if channel_axis == -1 and is_data_array(xy) else channel_axis
        output = OutputOptions(nodata=nodata)
        image_options = ImageOptions(model=model, output=output, cleaning=cleaning)
        arguments = ImageArguments(xy, Masks(missing, known), image_options, axis)
        return check_image(arguments, methods, seed)
    _reject_arguments("values", missing=missing, known=known, nodata=nodata)
    xy = join_positions(xy)
    spacing, extent = convert_arguments(xy, spacing=spacing, extent=extent)
    options = FitOptions(
        GridOptions(shape, spacing, extent, None, aspect), model, cleaning=cleaning
    )
    return check_samples(xy, values, weights, options, methods, seed, channel_axis)


def check_samples(
    xy: Any,
    values: Any,
    weights: Any,
    options: FitOptions,
    methods: Sequence[Method] | None,
    seed: int = 0,
    channel_axis: int = -1,
) -> Check:
    """Cross-validate in-memory samples with validated options."""
    samples, container, is_used = load_samples(xy, values, weights, channel_axis)
    request, grid, _ = build_request(samples, options, is_used)
    return _check_request(request, grid, methods, seed, bool(container.channel_shape))


def check_image(arguments: ImageArguments, methods: Sequence[Method] | None, seed: int) -> Check:
    """Cross-validate the known pixels of an in-memory image."""
    fit = ImageFit.from_arguments(arguments)
    has_channels, shape = fit.container.channel_axis is not None, fit.is_missing.shape[:2]
    if isinstance(arguments.image, tuple) or (shape[1] <= _MAX_TABLE_WIDTH and not has_channels):
        raise ValueError("got positions but no values; pass both, or only an image")
    return _check_request(*fit.get_samples(), methods, seed, has_channels)


def _reject_arguments(context: str, **arguments: Any) -> None:
    for name, value in arguments.items():
        reject_combination(name, {context: value is not None})


def _check_request(
    request: ReconstructionRequest,
    grid: Grid,
    methods: Sequence[Method] | None,
    seed: int,
    has_channels: bool,
) -> Check:
    if methods is None:
        methods = list_default_methods(request.samples.values.shape[1])
    if isinstance(methods, str) or not methods:
        raise make_argument_error("methods", methods, "a list, such as ['default', 'cubic']")
    result = cross_validate(request, grid, methods, check_count(seed, "seed"))
    if has_channels:
        return result
    return replace(result, errors={name: float(e[0]) for name, e in result.errors.items()})


def list_default_methods(channel_count: int) -> list[Method]:
    """Return the methods to compare. Kriging is slow on many channels, as it fits each one."""
    return ["default", *(BASELINES if channel_count > _MAX_LISTED_CHANNELS else _CLASSICAL_METHODS)]


def cross_validate(
    request: ReconstructionRequest, grid: Grid, methods: Sequence[Method], seed: int = 0
) -> Check:
    """Score the methods on the samples of `request`, which are in the pixels of `grid`."""
    from unscatter.sampling.splits import estimate_block_size, generate_splits

    reconstructors = {str(method): load_reconstructor(method) for method in methods}
    samples, ratio = _sort_valid_samples(request.samples), request.spec.pixel_aspect_ratio
    block_size = estimate_block_size(samples.xy, grid.shape, ratio)
    rng = np.random.default_rng(seed)
    splits = list(generate_splits(rng, samples.xy * [1, ratio], block_size, _MIN_HELD_OUT_COUNT))
    if not splits:
        raise ValueError("the samples lie at one position, so none can be left out; add some")
    residuals: dict[str, list[Array]] = {name: [] for name in reconstructors}
    runs = [(split, name) for split in splits for name in residuals]
    for (train_indices, test_indices), name in track_progress(runs, "Checking"):
        targets = samples[test_indices[:: len(test_indices) // _MAX_SCORED_PER_FOLD + 1]]
        fold_request = replace(request, samples=samples[train_indices])
        surface = fit_request(reconstructors[name], fold_request)
        residuals[name].append(surface.evaluate_points(targets.xy) - targets.values)
    errors = {name: _compute_rms(np.concatenate(parts)) for name, parts in residuals.items()}
    scored_count = sum(map(len, residuals[str(methods[0])]))
    return Check(errors, scored_count, block_size * abs(grid.step[0]))


def tabulate_check(result: Check, channel_names: Sequence[str] = ()) -> list[list[str]]:
    """Return a header and a row for each method. Many channels are reduced to their RMS."""
    errors = {name: np.atleast_1d(result.errors[name]) for name in result.ranking}
    channel_count = len(errors[result.winner])
    names = channel_names or [f"channel {index}" for index in range(channel_count)]
    if channel_count > _MAX_LISTED_CHANNELS:
        names = ["all channels"]
        errors = {name: _compute_rms(row[:, None]) for name, row in errors.items()}
    rows = [[name, *(f"{error:.4g}" for error in row)] for name, row in errors.items()]
    return [["method", *names], *rows]


def format_check(result: Check, channel_names: Sequence[str] = ()) -> str:
    from tabulate import tabulate

    table = tabulate(tabulate_check(result, channel_names), tablefmt="plain", disable_numparse=True)
    return f"{result.protocol}:\n{table}\n{result.verdict}"


def _sort_valid_samples(samples: Samples) -> Samples:
    """Return the samples that have a value as points, in an order independent of the input's."""
    samples = samples[np.flatnonzero(np.isfinite(samples.values).any(axis=1))]
    if not len(samples.xy):
        raise ValueError("every value is missing; at least two must be finite numbers")
    return replace(samples, footprint=0)[np.lexsort(samples.xy.T)]


def _compute_rms(residuals: Array) -> Array:
    is_valid = np.isfinite(residuals)
    norms = np.hypot.reduce(np.where(is_valid, residuals, 0), initial=0)
    with np.errstate(invalid="ignore"):  # NaN for a channel with no held-out value
        return norms / np.sqrt(is_valid.sum(axis=0))
