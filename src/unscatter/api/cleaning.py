"""Line levelling and outlier rejection, applied in that order before any method runs."""

from dataclasses import replace
from typing import Any

import numpy as np

from unscatter.api.options import CleaningOptions
from unscatter.core.arrays import Array
from unscatter.core.conversion import get_mask
from unscatter.core.samples import Samples


def clean_samples(
    samples: Samples, pixel_aspect_ratio: float, options: CleaningOptions, is_used: Array
) -> tuple[Samples, Array]:
    """Return levelled samples with NaN for outliers, and the outlier mask of the caller's rows.

    `is_used` marks the caller's rows that `samples` holds.
    """
    outlier_mask = np.zeros(len(is_used), bool)
    if not options.is_enabled:
        return samples, outlier_mask
    xy, values = samples.xy * [1, pixel_aspect_ratio], samples.values
    if options.line_ids is not None:
        from unscatter.reconstruction.cleaning.line_levelling import estimate_line_offsets

        line_ids = _select_line_ids(options.line_ids, is_used)
        values = values - estimate_line_offsets(xy, values, line_ids)
    if options.outliers == "reject":
        from unscatter.reconstruction.cleaning.outliers import find_outliers

        is_outlier = find_outliers(xy, values)
        outlier_mask[is_used] = is_outlier.any(axis=1)
        values = np.where(is_outlier, np.nan, values)
    return replace(samples, values=values), outlier_mask


def level_image(pixels: Array, is_missing: Array, line_axis: int, has_alpha: bool) -> Array:
    """Return (H, W, C) floats without line offsets. Missing values and opacity are unchanged."""
    from unscatter.reconstruction.cleaning.row_levelling import estimate_row_offsets

    colours = _mask_colours(pixels, is_missing, has_alpha)
    offsets = estimate_row_offsets(colours.swapaxes(0, line_axis)).swapaxes(0, line_axis)
    levelled = pixels.astype(float)
    levelled[..., : colours.shape[2]] -= np.where(np.isnan(colours), 0, offsets)
    return levelled


def find_outlier_pixels(pixels: Array, is_missing: Array, has_alpha: bool) -> Array:
    """Return the (H, W, C) mask of the outliers among the known values, except for opacity."""
    from unscatter.reconstruction.cleaning.outliers import find_image_outliers

    colours, is_outlier = _mask_colours(pixels, is_missing, has_alpha), np.zeros_like(is_missing)
    is_outlier[..., : colours.shape[2]] = find_image_outliers(colours)
    return is_outlier


def _mask_colours(pixels: Array, is_missing: Array, has_alpha: bool) -> Array:
    return np.where(is_missing, np.nan, pixels.astype(float))[..., : -1 if has_alpha else None]


def _select_line_ids(line_ids: Any, is_used: Array) -> Array:
    """Validate the labels of the used rows, and return them as numbers or strings."""
    labels = np.asarray(line_ids)
    if labels.shape != is_used.shape:
        raise ValueError(
            f"line_ids has shape {labels.shape}, but must have one for each sample: {is_used.shape}"
        )
    if labels.dtype == object:
        labels = labels.astype(str)
    is_null = labels != labels
    if labels.dtype.kind == "U":
        is_null = np.isin(labels, ("None", "nan", "<NA>", "NaT"))
    if (mask := get_mask(line_ids)) is not None:
        is_null |= mask
    if (rows := np.flatnonzero(is_null & is_used)).size:
        raise ValueError(f"line_ids[{rows[0]}] is missing, but every sample needs a line's label")
    return labels[is_used]
