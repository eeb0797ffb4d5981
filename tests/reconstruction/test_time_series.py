import pickle

import numpy as np
import pytest
from scipy import ndimage
from scipy.interpolate import griddata
from skimage import data

from unscatter.core.grid import Grid
from unscatter.core.samples import Samples
from unscatter.core.surface import ReconstructionRequest, ReconstructionSpec
from unscatter.methods import load_reconstructor
from unscatter.reconstruction.time_series import fit_time_series

SIZE = 64
ROWS, COLUMNS = np.mgrid[:SIZE, :SIZE]
SCENE = data.camera()[:256:2, 128:384:2].astype(float)


def make_frames(shifts):
    return np.array(
        [ndimage.map_coordinates(SCENE, [ROWS + 30 + y, COLUMNS + 25 + x]) for x, y in shifts]
    )


def sample_frames(frames, ratio=0.1):
    return np.where(np.random.default_rng(0).random(frames.shape) < ratio, frames, np.nan)


def make_request(frame, noise=0):
    frame = np.atleast_3d(frame)
    is_known = np.isfinite(frame).any(axis=2)
    samples = Samples(np.argwhere(is_known)[:, ::-1].astype(float), frame[is_known], None, 1, noise)
    return ReconstructionRequest(ReconstructionSpec(frame.shape[:2]), samples)


def render_surfaces(surfaces, frames):
    grid = Grid.from_shape(frames.shape[1:3])
    images = [surface.evaluate_grid(*grid.map_centres_to(grid)) for surface in surfaces]
    return np.reshape(images, frames.shape)


def fill_series(frames, method="default", noise=0):
    requests = [make_request(frame, noise) for frame in frames]
    return render_surfaces(fit_time_series(load_reconstructor(method), requests), frames)


def fill_separately(frames, noise=0):
    requests = [make_request(frame, noise) for frame in frames]
    return render_surfaces(map(load_reconstructor("default"), requests), frames)


def compute_rms(errors):
    return np.sqrt(np.mean(errors**2))


@pytest.mark.parametrize("speed", [0, 0.3])
def test_slow_scene_has_less_error_than_pooling(speed):
    frames = make_frames(np.outer(range(6), [speed, speed / 2]))
    sampled = sample_frames(frames)
    means = np.ma.masked_invalid(sampled).mean(axis=0)
    pooled = griddata(np.argwhere(~means.mask), means.compressed(), (ROWS, COLUMNS))
    result, is_inside = fill_series(sampled), np.isfinite(pooled)
    assert compute_rms((result - frames)[:, is_inside]) < compute_rms(
        (pooled - frames)[:, is_inside]
    )
    np.testing.assert_array_equal(result[np.isfinite(sampled)], frames[np.isfinite(sampled)])


def test_large_shifts_and_changes_of_level_are_compensated(rng):
    frames = make_frames(rng.uniform(-5, 5, (5, 2))) + 30 * np.arange(5)[:, None, None]
    sampled = sample_frames(frames)
    assert compute_rms(fill_series(sampled) - frames) < 0.85 * compute_rms(
        fill_separately(sampled) - frames
    )


@pytest.mark.parametrize("image", [data.camera(), data.gravel()], ids=["objects", "texture"])
def test_unrelated_frames_cost_at_most_two_percent(image):
    frames = image[150:214, 100:356].reshape(SIZE, 4, SIZE).swapaxes(0, 1).astype(float)
    sampled = sample_frames(frames)
    assert compute_rms(fill_series(sampled) - frames) < 1.02 * compute_rms(
        fill_separately(sampled) - frames
    )


def test_fast_change_does_not_degrade_smooth_field():
    frames = np.array(
        [
            np.sin(COLUMNS / 9 + time**2 / 9) * np.cos(ROWS / 7) + np.sin(ROWS / 5 - time)
            for time in range(3)
        ]
    )
    sampled = sample_frames(frames)
    assert compute_rms(fill_series(sampled) - frames) < 1.02 * compute_rms(
        fill_separately(sampled) - frames
    )


def test_moving_object_leaves_no_ghost():
    frames = make_frames(np.zeros((6, 2))) / 2
    is_object = np.array([np.hypot(COLUMNS - 7 - 10 * time, ROWS - 32) < 8 for time in range(6)])
    frames[is_object] = 400
    is_trail = is_object.any(axis=0) & ~ndimage.binary_dilation(is_object, np.ones((1, 9, 9)))
    assert (fill_series(sample_frames(frames))[is_trail] > 200).mean() < 0.005


def test_holes_are_filled_from_other_frames(rng):
    frames = make_frames(np.zeros((3, 2)))
    is_cloud = ndimage.gaussian_filter(rng.normal(size=frames.shape), (0, 4, 4)) > 0.04
    sampled = np.where(is_cloud, np.nan, frames)
    assert compute_rms(fill_series(sampled) - frames) < 0.5 * compute_rms(
        fill_separately(sampled) - frames
    )


def test_noise_is_averaged_over_frames(rng):
    frames = make_frames(np.zeros((3, 2)))
    sampled = sample_frames(rng.normal(frames, 15), 0.6)
    assert compute_rms(fill_series(sampled, noise=15) - frames) < 0.85 * compute_rms(
        fill_separately(sampled, 15) - frames
    )


def test_empty_frames_are_interpolated_in_time():
    frames = np.array([np.nan, 1, np.nan, np.nan, 7, np.nan])[:, None, None] * np.ones((8, 8))
    np.testing.assert_allclose(fill_series(frames)[:, 3, 3], [1, 1, 3, 5, 7, 7])


def test_surfaces_pickle():
    frames = sample_frames(make_frames(np.zeros((2, 2))))
    surfaces = list(fit_time_series(load_reconstructor("nearest"), [*map(make_request, frames)]))
    copies = pickle.loads(pickle.dumps(surfaces))
    np.testing.assert_array_equal(
        render_surfaces(copies, frames), render_surfaces(surfaces, frames)
    )


@pytest.mark.parametrize("seed", range(20))
def test_degenerate_series_is_finite_and_keeps_known_pixels(seed):
    rng = np.random.default_rng(seed)
    count, (height, width) = rng.choice([1, 2, 4]), rng.choice([1, 2, 9, 30], 2)
    scene = [SCENE[40:, 40:], SCENE * 0, SCENE > 100, SCENE * 1e200, SCENE * 1e-200][seed % 5]
    frames = np.tile(scene[:height, :width, None] * 1.0, (count, 1, 1, rng.choice([1, 2])))
    is_known = rng.random(frames.shape) < rng.choice([0, 0.1, 0.5, 0.99, 1], (count, 1, 1, 1))
    is_known[0, 0, 0] = True
    result = fill_series(np.where(is_known, frames, np.nan), "nearest")
    assert np.isfinite(result).all()
    np.testing.assert_allclose(result[is_known], frames[is_known])
