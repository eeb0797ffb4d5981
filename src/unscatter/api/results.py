"""What the internal calls return, so that error maps and reports reuse the fit."""

from dataclasses import dataclass
from typing import Any, Protocol

from unscatter.core.arrays import Array
from unscatter.core.grid import Grid
from unscatter.core.surface import ReconstructionRequest


class Fit(Protocol):
    """A method applied to in-memory samples."""

    def get_samples(self) -> tuple[ReconstructionRequest, Grid]:
        """Return the samples, and the grid in whose pixels they are expressed."""

    def predict_error(self) -> Array:
        """Return the (H, W, C) standard deviation of the error; NaN for unfilled pixels."""


@dataclass(frozen=True)
class ReconstructionResult:
    image: Any  # in the layout and container type of the input
    grid: Grid
    pixel_aspect_ratio: float = 1
    fit: Fit | None = None  # None for Dask input and for stacks
    outlier_count: int = 0
