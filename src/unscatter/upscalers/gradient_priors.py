"""Upscalers that impose a prior on the gradient of an (H, W) plane valued from 0 to 1."""

import math
from collections.abc import Iterable

import numpy as np

from unscatter.core.arrays import Array, Shape
from unscatter.sampling.resample import resize
from unscatter.upscalers.back_projection import run_projected_descent, upscale_back_projection
from unscatter.upscalers.edges import EdgeMaps, find_edges
from unscatter.upscalers.finite_differences import (
    compute_divergence,
    compute_forward_differences,
    compute_gradient,
    compute_laplacian,
    compute_midpoints,
)
from unscatter.upscalers.lookup_tables import compute_scale, get_lookup_table

_STEP_SIZE = 0.2  # explicit diffusion on a five-point stencil is stable up to 0.25
_POISSON_ITERATIONS = 20

# Bin edges of the distance, width and strength.
_BIN_EDGES = np.linspace(0.1, 1.9, 19), np.linspace(0.35, 1, 9), np.geomspace(0.01, 0.5, 7)
_BIN_COUNTS = tuple(len(edges) + 1 for edges in _BIN_EDGES)

_PROFILE_EXPONENT = 1.6  # the shape parameter of the generalized Gaussian profile
_PROFILE_SCALE = math.sqrt(math.gamma(3 / _PROFILE_EXPONENT) / math.gamma(1 / _PROFILE_EXPONENT))
_NARROWING_EXPONENT = 0.9  # a strong edge narrows by the scale to this power
_HALF_NARROWING_STRENGTH = 0.05  # at this edge strength, that exponent is halved

_PRIOR_EXPONENT = 0.8
_GAUSSIAN_THRESHOLD = 0.06  # the prior is Gaussian below this gradient per source pixel


def upscale_edge_statistics(source: Array, shape: Shape) -> Array:
    """Predict the gradient from the features of the nearest edge (Fattal 2007)."""
    estimate, scale = upscale_back_projection(source, shape), compute_scale(source, shape)
    edges = find_edges(estimate, scale)
    normal_gain, tangent_gain = get_lookup_table("edge_statistics", scale)[:, find_bins(edges)]
    gradient = compute_gradient(estimate) / edges.normal
    change = (normal_gain * gradient.real + 1j * tangent_gain * gradient.imag) * edges.normal
    return _solve_poisson(estimate, source, change)


def learn_edge_statistics(pairs: Iterable[tuple[Array, Array]], scale: int) -> Array:
    """Regress the residual's normal and tangential gradient on the estimate's: (2, bins) gains."""
    bin_count = math.prod(_BIN_COUNTS)
    products, squares = np.zeros((2, bin_count)), np.full((2, bin_count), 1e-2)
    for source, target in pairs:
        estimate = upscale_back_projection(source, target.shape)
        edges = find_edges(estimate, scale)
        bins = find_bins(edges).ravel()
        gradient = (compute_gradient(estimate) / edges.normal).ravel()
        residual = (compute_gradient(target - estimate) / edges.normal).ravel()
        for row, component in enumerate((np.real, np.imag)):
            products[row] += np.bincount(bins, component(gradient) * component(residual), bin_count)
            squares[row] += np.bincount(bins, component(gradient) ** 2, bin_count)
    return products / squares


def find_bins(edges: EdgeMaps) -> Array:
    """Return each pixel's flat index into the table of edge statistics."""
    features = edges.distance, edges.width, edges.strength
    return np.ravel_multi_index(list(map(np.digitize, features, _BIN_EDGES)), _BIN_COUNTS)


def upscale_gradient_profile(source: Array, shape: Shape) -> Array:
    """Narrow the gradient profile of each edge (Sun, Xu and Shum 2008)."""
    estimate, scale = resize(source, shape), compute_scale(source, shape)
    edges = find_edges(estimate, scale)
    saturation = edges.strength / (edges.strength + _HALF_NARROWING_STRENGTH)
    width_ratio = scale ** (-_NARROWING_EXPONENT * saturation)
    gain = compute_profile_ratio(edges.distance, edges.width, width_ratio)
    return _solve_poisson(estimate, source, (gain - 1) * compute_gradient(estimate))


def compute_profile_ratio(distance: Array, width: Array, width_ratio: Array) -> Array:
    """Divide the profile of width `width_ratio * width` by that of `width`; areas are equal."""
    exponent = (_PROFILE_SCALE * distance / np.maximum(width, 0.1)) ** _PROFILE_EXPONENT
    return np.exp(exponent * (1 - width_ratio**-_PROFILE_EXPONENT)) / width_ratio


def upscale_heavy_tailed(source: Array, shape: Shape) -> Array:
    """Maximize the prior exp(-|gradient|^0.8) (Levin et al. 2007) by reweighted diffusion."""
    estimate, scale = upscale_back_projection(source, shape), compute_scale(source, shape)

    def compute_step(plane: Array) -> Array:
        magnitude = np.abs(compute_gradient(plane)) * (scale / _GAUSSIAN_THRESHOLD)
        weights = (1 + magnitude**2) ** (_PRIOR_EXPONENT / 2 - 1)
        x_weights, y_weights = compute_midpoints(weights, weights)
        dx, dy = compute_forward_differences(plane)
        return _STEP_SIZE * compute_divergence(x_weights * dx, y_weights * dy)

    return run_projected_descent(estimate, source, compute_step, round(2 * scale**2))


def _solve_poisson(estimate: Array, source: Array, change: Array) -> Array:
    """Add `change` to the gradient of `estimate`, subject to the reconstruction constraint."""
    target = compute_laplacian(estimate)
    target += compute_divergence(*compute_midpoints(change.real, change.imag))
    return run_projected_descent(
        estimate,
        source,
        lambda x: _STEP_SIZE * (compute_laplacian(x) - target),
        _POISSON_ITERATIONS,
    )
