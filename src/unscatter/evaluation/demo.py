"""The demo figure: SciPy and the default model reconstruct a photograph from 20% of its pixels."""

import time
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from unscatter.api.gridded import fill
from unscatter.core.arrays import Array
from unscatter.evaluation.protocols import draw_known_mask
from unscatter.io.figures import save_figure
from unscatter.io.images import read_image
from unscatter.metrics import psnr

# Eileen Collins, photographed by NASA; in the public domain.
PHOTOGRAPH_PATH = Path(__file__).parent / "data/astronaut.webp"

_RATIO = 0.2
_METHODS = {"SciPy, cubic griddata": "cubic", "unscatter": "default"}
_CROP_TOP, _CROP_LEFT, _CROP_SIZE = 300, 112, 128


def write_demo(path: Path) -> list[str]:
    """Write the figure to `path`, and return a line with each method's PSNR and time."""
    target = read_image(PHOTOGRAPH_PATH).pixels
    known = draw_known_mask(target.shape[:2], _RATIO)
    sampled, results = target * known[..., None], {}
    for label, method in _METHODS.items():
        fill(sampled[:32, :32], known=known[:32, :32], method=method)  # imports are not timed
        start_time = time.perf_counter()
        image = fill(sampled, known=known, method=method)
        seconds = time.perf_counter() - start_time
        results[f"{label}: {psnr(target, image):.1f} dB, {seconds:.2f} s"] = image
    panels = {f"Samples: {_RATIO:.0%} of the pixels": sampled, **results, "Original": target}
    save_figure(path, _draw_panels(panels), dpi=110)
    return list(results)


def _draw_panels(panels: dict[str, Array]) -> Figure:
    """Draw each image under its title, with a magnified crop below it."""
    figure = Figure((4 * len(panels), 8.3), layout="compressed")
    columns = figure.subplots(2, len(panels)).T
    for (title, image), (axes, crop_axes) in zip(panels.items(), columns, strict=True):
        axes.set_title(title, fontsize=14)
        axes.imshow(image)
        origin = _CROP_LEFT - 0.5, _CROP_TOP - 0.5
        axes.add_patch(Rectangle(origin, _CROP_SIZE, _CROP_SIZE, fill=False, color="white"))
        crop = image[_CROP_TOP:, _CROP_LEFT:][:_CROP_SIZE, :_CROP_SIZE]
        crop_axes.imshow(crop, interpolation="nearest")
        axes.set_axis_off()
        crop_axes.set_axis_off()
    return figure
