import numpy as np
import pytest
from skimage import data

from unscatter.reconstruction.cleaning.outliers import find_image_outliers, find_outliers


def sample_surface(generator, count=3000):
    xy = generator.uniform(0, 100, (count, 2))
    return xy, np.sin(xy[:, :1] / 9) * np.cos(xy[:, 1:] / 7) + generator.normal(0, 0.02, (count, 1))


def add_spikes(generator, values, count, amplitude):
    rows = np.sort(generator.choice(len(values), count, replace=False))
    values[rows, 0] += amplitude * generator.choice([-1, 1], count)
    return rows


def sample_stars(generator, count):
    xy, centres = generator.uniform(0, 128, (count, 2)), generator.uniform(0, 128, (60, 2))
    profiles = np.exp(-np.square(xy[:, None] - centres).sum(axis=2) / (2 * 1.2**2))
    return xy, (profiles @ np.geomspace(5, 300, 60) + generator.normal(size=count))[:, None]


@pytest.mark.parametrize(("count", "amplitude"), [(0, 0), (1, 2), (15, 1), (15, 1e30), (90, 20)])
def test_mask_equals_added_spikes(generator, count, amplitude):
    xy, values = sample_surface(generator)
    expected = add_spikes(generator, values, count, amplitude)
    np.testing.assert_array_equal(np.flatnonzero(find_outliers(xy, values)), expected)


def test_large_spikes_do_not_hide_small_ones(generator):
    xy, values = sample_surface(generator)
    values[:20, 0] += np.geomspace(1, 1e20, 20)
    assert np.flatnonzero(find_outliers(xy, values)).tolist() == list(range(20))


def test_adjacent_spikes_are_rejected(generator):
    xy, values = sample_surface(generator)
    xy[1] = xy[0] + 0.5
    values[:15] += 10
    assert np.flatnonzero(find_outliers(xy, values)).tolist() == list(range(15))


@pytest.mark.parametrize("count", [1600, 5000])
def test_clean_stars_are_kept(generator, count):
    assert not find_outliers(*sample_stars(generator, count)).any()


def test_spikes_as_bright_as_stars_are_separated_from_them(generator):
    xy, values = sample_stars(generator, 6000)
    expected = generator.choice(np.flatnonzero(values < 3), 30, replace=False)
    values[expected] += 150
    assert set(np.flatnonzero(find_outliers(xy, values))) == set(expected)


def test_steep_step_is_kept_among_spikes(generator):
    x, y = generator.uniform(0, 4000, 1500), generator.uniform(0, 3000, 1500)
    values = 40 * np.sin(x / 500) * np.cos(y / 700) + 30 * np.tanh((x - y - 500) / 80)
    values[::300] += 500
    mask = find_outliers(np.column_stack([x, y]), values[:, None])
    assert np.flatnonzero(mask).tolist() == list(range(0, 1500, 300))


def test_photograph_loses_only_its_spikes(generator):
    image = data.camera()[::4, ::4, None].astype(float)
    image[generator.random(image.shape) > 0.3] = np.nan
    assert not find_image_outliers(image).any()
    is_spike = np.isfinite(image) & (generator.random(image.shape) < 0.005)
    np.testing.assert_array_equal(find_image_outliers(image + 700 * is_spike), is_spike)


def test_complete_image_loses_only_its_spikes(generator, terrain):
    is_spike = generator.random((*terrain.shape, 1)) < 0.005
    np.testing.assert_array_equal(find_image_outliers(terrain[..., None] + 4 * is_spike), is_spike)


@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e200, 0), (-1, 1e6)])
def test_mask_is_independent_of_units(generator, scale, offset):
    xy, values = sample_surface(generator)
    expected = add_spikes(generator, values, 15, 1)
    mask = find_outliers(xy * 1e-9, values * scale + offset)
    np.testing.assert_array_equal(np.flatnonzero(mask), expected)


def test_few_spikes_reject_every_valid_channel_of_their_samples(generator):
    xy, values = sample_surface(generator)
    values = np.hstack([values, values, values * np.nan])
    expected = np.zeros(values.shape, bool)
    expected[add_spikes(generator, values, 10, 5), :2] = True
    np.testing.assert_array_equal(find_outliers(xy, values), expected)


def test_spikes_in_many_channels_are_rejected_individually(generator):
    xy, values = sample_surface(generator, 1000)
    is_spike = generator.random((1000, 20)) < 0.005
    np.testing.assert_array_equal(find_outliers(xy, values + 20 * is_spike), is_spike)


@pytest.mark.parametrize("layout", ["line", "repeated", "point"])
def test_spike_is_found_among_degenerate_positions(generator, layout):
    x = {"line": np.arange(300.0), "repeated": np.arange(300.0) // 20, "point": np.zeros(300)}
    values = np.sin(x[layout] / 20)[:, None] + generator.normal(0, 0.01, (300, 1))
    values[105] += 5
    assert np.flatnonzero(find_outliers(np.outer(x[layout], [1, 2]), values)).tolist() == [105]


@pytest.mark.parametrize(
    "image",
    [
        np.zeros((30, 30)),
        np.full((30, 30), 0.1),
        np.full((30, 30), np.nan),
        np.add.outer(np.arange(30) * 0.1, np.arange(30) * 0.7),
        np.tri(30),
        np.diag([1.0, 100, 1]),
    ],
    ids=["zero", "constant", "missing", "plane", "edge", "small"],
)
def test_image_has_no_outliers(image):
    assert not find_image_outliers(image[..., None]).any()
