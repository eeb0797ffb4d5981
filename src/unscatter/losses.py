"""Training losses. Each returns a scalar tensor; images are (B, C, H, W), from 0 to 1."""

from unscatter.models.torch_extra import import_torch_module

import_torch_module("torch", "unscatter.losses")

from unscatter.torch_backend.losses import (  # noqa: E402
    FeatureLoss,
    StyleLoss,
    absolute_loss,
    adversarial_loss,
    critic_loss,
    discriminator_loss,
    gradient_penalty,
    gram_matrix,
    grid_loss,
    heatmap_loss,
    pixel_loss,
    wasserstein_loss,
)

__all__ = [
    "FeatureLoss",
    "StyleLoss",
    "absolute_loss",
    "adversarial_loss",
    "critic_loss",
    "discriminator_loss",
    "gradient_penalty",
    "gram_matrix",
    "grid_loss",
    "heatmap_loss",
    "pixel_loss",
    "wasserstein_loss",
]
