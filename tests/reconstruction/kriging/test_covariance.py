import numpy as np
import pytest
from scipy.spatial.distance import cdist

from unscatter.core.samples import Samples
from unscatter.reconstruction.kriging.covariance import fit_covariance

CORRELATIONS = {
    0.5: lambda d: np.exp(-d),
    2.5: lambda d: (1 + 5**0.5 * d + 5 / 3 * d**2) * np.exp(-(5**0.5) * d),
}


def draw_samples(rng, count, smoothness, anisotropy=1):
    xy = rng.random((count, 2))
    points = xy @ [[0.8, 0.6], [-0.6, 0.8]] * [1, anisotropy] / 0.3
    matrix = CORRELATIONS[smoothness](cdist(points, points)) + 1e-6 * np.eye(count)
    return Samples(xy, 7 + 3 * np.linalg.cholesky(matrix) @ rng.normal(size=(count, 1)))


@pytest.mark.parametrize("smoothness", CORRELATIONS)
def test_likelihood_recovers_smoothness(smoothness, rng):
    covariance = fit_covariance(draw_samples(rng, 250, smoothness))
    assert covariance.smoothness == pytest.approx(smoothness, abs=0.25)


def test_likelihood_recovers_anisotropy(rng):
    covariance = fit_covariance(draw_samples(rng, 150, 2.5, anisotropy=3))
    assert np.linalg.cond(covariance.transform) == pytest.approx(3, rel=0.2)


def test_insignificant_anisotropy_is_suppressed(rng):
    """The likelihood's own optimum has a median axis ratio of about 1.3 on these fields."""
    transforms = [fit_covariance(draw_samples(rng, 100, 0.5)).transform for _ in range(9)]
    assert np.median(np.linalg.cond(transforms)) < 1.12
