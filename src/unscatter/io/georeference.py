"""The mapping from a raster's pixels to world coordinates."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from unscatter.core.arrays import Array, Shape
from unscatter.core.grid import Grid

WGS84 = "EPSG:4326"
CELESTIAL = "ICRS"  # x is right ascension and y is declination, in degrees


@dataclass(frozen=True)
class Georeference:
    """Pixel positions are (column, row), measured from the first pixel's outer corner."""

    affine: Array | None  # (2, 3): from (column, row, 1) to (x, y)
    crs: str | None = None  # CELESTIAL, or an EPSG code, WKT or PROJ string
    control_points: Array | None = None  # (N, 5): column, row, x, y, z
    rpcs: dict[str, Any] | None = None  # the fields of `rasterio.rpc.RPC`

    @classmethod
    def from_grid(cls, grid: Grid, crs: str | None = None) -> "Georeference":
        left, _, _, top = grid.extent
        return cls(np.array([[grid.step[0], 0, left], [0, grid.step[1], top]]), crs)

    @property
    def terrestrial_crs(self) -> str | None:
        return None if self.crs == CELESTIAL else self.crs

    def resize(self, old_shape: Shape, new_shape: Shape) -> "Georeference":
        """Return the georeference of a raster of `new_shape` with the same outer edges."""
        scale_y, scale_x = np.divide(new_shape, old_shape).tolist()
        affine, points, rpcs = self.affine, self.control_points, self.rpcs
        return replace(
            self,
            affine=None if affine is None else affine / [scale_x, scale_y, 1],
            control_points=None if points is None else points * [scale_x, scale_y, 1, 1, 1],
            rpcs=None if rpcs is None else _resize_rpcs(rpcs, scale_x, scale_y),
        )

    def to_grid(self, shape: Shape) -> Grid | None:
        """Return the equivalent grid, or None unless the transform is affine and axis-aligned."""
        if self.affine is None or self.affine[0, 1] or self.affine[1, 0]:
            return None
        (step_x, _, left), (_, step_y, top) = self.affine.tolist()
        return Grid(shape, (left, left + shape[1] * step_x, top + shape[0] * step_y, top))


def _resize_rpcs(rpcs: dict[str, Any], scale_x: float, scale_y: float) -> dict[str, Any]:
    resized = dict(rpcs)
    for axis, scale in (("samp", scale_x), ("line", scale_y)):
        # RPC offsets are measured from the first pixel's centre.
        resized[f"{axis}_off"] = (rpcs[f"{axis}_off"] + 0.5) * scale - 0.5
        resized[f"{axis}_scale"] = rpcs[f"{axis}_scale"] * scale
    return resized


def parse_crs(crs: str) -> Any:
    """Return the `rasterio.CRS` of an EPSG code, WKT or PROJ string."""
    import rasterio

    try:
        with rasterio.Env():  # redirects GDAL's messages from stderr to the log
            return rasterio.CRS.from_user_input(crs)
    except ValueError as error:
        raise ValueError(f"{crs!r} is not a known coordinate system, such as EPSG:32633") from error
