"""Super-resolution from a single image (Glasner, Bagon and Irani 2009).

Patches recur across an image's scales. A blurred patch is matched against blurred copies of the
image, and the high frequencies that were removed from its nearest neighbours are added to it.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from unscatter.core.arrays import Array, Shape
from unscatter.sampling.resample import resize
from unscatter.upscalers.back_projection import apply_back_projection
from unscatter.upscalers.lookup_tables import compute_scale
from unscatter.upscalers.patches import draw_weighted_indices, extract_patches, merge_patches

_MAX_STEP_SCALE = 1.5
_PATCH_SIZE, _STRIDE = 5, 2
_PYRAMID_SCALES = 1, 0.8, 0.64
_MAX_EXAMPLES_PER_LEVEL = 40_000 // len(_PYRAMID_SCALES)
_COMPONENT_COUNT = 10
_NEIGHBOUR_COUNT = 8
_MIN_CONTRAST = 0.02  # a patch whose zero-mean norm is smaller receives no detail


def upscale_self_similarity(source: Array, shape: Shape) -> Array:
    """Upscale an (H, W) plane valued from 0 to 1, in equal steps of at most 1.5."""
    scale = compute_scale(source, shape)
    step_count = math.ceil(math.log(scale, _MAX_STEP_SCALE))
    index = PatchIndex(source, scale ** (1 / step_count))
    shapes = [_scale_shape(source, scale ** (step / step_count)) for step in range(1, step_count)]
    estimate = source
    for step_shape in [*shapes, shape]:
        blurred = resize(estimate, step_shape)
        estimate = apply_back_projection(blurred + index.find_detail(blurred), source, iterations=4)
    return estimate


class PatchIndex:
    """A nearest-neighbour index from the blurred patches of an image pyramid to their detail."""

    def __init__(self, source: Array, step_scale: float) -> None:
        blurred, details = np.concatenate(list(_draw_examples(source, step_scale)), axis=1)
        keys, contrast = _normalize_patches(blurred)
        keys, self._details = _augment_patches(keys), _augment_patches(details / contrast)
        self._basis = np.linalg.eigh(keys.T @ keys)[1][:, -_COMPONENT_COUNT:]
        self._tree = KDTree(keys @ self._basis, balanced_tree=False)

    def find_detail(self, blurred: Array) -> Array:
        """Predict the high frequencies of a plane that was upscaled by `step_scale`."""
        patches = extract_patches(blurred, _PATCH_SIZE, _STRIDE)
        keys, contrast = _normalize_patches(patches.reshape(-1, _PATCH_SIZE**2))
        is_textured = contrast[:, 0] > 2 * _MIN_CONTRAST
        queries = keys[is_textured] @ self._basis
        _, neighbours = self._tree.query(queries, _NEIGHBOUR_COUNT, eps=2, workers=-1)
        details = np.zeros(keys.shape)
        details[is_textured] = sum(self._details[rows] for rows in neighbours.T) / _NEIGHBOUR_COUNT
        return merge_patches((details * contrast).reshape(patches.shape), _STRIDE, blurred.shape)


def _draw_examples(source: Array, step_scale: float) -> Iterator[Array]:
    """Yield each level's (2, N, 25) blurred patches and details, preferring strong detail."""
    rng = np.random.default_rng(0)
    for level_scale in _PYRAMID_SCALES:
        level = resize(source, _scale_shape(source, level_scale))
        blurred = resize(resize(level, _scale_shape(level, 1 / step_scale)), level.shape)
        indices = draw_weighted_indices(rng, np.abs(level - blurred), _MAX_EXAMPLES_PER_LEVEL)
        centres = np.unravel_index(indices, level.shape)
        patches = [extract_patches(p, _PATCH_SIZE, 1)[centres] for p in (blurred, level - blurred)]
        yield np.reshape(patches, (2, len(indices), -1))


def _normalize_patches(patches: Array) -> tuple[Array, Array]:
    centred = patches - patches.mean(axis=1, keepdims=True)
    contrast = np.linalg.norm(centred, axis=1, keepdims=True) + _MIN_CONTRAST
    return centred / contrast, contrast


def _augment_patches(patches: Array) -> Array:
    """Return the four rotations of each flattened patch, and their negated transposes."""
    squares = patches.reshape(-1, _PATCH_SIZE, _PATCH_SIZE).astype(np.float32)
    rotated = np.concatenate([np.rot90(squares, count, (1, 2)) for count in range(4)])
    return np.concatenate([rotated, -rotated.mT]).reshape(-1, _PATCH_SIZE**2)


def _scale_shape(plane: Array, scale: float) -> Shape:
    return max(round(plane.shape[0] * scale), 1), max(round(plane.shape[1] * scale), 1)
