"""The options of `unscatter sample`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from unscatter.cli.options import ImageFile


def sample(
    image: ImageFile,
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            help="The samples as CSV, TSV, XYZ or NPY; or their quality as a PNG, SVG or PDF.",
        ),
    ],
    ratio: Annotated[
        list[float] | None,
        Option(help="Samples per pixel, above 0 and up to 1. For a plot, repeat it."),
    ] = None,
    pattern: Annotated[
        list[str] | None,
        Option(
            help="pixels (the default), off-grid, rows, lines, spiral, lissajous or clusters. "
            "For a plot, repeat it."
        ),
    ] = None,
    seed: Annotated[int, Option(min=0, help="The pattern's random seed.")] = 0,
) -> None:
    """Sample a complete image, to simulate a sparse scan."""
    from unscatter.cli.sampling import sample_file

    print(sample_file(image, output, ratio or (), pattern or ["pixels"], seed))
