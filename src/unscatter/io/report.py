"""One self-contained HTML report on a result. All user text in it is escaped."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from string import Template

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from unscatter.core.arrays import Array
from unscatter.core.files import write_atomically
from unscatter.core.grid import Grid
from unscatter.io.errors import wrap_write_errors
from unscatter.io.figures import compute_figure_aspect

_TEMPLATE_PATH = Path(__file__).parent / "data/report.html"
_MAX_PLOTTED_SAMPLES = 300_000
_MAP_WIDTH_INCHES = 6.2


@dataclass(frozen=True)
class Report:
    title: str
    grid: Grid
    pixel_aspect_ratio: float
    labels: Sequence[str]  # of x, y and each channel
    xy: Array  # in the grid's units
    values: Array  # (N, C)
    image: Array  # (H, W, C)
    error: Array | None
    check_rows: Sequence[Sequence[str]]
    check_notes: Sequence[str]
    settings: dict[str, object]

    @property
    def is_colour(self) -> bool:
        return [label.casefold() for label in self.labels[2:5]] == ["red", "green", "blue"]


def write_report(path: Path, report: Report) -> None:
    error = "<p>This method does not predict its errors.</p>"
    if report.error is not None:
        error = (
            "<p>The standard deviation of each pixel's error, calibrated on left-out samples.</p>\n"
            f'<img id="error" alt="The error map" src="{_draw_error_map(report, report.error)}">'
        )
    notes = "".join(f"<p>{escape(note)}</p>" for note in report.check_notes)
    before, after = _draw_samples_and_result(report)
    page = Template(_TEMPLATE_PATH.read_text("utf-8")).substitute(
        title=escape(report.title),
        before=before,
        after=after,
        error=error,
        check=notes + _format_table(report.check_rows),
        settings=_format_table([("setting", "value"), *report.settings.items()]),
    )
    with wrap_write_errors(path), write_atomically(path) as temporary_path:
        temporary_path.write_text(page, "utf-8", "backslashreplace")


def _draw_samples_and_result(report: Report) -> tuple[str, str]:
    """Return two images with the same layout, of the colours or else the first channel."""
    channels = slice(3) if report.is_colour else 0
    subsample = slice(None, None, len(report.xy) // _MAX_PLOTTED_SAMPLES + 1)
    values, image = (
        report.values[subsample, channels].astype(float),
        report.image[..., channels].astype(float),
    )
    low, high = np.nanquantile(values, [0.001, 0.999])
    norm = Normalize(low, high, clip=True)
    if report.is_colour:
        values, image = (np.nan_to_num(norm(each).data) for each in (values, image))

    figure, axes = _create_map(report)
    result = axes.imshow(image, norm=norm, extent=report.grid.extent, aspect="auto", origin="upper")
    if not report.is_colour:
        _add_colour_bar(figure, result, report.labels[2])
    after = _encode_data_uri(figure)
    result.set_visible(False)
    area = (_MAP_WIDTH_INCHES * 72) ** 2 * compute_figure_aspect(
        report.grid, report.pixel_aspect_ratio
    )
    size = min(0.25 * area / len(values), 12)
    scaling = {} if report.is_colour else {"norm": norm}
    axes.scatter(*report.xy[subsample].T, size, values, marker="s", linewidths=0, **scaling)  # type: ignore[misc, arg-type]
    return _encode_data_uri(figure), after


def _draw_error_map(report: Report, error: Array) -> str:
    plane = np.sqrt(np.mean(error[..., :3] ** 2, axis=2)) if report.is_colour else error[..., 0]
    figure, axes = _create_map(report)
    max_error = np.quantile(np.nan_to_num(plane), 0.995) or None
    artist = axes.imshow(
        plane,
        "magma",
        vmin=0,
        vmax=max_error,
        extent=report.grid.extent,
        aspect="auto",
        origin="upper",
    )
    _add_colour_bar(figure, artist, "error" if report.is_colour else f"error of {report.labels[2]}")
    return _encode_data_uri(figure)


def _create_map(report: Report) -> tuple[Figure, Axes]:
    height = _MAP_WIDTH_INCHES * compute_figure_aspect(report.grid, report.pixel_aspect_ratio)
    figure = Figure((_MAP_WIDTH_INCHES + 2.3, height + 0.8))
    axes = figure.add_axes(
        (
            1 / (_MAP_WIDTH_INCHES + 2.3),
            0.6 / (height + 0.8),
            _MAP_WIDTH_INCHES / (_MAP_WIDTH_INCHES + 2.3),
            height / (height + 0.8),
        )
    )
    left, right, bottom, top = report.grid.extent
    axes.set(xlim=(left, right), ylim=(bottom, top), autoscale_on=False, facecolor="0.85")
    axes.set_xlabel(report.labels[0], parse_math=False)
    axes.set_ylabel(report.labels[1], parse_math=False)
    return figure, axes


def _add_colour_bar(figure: Figure, artist: object, label: str) -> None:
    bar_axes = figure.axes[0].inset_axes((1.02, 0, 0.03, 1))
    figure.colorbar(artist, bar_axes).set_label(label, parse_math=False)  # type: ignore[arg-type]


def _encode_data_uri(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=150)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def _format_table(rows: Sequence[Sequence[object]]) -> str:
    lines = (
        "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in row) + "</tr>"
        for tag, row in zip(["th", *["td"] * len(rows)], rows, strict=False)
    )
    return "\n".join(["<table>", *lines, "</table>"])
