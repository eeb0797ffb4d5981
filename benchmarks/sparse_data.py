"""Sparse, clustered and track data: python benchmarks/sparse_data.py DATA [PART...]

DATA holds samples/ and science/KIND, which docs/benchmarks.md describes. Kriging needs PyKrige.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from printing import print_table, select_parts
from pykrige import OrdinaryKriging
from scipy.spatial import KDTree

import unscatter
from unscatter.io.images import find_images, read_image

METHODS = "default", "linear", "cubic", "thin-plate"
HEADER = [*METHODS, "kriging", "Behind the best (%)"]
FOLD_COUNT = 10
SEGMENT_LENGTH = 50  # consecutive samples of a track
CROP_SIZE = 160
QUERY_COUNT = 2000
MAX_KRIGING_SAMPLES = 1000
KRIGING_NEIGHBOUR_COUNT = 64


def predict_kriging(xy, values, queries):
    """Ordinary kriging with a fitted exponential variogram; local for many samples."""
    xy, indices = np.unique(xy, axis=0, return_index=True)
    values = values[indices]

    def fit_model(indices, parameters=None):
        return OrdinaryKriging(
            *xy[indices].T, values[indices], "exponential", parameters, nlags=20, weight=True
        )

    model = fit_model(np.random.default_rng(0).permutation(len(xy))[:MAX_KRIGING_SAMPLES])
    if len(xy) <= MAX_KRIGING_SAMPLES:
        return np.asarray(model.execute("points", *queries.T)[0])
    parameters = dict(
        zip(("psill", "range", "nugget"), model.variogram_model_parameters, strict=True)
    )
    neighbours = KDTree(xy).query(queries, KRIGING_NEIGHBOUR_COUNT)[1]
    predicted = np.empty(len(queries))
    for batch in np.array_split(KDTree(queries).indices, len(queries) // 16 + 1):
        model = fit_model(np.unique(neighbours[batch]), parameters)
        predicted[batch] = model.execute("points", *queries[batch].T)[0]
    return predicted


def compute_squared_errors(xy, values, queries, expected):
    """Return each method's squared errors, with default settings."""
    predictions = [unscatter.fit(xy, values, method=method).at(queries) for method in METHODS]
    return np.square(np.array([*predictions, predict_kriging(xy, values, queries)]) - expected)


def format_row(name, errors):
    return name, [
        *(f"{error:.4g}" for error in errors),
        f"{100 * (errors[0] / min(errors[1:]) - 1):+.1f}",
    ]


def cross_validate(xy, values, folds, fold_count):
    """Return each method's RMS error over the first `fold_count` folds."""
    squares = [
        compute_squared_errors(xy[~is_test], values[~is_test], xy[is_test], values[is_test])
        for is_test in folds == np.arange(fold_count)[:, None]
    ]
    return np.sqrt(np.hstack(squares).mean(axis=1))


def read_samples(path, columns):
    table = pd.read_csv(path)
    if "longitude" not in table:
        return table[["x", "y"]].to_numpy(), table[columns].to_numpy()
    scale = np.cos(np.radians(table.latitude.mean())), 1
    return table[["longitude", "latitude"]].to_numpy() * scale, table[columns].to_numpy()


def assign_folds(count, segment_length=1):
    segments = np.arange(count) // segment_length
    return np.random.default_rng(0).permutation(segments[-1] + 1)[segments] % FOLD_COUNT


def generate_measured_rows(directory):
    for column in ("air_temperature_c", "wind_speed_east_knots", "wind_speed_north_knots"):
        xy, values = read_samples(directory / "weather-stations.csv", column)
        errors = cross_validate(xy, values, assign_folds(len(xy)), FOLD_COUNT)
        yield format_row(f"Stations, {column}", errors)
    for name, column in (("ship-bathymetry", "bathymetry_m"), ("afm-spiral", "z")):
        xy, values = read_samples(directory / f"{name}.csv", column)
        errors = cross_validate(xy, values, assign_folds(len(xy), SEGMENT_LENGTH), 1)
        yield format_row(f"{name}, segments", errors)
        order = np.random.default_rng(0).permutation(len(xy))
        for count in (300, 3000):
            train, test = order[:count], order[-QUERY_COUNT:]
            squares = compute_squared_errors(xy[train], values[train], xy[test], values[test])
            yield format_row(f"{name}, {count} random samples", np.sqrt(squares.mean(axis=1)))


def draw_clusters(rng):
    """Return a mask of 25 Gaussian clusters of 80 pixels."""
    xy = rng.uniform(0, CROP_SIZE, (25, 2)).repeat(80, axis=0) + rng.normal(0, 5, (2000, 2))
    return np.histogram2d(*xy.T, CROP_SIZE, [(0, CROP_SIZE)] * 2)[0] > 0


def draw_lines(rng):
    """Return a mask of 12 straight lines in random directions."""
    y, x = np.mgrid[:CROP_SIZE, :CROP_SIZE]
    lines = rng.uniform(0, (CROP_SIZE, CROP_SIZE, np.pi), (12, 3))
    offsets = [(x - x0) * np.cos(angle) + (y - y0) * np.sin(angle) for x0, y0, angle in lines]
    return np.abs(offsets).min(axis=0) < 0.5


def score_image(path, draw_mask, rng):
    """Return each method's RMS error at unmeasured pixels, over the crop's standard deviation."""
    image = np.atleast_3d(read_image(path).pixels)[..., 0].astype(float)
    top, left = (np.array(image.shape) - CROP_SIZE).clip(min=0) // 2
    image = image[top:, left:][:CROP_SIZE, :CROP_SIZE]
    is_known = draw_mask(rng)[: image.shape[0], : image.shape[1]]
    image = (image - image.mean()) / image.std()
    known, unknown = np.argwhere(is_known), rng.permutation(np.argwhere(~is_known))[:QUERY_COUNT]
    squares = compute_squared_errors(known * 1.0, image[*known.T], unknown * 1.0, image[*unknown.T])
    return np.sqrt(squares.mean(axis=1))


def generate_image_rows(image_sets):
    for name, paths in image_sets:
        for pattern, draw_mask in (("clusters", draw_clusters), ("lines", draw_lines)):
            rng = np.random.default_rng(0)
            errors = [score_image(path, draw_mask, rng) for path in paths]
            yield format_row(f"{name}, {pattern}", np.mean(errors, axis=0))


def score_measurements(data_directory):
    print_table(["Held-out RMS error", *HEADER], generate_measured_rows(data_directory / "samples"))


def score_science(data_directory):
    image_sets = [
        (kind.name, find_images(kind)) for kind in sorted((data_directory / "science").iterdir())
    ]
    print_table(["Relative RMS error", *HEADER], generate_image_rows(image_sets))


if __name__ == "__main__":
    for part in select_parts([score_measurements, score_science], 2):
        part(Path(sys.argv[1]))
