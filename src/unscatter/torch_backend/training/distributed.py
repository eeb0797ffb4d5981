"""Process setup for training, alone or as one of several under `torchrun`."""

import ctypes
import os
import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, distributed

from unscatter.torch_backend.device import choose_device

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


@dataclass(frozen=True)
class DistributedContext:
    device: torch.device
    rank: int = 0
    world_size: int = 1

    @property
    def is_main_process(self) -> bool:
        """Only the main process validates, reports and writes files."""
        return self.rank == 0

    def get_local_indices(self, count: int) -> range:
        """Return this process's indices among a step's `count` examples."""
        return range(self.rank, count, self.world_size)

    def all_reduce(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by its sum over the processes."""
        if self.world_size == 1:
            return
        packed = torch.cat([tensor.flatten() for tensor in tensors])
        distributed.all_reduce(packed)
        parts = packed.split([tensor.numel() for tensor in tensors])
        for tensor, part in zip(tensors, parts, strict=True):
            tensor.copy_(part.view(tensor.shape))

    def broadcast_scalar(self, value: float) -> float:
        """Return the main process's `value`."""
        if self.world_size == 1:
            return value
        tensor = torch.tensor([value * self.is_main_process], device=self.device)
        self.all_reduce([tensor])
        return tensor.item()


@contextmanager
def init_distributed() -> Iterator[DistributedContext]:
    device = choose_device()
    if not distributed.is_torchelastic_launched():
        yield DistributedContext(device)
        return
    if device.type == "cuda":
        process_count, gpu_count = int(os.environ["LOCAL_WORLD_SIZE"]), torch.cuda.device_count()
        if process_count > gpu_count:
            raise ValueError(
                f"got {process_count} processes on a machine with {gpu_count} GPU(s), but each "
                f"needs its own; lower --nproc-per-node, or set UNSCATTER_DEVICE=cpu"
            )
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield DistributedContext(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()


@contextmanager
def configure_training_process() -> Iterator[None]:
    """Tune the allocator, denormal handling and cuDNN for a process that only trains."""
    # By default glibc releases each step's memory, and the next step incurs page faults.
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_TRIM_THRESHOLD, 1 << 30)
        libc.mallopt(_M_MMAP_THRESHOLD, 1 << 25)
    torch.set_flush_denormal(True)
    try:
        with torch.backends.cudnn.flags(enabled=True, benchmark=True):
            yield
    finally:
        torch.set_flush_denormal(False)
