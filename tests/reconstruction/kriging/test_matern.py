import numpy as np
import pytest
from numpy.testing import assert_allclose

from unscatter.reconstruction.kriging.matern import MaternCorrelation


@pytest.mark.parametrize("smoothness", [0.25, 0.5, 0.8, 1, 1.5, 3.5])
def test_correlation_matches_the_bessel_function(smoothness, compute_matern):
    distances = np.r_[0, np.geomspace(1e-6, 1e3, 300)]
    actual = MaternCorrelation(distances**2, smoothness).evaluate()
    assert_allclose(actual, compute_matern(distances, smoothness), atol=5e-5)


def test_short_distance_variogram_has_small_relative_error():
    distances = np.geomspace(1e-4, 0.1, 50)
    z = np.sqrt(3) * distances
    variogram = 1 - MaternCorrelation(distances**2, 1.5).evaluate()
    assert_allclose(variogram, 1 - (1 + z) * np.exp(-z), rtol=1e-5)
