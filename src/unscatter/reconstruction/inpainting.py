"""Reconstruction of an (H, W, C) image from its finite pixels, each a sample one pixel wide."""

import functools
import itertools
from dataclasses import dataclass, replace

import numpy as np

from unscatter.core.arrays import Array, Shape
from unscatter.core.grid import Grid
from unscatter.core.samples import Samples
from unscatter.core.surface import (
    Noise,
    ReconstructionRequest,
    ReconstructionSpec,
    Reconstructor,
    Surface,
    get_noise_level,
)
from unscatter.reconstruction.requests import fit_request

_WRAP_MARGIN = 32  # in input pixels


@dataclass(frozen=True)
class ImageReconstructor:
    reconstructor: Reconstructor
    channels: str = "auto"
    noise: Noise = 0
    wrap: bool = False
    guide: Array | None = None  # (H, W, G), with the image's outer edges
    uses_channel_guides: bool = False
    weights: Array | None = None  # (H, W)
    channel_noise: tuple[float, ...] = ()

    def __call__(self, image: Array, shape: Shape | None = None) -> Array:
        """Return a complete float64 image of the same extent, in `shape` or the image's own."""
        shape = shape or image.shape[:2]
        if shape[0] < image.shape[0] or shape[1] < image.shape[1]:
            from unscatter.sampling.resample import resize

            is_complete = not self.noise and np.isfinite(image).all()
            return resize(image if is_complete else self(image), shape)
        grid = Grid.from_shape(shape)
        return self.fit(image, shape).evaluate_grid(*grid.map_centres_to(grid), copy=False)

    def fit(self, image: Array, shape: Shape) -> Surface:
        """Fit a surface in the pixels of `shape`."""
        request = self.make_request(image, shape)
        if self.wrap:
            request = replace(request, samples=_pad_periodically(request.samples, shape))
        uses_channel_guides = self.uses_channel_guides and not self.wrap
        return fit_request(self.reconstructor, request, self.guide, uses_channel_guides)

    def make_request(
        self, image: Array, shape: Shape, *, allow_empty: bool = False
    ) -> ReconstructionRequest:
        source = Grid.from_shape(image.shape[:2])
        target = source.resize(shape)
        samples = self.extract_samples(image, *source.map_centres_to(target), target)
        if not (len(samples.xy) or allow_empty):
            raise ValueError(
                "every pixel is missing; at least one must be known, so check the mask"
            )
        return ReconstructionRequest(self.make_spec(target), samples)

    def extract_samples(self, image: Array, x: Array, y: Array, target: Grid) -> Samples:
        """Return the finite pixels, whose columns and rows lie at `x` and `y` of `target`."""
        is_known = functools.reduce(np.logical_or, np.isfinite(np.moveaxis(image, 2, 0)))
        rows, columns = np.nonzero(is_known)
        values = image.reshape(-1, image.shape[2]).compress(is_known.ravel(), axis=0)
        xy = np.stack([x[columns], y[rows]]).T
        noise = get_noise_level(self.noise)
        weights = None if self.weights is None else self.weights[is_known]
        return Samples(xy, values, weights, 1 / target.step[0], noise)

    def make_spec(self, target: Grid) -> ReconstructionSpec:
        return ReconstructionSpec(
            target.shape,
            target.step[1] / target.step[0],
            self.channels,
            self.noise == "auto",
            self.channel_noise,
        )


def _pad_periodically(samples: Samples, shape: Shape) -> Samples:
    """Add the samples of the neighbouring periods that lie within a margin of the image."""
    size = np.array(shape[::-1])
    max_offset = size / 2 + _WRAP_MARGIN * samples.footprint
    parts = []
    for shift in itertools.product((-1, 0, 1), repeat=2):
        xy = samples.xy + size * shift
        is_near = (np.abs(xy + 0.5 - size / 2) < max_offset).all(axis=1)
        parts.append(replace(samples, xy=xy)[np.flatnonzero(is_near)])
    return Samples.concatenate(parts)
