"""Grouping of channels: by shared detail, and by shared missing values."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import replace

import numpy as np

from unscatter.core.arrays import Array
from unscatter.core.samples import InMemorySampleSource, Samples, SampleSource
from unscatter.core.surface import (
    ConcatenatedSurface,
    ReconstructionRequest,
    Reconstructor,
    Surface,
)

CHANNEL_MODES = ("auto", "colour", "separate")

_MIN_CORRELATION = 0.4
_MAX_STATISTICS_SAMPLES = 50_000


def group_channels(values: Array, mode: str) -> list[slice]:
    """Split (C, N) values, sorted by row, into colours of three channels and single channels."""
    step = values.shape[1] // _MAX_STATISTICS_SAMPLES + 1
    groups = []
    start = 0
    while start < len(values):
        triple = values[start : start + 3]
        is_colour = len(triple) == 3 and mode != "separate"
        if is_colour and mode == "auto":
            is_colour = _are_correlated(triple[:, 1::step] - triple[:, :-1:step])
        groups.append(slice(start, start + (3 if is_colour else 1)))
        start = groups[-1].stop
    return groups


def _are_correlated(differences: Array) -> bool:
    """Return whether all channels' differences between neighbours correlate, as in a photograph."""
    products = differences @ differences.T
    norms = np.sqrt(products.diagonal())
    return bool((products > _MIN_CORRELATION * np.outer(norms, norms)).all())


def fit_valid_samples(reconstructor: Reconstructor, request: ReconstructionRequest) -> Surface:
    """Reconstruct each group of channels with the same missing values from its finite ones."""
    samples = request.samples
    if np.isfinite(samples.values).all():
        return reconstructor(request)
    return ConcatenatedSurface(
        [
            (group, reconstructor(replace(request, samples=select_valid_samples(group, samples))))
            for group in group_channels_by_mask(InMemorySampleSource(samples))
        ]
    )


def group_channels_by_mask(source: SampleSource) -> list[list[int]]:
    """Return the groups of channels whose values are missing in the same samples."""

    def label_masks(part: Samples) -> list[int]:
        masks = np.isfinite(part.values).T
        return _label_keys(np.packbits(mask).tobytes() if mask.any() else 0 for mask in masks)

    def merge_labels(parts: list[list[int]]) -> list[int]:
        return _label_keys(key if any(key) else 0 for key in zip(*parts, strict=True))

    groups = defaultdict(list)
    for channel, label in enumerate(source.map_reduce(label_masks, merge_labels)):
        groups[label].append(channel)
    if 0 in groups:
        location = f" in channel {groups[0][0]}" if len(groups) > 1 else ""
        raise ValueError(f"every value{location} is missing; at least one must be a finite number")
    return list(groups.values())


def select_valid_samples(channels: list[int], samples: Samples) -> Samples:
    """Return one group's channels, for the samples in which they are finite."""
    selected = replace(samples, values=samples.values[:, channels])
    return selected[np.flatnonzero(np.isfinite(selected.values[:, 0]))]


def _label_keys(keys: Iterable[Hashable]) -> list[int]:
    """Give equal keys equal labels. The key 0, for a channel with no finite value, has label 0."""
    labels: dict[Hashable, int] = {0: 0}
    return [labels.setdefault(key, len(labels)) for key in keys]
