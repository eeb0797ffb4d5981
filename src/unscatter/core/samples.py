"""Scattered samples, in memory or as a source that is read in parts."""

import bisect
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np

from unscatter.core.arrays import Array, Shape

# Positions are quantized to this fraction of a pixel, so rounding cannot transform their pixel.
SUBPIXELS_PER_PIXEL = 4096

Summary = TypeVar("Summary")


@dataclass(frozen=True)
class Samples:
    """Positions are in pixels, with pixel centres on integers."""

    xy: Array  # (N, 2)
    values: Array  # (N, C)
    weights: Array | None = None  # (N,) relative inverse variances, near 1
    footprint: float = 0.0  # the width in pixels that each sample averages over
    noise: float = 0.0  # the standard deviation of a sample of weight 1

    @staticmethod
    def concatenate(parts: Sequence["Samples"]) -> "Samples":
        weights = [part.weights for part in parts if part.weights is not None]
        return replace(
            parts[0],
            xy=np.concatenate([part.xy for part in parts]),
            values=np.concatenate([part.values for part in parts]),
            weights=np.concatenate(weights) if weights else None,
        )

    def __getitem__(self, index: Array) -> "Samples":
        """Return the samples at these indices, in column-major arrays."""
        return replace(
            self,
            xy=_take_rows(self.xy, index),
            values=_take_rows(self.values, index),
            weights=None if self.weights is None else self.weights[index],
        )

    def crop_to_window(self, origin: Array | tuple[int, int], shape: Shape) -> "Samples":
        """Select the window at `origin` (x, y) from samples sorted by row, relative to `origin`."""
        y = self.xy[:, 1]
        start, stop = (
            bisect.bisect_left(
                y, row, key=lambda position: quantize_positions(position) // SUBPIXELS_PER_PIXEL
            )
            for row in (origin[1], origin[1] + shape[0])
        )
        columns = quantize_positions(self.xy[start:stop, 0]) // SUBPIXELS_PER_PIXEL - origin[0]
        cropped = self[start + np.flatnonzero((columns >= 0) & (columns < shape[1]))]
        return replace(cropped, xy=cropped.xy - origin)

    def merge_duplicates(self) -> "Samples":
        """Sort by position, and replace samples at one position by their weighted mean."""
        _, first, group = np.unique(self.xy @ [1j, 1], return_index=True, return_inverse=True)
        if len(first) == len(group):
            return self[first]
        weights = np.ones(len(group)) if self.weights is None else self.weights
        totals = np.bincount(group, weights)
        fractions = weights / totals[group]
        means = np.stack([np.bincount(group, fractions * column) for column in self.values.T]).T
        return replace(self, xy=self.xy[first], values=means, weights=totals)


def quantize_positions(positions: Array) -> Array:
    """Return integer subpixel counts from the first pixel's outer edge."""
    return np.rint((positions + 0.5) * SUBPIXELS_PER_PIXEL).astype(np.int64)


def argsort_by_row(samples: Samples) -> Array:
    """Return the indices that sort the samples by pixel row, and then by x."""
    x, y = quantize_positions(samples.xy.T)
    x -= x.min(initial=0)
    keys = (
        y // SUBPIXELS_PER_PIXEL * (x.max(initial=0) + 1) + x
    ) * SUBPIXELS_PER_PIXEL + y % SUBPIXELS_PER_PIXEL
    order = np.argsort(keys)
    keys = keys[order]
    if (keys[1:] == keys[:-1]).any():
        order = order[np.lexsort((samples.values[order, 0], keys))]
    return order


def _take_rows(table: Array, index: Array) -> Array:
    if table.flags.c_contiguous:
        return np.asfortranarray(table.take(index, axis=0))
    return table.T.take(index, axis=1).T


class Bounds(NamedTuple):
    """A table's row count, and each column's minimum and maximum."""

    rows: int
    low: Array
    high: Array


class SampleSource(ABC):
    """Samples that are processed in parts, so they may exceed memory. A part may be empty."""

    @abstractmethod
    def map(self, transform: Callable[[Samples], Samples]) -> "SampleSource": ...

    @abstractmethod
    def map_reduce(
        self, summarise: Callable[[Samples], Summary], merge: Callable[[list[Summary]], Summary]
    ) -> Summary:
        """Summarise each part, and merge the summaries, in order, until one is left."""

    def compute_bounds(self, get_table: Callable[[Samples], Array]) -> Bounds:
        def summarise(part: Samples) -> Bounds:
            table = get_table(part)
            # NumPy is slow along the long axis of a narrow table.
            columns = np.ascontiguousarray(table.T, float) if table.shape[1] < 8 else table.T
            if not len(table):
                return Bounds(0, np.full(len(columns), np.inf), np.full(len(columns), -np.inf))
            return Bounds(len(table), *np.array([columns.min(axis=1), columns.max(axis=1)], float))

        def merge(parts: list[Bounds]) -> Bounds:
            rows, lows, highs = zip(*parts, strict=True)
            return Bounds(sum(rows), np.min(lows, axis=0), np.max(highs, axis=0))

        return self.map_reduce(summarise, merge)


class InMemorySampleSource(SampleSource):
    """A source with a single in-memory part."""

    def __init__(self, samples: Samples) -> None:
        self._samples = samples

    def map(self, transform: Callable[[Samples], Samples]) -> SampleSource:
        return InMemorySampleSource(transform(self._samples))

    def map_reduce(
        self, summarise: Callable[[Samples], Summary], merge: Callable[[list[Summary]], Summary]
    ) -> Summary:
        return summarise(self._samples)
