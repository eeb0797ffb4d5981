"""Patch extraction, and the two upscalers that use it."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize

from unscatter.sampling.resample import resize
from unscatter.training.classical import learn_tables
from unscatter.upscalers import lookup_tables, sparse_coding
from unscatter.upscalers.patches import extract_patches, merge_patches
from unscatter.upscalers.self_similarity import PatchIndex


@given(overlap=st.integers(1, 6), stride=st.integers(1, 3), height=st.integers(1, 9))
def test_merge_patches_inverts_extract_patches(overlap, stride, height):
    plane = np.random.default_rng(0).random((height, 7))
    patches = extract_patches(plane, overlap + stride, stride)
    assert_allclose(merge_patches(patches, stride, plane.shape), plane)


def test_patch_index_takes_detail_from_its_source(make_slanted_edge):
    target = make_slanted_edge(0.4, 60)
    blurred = resize(resize(target, (40, 40)), (60, 60))
    sharp_error, smooth_error = (
        np.std(blurred + PatchIndex(source, 1.5).find_detail(blurred) - target)
        for source in (make_slanted_edge(0.4, 40), make_slanted_edge(4, 40))
    )
    assert sharp_error < 0.6 * smooth_error


def test_lasso_solution_equals_scipy_minimizer(rng):
    atoms, signal = rng.normal(size=(12, 5)) / 2, rng.normal(size=5)

    def compute_cost(parts):
        """`parts` holds the code's positive part, then its negative part."""
        return np.sum(((parts[:12] - parts[12:]) @ atoms - signal) ** 2) / 2 + 0.1 * parts.sum()

    parts = optimize.minimize(compute_cost, np.zeros(24), bounds=[(0, None)] * 24, tol=1e-14).x
    code = sparse_coding.solve_lasso(signal[None], atoms, 3000)[0]
    assert_allclose(code, parts[:12] - parts[12:], atol=1e-3)
    assert np.count_nonzero(code) <= 5


def test_learned_tables_can_replace_shipped_tables(rgb_image, restore_downscaled, monkeypatch):
    plane = rgb_image[:84, :84].mean(axis=2) / 255
    monkeypatch.setattr(sparse_coding, "_TRAINING_ITERATIONS", 1)
    learned, shipped = learn_tables([plane]), lookup_tables._load_tables()
    assert {k: v.shape for k, v in learned.items()} == {k: v.shape for k, v in shipped.items()}
    monkeypatch.setattr(lookup_tables, "_load_tables", lambda: learned)
    sparse_error, back_projection_error = (
        np.std(restore_downscaled(plane, method) - plane)
        for method in ("sparse-coding", "back-projection")
    )
    assert sparse_error < 0.9 * back_projection_error
