"""Reconstruction by ISP2HRNet, for any number of samples in any units."""

import math
from dataclasses import replace

import numpy as np

from unscatter.core.arrays import Array
from unscatter.core.grid import Grid
from unscatter.core.samples import SUBPIXELS_PER_PIXEL, InMemorySampleSource, quantize_positions
from unscatter.core.surface import ConcatenatedSurface, ReconstructionRequest, Surface
from unscatter.core.threads import map_in_threads
from unscatter.core.tiling import Tile, split_into_tiles
from unscatter.models.backend import Backend
from unscatter.models.point_cloud import TILE_SIZE, PointCloud
from unscatter.reconstruction.channels import group_channels
from unscatter.reconstruction.normalization import RangeScaler, choose_sign
from unscatter.reconstruction.working_grid import choose_working_grid, map_samples_to_grid

_HALO = 4  # cells
_TRAINED_PIXEL_SIZES = 0.25, 1  # in cells
_QUERY_BATCH_SIZE = 1024


def fit_isp2hrnet(backend: Backend, request: ReconstructionRequest) -> Surface:
    working_grid = choose_working_grid(
        InMemorySampleSource(request.samples), request.samples.footprint, request.spec
    )
    samples = map_samples_to_grid(working_grid, request.samples)
    # Quantized, so that rounding cannot choose between equally near neighbours.
    samples = replace(
        samples, xy=quantize_positions(samples.xy) / SUBPIXELS_PER_PIXEL - 0.5
    ).merge_duplicates()
    pixel_size = math.sqrt(len(samples.xy) / math.prod(working_grid.shape))
    height, width = (max(round(length * pixel_size), 1) for length in working_grid.shape)
    cells = replace(working_grid, shape=(height, width))
    xy = (samples.xy + 0.5) * [width / working_grid.shape[1], height / working_grid.shape[0]] - 0.5

    parts = []
    for group in group_channels(_normalize_values(samples.values)[1].T, request.spec.channels):
        scaler, values = _normalize_values(samples.values[:, group])
        sign = choose_sign(values.sum(axis=1))
        cloud = PointCloud(xy, np.broadcast_to(sign * values, (len(xy), 3)))
        surface = _LatentSurface(backend, cloud, cells, pixel_size, scaler, sign)
        parts.append((list(range(group.start, group.stop)), surface))
    return ConcatenatedSurface(parts)


def _normalize_values(values: Array) -> tuple[RangeScaler, Array]:
    """Map each channel's range to [-1, 1], and a constant channel to 0."""
    scaler = RangeScaler.fit(values)
    return scaler, 2 * scaler.transform(values) - (scaler.span > 0)


class _LatentSurface(Surface):
    """Each tile's latent codes, which the decoder evaluates at any position."""

    def __init__(
        self,
        backend: Backend,
        cloud: PointCloud,
        cells: Grid,
        pixel_size: float,
        scaler: RangeScaler,
        sign: float,
    ) -> None:
        self._backend, self._cells, self._scaler, self._sign = backend, cells, scaler, sign
        self.channel_count = len(scaler.span)
        self._pixel_size = np.clip([pixel_size], *_TRAINED_PIXEL_SIZES).astype(np.float32)
        self._tiles = split_into_tiles(cells.shape, TILE_SIZE - 2 * _HALO, _HALO, 1)
        self._tile_indices = np.empty(cells.shape, np.int32)
        for index, tile in enumerate(self._tiles):
            self._tile_indices[tile.core_window] = index

        def encode_tile(tile: Tile) -> Array:
            return backend.run("encode", *cloud.extract_window(np.array(tile.origin), tile.shape))

        self._codes = map_in_threads(encode_tile, self._tiles, "Encoding")

    def evaluate_points(self, xy: Array) -> Array:
        xy = self._cells.to_pixels(xy)
        column, row = np.rint(xy).clip(0, np.subtract(self._cells.shape[::-1], 1)).astype(int).T
        tile_indices = self._tile_indices[row, column]
        order = np.argsort(tile_indices, kind="stable")
        values = np.empty((len(xy), 3))

        def decode_queries(queries: Array) -> None:
            index = tile_indices[queries[0]]
            projected = self._backend.run("project_codes", self._codes[index])
            for batch in np.array_split(queries, math.ceil(len(queries) / _QUERY_BATCH_SIZE)):
                positions = (xy[None, batch] - self._tiles[index].origin).astype(np.float32)
                values[batch] = self._backend.run("decode", projected, positions, self._pixel_size)[
                    0
                ]

        starts = np.flatnonzero(np.diff(tile_indices[order], prepend=-1))
        map_in_threads(decode_queries, np.split(order, starts)[1:])
        values = values if self.channel_count == 3 else values.mean(axis=1, keepdims=True)
        return self._scaler.inverse_transform((self._sign * values + 1) / 2)
