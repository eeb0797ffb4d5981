"""Grouping of the channels that can share one neighbour search."""

from collections.abc import Iterator

import numpy as np

from unscatter.core.arrays import Array
from unscatter.core.samples import InMemorySampleSource, Samples
from unscatter.reconstruction.channels import group_channels_by_mask


def group_valid_rows(xy: Array, values: Array, min_count: int) -> Iterator[tuple[Array, Array]]:
    """Yield the row and channel indices of each group with at least `min_count` finite rows."""
    is_valid = np.isfinite(values)
    channels = np.flatnonzero(is_valid.sum(axis=0) >= min_count)
    if len(channels):
        for group in group_channels_by_mask(InMemorySampleSource(Samples(xy, values[:, channels]))):
            yield np.flatnonzero(is_valid[:, channels[group[0]]]), channels[group]
