"""Sparse-coding super-resolution (Yang, Wright, Huang and Ma 2010).

A low-resolution patch's features and its detail share one sparse code in coupled dictionaries.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from unscatter.core.arrays import Array, Shape
from unscatter.sampling.resample import resize
from unscatter.upscalers import lookup_tables
from unscatter.upscalers.back_projection import apply_back_projection
from unscatter.upscalers.finite_differences import compute_gradient
from unscatter.upscalers.patches import draw_weighted_indices, extract_patches, merge_patches

_PATCH_SIZE = 3  # source pixels
_ATOM_COUNT = 256
_COMPONENT_COUNT = 28
_L1_WEIGHT = 0.1  # for features of unit norm
_PATCH_BATCH_SIZE = 512
_MAX_TRAINING_EXAMPLES = 60_000
_TRAINING_ITERATIONS = 15

_Pairs = Sequence[tuple[Array, Array]]  # source and target planes


def upscale_sparse_coding(source: Array, shape: Shape) -> Array:
    """Upscale an (H, W) plane valued from 0 to 1, with the nearest scale's dictionaries."""
    scale = lookup_tables.find_nearest_table_scale(lookup_tables.compute_scale(source, shape))
    names = "basis", "coarse", "fine"
    basis, coarse, fine = (lookup_tables.get_lookup_table(name, scale) for name in names)
    features, norms = _normalize_rows(np.vstack([row @ basis for row in _extract_features(source)]))
    batches = np.array_split(features, len(features) // _PATCH_BATCH_SIZE + 1)
    details = np.vstack([solve_lasso(batch, coarse) @ fine for batch in batches]) * norms
    patches = details.reshape(*source.shape, _PATCH_SIZE * scale, -1)
    table_shape = source.shape[0] * scale, source.shape[1] * scale
    estimate = resize(source, table_shape) + merge_patches(patches, scale, table_shape)
    return apply_back_projection(resize(estimate, shape), source, iterations=4)


def solve_lasso(signals: Array, atoms: Array, iterations: int = 20) -> Array:
    """Minimize |codes @ atoms - signals|^2 / 2 + 0.1 |codes|_1 over (N, K) codes, by FISTA."""
    step_size = 1 / np.linalg.eigvalsh(atoms.T @ atoms)[-1]
    adjoint, threshold = step_size * atoms.T, step_size * _L1_WEIGHT
    codes = extrapolated = np.zeros((len(signals), len(atoms)), signals.dtype)
    for index in range(iterations):
        updated = extrapolated + (signals - extrapolated @ atoms) @ adjoint
        updated -= updated.clip(-threshold, threshold)
        codes, extrapolated = updated, updated + (updated - codes) * (index / (index + 3))
    return codes


def learn_dictionaries(pairs: _Pairs, scale: int) -> dict[str, Array]:
    """Learn the features' PCA basis, and the coupled feature and detail dictionaries."""
    rng = np.random.default_rng(0)
    features, details = map(np.vstack, zip(*_draw_examples(rng, pairs, scale), strict=True))
    basis = np.linalg.eigh(features.T @ features)[1][:, -_COMPONENT_COUNT:]
    features, norms = _normalize_rows(features @ basis)
    details /= norms
    mean_norm = np.linalg.norm(details, axis=1).mean()
    signals = _normalize_rows(np.hstack([features, details / mean_norm / 2]))[0]
    atoms = signals[rng.choice(len(signals), _ATOM_COUNT)]
    for _ in range(_TRAINING_ITERATIONS):
        batch = signals[rng.choice(len(signals), 40 * _ATOM_COUNT)]
        atoms = _normalize_rows(_solve_ridge(solve_lasso(batch, atoms), batch))[0]
    coarse = _normalize_rows(atoms[:, :_COMPONENT_COUNT])[0]
    # Inference computes codes from the features alone, so the detail atoms are refitted to those.
    weights = np.sqrt(norms)
    fine = _solve_ridge(solve_lasso(features, coarse) * weights, details * weights)
    return {"basis": basis, "coarse": coarse, "fine": fine}


def _extract_features(source: Array) -> Iterator[Array]:
    """Yield each row's patches of first and second derivatives, at twice the resolution."""
    gradient = compute_gradient(resize(source, (2 * source.shape[0], 2 * source.shape[1])))
    dx, dy = gradient.real, gradient.imag
    planes = dx, dy, compute_gradient(dx).real * 2, compute_gradient(dy).imag * 2
    views = [extract_patches(plane.astype(np.float32), 2 * _PATCH_SIZE, 2) for plane in planes]
    return (np.stack(row, axis=1).reshape(source.shape[1], -1) for row in zip(*views, strict=True))


def _draw_examples(
    rng: np.random.Generator, pairs: _Pairs, scale: int
) -> Iterator[tuple[Array, Array]]:
    """Yield each pair's features and details, preferring patches with large features."""
    count = math.ceil(_MAX_TRAINING_EXAMPLES / len(pairs))
    for source, target in pairs:
        features = np.vstack(list(_extract_features(source)))
        indices = draw_weighted_indices(rng, np.linalg.norm(features, axis=1), count)
        patches = extract_patches(target - resize(source, target.shape), _PATCH_SIZE * scale, scale)
        details = patches[np.unravel_index(indices, source.shape)].reshape(len(indices), -1)
        yield features[indices], details.astype(np.float32)


def _solve_ridge(codes: Array, targets: Array) -> Array:
    gram = codes.T @ codes + 1e-3 * np.eye(_ATOM_COUNT, dtype=np.float32)
    return np.linalg.solve(gram, codes.T @ targets)


def _normalize_rows(rows: Array) -> tuple[Array, Array]:
    norms = np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6
    return rows / norms, norms
