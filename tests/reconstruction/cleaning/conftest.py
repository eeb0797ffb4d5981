import numpy as np
import pytest

from unscatter.training.synthetic import generate_fractal_noise


@pytest.fixture
def generator():
    return np.random.default_rng(0)


@pytest.fixture
def terrain():
    """A (96, 96) surface with unit standard deviation."""
    return generate_fractal_noise(np.random.default_rng(1), 96, 2)
