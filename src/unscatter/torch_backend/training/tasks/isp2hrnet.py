"""ISP2HRNet's task (section 4.1): off-grid samples, one for each cell of the latent grid."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from unscatter.core.arrays import Array
from unscatter.core.grid import make_pixel_centres
from unscatter.models.point_cloud import TILE_SIZE, PointCloud, PointCloudWindow
from unscatter.sampling import patterns
from unscatter.torch_backend.networks.isp2hrnet import Isp2HrNet
from unscatter.torch_backend.training.tasks.base import BatchOutput, ImageTrainingTask, stack_images
from unscatter.training.degradations import draw_point_samples

_MAX_CELL_SIZE = 4  # pixels


class _Example(NamedTuple):
    window: PointCloudWindow
    queries: Array  # (h, w, 2) positions in cells
    target: Array  # (h, w, 3)
    pixel_size: float  # in cells


class _Batch(NamedTuple):
    window: PointCloudWindow
    queries: Tensor  # (B, h w, 2)
    target: Tensor
    pixel_sizes: Tensor


class Isp2HrNetTask(ImageTrainingTask):
    """The configured crop sizes are in cells. Each crop has one query pixel for each cell."""

    def __getitem__(self, step: int) -> _Batch:
        cell_count, examples = self.get_crop_size(step), []
        for rng in self.make_rngs(step):
            size = round(cell_count * rng.uniform(1, _MAX_CELL_SIZE))
            size = min(size, self.crop_sampler.max_crop_size)
            crop = self.crop_sampler.draw_crop(rng, size)
            if self.config.is_pointwise:
                queries = patterns.sample_random_pixels(rng, (size, size), (cell_count / size) ** 2)
            else:
                origin = rng.integers(size - cell_count + 1, size=2)
                queries = make_pixel_centres((cell_count, cell_count)) + origin
            examples.append(_make_example(rng, crop, cell_count, patterns.sample_off_grid, queries))
        return _collate_examples(examples)

    def forward_batch(self, network: Isp2HrNet, batch: _Batch) -> BatchOutput:
        codes = network.decoder.project_codes(network(batch.window))
        values = network.decoder(codes, batch.queries, batch.pixel_sizes)
        return BatchOutput(torch.reshape(values.mT, batch.target.shape) / 2 + 0.5, batch.target, {})

    def validate(self, network: Isp2HrNet) -> dict[str, float]:
        def make_tile(rng: Generator, crop: Array, pattern_name: str, ratio: float) -> _Batch:
            size = min(round(TILE_SIZE / ratio**0.5), len(crop))
            cell_count, queries = round(size * ratio**0.5), make_pixel_centres((size, size))
            pattern = patterns.PATTERNS[pattern_name]
            example = _make_example(rng, crop[:size, :size], cell_count, pattern, queries)
            return _collate_examples([example])

        scores = {}
        for name, ratio in (("pixels", 0.2), ("off-grid", 0.2), ("off-grid", 0.8)):
            rng = np.random.default_rng(0)
            tiles = (make_tile(rng, crop, name, ratio) for crop in self.validation_crops)
            scores[f"{name} {ratio}"] = self.score_batches(network, tiles)
        return scores


def _make_example(
    rng: Generator, crop: Array, cell_count: int, pattern: patterns.Pattern, queries: Array
) -> _Example:
    pixel_size = cell_count / len(crop)
    samples = draw_point_samples(rng, crop, pattern, pixel_size**2)
    cloud = PointCloud((samples.xy + 0.5) * pixel_size - 0.5, samples.values * 2 - 1)
    # A crop smaller than a tile may lie anywhere in it, since the features encode positions.
    tile_offset = rng.integers(max(TILE_SIZE - cell_count, 0) + 1, size=2)
    queries = queries.reshape(round((queries.size / 2) ** 0.5), -1, 2).astype(np.intp)
    return _Example(
        cloud.extract_window(np.zeros(2), (cell_count, cell_count), tile_offset),
        (queries + 0.5) * pixel_size - 0.5,
        crop[queries[..., 1], queries[..., 0]],
        pixel_size,
    )


def _collate_examples(examples: Sequence[_Example]) -> _Batch:
    windows, queries, targets, pixel_sizes = zip(*examples, strict=True)
    xy = torch.from_numpy(np.stack(queries, dtype=np.float32)).flatten(1, 2)
    return _Batch(
        PointCloudWindow.concatenate(windows), xy, stack_images(targets), xy.new_tensor(pixel_sizes)
    )
