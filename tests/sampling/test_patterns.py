import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from unscatter.sampling.patterns import PATTERNS

SHAPES = st.tuples(st.integers(150, 300), st.integers(150, 300))


@pytest.mark.parametrize("name", PATTERNS)
@given(shape=SHAPES, ratio=st.floats(0.1, 1))
def test_pattern_has_requested_sample_count_inside_image(name, shape, ratio):
    xy = PATTERNS[name](np.random.default_rng(1), shape, ratio)
    assert (np.abs(xy + 0.5 - np.divide(shape[::-1], 2)) <= np.divide(shape[::-1], 2)).all()
    assert len(xy) == pytest.approx(ratio * shape[0] * shape[1], rel=0.1)


@pytest.mark.parametrize("name", PATTERNS)
def test_pattern_is_deterministic_for_seed(name):
    assert_array_equal(*(PATTERNS[name](np.random.default_rng(1), (40, 50), 0.3) for _ in range(2)))
