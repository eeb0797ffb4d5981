"""Outlier rejection and line levelling: python benchmarks/cleaning.py DIRECTORY [PART...]

DIRECTORY holds the test images. The part `timing` generates its own data.
"""

import sys
import time
from pathlib import Path

import numpy as np
from other_data import crop_centre, load_images
from printing import print_table, select_parts
from scipy import ndimage
from scipy.spatial import KDTree

import unscatter
from unscatter.reconstruction.cleaning.line_levelling import estimate_line_offsets
from unscatter.reconstruction.cleaning.outliers import find_image_outliers, find_outliers
from unscatter.reconstruction.cleaning.row_levelling import estimate_row_offsets
from unscatter.training.synthetic import generate_terrain

SIZE = 256
SAMPLING_RATIO = 0.2
SPIKE_FRACTION = 0.005
REPEAT_COUNT = 4


def load_planes():
    return [crop_centre(image.mean(axis=2), SIZE) for image in load_images(Path(sys.argv[1]))]


def apply_hampel_filter(xy, values):
    """Mark values that are 5 robust deviations from the median of their 12 neighbours."""
    neighbours = values[KDTree(xy).query(xy, 13)[1][:, 1:]]
    medians = np.median(neighbours, axis=1)
    deviations = 1.4826 * np.median(np.abs(neighbours - medians[:, None]), axis=1)
    return np.abs(values - medians) > 5 * deviations


def compute_median_differences(image):
    return np.median(np.diff(image, axis=0, prepend=image[:1]), axis=1).cumsum()


def make_survey(image, row_count, tie_count):
    """Return positions, values and line indices for lines along x, and then tie lines along y."""
    height, width = np.array(image.shape) - 1
    along = np.linspace(0, 1, int(0.9 * max(image.shape)))
    rows, ties = ((np.arange(count) + 0.5) / count for count in (row_count, tie_count))
    lines = [np.column_stack([along, np.full_like(along, y)]) for y in rows]
    lines += [np.column_stack([np.full_like(along, x), along]) for x in ties]
    xy = np.concatenate(lines) * [width, height]
    values = ndimage.map_coordinates(image, xy.T[::-1], mode="nearest")
    return xy, values, np.repeat(np.arange(len(lines)), len(along))


def adjust_crossovers(xy, values, lines, row_count):
    """Return the least-squares offsets for the interpolated differences at the known crossings."""
    count = lines[-1] + 1
    (x, y), values = xy.T.reshape(2, count, -1), values.reshape(count, -1)
    rows = [np.interp(x[row_count:, 0], x[i], values[i]) for i in range(row_count)]
    ties = [np.interp(y[:row_count, 0], y[i], values[i]) for i in range(row_count, count)]
    differences = np.array(rows) - np.array(ties).T
    return np.concatenate([differences.mean(1), differences.mean() - differences.mean(0)])[lines]


def print_summary(headers, scores):
    """Print the mean, and the maximum in parentheses, of each row's scores over the images."""
    rows = {name: np.transpose(table) for name, table in scores.items()}
    cells = {name: [f"{c.mean():.3f} ({c.max():.3f})" for c in row] for name, row in rows.items()}
    print_table(headers, cells.items())


def score_outliers(target, seed):
    rng = np.random.default_rng(seed)
    known = rng.random(target.shape) < SAMPLING_RATIO
    xy, count = np.argwhere(known).astype(float), known.sum()
    signs = rng.choice([-1, 1], count) * (rng.random(count) < SPIKE_FRACTION)

    def compute_error(values, is_outlier):
        image = np.full(target.shape, np.nan)
        image[known] = np.where(is_outlier, np.nan, values)
        return np.sqrt(np.mean((unscatter.fill(image) - target) ** 2))

    clean_error = compute_error(target[known], False)
    for name, amplitudes in {
        "none": 0,
        "3 ranges": 3 * np.ptp(target),
        "0.5 to 1.5 ranges": rng.uniform(0.5, 1.5, count) * np.ptp(target),
        "3 to 10 deviations": rng.uniform(3, 10, count) * target.std(),
    }.items():
        values = target[known] + signs * amplitudes
        masks = [False, apply_hampel_filter(xy, values), find_outliers(xy, values[:, None])[:, 0]]
        yield name, [compute_error(values, mask) / clean_error for mask in masks]


def generate_offsets(rng, count):
    yield "none", np.zeros(count)
    for deviation in (0.1, 0.3, 1):
        yield f"independent, {deviation}", rng.normal(0, deviation, count)
    yield "random walk, 0.1 a line", rng.normal(0, 0.1, count).cumsum()


def score_rows(target, seed):
    for name, offsets in generate_offsets(np.random.default_rng(seed), len(target)):
        image = target / target.std() + offsets[:, None]
        ours = estimate_row_offsets(image[..., None])[:, 0, 0]
        estimates = [0, image.mean(axis=1), compute_median_differences(image), ours]
        yield name, [np.std(estimate - offsets) for estimate in estimates]


def score_crossings(target, seed):
    xy, clean, lines = make_survey(target / target.std(), 24, 3)
    for name, offsets in generate_offsets(np.random.default_rng(seed), lines[-1] + 1):
        values = clean + offsets[lines]
        ours = estimate_line_offsets(xy, values[:, None], lines)[:, 0]
        estimates = [0, adjust_crossovers(xy, values, lines, 24), ours]
        yield name, [np.std(estimate - offsets[lines]) for estimate in estimates]


def collect_scores(score, repeat_count=1):
    scores = {}
    for seed, target in enumerate(load_planes() * repeat_count):
        for name, row in score(target, seed):
            scores.setdefault(name, []).append(row)
    return scores


def outliers():
    """RMS error of the default method, over its error on the clean samples."""
    print_summary(["Spikes", "Kept", "Hampel filter", "unscatter"], collect_scores(score_outliers))


def rows():
    """RMS error that remains, in standard deviations of the image."""
    headers = ["Offsets", "Kept", "Row mean", "Median difference", "unscatter"]
    print_summary(headers, collect_scores(score_rows, REPEAT_COUNT))


def crossings():
    """RMS error that remains on 24 lines and 3 tie lines, in standard deviations of the image."""
    headers = ["Offsets", "Kept", "Crossover adjustment", "unscatter"]
    print_summary(headers, collect_scores(score_crossings))


def measure_time(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def time_operations(size):
    rng = np.random.default_rng(0)
    image = generate_terrain(rng, size)
    striped = image + rng.normal(0, 0.05, (size, 1, 1))
    spiked = image + (rng.random(image.shape) < SPIKE_FRACTION)
    xy = np.argwhere(np.ones((size, size))) + rng.uniform(-0.4, 0.4, (size * size, 2))
    table = spiked.reshape(-1, 1)
    positions, values, lines = make_survey(striped[..., 0], size, size // 10)
    yield (
        f"Outliers, {size * size:,} samples",
        [
            measure_time(find_outliers, xy, table),
            measure_time(apply_hampel_filter, xy, table[:, 0]),
            "Hampel filter",
        ],
    )
    yield (
        f"Outliers, {size} x {size} image",
        [
            measure_time(find_image_outliers, spiked),
            measure_time(ndimage.median_filter, spiked[..., 0], 3),
            "3 x 3 median filter",
        ],
    )
    yield (
        f"Levelling, {len(lines):,} samples",
        [
            measure_time(estimate_line_offsets, positions, values[:, None], lines),
            measure_time(adjust_crossovers, positions, values, lines, size),
            "crossover adjustment, given the crossings",
        ],
    )
    yield (
        f"Levelling, {size} x {size} image",
        [
            measure_time(estimate_row_offsets, striped),
            measure_time(compute_median_differences, striped[..., 0]),
            "median difference",
        ],
    )


def timing():
    """CPU seconds."""
    rows = (row for size in (128, 1024) for row in time_operations(size))
    print_table(["Operation", "unscatter", "Peer", "Peer's method"], rows)


if __name__ == "__main__":
    for part in select_parts([outliers, rows, crossings, timing], 2):
        print(f"\n{part.__doc__}\n")
        part()
