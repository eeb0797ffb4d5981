"""The `sample` command: samples of an image as a table, or a plot of several simulated scans."""

from collections.abc import Sequence
from pathlib import Path

from unscatter.cli.tables import format_grid_options
from unscatter.core.arrays import Array
from unscatter.core.files import check_output_path
from unscatter.core.grid import Grid
from unscatter.io.images import read_image
from unscatter.io.results import get_channel_names
from unscatter.io.tables import Table, check_table_path, write_table
from unscatter.sampling.patterns import sample_image

_PLOT_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".webp")
_DEFAULT_PLOT_RATIOS = (0.05, 0.1, 0.2, 0.4)


def sample_file(
    source: Path, output: Path, ratios: Sequence[float], patterns: Sequence[str], seed: int
) -> str:
    """Write a table or a plot, by the suffix of `output`, and return the message for the user."""
    check_output_path(output, [source])
    if output.suffix.lower() in _PLOT_SUFFIXES:
        pixels = read_image(source).to_physical_values()
        return _plot_scans(pixels, output, ratios or _DEFAULT_PLOT_RATIOS, patterns, seed)
    check_table_path(output)
    if len(ratios) != 1 or len(patterns) != 1:
        raise ValueError(
            "a table needs one --ratio and one --pattern; to compare several, write a .png plot"
        )
    raster = read_image(source)
    xy, values = sample_image(raster.to_physical_values(), ratios[0], patterns[0], seed)
    write_table(output, Table(xy, values, "x", "y", get_channel_names(raster)))
    grid_options = format_grid_options(Grid.from_shape(raster.pixels.shape[:2]))
    return f"Wrote {output}: {len(xy):,} samples\nThe image's grid, for reconstruct: {grid_options}"


def _plot_scans(
    pixels: Array, output: Path, ratios: Sequence[float], patterns: Sequence[str], seed: int
) -> str:
    from unscatter.evaluation import scan_planning  # imports Matplotlib

    results = scan_planning.simulate_scans(pixels, ratios, patterns, seed)
    scan_planning.plot_scan_results(output, results)
    return "\n".join([*scan_planning.format_scan_results(results), f"Wrote {output}"])
