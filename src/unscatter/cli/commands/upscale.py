from typing import Annotated

from typer import Option

from unscatter.cli import options
from unscatter.methods import SHIPPED_UPSCALERS, UPSCALERS


def upscale(
    image: options.ImageFile,
    output: options.ImageOutput,
    scale: Annotated[float, Option(help="The factor to enlarge by; need not be whole.")],
    nodata: options.Nodata = None,
    guide: options.Guide = None,
    noise: options.Noise = None,
    outliers: options.Outliers = "keep",
    line_axis: options.LineAxis = None,
    limits: options.Limits = None,
    wrap: options.Wrap = False,
    categorical: options.Categorical = None,
    strip: options.Strip = False,
    dataset: options.Dataset = None,
    channels: options.Channels = "auto",
    method: Annotated[
        str,
        Option(help=f"{', '.join([*UPSCALERS, *SHIPPED_UPSCALERS])}, or any of fill's methods."),
    ] = "default",
    steps: options.Steps = None,
    seed: options.Seed = None,
    error: options.ErrorOutput = None,
    report: options.ReportOutput = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Enlarge an image. Missing pixels stay missing."""
    from unscatter.api.options import CleaningOptions, ImageOptions, ModelOptions
    from unscatter.cli.images import upscale_file
    from unscatter.cli.input_image import InputImage
    from unscatter.cli.outputs import OutputPaths
    from unscatter.core.masks import OutputOptions

    settings = ImageOptions(
        scale,
        ModelOptions.from_arguments(
            options.choose_method(method, steps, seed),
            channels,
            options.parse_number_or_name(noise),
        ),
        output=OutputOptions.from_arguments(limits=limits),
        wrap=wrap,
        cleaning=CleaningOptions(outliers, line_axis=line_axis),
    )
    source = InputImage(image, dataset, nodata, strip, categorical, guide)
    outputs = OutputPaths(output, error, report)
    print(upscale_file(source, outputs, settings, scheduler))
