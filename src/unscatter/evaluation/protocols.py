"""The ISP2HRNet paper's three experiments, as its authors' code runs them, and plain upscaling.

Every experiment takes an 8-bit RGB image.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.random import RandomState
from PIL import Image

from unscatter.api.gridded import fill, upscale
from unscatter.api.scattered import reconstruct
from unscatter.core.arrays import Array, Shape
from unscatter.core.grid import Grid
from unscatter.metrics import psnr, ssim
from unscatter.sampling.resample import SHARP_CUBIC, Border, interpolate_points


class Score(NamedTuple):
    """The scores of one image."""

    psnr: float
    ssim: float


class Experiment(NamedTuple):
    """A protocol: `score(image, setting, method)` degrades, restores and scores an image."""

    score: Callable[[Array, float, str], Score]
    settings: tuple[float, ...]
    setting_name: str
    convention: str


def draw_known_mask(shape: Shape, ratio: float) -> Array:
    """Select `ratio` of the pixels, with the authors' seed."""
    known = np.zeros(shape, bool)
    known.flat[RandomState(5).choice(known.size, round(known.size * ratio), replace=False)] = True
    return known


def draw_off_grid_samples(
    image: Array, ratio: float, border: Border = "repeat"
) -> tuple[Array, Array]:
    """Return (N, 2) positions and (N, C) values from 0 to 1, with the authors' seeds."""
    height, width = image.shape[:2]
    count = math.prod(math.ceil(size * math.sqrt(ratio) + 1e-9) for size in (height, width))
    x = RandomState(5).uniform(-0.5, width - 0.5, count)
    y = RandomState(6).uniform(-0.5, height - 0.5, count)
    xy = np.stack([x, y], axis=1).astype(np.float32).astype(float)
    return xy, interpolate_points(_normalize(image), xy, SHARP_CUBIC, border).clip(0, 1)


def make_downscaled_pair(image: Array, scale: float) -> tuple[Array, Array]:
    """Crop `image` to a multiple of `scale`, and return the crop and its bicubic downscaling."""
    height, width = (math.floor(size / scale + 1e-9) for size in image.shape[:2])
    target = image[: round(height * scale), : round(width * scale)]
    source = Image.fromarray(target).resize((width, height), Image.Resampling.BICUBIC)
    return target, np.asarray(source)


def _score_missing(image: Array, ratio: float, method: str) -> Score:
    known = draw_known_mask(image.shape[:2], ratio)
    return _score_rgb(image, fill(_normalize(image), known=known, method=method))


def _score_missing_upscale(image: Array, scale: float, method: str) -> Score:
    target, source = make_downscaled_pair(image, scale)
    known = draw_known_mask(source.shape[:2], 0.5)
    return _score_rgb(target, fill(_normalize(source), known=known, scale=scale, method=method))


def _score_off_grid(image: Array, ratio: float, method: str, border: Border = "repeat") -> Score:
    grid = Grid.from_shape(image.shape[:2])
    xy, values = draw_off_grid_samples(image, ratio, border)
    result = reconstruct(xy, values, grid.shape, extent=grid.extent, method=method)
    return _score_rgb(image, result)


def score_upscaling(target: Array, result: Array, scale: float) -> Score:
    """Score the luma without a border of `scale` pixels, as super-resolution papers do."""
    border = math.ceil(scale)
    return Score(*(metric(target, result, colour="luma", border=border) for metric in (psnr, ssim)))


def _score_upscale(image: Array, scale: float, method: str) -> Score:
    target, source = make_downscaled_pair(image, scale)
    return score_upscaling(target, upscale(source, scale, method=method), scale)


def _normalize(image: Array) -> Array:
    return image.astype(np.float32) / 255


def _score_rgb(reference: Array, result: Array) -> Score:
    truncated = (result.astype(np.float32).clip(0, 1) * 255).astype(np.uint8)
    return Score(psnr(reference, truncated), ssim(reference, truncated, window="uniform"))


_RATIOS, _SCALES = (0.2, 0.4, 0.6, 0.8), (1.5, 2, 2.5, 3, 4)
_RGB = "RGB truncated to 8 bits, no border crop, SSIM with a 7 x 7 uniform window"
_LUMA = "luma, a border of ceil(scale) pixels cropped, SSIM with the Gaussian window"

EXPERIMENTS = {
    "missing": Experiment(_score_missing, _RATIOS, "ratio", _RGB),
    "missing+upscale": Experiment(_score_missing_upscale, _SCALES, "scale", _RGB),
    "off-grid": Experiment(_score_off_grid, _RATIOS, "ratio", _RGB),
    "off-grid-black": Experiment(partial(_score_off_grid, border="black"), _RATIOS, "ratio", _RGB),
    "upscale": Experiment(_score_upscale, (2, 3, 4), "scale", _LUMA),
}
PAPER_EXPERIMENTS = ("missing", "missing+upscale", "off-grid")
