import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from unscatter.reconstruction.opponent_colour import OpponentColourTransform

GROUPS = slice(0, 3), slice(3, 4)


def fit_transform(image):
    return OpponentColourTransform.fit(image.reshape(-1, 4).T, GROUPS)


def test_round_trip(rng, run_round_trip):
    image = rng.random((6, 7, 4)) * [1, 1, 1, -1]
    assert_allclose(run_round_trip(fit_transform(image), image), image, atol=1e-6)


def test_negated_values_give_same_output(rng, make_pixel_samples):
    image = rng.normal(size=(6, 7, 4))
    positive, negative = (
        fit_transform(signed).transform(make_pixel_samples(signed)) for signed in (image, -image)
    )
    assert_array_equal(positive.values, negative.values)


def test_grey_has_zero_colour_differences(rng, make_pixel_samples):
    image = rng.random((6, 7, 1)).repeat(4, axis=2)
    assert not np.any(fit_transform(image).transform(make_pixel_samples(image)).values[:, 1:3])
