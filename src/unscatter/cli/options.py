"""The arguments that several commands share."""

import re
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from unscatter import methods
from unscatter.core.arrays import Shape

ImageFile = Annotated[
    Path, Argument(help="A PNG, JPEG, WebP, TIFF, NPY, FITS, NetCDF, Zarr or ESRI ASCII image.")
]
Directories = Annotated[list[Path], Argument(help="Directories of images.")]
ImageOutput = Annotated[
    Path, Option("--output", "-o", help="The image to write. TIFF and NPY hold any values.")
]
Method = Annotated[
    str,
    Option(
        help="default, best, isp2hrnet, kriging, nearest, linear, cubic, thin-plate, "
        "or a model's path."
    ),
]
Steps = Annotated[
    int | None, Option(min=0, help="The best method's budget; by default 280 for each megapixel.")
]
Seed = Annotated[int | None, Option(min=0, help="The best method's seed; by default 0.")]
ErrorOutput = Annotated[
    Path | None,
    Option(metavar="FILE", help="Also write each pixel's predicted standard deviation."),
]
ReportOutput = Annotated[
    Path | None,
    Option(metavar="FILE.html", help="Also write an HTML report on the result's accuracy."),
]
Scheduler = Annotated[
    str | None,
    Option(
        metavar="ADDRESS",
        help="Work on data larger than memory, on this Dask scheduler or with local; "
        "it writes .zarr or .tif.",
    ),
]
Channels = Annotated[str, Option(help="Whether channels share detail: auto, colour or separate.")]
Dataset = Annotated[
    str | None,
    Option(metavar="NAME", help="The sheet, FITS extension, TIFF series or variable to read."),
]
Nodata = Annotated[
    float | None, Option(help="The value that marks missing data; by default the file's own.")
]
Noise = Annotated[
    str | None,
    Option(metavar="SIGMA", help="Smooth away noise of this standard deviation, or auto."),
]
Guide = Annotated[
    Path | None,
    Option(metavar="FILE", help="An image of the same scene: georeferenced, or of equal extent."),
]
Outliers = Annotated[Literal["keep", "reject"], Option(help="Whether to ignore isolated spikes.")]
LineAxis = Annotated[
    int | None,
    Option(min=0, max=1, help="Remove the offset of each row (0) or of each column (1)."),
]
Limits = Annotated[
    tuple[float, float] | None,
    Option(metavar="LOW HIGH", help="Keep the result between these values; inf for no limit."),
]
Wrap = Annotated[bool, Option("--wrap", help="The image repeats beyond its edges.")]
Categorical = Annotated[
    bool | None,
    Option(
        help="Whether values are classes, which are never blended; by default as the file says."
    ),
]
Strip = Annotated[bool, Option("--strip", help="Leave the colour profile out of the output.")]

SamplesFile = Annotated[
    Path, Argument(help="A text, xlsx, Parquet, LAS, LAZ, NPY, NPZ or gxyzf table.")
]
Size = Annotated[str | None, Option(metavar="WxH", help="Width and height in pixels.")]
Spacing = Annotated[float | None, Option(help="Pixel size, in the samples' units.")]
Extent = Annotated[
    tuple[float, float, float, float] | None,
    Option(metavar="L R B T", help="The image's outer edges; the top row lies at T."),
]
Aspect = Annotated[
    str | None, Option(help="One y unit's length in x units, or geographic, or pixels.")
]
XColumn = Annotated[str | None, Option("--x", metavar="COL", help="The x column.")]
YColumn = Annotated[str | None, Option("--y", metavar="COL", help="The y column.")]
ValueColumns = Annotated[
    list[str] | None, Option(metavar="COL...", help="The value columns; by default the rest.")
]
WeightColumn = Annotated[
    str | None, Option(metavar="COL", help="A column of relative inverse variances.")
]
LineColumn = Annotated[
    str | None,
    Option(metavar="COL", help="Remove the offset of each line that this column labels."),
]
Crs = Annotated[
    str | None, Option("--crs", help="The positions' coordinate system, such as EPSG:32633.")
]


def choose_method(name: str, steps: int | None, seed: int | None) -> methods.Method:
    if steps is None and seed is None:
        return name
    if name != "best":
        raise ValueError(f"--steps and --seed are for --method best, not {name}; leave them out")
    return methods.Best(steps, seed or 0)


def parse_size(size: str | None) -> Shape | None:
    if size is None:
        return None
    match = re.fullmatch(r"0*([1-9]\d*) *[xX] *0*([1-9]\d*)", size)
    if not match:
        raise ValueError(f"--size is {size!r}, but must be a width and a height, such as 800x600")
    return int(match[2]), int(match[1])


def parse_number_or_name(text: str | None) -> float | str | None:
    try:
        return None if text is None else float(text)
    except ValueError:
        return text
