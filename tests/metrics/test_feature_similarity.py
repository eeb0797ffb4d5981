import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from unscatter.metrics import fsim
from unscatter.metrics.phase_congruency import compute_phase_congruency

RGB_TO_YIQ = [[0.299, 0.587, 0.114], [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]]
EDGE = np.broadcast_to(np.sign(np.arange(64.0) - 32), (64, 64))


def test_phase_congruency_peaks_on_step_edge():
    (congruency,) = compute_phase_congruency(100 * EDGE[None])
    assert congruency[32, 24:41].argmax() == 8
    assert congruency[32, 32] > 0.8


def test_phase_congruency_is_contrast_invariant():
    assert_allclose(*compute_phase_congruency(np.stack([100 * EDGE, 2 * EDGE])), atol=0.01)


@pytest.mark.parametrize(("chromatic", "factor"), [(False, 1), (True, (200 / 600) ** 0.03)])
def test_chroma_offset_scales_only_fsimc(rgb_image, noisy_image, chromatic, factor):
    reference, image = (pixels[..., [0, 0, 0]] * 1.0 for pixels in (rgb_image, noisy_image))
    image += np.linalg.solve(RGB_TO_YIQ, [0, 20, 0])
    expected = factor * fsim(rgb_image[..., 0], noisy_image[..., 0])
    assert fsim(reference, image, data_range=255, chromatic=chromatic) == pytest.approx(expected)


@given(shape=st.tuples(st.integers(1, 20), st.integers(1, 20)), levels=st.sampled_from([1, 256]))
def test_fsim_is_symmetric_and_maximal_for_equal_images(shape, levels):
    first, second = np.random.default_rng(0).integers(levels, size=(2, *shape), dtype=np.uint8)
    assert fsim(first, first) == pytest.approx(1)
    assert 0 < fsim(first, second) == fsim(second, first) <= 1
