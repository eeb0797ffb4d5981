"""Exporting the shipped networks as ONNX graphs: python -m unscatter.torch_backend.export [NAME...]

Run it after a change to a shipped network's code or config. New weights alone need no export.
"""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.export import Dim

from unscatter.core.samples import Samples
from unscatter.models.config import COARSE_CELL_SIZE
from unscatter.models.model_file import WEIGHTS_DIRECTORY
from unscatter.models.onnx_backend import GRAPH_DIRECTORY, get_external_location, get_graph_path
from unscatter.models.point_cloud import PointCloud
from unscatter.models.sample_index import build_sample_index
from unscatter.torch_backend.device import move_to_device
from unscatter.torch_backend.networks.layers import Network
from unscatter.torch_backend.serialization import load_model

_OPSET_VERSION = 20


class _Input(NamedTuple):
    example: Any
    dynamic_axes: dict[int, Any]


class _Function(nn.Module):
    def __init__(self, network: Network, name: str) -> None:
        super().__init__()
        self.network, self._name = network, name

    def forward(self, inputs: tuple[Tensor, ...]) -> Tensor:
        return getattr(self.network, self._name)(*inputs)


def export_model(path: Path) -> None:
    """Write a graph for each function that inference calls on the model at `path`."""
    network = load_model(path)[0].network.eval().requires_grad_(False)
    for name, inputs in _DESCRIBERS[network.kind](network):
        examples = tuple(move_to_device(each.example, network.device) for each in inputs)
        program = torch.onnx.export(
            _Function(network, name).eval(),
            (examples,),
            dynamic_shapes=(tuple(each.dynamic_axes for each in inputs),),
            opset_version=_OPSET_VERSION,
            optimize=False,
            verbose=False,
        )
        assert program is not None
        model = _remove_weights(program.model_proto, network)
        _restore_blocked_layout(model.graph)
        _remove_metadata(model)
        get_graph_path(path, name).write_bytes(model.SerializeToString())


def _remove_weights(model: Any, network: Network) -> Any:
    """Optimize `model` without folding its weights, and declare those as external data."""
    import onnx
    from onnxscript import optimizer

    graph, weights = model.graph, network.state_dict()
    names = {f"network.{name}": name for name in weights}
    constants = [tensor for tensor in graph.initializer if tensor.name not in names]
    used_names = [tensor.name for tensor in graph.initializer if tensor.name in names]
    input_count = len(graph.input)
    graph.ClearField("initializer")
    graph.initializer.extend(constants)
    for name in used_names:
        shape = weights[names[name]].shape
        graph.input.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))

    model = optimizer.optimize(model)
    graph = model.graph
    del graph.input[input_count:]
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
    for name in sorted(weights.keys() & {name for node in graph.node for name in node.input}):
        tensor = graph.initializer.add(name=name, dims=weights[name].shape)
        tensor.data_type, tensor.data_location = onnx.TensorProto.FLOAT, onnx.TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value=get_external_location(name))
    return model


def _restore_blocked_layout(graph: Any) -> None:
    """Follow each transposed convolution with an identity convolution.

    ONNX Runtime keeps tensors in a faster blocked layout only downstream of an ordinary
    convolution. Without one here, every later residual addition converts to and from that layout.
    """
    import onnx

    shapes = {tensor.name: tensor.dims for tensor in graph.initializer}
    for index in reversed(range(len(graph.node))):
        if (node := graph.node[index]).op_type == "ConvTranspose":
            output, channel_count = node.output[0], shapes[node.input[1]][1]
            node.output[0] = f"{output}_unblocked"
            ones = np.ones((channel_count, 1, 1, 1), np.float32)
            graph.initializer.append(onnx.numpy_helper.from_array(ones, f"{output}_ones"))
            inputs = [node.output[0], f"{output}_ones"]
            identity = onnx.helper.make_node("Conv", inputs, [output], group=channel_count)
            graph.node.insert(index + 1, identity)


def _remove_metadata(model: Any) -> None:
    """The metadata holds stack traces, with the exporting machine's paths."""
    graph = model.graph
    values = *graph.input, *graph.output, *graph.initializer, *graph.value_info
    for part in (model, graph, *graph.node, *values):
        part.ClearField("metadata_props")


def _describe_default(network: Network) -> Iterator[tuple[str, list[_Input]]]:
    rows, columns, count = Dim("rows"), Dim("columns"), Dim("count")
    samples = Samples(np.zeros((50, 2)), np.zeros((50, 2)), footprint=2)
    index = build_sample_index([samples], (5 * COARSE_CELL_SIZE, 7 * COARSE_CELL_SIZE))
    axes: Any = {0: count}, {1: count}, {0: count}, {0: count}, {}, {1: 2 * Dim("radius") + 1}
    template = torch.zeros(5 * COARSE_CELL_SIZE, 7 * COARSE_CELL_SIZE, dtype=torch.bool)
    tile = [
        *map(_Input, index, axes),
        _Input(template, {0: COARSE_CELL_SIZE * rows, 1: COARSE_CELL_SIZE * columns}),
        _Input(torch.zeros(2, 50), {0: Dim.DYNAMIC, 1: count}),
    ]
    image_axes = dict.fromkeys((1, 2, 3), Dim.DYNAMIC)
    level = _Input(torch.zeros(1, 6, 9, 13), image_axes)
    yield "reduce_samples", tile
    yield "coarsen_cells", [level]
    yield "refine_level", [_Input(torch.zeros(1, 3, 5, 7), image_axes), level]
    coarse_base = _Input(torch.zeros(1, 2, 5, 7), {1: Dim.DYNAMIC, 2: rows, 3: columns})
    for name in ("predict", "predict_on_grid", "predict_with_errors"):
        yield name, [*tile, coarse_base, _Input(torch.zeros(1), {})]


def _describe_isp2hrnet(network: Network) -> Iterator[tuple[str, list[_Input]]]:
    config, rng = network.settings, np.random.default_rng(0)
    cloud = PointCloud(rng.uniform(0, 7, (40, 2)), rng.random((40, 3)))
    count, cells = {0: Dim.DYNAMIC}, {1: Dim.DYNAMIC, 2: Dim.DYNAMIC}
    window = cloud.extract_window(np.zeros(2), (5, 7))
    yield "encode", list(map(_Input, window, (count,) * 3 + (cells,) * 3))
    codes = torch.zeros(1, config.code_width, 5, 7)
    yield "project_codes", [_Input(codes, {2: Dim.DYNAMIC, 3: Dim.DYNAMIC})]
    projected = _Input(torch.zeros(1, 5, 7, config.decoder_width), cells)
    queries = _Input(torch.zeros(1, 9, 2), {1: Dim.DYNAMIC})
    yield "decode", [projected, queries, _Input(torch.ones(1), {})]


def _describe_srresnet(network: Network) -> Iterator[tuple[str, list[_Input]]]:
    yield "forward", [_Input(torch.zeros(1, 3, 5, 7), {2: Dim.DYNAMIC, 3: Dim.DYNAMIC})]


_DESCRIBERS = {
    "default": _describe_default,
    "isp2hrnet": _describe_isp2hrnet,
    "srresnet": _describe_srresnet,
}

if __name__ == "__main__":
    os.environ["UNSCATTER_PRECISION"] = "float32"
    exported_names = {path.name.partition(".")[0] for path in GRAPH_DIRECTORY.iterdir()}
    for model_name in sys.argv[1:] or sorted(exported_names):
        export_model(WEIGHTS_DIRECTORY / f"{model_name}.safetensors")
