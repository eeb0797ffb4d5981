"""Replaying a training step as one CUDA graph, which removes the cost of launching its kernels."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

_WARMUP_CALL_COUNT = 3


class GraphedFunction:
    """Captures `function` once for each set of input shapes, and replays it afterwards.

    Its arguments are CUDA tensors or nested tuples of them. It must have no data-dependent shapes,
    host synchronization or host-to-device copies, and must leave its results in existing tensors.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        self._function = function
        self._stream = torch.cuda.Stream()
        self._call_counts: Counter[tuple[torch.Size, ...]] = Counter()
        self._graphs: dict[tuple[torch.Size, ...], tuple[torch.cuda.CUDAGraph, list[Tensor]]] = {}

    def __call__(self, *arguments: Any) -> None:
        tensors = _flatten(arguments)
        shapes = tuple(tensor.shape for tensor in tensors)
        self._call_counts[shapes] += 1
        if self._call_counts[shapes] <= _WARMUP_CALL_COUNT:
            self._run_eagerly(arguments)
            return
        if shapes not in self._graphs:
            self._graphs[shapes] = self._capture(arguments)
        graph, static_tensors = self._graphs[shapes]
        for static_tensor, tensor in zip(static_tensors, tensors, strict=True):
            static_tensor.copy_(tensor)
        graph.replay()

    def _run_eagerly(self, arguments: tuple[Any, ...]) -> None:
        """Initialize optimizer state and cuDNN plans, on the side stream that capture requires."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            self._function(*arguments)
        torch.cuda.current_stream().wait_stream(self._stream)

    def _capture(self, arguments: tuple[Any, ...]) -> tuple[torch.cuda.CUDAGraph, list[Tensor]]:
        graph, static_arguments = torch.cuda.CUDAGraph(), tuple(map(_clone, arguments))
        with torch.cuda.graph(graph, stream=self._stream):
            self._function(*static_arguments)
        return graph, _flatten(static_arguments)


def _flatten(tree: Any) -> list[Tensor]:
    return (
        [tree] if isinstance(tree, Tensor) else [leaf for node in tree for leaf in _flatten(node)]
    )


def _clone(tree: Any) -> Any:
    return tree.clone() if isinstance(tree, Tensor) else type(tree)(*map(_clone, tree))
