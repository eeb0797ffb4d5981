import numpy as np
import pytest
from numpy.testing import assert_allclose

import unscatter

METHODS = ["nearest", "linear"]


def test_errors_on_white_noise_match_closed_form(rng):
    xy, sigmas = rng.random((3000, 2)), np.array([1, 50])
    errors = unscatter.check(xy, rng.normal(size=(3000, 2)) * sigmas, methods=METHODS).errors
    assert_allclose(errors["nearest"], np.sqrt(2) * sigmas, rtol=0.06)
    assert_allclose(errors["linear"], np.sqrt(1.5) * sigmas, rtol=0.06)


def test_result_is_invariant_to_sample_order(rng):
    xy, values = rng.random((300, 2)), rng.normal(size=300)
    expected = unscatter.check(xy, values, methods=METHODS)
    assert unscatter.check(xy[::-1], values[::-1], methods=METHODS) == expected


def test_default_wins_on_a_photograph(rgb_image, rng):
    known = rng.random((48, 48)) < 0.4
    xy, values = np.argwhere(known)[:, ::-1], rgb_image[:48, :48][known]
    assert unscatter.check(xy, values, methods=["linear", "default"]).winner == "default"


def test_verdict_names_a_classical_winner(rng):
    xy = np.tile(rng.random((60, 2)), (2, 1))
    result = unscatter.check(xy, xy[:, 0], methods=["nearest", "thin-plate"])
    assert "A classical method wins on these data: use thin-plate" in str(result)


def test_single_position_is_rejected():
    with pytest.raises(ValueError, match="one position"):
        unscatter.check([[1, 1], [1, 1]], [1, 2])
