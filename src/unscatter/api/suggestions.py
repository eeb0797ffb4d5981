"""Selection of the pixels to measure next."""

import numpy as np
from scipy.spatial import KDTree

from unscatter.core.arrays import Array
from unscatter.core.threads import get_thread_count

_BATCH_COUNT = 8
_NEIGHBOUR_COUNT = 8


def select_suggested_pixels(
    errors: Array, positions: Array, count: int, pixel_aspect_ratio: float
) -> Array:
    """Return (count, 2) columns and rows in descending priority.

    `errors` is (H, W, C), and NaN for excluded pixels. A pixel's priority decreases with its
    distance to the nearest sample, whether that is in `positions` or already selected.
    """
    scores, scale = _combine_channels(errors), np.array([1, pixel_aspect_ratio])
    pixels = np.argwhere(np.isfinite(scores))[:, ::-1]
    initial_distances = _compute_distances(positions * scale, pixels * scale)
    is_unmeasured = initial_distances > 1e-3
    if count > is_unmeasured.sum():
        raise ValueError(
            f"n is {count:,}, but only {is_unmeasured.sum():,} of the field's pixels are "
            f"unmeasured; ask for fewer, or fit with a larger shape"
        )
    pixels, initial_distances = pixels[is_unmeasured], initial_distances[is_unmeasured]
    points = pixels * scale
    # The offset ranks pixels by distance where all errors are zero.
    scores = scores[pixels[:, 1], pixels[:, 0]] / (np.nanmax(scores, initial=0) or 1) + 1e-9
    distances, selected = initial_distances, np.empty(0, np.intp)
    while len(selected) < count:
        # The remaining error, times the radius that one more sample would improve.
        priorities = scores * (distances / initial_distances) * distances
        batch_size = min(count // _BATCH_COUNT + 1, count - len(selected))
        batch = _select_local_maxima(points, priorities, distances, batch_size)
        distances = np.minimum(
            distances, _compute_distances(points[batch], points, distances.max())
        )
        selected = np.concatenate([selected, batch])
    return pixels[selected].astype(float)


def _combine_channels(errors: Array) -> Array:
    """Return the (H, W) norm of the errors, with each channel scaled to equal energy."""
    maxima = np.fmax.reduce(errors, axis=(0, 1))
    errors = errors / np.where(maxima > 0, maxima, 1)  # prevents overflow in the squares
    norms = np.sqrt(np.nansum(errors**2, axis=(0, 1)))
    return np.linalg.norm(errors / np.where(norms, norms, 1), axis=2)


def _select_local_maxima(points: Array, priorities: Array, radii: Array, count: int) -> Array:
    """Return the indices of up to `count` top points with no higher one within their radius."""
    candidate_count = min(3 * count, int(np.count_nonzero(priorities)))
    candidates = np.argpartition(-priorities, candidate_count - 1)[:candidate_count]
    candidates = candidates[np.argsort(-priorities[candidates], kind="stable")]
    distances, ranks = KDTree(points[candidates]).query(points[candidates], _NEIGHBOUR_COUNT)
    is_higher = ranks < np.arange(candidate_count)[:, None]
    is_suppressed = (is_higher & (distances <= radii[candidates, None])).any(axis=1)
    return candidates[~is_suppressed][:count]


def _compute_distances(samples: Array, points: Array, max_distance: float = np.inf) -> Array:
    tree = KDTree(samples, balanced_tree=False)
    return tree.query(points, distance_upper_bound=max_distance, workers=get_thread_count())[0]
