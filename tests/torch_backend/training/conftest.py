from dataclasses import replace

import pytest
import torch
from PIL import Image

from unscatter.torch_backend.device import use_seed
from unscatter.torch_backend.serialization import build_network
from unscatter.torch_backend.training.distributed import DistributedContext
from unscatter.torch_backend.training.loop import TASK_CLASSES
from unscatter.training.presets import PRESETS


@pytest.fixture
def image_directory(tmp_path, full_rgb_image):
    """Four 64 x 64 images, two of them grey, and a table of synthetic landmarks."""
    directory = tmp_path / "images"
    directory.mkdir()
    rows = [["file", *(f"{axis}{index}" for index in range(68) for axis in "xy")]]
    for index in range(4):
        crop = full_rgb_image[300 + 40 * index :, 120:][:64, :64]
        Image.fromarray(crop[..., 0] if index % 2 else crop).save(directory / f"{index}.png")
        rows.append([f"{index}.png", *(str(13 + column**2 % 37) for column in range(136))])
    (directory / "landmarks.csv").write_text("\n".join(map(",".join, rows)))
    return directory


@pytest.fixture
def build_task(image_directory):
    """Return a function that builds the network and the task of a tiny preset."""

    def build_task(name="default", device="cpu", **changes):
        config = replace(PRESETS[name]["tiny"], **changes)
        context = DistributedContext(torch.device(device))
        with use_seed(0):
            network = build_network(config.network_config)
        network.move_to(context.device)
        return network, TASK_CLASSES[network.kind]([image_directory], config, context)

    return build_task
