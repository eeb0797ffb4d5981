from typing import Annotated

from typer import Option

from unscatter.cli.options import ImageFile


def compare(
    reference: ImageFile,
    image: ImageFile,
    metric: Annotated[
        list[str] | None,
        Option(help="psnr, ssim and fsim, unless given; or lpips, which downloads VGG16."),
    ] = None,
    data_range: Annotated[
        float | None,
        Option(help="By default an integer reference's full range, or a float one's own range."),
    ] = None,
    colour: Annotated[str, Option(help="Score all channels, luma or grey.")] = "all",
    border: Annotated[int, Option(min=0, help="Pixels to leave out on each side.")] = 0,
    window: Annotated[str, Option(help="SSIM's window: gaussian or uniform.")] = "gaussian",
) -> None:
    """Score an image against its reference."""
    from unscatter.cli.comparison import compare_files

    print(compare_files([reference, image], metric or (), data_range, colour, border, window))
