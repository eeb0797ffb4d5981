"""The in-memory raster that every format's reader returns and every writer accepts."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from unscatter.core.arrays import Array, Shape
from unscatter.io.flux import get_per_pixel_exponent
from unscatter.io.georeference import Georeference

# GDAL treats floats within this relative distance of the no-data value as missing.
_NODATA_TOLERANCE = 4 * float(np.finfo(np.float32).eps)


@dataclass(frozen=True)
class Dimension:
    """A non-spatial dimension of a stack, such as time or depth."""

    name: str
    size: int
    values: Array | None = None
    attributes: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Raster:
    """Stored pixel values and their metadata. `pixels` and `mask` may be Dask arrays."""

    pixels: Array  # (H, W) or (H, W, C)
    has_alpha: bool = False  # the last channel is opacity, not premultiplied
    colour_profile: bytes | None = None
    colour_table: Array | None = None  # (K, 4) uint8 RGBA, indexed by `pixels`
    is_min_white: bool = False  # viewers show low values as white
    is_categorical: bool = False
    nodata: float | None = None
    is_nodata_joint: bool = False  # an unsigned pixel is missing only if all channels are `nodata`
    mask: Array | None = None  # (H, W, 1 or C), true where missing; floats use NaN instead
    packing: Array | None = None  # (2, C) scales and offsets from stored to physical values
    georeference: Georeference | None = None
    dimensions: tuple[Dimension, ...] = ()  # of a stack; the channels enumerate them in C order
    labels: tuple[str, ...] = ()  # the names of x, y and each channel
    name: str | None = None  # of the variable
    units: tuple[str, ...] = ()  # of each channel's physical values
    attributes: Mapping[str, Any] = field(default_factory=dict)
    header: Any = None  # metadata that only the source format's writer can store
    header_contents: tuple[str, ...] = ()  # describes `header` to the user

    def __post_init__(self) -> None:
        if self.nodata is not None and not _is_representable(self.nodata, self.pixels.dtype):
            object.__setattr__(self, "nodata", None)

    @property
    def channel_count(self) -> int:
        return math.prod(self.pixels.shape[2:])

    @property
    def is_stack(self) -> bool:
        return bool(self.dimensions) and self.channel_count > 1

    @property
    def cube(self) -> Array:
        """The pixels as (H, W, C)."""
        return self.pixels if self.pixels.ndim == 3 else self.pixels[..., None]

    @property
    def common_unit(self) -> str | None:
        """The unit, if all channels have the same one."""
        return self.units[0] if len(set(self.units)) == 1 and self.units[0] else None

    @property
    def has_joint_nodata(self) -> bool:
        """Whether a value that equals `nodata` is valid unless the pixel's other channels do."""
        is_unsigned_colour = self.pixels.dtype.kind == "u" and self.channel_count > 1
        return self.is_nodata_joint and self.nodata is not None and is_unsigned_colour

    def find_missing(self) -> Array:
        """Return the (H, W, C) mask of non-finite, no-data and masked values."""
        is_missing = ~np.isfinite(self.cube)
        if self.nodata is not None:
            is_missing = is_missing | self.match_nodata(self.cube)
        return is_missing if self.mask is None else is_missing | self.mask

    def match_nodata(self, cube: Array) -> Array:
        """Return a mask, broadcastable to `cube`, of the values that mean `nodata`."""
        assert self.nodata is not None
        if cube.dtype.kind == "f":
            low, high = sorted(self.nodata * (1 + sign * _NODATA_TOLERANCE) for sign in (-1, 1))
            is_equal = cube == cube.dtype.type(self.nodata)
            return is_equal | ((cube > np.float64(low)) & (cube < np.float64(high)))
        is_equal = cube == int(self.nodata)
        if self.is_nodata_joint and cube.dtype.kind == "u":
            return is_equal.all(axis=2, keepdims=True)
        if self.has_alpha:
            return is_equal & (np.arange(cube.shape[2]) < cube.shape[2] - 1)
        return is_equal

    def to_float_pixels(self) -> Array:
        """Return the stored values as floats, with NaN for missing ones."""
        values = self.cube.astype(np.result_type(self.pixels.dtype, np.float32), copy=False)
        if self.nodata is not None or self.mask is not None:
            values = np.where(self.find_missing(), np.nan, values)
        return values if self.pixels.ndim == 3 else values[..., 0]

    def to_physical_values(self) -> Array:
        """Return unpacked (H, W, C) values, with NaN for missing ones; else the stored dtype."""
        raster = self.unpack()
        if (raster.nodata is None and raster.mask is None) or not raster.find_missing().any():
            return raster.cube
        return np.atleast_3d(raster.to_float_pixels())

    def unpack(self) -> "Raster":
        """Return a raster of physical values, with no scale and offset."""
        return self if self.packing is None else self._transform_values(*self.packing)

    def with_resized_pixels(self, pixels: Array) -> "Raster":
        """Return a raster of other pixels over the same area, conserving per-pixel quantities."""
        old_shape, new_shape = self.pixels.shape[:2], pixels.shape[:2]
        georeference = self.georeference and self.georeference.resize(old_shape, new_shape)
        resized = replace(self, pixels=pixels, georeference=georeference)
        factors = self.compute_flux_factors(new_shape)
        return resized if factors is None else resized.unpack()._transform_values(factors, 0)

    def compute_flux_factors(self, shape: Shape) -> Array | None:
        """Return each channel's factor that conserves its total on resizing; None if all are 1."""
        area_ratio = math.prod(self.pixels.shape[:2]) / math.prod(shape)
        factors = np.array([area_ratio ** get_per_pixel_exponent(unit) for unit in self.units])
        return None if self.is_categorical or (factors == 1).all() else factors

    def expand_colour_table(self) -> "Raster":
        """Return a raster of the RGB or RGBA colours that the pixels index, if they do."""
        if self.colour_table is None:
            return self
        has_alpha = bool((self.colour_table[:, 3] < 255).any())
        colours = self.colour_table[:, : 3 + has_alpha].take(self.cube[..., 0], 0, mode="clip")
        has_missing = self.nodata is not None or self.mask is not None
        mask = self.find_missing() if has_missing else None
        return Raster(
            colours, has_alpha, self.colour_profile, mask=mask, georeference=self.georeference
        )

    def _transform_values(self, scales: Array, offsets: Array | float) -> "Raster":
        values = self.to_float_pixels()
        values = (values * scales + offsets).astype(values.dtype)
        return replace(self, pixels=values, nodata=None, mask=None, packing=None)


def _is_representable(value: float, dtype: np.dtype) -> bool:
    if dtype.kind == "f":
        return not float(np.finfo(dtype).max) * (1 + _NODATA_TOLERANCE) < abs(value) < math.inf
    if dtype.kind not in "ui":
        return False
    return np.iinfo(dtype).min <= value <= np.iinfo(dtype).max and value == int(value)


def apply_orientation(pixels: Array, orientation: int) -> Array:
    """Transpose and flip `pixels` as an EXIF or TIFF orientation tag (1 to 8) specifies."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    axes = {2: (1,), 3: (0, 1), 4: (0,), 6: (1,), 7: (0, 1), 8: (0,)}.get(orientation, ())
    return np.flip(pixels, axes) if axes else pixels


def squeeze_channels(cube: Array) -> Array:
    """Return (H, W, 1) pixels as (H, W), and any others unchanged."""
    return cube[..., 0] if cube.shape[2:] == (1,) else cube
