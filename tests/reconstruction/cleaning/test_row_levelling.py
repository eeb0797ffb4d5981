import numpy as np
import pytest

from unscatter.reconstruction.cleaning.row_levelling import estimate_row_offsets


def estimate(image):
    return estimate_row_offsets(image[..., None])[..., 0]


@pytest.mark.parametrize("deviation", [0.05, 0.3, 1])
def test_error_is_below_row_mean_and_median_difference(generator, terrain, deviation):
    offsets = generator.normal(0, deviation, (96, 1))
    image = terrain + offsets
    steps = np.median(np.diff(image, axis=0, prepend=image[:1]), axis=1, keepdims=True)
    peers = [image.mean(axis=1, keepdims=True), steps.cumsum(axis=0), 0]
    assert np.std(estimate(image) - offsets) < 0.9 * min(np.std(peer - offsets) for peer in peers)


def test_level_image_is_unchanged(terrain):
    assert np.abs(estimate(terrain)).max() < 0.01


@pytest.mark.parametrize("feature", ["step", "grating", "ridge"])
@pytest.mark.parametrize("deviation", [0, 0.1])
def test_features_along_rows_are_kept(generator, terrain, feature, deviation):
    y = np.arange(96)[:, None]
    profile = {"step": y > 40, "grating": np.sin(y / 3), "ridge": np.exp(-((y - 50) ** 2) / 20)}
    offsets = generator.normal(0, deviation, (96, 1))
    errors = estimate(2 * profile[feature] + 0.1 * terrain + offsets) - offsets
    assert np.std(errors) < 0.01 + 0.8 * deviation


def test_tilt_and_bow_are_kept(generator):
    y, x = np.mgrid[:96, :96] / 96
    offsets = generator.normal(0, 0.1, (96, 1))
    image = 5 * y + x + 4 * (x**2 + y**2) + generator.normal(0, 0.01, x.shape)
    assert np.std(estimate(image + offsets) - offsets) < 0.4 * offsets.std()


@pytest.mark.parametrize("drifts", [False, True])
def test_particles_leave_no_shadows(generator, drifts):
    y, x = np.mgrid[:96, :96]
    image = 10 * (np.hypot(x - 30, y - 40) < 15) + generator.normal(0, 0.05, x.shape)
    offsets = generator.normal(size=(96, 1))
    offsets = 0.3 * offsets.cumsum(axis=0) if drifts else offsets
    # Subtracting row means would leave an error of 1.2.
    assert np.std(estimate(image + offsets) - offsets) < 0.3


def test_single_offset_row_is_restored(terrain):
    offsets = 2.0 * (np.arange(96) == 40)[:, None]
    assert np.abs(estimate(terrain + offsets) - offsets).max() < 0.2


def test_spikes_do_not_shift_rows(generator, terrain):
    offsets = generator.normal(0, 0.3, (96, 1))
    spikes = 1e4 * (generator.random(terrain.shape) < 0.005)
    assert np.std(estimate(terrain + offsets + spikes) - offsets) < 0.15


@pytest.mark.parametrize("gaps", ["hole", "row", "alternate rows", "random rows", "pixels"])
def test_rows_with_gaps_are_levelled(generator, terrain, gaps):
    y, x = np.mgrid[:96, :96]
    is_missing = {
        "hole": np.hypot(x - 30, y - 40) < 20,
        "row": y == 50,
        "alternate rows": y % 2 == 1,
        "random rows": generator.random(96)[y] < 0.4,
        "pixels": generator.random(x.shape) < 0.75,
    }[gaps]
    offsets = generator.normal(0, 0.5, (96, 1))
    errors = estimate(np.where(is_missing, np.nan, terrain + y + offsets)) - offsets
    assert np.std(errors[~is_missing.all(axis=1)]) < 0.25


def test_channels_have_independent_offsets_in_their_own_units(generator, terrain):
    image = terrain + generator.normal(0, 0.3, (96, 1))
    actual = estimate_row_offsets(np.dstack([image * 1e-200, 1e6 - image, image * np.nan]))
    expected = estimate(image)
    np.testing.assert_allclose(actual * [1e200, -1, 1], np.dstack([expected] * 3) * [1, 1, 0], 1e-4)


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (3, 3), (40, 40)])
def test_constant_image_has_zero_offsets(shape):
    np.testing.assert_array_equal(estimate(np.ones(shape)), np.zeros((shape[0], 1)))


def test_offsets_on_constant_image_are_removed(generator):
    offsets = generator.normal(size=(40, 1))
    assert np.std(estimate(np.tile(offsets, 40)) - offsets) < 0.05
