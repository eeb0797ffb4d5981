import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import unscatter

SHAPE, EXTENT = (20, 20), (0, 1, 1, 0)


def fit_field(xy, values, noise=None, weights=None):
    return unscatter.fit(
        xy, values, SHAPE, extent=EXTENT, method="kriging", noise=noise, weights=weights
    )


def compute_waves(xy):
    return np.sin(5 * xy[..., 0]) * np.cos(4 * xy[..., 1])


def get_centres(field):
    return np.stack(np.meshgrid(field.x, field.y), axis=-1)


def compute_rms(values):
    return np.sqrt(np.mean(np.square(values)))


def measure_error(field):
    return compute_rms(field.render() - compute_waves(get_centres(field)))


@pytest.mark.parametrize(
    ("count", "smoothness", "anisotropy", "deviation", "noise"),
    [
        (200, 0.5, 1, 0, None),
        (600, 1.5, 4, 0, None),
        (600, 1.5, 2, 0.2, "auto"),
        (250, 1.5, 1, 0.2, 0.2),
    ],
)
def test_simulated_field_is_predicted_optimally_with_calibrated_errors(
    count, smoothness, anisotropy, deviation, noise, rng, compute_matern
):
    xy, centres = rng.random((count, 2)), (np.indices(SHAPE).T.reshape(-1, 2) + 0.5) / 20
    points = np.r_[xy, centres] @ [[0.8, 0.6], [-0.6, 0.8]] * [6, 6 * anisotropy]
    matrix = compute_matern(cdist(points, points), smoothness) + 1e-9 * np.eye(len(points))
    target = np.linalg.cholesky(matrix) @ rng.normal(size=len(points))
    values = target[:count] + rng.normal(0, deviation, count)
    coefficients = np.linalg.solve(matrix[:count, :count] + deviation**2 * np.eye(count), values)
    optimal_errors = matrix[count:, :count] @ coefficients - target[count:]
    field = fit_field(xy, values, noise)
    errors = field.render().ravel() - target[count:]
    assert compute_rms(errors) < 1.05 * compute_rms(optimal_errors)
    assert compute_rms(errors / field.error().ravel()) == pytest.approx(1, abs=0.2)


def test_exact_samples_are_reproduced_despite_a_nugget(rng):
    xy = rng.random((400, 2))
    values = compute_waves(xy) + rng.normal(0, 0.3, 400)
    field = fit_field(xy, values)
    assert_allclose(field.at(xy), values, atol=1e-12)
    assert measure_error(field) < 0.12
    assert np.median(field.error()) == pytest.approx(0.3, rel=0.15)


@pytest.mark.parametrize("noise", [0.3, "auto"])
def test_noise_is_removed_at_the_samples(noise, rng):
    xy = rng.random((200, 2))
    field = fit_field(xy, compute_waves(xy) + rng.normal(0, 0.3, 200), noise)
    assert compute_rms(field.at(xy) - compute_waves(xy)) < 0.13


def test_dense_noise_is_averaged_beyond_one_neighbourhood(rng):
    xy = rng.random((12_000, 2))
    field = fit_field(xy, compute_waves(xy) + rng.normal(0, 1, len(xy)), noise=1)
    assert measure_error(field) < 1 / np.sqrt(224)  # the error of a neighbourhood's plain mean


@pytest.mark.parametrize("noise", [None, "auto"])
def test_weights_discount_noisy_samples(noise, rng):
    xy, deviations = rng.random((150, 2)), np.tile([0.01, 1], 75)
    values = compute_waves(xy) + rng.normal(0, deviations)
    weighted = fit_field(xy, values, noise, deviations**-2)
    assert measure_error(weighted) < 0.2 * measure_error(fit_field(xy, values, noise))


def test_channels_have_independent_covariances(rng):
    xy = rng.random((80, 2))
    channels = 1e-150 * compute_waves(xy), 1e150 * rng.random(80), np.full(80, 3.0)
    field = fit_field(xy, np.column_stack(channels))
    for index, values in enumerate(channels):
        assert_array_equal(field.render()[..., index], fit_field(xy, values).render())
        assert_array_equal(field.error()[..., index], fit_field(xy, values).error())


def test_one_mismatched_close_pair_does_not_overshoot(rng):
    xy = rng.random((6000, 2))
    xy[0] = xy[1] + 1e-7
    values = compute_waves(xy) + (np.arange(len(xy)) == 0)
    field = fit_field(xy, values)
    points = xy[0] + rng.normal(0, 0.01, (100, 2))
    assert np.abs(field.at(points) - compute_waves(points)).max() < 1


@pytest.mark.parametrize("layout", ["collinear", "distant_sample", "duplicates"])
def test_degenerate_layout_is_interpolated(layout, rng):
    xy = rng.random((800, 2))
    if layout == "collinear":
        xy[:, 1] = xy[:, 0]
    elif layout == "distant_sample":
        xy[0] = 1e6
    else:
        xy[:100] = xy[100:200]
    field = fit_field(xy[:400], compute_waves(xy[:400]))
    assert compute_rms(field.at(xy[400:]) - compute_waves(xy[400:])) < 0.01
    assert np.abs(field.render()).max() < 3


@pytest.mark.parametrize("count", [1, 2, 400])
def test_constant_has_no_error(count, rng):
    field = fit_field(rng.random((count, 2)), np.full(count, 0.1))
    assert_array_equal(field.render(), 0.1)
    assert_array_equal(field.error(), 0)


@pytest.mark.parametrize("noise", [1e-300, 1e300, "auto"])
@pytest.mark.parametrize("count", [1, 2, 3, 30])
def test_extreme_noise_and_weights_give_finite_results(count, noise, rng):
    field = fit_field(
        rng.random((count, 2)), rng.random(count), noise, np.geomspace(1e-30, 1e30, count)
    )
    assert np.isfinite(field.render()).all()
    assert np.isfinite(field.error()).all()


def test_fill_error_is_zero_only_at_known_pixels(rng):
    image, known = rng.random((24, 24)).cumsum(axis=0), rng.random((24, 24)) < 0.6
    assert_array_equal(unscatter.fill_error(image, known=known, method="kriging") == 0, known)


def test_no_points_give_an_empty_result(rng):
    assert fit_field(rng.random((310, 2)), rng.random(310)).at(np.empty((0, 2))).shape == (0,)


def test_documented_recipe_recovers_the_field():
    docs_directory = Path(__file__).parents[3] / "docs"
    recipes = runpy.run_path(str(docs_directory / "draw_recipes.py"))
    code = recipes["extract_code"]((docs_directory / "kriging.md").read_text())
    names = recipes["run_code"](code)
    errors = names["image"] - names["compute_grade"](
        *np.meshgrid(names["field"].x, names["field"].y)
    )
    assert compute_rms(errors) < 0.1
    assert np.mean(np.abs(errors) < 2 * names["sigma"]) > 0.9
