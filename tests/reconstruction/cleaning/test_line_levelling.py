import numpy as np
import pytest
from scipy import ndimage

from unscatter.reconstruction.cleaning.line_levelling import estimate_line_offsets


def make_survey(row_count, tie_count):
    along = np.linspace(0, 95, 120)
    lines = [np.column_stack([along, np.full(120, y)]) for y in np.linspace(3, 92, row_count)]
    lines += [np.column_stack([np.full(120, x), along]) for x in np.linspace(20, 80, tie_count)]
    return np.concatenate(lines), np.repeat(np.arange(len(lines)), 120)


def sample_values(surface, xy):
    return ndimage.map_coordinates(surface, xy.T[::-1], mode="nearest")[:, None]


@pytest.mark.parametrize(("row_count", "tie_count"), [(1, 1), (8, 2)])
@pytest.mark.parametrize("deviation", [0, 0.5, 100])
def test_crossings_determine_offsets(generator, terrain, row_count, tie_count, deviation):
    xy, lines = make_survey(row_count, tie_count)
    offsets = generator.permutation(np.linspace(-1, 1, lines.max() + 1))[lines, None] * deviation
    actual = estimate_line_offsets(xy, sample_values(terrain, xy) + offsets, lines)
    np.testing.assert_allclose(actual, offsets, atol=0.08)


def test_crossings_are_robust_to_spikes(generator, terrain):
    xy, lines = make_survey(8, 3)
    offsets = generator.normal(size=11)[lines, None]
    values = sample_values(terrain, xy) + offsets + 1e5 * (generator.random((len(xy), 1)) < 0.005)
    assert np.std(estimate_line_offsets(xy, values, lines) - offsets) < 0.05


def test_crossings_preserve_features_along_lines(terrain):
    xy, lines = make_survey(20, 3)
    values = 0.1 * sample_values(terrain, xy) + np.sin(xy[:, 1:] / 3)
    assert np.std(estimate_line_offsets(xy, values, lines)) < 0.02


def test_parallel_lines_are_levelled_and_keep_the_tilt(generator, terrain):
    xy, lines = make_survey(30, 0)
    offsets = generator.normal(0, 0.5, 30)[lines, None]
    values = sample_values(terrain, xy) + xy[:, 1:] + offsets
    assert np.std(estimate_line_offsets(xy, values, lines) - offsets) < 0.75 * offsets.std()


def test_level_parallel_lines_are_unchanged(terrain):
    xy, lines = make_survey(30, 0)
    assert np.std(estimate_line_offsets(xy, sample_values(terrain, xy), lines)) < 0.01


def test_offsets_are_independent_of_order_labels_and_units(generator, terrain):
    xy, lines = make_survey(6, 2)
    values = sample_values(terrain, xy) + generator.normal(size=8)[lines, None]
    order = generator.permutation(len(xy))
    labels = np.array([f"Line {9 - line}" for line in lines])
    actual = estimate_line_offsets(xy[order] * 1e-9, values[order] * 1e-200, labels[order])
    expected = estimate_line_offsets(xy, values, lines)[order]
    np.testing.assert_allclose(actual * 1e200, expected, atol=0.01)


def test_missing_values_are_ignored_in_each_channel(generator, terrain):
    xy, lines = make_survey(6, 2)
    offsets = generator.normal(size=(8, 2))[lines]
    values = sample_values(terrain, xy) + offsets
    values[lines == 3, 1] = np.nan
    errors = estimate_line_offsets(xy, values, lines) - offsets
    assert errors[lines != 3].std(axis=0).max() < 0.05


def test_repeated_passes_over_one_track_are_levelled(terrain):
    xy = np.tile(make_survey(1, 0)[0], (3, 1))
    offsets = np.repeat([[-1.0], [3], [-2]], 120, axis=0)
    actual = estimate_line_offsets(xy, sample_values(terrain, xy) + offsets, offsets[:, 0])
    np.testing.assert_allclose(actual, offsets, atol=0.01)


@pytest.mark.parametrize("case", ["one line", "no repeated line", "constant", "plane", "few"])
def test_undetermined_offsets_are_zero(generator, case):
    xy, lines = make_survey(3, 1)
    noise = generator.normal(size=(len(xy), 1))
    arguments = {
        "one line": (xy, noise, lines * 0),
        "no repeated line": (xy, noise, np.arange(len(xy))),
        "constant": (xy, noise * 0 + 0.1, lines),
        "plane": (xy, xy[:, 1:], lines),
        "few": (xy[::50], noise[::50], lines[::50]),
    }[case]
    np.testing.assert_allclose(estimate_line_offsets(*arguments), 0, atol=1e-9)
