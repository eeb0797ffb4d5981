from pathlib import Path
from typing import Annotated

from typer import Option

from unscatter.cli import options


def fill(
    image: options.ImageFile,
    output: options.ImageOutput,
    missing: Annotated[
        Path | None, Option(metavar="MASK", help="An image that is not 0 where pixels are missing.")
    ] = None,
    known: Annotated[
        Path | None, Option(metavar="MASK", help="An image that is not 0 where pixels are known.")
    ] = None,
    bad_pixels: Annotated[
        Path | None, Option(metavar="TABLE", help="Missing pixels' x and y, counted from 0.")
    ] = None,
    nodata: options.Nodata = None,
    scale: Annotated[float, Option(help="Enlarge by this factor as well.")] = 1,
    guide: options.Guide = None,
    noise: options.Noise = None,
    outliers: options.Outliers = "keep",
    line_axis: options.LineAxis = None,
    time_axis: Annotated[
        int | None,
        Option(help="Share known pixels along this axis of a stack; 0 for its pages or bands."),
    ] = None,
    batch_axis: Annotated[
        int | None, Option(help="Fill the images along this axis of a stack independently.")
    ] = None,
    max_distance: Annotated[
        float | None, Option(help="Fill only within this many pixels of a known one.")
    ] = None,
    region: Annotated[
        str | None,
        Option(help="Fill only here: hull, enclosed, a mask image or a polygon's table."),
    ] = None,
    limits: options.Limits = None,
    wrap: options.Wrap = False,
    categorical: options.Categorical = None,
    strip: options.Strip = False,
    dataset: options.Dataset = None,
    channels: options.Channels = "auto",
    method: options.Method = "default",
    steps: options.Steps = None,
    seed: options.Seed = None,
    error: options.ErrorOutput = None,
    report: options.ReportOutput = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Fill an image's missing pixels. NaN is always missing."""
    from unscatter.api.options import CleaningOptions, ImageOptions, ModelOptions, RegionOptions
    from unscatter.cli.images import MaskPaths, fill_file
    from unscatter.cli.input_image import InputImage
    from unscatter.cli.outputs import OutputPaths
    from unscatter.cli.stacks import StackAxis
    from unscatter.core.masks import OutputOptions

    settings = ImageOptions(
        scale,
        ModelOptions.from_arguments(
            options.choose_method(method, steps, seed),
            channels,
            options.parse_number_or_name(noise),
        ),
        RegionOptions(max_distance),
        OutputOptions.from_arguments(limits=limits),
        wrap,
        cleaning=CleaningOptions(outliers, line_axis=line_axis),
    )
    stack_axis = StackAxis.from_options(time_axis, batch_axis)
    source = InputImage(image, dataset, nodata, strip, categorical, guide, stack_axis)
    outputs = OutputPaths(output, error, report)
    masks = MaskPaths(missing, known, bad_pixels, region)
    print(fill_file(source, masks, outputs, settings, scheduler))
