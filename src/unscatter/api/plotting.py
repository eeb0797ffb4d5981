"""A field's plot, and its HTML display in a notebook."""

import base64
import io
from html import escape
from typing import Any

import numpy as np
from matplotlib.colors import Normalize
from matplotlib.image import imsave

from unscatter.api.sample_fit import SampleFit
from unscatter.core.arrays import Array
from unscatter.core.grid import Grid
from unscatter.core.validation import check_count
from unscatter.io.figures import compute_figure_aspect

_PANEL_SIZE_INCHES = 3.6
_MAX_PLOTTED_SAMPLES = 50_000
_THUMBNAIL_SIZE = 256  # in pixels


def plot_field(fit: SampleFit, channel: int, has_error: bool, cmap: str | None) -> Any:
    """Draw the samples, the result and optionally its error, and return the axes."""
    from matplotlib import pyplot

    if check_count(channel, "channel") >= (channel_count := fit.surface.channel_count):
        raise ValueError(f"channel is {channel}, but the field has {channel_count} channel(s)")
    grid, image = fit.grid, _render_channel(fit, fit.grid, channel)
    error = fit.predict_error()[..., channel] if has_error else None
    aspect = compute_figure_aspect(grid, fit.request.spec.pixel_aspect_ratio)
    width, panel_count = _PANEL_SIZE_INCHES / max(aspect, 1) ** 0.5, 2 + has_error
    size = (width + 0.6) * panel_count + 0.6, width * aspect + 0.8
    figure, axes = pyplot.subplots(
        1, panel_count, sharex=True, sharey=True, figsize=size, layout="compressed"
    )
    norm, unit = Normalize(*_find_colour_limits(image)), str(fit.container.unit or "")
    _draw_samples(axes[0], fit, channel, norm, cmap, (72 * width) ** 2 * aspect)
    layout = {"extent": grid.extent, "aspect": "auto", "origin": "upper"}
    figure.colorbar(axes[1].imshow(image, cmap, norm, **layout), label=unit)
    axes[1].set_title("Result")
    if error is not None:
        error_norm = Normalize(0, _find_colour_limits(error)[1] or 1)
        figure.colorbar(axes[2].imshow(error, "magma", error_norm, **layout), label=unit)
        axes[2].set_title("Predicted error (standard deviation)")
    suffix = "" if fit.position_unit is None else f" ({fit.position_unit})"
    for panel in axes:
        panel.set(box_aspect=aspect, xlabel=f"x{suffix}", facecolor="0.9")
        panel.locator_params(nbins=5)
    axes[0].set(ylabel=f"y{suffix}", xlim=grid.extent[:2], ylim=grid.extent[2:])
    return axes


def format_field_html(fit: SampleFit) -> str:
    """Return a thumbnail of the first channel beside a table of the field's properties."""
    grid, outlier_count = fit.grid, int(fit.outlier_mask.sum())
    rows = {
        "shape": grid.shape,
        "extent": f"({', '.join(f'{edge:.7g}' for edge in grid.extent)})",
        "channels": fit.surface.channel_count,
        "dtype": fit.output.dtype,
        "unit": fit.container.unit,
        "samples": f"{len(fit.request.get_valid_positions()):,}",
        "outliers": f"{outlier_count:,}" if outlier_count else None,
        "method": fit.method,
    }
    cells = "".join(
        f"<tr><th>{name}</th><td>{escape(str(value))}</td></tr>"
        for name, value in rows.items()
        if value is not None
    )
    return (
        f'<div style="display: flex; gap: 1em; align-items: center">'
        f'<img src="data:image/png;base64,{_encode_thumbnail(fit)}" alt="The first channel">'
        f"<table><caption>Field</caption>{cells}</table></div>"
    )


def _draw_samples(
    axes: Any, fit: SampleFit, channel: int, norm: Normalize, cmap: str | None, area: float
) -> None:
    """Draw the samples as dots that cover part of `area` square points, and outliers as crosses."""
    samples = fit.request.samples
    indices = np.flatnonzero(np.isfinite(samples.values[:, channel]))
    axes.set_title(f"{len(indices):,} samples")
    if len(indices) > _MAX_PLOTTED_SAMPLES:
        indices = np.random.default_rng(0).choice(indices, _MAX_PLOTTED_SAMPLES, replace=False)
    x, y = fit.grid.from_pixels(samples.xy[indices]).T
    size, values = min(0.4 * area / len(indices), 25), samples.values[indices, channel]
    axes.scatter(x, y, size, values, norm=norm, cmap=cmap, linewidths=0, rasterized=True)
    if len(outliers := fit.grid.from_pixels(samples.xy[fit.outlier_mask[fit.is_used]])):
        axes.scatter(*outliers.T, 25, "red", marker="x", linewidths=1)
        axes.set_title(f"{axes.get_title()}, {len(outliers):,} outliers (crosses)")


def _encode_thumbnail(fit: SampleFit) -> str:
    aspect = compute_figure_aspect(fit.grid, fit.request.spec.pixel_aspect_ratio)
    width = _THUMBNAIL_SIZE / max(aspect, 1)
    image = _render_channel(fit, fit.grid.resize((round(width * aspect), round(width))), 0)
    buffer = io.BytesIO()
    imsave(buffer, image, *_find_colour_limits(image), format="png", origin="upper")
    return base64.b64encode(buffer.getvalue()).decode()


def _render_channel(fit: SampleFit, grid: Grid, channel: int) -> Array:
    return fit.evaluate_grid(grid)[..., channel].astype(float)


def _find_colour_limits(image: Array) -> tuple[float, float]:
    values = image[np.isfinite(image)]
    low, high = np.quantile(values, [0.001, 0.999]) if values.size else (0, 1)
    return float(low), float(high)
