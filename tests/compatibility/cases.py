"""Inputs and calls shared by the fixture writer and the compatibility tests."""

from pathlib import Path

import numpy as np
from PIL import Image

import unscatter

ARCHIVE = Path(__file__).parent / "data/release-0.1.0.zip"
NETWORKS = ("default", "isp2hrnet", "srresnet", "srgan", "superfan")
CHECKPOINT_STEP = 4
TOTAL_STEPS = 8


def generate_image(seed, shape):
    """Return a uint8 RGB image from integer arithmetic, which is equal on every platform."""
    y, x, channel = np.indices((*shape, 3))
    rings = ((x - 7 * seed) ** 2 + 2 * (y - 11 - channel) ** 2) // (5 + seed) % 256
    return (abs(rings - 128) + 90 * ((x + 2 * y + seed) // 13 % 2) + 9 * channel).astype(np.uint8)


def write_training_images(directory):
    """Write three 80 x 80 images and a table of synthetic landmarks."""
    directory.mkdir()
    rows = [["file", *(f"{axis}{index}" for index in range(68) for axis in "xy")]]
    for seed in range(3):
        Image.fromarray(generate_image(seed, (80, 80))).save(directory / f"{seed}.png")
        rows.append([f"{seed}.png", *map(str, 16 + (np.arange(136) ** 2 + seed) % 47)])
    (directory / "landmarks.csv").write_text("\n".join(map(",".join, rows)))


def get_train_command(network):
    """Return the command of the checkpointed run.

    Starting from the stored model, which is smaller than the tiny preset, keeps the archive small.
    The default network starts from its preset, so that both kinds of run are covered.
    """
    start = "" if network == "default" else f"--start-from {network}.safetensors"
    return f"train images -o result --network {network} --preset tiny --steps {TOTAL_STEPS} {start}"


def compute_outputs(network, model_path):
    """Return the float32 outputs of a model on small inputs from 0 to 1, by name."""
    image = generate_image(3, (21, 27)).astype(np.float32) / 255
    small = image[:7, :9]
    if network == "superfan":
        face, landmarks = unscatter.upscale_face(small, model_path)
        return {"upscale": face, "landmarks": np.float32(landmarks / 36)}
    if network in ("srresnet", "srgan"):
        return {"upscale": unscatter.upscale(small, 4, method=model_path)}

    # An additive recurrence gives irregular positions without a random generator.
    xy = np.outer(np.arange(200), [0.7548776662, 0.5698402910]) % 1 * [26, 20]
    values = image[tuple(np.rint(xy[:, ::-1].T).astype(int))]
    field = unscatter.fit(xy, values, (21, 27), method=model_path)
    missing = np.arange(21 * 27).reshape(21, 27) ** 2 % 11 > 3
    outputs = {
        "reconstruct": field.render(),
        "fill": unscatter.fill(image, missing=missing, method=model_path),
        "upscale": unscatter.upscale(small, 2, method=model_path),
    }
    if network == "default":
        noisy = unscatter.fit(
            xy, values[:, 0], (21, 27), noise=0.05, footprint=1.5, method=model_path
        )
        outputs |= {"error": field.error(), "noisy": noisy.render(), "noisy_error": noisy.error()}
    return outputs
