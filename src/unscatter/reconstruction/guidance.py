"""The choice of a guide for each group of channels: the user's image, and complete channels."""

from dataclasses import replace

import numpy as np

from unscatter.core.arrays import Array, Shape
from unscatter.core.grid import Grid
from unscatter.core.samples import InMemorySampleSource
from unscatter.core.surface import (
    ConcatenatedSurface,
    ReconstructionRequest,
    Reconstructor,
    Surface,
)
from unscatter.reconstruction.channels import group_channels_by_mask, select_valid_samples

_MIN_COVERAGE = 0.95  # the fraction of the grid that the samples of a complete channel cover


def fit_guided(
    reconstructor: Reconstructor, request: ReconstructionRequest, guide: Array | None = None
) -> Surface:
    """Reconstruct like `fit_valid_samples`, using `guide` and any complete channels as guides.

    `guide` is an (H, W, G) image of any resolution with the outer edges of the request's grid.
    """
    samples = request.samples
    if np.isfinite(samples.values).all():
        return _fit_group(reconstructor, request, guide)
    groups = group_channels_by_mask(InMemorySampleSource(samples))
    pairs = [
        (group, replace(request, samples=select_valid_samples(group, samples))) for group in groups
    ]
    pairs.sort(key=lambda pair: -len(pair[1].samples.xy))
    (group, densest), *others = pairs
    surface = _fit_group(reconstructor, densest, guide)
    if others and _is_complete(densest):
        guide = _append_channels(guide, surface, request.spec.shape)
    parts = [(channels, _fit_group(reconstructor, other, guide)) for channels, other in others]
    return ConcatenatedSurface([(group, surface), *parts])


def _fit_group(
    reconstructor: Reconstructor, request: ReconstructionRequest, guide: Array | None
) -> Surface:
    if guide is None:
        return reconstructor(request)
    from unscatter.reconstruction.guided_surface import fit_guided_surface

    return fit_guided_surface(reconstructor, request, guide)


def _append_channels(guide: Array | None, surface: Surface, shape: Shape) -> Array:
    """Return the channels of `guide`, if any, and those of `surface` on the grid of `shape`."""
    from unscatter.reconstruction.guide_features import fill_missing_pixels
    from unscatter.sampling.resample import resize

    grid = Grid.from_shape(shape)
    image = surface.evaluate_grid(*grid.map_centres_to(grid), copy=False)
    return (
        image
        if guide is None
        else np.dstack([resize(fill_missing_pixels(guide).astype(float), shape), image])
    )


def _is_complete(request: ReconstructionRequest) -> bool:
    """Return whether the samples' footprints, of at least one pixel each, cover the grid."""
    samples, (height, width) = request.samples, request.spec.shape
    size = max(samples.footprint, 1)
    cell_shape = np.maximum(np.rint([width / size, height / size]), 1)
    cells = (samples.xy + 0.5) * cell_shape // [width, height]
    is_inside = ((cells >= 0) & (cells < cell_shape)).all(axis=1)
    counts = np.bincount((cells[is_inside] @ [1, cell_shape[0]]).astype(np.intp))
    return bool(np.count_nonzero(counts) >= _MIN_COVERAGE * cell_shape.prod())
