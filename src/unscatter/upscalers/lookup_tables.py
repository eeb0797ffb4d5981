"""The learned parameters of the classical upscalers, for each integer scale."""

import math
from functools import cache
from pathlib import Path

from safetensors.numpy import load_file

from unscatter.core.arrays import Array, Shape

TABLE_SCALES = 2, 3, 4


def compute_scale(source: Array, shape: Shape) -> float:
    """Return the geometric mean of the scale factors from an (H, W) plane to `shape`."""
    return math.sqrt(math.prod(shape) / source.size)


def find_nearest_table_scale(scale: float) -> int:
    """Return the element of TABLE_SCALES that is nearest to `scale`."""
    return min(TABLE_SCALES, key=lambda table_scale: abs(table_scale - scale))


def get_lookup_table(name: str, scale: float) -> Array:
    """Return the table `name` of the nearest scale."""
    return _load_tables()[f"{name}.x{find_nearest_table_scale(scale)}"]


@cache
def _load_tables() -> dict[str, Array]:
    return load_file(Path(__file__).parent / "data/tables.safetensors")
