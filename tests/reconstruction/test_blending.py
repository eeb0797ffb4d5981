import numpy as np
import pytest

from unscatter.reconstruction.blending import estimate_blend_weights


def test_weights_of_independent_errors_are_inverse_variances(rng):
    base_errors, errors = rng.normal(size=(2, 20_000, 2))
    weights = estimate_blend_weights(base_errors, errors * [2, 0.5], 0.5)
    np.testing.assert_allclose(weights, [0.2, 0.8], atol=0.02)


def test_exact_predictor_overrides_prior(rng):
    errors = rng.normal(size=(30, 1))
    assert estimate_blend_weights(errors, 0 * errors, 0.1) == 1
    assert estimate_blend_weights(0 * errors, errors, 0.9) == 0


def test_one_dominant_sample_does_not_override_prior(rng):
    base_errors, errors = rng.normal(size=(2, 100, 1))
    errors[0] = 100
    assert estimate_blend_weights(base_errors, errors, 0.7) == pytest.approx(0.7, abs=0.3)
