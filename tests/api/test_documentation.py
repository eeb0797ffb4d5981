import doctest
import inspect
import re
import runpy
import zipfile
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot

import unscatter

ROOT = Path(__file__).parents[2]
GENERATOR = runpy.run_path(str(ROOT / "docs/generate_api.py"))
CALLABLES = {
    name: value for name, value in GENERATOR["list_public_objects"]().items() if callable(value)
}
FUNCTIONS = {name: value for name, value in CALLABLES.items() if inspect.isfunction(value)}


@pytest.fixture
def face_model(tmp_path, monkeypatch):
    """Write the model file that the example of `upscale_face` names."""
    monkeypatch.chdir(tmp_path)
    with zipfile.ZipFile(ROOT / "tests/compatibility/data/release-0.1.0.zip") as archive:
        Path("faces.safetensors").write_bytes(archive.read("superfan.safetensors"))


def test_reference_is_current():
    expected = GENERATOR["generate_reference"]()
    assert (ROOT / "docs/api.md").read_text("utf-8") == expected, "run docs/generate_api.py"


def test_reference_defines_every_environment_variable():
    sources = "".join(path.read_text("utf-8") for path in (ROOT / "src").rglob("*.py"))
    assert set(re.findall(r"UNSCATTER_\w+", sources)) <= set(GENERATOR["ENVIRONMENT_VARIABLES"])


@pytest.mark.parametrize("name", [name for name in CALLABLES if not name.startswith("metrics.")])
def test_example_prints_what_it_shows(name, request):
    if name == "upscale_face":
        request.getfixturevalue("face_model")
    names = {"np": np, "unscatter": unscatter}
    test = doctest.DocTestParser().get_doctest(
        inspect.getdoc(CALLABLES[name]), names, name, None, 0
    )
    failure_count, example_count = doctest.DocTestRunner(verbose=False).run(test)
    pyplot.close("all")
    assert failure_count == 0 < example_count


@pytest.mark.parametrize("name", FUNCTIONS)
def test_docstring_lists_every_parameter_and_the_result(name):
    parts = GENERATOR["SECTION_HEADER"].split(inspect.getdoc(FUNCTIONS[name]))
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    headings = re.findall(r"^\w[\w, ]*", sections["Parameters"], re.MULTILINE)
    expected = set(inspect.signature(FUNCTIONS[name]).parameters) - {"self"}
    assert set(re.findall(r"\w+", " ".join(headings))) == expected
    assert "Returns" in sections


@pytest.mark.parametrize("name", [name for name in FUNCTIONS if not name.startswith("metrics.")])
def test_signature_does_not_expand_type_aliases(name):
    signature = inspect.signature(FUNCTIONS[name])
    assert len(str(signature)) < 50 * (len(signature.parameters) + 1)
