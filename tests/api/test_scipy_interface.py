import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import griddata

import unscatter

RNG = np.random.default_rng(0)
POINTS = RNG.random((300, 2)) * (1, 3)
VALUES = np.sin(4 * POINTS[:, 0]) * np.cos(2 * POINTS[:, 1])
QUERIES = {
    "mgrid": tuple(np.mgrid[0:1:20j, 0:3:60j]),
    "open": (np.linspace(-0.2, 1, 25)[None], np.linspace(3, 0, 50)[:, None]),
    "array": RNG.random((4, 5, 2)),
    "list": [[0.5, 0.5], [9, 9]],
    "scalars": (0.5, 1.5),
    "one": np.array([0.5, 1.5]),
    "none": np.empty((0, 2)),
}


@pytest.mark.parametrize("xi", QUERIES.values(), ids=QUERIES)
@pytest.mark.parametrize("method", ["nearest", "linear", "cubic"])
def test_classical_methods_match_scipy(xi, method):
    actual, expected = (
        call(tuple(POINTS.T), VALUES, xi, method, -7) for call in (unscatter.griddata, griddata)
    )
    assert actual.shape == expected.shape
    assert_allclose(actual, expected, atol=1e-4)


@pytest.mark.parametrize("xi", QUERIES.values(), ids=QUERIES)
def test_default_method_matches_scipy_shape_and_hull(xi):
    actual, expected = unscatter.griddata(POINTS, VALUES, xi), griddata(POINTS, VALUES, xi, "cubic")
    assert_array_equal(np.isnan(actual), np.isnan(expected))
    assert np.nansum(np.abs(actual - expected)) <= 0.03 * actual.size


def test_rescaled_complex_multidimensional_values_match_scipy():
    values = (VALUES + 1j * POINTS[:, 0])[:, None, None] * np.arange(6).reshape(2, 3)
    arguments = POINTS, values, QUERIES["mgrid"], "linear", 0, True
    assert_allclose(unscatter.griddata(*arguments), griddata(*arguments), atol=1e-9)


def test_no_fill_value_fills_everywhere():
    assert np.isfinite(unscatter.griddata(POINTS, VALUES, QUERIES["open"], fill_value=None)).all()


def test_three_dimensional_points_are_rejected():
    with pytest.raises(ValueError, match=r"scipy\.interpolate\.griddata"):
        unscatter.griddata(np.eye(3), [1, 2, 3], np.eye(3))


def test_masked_complex_samples_are_skipped():
    expected, is_masked = POINTS @ [1 + 2j, 3j], np.abs(POINTS - 0.5).max(axis=1) < 0.2
    values = np.ma.masked_array(np.where(is_masked, -5000, expected), is_masked)
    actual = unscatter.griddata(POINTS, values, POINTS[is_masked], method="linear")
    assert_allclose(actual, expected[is_masked])


@pytest.mark.parametrize("select", [np.s_[:], np.s_[:40], np.s_[777:778]])
def test_result_is_independent_of_the_other_queries(select):
    values = np.sin(25 * POINTS[:, 0]) * np.cos(7 * POINTS[:, 1])
    lattice = tuple(np.mgrid[0:1:41j, 0:3:51j])
    expected = unscatter.griddata(POINTS, values, lattice).ravel()[select]
    queries = np.vstack([np.reshape(lattice, (2, -1)).T[select], [0.12345, 0.5]])
    assert_allclose(unscatter.griddata(POINTS, values, queries)[:-1], expected, atol=1e-6)


def test_complete_lattice_is_reconstructed_at_twice_its_resolution(rgb_image):
    y, x = np.mgrid[:21, :25]
    xy, values = np.column_stack([x[::2, ::2].flat, y[::2, ::2].flat]), rgb_image[:21:2, :25:2, 0]
    expected = unscatter.reconstruct(xy, values.ravel(), x.shape)
    assert_allclose(unscatter.griddata(xy, values.ravel(), (x, y)), expected, atol=1e-6)


def test_non_finite_queries_return_the_fill_value():
    actual = unscatter.griddata(
        POINTS, POINTS[:, 0], [[np.nan, 1], [0.5, 1], [1, np.inf]], "linear", -1
    )
    assert_allclose(actual, [-1, 0.5, -1])
