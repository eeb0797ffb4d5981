"""The losses that `unscatter.losses` exports. Equation numbers are the survey's."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.functional import softplus

from unscatter.torch_backend.backbones import load_backbone

_GRID_WINDOW_PERIODS = 4  # along each axis of the window that `grid_loss` averages over

FeatureExtractor = Callable[[Tensor], Iterable[Tensor]]
Discriminator = Callable[[Tensor], Tensor]


def pixel_loss(image: Tensor, target: Tensor) -> Tensor:
    """Compute the mean squared error (Eq. 1).

    Parameters
    ----------
    image, target : Tensor
        Of equal shape.

    Returns
    -------
    loss : scalar Tensor

    Examples
    --------
    >>> pixel_loss(torch.zeros(1, 3, 4, 4), torch.full((1, 3, 4, 4), 0.5))
    tensor(0.2500)
    """
    return _subtract(image, target).square().mean()


def absolute_loss(image: Tensor, target: Tensor) -> Tensor:
    """Compute the mean absolute error, or L1 loss.

    Parameters
    ----------
    image, target : Tensor
        Of equal shape.

    Returns
    -------
    loss : scalar Tensor

    Examples
    --------
    >>> absolute_loss(torch.zeros(1, 3, 4, 4), torch.full((1, 3, 4, 4), 0.5))
    tensor(0.5000)
    """
    return _subtract(image, target).abs().mean()


def heatmap_loss(heatmaps: Tensor, target: Tensor) -> Tensor:
    """Compute the squared error, summed over each heatmap and averaged over landmarks (Eq. 4).

    Parameters
    ----------
    heatmaps, target : Tensor of shape (B, N, H, W)

    Returns
    -------
    loss : scalar Tensor

    Examples
    --------
    >>> heatmap_loss(torch.zeros(1, 68, 4, 4), torch.ones(1, 68, 4, 4))
    tensor(16.)
    """
    return _subtract(heatmaps, target).square().sum(dim=(-2, -1)).mean()


def grid_loss(image: Tensor, target: Tensor, period: int = 4) -> Tensor:
    """Compute the mean magnitude of the error's periodic component, such as a checkerboard.

    Parameters
    ----------
    image, target : Tensor of shape (B, C, H, W)
    period : int
        In pixels, along both axes.

    Returns
    -------
    loss : scalar Tensor

    Examples
    --------
    >>> stripes = torch.tensor([1.0, -1.0]).repeat(1, 1, 8, 4)
    >>> grid_loss(stripes + 5, torch.zeros(1, 1, 8, 8))
    tensor(1.)
    """
    height, width = (length // period * period for length in image.shape[-2:])
    phases = functional.pixel_unshuffle((image - target)[..., :height, :width], period)
    means = functional.avg_pool2d(phases, _GRID_WINDOW_PERIODS, ceil_mode=True)
    means = means.unflatten(1, (-1, period**2))
    return (means - means.mean(dim=2, keepdim=True)).abs().mean()


class FeatureLoss:
    """The mean squared difference of a frozen network's feature maps (Eq. 2).

    Calling it with an image and a target, both RGB or grey, returns a scalar tensor.

    Parameters
    ----------
    backbone : {"vgg16", "resnet18", "resnet50"} or callable
        A pretrained network, downloaded on first use, or a function from images to feature maps.
    levels : sequence of int
        The feature maps to sum over: 1 to 5 for VGG16, and 1 to 4 for a ResNet.

    Examples
    --------
    >>> loss = FeatureLoss(lambda images: [images, 2 * images], levels=[2])
    >>> loss(torch.zeros(1, 3, 4, 4), torch.ones(1, 3, 4, 4))
    tensor(4.)
    """

    def __init__(
        self, backbone: str | FeatureExtractor = "resnet50", levels: Sequence[int] = (1, 2, 3)
    ) -> None:
        self._backbone = load_backbone(backbone) if isinstance(backbone, str) else backbone
        self._levels = levels

    def __call__(self, image: Tensor, target: Tensor) -> Tensor:
        """Compute the loss of (B, C, H, W) images. No gradient reaches `target`."""
        pairs = zip(self._extract_maps(image), self._extract_maps(target.detach()), strict=True)
        return torch.stack([self._compare_maps(*pair) for pair in pairs]).sum()

    def _compare_maps(self, maps: Tensor, target_maps: Tensor) -> Tensor:
        return pixel_loss(maps, target_maps)

    def _extract_maps(self, image: Tensor) -> Iterator[Tensor]:
        maps = list(itertools.islice(self._backbone(image), max(self._levels, default=0)))
        if not maps or not all(1 <= level <= len(maps) for level in self._levels):
            raise ValueError(f"levels must index the backbone's maps from 1; got {self._levels!r}")
        for level in self._levels:
            yield maps[level - 1].to(torch.promote_types(image.dtype, torch.float32))


class StyleLoss(FeatureLoss):
    """The squared Frobenius distance of Gram matrices (Johnson, Alahi and Fei-Fei 2016).

    Parameters
    ----------
    backbone, levels
        As for `FeatureLoss`.

    Examples
    --------
    >>> image = torch.eye(4)[None, None]
    >>> StyleLoss(lambda images: [images], levels=[1])(image, image.flip(3))
    tensor(0.)
    """

    def __init__(
        self, backbone: str | FeatureExtractor = "vgg16", levels: Sequence[int] = (1, 2, 3, 4)
    ) -> None:
        super().__init__(backbone, levels)

    def _compare_maps(self, maps: Tensor, target_maps: Tensor) -> Tensor:
        return (gram_matrix(maps) - gram_matrix(target_maps)).square().sum(dim=(1, 2)).mean()


def gram_matrix(maps: Tensor) -> Tensor:
    """Compute the inner products of the channels, divided by C H W.

    Parameters
    ----------
    maps : Tensor of shape (B, C, H, W)

    Returns
    -------
    gram : Tensor of shape (B, C, C)

    Examples
    --------
    >>> gram_matrix(torch.ones(1, 2, 4, 4)).tolist()
    [[[0.5, 0.5], [0.5, 0.5]]]
    """
    rows = maps.flatten(2)
    return rows @ rows.mT / rows[0].numel()


def adversarial_loss(discriminator: Discriminator, image: Tensor) -> Tensor:
    """Compute the generator's non-saturating loss, -log D(image) (Goodfellow et al. 2014).

    Parameters
    ----------
    discriminator : callable
        Maps images to logits.
    image : Tensor of shape (B, C, H, W)

    Returns
    -------
    loss : scalar Tensor

    Examples
    --------
    >>> adversarial_loss(torch.mean, torch.zeros(1, 3, 4, 4))
    tensor(0.6931)
    """
    return softplus(-discriminator(image)).mean()


def discriminator_loss(discriminator: Discriminator, image: Tensor, target: Tensor) -> Tensor:
    """Compute -log D(target) - log(1 - D(image)). No gradient reaches `image`.

    Parameters
    ----------
    discriminator : callable
        Maps images to logits.
    image, target : Tensor of shape (B, C, H, W)
        Generated and real images.

    Returns
    -------
    loss : scalar Tensor

    Examples
    --------
    >>> discriminator_loss(torch.mean, torch.zeros(1, 3, 4, 4), torch.zeros(1, 3, 4, 4))
    tensor(1.3863)
    """
    return softplus(-discriminator(target)).mean() + softplus(discriminator(image.detach())).mean()


def wasserstein_loss(critic: Discriminator, image: Tensor) -> Tensor:
    """Compute the generator's WGAN loss: the negated mean score.

    Parameters
    ----------
    critic : callable
        Maps images to scores.
    image : Tensor of shape (B, C, H, W)

    Returns
    -------
    loss : scalar Tensor

    Examples
    --------
    >>> wasserstein_loss(torch.mean, torch.ones(1, 3, 4, 4))
    tensor(-1.)
    """
    return -critic(image).mean()


def critic_loss(
    critic: Discriminator,
    image: Tensor,
    target: Tensor,
    *,
    penalty: float = 10,
    mix: Tensor | None = None,
) -> Tensor:
    """Compute the critic's WGAN-GP loss (Gulrajani et al. 2017; Eq. 3).

    Parameters
    ----------
    critic, image, target, mix
        As for `gradient_penalty`. No gradient reaches `image`.
    penalty : float
        The weight of the gradient penalty.

    Returns
    -------
    loss : scalar Tensor

    Examples
    --------
    >>> critic_loss(torch.sum, torch.zeros(1, 1, 2, 2), torch.ones(1, 1, 2, 2))
    tensor(6.)
    """
    distance = critic(image.detach()).mean() - critic(target).mean()
    return distance + penalty * gradient_penalty(critic, image, target, mix=mix)


def gradient_penalty(
    critic: Discriminator, image: Tensor, target: Tensor, *, mix: Tensor | None = None
) -> Tensor:
    """Compute the mean of (norm of the critic's gradient - 1)^2 between images and targets.

    Parameters
    ----------
    critic : callable
        Maps images to scores.
    image, target : Tensor of shape (B, C, H, W)
        Generated and real images.
    mix : Tensor of shape (B,), optional
        The weight of `target` in each interpolated image; uniformly random by default.

    Returns
    -------
    penalty : scalar Tensor

    Examples
    --------
    >>> gradient_penalty(torch.sum, torch.zeros(1, 1, 3, 3), torch.ones(1, 1, 3, 3))
    tensor(4.)
    """
    weights = (torch.rand(len(image)) if mix is None else mix).to(image)
    blend = image.lerp(target, weights.view(-1, *[1] * (image.ndim - 1))).detach().requires_grad_()
    (gradient,) = torch.autograd.grad(critic(blend).sum(), blend, create_graph=True)
    return (gradient.flatten(1).norm(dim=1) - 1).square().mean()


def _subtract(first: Tensor, second: Tensor) -> Tensor:
    if first.shape != second.shape:
        raise ValueError(
            f"got shapes {tuple(first.shape)} and {tuple(second.shape)}; they must be the same"
        )
    return first - second
