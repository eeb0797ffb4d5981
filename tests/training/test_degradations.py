import numpy as np
import pytest

from unscatter.training import degradations


@pytest.mark.parametrize("size", [16, 64])
def test_samples_lie_outside_the_margin(rng, size):
    for _ in range(200):
        degradation = degradations.draw_degradation(rng, size)
        assert max(size - 15, size * 0.75) <= min(degradation.shape) <= size
        assert len(degradation.xy) >= 8
        assert (degradation.xy >= -0.5).all()
        assert (degradation.xy < np.array(degradation.shape[::-1]) - 0.5).all()


@pytest.mark.parametrize("draw_pattern", degradations.PATTERN_PROBABILITIES)
def test_pattern_spans_a_rectangular_shape(rng, draw_pattern):
    xy = np.concatenate([draw_pattern(rng, (30, 50)).xy for _ in range(20)])
    np.testing.assert_allclose([xy.min(0), xy.max(0)], [[0, 0], [49, 29]], atol=1.5)
