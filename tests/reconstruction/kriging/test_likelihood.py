import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, stats
from scipy.spatial.distance import cdist

from unscatter.core.samples import Samples
from unscatter.reconstruction.kriging.likelihood import Block, Deviance, Parameters

PARAMETERS = Parameters(-1, 0.5, -0.8, 0.3, -3)


def generate_block(rng, noise=0):
    xy = rng.random((30, 2))
    return Samples(xy, np.sin(5 * xy[:, :1]) + xy[:, 1:], rng.uniform(0.5, 2, 30), noise=noise)


def test_deviance_is_that_of_the_contrasts(rng, compute_matern):
    block = generate_block(rng)
    deviance = Deviance([Block(block)], PARAMETERS)
    a, b, c = PARAMETERS.compute_metric()[0]
    distances = cdist(block.xy, block.xy, "mahalanobis", VI=[[a, b], [b, c]])
    matrix = compute_matern(distances, np.exp(0.3)) + np.diag(np.exp(-3) / block.weights)
    contrasts = linalg.null_space(np.ones((1, 30)))
    covariance = deviance.sill * contrasts.T @ matrix @ contrasts
    log_density = stats.multivariate_normal(cov=covariance).logpdf(block.values[:, 0] @ contrasts)
    constant = 29 * np.log(2 * np.pi) - np.log(30)
    assert deviance.value + constant == pytest.approx(-2 * log_density, abs=1e-3)


@pytest.mark.parametrize("noise", [0, 1], ids=["free_sill", "sill_bound_by_noise"])
def test_gradient_matches_finite_differences(rng, noise):
    blocks = [Block(generate_block(rng, noise)) for _ in range(2)]
    ahead, behind = (
        np.array([Deviance(blocks, Parameters(*row)).value for row in PARAMETERS + steps])
        for steps in (1e-4 * np.eye(5), -1e-4 * np.eye(5))
    )
    gradient = Deviance(blocks, PARAMETERS).differentiate()[0]
    assert_allclose(gradient, (ahead - behind) / 2e-4, 1e-4)
