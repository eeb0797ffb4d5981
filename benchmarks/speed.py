"""Time unscatter beside its peers, in one run: python benchmarks/speed.py [PART...]

A PART is one of the `time_*` or `measure_*` functions at the end of this file.
"""

import resource
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.resources import files
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from printing import print_table, select_parts
from scipy.interpolate import griddata

import unscatter
from unscatter.evaluation.protocols import draw_known_mask, draw_off_grid_samples

PHOTOGRAPH = np.array(Image.open(files("unscatter.evaluation") / "data/astronaut.webp"))
EXECUTABLE = Path(sys.executable).with_name("unscatter")
SCIPY_SCRIPT = """
import sys, numpy as np, pandas as pd
from scipy.interpolate import griddata
table, size = pd.read_csv(sys.argv[1]).to_numpy(), int(sys.argv[2])
np.save(sys.argv[3], griddata(table[:, :2], table[:, 2:], tuple(np.mgrid[:size, :size][::-1])))
"""
run_command = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL)


def make_image(size):
    """Return the photograph, mirrored or cropped to `size` x `size`."""
    padding = [(0, max(size - len(PHOTOGRAPH), 0))] * 2 + [(0, 0)]
    return np.pad(PHOTOGRAPH, padding, "symmetric")[:size, :size]


def time_call(function):
    """Return the shortest time of the calls that start within 4 s, up to 20 calls."""
    times = []
    while sum(times) < 4 and len(times) < 20:
        start_time = time.perf_counter()
        function()
        times.append(time.perf_counter() - start_time)
    return min(times)


def time_griddata(xy, values, size):
    return time_call(partial(griddata, xy, values, tuple(np.mgrid[:size, :size][::-1])))


def print_comparison(peer_name, rows):
    """Print (job name, our seconds, the peer's seconds) rows."""
    cells = ((name, [f"{t:.3g}" for t in (ours, peer, peer / ours)]) for name, ours, peer in rows)
    print_table(["Job", "Ours (s)", f"{peer_name} (s)", "Peer / ours"], cells)


def make_sample_table(size):
    samples = np.column_stack(draw_off_grid_samples(make_image(size), 0.2))
    return pd.DataFrame(samples, columns=list("xyrgb"))


def run_in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        return pool.submit(function, *arguments).result()


def get_peak_gigabytes(who):
    return resource.getrusage(who).ru_maxrss * 1024 / 1e9


def measure_call(size, channel_count):
    """Return the seconds and the process's peak GB, with one sample in ten pixels."""
    xy = np.random.default_rng(0).uniform(0, size - 1, (size**2 // 10, 2))
    values = PHOTOGRAPH[*(xy.T.astype(int) % 512), :channel_count] / 255
    seconds = time_call(partial(unscatter.reconstruct, xy, values, (size, size)))
    return seconds, get_peak_gigabytes(resource.RUSAGE_SELF)


def measure_command(arguments):
    start_time = time.perf_counter()
    run_command([EXECUTABLE, *arguments])
    return time.perf_counter() - start_time, get_peak_gigabytes(resource.RUSAGE_CHILDREN)


def time_scattered():
    def time_job(size, ratio, channel_count):
        xy, values = draw_off_grid_samples(make_image(size)[..., :channel_count], ratio)
        ours = time_call(partial(unscatter.reconstruct, xy, values, (size, size)))
        name = f"{size} x {size}, ratio {ratio}, {channel_count} channel(s)"
        return name, ours, time_griddata(xy, values, size)

    jobs = [(128, 0.2, 3), (710, 0.2, 3), (710, 0.2, 1), (1024, 0.2, 3), (1024, 0.2, 1)]
    jobs += [(2300, 0.2, 3), (4000, 0.2, 1), (710, 0.7, 1), (1024, 0.8, 3)]
    print_comparison("Linear `griddata`", (time_job(*job) for job in jobs))


def time_gmt():
    """Needs GMT's `gmt` on the PATH. Its times include start-up and binary file access."""
    if not shutil.which("gmt"):
        return
    from netCDF4 import Dataset

    size = 840
    target = make_image(size)[..., 1] / 255
    xy, values = draw_off_grid_samples(make_image(size)[..., 1:2], 0.2)

    def make_row(name, seconds, image):
        # triangulate leaves NaN outside the hull.
        return name, [
            seconds,
            unscatter.metrics.psnr(target[8:-8, 8:-8], image[8:-8, 8:-8], data_range=1),
        ]

    extent = -0.5, size - 0.5, size - 0.5, -0.5
    reconstruct = partial(unscatter.reconstruct, xy, values[:, 0], (size, size), extent=extent)
    rows = [make_row("unscatter", time_call(reconstruct), reconstruct())]
    with tempfile.TemporaryDirectory() as directory:
        np.column_stack([xy, values]).astype(float).tofile(Path(directory, "samples.bin"))
        options = [
            "samples.bin",
            "-bi3d",
            f"-R0/{size - 1}/0/{size - 1}",
            "-I1",
            "-Ggrid.nc",
            "-Vq",
        ]
        for module in ("triangulate", "surface"):
            seconds = time_call(partial(run_command, ["gmt", module, *options], cwd=directory))
            with Dataset(Path(directory, "grid.nc")) as grid:
                rows.append(make_row(f"GMT `{module}`", seconds, grid["z"][:].filled(0)))
    print_table([f"{size} x {size}, ratio 0.2, one channel", "s", "PSNR"], rows)


def time_gridded():
    from skimage.restoration import inpaint_biharmonic

    def time_fill(name, image, missing, channel_axis=None):
        ours = time_call(partial(unscatter.fill, image, missing=missing))
        peer = time_call(partial(inpaint_biharmonic, image, missing, channel_axis=channel_axis))
        return f"`fill`, {name}", ours, peer

    frame = make_image(4000)[..., 1].astype(np.uint16) * 200
    is_dead = np.random.default_rng(0).random(frame.shape) < 2e-5
    rows = [time_fill(f"{is_dead.sum()} dead pixels in 16 Mpx", frame, is_dead)]
    for size in (256, 1024):
        name, missing = f"{size} x {size}, 80% missing", ~draw_known_mask((size, size), 0.2)
        rows.append(time_fill(name, make_image(size), missing, 2))
    print_comparison("Biharmonic", rows)

    resize = partial(Image.fromarray(PHOTOGRAPH).resize, (1024, 1024), Image.Resampling.BICUBIC)
    upscale = partial(unscatter.upscale, PHOTOGRAPH, 2)
    rows = (
        (f"`upscale`, `{method}`", time_call(partial(upscale, method=method)), time_call(resize))
        for method in ("default", "bicubic")
    )
    print_comparison("Pillow", rows)


def time_other_methods():
    xy, values = draw_off_grid_samples(make_image(1024), 0.2)
    peer = time_griddata(xy, values, 1024)
    fit = partial(unscatter.fit, xy, values, (1024, 1024))
    jobs = {
        "`isp2hrnet`": lambda: fit(method="isp2hrnet").render(),
        "`best`": lambda: fit(method="best").render(),
        "`default` with `Field.error`": lambda: fit().error(),
    }
    print_comparison("Linear `griddata`", ((n, time_call(job), peer) for n, job in jobs.items()))


def time_metrics():
    from skimage.metrics import peak_signal_noise_ratio, structural_similarity

    def generate_rows(size):
        images = make_image(size), np.roll(make_image(size), 1, axis=0)
        ssim = partial(structural_similarity, channel_axis=2)
        gaussian = partial(ssim, gaussian_weights=True, use_sample_covariance=False)
        jobs = {
            "PSNR": (unscatter.metrics.psnr, peak_signal_noise_ratio),
            "SSIM": (unscatter.metrics.ssim, gaussian),
            "SSIM, uniform window": (partial(unscatter.metrics.ssim, window="uniform"), ssim),
        }
        for name, functions in jobs.items():
            yield f"{name}, {size} x {size}", *(time_call(partial(f, *images)) for f in functions)

    print_comparison("scikit-image", [*generate_rows(128), *generate_rows(2000)])


def time_channels():
    rng = np.random.default_rng(0)

    def time_job(name, image):
        xy, values = draw_off_grid_samples(image, 0.2)
        one_channel, all_channels = (
            time_call(partial(unscatter.reconstruct, xy, table, image.shape[:2]))
            for table in (np.ascontiguousarray(values[:, :1]), values)
        )
        cells = [one_channel, all_channels, f"{all_channels / one_channel:.0f}"]
        return f"{name}, {len(image)} x {len(image)}", cells

    def draw_crops(size, count):
        origins = rng.integers(512 - size, size=(count, 2))
        return np.dstack([PHOTOGRAPH[y : y + size, x : x + size, 1] for y, x in origins])

    def generate_rows():
        for size in (96, 300):
            yield time_job("200 unrelated channels", draw_crops(size, 200))
            spectra = rng.dirichlet(np.ones(5), 1000).T
            yield time_job("1000 mixtures of 5 images", draw_crops(size, 5) @ spectra * 0.7 + 40)

    print_table(["Job", "One channel (s)", "All (s)", "All / one"], generate_rows())


def time_commands():
    def time_job(size):
        with tempfile.TemporaryDirectory() as directory:
            table, output = Path(directory, "samples.csv"), Path(directory, "image.npy")
            make_sample_table(size).to_csv(table, index=False)
            ours = [EXECUTABLE, "reconstruct", table, "-o", output, "--size", f"{size}x{size}"]
            peer = [sys.executable, "-c", SCIPY_SCRIPT, table, str(size), output]
            times = [time_call(partial(run_command, arguments)) for arguments in (ours, peer)]
        return f"`unscatter reconstruct`, CSV to {size} x {size}", *times

    print_comparison("A `griddata` script", map(time_job, (128, 1024)))
    commands = {
        "`import unscatter`": [sys.executable, "-c", "import unscatter"],
        "`unscatter --help`": [EXECUTABLE, "--help"],
    }
    rows = ((name, [time_call(partial(run_command, each))]) for name, each in commands.items())
    print_table(["Start-up", "s"], rows)


def measure_memory():
    def measure_job(size):
        seconds, gigabytes = run_in_new_process(measure_call, size, 3)
        name = f"{size**2 // 10:,} colour samples to {size**2 / 1e6:.0f} Mpx"
        return name, [seconds / size**2 * 1e6, gigabytes]

    print_table(["Job", "s / Mpx", "Peak memory (GB)"], map(measure_job, (2237, 7072)))


def measure_dask():
    def generate_rows(directory):
        parquet, frame = directory / "samples.parquet", directory / "frame.npy"
        make_sample_table(2300).to_parquet(parquet, row_group_size=200_000)
        pixels = np.lib.format.open_memmap(frame, "w+", np.uint16, (20480, 20480))
        grey = PHOTOGRAPH[..., 1].astype(np.uint16) * 200 + 1
        pixels.reshape(40, 512, -1)[:] = np.tile(grey, 40)
        pixels[*np.random.default_rng(0).integers(20480, size=(2, 2000))] = 0
        reconstruct = f"reconstruct {parquet} --size 2300x2300 -o {directory}/image"
        fill = f"fill {frame} --nodata 0 -o {directory}/filled.zarr"
        jobs = {
            "Parquet to 2300 x 2300, in memory": f"{reconstruct}.tif",
            "The same to Zarr": f"{reconstruct}.zarr",
            "2,000 dead pixels in 419 Mpx, to Zarr": fill,
        }
        for name, command in jobs.items():
            yield name, run_in_new_process(measure_command, command.split())

    with tempfile.TemporaryDirectory() as directory:
        print_table(["Command", "s", "Peak memory (GB)"], generate_rows(Path(directory)))


if __name__ == "__main__":
    # Start the fork server while this process is small, since a child inherits its peak memory.
    run_in_new_process(abs, 0)
    unscatter.reconstruct(*draw_off_grid_samples(make_image(32), 0.2))  # excludes imports
    parts = [time_scattered, time_gmt, time_gridded, time_other_methods, time_channels]
    for part in select_parts([*parts, time_commands, time_metrics, measure_memory, measure_dask]):
        part()
