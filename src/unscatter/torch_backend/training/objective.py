"""The function that training minimizes: the weighted sum of the configured losses."""

from collections.abc import Callable, Collection

import torch
from torch import Tensor

from unscatter.core.validation import check_choice, check_positive
from unscatter.torch_backend import losses
from unscatter.torch_backend.device import choose_precision
from unscatter.torch_backend.training.discriminators import DiscriminatorTrainer
from unscatter.torch_backend.training.distributed import DistributedContext
from unscatter.torch_backend.training.tasks.base import BatchOutput
from unscatter.training.config import TrainingConfig

_Loss = Callable[[Tensor, Tensor], Tensor]

_PIXEL_LOSSES: dict[str, _Loss] = {
    "pixel": losses.pixel_loss,
    "absolute": losses.absolute_loss,
    "grid": losses.grid_loss,
}
_PERCEPTUAL_LOSS_FACTORIES: dict[str, Callable[[], _Loss]] = {
    "feature": losses.FeatureLoss,
    "vgg": lambda: losses.FeatureLoss("vgg16", [5]),
    "vgg-fine": lambda: losses.FeatureLoss("vgg16", [1, 2, 3]),
    "style": losses.StyleLoss,
}
_ADVERSARIAL_LOSSES = ("adversarial", "wgan")


def check_losses(weights: dict[str, float], task_losses: Collection[str]) -> None:
    names = [*_PIXEL_LOSSES, *_PERCEPTUAL_LOSS_FACTORIES, *_ADVERSARIAL_LOSSES, *task_losses]
    for name, weight in weights.items():
        check_choice(name, names, "this network's loss")
        check_positive(weight, f"the weight of {name}")


class Objective:
    def __init__(self, config: TrainingConfig, context: DistributedContext) -> None:
        self._weights = config.losses
        self._dtype = choose_precision(context.device)
        self._perceptual_losses = {
            name: make()
            for name, make in _PERCEPTUAL_LOSS_FACTORIES.items()
            if name in self._weights
        }
        discriminators = {
            name: DiscriminatorTrainer(name, config, context)
            for name in _ADVERSARIAL_LOSSES
            if name in self._weights
        }
        self.discriminator_trainers = list(discriminators.values())
        self._other_losses = _PIXEL_LOSSES | discriminators

    def __call__(self, output: BatchOutput) -> Tensor:
        terms = [
            weight * self._compute_loss(name, output) for name, weight in self._weights.items()
        ]
        return torch.stack(terms).sum() + output.auxiliary_loss

    def _compute_loss(self, name: str, output: BatchOutput) -> Tensor:
        if name in output.task_losses:
            return output.task_losses[name]
        if name in self._perceptual_losses:
            return self._perceptual_losses[name](*(image.to(self._dtype) for image in output[:2]))
        return self._other_losses[name](output.image, output.target)
