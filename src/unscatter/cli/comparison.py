"""The `compare` command: scores of one image file against another."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from unscatter import metrics
from unscatter.core.arrays import Array
from unscatter.core.validation import check_choice
from unscatter.io.images import read_image
from unscatter.metrics.validation import get_integer_range

_COLOUR_DESCRIPTIONS = {"all": "all channels", "luma": "luma", "grey": "grey"}
_METRIC_NAMES = ("psnr", "ssim", "fsim", "lpips")


def compare_files(
    paths: Sequence[Path],
    metric_names: Sequence[str],
    data_range: float | None,
    colour: str,
    border: int,
    window: str,
) -> str:
    """Return a line for each metric; by default, those that apply and need no download."""
    check_choice(colour, _COLOUR_DESCRIPTIONS, "colour")
    reference, image = map(_read_complete_image, paths)
    if reference.dtype != image.dtype and {reference.dtype.kind, image.dtype.kind} <= set("ui"):
        raise ValueError(
            f"the images are {reference.dtype} and {image.dtype}; save both at one bit depth"
        )
    if data_range is None:
        is_integer = reference.dtype.kind in "ui"
        data_range = (
            get_integer_range(reference.dtype) if is_integer else np.ptp(reference * 1.0) or 1
        )
    default_names = _METRIC_NAMES[: 3 if reference.shape[2] in (1, 3) else 2]
    names = [check_choice(name.lower(), _METRIC_NAMES, "metric") for name in metric_names]
    return "\n".join(
        _format_score(name, (reference, image), data_range, colour, border, window)
        for name in names or default_names
    )


def _read_complete_image(path: Path) -> Array:
    values = read_image(path).to_physical_values()
    if missing_count := np.count_nonzero(~np.isfinite(values)):
        raise ValueError(
            f"{path} has {missing_count:,} missing value(s), which cannot be scored; "
            f"fill or crop it first"
        )
    return values


def _format_score(
    name: str, pair: tuple[Array, Array], data_range: float, colour: str, border: int, window: str
) -> str:
    """Compute one metric, and return it with its conventions."""
    channels = _COLOUR_DESCRIPTIONS[colour]
    crop = f"border of {border} cropped" if border else "no border crop"
    conventions = f"{crop}, data range {data_range:g}"
    if name == "psnr":
        score = metrics.psnr(*pair, data_range=data_range, colour=colour, border=border)
        return f"PSNR {score:.2f} dB ({channels}, {conventions})"
    if name == "ssim":
        score = metrics.ssim(
            *pair, data_range=data_range, colour=colour, border=border, window=window
        )
        return f"SSIM {score:.4f} ({channels}, {conventions}, {window.replace('g', 'G')} window)"
    if name == "fsim":
        is_chromatic = colour == "all" and pair[0].shape[2] == 3
        score = metrics.fsim(*pair, data_range=data_range, chromatic=is_chromatic, border=border)
        label, colour_space = ("FSIMc", "YIQ") if is_chromatic else ("FSIM", "grey")
        return f"{label} {score:.4f} ({colour_space}, {conventions})"
    score = metrics.lpips(*pair, data_range=data_range, border=border)
    return f"LPIPS {score:.4f} (all channels, {conventions}, VGG16)"
