"""Scan simulation: reconstruction quality as a function of sampling pattern and ratio."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from tabulate import tabulate

from unscatter.api.scattered import reconstruct
from unscatter.core.arrays import Array
from unscatter.core.grid import Grid
from unscatter.core.progress import track_progress
from unscatter.io.figures import save_figure
from unscatter.metrics import psnr
from unscatter.sampling.patterns import check_sampling_options, sample_image

_METHOD_STYLES = {"default": "o-", "linear": "x--"}


class ScanResult(NamedTuple):
    """Each method's PSNR on one scan, with the image's own range as the data range."""

    pattern: str
    ratio: float
    scores: dict[str, float]


def simulate_scans(
    image: Array, ratios: Sequence[float], patterns: Sequence[str], seed: int
) -> list[ScanResult]:
    """Sample an (H, W, C) image with each pattern and ratio, and score its finite values."""
    scans = list(itertools.product(dict.fromkeys(patterns), sorted(set(ratios))))
    for pattern, ratio in scans:
        check_sampling_options(ratio, pattern)
    grid, is_known = Grid.from_shape(image.shape[:2]), np.isfinite(image)
    target = image[is_known][None].astype(float)
    results = []
    for pattern, ratio in track_progress(scans, "Simulating scans"):
        xy, values = sample_image(image, ratio, pattern, seed)
        scores = {}
        for method in _METHOD_STYLES:
            estimate = reconstruct(xy, values, grid.shape, extent=grid.extent, method=method)
            scores[method] = psnr(target, estimate[is_known][None], data_range=np.ptp(target) or 1)
        results.append(ScanResult(pattern, ratio, scores))
    return results


def format_scan_results(results: Sequence[ScanResult]) -> list[str]:
    """Return the lines of a text table with a row for each scan."""
    rows = [{"pattern": pattern, "ratio": ratio, **scores} for pattern, ratio, scores in results]
    table = tabulate(rows, "keys", "plain", floatfmt=["", "g", *[".2f"] * len(_METHOD_STYLES)])
    return ["PSNR in dB, over all channels, against the image's own range:", *table.splitlines()]


def plot_scan_results(path: Path, results: Sequence[ScanResult]) -> None:
    """Plot PSNR against ratio, with a line for each pattern and method."""
    figure = Figure((7.5, 4.8), layout="constrained")
    axes = figure.add_subplot(xlabel="Fraction of pixels sampled", ylabel="PSNR (dB)")
    for index, pattern in enumerate(dict.fromkeys(result.pattern for result in results)):
        series = [result for result in results if result.pattern == pattern]
        for method, style in _METHOD_STYLES.items():
            points = [scan.ratio for scan in series], [scan.scores[method] for scan in series]
            axes.plot(*points, style, color=f"C{index}", label=f"{pattern}, {method}")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper")
    save_figure(path, figure, dpi=120)
