"""The default network in torch."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import unscatter
from unscatter.core.samples import Samples
from unscatter.methods import find_model_path, load_network
from unscatter.models.sample_index import build_sample_index
from unscatter.torch_backend.device import move_to_device
from unscatter.torch_backend.networks.default.network import CropSamples


@pytest.fixture
def batch(rng):
    return [
        Samples(rng.uniform(-0.5, 31.5, (count, 2)), rng.random((count, 3)), None, footprint)
        for count, footprint in ((50, 0), (400, 2.5), (160, 4))
    ]


def predict_images(crops):
    network = load_network("default")
    return network.predict_crops(move_to_device(crops, network.device), 32).image


@pytest.mark.usefixtures("use_float32")
def test_batch_equals_single_images(batch):
    expected = torch.cat([predict_images(CropSamples.from_samples([s], 32)) for s in batch])
    actual = predict_images(CropSamples.from_samples(batch, 32))
    torch.testing.assert_close(actual, expected, atol=1e-3, rtol=0)


@pytest.mark.usefixtures("use_float32")
def test_padding_rows_do_not_change_prediction(batch):
    crops = CropSamples.from_samples(batch, 32)
    values = torch.nn.functional.pad(crops.values, (0, 90), value=7)
    padded = CropSamples(build_sample_index(batch, (32, 32), 700), values, crops.noise)
    torch.testing.assert_close(predict_images(padded), predict_images(crops))


@pytest.mark.usefixtures("use_cpu")
def test_result_is_independent_of_torch_default_dtype(rgb_image, tmp_path):
    model_path = tmp_path / "copy.safetensors"  # a user's file runs in torch
    model_path.write_bytes(find_model_path("default").read_bytes())
    image = rgb_image[:16, :16, :2] / 255
    torch.set_default_dtype(torch.float64)
    try:
        actual = unscatter.upscale(image, 2, method=model_path)
    finally:
        torch.set_default_dtype(torch.float32)
    assert_array_equal(actual, unscatter.upscale(image, 2, method=model_path))


def test_bfloat16_approximates_float32(rgb_image, monkeypatch):
    results = []
    for precision in ("float32", "bfloat16"):
        monkeypatch.setenv("UNSCATTER_PRECISION", precision)
        results.append(unscatter.upscale(rgb_image[:24, :24] / 255, 2))
    assert not np.array_equal(*results)
    assert_allclose(*results, atol=3 / 255)
