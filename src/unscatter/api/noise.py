"""Conversion of a `noise` array to a level for each channel, or to weights."""

from dataclasses import dataclass

import numpy as np

from unscatter.core.arrays import Array

_MAX_NOISE_RATIO = 1e6  # from the median; its square is the largest ratio of weights


@dataclass(frozen=True)
class NoiseLevels:
    """`level` applies to a sample of weight 1, unless there are `channel_levels`."""

    level: float
    weights: Array | None = None  # in the shape of the samples
    channel_levels: tuple[float, ...] = ()


def resolve_noise(noise: Array, is_known: Array) -> NoiseLevels:
    """Interpret standard deviations for the values whose (..., C) mask is `is_known`."""
    sample_shape, channel_count = is_known.shape[:-1], is_known.shape[-1]
    is_per_channel = noise.shape in ((channel_count,), (1, channel_count))
    is_per_sample = noise.shape in (sample_shape, (*sample_shape, 1))
    if is_per_channel and is_per_sample and noise.size > 1:
        raise ValueError(
            f"noise has {noise.size} values, and there are as many samples as channels; reshape "
            f"it to ({noise.size}, 1) for the samples, or to (1, {noise.size}) for the channels"
        )
    if not (is_per_channel or is_per_sample):
        raise ValueError(
            f"noise has shape {noise.shape}, but must be a number, ({channel_count},) for the "
            f"channels, or {sample_shape} for the samples"
        )
    noise = noise.ravel() if is_per_channel else noise.reshape(sample_shape)
    used = noise if is_per_channel else noise[is_known.any(axis=-1)]
    if (is_invalid := ~(np.isfinite(used) & (used >= 0))).any():
        raise ValueError(f"noise holds {used[is_invalid][0]}, but must be finite and 0 or more")
    if not used.any():
        return NoiseLevels(0)
    if is_per_channel:
        return NoiseLevels(float(noise.max()), channel_levels=tuple(noise.tolist()))
    level = float(np.median(used[used > 0]))
    ratios = np.nan_to_num(noise / level, nan=1).clip(1 / _MAX_NOISE_RATIO, _MAX_NOISE_RATIO)
    return NoiseLevels(level, ratios**-2)
