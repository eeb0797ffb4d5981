"""The options of the public calls, validated once on construction."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from unscatter.core.arrays import Array
from unscatter.core.conversion import as_float_array
from unscatter.core.grid_selection import GridOptions
from unscatter.core.masks import OutputOptions
from unscatter.core.surface import Noise
from unscatter.core.validation import check_choice, check_positive
from unscatter.methods import Method, get_method_spec
from unscatter.reconstruction.channels import CHANNEL_MODES


@dataclass(frozen=True)
class ModelOptions:
    """The method, and what it assumes about the samples. `noise` is 0 for exact samples."""

    method: Method = "default"
    channels: str = "auto"
    noise: Noise = 0
    footprint: float = 0
    noise_levels: Array | None = None  # for each channel or sample; `noise` is then 0 or 1

    def __post_init__(self) -> None:
        check_choice(self.channels, CHANNEL_MODES, "channels")
        check_positive(self.footprint, "footprint", or_zero=True)
        if isinstance(self.noise, str):
            check_choice(self.noise, ("auto",), "noise, if not a number,")
        else:
            check_positive(self.noise, "noise", or_zero=True)
        for name in ("noise", "footprint"):
            if getattr(self, name) and not getattr(
                get_method_spec(self.method), f"supports_{name}"
            ):
                raise ValueError(
                    f"method {str(self.method)!r} cannot use {name}; "
                    f"omit {name} or use the default method"
                )

    @property
    def uses_channel_guides(self) -> bool:
        """Whether a complete channel guides the others, as it does for the default network."""
        return self.channels != "separate" and get_method_spec(self.method).supports_footprint

    @classmethod
    def from_arguments(
        cls, method: Method, channels: str, noise: Any, footprint: float = 0
    ) -> "ModelOptions":
        """Validate the public arguments, in which `noise=None` means 0."""
        if isinstance(noise, list | tuple) or np.ndim(noise):
            levels = as_float_array(noise, "noise")
            return cls(method, channels, float(levels.any()), footprint, levels)
        return cls(method, channels, 0 if noise is None else noise, footprint)


@dataclass(frozen=True)
class RegionOptions:
    """The area to reconstruct. `region` is "hull", "enclosed", a polygon or a mask."""

    max_distance: float | None = None
    region: Any = None

    def __post_init__(self) -> None:
        if self.max_distance is not None:
            check_positive(self.max_distance, "max_distance", or_zero=True)
        if isinstance(self.region, str):
            check_choice(self.region, ("hull", "enclosed"), "region, if not a polygon or a mask,")

    @property
    def is_restricted(self) -> bool:
        return self.max_distance is not None or self.region is not None


@dataclass(frozen=True)
class CleaningOptions:
    """What to remove from the data before the method runs."""

    outliers: str = "keep"
    line_ids: Any = None  # for samples
    line_axis: int | None = None  # for images

    def __post_init__(self) -> None:
        check_choice(self.outliers, ("keep", "reject"), "outliers")

    @property
    def is_enabled(self) -> bool:
        return bool(self.list_enabled_names())

    def list_enabled_names(self) -> list[str]:
        names = [name for name in ("line_ids", "line_axis") if getattr(self, name) is not None]
        return names + ["outliers"] * (self.outliers != "keep")


@dataclass(frozen=True)
class FitOptions:
    """The options for scattered samples."""

    grid: GridOptions = field(default_factory=GridOptions)
    model: ModelOptions = field(default_factory=ModelOptions)
    coverage: RegionOptions = field(default_factory=RegionOptions)
    output: OutputOptions = field(default_factory=OutputOptions)
    cleaning: CleaningOptions = field(default_factory=CleaningOptions)
    guide: Any = None

    def __post_init__(self) -> None:
        if isinstance(self.coverage.region, str):
            check_choice(self.coverage.region, ("hull",), "region, if not a polygon or a mask,")
        if self.coverage.is_restricted:
            self.output.require_nan()


@dataclass(frozen=True)
class ImageOptions:
    """The options for filling or resizing an image."""

    scale: float = 1
    model: ModelOptions = field(default_factory=ModelOptions)
    coverage: RegionOptions = field(default_factory=RegionOptions)
    output: OutputOptions = field(default_factory=OutputOptions)
    wrap: bool = False
    categorical: bool = False
    cleaning: CleaningOptions = field(default_factory=CleaningOptions)
    guide: Any = None

    def __post_init__(self) -> None:
        check_positive(self.scale, "scale")
        if self.categorical and self.output.limits is not None:
            raise ValueError("a categorical image keeps its own classes, so it cannot use limits")
        if self.guide is not None:
            is_upscaler = get_method_spec(self.model.method).needs_whole_image
            reject_combination("guide", {f"method {str(self.model.method)!r}": is_upscaler})


def reject_combination(name: str, others: dict[str, bool]) -> None:
    """Raise if any of `others`, which cannot be combined with the option `name`, is set."""
    for other, is_set in others.items():
        if is_set:
            raise ValueError(f"{name} cannot be used with {other}; omit one of them")
