"""The `benchmark` command."""

from typing import Annotated

from typer import Option

from unscatter.cli.options import Directories


def benchmark(
    directories: Directories,
    method: Annotated[
        list[str] | None, Option(help="A method name or model path. Repeatable.")
    ] = None,
    experiment: Annotated[
        list[str] | None,
        Option(
            help="missing, missing+upscale, off-grid (these three by default), off-grid-black, "
            "upscale, or survey (every upscaler by all four metrics). Repeatable."
        ),
    ] = None,
    setting: Annotated[
        list[float] | None, Option(help="Run only this ratio or scale. Repeatable.")
    ] = None,
) -> None:
    """Run the ISP2HRNet paper's experiments, and compare with its published scores."""
    from unscatter.evaluation.benchmark import run_benchmark

    for line in run_benchmark(directories, method or (), experiment or (), setting or ()):
        print(line, flush=True)
