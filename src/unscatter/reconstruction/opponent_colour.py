"""The last transform before the network: opponent colours with a canonical sign, in float32."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from unscatter.core.arrays import Array
from unscatter.core.samples import Samples
from unscatter.models.colour import opponent_to_rgb, rgb_to_opponent
from unscatter.reconstruction.normalization import choose_sign
from unscatter.reconstruction.transform import Estimate, Origin


@dataclass(frozen=True)
class OpponentColourTransform:
    """Rotates groups of three channels. The signs make the result odd in the values."""

    groups: Sequence[slice]  # of one or three channels
    signs: Sequence[float]

    @classmethod
    def fit(cls, values: Array, groups: Sequence[slice]) -> "OpponentColourTransform":
        """Fit to (C, N) values, so that they and their negatives give the same output."""
        return cls(groups, [choose_sign(values[group].sum(axis=0)) for group in groups])

    def transform(self, samples: Samples) -> Samples:
        values = np.empty(samples.values.T.shape, np.float32)
        for group, sign in zip(self.groups, self.signs, strict=True):
            np.multiply(rgb_to_opponent(samples.values.T[group]), sign, out=values[group])
        return replace(samples, values=values.T)

    def inverse_transform(self, estimate: Estimate, origin: Origin) -> Estimate:
        for group, sign in zip(self.groups, self.signs, strict=True):
            np.multiply(opponent_to_rgb(estimate.values[group]), sign, out=estimate.values[group])
        return estimate
