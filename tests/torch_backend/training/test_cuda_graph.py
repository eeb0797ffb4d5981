from contextlib import nullcontext
from unittest.mock import MagicMock

import torch

from unscatter.torch_backend.training.cuda_graph import GraphedFunction
from unscatter.torch_backend.training.tasks.upscaling import UpscalingBatch


def test_each_call_runs_once_with_its_own_arguments(monkeypatch):
    """Like a CUDA graph, the stub defers captured work, and replays it on the captured tensors."""
    results, capturing_graphs = [], []

    def record_sum(batch, offset):
        def run_kernel():
            results.append((batch.low_resolution.sum() + batch.target + offset).item())

        if capturing_graphs:
            capturing_graphs.pop().replay = run_kernel
        else:
            run_kernel()

    cuda = MagicMock(CUDAGraph=MagicMock)
    cuda.graph.side_effect = lambda graph, stream: nullcontext(capturing_graphs.append(graph))
    monkeypatch.setattr(torch, "cuda", cuda)
    function = GraphedFunction(record_sum)
    for step in range(12):
        function(UpscalingBatch(torch.ones(step % 2), torch.tensor(10 * step)), torch.tensor(step))
    assert results == [step % 2 + 11 * step for step in range(12)]
    assert cuda.graph.call_count == 2
