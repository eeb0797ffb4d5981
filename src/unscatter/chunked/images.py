"""Filling and upscaling of a Dask image, by the same plan as in memory."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed, delayed

from unscatter.chunked.arrays import BlockGrid, compute_covering_slice
from unscatter.chunked.learned import reconstruct_chunked
from unscatter.chunked.samples import DaskSampleSource
from unscatter.core.arrays import Array, Shape
from unscatter.core.grid import Grid
from unscatter.core.masks import OutputOptions
from unscatter.core.samples import Samples
from unscatter.core.surface import Noise, ReconstructionRequest, Surface
from unscatter.core.tiling import Window
from unscatter.methods import Method, load_reconstructor
from unscatter.reconstruction.execution import get_execution_config
from unscatter.reconstruction.fill_plan import FillStep, pack_cell_masks, plan_fill
from unscatter.reconstruction.inpainting import ImageReconstructor
from unscatter.upscalers.interpolation import compute_nearest_indices

_MAX_BLOCKS_PER_TASK = 4


@dataclass(frozen=True)
class DaskImageReconstructor:
    """Holds the method's name, so that each worker loads the model itself."""

    method: Method
    channels: str
    noise: Noise
    output: OutputOptions

    def __call__(self, image: da.Array, is_missing: da.Array, shape: Shape) -> BlockGrid:
        image = image.map_blocks(np.asarray)  # `is_missing` includes a masked array's mask
        masked = BlockGrid.from_array(da.where(is_missing, np.nan, image))
        if shape != image.shape[:2] or self.noise:
            return self._reconstruct_tiles(masked, shape)
        pixels, masks = BlockGrid.from_array(image), BlockGrid.from_array(is_missing)
        cell_masks = dask.compute(*map(delayed(pack_cell_masks), masks.blocks))
        size = get_execution_config().block_size
        parts, inputs = defaultdict(list), defaultdict(list)  # by block origin
        for step in plan_fill(np.block(masks.arrange_in_rows(cell_masks)), shape):
            filled = self._run_step(step, masked)
            for part, window in step.split(size):
                origin = tuple(start - start % size for start in part.origin)
                parts[origin].append(part)
                inputs[origin].append(filled.read_window(window))

        def make_block(window: Window) -> Delayed:
            write = partial(_write_block, self.output, parts[window.origin], window)
            return delayed(write)(
                pixels.read_window(window), masks.read_window(window), inputs[window.origin]
            )

        return BlockGrid.from_function(make_block, shape)

    def restore_missing(
        self, result: BlockGrid, image: da.Array, is_missing: da.Array
    ) -> BlockGrid:
        """Mark the pixels of `result` as missing whose nearest pixel in `image` is."""
        sources = BlockGrid.from_array(is_missing), BlockGrid.from_array(image)
        nearest = list(map(compute_nearest_indices, image.shape[:2], result.shape))

        def make_block(window: Window) -> Delayed:
            rows, columns = (indices[span] for indices, span in zip(nearest, window, strict=True))
            bounds = Window(slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1))
            indices = np.ix_(rows - rows[0], columns - columns[0])
            return delayed(partial(_restore_block, self.output, indices))(
                result.read_window(window), *(source.read_window(bounds) for source in sources)
            )

        return BlockGrid.from_function(make_block, result.shape)

    @property
    def _reconstructor(self) -> ImageReconstructor:
        return ImageReconstructor(partial(_fit_on_worker, self.method), self.channels, self.noise)

    def _run_step(self, step: FillStep, image: BlockGrid) -> BlockGrid:
        block_size = get_execution_config().block_size
        parts, windows = zip(*step.split(block_size), strict=True)
        reads = [
            delayed(partial(p.read, bounds=p.window))(image.read_window(p.window)) for p in parts
        ]
        inputs = BlockGrid.from_windows(windows, reads)
        if math.prod(inputs.shape) > _MAX_BLOCKS_PER_TASK * block_size**2:  # never for a mosaic
            return self._reconstruct_tiles(inputs, inputs.shape)
        fill = partial(_fill_image, self.output, partial(step.fill, self._reconstructor))
        bounds = Window.from_shape(inputs.shape)
        return BlockGrid.from_windows([bounds], [delayed(fill)(inputs.read_window(bounds))])

    def _reconstruct_tiles(self, image: BlockGrid, shape: Shape) -> BlockGrid:
        reconstructor, source = self._reconstructor, Grid.from_shape(image.shape)
        target = source.resize(shape)
        x, y = source.map_centres_to(target)

        def read_samples(window: Window) -> Delayed:
            extract: Callable[[Array], Samples] = partial(
                reconstructor.extract_samples, x=x[window.columns], y=y[window.rows], target=target
            )
            return delayed(extract)(image.read_window(window))

        def read_box(corners: Array) -> Delayed:
            positions = source.to_pixels(target.from_pixels(corners)).T[::-1]
            return read_samples(
                Window(*map(compute_covering_slice, positions, (0, 0), image.shape))
            )

        samples = DaskSampleSource(list(map(read_samples, image.get_windows())), read_box)
        footprint, spec = 1 / target.step[0], reconstructor.make_spec(target)
        return reconstruct_chunked(samples, footprint, spec, self.method, self.output)


def _fit_on_worker(method: Method, request: ReconstructionRequest) -> Surface:
    return load_reconstructor(method)(request)


def _fill_image(output: OutputOptions, fill: Callable[[Array], Array], image: Array) -> Array:
    return output.cast_values(fill(image))


def _write_block(
    output: OutputOptions,
    steps: list[FillStep],
    bounds: Window,
    pixels: Array,
    is_missing: Array,
    filled: list[Array],
) -> Array:
    result = output.copy_pixels(pixels)
    for step, values in zip(steps, filled, strict=True):
        step.write(result, is_missing, bounds, values)
    return result


def _restore_block(
    output: OutputOptions,
    indices: tuple[Array, ...],
    result: Array,
    is_missing: Array,
    pixels: Array,
) -> Array:
    result = result.copy()
    output.restore_missing(result, is_missing[indices], pixels[indices])
    return result
