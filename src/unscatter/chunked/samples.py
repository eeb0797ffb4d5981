"""Samples in delayed partitions, and their distribution to tiles."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.dataframe import from_delayed
from dask.delayed import Delayed, delayed

from unscatter.core.arrays import Array
from unscatter.core.conversion import as_float_array
from unscatter.core.grid import Grid
from unscatter.core.samples import Samples, SampleSource, Summary, argsort_by_row
from unscatter.core.tiling import Tile

_MERGE_BATCH_SIZE = 8

SampleFunction = Callable[[Samples], Samples]


@dataclass(frozen=True)
class DaskSampleSource(SampleSource):
    """Every pass reads the parts again and applies the `transforms`, so nothing stays in memory."""

    parts: Sequence[Delayed]
    # Maps a box's corners to a superset of the samples in it, if the source has random access.
    reader: Callable[[Array], Delayed] | None = None
    transforms: tuple[SampleFunction, ...] = ()

    def map(self, function: SampleFunction) -> "DaskSampleSource":
        return replace(self, transforms=(*self.transforms, function))

    def map_reduce(
        self, summarise: Callable[[Samples], Summary], merge: Callable[[list[Summary]], Summary]
    ) -> Summary:
        level = [self._map_part(summarise, part) for part in self.parts]
        while len(level) > 1:
            starts = range(0, len(level), _MERGE_BATCH_SIZE)
            level = [delayed(merge)(level[start : start + _MERGE_BATCH_SIZE]) for start in starts]
        return level[0].compute()

    def split_by_tile(
        self, tiles: Sequence[Tile], to_source: Callable[[Array], Array]
    ) -> list[Delayed]:
        """Return each tile's samples in its pixels. `to_source` inverts the transforms of `xy`."""
        if self.reader is None:
            return self._shuffle_to_tiles(tiles)
        boxes = (np.add(tile.origin, [[-1, -1], tile.shape[::-1]]) for tile in tiles)
        return [
            self._map_part(partial(_crop_to_tile, tile), self.reader(to_source(box)))
            for tile, box in zip(tiles, boxes, strict=True)
        ]

    def _shuffle_to_tiles(self, tiles: Sequence[Tile]) -> list[Delayed]:
        template = self._map_part(_select_no_samples, self.parts[0]).compute()
        windows = np.array([(*tile.origin, *tile.shape) for tile in tiles])
        frames = [self._map_part(partial(_assign_to_tiles, windows), part) for part in self.parts]
        table = from_delayed(frames, _to_frame([0], [template]))
        sorted_frames = table.set_index("tile", divisions=list(range(len(tiles) + 1))).to_delayed()
        return [delayed(partial(_from_frame, template))(frame) for frame in sorted_frames]

    def _map_part(self, function: Callable[[Samples], Any], part: Delayed) -> Delayed:
        return delayed(partial(_apply_functions, (*self.transforms, function)))(part)


def _apply_functions(functions: Sequence[Callable[[Any], Any]], value: Any) -> Any:
    for function in functions:
        value = function(value)
    return value


def _crop_to_tile(tile: Tile, samples: Samples) -> Samples:
    return samples.crop_to_window(tile.origin, tile.shape)


def _select_no_samples(samples: Samples) -> Samples:
    return samples[np.arange(0)]


def _assign_to_tiles(windows: Array, samples: Samples) -> pd.DataFrame:
    """Return a row for each sample in each tile that contains it."""
    parts = [samples.crop_to_window((x, y), (height, width)) for x, y, height, width in windows]
    return _to_frame(range(len(windows)), parts)


def _to_frame(tile_indices: Sequence[int], parts: Sequence[Samples]) -> pd.DataFrame:
    samples = Samples.concatenate(parts)
    frame = pd.DataFrame(np.hstack([samples.xy, samples.values])).rename(columns=str)
    return frame.assign(tile=np.repeat(tile_indices, [len(part.xy) for part in parts]))


def _from_frame(template: Samples, frame: pd.DataFrame) -> Samples:
    table = frame.to_numpy()
    samples = replace(template, xy=table[:, :2], values=table[:, 2:])
    return samples[argsort_by_row(samples)]


def align_columns(xy: Any, values: Any) -> tuple[Any, Any]:
    """Return columns as slices of one array, since Dask partitions each selection separately."""
    if not (isinstance(xy, dd.DataFrame) and isinstance(values, dd.DataFrame | dd.Series)):
        return xy, values
    frame = values.to_frame() if values.ndim == 1 else values
    combined = dd.concat([xy.add_prefix("position "), frame], axis=1, ignore_unknown_divisions=True)
    array, first = combined.astype(float).to_dask_array(), len(xy.columns)
    dtype = np.float32 if (frame.dtypes == np.float32).all() else float
    return array[:, :first], array[:, first if values.ndim == 1 else slice(first, None)].astype(
        dtype
    )


def make_sample_source(xy: da.Array, values: da.Array) -> DaskSampleSource:
    """Wrap (N, 2) and (N, C) arrays, in the user's coordinates."""
    if not np.isnan(xy.shape[0] + values.shape[0]):
        rows = min(xy.chunks[0], values.chunks[0], key=max)
        xy, values = xy.rechunk({0: rows}), values.rechunk({0: rows})
    first, second = (array.rechunk({1: -1}).to_delayed().ravel() for array in (xy, values))
    if len(first) != len(second):
        raise ValueError(
            f"xy has {len(first)} partitions but values has {len(second)}; "
            f"take both from one table, or call compute_chunk_sizes() on them"
        )
    return DaskSampleSource(list(map(delayed(_make_samples), first, second)))


def compute_bounding_positions(source: DaskSampleSource, is_geographic: bool) -> Array:
    """Return a few positions that determine the same grid as all of them."""

    def select_extremes(tables: list[Array]) -> Array:
        xy = np.concatenate(tables)
        if not len(xy):
            return xy
        indices = [*xy.argmin(axis=0), *xy.argmax(axis=0)]
        if is_geographic:  # the select_extremes of each degree locate a crossing of the date line
            order = np.argsort(xy[:, 0])
            ends = np.flatnonzero(np.diff(np.floor(xy[order, 0])))
            indices += [*order[ends], *order[ends + 1]]
        return xy[indices]

    xy = source.map_reduce(lambda part: select_extremes([part.xy]), select_extremes)
    if not len(xy):
        raise ValueError("no position is finite; at least one must be")
    return xy


def map_source_to_grid(
    source: DaskSampleSource, grid: Grid, footprint: float, noise: float
) -> DaskSampleSource:
    """Convert the positions to the grid's pixels, which are also the unit of `footprint`."""
    return source.map(partial(_map_to_pixels, grid, footprint, noise))


def _make_samples(xy: Array, values: Array) -> Samples:
    if len(xy) != len(values):
        raise ValueError(
            f"a partition of xy has {len(xy)} rows but that of values has {len(values)}; "
            f"take both from one table"
        )
    samples = Samples(as_float_array(xy, "xy"), as_float_array(values, "values"))
    return samples[np.flatnonzero(np.logical_and(*np.isfinite(samples.xy).T))]


def _map_to_pixels(grid: Grid, footprint: float, noise: float, samples: Samples) -> Samples:
    return replace(samples, xy=grid.to_pixels(samples.xy), footprint=footprint, noise=noise)
