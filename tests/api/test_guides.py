import dask.array as da
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import unscatter
from unscatter.api.guides import Guide, load_guide, load_image_guide
from unscatter.core.grid import Grid
from unscatter.core.grid_selection import GridOptions


def evaluate_plane(grid):
    return 2 * grid.x + 3 * grid.y[:, None]


def make_data_array(grid):
    return xr.DataArray(evaluate_plane(grid), {"y": grid.y, "x": grid.x}, ("y", "x"))


@pytest.fixture
def scene(rgb_image, rng):
    """Return the red channel, the green channel and a mask of known pixels."""
    red, green = np.moveaxis(rgb_image[:40, :48, :2].astype(float), 2, 0)
    return red, green, rng.random(red.shape) < 0.15


def test_guide_reduces_the_error_of_fill_and_keeps_known_pixels(scene):
    red, green, known = scene
    guided = unscatter.fill(red, known=known, guide=green)
    assert_array_equal(guided[known], red[known])
    assert np.std(guided - red) < 0.6 * np.std(unscatter.fill(red, known=known) - red)


def test_guide_sets_the_grid_of_pixel_positions(scene):
    red, green, known = scene
    known[:5] = False
    field = unscatter.fit(np.argwhere(known)[:, ::-1], red[known], guide=green, method="linear")
    assert (field.shape, field.extent) == ((40, 48), (-0.5, 47.5, 39.5, -0.5))


@pytest.mark.parametrize("size", [1, 60, 100])
def test_positions_in_other_units_keep_their_default_extent(rng, size):
    xy = size * rng.random((1000, 2))
    options = Guide(np.ones((64, 64, 1))).complete_grid_options(GridOptions(), xy)
    assert options == GridOptions((64, 64))


@pytest.mark.parametrize("extent", [(2, 8, 1, 5), (2, 8, 5, 1), (8, 2, 1, 5), (2.2, 7.1, 1.3, 4.4)])
def test_aligned_guide_equals_the_scene_on_the_target_extent(extent):
    guide = load_guide(make_data_array(Grid((12, 20), (0, 10, 0, 6))).T, None)
    aligned = guide.align_to(Grid((5, 7), extent))[..., 0]
    assert_allclose(aligned, evaluate_plane(Grid(aligned.shape, extent)))


def test_guide_is_missing_outside_its_extent():
    guide = load_guide(make_data_array(Grid((4, 4), (0, 4, 0, 4))), None)
    is_missing = np.isnan(guide.align_to(Grid((4, 4), (2, 6, 0, 4))))
    assert is_missing[..., 0].tolist() == [[False, False, True, True]] * 4


@pytest.mark.parametrize("dims", [("y", "x"), ("x", "y")])
def test_data_array_guide_follows_the_axes_of_the_image(dims):
    image = make_data_array(Grid((6, 10), (0, 10, 6, 0))).transpose(*dims)
    guide = make_data_array(Grid((6, 10), (0, 10, 0, 6)))
    assert_allclose(load_image_guide(guide, image, None).pixels[..., 0], image)
    assert_allclose(load_image_guide(image, image.values, None).pixels[..., 0], image)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"guide": np.ones(4)}, r"guide has shape \(4,\)"),
        ({"guide": np.ones((3, 8, 8))}, "channel_axis"),
        ({"guide": np.full((8, 8), np.nan)}, "every value of the guide"),
        ({"categorical": True}, "guide cannot be used with categorical"),
        ({"wrap": True}, "guide cannot be used with wrap"),
        ({"method": "bicubic"}, "guide cannot be used with method 'bicubic'"),
        ({"image": da.ones((4, 4))}, "guide cannot be used on data larger"),
    ],
)
def test_invalid_guide_is_rejected(options, message):
    with pytest.raises(ValueError, match=message):
        unscatter.upscale(**{"image": np.eye(4), "scale": 2, "guide": np.eye(8)} | options)


def test_guide_outside_the_extent_is_rejected():
    guide = make_data_array(Grid((4, 4), (10, 14, 0, 4)))
    with pytest.raises(ValueError, match="must overlap"):
        unscatter.fit([[0, 0], [1, 1]], [1, 2], extent=(0, 4, 0, 4), guide=guide)
