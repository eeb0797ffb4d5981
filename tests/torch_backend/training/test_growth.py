import pytest
import torch

from unscatter.core.samples import Samples
from unscatter.models.config import DefaultConfig
from unscatter.torch_backend.device import use_seed
from unscatter.torch_backend.networks.default.network import CropSamples
from unscatter.torch_backend.serialization import build_network
from unscatter.torch_backend.training.growth import grow_network


@pytest.mark.parametrize(
    "config",
    [DefaultConfig((8, 12), (1, 2), 1), DefaultConfig((8, 32), (3, 0), 2, 2, 4, 2, 1, 16)],
)
@pytest.mark.usefixtures("use_float32")
def test_growth_preserves_image_and_error(config, rng):
    with use_seed(0):
        source = build_network(config)
        for parameter in source.heads.parameters():
            torch.nn.init.normal_(parameter)
        grown = grow_network(source, DefaultConfig((16, 24, 8), (2, 3, 2), size_multiple=16))
    samples = Samples(rng.uniform(0, 31, (300, 2)), rng.random((300, 3)))
    crops, outputs = CropSamples.from_samples([samples], 32), []
    for network in (source, grown):
        prediction = network.predict_crops(crops, 32)
        outputs.append((prediction.image, network.predict_log_error(prediction)))
    assert grown.settings.widths == (16, max(config.widths[1], 24), 8)
    torch.testing.assert_close(*outputs, atol=1e-5, rtol=0)
