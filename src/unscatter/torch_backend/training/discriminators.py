"""Networks that give (B,) scores of how real (B, 3, H, W) images look, and their training."""

import itertools
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from unscatter.torch_backend import losses
from unscatter.torch_backend.device import choose_precision, use_seed
from unscatter.torch_backend.networks.layers import BatchNormLayer, Conv, Linear
from unscatter.torch_backend.training.distributed import DistributedContext
from unscatter.torch_backend.training.optimizers import OptimizerGroup
from unscatter.training.config import TrainingConfig

_NEGATIVE_SLOPE = 0.2


def build_srgan_discriminator(width: int = 64) -> nn.Sequential:
    """Build Ledig et al.'s eight convolutions and two dense layers; the scores are logits."""
    activation = nn.LeakyReLU(_NEGATIVE_SLOPE)
    layers: list[nn.Module] = [Conv(3, width, 3), activation]
    widths = [width * factor for factor in (1, 1, 2, 2, 4, 4, 8, 8)]
    for in_channels, out_channels in itertools.pairwise(widths):
        stride = 2 if in_channels == out_channels else 1
        layers += [BatchNormLayer(Conv(in_channels, out_channels, 3, stride)), activation]
    # The pooling is the identity for the published crop size of 96, and admits other sizes.
    layers += [nn.AdaptiveAvgPool2d(6), nn.Flatten(), Linear(widths[-1] * 36, 16 * width)]
    return nn.Sequential(*layers, activation, Linear(16 * width, 1), nn.Flatten(0))


def build_wasserstein_critic(width: int = 64) -> nn.Sequential:
    """Build Super-FAN's DCGAN critic. Batch normalization would invalidate the gradient penalty."""
    layers: list[nn.Module] = []
    for channel_counts in itertools.pairwise([3, width, 2 * width, 4 * width, 8 * width]):
        layers += [Conv(*channel_counts, 4, stride=2), nn.LeakyReLU(_NEGATIVE_SLOPE)]
    layers += [nn.AdaptiveAvgPool2d(4), nn.Flatten(), Linear(8 * width * 16, 1), nn.Flatten(0)]
    return nn.Sequential(*layers)


class DiscriminatorTrainer:
    """Trains a discriminator; calling it gives the generator's "adversarial" or "wgan" loss."""

    def __init__(self, loss_name: str, config: TrainingConfig, context: DistributedContext) -> None:
        self._prefix, self._context = f"{loss_name}.", context
        self._is_wasserstein = loss_name == "wgan"
        build = build_wasserstein_critic if self._is_wasserstein else build_srgan_discriminator
        with use_seed(config.seed):
            self._network = build(config.discriminator_width).to(context.device)
        # The penalty depends on a gradient's norm, for which bfloat16 is too coarse.
        self._dtype = torch.float32 if self._is_wasserstein else choose_precision(context.device)
        adam_config = replace(config, muon_rate=0, adam_rate=config.discriminator_rate)
        self._optimizers = OptimizerGroup(self._network, adam_config, context)

    def run_step(self, image: Tensor, target: Tensor, step: int, rate_factor: Tensor) -> None:
        self._network.requires_grad_(True)
        if self._is_wasserstein:
            rng = np.random.default_rng([step, self._context.rank])
            mix = image.new_tensor(rng.random(len(image)))
            loss = losses.critic_loss(self._score_images, image, target, mix=mix)
        else:
            loss = losses.discriminator_loss(self._score_images, image, target)
        self._optimizers.step(loss / self._context.world_size, rate_factor)
        self._network.requires_grad_(False)

    def __call__(self, image: Tensor, target: Tensor) -> Tensor:
        loss = losses.wasserstein_loss if self._is_wasserstein else losses.adversarial_loss
        return loss(self._score_images, image)

    def state_dict(self) -> dict[str, Tensor]:
        state = self._network.state_dict() | self._optimizers.state_dict()
        return {self._prefix + key: tensor for key, tensor in state.items()}

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        prefix = self._prefix
        state = {key.removeprefix(prefix): state[key] for key in state if key.startswith(prefix)}
        self._network.load_state_dict({key: state[key] for key in self._network.state_dict()})
        self._optimizers.load_state_dict(state)

    def _score_images(self, images: Tensor) -> Tensor:
        return self._network((images * 2 - 1).to(self._dtype)).float()
