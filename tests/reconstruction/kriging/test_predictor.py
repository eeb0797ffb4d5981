from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from unscatter.core.samples import Samples
from unscatter.reconstruction.kriging.covariance import Covariance
from unscatter.reconstruction.kriging.predictor import GlobalPredictor, LocalPredictor

TRANSFORM = np.array([[4, 0], [2, 6]])


@pytest.fixture
def solve_globally(compute_matern):
    """Return the values and variances from the textbook system with a Lagrange multiplier."""

    def solve_globally(samples, nugget, queries):
        points, count = samples.xy @ TRANSFORM, len(samples.xy)
        matrix = np.ones((count + 1, count + 1))
        matrix[:-1, :-1] = compute_matern(cdist(points, points), 1.5)
        matrix[np.diag_indices(count + 1)] += np.r_[nugget / samples.weights, -1]
        right_side = np.ones((count + 1, len(queries)))
        right_side[:-1] = compute_matern(cdist(points, queries @ TRANSFORM), 1.5)
        solution = np.linalg.solve(matrix, right_side)
        return solution[:-1].T @ samples.values, 1 - (solution * right_side).sum(axis=0)[:, None]

    return solve_globally


def make_samples(xy, nugget, rng):
    weights = rng.uniform(0.5, 2, len(xy))
    values = np.sin(7 * xy[:, 0]) * np.cos(5 * xy[:, 1]) + rng.normal(0, np.sqrt(nugget / weights))
    return Samples(xy, values[:, None], weights)


def make_covariance(nugget):
    return Covariance(1, TRANSFORM, 1.5, nugget, 1)


def test_few_samples_match_the_textbook_equations(rng, solve_globally):
    samples, queries = make_samples(rng.random((60, 2)), 0.1, rng), rng.uniform(-1, 2, (200, 2))
    samples = replace(samples, values=np.c_[samples.values, 7 + rng.normal(size=60)])
    values, variances = solve_globally(samples, 0.1, queries)
    predictor = GlobalPredictor(samples, make_covariance(0.1))
    assert_allclose(predictor.predict_values(queries), values, atol=1e-5)
    assert_allclose(predictor.predict_variances(queries), variances, atol=1e-5)


@pytest.mark.parametrize("nugget", [1e-8, 0.05])
@pytest.mark.parametrize("pattern", ["random", "tracks", "hole"])
def test_patches_match_global_kriging_without_seams(pattern, nugget, rng, solve_globally):
    xy = rng.random((800, 2))
    if pattern == "tracks":
        xy[:, 1] = np.arange(800) % 5 / 4
    elif pattern == "hole":
        xy = xy[np.hypot(*(xy - 0.5).T) > 0.25]
    samples, transect = make_samples(xy, nugget, rng), np.linspace([0, 0.1], [1, 0.9], 500)
    values, variances = solve_globally(samples, nugget, transect)
    predictor = LocalPredictor(samples, make_covariance(nugget))
    differences = (predictor.predict_values(transect) - values)[:, 0]
    assert np.mean(differences**2) < 0.02 * variances.mean()
    # A switch between unblended patches would be a step as large as the differences.
    assert np.abs(np.diff(differences, 2)).max() < 0.1 * np.abs(differences).max()
