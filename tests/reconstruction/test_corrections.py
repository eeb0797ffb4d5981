from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import unscatter
from unscatter.core.samples import Samples, argsort_by_row
from unscatter.reconstruction.corrections import (
    balance_weights,
    compensate_kernel_bias,
    correct_residuals,
    restore_exact_samples,
)
from unscatter.sampling.resample import SHARP_CUBIC, interpolate_points

SIZE = 48
PIXELS = {"shape": (SIZE, SIZE), "extent": (-0.5, SIZE - 0.5, SIZE - 0.5, -0.5)}
Y, X = np.mgrid[:SIZE, :SIZE]


def draw_positions(rng, density):
    return rng.uniform(-0.5, SIZE - 0.5, (density * SIZE**2, 2))


def evaluate_ridge(x, y):
    return np.tanh((x + y - SIZE) / 2)


def compute_rms(error):
    return np.sqrt(np.mean(np.square(error[4:-4, 4:-4])))


def run_correction(image, xy, values):
    samples, image = Samples(xy, values[:, None]), image[..., None].copy()
    correct_residuals(image, samples[argsort_by_row(samples)])
    return image[..., 0]


@pytest.mark.parametrize("density", [2, 6, 12])
def test_dense_smooth_ridge_is_more_accurate_than_linear(density, rng):
    xy = draw_positions(rng, density)
    default, linear = (
        compute_rms(
            unscatter.reconstruct(xy, evaluate_ridge(*xy.T), method=method, **PIXELS)
            - evaluate_ridge(X, Y)
        )
        for method in ("default", "linear")
    )
    assert default < linear


@pytest.mark.parametrize("density", [12, 80])
def test_dense_noise_falls_below_noise_of_pixel_means(density, rng):
    xy = draw_positions(rng, density)
    values = np.sin(xy[:, 0] / 6) + rng.normal(0, 0.1, len(xy))
    assert (
        compute_rms(unscatter.reconstruct(xy, values, **PIXELS) - np.sin(X / 6))
        < 0.07 / density**0.5
    )


@pytest.mark.parametrize("unit", [1, 1e-200, 1e200])
def test_residual_correction_recovers_parabola_in_any_unit(unit, rng):
    xy, expected = draw_positions(rng, 20), X**2 * unit
    start = expected + np.cos(Y / 9) * unit
    assert compute_rms((run_correction(start, xy, xy[:, 0] ** 2 * unit) - expected) / unit) < 0.01


def test_residual_correction_ignores_noise(rng):
    xy, flat = draw_positions(rng, 20), np.zeros(X.shape)
    assert_allclose(run_correction(flat, xy, rng.normal(size=len(xy))), 0, atol=0.4)
    assert compute_rms(run_correction(flat, xy, rng.normal(size=len(xy)))) < 0.02


def test_residual_correction_ignores_tracks(rng):
    xy, flat = draw_positions(rng, 20), np.zeros(X.shape)
    xy[:, 1] = xy[:, 1].clip(min=0) // 6 * 6
    assert not run_correction(flat, xy, np.ones(len(xy)))[4:].any()


def test_compensated_positions_read_ramp_without_bias(rng):
    xy = rng.uniform(4, 40, (200, 2))
    values = interpolate_points(X[..., None] * 1.0, compensate_kernel_bias(xy), SHARP_CUBIC)
    assert_allclose(values[:, 0], xy[:, 0], atol=0.01)


def test_only_pixels_with_centred_samples_are_restored():
    xy = np.array([[0, 0], [4, 2], [4, 2], [7, 3], [7.3, 3.2], [29, 8]])
    image, expected = np.zeros((2, 9, 30, 1))
    restore_exact_samples(image, Samples(xy, np.arange(1.0, 7)[:, None]))
    expected[[0, 2, 8], [0, 4, 29], 0] = 1, 2.5, 6
    assert_allclose(image, expected)


def test_weights_are_relative_to_neighbours():
    samples = Samples(np.array([[0, 0], [1, 0], [5, 5], [6, 5], [9, 0]]), np.zeros((5, 1)))
    weighted = replace(samples, weights=np.array([4, 0.5, 1e-4, 1e-5, 1e-9]))
    assert_allclose(balance_weights((10, 10), weighted).weights, [4, 0.5, 1, 0.1, 1], rtol=1e-6)


def test_low_weights_without_noise_keep_isolated_samples(rng):
    xy = draw_positions(rng, 1)[::2]
    values, weights = evaluate_ridge(*xy.T), np.where(xy[:, 0] < 20, 1e-4, 1)
    weighted, linear = (
        unscatter.reconstruct(xy, values, weights=weights, method=method, **PIXELS)
        for method in ("default", "linear")
    )
    assert compute_rms(weighted - evaluate_ridge(X, Y)) < compute_rms(linear - evaluate_ridge(X, Y))
