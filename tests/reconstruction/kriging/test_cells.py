import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import cdist

from unscatter.core.samples import Samples
from unscatter.reconstruction.kriging.cells import CellKriging


def test_standardized_errors_have_unit_variance_in_each_channel(rng, compute_matern):
    xy = rng.random((700, 2))
    matrix = compute_matern(cdist(xy, xy) / 0.1, 1.5) + 0.03 * np.eye(700)
    samples = Samples(xy, 7 + np.linalg.cholesky(matrix) @ rng.normal(size=(700, 2)) * [3, 0.01])
    kriging, test = CellKriging(samples[np.arange(300)], 1e-3), samples[np.arange(300, 700)]
    scores = (kriging.predict_values(test.xy) - test.values) / kriging.predict_errors(test.xy)
    assert scores.std(axis=0) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(
    ("distribution", "expected"), [("normal", np.sqrt(2 / np.pi)), ("laplace", np.sqrt(0.5))]
)
def test_geary_ratio_matches_the_distribution(distribution, expected, rng):
    cells = Samples(rng.random((600, 2)), getattr(rng, distribution)(size=(600, 1)))
    assert CellKriging(cells, 1e-3).compute_geary_ratio() == pytest.approx(expected, abs=0.03)


def test_covariance_is_fitted_at_the_scale_of_the_gaps(rng):
    """Smooth ripples dominate the close pairs, but say nothing about the slope across a gap."""
    xy = np.column_stack([np.tile(np.arange(160.0), 5), np.repeat(np.arange(5) * 30.0, 160)])
    ripples = ndimage.gaussian_filter1d(rng.normal(size=800), 1.5)
    cells, queries = Samples(xy, (xy[:, 1] / 120 + ripples)[:, None]), np.add(xy[:640], (0, 15))
    far, near = (
        np.std(CellKriging(cells, distance).predict_values(queries)[:, 0] - queries[:, 1] / 120)
        for distance in (15, 1)
    )
    assert far < 0.8 * near
