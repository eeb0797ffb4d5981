import numpy as np
import pytest

from unscatter.training.synthetic import GENERATORS


@pytest.mark.parametrize("generate", dict.fromkeys(GENERATORS))
def test_synthetic_images_are_near_the_unit_range(generate, rng):
    for _ in range(5):
        image = generate(rng, 48)
        assert image.shape in ((48, 48, 1), (48, 48, 3))
        assert 0.1 < np.ptp(image) < 2
