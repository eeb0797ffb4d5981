"""Selecting the device and the precision of torch networks."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import torch


def choose_device() -> torch.device:
    """Return the device that UNSCATTER_DEVICE names; otherwise CUDA, MPS or the CPU."""
    available = ["cuda"] * torch.cuda.is_available() + ["mps"] * torch.backends.mps.is_available()
    available.append("cpu")
    name = os.environ.get("UNSCATTER_DEVICE") or available[0]
    if name not in available:
        raise ValueError(f"UNSCATTER_DEVICE is {name!r}, but this machine has only {available}")
    return torch.device(name)


def choose_precision(device: torch.device) -> torch.dtype:
    """Return the dtype that UNSCATTER_PRECISION names; otherwise bfloat16 if it is native."""
    name = os.environ.get("UNSCATTER_PRECISION") or ("float32", "bfloat16")[_has_bfloat16(device)]
    if name not in ("float32", "bfloat16"):
        raise ValueError(f"UNSCATTER_PRECISION is {name!r}; it must be float32 or bfloat16")
    return getattr(torch, name)


def move_to_device(tensors: Any, device: torch.device) -> Any:
    """Move a tensor, an array or nested named tuples of them. CUDA copies are asynchronous."""
    if isinstance(tensors, np.ndarray):
        tensors = torch.from_numpy(np.require(tensors, requirements=["C", "W"]))
    if isinstance(tensors, torch.Tensor):
        return tensors.to(device, non_blocking=device.type == "cuda")
    return type(tensors)(*(move_to_device(part, device) for part in tensors))


@contextmanager
def use_seed(seed: int) -> Iterator[None]:
    """Seed the CPU generator, and restore the caller's random state on exit."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


@cache
def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # torch has no public test for the instructions, and emulating them is slower than float32.
    probe = getattr(torch.cpu, "_is_avx512_bf16_supported", None)
    return device.type == "cpu" and probe is not None and probe()
