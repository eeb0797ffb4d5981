"""The `demo` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

from unscatter.core.files import check_output_path


def demo(
    output: Annotated[Path, Option("--output", "-o", help="The output image.")] = Path("demo.png"),
) -> None:
    """Reconstruct a photograph from 20% of its pixels, and compare with SciPy."""
    from unscatter.evaluation.demo import write_demo

    check_output_path(output)
    print(*write_demo(output), f"Wrote {output}", sep="\n")
