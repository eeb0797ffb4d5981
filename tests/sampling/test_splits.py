import numpy as np
import pytest
from scipy.spatial import KDTree

from unscatter.sampling import patterns, splits


@pytest.mark.parametrize(
    ("pattern", "uses_blocks"),
    [("pixels", False), ("off-grid", False), ("spiral", True), ("rows", True)],
)
def test_tracks_are_held_out_in_blocks(pattern, uses_blocks, rng):
    xy = patterns.PATTERNS[pattern](rng, (150, 150), 0.1)
    assert (splits.estimate_block_size(xy, (150, 150)) > 4) == uses_blocks


@pytest.mark.parametrize("ratio", [0.05, 0.2, 1 / 3, 0.5])
@pytest.mark.parametrize("pattern", ["pixels", "off-grid", "rows"])
def test_only_scattered_samples_resemble_their_gaps(pattern, ratio, rng):
    xy = patterns.PATTERNS[pattern](rng, (90, 90), ratio)
    assert splits.samples_resemble_gaps(xy, (90, 90)) == (pattern != "rows")


@pytest.mark.parametrize("pattern", ["pixels", "off-grid", "clusters", "spiral", "rows"])
def test_only_tracks_are_held_out_in_long_segments(pattern, rng):
    xy = patterns.PATTERNS[pattern](rng, (150, 150), 0.1)
    split = splits.split_tracks(rng, xy, (150, 150))
    assert (split is not None) == (pattern in ("spiral", "rows"))
    if split:
        train, test = (xy[part] for part in split)
        assert len(train) + len(test) == len(xy)
        assert np.median(KDTree(train).query(test)[0]) > 5


def test_folds_partition_samples_and_keep_duplicates_together(rng):
    xy = np.tile(rng.random((40, 2)) * 9, (2, 1))
    test_sets = [test for _, test in splits.generate_splits(rng, xy, 0, 10**6)]
    assert sorted(np.concatenate(test_sets)) == list(range(80))
    assert all(set(test[test < 40] + 40) == set(test[test >= 40]) for test in test_sets)
