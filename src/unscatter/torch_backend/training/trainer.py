"""One training step, and the optimizer state that persists between steps."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from unscatter.torch_backend.networks.layers import Network
from unscatter.torch_backend.training.cuda_graph import GraphedFunction
from unscatter.torch_backend.training.objective import Objective
from unscatter.torch_backend.training.optimizers import OptimizerGroup
from unscatter.torch_backend.training.tasks.base import TrainingTask


class Trainer:
    def __init__(self, network: Network, task: TrainingTask, first_step: int = 0) -> None:
        config, context = task.config, task.context
        network.move_to(context.device)
        self._network, self._task = network, task
        self.optimizers = OptimizerGroup(network, config, context)
        self._objective = Objective(config, context)
        self._batches = task.iterate_batches(first_step)
        # The other losses and the collective operations of several processes are not captured.
        is_captured = task.has_static_shapes and config.is_pointwise and context.world_size == 1
        self._graphed_update: Callable[..., None] | None = None
        if is_captured and context.device.type == "cuda":
            self._graphed_update = GraphedFunction(partial(self.update_weights, step=0))

    def run_step(self, step: int, progress: float) -> None:
        """Train on the next batch; `step` must increase by one with each call."""
        config, device = self._task.config, self._task.context.device
        factor = config.compute_learning_rate_factor(step, progress)
        update = self._graphed_update or partial(self.update_weights, step=step)
        self._network.train(config.batch_statistics)
        update(next(self._batches), torch.full((), float(factor), device=device))

    def update_weights(self, batch: Any, rate_factor: Tensor, step: int) -> None:
        """Run the forward pass, the backward pass and the optimizers."""
        output = self._task.forward_batch(self._network, batch)
        if not self._task.config.is_pointwise:
            output = output.roll(step % 4, step // 4 % 4)
        for discriminator in self._objective.discriminator_trainers:
            discriminator.run_step(output.image, output.target, step, rate_factor)
        loss = self._objective(output)
        if self._task.context.world_size > 1:
            batch_size = self._task.get_batch_size(self._task.get_batch_index(step))
            loss = loss * (len(output.target) / batch_size)
        self.optimizers.step(loss, rate_factor)

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        scores = self._task.validate(self._network.eval())
        return {name: round(score, 3) for name, score in scores.items()}

    def state_dict(self) -> dict[str, Tensor]:
        state = self.optimizers.state_dict()
        for discriminator in self._objective.discriminator_trainers:
            state |= discriminator.state_dict()
        return state

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        self.optimizers.load_state_dict(state)
        for discriminator in self._objective.discriminator_trainers:
            discriminator.load_state_dict(state)
