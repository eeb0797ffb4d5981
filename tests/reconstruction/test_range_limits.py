import numpy as np
import pytest

import unscatter


def compute_overshoot(image, values):
    """Return how far `image` exceeds the range of `values`, as a fraction of that range."""
    return max(image.max() - values.max(), values.min() - image.min()) / np.ptp(values)


def render_disc(scale=1):
    rows, columns = (np.indices((32 * scale, 32 * scale)) + 0.5) / scale - 0.5
    return (np.hypot(columns - 14, rows - 13) < 8).astype(float)


@pytest.mark.parametrize("scale", [2, 4, 8])
def test_upscaled_binary_disc_has_bounded_overshoot(scale):
    disc, expected = render_disc(), render_disc(scale)
    image = unscatter.upscale(disc, scale)
    assert compute_overshoot(image, disc) <= 0.02
    nearest = np.kron(disc, np.ones((scale, scale)))
    assert np.std(image - expected) < 1.15 * np.std(nearest - expected)


def test_step_between_intermediate_levels_has_bounded_overshoot():
    levels = np.pad(render_disc(), (0, 12))
    levels[:, -4:], levels[-4:] = 10, -5
    assert compute_overshoot(unscatter.upscale(levels, 4)[:128, :128], render_disc()) <= 0.15


def test_soundings_beside_coast_stay_below_sea_level(rng):
    x = np.linspace(0, 100, 400)
    xy = np.vstack([np.column_stack([x, y + x * rng.uniform(-0.5, 0.5)]) for y in range(0, 100, 3)])
    offshore = 100 + 8 * np.sin(xy[:, 0] / 9) - xy.sum(axis=1)
    xy, offshore = xy[offshore > 0], offshore[offshore > 0]
    depths = -9 - 3000 * np.tanh(offshore / 20) ** 2 * rng.uniform(0.9, 1.1, len(xy))
    image = unscatter.reconstruct(xy, depths, (128, 128), extent=(0, 100, 0, 100))
    assert np.mean(image > 0) < 0.005


@pytest.mark.parametrize("noise", [0, 0.05])
def test_gradient_across_narrow_strip_is_not_extrapolated(noise, rng):
    x, offsets = rng.uniform(0, 1000, 400), rng.uniform(-10, 10, 400)
    values = 5 + 0.2 * offsets + rng.normal(0, noise, 400)
    image = unscatter.reconstruct(np.column_stack([x, x + offsets]), values)
    assert compute_overshoot(image, values) <= 0.25
    assert image.mean() == pytest.approx(5, abs=1)


def test_filled_depths_stay_within_measured_range(rng):
    rows, columns = np.indices((96, 128))
    edge_distances = rows - 40 - columns / 4
    depths = np.where(edge_distances > 0, 800 + np.abs(columns - 60) // 4, 2500 + 8 * columns)
    is_missing = np.abs(edge_distances + 4) < rng.uniform(3, 7, 128)
    image = unscatter.fill(depths * ~is_missing, nodata=0)
    assert compute_overshoot(image, depths[~is_missing]) <= 0.02


def test_peak_between_samples_is_not_flattened(rng):
    xy = rng.uniform(-48, 48, (600, 2))
    xy = xy[np.hypot(*xy.T) > 5]
    values = np.exp(-np.square(xy).sum(axis=1) / 72) + rng.normal(0, 0.003, len(xy))
    assert values.max() < 0.72
    assert unscatter.fit(xy, values).at([0, 0]) > 0.8
