import numpy as np
import pytest
from numpy.testing import assert_array_equal

import unscatter
from unscatter.api.image_calls import fill_image
from unscatter.api.options import FitOptions, ImageOptions, RegionOptions
from unscatter.api.scattered import reconstruct_samples
from unscatter.core.grid_selection import GridOptions
from unscatter.core.masks import Masks
from unscatter.reconstruction.inpainting import ImageReconstructor


@pytest.fixture
def image(rgb_image, rng):
    return np.where(rng.random((24, 24, 1)) < 0.5, np.nan, rgb_image[:24, :24])


@pytest.mark.parametrize("scale", [1, 2])
def test_error_map_of_a_fill_reuses_its_fit(image, scale, monkeypatch):
    expected = unscatter.fill_error(image, scale=scale)
    result = fill_image(image, Masks(), ImageOptions(scale))
    monkeypatch.delattr(ImageReconstructor, "fit")
    assert_array_equal(result.fit.predict_error(), expected)


def test_error_map_is_nan_for_unfilled_pixels(image):
    result = fill_image(image, Masks(), ImageOptions(coverage=RegionOptions(region=np.tri(24) > 0)))
    assert_array_equal(np.isnan(result.fit.predict_error()), np.isnan(result.image))


def test_error_map_of_samples_equals_that_of_their_field(rng):
    xy, values = rng.random((50, 2)), rng.random((50, 2))
    result = reconstruct_samples(xy, values, None, FitOptions(GridOptions((9, 9))))
    assert_array_equal(result.fit.predict_error(), unscatter.fit(xy, values, (9, 9)).error())


def test_field_is_immutable():
    field = unscatter.fit(np.eye(2), [1, 2], method="nearest")
    with pytest.raises(AttributeError):
        field.shape = (1, 1)
