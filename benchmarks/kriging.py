"""Kriging beside the optimal predictor and PyKrige: python benchmarks/kriging.py DATA [PART...]

DATA holds samples/weather-stations.csv. Times are CPU seconds; set OMP_NUM_THREADS=1.
"""

import runpy
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from printing import print_table, select_parts
from pykrige.ok import OrdinaryKriging
from scipy import linalg, special
from scipy.spatial.distance import pdist, squareform

import unscatter

DOCS_DIRECTORY = Path(__file__).resolve().parents[1] / "docs"
VARIOGRAM_MODELS = "linear", "spherical", "exponential", "power"  # the first is PyKrige's default
SIMULATION_COUNT, SIMULATION_SIZE = 10, 20
# The sample count, track count, smoothness, anisotropy and standard deviation of the noise.
SIMULATIONS = {
    "150 samples, smoothness 0.5": (150, 0, 0.5, 1, 0),
    "150 samples, smoothness 1.5, anisotropy 3, noise 0.1": (150, 0, 1.5, 3, 0.1),
    "1,000 samples, smoothness 0.5": (1000, 0, 0.5, 1, 0),
    "1,000 samples, smoothness 1, anisotropy 4": (1000, 0, 1, 4, 0),
    "1,000 samples, smoothness 2.5": (1000, 0, 2.5, 1, 0),
    "1,000 samples, smoothness 1.5, noise 1": (1000, 0, 1.5, 1, 1),
    "1,000 samples on 6 tracks, smoothness 1, anisotropy 2": (1000, 6, 1, 2, 0),
}


def compute_rms(values, axis=None):
    return np.sqrt(np.mean(np.square(values), axis=axis))


def compute_matern_matrix(points, smoothness):
    z = np.sqrt(2 * smoothness) * pdist(points)
    pairs = 2 * (z / 2) ** smoothness * special.kv(smoothness, z) / special.gamma(smoothness)
    return squareform(pairs) + (1 + 1e-11) * np.eye(len(points))


def score_simulation(count, track_count, smoothness, anisotropy, noise):
    """Simulate fields of unit variance and range 0.25 on the unit square."""
    rng, shape = np.random.default_rng(0), (SIMULATION_SIZE, SIMULATION_SIZE)
    xy, centres = rng.random((count, 2)), (np.indices(shape).T.reshape(-1, 2) + 0.5) / shape
    if track_count:
        xy[:, 1] = (np.arange(count) % track_count + 0.5) / track_count
    points = np.r_[xy, centres] @ [[0.8, 0.6], [-0.6, 0.8]] * [4, 4 * anisotropy]
    matrix = compute_matern_matrix(points, smoothness)
    target = np.linalg.cholesky(matrix) @ rng.normal(size=(len(points), SIMULATION_COUNT))
    values = target[:count] + rng.normal(0, noise, (count, SIMULATION_COUNT))
    coefficients = linalg.solve(matrix[:count, :count] + noise**2 * np.eye(count), values)
    optimal_errors = matrix[count:, :count] @ coefficients - target[count:]
    field = unscatter.fit(
        xy, values, shape, extent=(0, 1, 1, 0), method="kriging", noise="auto" if noise else None
    )
    errors = field.render().reshape(-1, SIMULATION_COUNT) - target[count:]
    mean_ratio = compute_rms(errors) / compute_rms(optimal_errors)
    max_ratio = np.max(compute_rms(errors, 0) / compute_rms(optimal_errors, 0))
    coverage = np.mean(np.abs(errors) < 2 * field.error().reshape(errors.shape))
    return f"{mean_ratio:.3f}", f"{max_ratio:.3f}", f"{100 * coverage:.1f}"


def measure_simulations(data):
    header = ["Field", "RMS error / optimal", "Worst field", "Within two sigma (%)"]
    print_table(header, ((name, score_simulation(*case)) for name, case in SIMULATIONS.items()))


def predict_points(xy, values, points):
    return unscatter.fit(xy, values, method="kriging").at(points)


def predict_points_with_pykrige(model, xy, values, points):
    return OrdinaryKriging(*xy.T, values, variogram_model=model).execute("points", *points.T)[0]


def load_stations(data):
    path = data / "samples/weather-stations.csv"
    table = np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(1, 6))
    return table[:, :2], table[:, 2:]


def cross_validate(predict, xy, table, repeat_count=5, fold_count=10):
    """Return each column's RMS error, and the milliseconds for one fold."""
    rng, errors, start = np.random.default_rng(0), [], time.process_time()
    for _ in range(repeat_count):
        for test in np.array_split(rng.permutation(len(xy)), fold_count):
            train = np.setdiff1d(np.arange(len(xy)), test)
            errors.append([predict(xy[train], row[train], xy[test]) - row[test] for row in table.T])
    duration = (time.process_time() - start) / (len(errors) * table.shape[1])
    scores = compute_rms(np.concatenate(errors, axis=1), axis=1)
    return [*(f"{score:.3f}" for score in scores), f"{1000 * duration:.0f}"]


def measure_stations(data):
    xy, table = load_stations(data)
    predictors = {"unscatter": predict_points} | {
        f"PyKrige, {model}": partial(predict_points_with_pykrige, model)
        for model in VARIOGRAM_MODELS
    }
    predict_points(xy, table[:, 0], xy)  # imports the modules
    header = ["Method", "Temperature (C)", "East wind (knots)", "North wind (knots)", "ms / fold"]
    print_table(header, ((name, cross_validate(f, xy, table)) for name, f in predictors.items()))


def time_gridding(xy, values, size):
    """Time the fit and the image, that with the error map, and PyKrige, which computes both."""
    start = time.process_time()
    field = unscatter.fit(xy, values, (size, size), method="kriging")
    field.render()
    durations = [time.process_time() - start]
    field.error()
    durations.append(time.process_time() - start)
    if len(xy) > 10_000:  # PyKrige's memory is quadratic in the sample count
        return [*durations, "not run"]
    start = time.process_time()
    options = {"backend": "C", "n_closest_points": 32} if len(xy) > 2000 else {}
    OrdinaryKriging(*xy.T, values).execute("grid", field.x, field.y, **options)
    return [*durations, time.process_time() - start]


def generate_terrain(count):
    """Sample a sum of waves whose wavelengths span all scales."""
    rng = np.random.default_rng(0)
    xy, values = rng.random((count, 2)), np.zeros(count)
    for frequency in np.geomspace(3, 10_000, 100):
        values += np.cos(xy @ rng.normal(0, frequency, 2) + rng.uniform(0, 7)) / frequency**0.8
    return xy, values


def measure_speed(data):
    xy, table = load_stations(data)
    predict_points(xy, table[:, 0], xy)  # imports the modules

    def generate_rows():
        yield f"{len(xy)} stations, 200 x 200", time_gridding(xy, table[:, 0], 200)
        for count, size in (2000, 100), (10_000, 100), (100_000, 316), (1_000_000, 1000):
            yield f"{count:,}, {size} x {size}", time_gridding(*generate_terrain(count), size)

    print_table(["Samples and grid", "Image", "With error map", "PyKrige"], generate_rows())


def draw_figure(data):
    recipes = runpy.run_path(str(DOCS_DIRECTORY / "draw_recipes.py"))
    code = recipes["extract_code"]((DOCS_DIRECTORY / "kriging.md").read_text())
    names = recipes["run_code"](code)
    figure, extent = Figure((7.6, 2.5)), names["field"].extent
    figure.subplots_adjust(0, 0, 1, 1, wspace=0.03)
    panels = figure.subplots(1, 3, sharex=True, sharey=True)
    image = panels[1].imshow(names["image"], extent=extent)
    panels[0].scatter(*names["xy"].T, s=9, c=names["grades"], norm=image.norm)
    panels[2].imshow(names["sigma"], extent=extent, cmap="magma")
    for axes in panels:
        axes.set_axis_off()
    figure.savefig(DOCS_DIRECTORY / "images/kriging.png", dpi=100)


if __name__ == "__main__":
    parts = [measure_simulations, measure_stations, measure_speed, draw_figure]
    for part in select_parts(parts, 2):
        part(Path(sys.argv[1]))
