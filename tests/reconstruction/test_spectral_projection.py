import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import unscatter
from unscatter.core.samples import InMemorySampleSource
from unscatter.reconstruction.spectral_projection import fit_spectral_projection


@pytest.fixture
def cube(full_rgb_image, rng):
    """40 channels, each in its own unit, that mix three images."""
    images = [full_rgb_image[start:, start:, 1][:48, :48] for start in (90, 200, 330)]
    return np.dstack(images) @ rng.random((3, 40)) * 10 ** rng.uniform(-3, 3, 40)


@pytest.fixture
def fit_projection(make_pixel_samples):
    def fit(cube, subsample_size=48 * 48):
        samples = make_pixel_samples(cube)
        subsample = samples[np.arange(subsample_size)]
        return fit_spectral_projection(InMemorySampleSource(samples), subsample)

    return fit


def compute_relative_error(actual, expected):
    return np.mean(np.sqrt(np.mean((actual - expected) ** 2, (0, 1))) / expected.std((0, 1)))


def test_round_trip(cube, fit_projection, run_round_trip):
    assert_allclose(run_round_trip(fit_projection(cube), cube), cube, rtol=1e-6)


@pytest.mark.parametrize("noise", [0, 0.1])
def test_components_are_as_accurate_as_separate_channels(cube, fit_projection, rng, noise):
    measured = cube + rng.normal(size=cube.shape) * cube.std(axis=(0, 1)) * noise
    assert len(fit_projection(measured).mixing) <= 4
    known = rng.random(cube.shape[:2]) < 0.3
    projected, separate = (
        compute_relative_error(unscatter.fill(measured, known=known, channels=mode), cube)
        for mode in ("auto", "separate")
    )
    assert projected < 1.02 * separate


def test_unrelated_channels_are_not_projected(full_rgb_image, fit_projection):
    images = [full_rgb_image[top : top + 48, :48, 1] for top in range(0, 440, 11)]
    assert fit_projection(np.dstack(images) * 1.0) is None


def test_feature_outside_subsample_is_kept(cube, fit_projection, run_round_trip, rng):
    noise = 0.01 * cube.std(axis=(0, 1))
    measured = cube + rng.normal(size=cube.shape) * noise
    measured[-1, -1, 7] += 15 * noise[7]
    projection = fit_projection(measured, 2000)
    assert projection.mixing.shape == (4, 40)
    assert_allclose(run_round_trip(projection, measured)[..., 7], measured[..., 7], rtol=1e-9)


def test_known_pixels_are_exact(cube, rng):
    known = rng.random(cube.shape[:2]) < 0.4
    image = unscatter.reconstruct(np.argwhere(known)[:, ::-1], cube[known], (48, 48))
    assert_array_equal(image[known], cube[known])


def test_errors_are_calibrated(cube, rng):
    known = rng.random(cube.shape[:2]) < 0.4
    field = unscatter.fit(np.argwhere(known)[:, ::-1], cube[known], (48, 48))
    assert 0.88 < np.mean((np.abs(field.render() - cube) <= 2 * field.error())[~known]) < 0.99
