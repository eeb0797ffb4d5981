import numpy as np
import pytest


@pytest.fixture
def noisy_image(rgb_image, rng):
    return (rgb_image + rng.normal(0, 9, rgb_image.shape)).clip(0, 255).astype(np.uint8)
