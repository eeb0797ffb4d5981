import numpy as np
from numpy.testing import assert_allclose

from unscatter.reconstruction.dynamic_range import NO_CLIP, fit_dynamic_range_split
from unscatter.reconstruction.transform import Estimate


def fit_split(image):
    values = image.reshape(-1, image.shape[2]).T
    groups = [slice(channel, channel + 1) for channel in range(len(values))]
    return fit_dynamic_range_split(values, np.abs(values).max(axis=1), groups)


def make_image_with_hot_pixel(rng):
    image = rng.normal(size=(20, 30, 2))
    image[3, 4, 0] = 1e9
    return image


def test_only_channel_with_hot_pixel_is_copied(rng):
    copies = fit_split(make_image_with_hot_pixel(rng)).copies
    assert [(group.start, level == NO_CLIP) for group, level in copies] == [
        (0, True),
        (0, False),
        (1, True),
    ]


def test_round_trip_keeps_peak_and_background(rng, run_round_trip):
    image = make_image_with_hot_pixel(rng)
    assert_allclose(run_round_trip(fit_split(image), image), image)


def test_background_comes_from_clipped_copy(rng, make_pixel_samples):
    image = make_image_with_hot_pixel(rng)
    split = fit_split(image)
    layers = split.transform(make_pixel_samples(image)).values.T.reshape(3, 20, 30).copy()
    layers[0] += 1e5
    merged = split.inverse_transform(Estimate(layers), (0, 0)).values
    assert_allclose(merged[0, 5:], image[5:, :, 0])
