"""Running the shipped networks in ONNX Runtime.

The graphs hold no weights: each session takes them from the model's safetensors file.
"""

import ctypes
import os
import threading
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from unscatter.core.arrays import Array
from unscatter.core.threads import get_thread_count
from unscatter.models.backend import Backend
from unscatter.models.model_file import read_tensors

GRAPH_DIRECTORY = Path(__file__).parent / "graphs"


class OnnxBackend(Backend):
    """Runs a shipped model on the CPU, in float32."""

    def run(self, function_name: str, *inputs: Array) -> Array:
        process_id = os.getpid()  # a forked child has none of its parent's threads
        with _get_lock(process_id):
            session = _create_session(self.path, function_name, get_thread_count(), process_id)
        pairs = zip(session.get_inputs(), inputs, strict=True)
        feed = {node.name: np.ascontiguousarray(array) for node, array in pairs}
        return session.run(None, feed)[0]


def get_graph_path(model_path: Path, function_name: str) -> Path:
    return GRAPH_DIRECTORY / f"{model_path.stem}.{function_name}.onnx"


def get_external_location(weight_name: str) -> str:
    """Return the placeholder file name by which a graph declares that it uses a weight."""
    return f"weights.{weight_name}.external"


@cache
def _get_lock(process_id: int) -> threading.Lock:
    return threading.Lock()


@cache
def _load_weights(model_path: Path) -> dict[str, Array]:
    return read_tensors(model_path)[0]


@cache
def _create_session(
    model_path: Path, function_name: str, thread_count: int, process_id: int
) -> Any:
    # By default ONNX Runtime uploads usage data, from a thread that blocks a forked child's exit.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    options.log_severity_level = 3
    options.enable_mem_pattern = False  # a pattern is valid for one sample count only
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.add_session_config_entry("session.dynamic_block_base", "4")  # balances the threads
    graph = get_graph_path(model_path, function_name).read_bytes()
    weights = {
        name: onnxruntime.OrtValue.ortvalue_from_numpy(array)
        for name, array in _load_weights(model_path).items()
        if get_external_location(name).encode() in graph
    }
    options.add_external_initializers(list(weights), list(weights.values()))
    session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
    # The destructor joins the session's threads, so it would block when a forked child exits.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))
    return session
