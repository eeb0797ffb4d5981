import numpy as np
import pytest
from scipy.interpolate import RBFInterpolator

from unscatter.core.samples import Samples
from unscatter.reconstruction.guide_features import compute_features
from unscatter.reconstruction.guided_kriging import Covariance, GuidedKriging


def render_image(pixels, values, guide, spacing, covariance):
    features = compute_features(guide, spacing, 1)
    samples = Samples(pixels.astype(float), values)
    kriging = GuidedKriging(samples, features[pixels[:, 1], pixels[:, 0]], spacing, 0, 1)
    return kriging.render_image(features, covariance, np.ones(guide.shape[:2], bool))


@pytest.mark.parametrize("spacing", [2, 5, 13])
def test_unguided_kriging_approximates_linear_radial_basis_function(rng, spacing):
    pixels = np.column_stack(np.divmod(rng.choice(31 * 23, 12, replace=False), 23))
    values, guide = rng.random((12, 2)), rng.random((23, 31, 1))
    queries = np.indices((23, 31))[::-1].reshape(2, -1).T
    expected = RBFInterpolator(pixels, values, kernel="linear")(queries).reshape(23, 31, 2)
    np.testing.assert_allclose(
        render_image(pixels, values, guide, spacing, Covariance()), expected, atol=0.05
    )


def test_step_follows_edge_of_guide(rng):
    guide = (np.indices((40, 40))[1, ..., None] > 17).astype(float)
    pixels = rng.integers(40, size=(100, 2))
    covariance = Covariance((0.012, 0.17, 0.14, 0.6, 0, 0))
    result = render_image(pixels, guide[pixels[:, 1], pixels[:, 0]], guide, 4, covariance)
    np.testing.assert_allclose(result, guide, atol=0.05)
