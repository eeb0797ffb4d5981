"""The options of `unscatter reconstruct`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from unscatter.cli import options


def reconstruct(
    samples: options.SamplesFile,
    output: options.ImageOutput,
    size: options.Size = None,
    spacing: options.Spacing = None,
    extent: options.Extent = None,
    y_axis: Annotated[
        Literal["up", "down"] | None,
        Option(help="By default up for maps and sky positions, and otherwise down."),
    ] = None,
    aspect: options.Aspect = None,
    x: options.XColumn = None,
    y: options.YColumn = None,
    values: options.ValueColumns = None,
    weights: options.WeightColumn = None,
    crs: options.Crs = None,
    nodata: options.Nodata = None,
    guide: options.Guide = None,
    noise: options.Noise = None,
    outliers: options.Outliers = "keep",
    line_ids: options.LineColumn = None,
    footprint: Annotated[float, Option(help="The width that each sample averages over.")] = 0,
    max_distance: Annotated[
        float | None, Option(help="Fill only within this distance of a sample, in x units.")
    ] = None,
    region: Annotated[
        str | None, Option(help="Fill only here: hull, a mask image or a polygon's table.")
    ] = None,
    limits: options.Limits = None,
    dataset: options.Dataset = None,
    channels: options.Channels = "auto",
    method: options.Method = "default",
    steps: options.Steps = None,
    seed: options.Seed = None,
    error: options.ErrorOutput = None,
    report: options.ReportOutput = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Reconstruct an image from scattered samples."""
    from unscatter.api.options import CleaningOptions, FitOptions, ModelOptions, RegionOptions
    from unscatter.cli.outputs import OutputPaths
    from unscatter.cli.tables import InputTable, reconstruct_file
    from unscatter.core.grid_selection import GridOptions
    from unscatter.core.masks import OutputOptions
    from unscatter.io.tables import ColumnSelection

    fit_options = FitOptions(
        GridOptions(
            options.parse_size(size), spacing, extent, y_axis, options.parse_number_or_name(aspect)
        ),
        ModelOptions.from_arguments(
            options.choose_method(method, steps, seed),
            channels,
            options.parse_number_or_name(noise),
            footprint,
        ),
        RegionOptions(max_distance),
        OutputOptions.from_arguments(limits=limits),
        cleaning=CleaningOptions(outliers),
    )
    columns = ColumnSelection(x, y, values or (), weights, dataset, nodata, line_ids)
    source = InputTable(samples, columns, crs, guide)
    print(
        reconstruct_file(source, region, OutputPaths(output, error, report), fit_options, scheduler)
    )


def expand_values_option(arguments: Sequence[str]) -> list[str]:
    """Rewrite `--values a b` as `--values a --values b`, the only form that Typer parses."""
    expanded: list[str] = []
    for argument in arguments:
        follows_value = expanded[-2:-1] == ["--values"]
        if follows_value and not argument.startswith("-") and not Path(argument).is_file():
            expanded.append("--values")
        expanded.append(argument)
    return expanded
