import pytest
import torch

from unscatter.torch_backend.muon import orthogonalize


@pytest.mark.parametrize("shape", [(2, 8, 30), (2, 30, 8)])
def test_orthogonalize_keeps_singular_vectors_and_equalizes_their_values(shape):
    matrices = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    diagonal = left.mT @ orthogonalize(matrices) @ right.mT
    torch.testing.assert_close(diagonal, torch.eye(8).expand(2, 8, 8), atol=0.35, rtol=0)
