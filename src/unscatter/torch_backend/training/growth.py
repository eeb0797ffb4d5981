"""Widening and deepening a default network without changing the function that it computes."""

from dataclasses import replace
from itertools import zip_longest

import torch

from unscatter.models.config import DefaultConfig
from unscatter.torch_backend.networks.layers import Network
from unscatter.torch_backend.serialization import build_network


@torch.no_grad()
def grow_network(source: Network, min_config: DefaultConfig) -> Network:
    """Embed `source` in a network with at least the widths and depths of `min_config`.

    New channels and blocks are initialized randomly, except that their weights into the existing
    channels are zero.
    """
    config = source.settings
    widths = tuple(map(max, zip_longest(config.widths, min_config.widths, fillvalue=0)))
    depths = tuple(map(max, zip_longest(config.depths, min_config.depths, fillvalue=0)))
    size_multiple = max(config.size_multiple, min_config.size_multiple)
    network = build_network(
        replace(config, widths=widths, depths=depths, size_multiple=size_multiple)
    )
    source_weights = source.state_dict()
    for name, weight in network.state_dict().items():
        if name in source_weights:
            source_weight = source_weights[name]
            output_axis = int(name.endswith(".up.weight"))  # a transposed convolution
            weight.narrow(output_axis, 0, source_weight.shape[output_axis]).zero_()
            weight[tuple(map(slice, source_weight.shape))] = source_weight
        elif ".mix." in name or ".up." in name:  # the last layer of a residual branch
            weight.zero_()
    return network
