import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import griddata
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from unscatter.evaluation import protocols


def test_off_grid_sample_count_equals_authors_code():
    assert len(protocols.draw_off_grid_samples(np.zeros((512, 512, 1), np.uint8), 0.2)[0]) == 52_441


def test_masks_are_nested():
    sparse, dense = (protocols.draw_known_mask((20, 30), ratio) for ratio in (0.2, 0.6))
    assert (sparse.sum(), dense.sum(), (sparse & dense).sum()) == (120, 360, 120)


@pytest.mark.parametrize(
    ("scale", "target", "source"), [(2, (92, 110), (46, 55)), (2.5, (92, 110), (37, 44))]
)
def test_downscaled_pair_shapes_are_in_exact_ratio(rgb_image, scale, target, source):
    pair = protocols.make_downscaled_pair(rgb_image, scale)
    assert [image.shape[:2] for image in pair] == [target, source]


def test_off_grid_score_equals_scipy_and_scikit_image(rgb_image):
    xy, values = protocols.draw_off_grid_samples(rgb_image, 0.4)
    result = griddata(xy, values, tuple(np.mgrid[:93, :111][::-1]), "nearest")
    result = (result.astype(np.float32) * 255).astype(np.uint8)
    expected = (
        peak_signal_noise_ratio(rgb_image, result),
        structural_similarity(rgb_image, result, channel_axis=2),
    )
    assert_allclose(protocols.EXPERIMENTS["off-grid"].score(rgb_image, 0.4, "nearest"), expected)


def test_truncation_leaves_known_pixels_unchanged():
    levels = np.arange(256, dtype=np.uint8).reshape(16, 16, 1).repeat(3, axis=2)
    assert protocols.EXPERIMENTS["missing"].score(levels, 1, "nearest").psnr == np.inf
