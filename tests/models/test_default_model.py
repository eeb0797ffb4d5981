"""Accuracy and invariants of the shipped models of the default family."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import unscatter
from unscatter.evaluation.protocols import EXPERIMENTS, draw_known_mask


def compute_rms(error):
    return np.sqrt(np.mean(np.square(error)))


@pytest.mark.parametrize(
    ("experiment", "setting", "peer"),
    [
        ("missing", 0.2, "cubic"),
        ("missing", 0.8, "cubic"),
        ("off-grid", 0.2, "cubic"),
        ("off-grid", 0.8, "cubic"),
        ("missing+upscale", 2, "cubic"),
        ("upscale", 3, "lanczos"),
    ],
)
def test_default_beats_interpolation_on_photograph(full_rgb_image, experiment, setting, peer):
    image, score = full_rgb_image[250:410, 250:410], EXPERIMENTS[experiment].score
    assert score(image, setting, "default").psnr > score(image, setting, peer).psnr + 1


@pytest.mark.parametrize("shape", [(30, 40), (300, 400), (200, 20), (4, 5)])
def test_plane_is_reproduced(shape, rng):
    xy = rng.random((300, 2)) * (40, 30)
    field = unscatter.fit(xy, xy @ (2, -3) + 5, shape)
    assert_allclose(field.render(), 2 * field.x - 3 * field.y[:, None] + 5, atol=1e-8)


@pytest.mark.parametrize("scale", [1.5, 2, 7])
def test_upscaled_ramp_is_not_shifted(scale):
    ramp = np.tile(np.arange(10.0), (6, 1))
    expected = (np.arange(10 * scale) + 0.5) / scale - 0.5
    assert_allclose(unscatter.upscale(ramp, scale)[3], expected, atol=1e-9)


def test_smooth_field_error_is_under_quarter_of_linear(rng):
    def evaluate_field(x, y):
        return np.sin(x / 20) * np.cos(y / 20)

    xy, extent = rng.uniform(-8, 88, (1850, 2)), (-0.5, 79.5, 79.5, -0.5)
    expected = evaluate_field(*np.mgrid[:80, :80][::-1])
    default, linear = (
        unscatter.reconstruct(xy, evaluate_field(*xy.T), (80, 80), extent=extent, method=method)
        for method in ("default", "linear")
    )
    assert compute_rms(default - expected) < compute_rms(linear - expected) / 4


def test_step_overshoot_is_bounded(rng):
    xy = rng.uniform(0, 64, (800, 2))
    image = unscatter.reconstruct(xy, xy[:, 0] + xy[:, 1] / 3 > 40, (64, 64))
    assert np.abs(image - 0.5).max() < 0.8  # cubic griddata reaches 1.5 or more


def test_conflicting_samples_are_not_amplified(rng):
    xy = rng.uniform(0, 48, (400, 2))
    pairs = np.vstack([xy, xy + rng.normal(size=xy.shape) * 0.02])
    image = unscatter.reconstruct(pairs, np.repeat([-1, 1], 400), (48, 48))
    assert np.abs(image).max() < 1


def test_samples_on_pixel_centres_are_reproduced(rgb_image):
    rows, columns = np.nonzero(draw_known_mask(rgb_image.shape[:2], 0.3))
    image = unscatter.reconstruct(np.column_stack([columns, rows]), rgb_image[rows, columns])
    assert_array_equal(image[rows, columns], rgb_image[rows, columns])


def test_three_equal_channels_equal_one_channel(rgb_image):
    grey = rgb_image[..., 1].astype(float)
    upscaled = unscatter.upscale(np.dstack([grey] * 3), 2)
    assert np.ptp(upscaled, axis=2).max() < 1e-3
    assert compute_rms(upscaled[..., 0] - unscatter.upscale(grey, 2)) < 0.2


def test_unrelated_channels_do_not_leak(full_rgb_image):
    maps = np.dstack([full_rgb_image[top : top + 64, 150:214, 1] for top in (60, 200, 350)]) / 255
    known = draw_known_mask((64, 64), 0.3)
    actual = unscatter.fill(maps, known=known)
    for channel in range(3):
        expected = unscatter.fill(maps[..., channel], known=known)
        assert compute_rms(actual[..., channel] - expected) < 1e-3


def test_photograph_is_detected_as_colour(rgb_image):
    known = draw_known_mask(rgb_image.shape[:2], 0.2)
    auto, colour, separate = (
        unscatter.fill(rgb_image, known=known, channels=mode)
        for mode in ("auto", "colour", "separate")
    )
    assert_array_equal(auto, colour)
    assert not np.array_equal(auto, separate)
