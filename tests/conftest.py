from importlib.resources import files

import numpy as np
import pytest
import torch
from hypothesis import settings
from safetensors.torch import save_file

from unscatter.cli.main import main
from unscatter.io.images import read_image
from unscatter.torch_backend.backbones import load_backbone

settings.register_profile("quick", max_examples=20, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def write_landmarks(directory, files, size=64):
    """Write one synthetic set of landmarks for every file."""
    points = np.random.default_rng(0).uniform(0.2 * size, 0.8 * size, 136).round(1)
    header = ",".join(["file", *(f"{axis}{index}" for index in range(68) for axis in "xy")])
    rows = [",".join([file, *map(str, points)]) for file in files]
    (directory / "landmarks.csv").write_text("\n".join([header, *rows]))


@pytest.fixture
def small_backbones(tmp_path_factory, monkeypatch):
    """Random weights in the layout of VGG16 and of a ResNet, where downloads would be kept."""
    directory, generator = tmp_path_factory.mktemp("backbones"), torch.Generator().manual_seed(0)

    def make_weight(out_channels, in_channels, size=3):
        return (
            torch.randn(out_channels, in_channels, size, size, generator=generator)
            * (2 / in_channels) ** 0.5
            / size
        )

    layer_indices = 0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28
    widths = 3, 8, 64, 8, 128, 8, 8, 256, 8, 8, 512, 8, 8, 512
    vgg = {}
    for index, in_channels, out_channels in zip(layer_indices, widths, widths[1:], strict=False):
        vgg[f"features.{index}.weight"] = make_weight(out_channels, in_channels)
        vgg[f"features.{index}.bias"] = torch.full((out_channels,), 0.1)
    save_file(vgg, directory / "vgg16.tv_in1k.safetensors")

    layers = {"conv1": ("bn1", make_weight(4, 3, 7))}
    for block in (f"layer{level}.0" for level in range(1, 5)):
        layers |= {
            f"{block}.conv{n}": (f"{block}.bn{n}", make_weight(4, 4, s))
            for n, s in enumerate((1, 3, 1), 1)
        }
        layers[f"{block}.downsample.0"] = f"{block}.downsample.1", make_weight(4, 4, 1)
    resnet = {f"{name}.weight": tensor for name, (_, tensor) in layers.items()}
    for norm, _ in layers.values():
        for part in ("running_mean", "running_var", "weight", "bias"):
            resnet[f"{norm}.{part}"] = torch.rand(4, generator=generator) + 0.5
    save_file(resnet, directory / "resnet50.a1_in1k.safetensors")
    monkeypatch.setenv("UNSCATTER_BACKBONES", str(directory))
    load_backbone.cache_clear()
    yield vgg
    load_backbone.cache_clear()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def full_rgb_image():
    pixels = read_image(files("unscatter.evaluation") / "data/astronaut.webp").pixels
    pixels.flags.writeable = False
    return pixels


@pytest.fixture(scope="session")
def rgb_image(full_rgb_image):
    """A detailed, non-square crop with sizes that are not multiples of any stride."""
    return full_rgb_image[300:393, 120:231]


@pytest.fixture
def use_float32(monkeypatch):
    """Run networks without bfloat16, whose rounding would hide small differences."""
    monkeypatch.setenv("UNSCATTER_PRECISION", "float32")


@pytest.fixture
def use_cpu(monkeypatch):
    """A GPU adds in no fixed order, so only a CPU repeats a run bit for bit."""
    monkeypatch.setenv("UNSCATTER_DEVICE", "cpu")


@pytest.fixture
def run_cli(tmp_path, monkeypatch, capsys):
    """Run a command in an empty directory, and return what it captured."""
    monkeypatch.chdir(tmp_path)

    def run_cli(command):
        status = main(command.split())
        captured = capsys.readouterr()
        assert (status, captured.err) == (0, "")
        return captured.out

    return run_cli


@pytest.fixture
def run_failing_cli(tmp_path, monkeypatch, capsys):
    """Run a command that must fail with one line and change no file, and return the line."""
    monkeypatch.chdir(tmp_path)

    def read_files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    def run_failing_cli(command):
        before = read_files()
        assert main(command.split()) != 0
        (line,) = capsys.readouterr().err.splitlines()
        assert read_files() == before
        return line

    return run_failing_cli
