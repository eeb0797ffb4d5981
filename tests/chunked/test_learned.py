"""Dask equals memory for the stages that depend on samples in other tiles and partitions."""

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose

import unscatter
from unscatter.reconstruction.execution import ExecutionConfig, use_execution_config


@pytest.fixture(autouse=True)
def use_small_tiles():
    config = ExecutionConfig(tile_size=96, subsample_size=1500, block_size=128)
    with use_execution_config(config), dask.config.set(scheduler="synchronous"):
        yield


def assert_dask_equals_memory(xy, values, shape):
    chunked = unscatter.reconstruct(da.from_array(xy, 500), da.from_array(values, 500), shape)
    assert_allclose(chunked.compute(), unscatter.reconstruct(xy, values, shape), atol=1e-4)


def test_sparse_noisy_samples(rng):
    xy = rng.uniform(0, (500, 100), (600, 2))
    assert_dask_equals_memory(xy, np.sin(xy[:, 0] / 50) + rng.normal(0, 0.2, 600), (100, 500))


def test_periodic_image(rng):
    xy = rng.uniform(0, (149, 63), (1400, 2))
    values = np.sin(xy @ [0.9, 0.5]) + np.sin(xy @ [-0.6, 1.1]) + rng.normal(0, 0.3, 1400)
    assert_dask_equals_memory(xy, values, (64, 150))


def test_step_beside_open_gap(rng):
    xy = rng.uniform(0, (149, 39), (2500, 2))
    xy = xy[xy[:, 0] + xy[:, 1] < 150]
    assert_dask_equals_memory(xy, (xy[:, 0] - xy[:, 1] > 60) * 1.0, (40, 150))
