"""Selection of the grid for a set of samples, and of its pixel aspect ratio."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from unscatter.core.arrays import Array, Extent, Shape
from unscatter.core.grid import Grid, wrap_longitudes
from unscatter.core.validation import (
    SizeCheck,
    check_choice,
    check_extent,
    check_image_size,
    check_positive,
    check_shape,
)

Spacing = float | tuple[float, float]

_PIXELS_PER_SAMPLE = 4
_MIN_LONGER_SIDE = 200  # in pixels
_MAX_LATTICE_POINTS_PER_SAMPLE = 200
_LATTICE_TOLERANCE = 0.02  # in steps
# Up to the first ratio of length to width, x and y share a unit; from the second, they do not.
_PIXEL_RATIO_RANGE = (15, 100)
_EXTENT_RATIO_RANGE = (400, 10_000)


@dataclass(frozen=True)
class GridOptions:
    """The arguments of `fit` that describe the grid."""

    shape: Shape | None = None
    spacing: Spacing | None = None
    extent: Extent | None = None
    y_axis: str | None = None
    aspect: float | str | None = None

    def __post_init__(self) -> None:
        for name, check in (
            ("shape", check_shape),
            ("spacing", _check_spacing),
            ("extent", check_extent),
            ("y_axis", lambda value: check_choice(value, ("up", "down"), "y_axis")),
            ("aspect", _check_aspect),
        ):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, check(value))
        if self.shape and self.spacing:
            raise ValueError(f"got shape {self.shape} and spacing {self.spacing}; pass only one")
        if self.extent and self.y_axis and (self.y_axis == "up") != self.is_y_up:
            raise ValueError(
                f"y_axis is {self.y_axis!r}, but the extent has bottom {self.extent[2]} and top "
                f"{self.extent[3]}; swap those two, or omit y_axis"
            )

    @property
    def is_y_up(self) -> bool:
        return self.extent[3] > self.extent[2] if self.extent else self.y_axis == "up"

    @property
    def is_geographic(self) -> bool:
        return self.aspect == "geographic"


class _Range(NamedTuple):
    """The range of an axis: of its pixels' outer edges if `is_extent`, else of their centres."""

    low: float
    high: float
    is_extent: bool

    @property
    def length(self) -> float:
        return self.high - self.low

    def compute_step(self, pixel_count: int) -> float:
        return self.length / max(pixel_count - (not self.is_extent), 1)

    def count_pixels(self, step: float) -> float:
        # Rounding in large coordinates must not add a pixel.
        tolerance = min(1e-9 + 4 * math.ulp(max(abs(self.low), abs(self.high))) / step, 0.5)
        return max(float(np.ceil(self.length / step - tolerance)) + (not self.is_extent), 1)

    def compute_edges(self, pixel_count: int, step: float, may_grow: bool) -> tuple[float, float]:
        if may_grow:
            start = self.low if self.is_extent else self.low - step / 2
            return start, start + pixel_count * step
        margin = 0 if self.is_extent else (pixel_count * step - self.length) / 2
        return self.low - margin, self.high + margin


def choose_grid(
    xy: Array, options: GridOptions, check_size: SizeCheck = check_image_size
) -> tuple[Grid, float]:
    """Return the grid for (N, 2) finite positions, and a pixel's height over its width."""
    if options.extent is None:
        xy = _unwrap_longitudes(xy) if options.is_geographic else xy
        x, y = (_Range(float(axis.min()), float(axis.max()), False) for axis in xy.T)
    else:
        x, y = (_Range(min(e), max(e), True) for e in (options.extent[:2], options.extent[2:]))
    shape, aspect = options.shape, options.aspect
    if aspect == "geographic":
        aspect = _compute_geographic_aspect((y.low + y.high) / 2)
    if not (shape or options.spacing or options.extent):
        shape = infer_lattice_shape(xy)
    if not (shape or options.spacing):
        shape, aspect = _choose_default_shape(len(xy), x.length, y.length, aspect)
    grid = _lay_out_grid(x, y, shape, options, check_size)
    ratio = abs(grid.step[1] / grid.step[0])
    if aspect is None:
        return grid, _limit_ratio(ratio, *_PIXEL_RATIO_RANGE)
    return grid, 1.0 if aspect == "pixels" else ratio * float(aspect)


def infer_lattice_shape(xy: Array) -> Shape | None:
    """Return the shape of the regular lattice that the positions lie on, if there is one."""
    max_count = _MAX_LATTICE_POINTS_PER_SAMPLE * len(xy)
    if (width := _count_lattice_points(xy[:, 0])) > max_count:
        return None
    height = _count_lattice_points(xy[:, 1])
    return (int(height), int(width)) if width * height <= max_count else None


def _lay_out_grid(
    x: _Range, y: _Range, shape: Shape | None, options: GridOptions, check_size: SizeCheck
) -> Grid:
    if shape is None:
        step_x, step_y = _check_spacing(options.spacing)
        check_size(counts := (y.count_pixels(step_y), x.count_pixels(step_x)))
        height, width = map(int, counts)
    else:
        check_size(shape)
        height, width = shape
        steps = x.compute_step(width), y.compute_step(height)
        # Collinear samples do not determine the scale of the other axis.
        step_x, step_y = (step or max(steps) or 1 for step in steps)
    x_edges = x.compute_edges(width, step_x, may_grow=shape is None)
    y_edges = y.compute_edges(height, step_y, may_grow=shape is None)
    is_mirrored = options.extent is not None and options.extent[0] > options.extent[1]
    edges = x_edges[:: -1 if is_mirrored else 1] + y_edges[:: 1 if options.is_y_up else -1]
    return Grid((height, width), check_extent(edges), options.is_geographic)


def _choose_default_shape(
    sample_count: int, width: float, height: float, aspect: float | str | None
) -> tuple[Shape, float | str | None]:
    """Return a shape with square pixels, and the `aspect` under which they are square."""
    pixel_count = _PIXELS_PER_SAMPLE * sample_count
    if not (width and height):
        length = max(pixel_count, _MIN_LONGER_SIDE)
        return (1, length) if width else (length, 1), aspect
    if aspect is None:
        ratio = _limit_ratio(height / width, *_EXTENT_RATIO_RANGE)
        aspect = ratio * width / height
    else:
        ratio = 1 if aspect == "pixels" else height / width * float(aspect)
    elongation = max(ratio, 1 / ratio) if ratio else math.inf
    longer = max(min(math.sqrt(pixel_count * elongation), pixel_count), _MIN_LONGER_SIDE)
    sides = max(round(longer / elongation), 2), round(longer)
    return sides if ratio < 1 else sides[::-1], aspect


def _limit_ratio(ratio: float, peak: float, end: float) -> float:
    """Return `ratio` up to `peak`, and a power law from there to 1 at `end`; so for its inverse."""
    if 1 / peak <= ratio <= peak:
        return ratio
    if not 1 / end < ratio < end:
        return 1.0
    exponent = (math.log(end) - abs(math.log(ratio))) / math.log(end / peak)
    return peak ** math.copysign(exponent, ratio - 1)


def _check_aspect(aspect: Any) -> float | str:
    if isinstance(aspect, str):
        return check_choice(aspect, ("geographic", "pixels"), "aspect, if not a number,")
    return check_positive(aspect, "aspect")


def _unwrap_longitudes(xy: Array) -> Array:
    """Keep a survey contiguous when it crosses the meridian at which its longitudes jump."""
    longitudes = np.unique(xy[:, 0])
    gaps = np.diff(longitudes, append=longitudes[0] + 360)
    widest = gaps.argmax()
    if widest == len(gaps) - 1 or gaps[widest] < max(2 * gaps[-1], 90):
        return xy
    centre = longitudes[widest] + gaps[widest] / 2 + 180
    wrapped = wrap_longitudes(xy[:, 0], centre if centre <= 270 else centre - 360)
    return np.column_stack([wrapped, xy[:, 1]])


def _compute_geographic_aspect(latitude: float) -> float:
    if abs(latitude) >= 90:
        raise ValueError(
            f"aspect is 'geographic', but y is about {latitude:g}, which is no latitude; "
            f"x must be the longitude and y the latitude, in degrees"
        )
    return 1 / math.cos(math.radians(latitude))


def _count_lattice_points(coordinates: Array) -> float:
    """Return the length of the evenly spaced sequence that holds all coordinates, or infinity."""
    distinct = np.unique(coordinates)
    gaps = np.diff(distinct)
    if not len(gaps):
        return 1
    # Counting the steps gap by gap tolerates coordinates that were printed with few digits.
    indices = np.rint(gaps / np.median(gaps[gaps < 1.5 * gaps.min()])).cumsum()
    residuals = (distinct[1:] - distinct[0]) / (distinct[-1] - distinct[0]) * indices[-1] - indices
    is_lattice = len(gaps) > 3 and np.abs(residuals).max() < _LATTICE_TOLERANCE
    return indices[-1] + 1 if is_lattice else math.inf


def _check_spacing(spacing: Any) -> tuple[float, float]:
    step_x, step_y = spacing if np.shape(spacing) == (2,) else (spacing, spacing)
    return check_positive(step_x, "spacing"), check_positive(step_y, "spacing")
