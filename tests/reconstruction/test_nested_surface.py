import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import griddata

import unscatter


def compute_rms(values):
    return np.sqrt(np.mean(np.square(values)))


def evaluate_patch(xy):
    envelope = np.exp(-np.square(xy - 515).sum(axis=-1) / 800)
    return xy[..., 0] / 500 + envelope * np.sin(xy[..., 0] / 3) * np.cos(xy[..., 1] / 3)


@pytest.fixture(scope="module")
def patch_xy():
    """300 of the 500 positions lie in 0.1% of the area."""
    rng = np.random.default_rng(0)
    return np.vstack([rng.uniform(0, 1000, (200, 2)), rng.uniform(500, 530, (300, 2))])


@pytest.fixture(scope="module")
def patch_field(patch_xy):
    return unscatter.fit(patch_xy, evaluate_patch(patch_xy), (64, 64))


@pytest.mark.parametrize("noise", [None, 0.01])
def test_distant_sample_does_not_reduce_resolution(noise, rng):
    def evaluate_survey(xy):
        return np.sin(xy[:, 0] / 100) * np.cos(xy[:, 1] / 100)

    origin = np.array([500_000, 4_100_000])
    xy, queries = origin + rng.uniform(0, 1000, (3000, 2)), origin + rng.uniform(99, 900, (500, 2))
    values = np.append(evaluate_survey(xy) + rng.normal(0, 0.01, len(xy)), 0)
    xy, expected = np.vstack([xy, [0, 0]]), evaluate_survey(queries)
    error = compute_rms(unscatter.fit(xy, values, noise=noise).at(queries) - expected)
    assert error < compute_rms(griddata(xy, values, queries) - expected)


def test_dense_patch_is_resolved(patch_xy, patch_field, rng):
    queries = rng.uniform(503, 527, (500, 2))
    expected, linear = (
        evaluate_patch(queries),
        griddata(patch_xy, evaluate_patch(patch_xy), queries),
    )
    assert compute_rms(patch_field.at(queries) - expected) < compute_rms(linear - expected)


def test_blend_passes_through_samples(patch_xy, patch_field):
    assert_allclose(patch_field.at(patch_xy), evaluate_patch(patch_xy), atol=1e-6)


def test_finer_rendering_equals_queries(patch_field):
    centres = np.dstack(np.meshgrid(*[np.arange(480, 550) + 0.5] * 2))
    image = patch_field.render((70, 70), extent=(480, 550, 550, 480))
    assert_allclose(image, patch_field.at(centres), atol=1e-6)


def test_cluster_within_cluster_is_resolved(patch_xy, rng):
    def evaluate_detail(xy):
        envelope = np.exp(-np.square(xy - 510).sum(axis=1) * 50)
        return evaluate_patch(xy) + envelope * np.cos(40 * xy[:, 1])

    xy = np.vstack([patch_xy, rng.uniform(509.85, 510.15, (150, 2))])
    queries = rng.uniform(509.88, 510.12, (200, 2))
    expected, linear = evaluate_detail(queries), griddata(xy, evaluate_detail(xy), queries)
    actual = unscatter.fit(xy, evaluate_detail(xy), (64, 64)).at(queries)
    assert compute_rms(actual - expected) < compute_rms(linear - expected)
