import numpy as np
import pytest

import unscatter
from unscatter.metrics import psnr


@pytest.fixture(scope="module")
def field():
    xy = np.random.default_rng(0).uniform((500, -9), (510, -8), (80, 2))
    return unscatter.fit(xy, np.sin(xy[:, 0]), (8, 60), y_axis="up", region="hull")


def test_suggested_positions_improve_on_random_ones(rgb_image, rng):
    ranks = rng.random(rgb_image.shape[:2])
    known, extent = ranks < 0.08, (-0.5, ranks.shape[1] - 0.5, ranks.shape[0] - 0.5, -0.5)
    for _ in range(3):
        xy = np.argwhere(known)[:, ::-1]
        suggested = unscatter.fit(xy, rgb_image[known], known.shape, extent=extent).suggest(400)
        columns, rows = np.rint(suggested).astype(int).T
        assert not known[rows, columns].any()
        known[rows, columns] = True
    baseline = psnr(rgb_image, unscatter.fill(rgb_image, known=ranks < known.mean()))
    assert psnr(rgb_image, unscatter.fill(rgb_image, known=known)) > baseline + 1.5


def test_suggestions_lie_in_the_region_in_user_units(field):
    assert np.isfinite(field.at(field.suggest(50))).all()


def test_zero_suggestions_return_an_empty_array(field):
    assert field.suggest(0).shape == (0, 2)


def test_more_suggestions_than_pixels_are_rejected(field):
    with pytest.raises(ValueError, match="n is 480"):
        field.suggest(480)
