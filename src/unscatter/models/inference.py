"""Running a network of the default family on an image of any size.

The coarse levels of the base estimate are computed for the whole image, so that tiles agree across
holes of any width.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from unscatter.core.arrays import Array, Shape
from unscatter.core.samples import Samples
from unscatter.core.threads import map_in_threads
from unscatter.core.tiling import Tile, split_by_count, split_into_tiles
from unscatter.models.backend import Backend
from unscatter.models.config import COARSE_CELL_SIZE
from unscatter.models.sample_index import SampleIndex, build_sample_index

# The largest area of a tile, by the least area of the image. Large tiles waste less time on halos,
# but several are in memory at once.
_MAX_TILE_AREAS = {32_000_000: 400**2, 0: 576**2}
_MIN_SPLIT_AREA = 400**2
# Multiples of the coarsest stride, so that every tile pools the same cells.
_HALO, _DENSE_HALO, _ALIGNMENT = 64, 48, COARSE_CELL_SIZE


class NetworkInputs(NamedTuple):
    """Transformed samples, and how their channels are grouped into forward passes."""

    samples: Samples  # sorted by row
    shape: Shape
    groups: Sequence[slice]  # of one or three channels
    noise: Sequence[float]  # each group's standard deviation

    def crop_to_tile(self, tile: Tile) -> "NetworkInputs":
        samples = self.samples.crop_to_window(tile.origin, tile.shape)
        return self._replace(samples=samples, shape=tile.shape)


Runner = Callable[[NetworkInputs], Array]


def plan_tiles(shape: Shape, tile_size: int | None = None, *, is_dense: bool = False) -> list[Tile]:
    """`is_dense` means that every pixel has samples nearby, so distant ones hardly affect it."""
    halo = _DENSE_HALO if is_dense else _HALO
    if tile_size:
        return split_into_tiles(shape, tile_size, halo, _ALIGNMENT)
    area = math.prod(shape)
    max_area = next(limit for min_area, limit in _MAX_TILE_AREAS.items() if area >= min_area)
    # Tiles come in pairs, since two threads gain more on two tiles than within one.
    count = 1 if area <= _MIN_SPLIT_AREA else 2 * math.ceil(area / max_area / 2)
    return split_by_count(shape, count, halo, _ALIGNMENT)


def run_network(backend: Backend, inputs: NetworkInputs) -> Array:
    """Return the (C, H, W) float32 image."""
    tiles = plan_tiles(inputs.shape)
    sums = map_in_threads(lambda tile: reduce_tile(backend, inputs.crop_to_tile(tile), tile), tiles)

    def predict_core(pair: tuple[Tile, Array]) -> Array:
        tile, coarse_base = pair
        return predict_tile(backend, inputs.crop_to_tile(tile), coarse_base)[:, *tile.crop_slices]

    pairs = zip(tiles, compute_coarse_bases(backend, tiles, sums), strict=True)
    return _assemble_tiles(tiles, map_in_threads(predict_core, pairs, "Reconstructing"))


def reduce_tile(backend: Backend, inputs: NetworkInputs, tile: Tile) -> Array:
    """Return the (3 + C, h, w) sums over the coarse cells of the tile's core window."""
    index, template, values = _prepare_arrays(backend, inputs)
    sums = backend.run("reduce_samples", *index, template, values)
    return sums[0][:, *tile.downscale(COARSE_CELL_SIZE).crop_slices]


def compute_coarse_bases(
    backend: Backend, tiles: Sequence[Tile], sums: Sequence[Array]
) -> list[Array]:
    """Return each tile's part of the coarse base, from the results of `reduce_tile`."""
    cells = [tile.downscale(COARSE_CELL_SIZE) for tile in tiles]
    levels = [_assemble_tiles(cells, sums)[None]]
    while max(levels[-1].shape[2:]) > 1:
        levels.append(backend.run("coarsen_cells", levels[-1]))
    top = levels.pop()
    base = top[:, 3:] / top[:, :1].clip(min=1e-20)
    for level in reversed(levels):
        base = backend.run("refine_level", base, level)
    return [base[:, :, *tile.padded_window] for tile in cells]


def predict_tile(
    backend: Backend, inputs: NetworkInputs, coarse_base: Array, *, with_errors: bool = False
) -> Array:
    """Return (C, h, w) for one tile; `with_errors` appends C planes of expected absolute errors."""
    index, template, values = _prepare_arrays(backend, inputs)
    is_on_grid = inputs.samples.footprint <= 1 and not index.offsets.any()
    function_name = "predict_with_errors" if with_errors else "predict"
    if is_on_grid and not with_errors:
        function_name = "predict_on_grid"
    height, width = inputs.shape
    layers = np.empty((1 + with_errors, len(values), height, width), np.float32)

    def predict_group(pair: tuple[slice, float]) -> None:
        group, noise = pair
        arrays = template, values[group], coarse_base[:, group], np.array([noise], np.float32)
        layers[:, group] = backend.run(function_name, *index, *arrays)[..., :height, :width]

    map_in_threads(predict_group, zip(inputs.groups, inputs.noise, strict=True), "Reconstructing")
    return layers.reshape(-1, height, width)


def _prepare_arrays(backend: Backend, inputs: NetworkInputs) -> tuple[SampleIndex, Array, Array]:
    """Return the sample index, an array with the padded image's shape, and the (C, N) values."""
    multiple = backend.header.config.size_multiple
    height, width = (length + -length % multiple for length in inputs.shape)
    values = np.ascontiguousarray(inputs.samples.values.T, np.float32)
    index = build_sample_index([inputs.samples], (height, width))
    return index, np.zeros((height, width), bool), values


def _assemble_tiles(tiles: Sequence[Tile], cores: Sequence[Array]) -> Array:
    rows, columns = tiles[-1].core_window
    image = np.empty((len(cores[0]), rows.stop, columns.stop), np.float32)
    for tile, core in zip(tiles, cores, strict=True):
        image[:, *tile.core_window] = core
    return image
