import numpy as np
from scipy.spatial import KDTree

from unscatter.reconstruction.cleaning.residuals import Neighbourhoods


def test_residuals_equal_ridge_regression_on_included_neighbours(generator):
    xy, values = generator.random((50, 2)), generator.normal(size=50)
    is_excluded = np.arange(50) % 7 == 0
    actual = Neighbourhoods(KDTree(xy), np.arange(50)).compute_residuals(values, is_excluded)
    for index, offsets in enumerate(xy - xy[:, None]):
        distances = np.hypot(*offsets.T)
        nearest = np.argsort(distances)[1:13]
        rows = nearest[~is_excluded[nearest]]
        terms = np.column_stack([np.ones(len(rows)), offsets[rows] / distances[nearest[-1]]])
        fit = np.linalg.solve(terms.T @ terms + np.diag([0, 0.01, 0.01]), terms.T @ values[rows])
        np.testing.assert_allclose(actual.value[index], values[index] - fit[0], atol=1e-10)
