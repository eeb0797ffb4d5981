"""The shipped graphs match the torch networks, and run without torch."""

import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest
from numpy.testing import assert_allclose

import unscatter
from unscatter.methods import METHODS
from unscatter.models.onnx_backend import GRAPH_DIRECTORY, OnnxBackend, get_graph_path
from unscatter.torch_backend.runtime import TorchBackend

SHIPPED_NAMES = [name for name, spec in METHODS.items() if spec.model_path and name != "best"]


def run_script(source, working_directory):
    process = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(source)],
        cwd=working_directory,
        env=os.environ | {"OMP_NUM_THREADS": "2"},
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert process.returncode == 0, process.stderr
    return process


@pytest.mark.parametrize("name", SHIPPED_NAMES)
@pytest.mark.usefixtures("use_float32", "use_cpu")
def test_every_shipped_graph_matches_torch(name, rgb_image, rng, monkeypatch):
    checked_paths, run_onnx = set(), OnnxBackend.run

    def run_both(backend, function_name, *inputs):
        actual = run_onnx(backend, function_name, *inputs)
        expected = TorchBackend(backend.path).run(function_name, *inputs)
        assert_allclose(actual, expected, rtol=1e-3, atol=1e-4 * np.abs(expected).max())
        checked_paths.add(get_graph_path(backend.path, function_name))
        return actual

    monkeypatch.setattr(OnnxBackend, "run", run_both)
    image = rgb_image[:37, :45] / 255
    unscatter.upscale(image[:13, :18], 2.5, method=name)
    if METHODS[name].predicts_error:
        unscatter.fill(image[..., 0], known=rng.random((37, 45)) < 0.3, method=name)
        unscatter.upscale(np.zeros((3, 3)), 2, method=name)
        xy, weights = rng.uniform(0, 20, (300, 2)), rng.uniform(0.2, 3, 300)
        values = image[*xy.T.astype(int), 0]
        unscatter.fit(xy, values, (21, 35), noise=0.01, weights=weights, method=name).error()
    assert checked_paths == set(GRAPH_DIRECTORY.glob(f"{name}.*"))


def test_graphs_hold_no_weights():
    assert max(path.stat().st_size for path in GRAPH_DIRECTORY.iterdir()) < 300_000


@pytest.mark.usefixtures("use_cpu")
def test_shipped_models_run_without_torch(tmp_path):
    source = f"""
        import sys

        class TorchBlocker:
            def find_spec(self, name, path, target=None):
                if name == "torch":
                    raise ModuleNotFoundError(name, name=name)

        sys.meta_path.insert(0, TorchBlocker())

        import dask.array
        import numpy as np

        import unscatter
        from unscatter.cli.main import main

        xy = np.random.default_rng(0).random((300, 2))
        values = np.sin(9 * xy[:, 0])
        unscatter.fit(xy, values, (24, 24)).error()
        unscatter.check(xy, values)
        unscatter.upscale(dask.array.from_array(xy[:9] @ xy[:9].T), 2).compute()
        for name in {SHIPPED_NAMES}:
            unscatter.upscale(xy[:9] @ xy[:9].T, 2, method=name)
        np.save("in.npy", xy[:9] @ xy[:9].T)
        assert main("upscale in.npy -o out.npy --scale 2 --method best".split()) == 1
    """
    (line,) = run_script(source, tmp_path).stderr.splitlines()
    assert "torch extra" in line


@pytest.mark.skipif(sys.platform != "linux", reason="requires fork")
@pytest.mark.parametrize("method", ["'default'", "unscatter.Best(1)"])
def test_forked_child_completes_after_call_in_parent(method, tmp_path):
    """The parent's call starts thread pools, whose threads do not exist in a forked child."""
    source = f"""
        import os
        import signal

        import numpy as np

        import unscatter

        os.environ["UNSCATTER_DEVICE"] = "cpu"
        image = np.random.default_rng(0).random((32, 32))
        method = {method}
        expected = unscatter.upscale(image, 2, method=method)
        if os.fork():
            assert os.wait()[1] == 0
        else:
            signal.alarm(60)
            assert np.allclose(unscatter.upscale(image, 2, method=method), expected, atol=0.05)
    """
    run_script(source, tmp_path)
