import copy

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import unscatter
from unscatter.core.samples import Samples
from unscatter.evaluation.protocols import draw_known_mask
from unscatter.methods import load_network
from unscatter.metrics import psnr
from unscatter.models.inference import NetworkInputs
from unscatter.reconstruction.self_supervision import AdaptationDataset
from unscatter.sampling.resample import sample_downscaled
from unscatter.torch_backend import adaptation

# Too small for a periodic component, which would leave nothing to learn from the texture.
SIZE = 47
KNOWN = draw_known_mask((SIZE, SIZE), 0.4)
TEXTURE = np.tile(np.random.default_rng(0).random((3, 3)), (22, 22))[:SIZE, :SIZE]


def fill_known(image, method):
    return unscatter.fill(image, known=KNOWN, method=method)


def test_adaptation_learns_texture_without_changing_shared_network():
    before = copy.deepcopy(load_network("default").state_dict())
    with torch.inference_mode():
        adapted = fill_known(TEXTURE, "best")
    assert np.std(adapted - TEXTURE) < 0.9 * np.std(
        fill_known(TEXTURE, unscatter.Best(0)) - TEXTURE
    )
    torch.testing.assert_close(load_network("default").state_dict(), before, atol=0, rtol=0)


def test_flip_averaging_improves_psnr(rgb_image):
    image, known = rgb_image[:64, :64], draw_known_mask((64, 64), 0.3)
    averaged = unscatter.fill(image, known=known, method=unscatter.Best(0))
    assert psnr(image, averaged) > psnr(image, unscatter.fill(image, known=known))


def test_harmful_adaptation_is_discarded(rgb_image, monkeypatch):
    monkeypatch.setattr(adaptation, "_LEARNING_RATE", 0.5)
    image = rgb_image[:SIZE, :SIZE]
    assert_array_equal(fill_known(image, unscatter.Best(2)), fill_known(image, unscatter.Best(0)))


def test_seed_determines_result(run_cli):
    np.save("in.npy", np.where(KNOWN, TEXTURE, np.nan))
    run_cli("fill in.npy -o out.npy --method best --steps 3 --seed 1")
    assert_array_equal(np.load("out.npy"), fill_known(TEXTURE, unscatter.Best(3, seed=1)))
    assert not np.array_equal(np.load("out.npy"), fill_known(TEXTURE, unscatter.Best(3, seed=2)))


@pytest.mark.parametrize("footprint", [1, 2])
def test_adaptation_examples_exclude_validation_samples(footprint, rng):
    indices = np.arange(80 * 70.0).reshape(80, 70, 1)
    samples = (
        sample_downscaled(indices, 2)
        if footprint == 2
        else Samples(np.argwhere(indices[..., 0] >= 0)[:, ::-1], indices.reshape(-1, 1))
    )
    dataset = AdaptationDataset.from_samples(
        rng, NetworkInputs(samples, (80, 70), [slice(0, 1)], [0])
    )
    assert dataset.inputs.shape == (80 // footprint, 70 // footprint)
    for _ in range(5):
        inputs, targets = (np.abs(part.values[:, 0]) for part in dataset.draw_example(rng))
        assert len(targets)
        assert not np.isin(targets, dataset.validation_samples.values.astype("f4")).any()
        assert (
            footprint == 2
            or not np.isin(inputs, [*targets, *dataset.validation_samples.values[:, 0]]).any()
        )


def test_examples_are_drawn_from_detailed_regions(rng):
    image = np.zeros((64, 1000))
    image[:, :40] = rng.normal(size=(64, 40))
    samples = Samples(np.argwhere(np.isfinite(image))[:, ::-1], image.reshape(-1, 1))
    dataset = AdaptationDataset.from_samples(
        rng, NetworkInputs(samples, image.shape, [slice(0, 1)], [0])
    )
    assert all(dataset.draw_example(rng).targets.values.any() for _ in range(10))


def test_adapted_upscaling_is_close_to_default(rgb_image):
    small, best = rgb_image[:40, :40, :2].astype(float), unscatter.Best(2)
    assert (
        psnr(unscatter.upscale(small, 2), unscatter.upscale(small, 2, method=best), data_range=255)
        > 35
    )


def test_single_sample_gives_constant_image():
    assert_allclose(unscatter.reconstruct([[3, 4]], [7], (2, 3), method="best"), 7)


def test_negative_step_count_is_rejected():
    with pytest.raises(ValueError, match=r"steps.*-1"):
        unscatter.Best(-1)
