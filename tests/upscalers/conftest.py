import numpy as np
import pytest
from scipy import special

import unscatter
from unscatter.sampling.resample import resize


@pytest.fixture
def make_slanted_edge():
    def make_slanted_edge(sigma, size=48):
        """Return a Gaussian-blurred step through the centre, whose normal is (0.96, 0.28)."""
        y, x = np.mgrid[:size, :size] - size / 2
        return special.ndtr((x * 0.96 + y * 0.28) / sigma)

    return make_slanted_edge


@pytest.fixture
def restore_downscaled():
    def restore_downscaled(target, method):
        """Downscale `target` by 3, then upscale it with `method`."""
        source = resize(target, (target.shape[0] // 3, target.shape[1] // 3))
        return unscatter.upscale(source, 3, method=method)

    return restore_downscaled
