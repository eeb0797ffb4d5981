"""Write the fixture archive. Run it with release 0.1.0 (commit f208c04) on PYTHONPATH.

For each network the archive holds a model file, a checkpoint from the middle of a run, the model's
outputs, and the outputs of the model that the checkpointed run ends with.
"""

import os
import shutil
import tempfile
import zipfile
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from unittest import mock

import cases
import numpy as np

from unscatter.cli.main import main
from unscatter.training import loop, presets, recipe

SMALL_SETTINGS = {
    "default": {"widths": (8, 8, 8), "depths": (1, 1, 1), "feedback_steps": 2},
    "isp2hrnet": {"code_width": 4, "decoder_width": 8},
    "srresnet": {"width": 4},
    "srgan": {"width": 4},
    "superfan": {"width": 4, "aligner_width": 4},
}


def round_stored_tensors(path):
    """Round the file's float32 values to bfloat16 precision, which halves its compressed size."""
    model, state = loop.load_model(path)
    for tensor in [*model.network.state_dict().values(), *state.values()]:
        tensor.copy_(tensor.bfloat16())
    loop.save_model(path, model, state)


def write_model(network):
    config = presets.PRESETS[network]["tiny"]
    config = replace(config, settings=replace(config.settings, **SMALL_SETTINGS[network]))
    path = Path(f"{network}.safetensors")
    loop.train([Path("images")], path, config, recipe.Budget(steps=40))
    round_stored_tensors(path)


def write_checkpoint(network):
    """Keep the checkpoint of CHECKPOINT_STEP, then resume from it to write `result`."""
    save_model, command = loop.save_model, cases.get_train_command(network).split()

    def save_and_copy(path, model, state=None):
        save_model(path, model, state)
        if model.runs[-1]["steps"] == cases.CHECKPOINT_STEP:
            shutil.copy(path, f"{network}.checkpoint")

    with (
        mock.patch.dict(loop.train.__kwdefaults__, checkpoint_seconds=0),
        mock.patch.object(loop, "save_model", save_and_copy),
    ):
        assert main(command) == 0
    round_stored_tensors(Path(f"{network}.checkpoint"))
    shutil.copy(f"{network}.checkpoint", "result.checkpoint")
    assert main(command) == 0


if __name__ == "__main__":
    os.environ.update(UNSCATTER_PRECISION="float32", UNSCATTER_DEVICE="cpu")
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        cases.write_training_images(Path("images"))
        for network in cases.NETWORKS:
            write_model(network)
            write_checkpoint(network)
            np.savez(
                f"{network}.npz",
                **cases.compute_outputs(network, f"{network}.safetensors"),
                resumed_upscale=cases.compute_outputs(network, "result")["upscale"],
            )
        with zipfile.ZipFile(cases.ARCHIVE, "w", zipfile.ZIP_LZMA) as archive:
            for path in sorted(Path().glob("*.*")):
                archive.write(path)
