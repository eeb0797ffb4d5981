"""Run the code in recipes.md, and draw each recipe's figure."""

import contextlib
import os
import re
import sys
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
from matplotlib.figure import Figure

DOCS_DIRECTORY = Path(__file__).resolve().parent


def extract_code(markdown):
    """Return the concatenated Python blocks of a page."""
    return "".join(re.findall(r"```python\n(.*?)```", markdown, re.DOTALL))


def load_recipes():
    """Return each recipe's code, with the shared preamble, by title."""
    preamble, *sections = (DOCS_DIRECTORY / "recipes.md").read_text().split("\n## ")
    return {section.partition("\n")[0]: extract_code(preamble + section) for section in sections}


def run_code(code):
    """Run `code` in an empty directory with `unscatter` on PATH, and return its namespace."""
    namespace = {}
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with (
        tempfile.TemporaryDirectory() as directory,
        contextlib.chdir(directory),
        mock.patch.dict(os.environ, PATH=path),
    ):
        exec(code, namespace)
    return namespace


def draw_figure(title, before, after):
    figure = Figure((6.1, 3))
    figure.subplots_adjust(0, 0, 1, 1, wspace=0.03)
    for axes, image in zip(figure.subplots(1, 2), (before, after), strict=True):
        pixels = np.nan_to_num(image).astype(np.uint8) if image.ndim == 3 else image
        axes.imshow(pixels, vmin=np.nanmin(after), vmax=np.nanmax(after), interpolation="nearest")
        axes.set_axis_off()
    figure.savefig(DOCS_DIRECTORY / "images" / f"{title.lower().replace(' ', '-')}.png", dpi=100)


if __name__ == "__main__":
    for title, code in load_recipes().items():
        namespace = run_code(code)
        draw_figure(title, namespace["before"], namespace["after"])
