"""Score tables for the experiments, over directories of images."""

import itertools
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from tabulate import tabulate

from unscatter.api.gridded import upscale
from unscatter.core.arrays import Array
from unscatter.core.progress import track_progress
from unscatter.core.validation import check_choice, check_positive
from unscatter.evaluation import protocols
from unscatter.evaluation.protocols import EXPERIMENTS
from unscatter.evaluation.published import get_published_scores
from unscatter.io.images import find_images, read_image
from unscatter.methods import SHIPPED_UPSCALERS, UPSCALERS, load_reconstructor, load_upscaler
from unscatter.metrics import fsim, lpips

_SURVEY_METHODS = *UPSCALERS, *SHIPPED_UPSCALERS, "default"
_Datasets = Sequence[tuple[str, list[Path]]]


def run_benchmark(
    directories: Sequence[Path],
    methods: Sequence[str],
    experiments: Sequence[str] = (),
    settings: Sequence[float] = (),
) -> Iterator[str]:
    """Yield the lines of one Markdown table for each experiment, as they are computed."""
    experiments = experiments or protocols.PAPER_EXPERIMENTS
    selected = {name: _select_settings(name, settings) for name in experiments}
    for method in methods:  # rejects an unsuitable method before any work
        if not selected.keys() <= {"upscale", "survey"} or load_upscaler(method) is None:
            load_reconstructor(method)
    if not any(selected.values()):
        raise ValueError(
            f"no setting in {list(settings)} applies to {', '.join(selected)}; "
            f"ratios are at most 1, and scales are above 1"
        )
    datasets = [(directory.resolve().name, find_images(directory)) for directory in directories]
    for name, values in selected.items():
        if values and name == "survey":
            yield from _tabulate_survey(datasets, values, methods or _SURVEY_METHODS)
        elif values:
            yield from _tabulate_experiment(name, datasets, values, methods or ["default"])


def stream_markdown_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    """Yield a table's lines without waiting for later rows, then an empty line."""
    padded = [header.ljust(14) for header in headers]  # so that rows align with each other
    yield tabulate([], padded, "github")
    for row in rows:
        yield tabulate([row], padded, "github", disable_numparse=True).splitlines()[-1]
    yield ""


def _tabulate_experiment(
    name: str, datasets: _Datasets, settings: list[float], methods: Sequence[str]
) -> Iterator[str]:
    experiment = EXPERIMENTS[name]

    def compute_rows() -> Iterator[list[str]]:
        for (dataset, paths), setting in itertools.product(datasets, settings):
            images = map(_read_rgb_image, track_progress(paths, f"{dataset}, {setting:g}"))
            scores = [[experiment.score(image, setting, m) for m in methods] for image in images]
            means = *np.mean(scores, 0), get_published_scores(name, setting, dataset, len(paths))
            yield [dataset, f"{setting:g}", *itertools.starmap(_format_scores, means)]

    yield f"{name}: mean PSNR (dB) / SSIM; {experiment.convention}\n"
    headers = ["set", experiment.setting_name, *methods, "paper"]
    yield from stream_markdown_table(headers, compute_rows())


def _tabulate_survey(
    datasets: _Datasets, scales: list[float], methods: Sequence[str]
) -> Iterator[str]:
    yield (
        f"survey: means; PSNR and SSIM on {EXPERIMENTS['upscale'].convention}; FSIMc and LPIPS "
        f"(VGG16) on RGB, no border crop; seconds per megapixel of output\n"
    )
    headers = "set", "scale", "method", "PSNR (dB)", "SSIM", "FSIMc", "LPIPS", "s / Mpx"
    rows = (
        [dataset, f"{scale:g}", method, *_evaluate_upscaler(paths, scale, method)]
        for (dataset, paths), scale, method in itertools.product(datasets, scales, methods)
    )
    yield from stream_markdown_table(headers, rows)


def _evaluate_upscaler(paths: list[Path], scale: float, method: str) -> Iterator[str]:
    """Return the formatted mean PSNR, SSIM, FSIMc and LPIPS, and the seconds per megapixel."""
    upscale(np.eye(8), scale, method=method)  # excludes imports from the timing
    scores, seconds, megapixels = [], 0.0, 0.0
    for path in track_progress(paths, f"{paths[0].parent.name}, {scale:g}, {method}"):
        target, source = protocols.make_downscaled_pair(_read_rgb_image(path), scale)
        start_time = time.perf_counter()
        result = upscale(source, scale, method=method)
        seconds += time.perf_counter() - start_time
        megapixels += result[..., 0].size / 1e6
        luma_scores = protocols.score_upscaling(target, result, scale)
        scores.append([*luma_scores, fsim(target, result), lpips(target, result)])
    return map(format, [*np.mean(scores, 0), seconds / megapixels], [".2f", *[".4f"] * 3, ".2f"])


def _select_settings(name: str, requested: Sequence[float]) -> list[float]:
    """Return the settings that apply to an experiment: ratios are at most 1, scales are larger."""
    check_choice(name, [*EXPERIMENTS, "survey"], "experiment")
    experiment = EXPERIMENTS["upscale" if name == "survey" else name]
    takes_ratios = experiment.setting_name == "ratio"
    settings = requested or experiment.settings
    return [value for value in settings if (check_positive(value, "setting") <= 1) == takes_ratios]


def _read_rgb_image(path: Path) -> Array:
    raster = read_image(path)
    pixels = np.atleast_3d(raster.pixels)
    channel_count = pixels.shape[2] - raster.has_alpha
    if pixels.dtype != np.uint8 or channel_count not in (1, 3):
        raise ValueError(
            f"{path} has {channel_count} channel(s) of {pixels.dtype}, but the experiments "
            f"require 8-bit grey or RGB images; remove it from the directory"
        )
    return pixels[..., :channel_count].repeat(3 // channel_count, axis=2)


def _format_scores(psnr: float | None, ssim: float | None) -> str:
    if psnr is None:
        return ""
    return f"{psnr:.2f}" if ssim is None else f"{psnr:.2f} / {ssim:.4f}"
