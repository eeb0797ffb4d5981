"""Per-pixel features of a guide image, in which nearby pixels of one object are close."""

import math

import numpy as np
from scipy import ndimage
from scipy.linalg.lapack import dptsv

from unscatter.core.arrays import Array
from unscatter.reconstruction.normalization import RangeScaler

_MAX_COMPONENT_COUNT = 4
_PAIR_COUNT = 8000  # of pixels, for the statistics
_MIN_VARIANCE_RATIO = 1e-6  # of a principal component to the first
_WHITENING_EXPONENT = 0.4  # 0.5 would whiten fully, and amplify chroma noise
_SMOOTHING_STRENGTH = 20.0  # in squared sample spacings
_EDGE_CONTRAST = 0.2  # relative to the RMS difference between adjacent pixels
_BLUR_SIGMAS = 0.25, 1.0  # in sample spacings


def compute_principal_components(guide: Array, lag_fraction: float) -> Array:
    """Return the partly whitened (H, W, K) components of a guide; K is 0 for a constant one.

    Pixels that are `lag_fraction` of the guide's size apart differ by an RMS distance of 1.
    """
    guide = fill_missing_pixels(guide)
    guide = RangeScaler.fit(guide).transform(guide)
    rng, size = np.random.default_rng(0), np.array(guide.shape[:2])
    lag = max(lag_fraction * np.sqrt(size.prod()), 1)
    starts = rng.integers(size, size=(_PAIR_COUNT, 2))
    ends = np.rint(starts + rng.normal(0, lag, starts.shape)).astype(int).clip(0, size - 1)
    differences = guide[*ends.T] - guide[*starts.T]
    variances, axes = np.linalg.eigh(differences.T @ differences / len(differences))
    kept = np.flatnonzero(variances > _MIN_VARIANCE_RATIO * variances[-1])[-_MAX_COMPONENT_COUNT:]
    scales = variances[kept] ** -_WHITENING_EXPONENT
    return guide @ (axes[:, kept] * scales / np.sqrt(variances[kept] @ scales**2))


def compute_features(components: Array, spacing: float, pixel_aspect_ratio: float) -> Array:
    """Return (H, W, 4 + 4K) features: the position and the components, each plain and smoothed,
    and then the components at two levels of blur, which describe a pixel's surroundings.

    Positions are in units of `spacing` pixels. Edge-preserving smoothing moves the positions of a
    region towards its centroid, so their distance grows across an edge, as a geodesic one does.
    """
    positions = np.indices(components.shape[:2])[::-1] / spacing
    positions[1] *= pixel_aspect_ratio
    planes = np.moveaxis(components, 2, 0)
    smoothed = _smooth_within_edges(
        np.concatenate([positions, planes]), planes, _SMOOTHING_STRENGTH * spacing**2
    )
    blurred = [blur_plane(plane, sigma * spacing) for sigma in _BLUR_SIGMAS for plane in planes]
    features = [*positions, *smoothed[:2], *planes, *smoothed[2:], *blurred]
    return np.stack(features, axis=2, dtype=np.float32)


def compute_curve_terms(component: Array) -> Array:
    """Return (H, W, 2) regressors for a nonlinear response; bounded, so they extrapolate safely."""
    sigmoid = np.tanh((component - component.mean()) / (2 * component.std() or 1))
    return np.dstack([sigmoid, sigmoid**2])


def blur_plane(plane: Array, sigma: float) -> Array:
    """Blur by two box filters, which approximate a Gaussian of `sigma` at a constant cost."""
    size = 2 * round(math.sqrt(1.5 * sigma**2 + 0.25) - 0.5) + 1
    return ndimage.uniform_filter(ndimage.uniform_filter(plane, size), size)


def fill_missing_pixels(guide: Array) -> Array:
    """Replace each non-finite value by the nearest finite one of its channel, or else by 0."""
    if np.isfinite(guide).all():
        return guide
    planes = []
    for plane in np.moveaxis(guide, 2, 0):
        is_missing = ~np.isfinite(plane)
        indices = ndimage.distance_transform_edt(is_missing, None, False, True)
        planes.append(np.zeros(plane.shape) if is_missing.all() else plane[*indices])
    return np.dstack(planes)


def _smooth_within_edges(planes: Array, guide_planes: Array, strength: float) -> Array:
    """Smooth (F, H, W) planes by weighted least squares along rows and columns alternately."""
    couplings = [_compute_couplings(guide) for guide in (guide_planes, guide_planes.mT)]
    for factor in (strength, strength / 4):
        for coupling in couplings:
            weights = factor * coupling
            diagonal = 1 + weights + np.roll(weights, 1)
            columns = planes.reshape(len(planes), -1).T
            solution = dptsv(diagonal, -weights[:-1], columns, overwrite_b=True)[2]
            planes = solution.T.reshape(planes.shape).mT
    return planes


def _compute_couplings(guide_planes: Array) -> Array:
    """Return each pixel's flattened coupling to the next in its row; 0 at the end of a row."""
    squares = np.square(np.diff(guide_planes, axis=2), dtype=np.float32).sum(axis=0)
    mean = squares.sum() / max(squares.size, 1) or 1
    couplings = np.exp(np.sqrt(squares / mean) / -_EDGE_CONTRAST)
    return np.pad(couplings, ((0, 0), (0, 1))).ravel().astype(float)
