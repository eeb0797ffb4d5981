"""ISP2HRNet as published.

Lengths are in cells of the latent grid, which has one cell for each sample. Values lie in [-1, 1].
"""

import itertools
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from unscatter.models.config import Isp2HrNetConfig
from unscatter.models.point_cloud import PointCloudWindow
from unscatter.torch_backend.device import choose_precision
from unscatter.torch_backend.networks.layers import (
    BatchNormLayer,
    Conv,
    Linear,
    Network,
    Residual,
    initialize_linear_map,
)

_GENERATOR_WIDTH = 128
_LINK_WIDTH = 5  # the cell's position, the distance to the sample, and the step to it
_GAUSSIAN_WIDTH = 0.5  # cells

_HIDDEN_LAYERS = 4

STRUCTURE_CHANNELS = 128  # c_f

_POINT_WIDTH = 5  # f: position and value
_GRADIENT_WIDTH = 6


# Irregular-to-regular conversion (IRC, section 3.5), and its replacements in Table 4.
#
# Each takes a window, its samples' (N, 3) values, (N, F) features and (N, D) descriptors h, and
# returns every cell's (B, h, w, 3) value and (B, h, w, F) features.


class WeightGenerator(nn.Module):
    """H_v or H_f: a two-layer MLP on the vector of Eq. 6."""

    def __init__(self, descriptor_width: int, outputs: int) -> None:
        super().__init__()
        self.first = BatchNormLayer(Linear(descriptor_width + _LINK_WIDTH, _GENERATOR_WIDTH))
        self.head = Linear(_GENERATOR_WIDTH, outputs)
        with torch.no_grad():  # balances the link's 5 inputs against the many descriptor inputs
            self.first.layer.weight[:, descriptor_width:] *= 8

    def forward(self, descriptors: Tensor, window: PointCloudWindow) -> Tensor:
        """(B, h, w, K', outputs). The first layer runs once for each sample, not each cell."""
        weight, bias = self.first.get_folded_weights()
        sample_weight, link_weight = weight.split([descriptors.shape[1], _LINK_WIDTH], dim=1)
        hidden = self.first.layer.apply_weights(
            compute_link_features(window).to(descriptors.dtype), link_weight, None
        )
        hidden += gather_neighbours(
            self.first.layer.apply_weights(descriptors, sample_weight, bias), window
        )
        return self.head(self.first.apply_normalization(hidden).relu_())


class LearnedConversion(nn.Module):
    """Eq. 7 and 8, with a weight generator each, or with one for both."""

    def __init__(self, descriptor_width: int, feature_width: int, is_dual: bool) -> None:
        super().__init__()
        widths = [3, feature_width] if is_dual and feature_width else [3 + feature_width]
        self.branches = nn.ModuleList(WeightGenerator(descriptor_width, w) for w in widths)

    def forward(
        self, window: PointCloudWindow, values: Tensor, features: Tensor, descriptors: Tensor
    ) -> tuple[Tensor, Tensor]:
        weights = [branch(descriptors, window) for branch in self.branches]
        if len(weights) == 1:
            weights = weights[0].split([3, features.shape[1]], dim=-1)
        return (
            (weights[0].float().softmax(dim=-2) * gather_neighbours(values, window)).sum(dim=-2),
            (weights[1] * gather_neighbours(features, window)).mean(dim=-2),
        )


class FixedConversion(nn.Module):
    """Weights from positions alone: Gaussian in the distance, or a thin-plate spline's."""

    def __init__(self, is_spline: bool) -> None:
        super().__init__()
        self._compute_weights = _compute_spline_weights if is_spline else _compute_gaussian_weights

    def forward(
        self, window: PointCloudWindow, values: Tensor, features: Tensor, descriptors: Tensor
    ) -> tuple[Tensor, ...]:
        weights = self._compute_weights(window.offsets)[..., None]
        return tuple(
            (weights * gather_neighbours(table, window)).sum(dim=-2) for table in (values, features)
        )


def compute_link_features(window: PointCloudWindow) -> Tensor:
    """(B, h, w, K', 5): the distance, the step and the cell's position, which Eq. 6 adds to h."""
    distances = window.offsets.norm(dim=-1, keepdim=True)
    cells = window.cells[..., None, :].expand_as(window.offsets)
    return torch.cat([distances, window.offsets, cells], dim=-1)


def gather_neighbours(table: Tensor, window: PointCloudWindow) -> Tensor:
    return table.index_select(0, window.nearest.flatten()).unflatten(0, window.nearest.shape)


def _compute_gaussian_weights(offsets: Tensor) -> Tensor:
    return (offsets.square().sum(dim=-1) / (-2 * _GAUSSIAN_WIDTH**2)).softmax(dim=-1)


def _compute_spline_weights(offsets: Tensor) -> Tensor:
    def evaluate_kernel(steps: Tensor) -> Tensor:
        squares = steps.square().sum(dim=-1)
        return torch.xlogy(squares, squares) / 2

    count = offsets.shape[-2]
    plane = functional.pad(offsets, (1, 0), value=1.0)
    bending = evaluate_kernel(offsets[..., None, :] - offsets[..., None, :, :])
    system = torch.cat([torch.cat([bending, plane], -1), functional.pad(plane.mT, (0, 3))], -2)
    # The ridge keeps repeated and collinear samples solvable.
    system += torch.diag(offsets.new_tensor([1e-3] * count + [0, -1e-3, -1e-3]))
    at_cell = functional.pad(functional.pad(evaluate_kernel(offsets), (0, 1), value=1.0), (0, 2))
    return torch.linalg.solve(system, at_cell[..., None])[..., :count, 0]


# The continuous image (section 3.6): LIIF (Chen, Liu and Wang 2021) on the latent codes.


class Decoder(nn.Module):
    def __init__(self, code_width: int, width: int) -> None:
        super().__init__()
        # LIIF's first layer, in two parts. On unfolded 3 x 3 codes it is a convolution, which each
        # cell computes once for all of its queries.
        self.of_codes = Conv(code_width, width, 3)
        self.of_query = Linear(4, width, bias=False)
        self.hidden = nn.ModuleList(Linear(width, width) for _ in range(_HIDDEN_LAYERS - 1))
        self.head = Linear(width, 3)

    def project_codes(self, codes: Tensor) -> Tensor:
        """(B, h, w, width): the part of the first layer that does not depend on the query."""
        return self.of_codes(codes).permute(0, 2, 3, 1).contiguous()

    def forward(self, projected: Tensor, xy: Tensor, pixel_size: Tensor) -> Tensor:
        """The (B, Q, 3) values at (B, Q, 2) positions, for pixels of (B,) sizes.

        Eq. 9 is evaluated from each of the four nearest codes, and the results are blended.
        """
        batch, height, width, _ = projected.shape
        last = torch.cat([xy.new_full((1,), length - 1) for length in (width, height)])
        xy = xy.clamp(min=-0.5).minimum(last + 0.5)[:, :, None]
        steps = torch.arange(4, device=xy.device)
        corners = xy.floor() + torch.stack([steps % 2, steps // 2], dim=1)
        weights = (1 - (xy - corners).abs()).prod(dim=3, keepdim=True)
        corners = corners.clamp(min=0).minimum(last)
        column, row = corners.long().unbind(3)
        index = (
            torch.arange(batch, device=xy.device)[:, None, None] * height + row
        ) * width + column
        query = torch.cat([xy - corners, pixel_size.view(-1, 1, 1, 1).expand_as(corners)], dim=3)
        hidden = self.of_query(query.flatten(0, 2).to(projected.dtype))
        hidden += projected.flatten(0, 2).index_select(0, index.flatten())
        for layer in self.hidden:
            hidden = layer(hidden.relu_())
        return (self.head(hidden.relu_()).unflatten(0, index.shape) * weights).sum(dim=2)


# EDSR-baseline (Lim et al. 2017) without its upsampler: grid features become latent codes.


class Encoder(nn.Sequential):
    def __init__(self, inputs: int, width: int, blocks: int) -> None:
        body = (
            Residual(Conv(width, width, 3), nn.ReLU(inplace=True), Conv(width, width, 3))
            for _ in range(blocks)
        )
        super().__init__(Conv(inputs, width, 3), Residual(*body, Conv(width, width, 3)))


# The local gradient structure encoder (GSE, section 3.4).


def compute_triangle_features(samples: Tensor, corners: Tensor, edge_vectors: Tensor) -> Tensor:
    """(N, K, 46): each triangle's vertices, two sides, their lengths and their angle (Eq. 3)."""
    next_edges = edge_vectors.roll(-1, dims=1)
    length = edge_vectors[..., :2].norm(dim=2, keepdim=True)
    next_length = length.roll(-1, dims=1)
    cross = (
        edge_vectors[..., :1] * next_edges[..., 1:2] - edge_vectors[..., 1:2] * next_edges[..., :1]
    )
    sine = cross / (length * next_length).clamp(min=1e-12)
    vertices = corners, corners.roll(-1, dims=1), samples[:, None].expand_as(corners)
    return torch.cat([*vertices, edge_vectors, next_edges, length, next_length, sine], dim=2)


class StructureEncoder(nn.Module):
    def __init__(self, sample_width: int) -> None:
        super().__init__()
        widths = 3 * sample_width + 13, 64, 64, STRUCTURE_CHANNELS
        self.mlp = nn.Sequential()
        for inputs, outputs in itertools.pairwise(widths):
            layer = Linear(inputs, outputs)
            nn.init.kaiming_normal_(layer.weight)
            self.mlp.extend([BatchNormLayer(layer), nn.ReLU(inplace=True)])

    def forward(self, triangles: Tensor) -> Tensor:
        """(N, c_f): the mean of one MLP over each sample's triangles (Eq. 4)."""
        return self.mlp(triangles).mean(dim=1)


class Isp2HrNet(Network):
    kind = "isp2hrnet"

    def __init__(self, settings: Isp2HrNetConfig) -> None:
        super().__init__(settings)
        self._sample_width = _POINT_WIDTH + _GRADIENT_WIDTH * settings.gradients
        self.structure = StructureEncoder(self._sample_width) if settings.structure else None
        descriptor_width = self._sample_width + STRUCTURE_CHANNELS * settings.structure
        # Without GSE, the gradients themselves are the features to convert.
        feature_width = (
            STRUCTURE_CHANNELS if settings.structure else self._sample_width - _POINT_WIDTH
        )
        self.conversion = (
            LearnedConversion(descriptor_width, feature_width, settings.conversion == "dual")
            if settings.conversion in ("dual", "single")
            else FixedConversion(settings.conversion == "spline")
        )
        self.encoder = Encoder(3 + feature_width, settings.code_width, settings.encoder_blocks)
        self.decoder = Decoder(settings.code_width, settings.decoder_width)
        _initialize_as_interpolation(self)

    def forward(self, window: PointCloudWindow) -> Tensor:
        """The (B, code_width, h, w) latent codes."""
        precision = choose_precision(self.device)
        samples, corners = (u[..., : self._sample_width] for u in (window.samples, window.corners))
        descriptors = samples.to(precision)
        features = descriptors[:, _POINT_WIDTH:]
        if self.structure is not None:
            triangles = compute_triangle_features(samples, corners, window.edge_vectors)
            features = self.structure(triangles.to(precision))
            descriptors = torch.cat([descriptors, features], dim=1)
        converted = self.conversion(window, samples[:, 2:_POINT_WIDTH], features, descriptors)
        grid = torch.cat([part.to(precision) for part in converted], dim=3)
        return self.encoder(grid.permute(0, 3, 1, 2))

    # The functions that `reconstruction.isp2hrnet` calls through a backend.

    def encode(self, *window: Tensor) -> Tensor:
        return self(PointCloudWindow(*window))

    def project_codes(self, codes: Tensor) -> Tensor:
        return self.decoder.project_codes(codes.to(choose_precision(self.device)))

    def decode(self, projected: Tensor, xy: Tensor, pixel_size: Tensor) -> Tensor:
        return self.decoder(projected.to(choose_precision(self.device)), xy, pixel_size)


@torch.no_grad()
def _initialize_as_interpolation(network: Any) -> None:
    """Set a few units so that the untrained network computes distance-weighted means."""
    if isinstance(network.conversion, LearnedConversion):
        branch: Any = network.conversion.branches[0]
        inputs = branch.first.layer.in_features
        initialize_linear_map(branch.first.layer, torch.eye(inputs)[-5:-4])  # the link's distance
        initialize_linear_map(branch.head, torch.full((3, 1), -3.0))
    initialize_linear_map(network.encoder[0], torch.eye(3))
    for parameter in network.encoder[1][-1].parameters():
        nn.init.zeros_(parameter)
    # A value passes the decoder's rectifiers as its positive and its negative part.
    both_signs = torch.cat([torch.eye(3), -torch.eye(3)])
    initialize_linear_map(network.decoder.of_codes, both_signs)
    initialize_linear_map(network.decoder.of_query, torch.zeros(6, 1))
    for layer in network.decoder.hidden:
        nn.init.kaiming_normal_(layer.weight)
        initialize_linear_map(layer, torch.eye(6))
    initialize_linear_map(network.decoder.head, both_signs.T)
