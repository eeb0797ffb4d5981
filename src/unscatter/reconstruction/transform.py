"""The interface of the steps around the network."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

from unscatter.core.arrays import Array
from unscatter.core.samples import Samples

Origin = tuple[int, int]  # the (x, y) of a window's first pixel on the working grid


class Estimate(NamedTuple):
    """A window of an image, and optionally the predicted size of its errors. Both are (C, h, w)."""

    values: Array
    errors: Array | None = None

    def get_arrays(self) -> list[Array]:
        return [self.values] if self.errors is None else [self.values, self.errors]


class Transform(Protocol):
    """A change of the samples' values, which is fitted once and then applied to any tile."""

    def transform(self, samples: Samples) -> Samples:
        """Return new values for samples whose positions are on the working grid."""

    def inverse_transform(self, estimate: Estimate, origin: Origin) -> Estimate:
        """Undo the change in a window. The arrays of `estimate` may be overwritten."""


def apply_transforms(transforms: Iterable[Transform | None], samples: Samples) -> Samples:
    for transform in filter(None, transforms):
        samples = transform.transform(samples)
    return samples
