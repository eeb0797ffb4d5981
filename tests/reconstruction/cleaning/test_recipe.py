import runpy
from pathlib import Path

import numpy as np
import pytest

DOCS_DIRECTORY = Path(__file__).parents[3] / "docs"


@pytest.fixture(scope="module")
def namespace():
    recipes = runpy.run_path(str(DOCS_DIRECTORY / "draw_recipes.py"))
    page = (DOCS_DIRECTORY / "outliers-and-levelling.md").read_text()
    return recipes["run_code"](recipes["extract_code"](page))


def test_image_is_close_to_target(namespace):
    assert np.std(namespace["after"] - namespace["target"]) < 0.1


def test_field_is_close_to_target(namespace):
    values = namespace["field"].at(namespace["xy"])
    assert np.std(values - namespace["target"].ravel()) < 0.15


def test_outlier_mask_equals_spikes(namespace):
    expected = namespace["before"] - namespace["target"] > 5
    np.testing.assert_array_equal(namespace["field"].outlier_mask, expected.ravel())
