import runpy
from pathlib import Path

import numpy as np
import pytest

DOCS_DIRECTORY = Path(__file__).parents[1] / "docs"


@pytest.mark.parametrize("index", range(2), ids=["guide", "time_axis"])
def test_recipe_reduces_error(index):
    helpers = runpy.run_path(str(DOCS_DIRECTORY / "draw_recipes.py"))
    preamble, *sections = (DOCS_DIRECTORY / "guides-and-time.md").read_text().split("\n## ")
    namespace = helpers["run_code"](helpers["extract_code"](preamble + sections[index]))
    target = namespace["target"]
    before, after = (
        (namespace[name] - target)[np.isfinite(target)] for name in ("before", "after")
    )
    assert np.linalg.norm(after) < 0.85 * np.linalg.norm(before)
