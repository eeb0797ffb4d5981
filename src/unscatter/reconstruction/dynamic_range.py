"""Accuracy in a faint background beside points that are thousands of times brighter.

A peak causes errors of about a thousandth of its height within tens of pixels. The background is
therefore estimated again from copies of the values in which the peaks are clipped.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from unscatter.core.arrays import Array
from unscatter.core.samples import Samples
from unscatter.reconstruction.transform import Estimate, Origin

_LEVEL_RATIO = 30  # between consecutive clip levels
_MAX_LEVELS, _MAX_LEVELS_WITHOUT_BACKGROUND = 7, 3
_MIN_HEADROOM = 10  # the lowest level over the background's spread
_MAX_STATISTICS_SAMPLES = 20_000


class ClipLevel(NamedTuple):
    clip_value: float = math.inf
    blend_limit: float = math.inf  # the magnitude of the estimates that this level can improve
    scale: float = 1  # restores the clipped values to a magnitude that float32 can square

    def apply(self, values: Array) -> Array:
        if self == NO_CLIP:
            return values
        return values.clip(-self.clip_value, self.clip_value) / self.scale

    def blend_estimates(self, merged: Array, clipped: Array) -> None:
        """Blend `clipped` into `merged`. Both are (1 or 2, C, h, w): values, then any errors."""
        # The weight is 1 below a quarter of `blend_limit`, and 0 above half of it.
        magnitude = np.abs(merged[0]).max(axis=0).clip(max=self.blend_limit) / self.blend_limit
        weight = (2 - 4 * magnitude).clip(0, 1)
        merged *= 1 - weight
        merged += weight * self.scale * clipped


NO_CLIP = ClipLevel()


@dataclass(frozen=True)
class DynamicRangeSplit:
    """Emits a copy of a group of channels for each of its clip levels, and blends the estimates."""

    copies: Sequence[tuple[slice, ClipLevel]]  # each group's first level is `NO_CLIP`

    @property
    def output_groups(self) -> list[slice]:
        """The output channels of each copy."""
        stops = np.cumsum([0] + [group.stop - group.start for group, _ in self.copies]).tolist()
        return list(map(slice, stops, stops[1:]))

    @property
    def is_unclipped(self) -> Array:
        """Whether each input channel has no clipped copy."""
        is_unclipped = np.ones(self.copies[-1][0].stop, bool)
        for group, level in self.copies:
            is_unclipped[group] &= level == NO_CLIP
        return is_unclipped

    def transform(self, samples: Samples) -> Samples:
        if self.is_unclipped.all():
            return samples
        copies = [level.apply(samples.values.T[group]) for group, level in self.copies]
        return replace(samples, values=np.concatenate(copies).T)

    def inverse_transform(self, estimate: Estimate, origin: Origin) -> Estimate:
        if self.is_unclipped.all():
            return estimate
        layers = np.stack(estimate.get_arrays())
        merged = np.empty((len(layers), self.copies[-1][0].stop, *layers.shape[2:]))
        for (group, level), output in zip(self.copies, self.output_groups, strict=True):
            if level == NO_CLIP:
                merged[:, group] = layers[:, output]
            else:
                level.blend_estimates(merged[:, group], layers[:, output])
        return Estimate(*merged)


def fit_dynamic_range_split(values: Array, peaks: Array, groups: list[slice]) -> DynamicRangeSplit:
    """Fit to a (C, N) subsample of values that are centred on 0 and reach the (C,) `peaks`."""
    return DynamicRangeSplit(
        [
            (group, level)
            for group in groups
            for level in _choose_clip_levels(values[group], float(peaks[group].max()))
        ]
    )


def _choose_clip_levels(values: Array, peak: float) -> list[ClipLevel]:
    magnitudes = np.abs(values[:, :: values.shape[1] // _MAX_STATISTICS_SAMPLES + 1])
    levels = [NO_CLIP]
    if np.mean(magnitudes * _LEVEL_RATIO * _MIN_HEADROOM >= peak) > 0.2:
        return levels
    nonzero = magnitudes[magnitudes > 0]
    # In a constant background, the smallest non-zero value is the finest detail.
    spread = max(np.quantile(magnitudes, 0.9), nonzero.min(initial=peak))
    # The tails of an analytic function decay without limit, but a background has one magnitude.
    has_background = nonzero.size and spread / 100 < np.median(nonzero) < spread * 100
    clip_value = peak
    for _ in range(_MAX_LEVELS if has_background else _MAX_LEVELS_WITHOUT_BACKGROUND):
        blend_limit = clip_value / _LEVEL_RATIO
        if blend_limit <= _MIN_HEADROOM * spread:
            break
        # One level crosses all decades that hold no sample, as below a hot pixel.
        largest = np.abs(values).max(initial=spread, where=np.abs(values) < blend_limit)
        clip_value = min(blend_limit, _LEVEL_RATIO * float(largest))
        levels.append(ClipLevel(clip_value, blend_limit, clip_value / peak))
    return levels
