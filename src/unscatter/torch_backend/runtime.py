"""Running networks in torch: on a GPU, in bfloat16, or from a user's model file."""

import os
import threading
from dataclasses import dataclass

import torch

from unscatter.core.arrays import Array
from unscatter.models.backend import Backend
from unscatter.torch_backend.device import move_to_device
from unscatter.torch_backend.networks.layers import Network
from unscatter.torch_backend.serialization import load_cached_network

# torch parallelizes each operator, so concurrent calls would only multiply the peak memory.
_lock = threading.Lock()


@dataclass(frozen=True)
class TorchBackend(Backend):
    """`adapted_network`, if given, replaces the network in the file."""

    adapted_network: Network | None = None

    def load_network(self) -> Network:
        return self.adapted_network or load_cached_network(self.path)

    def run(self, function_name: str, *inputs: Array) -> Array:
        with _lock, torch.inference_mode():
            network = self.load_network()
            tensors = (move_to_device(array, network.device) for array in inputs)
            return getattr(network, function_name)(*tensors).float().cpu().numpy()


def _reset_after_fork() -> None:
    """The parent's OpenMP threads do not exist in a child, which would wait for them forever."""
    global _lock
    _lock = threading.Lock()
    torch.set_num_threads(1)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)
