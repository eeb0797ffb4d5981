import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import unscatter
from unscatter.metrics import psnr
from unscatter.sampling.resample import resize
from unscatter.upscalers.fusion import estimate_shift


@pytest.fixture
def burst(full_rgb_image):
    """Nine frames downscaled by 3, their shifts, and the first frame at full resolution."""
    offsets = [(x + 9 * (y == 2), y - 6 * (x == 1)) for y in range(3) for x in range(3)]
    targets = [full_rgb_image[300 - y :, 120 - x :][:120, :150] for x, y in offsets]
    return [resize(target, (40, 50)) for target in targets], np.array(offsets) / 3, targets[0]


def test_estimated_shifts_have_subpixel_accuracy(burst):
    frames, shifts, _ = burst
    assert_allclose([estimate_shift(frames[0], frame) for frame in frames], shifts, atol=0.05)


@pytest.mark.parametrize("has_shifts", [False, True])
def test_fusion_outperforms_single_frame(burst, has_shifts):
    frames, shifts, target = burst
    fused = unscatter.fuse(frames, 3, shifts=shifts if has_shifts else None)
    single = unscatter.upscale(frames[0], 3, method="back-projection")
    assert psnr(target, fused, data_range=255) > psnr(target, single, data_range=255) + 1


@pytest.mark.parametrize("shape", [(1, 1), (2, 9, 2), (8, 8)])
def test_constant_frames_fuse_to_constant_image(shape):
    fused = unscatter.fuse([np.full(shape, 9, np.uint8)] * 2, 2)
    assert_array_equal(fused, np.full(fused.shape, 9, np.uint8), strict=True)


@pytest.mark.parametrize(
    ("frames", "shifts", "message"),
    [
        ([], None, "frames"),
        ([np.eye(3), np.eye(4)], None, r"\(3, 3, 1\), \(4, 4, 1\)"),
        ([np.eye(3) * np.nan], None, "missing"),
        ([np.eye(3)], [1, 2], r"must be \(1, 2\)"),
    ],
)
def test_invalid_frames_are_rejected(frames, shifts, message):
    with pytest.raises(ValueError, match=message):
        unscatter.fuse(frames, 2, shifts=shifts)
