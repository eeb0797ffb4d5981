"""Charts of values that PNG, JPEG and WebP cannot store: a map and colour bar per channel."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from unscatter.core.arrays import Array
from unscatter.core.files import write_atomically
from unscatter.core.grid import Grid
from unscatter.io.errors import wrap_write_errors


def write_figure(
    path: Path, image: Array, grid: Grid, labels: Sequence[str], pixel_aspect_ratio: float = 1
) -> None:
    """Draw an (H, W, C) image. `labels` name x, y and each channel."""
    x_label, y_label, *titles = labels
    column_count = math.ceil(math.sqrt(len(titles)))
    row_count = math.ceil(len(titles) / column_count)
    aspect = compute_figure_aspect(grid, pixel_aspect_ratio)
    figure = Figure((7.4 * column_count, (5.8 * aspect + 0.7) * row_count), layout="compressed")
    for channel, title in enumerate(titles):
        axes = figure.add_subplot(row_count, column_count, channel + 1, box_aspect=aspect)
        artist = axes.imshow(image[..., channel], extent=grid.extent, aspect="auto", origin="upper")
        # Column names are the user's text, not mathtext.
        figure.colorbar(artist).set_label(title, parse_math=False)
        axes.set_xlabel(x_label, parse_math=False)
        axes.set_ylabel(y_label, parse_math=False)
    save_figure(path, figure, dpi=int(np.clip(grid.shape[1] / 5.5, 120, 400 / column_count + 50)))


def compute_figure_aspect(grid: Grid, pixel_aspect_ratio: float) -> float:
    """Return a map's height over its width, clipped to fit a page."""
    return float(np.clip(grid.shape[0] / grid.shape[1] * pixel_aspect_ratio, 0.2, 3))


def save_figure(path: Path, figure: Figure, dpi: int) -> None:
    with wrap_write_errors(path), write_atomically(path) as temporary_path:
        figure.savefig(temporary_path, dpi=dpi)
