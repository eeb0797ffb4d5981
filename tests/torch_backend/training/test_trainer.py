from dataclasses import replace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from unscatter.torch_backend.device import move_to_device
from unscatter.torch_backend.serialization import build_network
from unscatter.torch_backend.training.distributed import DistributedContext
from unscatter.torch_backend.training.loop import TASK_CLASSES
from unscatter.torch_backend.training.objective import Objective, check_losses
from unscatter.torch_backend.training.optimizers import OptimizerGroup
from unscatter.torch_backend.training.tasks import default
from unscatter.torch_backend.training.tasks.base import BatchOutput
from unscatter.torch_backend.training.trainer import Trainer
from unscatter.training.presets import PRESETS

TINY = PRESETS["default"]["tiny"]
CPU = DistributedContext(torch.device("cpu"))


class OperatorRecorder(TorchDispatchMode):
    """Records each operator with its scalar arguments, and the shape and device of its tensors."""

    def __init__(self):
        super().__init__()
        self.calls, self.devices = [], set()

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        leaves = tree_leaves([arguments, keywords])
        self.devices |= {leaf.device.type for leaf in leaves if isinstance(leaf, torch.Tensor)}
        if operator.namespace == "aten":
            self.calls.append((operator, [getattr(leaf, "shape", leaf) for leaf in leaves]))
        return operator(*arguments, **keywords or {})


def compute_loss(network, task, step):
    batch = move_to_device(task[step], task.context.device)
    return Objective(task.config, task.context)(task.forward_batch(network.eval(), batch))


@pytest.mark.parametrize("name", PRESETS)
def test_step_keeps_every_tensor_on_the_device(build_task, name):
    """The meta device rejects CPU tensors as an accelerator does, and needs no hardware."""
    network, task = build_task(name, "meta")
    compute_loss(network, task, 0).backward()
    assert all(parameter.grad.is_meta for parameter in network.parameters())


def test_default_step_meets_cuda_graph_requirements(build_task, monkeypatch):
    """Meta tensors have no values, so a host synchronization or data-dependent shape raises."""
    monkeypatch.setattr(default, "_MAX_CACHED_LAYOUTS", 2)
    network, task = build_task(device="meta")
    task.set_teacher(build_network(TINY.network_config))
    task.has_static_shapes = True
    # Adam's capturable mode rejects the meta device.
    monkeypatch.setattr(torch.optim.Adam, "step", lambda optimizer: None)
    trainer, recorders = Trainer(network, task), [OperatorRecorder(), OperatorRecorder()]
    for step, recorder in enumerate(recorders):
        batch = move_to_device(task[step], task.context.device)
        rate_factor = torch.ones((), device="meta")
        with recorder:
            trainer.update_weights(batch, rate_factor, step)
    assert recorders[0].calls == recorders[1].calls
    assert recorders[0].devices == {"meta"}


@pytest.mark.parametrize("name", PRESETS)
def test_each_networks_loss_decreases(build_task, name):
    network, task = build_task(name)
    initial_loss = sum(compute_loss(network, task, step).item() for step in (100, 101))
    trainer = Trainer(network, task)
    for step in range(30 if name == "default" else 16):
        trainer.run_step(step, step / 80)
    final_loss = sum(compute_loss(network, task, step).item() for step in (100, 101))
    assert final_loss < initial_loss - 0.01 * abs(initial_loss)


def test_worker_processes_make_the_same_batches(build_task, monkeypatch):
    task = build_task("isp2hrnet")[1]
    monkeypatch.setattr(task, "get_worker_count", lambda: 1)
    for step, batch in zip((7, 8), task.iterate_batches(7), strict=False):
        torch.testing.assert_close(batch, move_to_device(task[step], CPU.device), atol=0, rtol=0)


def test_objective_is_the_weighted_sum():
    image = torch.full((1, 3, 2, 2), 0.5)
    output = BatchOutput(image, torch.zeros_like(image), {"custom": torch.tensor(7)}, 100)
    config = replace(TINY, losses={"pixel": 4, "absolute": 20, "custom": 1000})
    assert Objective(config, CPU)(output) == 1 + 10 + 7000 + 100


def test_every_preset_names_losses_that_its_network_has():
    for config in (config for presets in PRESETS.values() for config in presets.values()):
        with torch.device("meta"):
            kind = build_network(config.network_config).kind
        assert check_losses(config.losses, TASK_CLASSES[kind].task_losses) is None


def test_error_head_is_outside_gradient_clipping():
    network = torch.nn.ParameterDict({"bias": torch.nn.Parameter(torch.zeros(1))})
    network.error_head = torch.nn.Linear(1, 1)
    loss = 5 * network["bias"].sum() + 1000 * network.error_head.bias.sum()
    OptimizerGroup(network, TINY, CPU).step(loss, torch.ones(()))
    assert network["bias"].grad.item() == pytest.approx(1)
    assert network.error_head.bias.grad.item() == 1000


def test_one_non_finite_gradient_does_not_end_training():
    network = torch.nn.Linear(2, 2)
    optimizers = OptimizerGroup(network, TINY, CPU)
    for factor in (torch.nan, torch.inf, 1, torch.nan):
        optimizers.step(network(torch.ones(2)).sum() * factor, torch.ones(()))
        optimizers.check_convergence()
    assert network.weight.isfinite().all()
