import numpy as np
import pytest


@pytest.fixture(autouse=True)
def write_samples(tmp_path, rng):
    xy = rng.uniform(0, 30, (200, 2))
    values = np.where(np.arange(200) < 3, -9999, np.sin(xy[:, 0] / 5))
    np.savetxt(tmp_path / "samples.xyz", np.column_stack([xy, values]))


def test_each_default_method_is_listed(run_cli):
    first_words = [line.split()[0] for line in run_cli("check samples.xyz").splitlines() if line]
    assert {"default", "nearest", "linear", "cubic", "thin-plate"} <= set(first_words)


def test_sentinels_are_reported(run_cli):
    assert "treated -9999 as missing" in run_cli("check samples.xyz --method nearest")


def test_upscaler_is_rejected(run_failing_cli):
    assert "bicubic" in run_failing_cli("check samples.xyz --method bicubic")
