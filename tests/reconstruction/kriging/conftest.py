import numpy as np
import pytest
from scipy import special


@pytest.fixture(scope="session")
def compute_matern():
    """The Matern correlation by its definition, independent of the package's table."""

    def compute_matern(distances, smoothness):
        z = np.sqrt(2 * smoothness) * np.maximum(distances, 1e-30)
        if smoothness == 1.5:  # the closed form is much faster
            return (1 + z) * np.exp(-z)
        return 2 * (z / 2) ** smoothness * special.kv(smoothness, z) / special.gamma(smoothness)

    return compute_matern
