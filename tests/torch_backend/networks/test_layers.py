import pytest
import torch

from unscatter.torch_backend.device import use_seed
from unscatter.torch_backend.networks.layers import BatchNormLayer, Conv, Linear, UpConv


@pytest.mark.parametrize(
    "make_layer", [lambda: Conv(3, 5, 3), lambda: UpConv(3, 5, 4), lambda: Linear(3, 5)]
)
def test_folded_statistics_equal_batch_normalization(make_layer):
    with use_seed(0), torch.no_grad():
        normalized = BatchNormLayer(make_layer()).eval()
        for tensor in (normalized.mean, normalized.variance, normalized.gain, normalized.shift):
            tensor.uniform_(0.5, 2)
        x = torch.randn(2, 3) if isinstance(normalized.layer, Linear) else torch.randn(2, 3, 4, 4)
        expected = torch.nn.functional.batch_norm(
            normalized.layer(x),
            normalized.mean,
            normalized.variance,
            normalized.gain,
            normalized.shift,
        )
        torch.testing.assert_close(normalized(x), expected)
