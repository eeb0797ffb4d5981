import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.spatial import KDTree

import unscatter
from unscatter.reconstruction.labels import LabelReconstructor


def draw_regions(class_count, size=96):
    """Return Voronoi regions with warped boundaries, labelled 0, 10, 20 and so on."""
    centres = np.random.default_rng(0).uniform(0, size, (max(class_count, 12), 2))
    positions = np.moveaxis(np.indices((size, size)), 0, 2)
    indices = KDTree(centres).query(positions + 4 * np.sin(positions[..., ::-1] / 9))[1]
    return (indices % class_count * 10).astype(np.uint16)


@pytest.mark.parametrize("class_count", [2, 5, 30])
@pytest.mark.parametrize("method", ["default", "bicubic"])
def test_upscaled_boundaries_are_more_accurate_than_nearest(class_count, method):
    expected = draw_regions(class_count)
    small = expected[1::3, 1::3]
    actual = unscatter.upscale(small, 3, categorical=True, method=method)
    assert actual.dtype == expected.dtype
    assert np.isin(actual, small).all()
    assert (actual != expected).sum() < 0.9 * (small.repeat(3, 0).repeat(3, 1) != expected).sum()


def test_filled_boundaries_are_more_accurate_than_nearest(rng):
    expected = draw_regions(5, 64)
    known = rng.random(expected.shape) < 0.15
    actual = unscatter.fill(expected * known, known=known, categorical=True)
    nearest = unscatter.fill(expected, known=known, method="nearest")
    assert_array_equal(actual[known], expected[known])
    assert (actual != expected).sum() < 0.9 * (nearest != expected).sum()


def test_no_third_class_appears_between_two():
    image = np.zeros((12, 30), np.uint8)
    image[np.tri(12, 30, dtype=bool)], image[:, 25:], image[:, 28:] = 3, 1, 2
    actual = unscatter.upscale(image, 2.5, categorical=True, method="lanczos")
    assert set(actual[:, :50].flat) == {0, 3}


@given(seed=st.integers(0, 99), scale=st.sampled_from([0.4, 1, 1.7]), wrap=st.booleans())
def test_result_holds_only_known_colours(seed, scale, wrap):
    rng = np.random.default_rng(seed)
    palette, known = rng.integers(-(2**62), 2**62, (7, 3)), rng.random((9, 11)) < 0.7
    image = np.where(known[..., None], palette[rng.integers(0, 7, known.shape)], 0)
    options = {"scale": scale, "wrap": wrap, "method": "linear"}
    actual = unscatter.fill(image, known=known, categorical=True, **options)
    assert set(map(tuple, actual.reshape(-1, 3))) <= set(map(tuple, image[known]))


def test_channels_with_different_masks_are_filled_separately():
    image = np.dstack([np.full((4, 4), 2.0), np.full((4, 4), 7.0)])
    image[:2, :, 0] = image[2:, :, 1] = np.nan
    assert_array_equal(unscatter.fill(image, categorical=True), np.broadcast_to([2, 7], (4, 4, 2)))


def test_upscale_keeps_nodata_missing():
    image = np.array([[1, 1, 255], [9, 9, 255]], np.uint8)
    actual = unscatter.upscale(image, 2, nodata=255, categorical=True, method="bicubic")
    assert_array_equal(actual, image.repeat(2, 0).repeat(2, 1))


def test_boolean_image_is_categorical_in_any_dtype():
    actual = unscatter.upscale(np.tri(9, dtype=bool), 3, dtype=float, method="bicubic")
    assert set(actual.flat) == {0, 1}


def test_plane_count_is_logarithmic_in_class_count():
    image, planes = np.arange(1000).reshape(25, 40, 1), []
    reconstructor = LabelReconstructor(lambda p: planes.append(p) or p, (25, 40), False, False)
    assert_array_equal(reconstructor(image, image < 0), image)
    assert len(planes) == 10
