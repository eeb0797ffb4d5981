"""Fitting of a request whose channels differ in their noise or their missing values."""

from dataclasses import replace

import numpy as np

from unscatter.core.arrays import Array
from unscatter.core.surface import (
    ConcatenatedSurface,
    ReconstructionRequest,
    Reconstructor,
    Surface,
)
from unscatter.reconstruction.channels import fit_valid_samples
from unscatter.reconstruction.guidance import fit_guided


def fit_request(
    reconstructor: Reconstructor,
    request: ReconstructionRequest,
    guide: Array | None = None,
    uses_channel_guides: bool = False,
) -> Surface:
    """Fit the channels of each noise level together, with `guide` or complete channels."""
    if not (levels := request.spec.channel_noise):
        if guide is None and not uses_channel_guides:
            return fit_valid_samples(reconstructor, request)
        return fit_guided(reconstructor, request, guide)
    spec, parts = replace(request.spec, channel_noise=()), []
    for level in dict.fromkeys(levels):
        channels = np.flatnonzero(np.equal(levels, level)).tolist()
        samples = replace(request.samples, values=request.samples.values[:, channels], noise=level)
        group = ReconstructionRequest(spec, samples)
        parts.append((channels, fit_request(reconstructor, group, guide, uses_channel_guides)))
    return ConcatenatedSurface(parts)
