import numpy as np

from unscatter.reconstruction.kriging.neighbourhoods import Neighbourhoods


def generate_patches(points, queries):
    return list(Neighbourhoods(points).generate_patches(queries, is_noisy=False))


def test_patch_contains_every_sample_in_its_support(rng):
    points = rng.normal(size=(1000, 2)) * rng.choice([1e-4, 0.1, 1], (1000, 1))
    for patch in generate_patches(points, points):
        assert np.isin(patch.query_indices, patch.sample_indices).all()


def test_patches_cover_points_at_any_distance(rng):
    queries = rng.normal(size=(500, 2)) * np.geomspace(0.1, 1e20, 500)[:, None]
    totals = np.zeros(500)
    for patch in generate_patches(rng.random((500, 2)), queries):
        totals[patch.query_indices] += patch.weights
    assert totals.min() >= 0.25


def test_work_per_sample_is_bounded(rng):
    for count in (1000, 8000):
        points = rng.random((count, 2))
        sizes = [len(patch.sample_indices) for patch in generate_patches(points, points)]
        assert max(sizes) < 160
        assert sum(sizes) < 8 * count
