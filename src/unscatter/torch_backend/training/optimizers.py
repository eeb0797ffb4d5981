"""Muon for the hidden layers, and Adam for the heads and biases."""

import warnings

import torch
from torch import Tensor, nn

from unscatter.torch_backend.device import choose_precision
from unscatter.torch_backend.muon import Muon, is_hidden_weight
from unscatter.torch_backend.training.distributed import DistributedContext
from unscatter.training.config import TrainingConfig

_MAX_GRADIENT_NORM = 1.0
_DIVERGED_STEP_COUNT = 3  # consecutive steps with a non-finite gradient


class OptimizerGroup:
    """Updates a network's parameters. A CUDA graph can capture `step`."""

    def __init__(
        self, network: nn.Module, config: TrainingConfig, context: DistributedContext
    ) -> None:
        self._config, self._context = config, context
        named = dict(network.named_parameters())
        self._parameters = list(named.values())
        # The error head's gradient spikes on flat crops, and must not scale down the others.
        self._clipped = [named[name] for name in named if not name.startswith("error_head.")]
        hidden = [n for n in named if config.muon_rate and is_hidden_weight(n, named[n])]
        self._muon = Muon([named[name] for name in hidden], choose_precision(context.device))
        self._adam = torch.optim.Adam(
            [named[name] for name in named if name not in hidden],
            betas=config.adam_betas,
            capturable=context.device.type == "cuda",
        )
        self._non_finite_step_count = torch.zeros((), device=context.device)

    def step(self, loss: Tensor, rate_factor: Tensor) -> None:
        for parameter in self._parameters:
            parameter.grad = None
        loss.backward()
        gradients = [parameter.grad for parameter in self._parameters if parameter.grad is not None]
        self._context.all_reduce(gradients)
        norm = nn.utils.clip_grad_norm_(self._clipped, _MAX_GRADIENT_NORM)
        # One batch with a non-finite gradient must not end a long run: its gradient becomes zero.
        self._non_finite_step_count.add_(1).mul_(~norm.isfinite())
        for gradient in gradients:
            gradient.nan_to_num_(0, 0, 0)
        self._muon.step(self._config.muon_rate * rate_factor, self._config.weight_decay)
        self._adam.param_groups[0]["lr"] = self._config.adam_rate * rate_factor
        with warnings.catch_warnings():  # warm-up steps and some losses run outside a CUDA graph
            warnings.filterwarnings("ignore", "This instance was constructed with capturable=True")
            self._adam.step()

    def check_convergence(self) -> None:
        is_finite = all(parameter.isfinite().all() for parameter in self._parameters)
        if not is_finite or self._non_finite_step_count >= _DIVERGED_STEP_COUNT:
            raise ValueError(
                "training diverged: the weights or gradients are not finite; "
                "lower the loss weights or the learning rates"
            )

    def state_dict(self) -> dict[str, Tensor]:
        state = {f"muon.{index}": momentum for index, momentum in enumerate(self._muon.momenta)}
        for index, moments in self._adam.state_dict()["state"].items():
            state |= {f"adam.{index}.{name}": tensor for name, tensor in moments.items()}
        return state

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        for index, momentum in enumerate(self._muon.momenta):
            momentum.copy_(state[f"muon.{index}"])
        adam_state = self._adam.state_dict()
        for key, tensor in state.items():
            if key.startswith("adam."):
                _, parameter_index, name = key.split(".")
                adam_state["state"].setdefault(int(parameter_index), {})[name] = tensor
        self._adam.load_state_dict(adam_state)
