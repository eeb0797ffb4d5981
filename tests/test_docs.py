import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
examples = SimpleNamespace(**runpy.run_path(str(ROOT / "docs/draw_recipes.py")))
RECIPES = examples.load_recipes()


@pytest.mark.parametrize("title", RECIPES)
def test_recipe_result_is_close_to_target(title):
    namespace = examples.run_code(RECIPES[title])
    target, result = namespace["target"].astype(float), namespace["after"]
    assert np.isfinite(result).mean() > 0.6
    assert np.sqrt(np.nanmean((result - target) ** 2)) < 0.04 * np.ptp(target)


@pytest.mark.parametrize(
    ("page", "name", "shape"),
    [
        ("README.md", "image", (200, 300)),
        ("docs/uncertainty.md", "sigma", (60, 60)),
        ("docs/large-data.md", "image", (101, 101)),
        ("docs/notebooks.md", "elevation", (96, 128)),
        ("docs/metrics.md", "image", (64, 64, 3)),
    ],
)
def test_page_example_defines_expected_array(page, name, shape):
    namespace = examples.run_code(examples.extract_code((ROOT / page).read_text()))
    assert namespace[name].shape == shape


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_relative_link_targets_exist(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
