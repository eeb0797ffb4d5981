"""Choosing the engine for a model file without importing torch unless it is needed."""

import ctypes
import importlib.util
import os
import platform
import sys
from functools import cache
from pathlib import Path

from unscatter.models.backend import Backend
from unscatter.models.model_file import WEIGHTS_DIRECTORY
from unscatter.models.onnx_backend import OnnxBackend
from unscatter.models.torch_extra import import_torch_module


def select_backend(path: Path) -> Backend:
    """Return ONNX Runtime for a shipped model on a CPU, and otherwise torch."""
    if path.parent != WEIGHTS_DIRECTORY:
        return create_torch_backend(path, f"running the model file {path}")
    if _prefers_torch():
        return create_torch_backend(path, "the given UNSCATTER_DEVICE or UNSCATTER_PRECISION")
    return _get_onnx_backend(path)


@cache
def _get_onnx_backend(path: Path) -> Backend:
    """Share the backend, and so the header that it has read: a shipped model does not change."""
    return OnnxBackend(path)


def create_torch_backend(path: Path, purpose: str) -> Backend:
    runtime = import_torch_module("unscatter.torch_backend.runtime", purpose)
    return runtime.TorchBackend(path.resolve())


def _prefers_torch() -> bool:
    """Return whether a shipped model should run in torch: on a GPU, or in requested bfloat16."""
    device, precision = os.environ.get("UNSCATTER_DEVICE"), os.environ.get("UNSCATTER_PRECISION")
    # torch_backend.device validates every other value of both variables.
    if precision not in (None, "", "float32"):
        return True
    return device != "cpu" if device else _has_torch_gpu()


@cache
def _has_torch_gpu() -> bool:
    if not (_has_gpu_driver() and importlib.util.find_spec("torch")):
        return False
    return importlib.import_module("unscatter.torch_backend.device").choose_device().type != "cpu"


def _has_gpu_driver() -> bool:
    if sys.platform == "darwin":
        return platform.machine() == "arm64"
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return Path("/dev/kfd").exists()  # ROCm
    return True
