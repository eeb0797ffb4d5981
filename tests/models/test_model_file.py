"""Reading and writing the model file format."""

import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from safetensors.numpy import save_file

import unscatter
from unscatter.models.config import DefaultConfig
from unscatter.models.model_file import ModelHeader, read_header, read_tensors, write_model_file

CONFIG = DefaultConfig((16, 32), (1, 2), 1, 2, 4, 2, 1, 16)


@pytest.fixture
def model_path(tmp_path):
    path = tmp_path / "model.safetensors"
    tensors = {"weights.bias": np.arange(1, 99, dtype=np.float32), "muon.0": np.ones(2)}
    write_model_file(path, ModelHeader("default", CONFIG, [{"steps": 3}]), tensors)
    return path


def test_header_round_trips(model_path):
    header = read_header(model_path)
    assert (header.kind, header.config, header.runs) == ("default", CONFIG, [{"steps": 3}])


def test_weights_are_separated_from_optimizer_state(model_path):
    weights, state = read_tensors(model_path)
    assert_array_equal(weights["bias"], np.arange(1, 99))
    assert list(state) == ["muon.0"]


def test_partly_zeroed_weights_are_rejected(model_path):
    model_path.write_bytes(model_path.read_bytes()[:-200] + bytes(200))
    with pytest.raises(ValueError, match=r"model\.safetensors is damaged"):
        read_tensors(model_path)


@pytest.mark.parametrize(
    "change",
    [
        {"settings": [1]},
        {"settings": {"stride": 3}},
        {"settings": {"size_multiple": 10**9}},
        {"settings": {"widths": "wide"}},
        {"settings": {"feedback_steps": 10**9}},
        {"network": ["default"]},
        {"runs": None},
        {"format_version": 2},
        {"format_version": 99},
        {},
    ],
)
def test_invalid_model_file_raises_error_that_names_it(change, tmp_path):
    path = tmp_path / "invalid.safetensors"
    header = {"format_version": 1, "network": "default", "settings": {}, "runs": []} | change
    save_file({"weights.bias": np.zeros(1, np.float32)}, path, {"unscatter": json.dumps(header)})
    with pytest.raises(ValueError, match=r"invalid\.safetensors"):
        unscatter.upscale(np.eye(4), 2, method=str(path))
