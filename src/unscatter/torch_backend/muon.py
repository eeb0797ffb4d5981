"""Muon (Jordan et al. 2024) for convolutions; `torch.optim.Muon` takes only matrices."""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor


class Muon:
    """Momentum with an orthogonalized step: rare directions learn as fast as common ones."""

    def __init__(self, weights: Iterable[Tensor], precision: torch.dtype) -> None:
        self._precision = precision
        groups = defaultdict(list)
        for weight in weights:
            groups[len(weight), weight[0].numel()].append(weight)
        # Weights of one size are orthogonalized together, in one batched product.
        self._groups = list(groups.values())
        self.momenta = [group[0].new_zeros(len(group), *size) for size, group in groups.items()]

    @torch.no_grad()
    def step(self, rate: float | Tensor, decay: float, momentum: float = 0.95) -> None:
        decay_factor = 1 - rate * decay
        for group, average in zip(self._groups, self.momenta, strict=True):
            gradients = torch.stack([_view_as_matrix(w.grad) for w in group if w.grad is not None])
            average.lerp_(gradients, 1 - momentum)
            directions = orthogonalize(gradients.lerp_(average, momentum).to(self._precision))
            for weight, update in zip(group, directions.float() * rate, strict=True):
                _view_as_matrix(weight).mul_(decay_factor).sub_(update)


def is_hidden_weight(name: str, weight: Tensor) -> bool:
    """Whether a network's weight suits Muon: biases and output heads do not."""
    return weight.ndim > 1 and "head" not in name


def orthogonalize(matrices: Tensor) -> Tensor:
    """Map the singular values of (B, M, N) matrices to about 1, by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize(matrices.mT).mT
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=3.4445)
    return matrices


def _view_as_matrix(weight: Tensor) -> Tensor:
    """View a matrix or a channels-last convolution weight with one row for each output."""
    return weight.movedim(1, -1).view(len(weight), -1)
