import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import unscatter
from unscatter.reconstruction import learned
from unscatter.reconstruction.execution import ExecutionConfig, use_execution_config


def test_tile_size_does_not_change_result(full_rgb_image, rng):
    image = full_rgb_image[300:340, :300] / 255
    known = rng.random(image.shape[:2]) < 0.3
    expected = unscatter.fill(image, known=known)
    with use_execution_config(ExecutionConfig(tile_size=96)):
        assert_allclose(unscatter.fill(image, known=known), expected, atol=0.5 / 255)


def test_error_map_does_not_predict_unused_image(rng, monkeypatch):
    calls, execute_plan = [], learned.execute_plan

    def record_call(plan, samples, *, with_errors=False):
        calls.append(with_errors)
        return execute_plan(plan, samples, with_errors=with_errors)

    monkeypatch.setattr(learned, "execute_plan", record_call)
    unscatter.fill_error(rng.random((16, 16)), known=rng.random((16, 16)) < 0.5)
    assert set(calls) == {True}


@pytest.mark.parametrize("method", ["default", "linear", "cubic", "thin-plate"])
@pytest.mark.parametrize("region", ["hull", [[0, 0], [1, 0], [0, 1]], np.eye(12, dtype=bool)])
def test_surface_survives_pickling(method, region, rng):
    xy, values = rng.random((40, 2)), rng.random(40)
    field = unscatter.fit(xy, values, (12, 12), region=region, max_distance=0.2, method=method)
    expected = field.at(xy)
    assert_array_equal(pickle.loads(pickle.dumps(field)).at(xy), expected)
