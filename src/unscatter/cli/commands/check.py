"""The options of `unscatter check`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from unscatter.cli import options

_TABLE_SUFFIXES = (".npy", ".asc")  # used by both images and tables


def check(
    samples: Annotated[Path, Argument(help="A table, as for reconstruct, or an image with gaps.")],
    size: options.Size = None,
    spacing: options.Spacing = None,
    extent: options.Extent = None,
    aspect: options.Aspect = None,
    x: options.XColumn = None,
    y: options.YColumn = None,
    values: options.ValueColumns = None,
    weights: options.WeightColumn = None,
    crs: options.Crs = None,
    nodata: options.Nodata = None,
    noise: options.Noise = None,
    outliers: options.Outliers = "keep",
    line_ids: options.LineColumn = None,
    dataset: options.Dataset = None,
    channels: options.Channels = "auto",
    method: Annotated[
        list[str] | None,
        Option(help="A method to score; repeatable. If omitted, default and the classical ones."),
    ] = None,
    seed: Annotated[int, Option(min=0, help="The random seed of the splits.")] = 0,
) -> None:
    """Cross-validate: print each method's error on held-out samples."""
    from unscatter.api.options import CleaningOptions, FitOptions, ModelOptions, reject_combination
    from unscatter.cli.images import check_image_file
    from unscatter.cli.input_image import InputImage
    from unscatter.cli.tables import InputTable, check_file
    from unscatter.core.grid_selection import GridOptions
    from unscatter.io.images import is_image_path
    from unscatter.io.tables import ColumnSelection

    fit_options = FitOptions(
        GridOptions(
            options.parse_size(size), spacing, extent, None, options.parse_number_or_name(aspect)
        ),
        ModelOptions.from_arguments("default", channels, options.parse_number_or_name(noise)),
        cleaning=CleaningOptions(outliers),
    )
    if is_image_path(samples) and samples.suffix.lower() not in _TABLE_SUFFIXES:
        table_options = size, spacing, extent, aspect, x, y, values, weights, crs, line_ids
        reject_combination("an image", {"a table's grid or column options": any(table_options)})
        image = InputImage(samples, dataset, nodata)
        print(check_image_file(image, fit_options, method or None, seed))
        return
    columns = ColumnSelection(x, y, values or (), weights, dataset, nodata, line_ids)
    source = InputTable(samples, columns, crs)
    print(check_file(source, fit_options, method or None, seed))
