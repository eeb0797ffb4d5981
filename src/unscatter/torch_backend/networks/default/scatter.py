"""The two linear maps between samples and pixels: accumulation and interpolation."""

from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from unscatter.core.arrays import Shape
from unscatter.models.sample_index import MAX_SAMPLES_PER_PIXEL, STACK_PADDING, SampleIndex
from unscatter.torch_backend.networks.default.filters import (
    build_filter_matrices,
    convolve,
    interpolate_at,
    swap_leading_axes,
)


class Scatter:
    """The samples of B images of one shape. Per-sample tensors are (C, N).

    With `is_on_grid`, every sample is at a pixel's centre and has no footprint.
    """

    def __init__(self, index: SampleIndex, shape: Shape, *, is_on_grid: bool = False) -> None:
        self.index, self.shape, self._is_on_grid = index, shape, is_on_grid
        self.counts = self.accumulate(index.weights[None])
        # A pixel's total weight is at most 1, so that dense tracks do not dominate their region.
        weights = index.weights / self.gather_pixels(self.counts).clamp(min=1)
        self.moment_weights = torch.cat([weights, weights * index.offsets])  # (3, N)
        # Each pixel's total weight, and that times the mean x and y offsets.
        self.centroids = self.accumulate(self.moment_weights)
        self.confidence = self.centroids[:, :1]

    def compute_layout(self) -> Tensor:
        """Return (B, 7, H, W): the offsets' moments up to the second order, and the count."""
        weighted, offsets = self.moment_weights[1:], self.index.offsets
        squares = self.accumulate(torch.cat([weighted[:1] * offsets, weighted[1:] * offsets[1:]]))
        counts = self.counts.clamp(max=MAX_SAMPLES_PER_PIXEL).log1p()
        return torch.cat([self.centroids, squares, counts], dim=1)

    def accumulate(self, values: Tensor) -> Tensor:
        """Return the (B, C, H, W) sums of `values` over each pixel's samples."""
        batch_size, (height, width) = len(self.index.footprints), self.shape
        sums = values.new_zeros(values.shape[0], batch_size * height * width)
        sums = sums.scatter_add(1, self.index.pixel_indices.expand_as(values), values)
        return swap_leading_axes(sums.view(-1, batch_size, height, width))

    def average(self, values: Tensor) -> Tensor:
        """Return (B, C, H, W): each pixel's weighted mean of `values`, times its confidence."""
        return self.accumulate(values * self.moment_weights[:1])

    def gather_pixels(self, images: Tensor) -> Tensor:
        """Return the (C, N) values of the pixels that hold the samples."""
        planes = swap_leading_axes(images).flatten(1)
        return planes.gather(1, self.index.pixel_indices.expand(planes.shape[0], -1))

    def sample_image(self, images: Tensor) -> Tensor:
        """Return the (C, N) values that the samples would measure in (B, C, H, W) `images`."""
        if self._is_on_grid:
            return self.gather_pixels(images)
        if len(images) == 1:
            images = convolve(images, self.index.taps[0])
        else:
            if self.index.taps.shape[1] > 1:
                images = self._filters[0] @ images @ self._filters[1].mT
            images = functional.pad(images, (0, 0, STACK_PADDING, STACK_PADDING), mode="replicate")
            images = images.transpose(0, 1).flatten(1, 2)[None]
        return interpolate_at(images, self.index.positions[None, None], "bicubic")[0, :, 0]

    @cached_property
    def _filters(self) -> list[Tensor]:
        return [build_filter_matrices(self.index.taps, length) for length in self.shape]
