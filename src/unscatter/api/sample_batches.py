"""Reconstruction of a batch of sample sets, with (B, N, 2) positions."""

from dataclasses import replace
from typing import Any

import numpy as np

from unscatter.api.containers import is_data_array, wrap_like
from unscatter.api.options import FitOptions
from unscatter.api.sample_fit import fit_samples
from unscatter.api.stacks import as_indexable_array, map_batch
from unscatter.core.conversion import as_numeric_array, is_dask_collection
from unscatter.core.validation import check_stack_size, make_argument_error


def is_batch(xy: Any) -> bool:
    """Return whether in-memory positions have three axes, without converting them."""
    if isinstance(xy, list | tuple):
        return as_numeric_array(xy[:1], "xy").ndim == 3
    return not is_dask_collection(xy) and getattr(xy, "ndim", None) == 3


def reconstruct_batch(
    xy: Any, values: Any, weights: Any, options: FitOptions, channel_axis: int
) -> Any:
    """Return the images of the sets along a new first axis, each on the grid that it has alone."""
    positions, table = as_indexable_array(xy, "xy"), as_indexable_array(values, "values")
    count = len(positions)
    if not count:
        raise ValueError(f"xy has shape {positions.shape}, but a batch cannot be empty")
    if np.ndim(channel_axis) or channel_axis not in (-2, -1, 1, 2):
        raise make_argument_error("channel_axis", channel_axis, "1 or -1 for a batch of samples")
    set_channel_axis = 0 if channel_axis in (1, -2) else -1
    if options.grid.shape:
        channel_count = table.size // max(positions[..., 0].size, 1)
        check_stack_size(count * options.grid.shape[0] * options.grid.shape[1] * channel_count)
    noise = options.model.noise_levels
    has_sample_noise = noise is not None and noise.shape == positions.shape[:2]
    tables, weight_sets, line_ids, guides, noise_sets = (
        _split_batch(data, count, name, min_ndim)
        for data, name, min_ndim in (
            (table, "values", 2),
            (weights, "weights", 2),
            (options.cleaning.line_ids, "line_ids", 2),
            (options.guide, "guide", 3),
            (noise if has_sample_noise else None, "noise", 2),
        )
    )

    def reconstruct_set(index: int) -> Any:
        levels = noise_sets[index][:, None] if has_sample_noise else noise
        set_options = replace(
            options,
            model=replace(options.model, noise_levels=levels),
            cleaning=replace(options.cleaning, line_ids=line_ids[index]),
            guide=guides[index],
        )
        arrays = positions[index], tables[index], weight_sets[index]
        fit = fit_samples(*arrays, set_options, set_channel_axis)
        return fit.render(fit.grid, copy=False)

    images = map_batch(reconstruct_set, range(count))
    if len(shapes := {image.shape for image in images}) > 1:
        raise ValueError(f"the batch gives images of {len(shapes)} shapes; pass shape and extent")
    return wrap_like(None if is_data_array(values) else values, np.stack(images))


def _split_batch(data: Any, count: int, name: str, min_ndim: int) -> list[Any]:
    if data is None:
        return [None] * count
    shape = tuple(np.shape(data))
    if len(shape) < min_ndim or shape[0] != count:
        raise ValueError(
            f"{name} has shape {shape}, but xy is a batch of {count} sets, so it must hold "
            f"{count} arrays along axis 0"
        )
    return list(np.asarray(data) if hasattr(data, "iloc") else data)
