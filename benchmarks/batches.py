"""Time a batch of small images beside a loop over them.

Usage: python benchmarks/batches.py [IMAGE_COUNT]

Prints the least wall-clock and CPU times of three alternating runs, for 64 x 64 images with 20%
of their pixels known. Run it on an idle machine, without OMP_NUM_THREADS.
"""

import sys
import time
from importlib.resources import files

import numpy as np
from printing import print_table

import unscatter
from unscatter.io.images import read_image

SIZE = 64
RUN_COUNT = 3


def make_cases(count):
    """Return, by name, a function of an index or a slice and of `batch_axis`."""
    rng = np.random.default_rng(0)
    photograph = read_image(files("unscatter.evaluation") / "data/astronaut.webp").pixels
    corners = rng.integers(0, min(photograph.shape[:2]) - SIZE, (count, 2))
    images = np.stack([photograph[y : y + SIZE, x : x + SIZE] for y, x in corners]).astype(float)
    known = rng.random(images.shape[:3]) < 0.2
    xy = rng.integers(0, SIZE, (count, SIZE**2 // 5, 2))
    values = images[np.arange(count)[:, None], xy[..., 1], xy[..., 0]]
    return {
        "fill": lambda key, axis: unscatter.fill(images[key], known=known[key], batch_axis=axis),
        "upscale x2": lambda key, axis: unscatter.upscale(images[key], 2, batch_axis=axis),
        "reconstruct": lambda key, _: unscatter.reconstruct(xy[key], values[key], (SIZE, SIZE)),
    }


def compare_with_loop(call, count):
    """Return both wall-clock times, their ratio, both CPU times and the largest difference."""
    runs = (
        lambda: np.stack([call(index, None) for index in range(count)]),
        lambda: call(slice(None), 0),
    )
    expected, actual = (run() for run in runs)
    times = [[measure_milliseconds(run) for run in runs] for _ in range(RUN_COUNT)]
    wall, cpu = np.min(times, axis=0).T / count
    return *wall, wall[0] / wall[1], *cpu, np.abs(actual - expected).max()


def measure_milliseconds(run):
    wall, cpu = time.perf_counter(), time.process_time()
    run()
    return 1000 * (time.perf_counter() - wall), 1000 * (time.process_time() - cpu)


if __name__ == "__main__":
    image_count = int(sys.argv[1]) if sys.argv[1:] else 32
    print_table(
        ["Per image", "Loop, ms", "Batch, ms", "Speed-up", "Loop, CPU", "Batch, CPU", "Difference"],
        (
            (name, compare_with_loop(call, image_count))
            for name, call in make_cases(image_count).items()
        ),
    )
