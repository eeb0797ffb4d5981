"""Converting between model files and torch networks."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from unscatter.models.config import DefaultConfig, Isp2HrNetConfig, SrResNetConfig, SuperFanConfig
from unscatter.models.model_file import (
    WEIGHTS_PREFIX,
    ModelHeader,
    read_header,
    read_tensors,
    wrap_model_errors,
    write_model_file,
)
from unscatter.torch_backend.device import choose_device
from unscatter.torch_backend.networks.default.network import DefaultNetwork
from unscatter.torch_backend.networks.isp2hrnet import Isp2HrNet
from unscatter.torch_backend.networks.layers import Network
from unscatter.torch_backend.networks.srresnet import SrResNet
from unscatter.torch_backend.networks.superfan import SuperFan

_NETWORK_CLASSES: dict[type, type[Network]] = {
    DefaultConfig: DefaultNetwork,
    Isp2HrNetConfig: Isp2HrNet,
    SrResNetConfig: SrResNet,
    SuperFanConfig: SuperFan,
}


@dataclass(frozen=True)
class Model:
    """A network, and a record of each run that trained it: recipe, steps, seconds and scores."""

    network: Network
    runs: list[dict[str, Any]]


def build_network(config: Any) -> Network:
    """Return an untrained network of the kind that `config` describes."""
    return _NETWORK_CLASSES[type(config)](config)


def save_model(path: Path, model: Model, state: dict[str, Tensor] | None = None) -> None:
    """Write a model file. A checkpoint is one that also holds the optimizers' `state`."""
    tensors = model.network.state_dict(prefix=WEIGHTS_PREFIX) | (state or {})
    arrays = {name: tensor.detach().cpu().contiguous().numpy() for name, tensor in tensors.items()}
    header = ModelHeader(model.network.kind, model.network.settings, model.runs)
    write_model_file(path, header, arrays)


def load_model(path: Path) -> tuple[Model, dict[str, Tensor]]:
    """Read a model onto the CPU, with the optimizers' state if the file is a checkpoint."""
    header = read_header(path)
    weights, state = (
        {name: torch.tensor(array, device="cpu") for name, array in arrays.items()}
        for arrays in read_tensors(path)
    )
    with wrap_model_errors(path):
        # On the meta device, a config that does not match the weights allocates no memory.
        with torch.device("meta"):
            network = build_network(header.config)
        network.load_state_dict(weights, assign=True)
    return Model(network, header.runs), state


def load_cached_network(path: Path) -> Network:
    """Return a file's network for inference. All callers share it, so none may modify it."""
    status = path.stat()
    version = status.st_mtime_ns, status.st_size, status.st_ino
    return _load_network(path.resolve(), version, choose_device())


@lru_cache(maxsize=4)
def _load_network(path: Path, version: tuple[int, ...], device: torch.device) -> Network:
    """`version` is only a cache key, so that a retrained file is read again."""
    with torch.inference_mode(False):
        network = load_model(path)[0].network
        network.move_to(device)
    return network.eval().requires_grad_(False)
