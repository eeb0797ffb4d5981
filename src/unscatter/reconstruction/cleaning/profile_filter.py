"""A Wiener filter that separates line offsets from the surface's own profile.

A profile is given as the steps between its adjacent lines. The sine transform of the steps equals
the profile's cosine transform, scaled by frequency, and makes a random walk white. The filter is
averaged over a family of models, each weighted by its posterior probability.
"""

import numpy as np
from scipy import fft, ndimage, special

from unscatter.core.arrays import Array

# Each pair ends with a negative log prior probability.
# Factors on the surface's predicted power. An image that was already flattened needs the smallest.
_SURFACE_FACTORS = [(1e-6, 2), (0.02, 3), (0.15, 2), (0.5, 0.5), (1, 0), (2.5, 1), (8, 3), (30, 5)]
_INDEPENDENT_OFFSETS_COST = 2
_DRIFT_COST = 3  # of a random walk
_MIXED_COST = 8  # of a random walk and independent offsets
# Smooth features that run along the lines: a squared corner frequency, and 1 if they are bounded.
_FEATURE_SPECTRA = [(0.003, 0), (0.05, 0), (0.06, 1), (0.3, 1), (1.5, 1)]
_FEATURE_COST = 2
_EDGE_SIGMAS = 0.1, 1, 3  # lines
_MIN_EDGE_STEP = 5.5  # in median absolute steps
_EDGE_MARGIN = 10  # for short profiles
_FEATURE_PENALTY = 0.2
_ITERATION_COUNT = 25
_DEGREES_OF_FREEDOM = 6  # of the Student's t distribution of the coefficients
_MIN_ISOLATED_OFFSET = 8  # in median absolute steps
_MIN_ISOLATED_UNIFORMITY = 4  # in spreads
_MAX_POWER_RATIO = 12  # a stronger coefficient is a periodic structure of the surface


def estimate_power(steps: Array) -> Array:
    """Return the smoothed mean power spectrum of the (L - 1, K) profiles, without their tilts."""
    power = np.square(_apply_sine_transform(steps - steps.mean(axis=0))).mean(axis=1)
    indices = np.arange(len(power))
    radii = 2 + indices // 4
    starts, stops = (indices - radii).clip(0), (indices + radii + 1).clip(max=len(power))
    totals = _accumulate_steps(power)
    return (totals[stops] - totals[starts]) / (stops - starts)


def filter_profile(
    steps: Array, surface_power: Array, cross_slope: float, spreads: Array
) -> tuple[Array, float]:
    """Return the zero-mean offsets and their expected squared error.

    `cross_slope`, the surface's slope along the lines, shows what tilt across them is plausible.
    `spreads` are the variations of the steps along the lines.
    """
    isolated = _estimate_isolated_offsets(steps, spreads)
    steps = _remove_edges(steps - np.diff(isolated))
    spectrum, tilt = _apply_sine_transform(steps), _apply_sine_transform(np.ones(len(steps)))
    white = np.square(2 * np.sin(np.pi / 2 * np.arange(1, len(steps) + 1) / (len(steps) + 1)))
    surface, shapes, costs = _list_models(surface_power + 1e-24, white)
    powers = _fit_powers(np.square(spectrum - steps.mean() * tilt), surface, shapes)
    offset, surface = powers[:, :2].sum(axis=1), surface + powers[:, 2]
    total = surface + offset

    information = (tilt**2 / total).sum(axis=1, keepdims=True)
    slope = (tilt * spectrum / total).sum(axis=1, keepdims=True) / information
    untilted_cost = slope**2 * information / 2
    tilted_cost = np.log1p(2 * untilted_cost) / 2
    tilted_cost += np.minimum(slope**2 / (8 * cross_slope**2 + 1e-40), 2.5)
    tilt_probability = special.expit(untilted_cost - tilted_cost)

    ratios = np.square(spectrum - slope * tilt) / total
    misfits = (_DEGREES_OF_FREEDOM + 1) * np.log1p(ratios / (_DEGREES_OF_FREEDOM - 1))
    # A feature is implausible if it dwarfs all that varies along the lines.
    costs += _FEATURE_PENALTY * np.log1p(powers[:, 2].mean(axis=1) / (surface_power.mean() + 1e-24))
    # A periodic structure, with its harmonics, must not be taken for a drift.
    costs += powers[:, 1].any(axis=1) * (ratios - _MAX_POWER_RATIO).clip(0).sum(axis=1)
    costs += (np.log(total) + misfits).sum(axis=1) / 2
    posterior = special.softmax(np.logaddexp(-tilted_cost, -untilted_cost)[:, 0] - costs)

    gain = offset / total / np.maximum(ratios / _MAX_POWER_RATIO, 1)
    filtered = gain * (spectrum - tilt_probability * slope * tilt)
    mean = posterior @ filtered
    variances = gain * surface + (filtered - mean) ** 2
    variances += tilt_probability / information * (gain * tilt) ** 2
    offsets = isolated + _accumulate_steps(_apply_sine_transform(mean))
    return offsets - offsets.mean(), float(np.mean(posterior @ variances / white))


def _estimate_isolated_offsets(steps: Array, spreads: Array) -> Array:
    """Return the offsets of single faulty lines, which a linear filter would only blur."""
    steps = steps - np.median(steps)
    levels = _accumulate_steps(steps)
    offsets = levels - ndimage.median_filter(levels, 5, mode="nearest")
    # An offset is uniform along its line, unlike a thin feature.
    limits = _MIN_ISOLATED_UNIFORMITY * ndimage.maximum_filter1d(np.append(spreads, 0), 4)
    limits = limits.clip(min=_MIN_ISOLATED_OFFSET * np.median(np.abs(steps)))
    return np.where(np.abs(offsets) > limits, offsets, 0)


def _remove_edges(steps: Array) -> Array:
    """Remove the rare, persistent changes of level, which offsets with Gaussian steps lack."""
    for sigma in _EDGE_SIGMAS:
        levels = _accumulate_steps(steps - steps.mean())
        smoothed = np.diff(ndimage.gaussian_filter1d(levels, sigma))
        smoothed -= np.median(smoothed)
        # The median of few independent values can be far too small.
        limit = (
            _MIN_EDGE_STEP * (1 + _EDGE_MARGIN * sigma / len(steps)) * np.median(np.abs(smoothed))
        )
        is_edge = ndimage.binary_dilation(np.abs(smoothed) > limit, iterations=round(sigma) + 1)
        steps = steps - smoothed * is_edge
    return steps


def _accumulate_steps(steps: Array) -> Array:
    return np.concatenate([[0], steps.cumsum()])


def _apply_sine_transform(steps: Array) -> Array:
    """Apply the orthonormal DST-I, which is its own inverse."""
    return fft.dst(steps, 1, axis=0, norm="ortho")


def _list_models(surface_power: Array, white: Array) -> tuple[Array, Array, Array]:
    """Return each model's surface power, its three spectral shapes, and its prior cost.

    The shapes are those of independent offsets, of a drift, and of features along the lines.
    """
    zero, one = np.zeros_like(white), np.ones_like(white)
    features = [
        (white / corner) ** order / (1 + white / corner) ** (2 + 2 * order)
        for corner, order in _FEATURE_SPECTRA
    ]
    # A drift is not combined with features, which could take any part of it.
    families = [([zero, one, zero], _DRIFT_COST), ([white, one, zero], _MIXED_COST)] + [
        ([offsets, zero, feature], offset_cost + _FEATURE_COST * feature.any())
        for offsets, offset_cost in ((zero, 0), (white, _INDEPENDENT_OFFSETS_COST))
        for feature in (zero, *features)
    ]
    models = [
        (factor * surface_power, shapes, factor_cost + cost)
        for factor, factor_cost in _SURFACE_FACTORS
        for shapes, cost in families
    ]
    surface, shapes, costs = (np.array(column, float) for column in zip(*models, strict=True))
    return surface, shapes, costs


def _fit_powers(power: Array, surface: Array, shapes: Array) -> Array:
    """Scale each model's shapes to maximize the likelihood, by multiplicative updates."""
    scales = np.full((len(shapes), 1, 3), power.mean() / 3)
    for _ in range(_ITERATION_COUNT):
        total = surface[:, None] + scales @ shapes
        ratios = (_DEGREES_OF_FREEDOM + 1) * power / ((_DEGREES_OF_FREEDOM - 1) * total + power)
        scales *= (ratios / total) @ shapes.mT / (1 / total @ shapes.mT + 1e-300)
    return scales.mT * shapes
