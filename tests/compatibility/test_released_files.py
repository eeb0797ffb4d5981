"""Model files and checkpoints written by release 0.1.0 (format 1) keep working."""

import zipfile

import numpy as np
import pytest
from compatibility import cases

pytestmark = [
    pytest.mark.usefixtures("use_float32", "use_cpu"),
    pytest.mark.parametrize("network", cases.NETWORKS),
]


@pytest.fixture
def released_outputs(network, tmp_path):
    """Extract the network's files into `tmp_path`, and return its stored outputs by name."""
    with zipfile.ZipFile(cases.ARCHIVE) as archive:
        for suffix in ("safetensors", "checkpoint", "npz"):
            archive.extract(f"{network}.{suffix}", tmp_path)
    with np.load(tmp_path / f"{network}.npz") as outputs:
        return dict(outputs)


def test_model_file_returns_released_outputs(network, released_outputs, tmp_path):
    outputs = cases.compute_outputs(network, tmp_path / f"{network}.safetensors")
    assert outputs.keys() == released_outputs.keys() - {"resumed_upscale"}
    if "error" in outputs:
        # The map is the network's, but its calibration and smoothing are not those of 0.1.0.
        actual, expected = outputs.pop("error"), released_outputs["error"]
        np.testing.assert_array_equal(actual == 0, expected == 0)
        assert np.abs(actual - expected).mean() < 0.1 * expected.mean()
    for name, output in outputs.items():
        np.testing.assert_allclose(
            output, released_outputs[name], atol=2e-5, rtol=0, strict=True, err_msg=name
        )


def test_checkpoint_resumes_to_released_result(network, released_outputs, tmp_path, run_cli):
    cases.write_training_images(tmp_path / "images")
    (tmp_path / f"{network}.checkpoint").rename(tmp_path / "result.checkpoint")
    assert f"Resuming at step {cases.CHECKPOINT_STEP} " in run_cli(cases.get_train_command(network))
    output = cases.compute_outputs(network, tmp_path / "result")["upscale"]
    # The default network's remaining steps draw other batches, from the current training mix.
    tolerance = 1.5e-3 if network == "default" else 1e-4
    np.testing.assert_allclose(output, released_outputs["resumed_upscale"], atol=tolerance, rtol=0)
