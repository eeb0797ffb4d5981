"""Fit the weights of the outlier test: python benchmarks/train_peak_classifier.py DIRECTORY

DIRECTORY holds training photographs. Each large residual of clean data is a real peak. It is paired
with spikes of its size at random samples, so the classifier's odds are a likelihood ratio.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from scipy import ndimage, signal
from scipy.spatial import KDTree

from unscatter.reconstruction.cleaning.peak_classifier import WEIGHTS_PATH, DataStatistics
from unscatter.reconstruction.cleaning.residuals import Neighbourhoods
from unscatter.training import synthetic

SIZE = 160
HIDDEN_COUNT = 16
MAX_IMAGE_WEIGHT = 30
# The weights of spikes that are multiples of a real peak's residual.
SPIKE_GAINS = [
    (1, 0.4),
    (1, 0.4),
    (-1, 0.1),
    (2, 0.15),
    (-3, 0.05),
    (5, 0.1),
    (30, 0.02),
    (1000, 0.02),
]
GENERATORS = [
    synthetic.generate_point_sources,
    synthetic.generate_cells,
    synthetic.generate_probe_scan,
    synthetic.generate_terrain,
    synthetic.generate_depth_map,
    synthetic.generate_waves,
]


def generate_star_field(rng, size):
    """Generate Moffat profiles with power-law fluxes, 1.6 to 4.5 pixels wide, often saturated."""
    count = int(size**2 * synthetic.draw_log_uniform(rng, 1e-3, 0.06))
    fluxes = (rng.pareto(rng.uniform(0.6, 1.4), count) + 1) * rng.uniform(2, 10)
    points = np.zeros((2 * size, 2 * size))
    points[*rng.integers(2 * size, size=(2, count))] = fluxes
    width, exponent = rng.uniform(1.6, 4.5), rng.uniform(2.2, 6)
    radii = np.hypot(*np.mgrid[-40:41, -40:41]) / width
    profile = (1 + radii**2 * (2 ** (1 / exponent) - 1)) ** -exponent
    image = signal.fftconvolve(points, profile, "same").reshape(size, 2, size, 2).mean(axis=(1, 3))
    image += rng.choice([0, 1, 5, 20]) * synthetic.generate_fractal_noise(rng, size, 1.6)
    level = np.quantile(image, rng.uniform(0.997, 0.9998))
    image = [image, level * np.tanh(image / level), image.clip(max=2 * level)][rng.integers(3)]
    return rng.normal(image, np.sqrt(1 + 0.03 * image.clip(0)))


def generate_images(rng):
    for path in sorted(Path(sys.argv[1]).iterdir())[2::3]:
        yield np.asarray(Image.open(path).convert("L"), float)[:SIZE, :SIZE]
    for _ in range(250):
        yield generate_star_field(rng, SIZE)
    for generate in GENERATORS * 12:
        yield generate(rng, SIZE)[..., 0].astype(float)


def draw_positions(rng, shape):
    """Draw pixels at a random density, points off the grid, or points along rows."""
    xy = np.argwhere(rng.random(shape) < rng.choice([0.05, 0.1, 0.2, 0.2, 0.2, 0.4, 1]))
    layouts = [xy, xy + rng.uniform(-0.5, 0.5, xy.shape), xy // [4, 1] * [4, 1]]
    return np.unique(layouts[rng.choice(3, p=[0.7, 0.2, 0.1])], axis=0).astype(float)


def replace_residuals(residuals, values):
    """Return `residuals` with new values; the other fields are oriented by a value's sign."""
    is_flipped = residuals.value * values < 0
    heights = np.where(is_flipped[:, None], -residuals.heights[:, [0, 1, 3, 2]], residuals.heights)
    support = np.where(is_flipped, -residuals.support, residuals.support)
    return residuals._replace(value=values, support=support, heights=heights)


def generate_examples(rng, image):
    """Yield features, whether they are of real peaks, and weights."""
    xy = draw_positions(rng, image.shape)
    values = ndimage.map_coordinates(image, xy.T, order=1, mode="nearest")
    tree, is_excluded = KDTree(xy), np.zeros(len(xy), bool)
    samples = Neighbourhoods(tree, rng.permutation(len(xy))[:5000])
    statistics = DataStatistics.measure(values, is_excluded, samples)
    residuals = samples.compute_residuals(values, is_excluded)
    is_large = statistics.find_large_residuals(residuals)
    if not is_large.any():
        return
    peaks = residuals.select(is_large)
    weights = (
        np.abs(peaks.value) / np.abs(peaks.value).sum() * min(is_large.sum(), MAX_IMAGE_WEIGHT)
    )
    yield statistics.compute_features(peaks, values[samples.centres[is_large]]), True, weights
    for gain, share in SPIKE_GAINS:
        indices = rng.integers(len(samples.centres), size=len(weights))
        hosts = residuals.select(indices)
        spikes = replace_residuals(hosts, gain * peaks.value)
        is_large = statistics.find_large_residuals(spikes)
        spiked = values[samples.centres[indices]] - hosts.value + spikes.value
        features = statistics.compute_features(spikes.select(is_large), spiked[is_large])
        yield features, False, share * weights[is_large]


def fit_perceptron(features, labels, weights):
    torch.manual_seed(0)
    network = torch.nn.Sequential(
        torch.nn.Linear(features.shape[1], HIDDEN_COUNT),
        torch.nn.Softplus(),
        torch.nn.Linear(HIDDEN_COUNT, 1),
    )
    optimizer = torch.optim.LBFGS(network.parameters(), max_iter=200, line_search_fn="strong_wolfe")

    def compute_loss():
        optimizer.zero_grad()
        loss = torch.nn.functional.binary_cross_entropy_with_logits(
            network(features)[:, 0], labels, weights / weights.mean()
        )
        loss += 2e-5 * sum(parameter.square().sum() for parameter in network.parameters())
        loss.backward()
        return loss

    optimizer.step(compute_loss)
    print(f"Loss {compute_loss().item():.4f} on {len(labels)} examples")
    return network.state_dict()


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    examples = [
        (features, np.full(len(features), is_real), weights)
        for image in generate_images(rng)
        for features, is_real, weights in generate_examples(rng, image)
    ]
    columns = (np.concatenate(column) for column in zip(*examples, strict=True))
    state = fit_perceptron(*(torch.tensor(column, dtype=torch.float32) for column in columns))
    tables = {name: tensor.double().round(decimals=3).tolist() for name, tensor in state.items()}
    WEIGHTS_PATH.write_text(json.dumps(tables) + "\n")
