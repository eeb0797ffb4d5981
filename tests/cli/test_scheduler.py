"""The commands on a Dask scheduler."""

import logging
import os
import signal
import threading
import time
from pathlib import Path

import dask
import numpy as np
import pandas as pd
import pytest
import rasterio
import tifffile
import zarr
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

from unscatter.reconstruction.execution import ExecutionConfig, use_execution_config

pytestmark = pytest.mark.usefixtures("use_float32")


@pytest.fixture(autouse=True)
def use_small_tiles():
    config = ExecutionConfig(tile_size=128, subsample_size=1500)
    with use_execution_config(config), dask.config.set(scheduler="synchronous"):
        yield


@pytest.fixture(scope="module")
def table(full_rgb_image):
    """Colour samples around a hole that is wider than a tile."""
    xy = np.random.default_rng(0).uniform(0, (399, 59), (7000, 2))
    xy = xy[np.abs(xy[:, 0] - 200) > 80]
    columns, rows = np.rint(xy).astype(int).T
    return xy * 30 + [5e5, 4e6], full_rgb_image[rows + 100, columns] / 255


def write_parquet(table):
    Path("parts").mkdir()
    frame = pd.DataFrame(np.column_stack(table)[:, :3], columns=["easting", "northing", "depth"])
    frame.to_parquet("all.parquet")
    for index in range(3):
        frame[index::3].to_parquet(f"parts/{index}.parquet")


def test_chunked_reconstruction_equals_in_memory_geotiff(run_cli, table):
    write_parquet(table)
    options = "--spacing 30 --crs EPSG:32633"
    run_cli(f"reconstruct all.parquet -o memory.tif {options}")
    run_cli(f"reconstruct parts -o chunked.tif {options}")
    with rasterio.open("chunked.tif") as actual, rasterio.open("memory.tif") as expected:
        assert_allclose(actual.read(), expected.read(), atol=1e-4)
        assert (actual.transform, actual.crs) == (expected.transform, expected.crs)
        assert actual.block_shapes == [(1024, 1024)]
    assert not list(Path().glob(".unscatter*"))


@pytest.mark.parametrize("suffix", ["npy", "tif"])
def test_chunked_fill_equals_in_memory_fill(run_cli, rgb_image, suffix):
    image = rgb_image[:30, :40] / 255
    np.save("input.npy", image)
    tifffile.imwrite("input.tif", np.moveaxis(image, 2, 0), photometric="minisblack")
    np.save("mask.npy", np.indices(image.shape[:2]).sum(axis=0) % 3 == 0)
    run_cli(f"fill input.{suffix} -o chunked.tif --missing mask.npy --scheduler local")
    run_cli(f"fill input.{suffix} -o memory.tif --missing mask.npy")
    assert_allclose(tifffile.imread("chunked.tif"), tifffile.imread("memory.tif"), atol=1e-4)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fill input.npy -o existing.zarr --nodata 0", "existing.zarr is a"),
        ("fill input.npy -o output.png --nodata 0", ".zarr or .tif"),
        ("reconstruct input.npy -o output.zarr --size 9x9", "Parquet"),
    ],
)
def test_unsupported_path_is_rejected(run_failing_cli, command, message):
    np.save("input.npy", np.ones((4, 4)))
    Path("existing.zarr").mkdir()
    assert message in run_failing_cli(f"{command} --scheduler local")


def test_large_zarr_job_implies_local_scheduler(run_failing_cli):
    zarr.create_array("input.zarr", shape=(5000, 5000), dtype="f4")
    assert "'linear'" in run_failing_cli("fill input.zarr -o output.tif --method linear")


def test_cluster_recovers_from_killed_worker(run_cli, table):
    write_parquet(table)
    run_cli("reconstruct all.parquet -o memory.npy --spacing 30")
    options = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with (
        dask.config.set({"scheduler": None, "distributed.comm.timeouts.connect": "3s"}),
        LocalCluster(n_workers=2, silence_logs=logging.CRITICAL, **options) as cluster,
        Client(cluster, set_as_default=False) as monitor,
    ):
        pids, killed = monitor.run(os.getpid), []

        def kill_busy_worker():
            deadline = time.monotonic() + 100
            while not killed and time.monotonic() < deadline:
                time.sleep(0.01)
                for address, keys in monitor.processing().items():
                    if not killed and any("predict_tile" in str(key) for key in keys):
                        os.kill(pids[address], signal.SIGKILL)
                        killed.append(address)

        killer = threading.Thread(target=kill_busy_worker)
        killer.start()
        run_cli(
            f"reconstruct parts -o large.zarr --spacing 30 --scheduler {cluster.scheduler_address}"
        )
        killer.join()
    assert killed
    assert_allclose(zarr.open_array("large.zarr/values")[:], np.load("memory.npy"), atol=1e-4)
