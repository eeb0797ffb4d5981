"""Plane waves with slowly varying amplitudes, as a model of lattices and other periodic images.

The waves draw on all samples within tens of pixels, so they are recovered where one period holds
too few samples for the network. Local amplitudes follow grains, and defects stay in the residual.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import ndimage, sparse

from unscatter.core.arrays import Array, Shape
from unscatter.core.samples import Samples, SampleSource
from unscatter.reconstruction.transform import Estimate, Origin

_NODE_SPACING = 12  # pixels between the nodes that hold the amplitudes
# Each pass over the samples refines the amplitudes at one scale: a Gaussian's deviation in pixels.
_SCALES = math.inf, math.inf, 48, 24, 24, 12, 12
_SAMPLE_BATCH_SIZE = 1 << 14


@dataclass(frozen=True)
class PeriodicComponent:
    """Subtracts the real part of sum(amplitude * exp(2 pi i frequency . xy)) from some channels."""

    channels: slice
    frequencies: Array  # (K, 2), in cycles per pixel
    amplitudes: Array  # complex (rows, columns, C, K) at the nodes

    def transform(self, samples: Samples) -> Samples:
        values = np.array(samples.values, order="F")
        for batch, _, _, predicted in self._generate_batches(samples.xy):
            values[batch, self.channels] -= predicted
        return replace(samples, values=values)

    def inverse_transform(self, estimate: Estimate, origin: Origin) -> Estimate:
        height, width = estimate.values.shape[1:]
        columns, x_terms = self._compute_axis_terms(np.arange(width) + origin[0], 0)
        rows, y_terms = self._compute_axis_terms(np.arange(height) + origin[1], 1)
        amplitudes = self.amplitudes[rows, columns].transpose(2, 3, 0, 1)
        along_x = (amplitudes @ x_terms.mT).reshape(len(amplitudes), -1, width)
        along_y = y_terms.swapaxes(0, 1).reshape(height, -1)
        estimate.values[self.channels] += (along_y @ along_x).real
        return estimate

    def _compute_axis_terms(self, positions: Array, axis: int) -> tuple[slice, Array]:
        """Return the nodes that `positions` read, and their (K, positions, nodes) coefficients."""
        node_positions = (positions + 0.5) / _NODE_SPACING
        nodes = np.arange(int(node_positions[0]), int(node_positions[-1]) + 2)
        weights = (1 - np.abs(node_positions[:, None] - nodes)).clip(min=0).astype(np.float32)
        waves = _compute_waves(np.outer(self.frequencies[:, axis], positions))
        return slice(nodes[0], nodes[-1] + 1), waves[..., None] * weights

    def _generate_batches(
        self, xy: Array
    ) -> Iterator[tuple[slice, sparse.csr_array, Array, Array]]:
        """Yield a batch's slice, its interpolation matrix, its (N, K) waves and (N, C) values."""
        rows, columns, channel_count, _ = self.amplitudes.shape
        for start in range(0, len(xy), _SAMPLE_BATCH_SIZE):
            batch = slice(start, start + _SAMPLE_BATCH_SIZE)
            matrix = _make_bilinear_matrix(xy[batch], (rows, columns))
            waves = _compute_waves(xy[batch] @ self.frequencies.T)
            local = matrix @ self.amplitudes.reshape(rows * columns, -1).view(np.float32)
            local = local.reshape(len(waves), channel_count, -1)
            yield batch, matrix, waves, np.vecdot(local, waves.conj().view(np.float32)[:, None])


def fit_periodic_component(
    source: SampleSource, shape: Shape, channels: slice, frequencies: Array
) -> PeriodicComponent:
    """Fit the amplitudes from coarse to fine, each scale as far as it exceeds its noise."""
    # The frequency 0 absorbs the background during the fit.
    frequencies = np.vstack([[0, 0], frequencies])
    node_shape = (length // _NODE_SPACING + 2 for length in shape)
    amplitudes = np.zeros((*node_shape, channels.stop - channels.start, len(frequencies)), "c8")
    component = PeriodicComponent(channels, frequencies, amplitudes)
    for scale in _SCALES:
        sums = source.map_reduce(partial(_sum_residuals, component), np.add.reduce)
        update = _compute_update(sums.reshape(*amplitudes.shape[:3], -1), frequencies, scale)
        component = replace(component, amplitudes=component.amplitudes + update.astype("c8"))
    return PeriodicComponent(channels, frequencies[1:], component.amplitudes[..., 1:].copy())


def _sum_residuals(component: PeriodicComponent, samples: Samples) -> Array:
    """Return each node's sums: the demodulated residuals, then their squares and their count."""
    rows, columns, channel_count, wave_count = component.amplitudes.shape
    sums = np.zeros((rows * columns, channel_count * (wave_count + 2) * 2), np.float32)
    for batch, matrix, waves, predicted in component._generate_batches(samples.xy):
        residuals = (samples.values[batch, component.channels] - predicted).astype(np.float32)
        terms = np.ones((*residuals.shape, wave_count + 2), np.complex64)
        np.multiply(residuals[..., None], waves.conj()[:, None], out=terms[..., :-2])
        terms[..., -2] = residuals**2
        sums += matrix.T @ terms.reshape(len(terms), -1).view(np.float32)
    return sums.view(np.complex64)


def _compute_update(sums: Array, frequencies: Array, scale: float) -> Array:
    """Return the local means of the demodulated residuals, after Wiener shrinkage."""
    if math.isinf(scale):
        sums, concentration, overlaps = sums.sum(axis=(0, 1), keepdims=True), 1.0, np.ones(1)
    else:
        sigma = scale / _NODE_SPACING
        sums = ndimage.gaussian_filter(sums, sigma, mode="constant", axes=(0, 1))
        concentration = 1 / (4 * math.pi * (sigma**2 + 1 / 6))  # the sum of the squared weights
        # Waves that this scale cannot separate would each take the same update.
        waves = frequencies @ [1, 1j]
        distances = np.abs(waves[:, None] - np.concatenate([waves, -waves[1:]]))
        overlaps = np.exp(-2 * (math.pi * scale * distances) ** 2).sum(axis=1)
    counts = sums[..., -1:].real + concentration
    means = sums[..., :-2] / counts
    power = np.sum(np.abs(means) ** 2 * counts, axis=(0, 1))
    noise = np.sum(sums[..., -2:-1].real / counts, axis=(0, 1)) * concentration
    gain = (1 - noise / (power + 1e-30)).clip(min=0)
    return means * gain * np.where(frequencies.any(axis=1), 2, 1) / overlaps


def _compute_waves(cycles: Array) -> Array:
    angles = (cycles - np.rint(cycles)).astype(np.float32) * np.float32(2 * math.pi)
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1).view(np.complex64)[..., 0]


def _make_bilinear_matrix(xy: Array, node_shape: Shape) -> sparse.csr_array:
    (x, y), (columns, rows) = np.modf((xy.T + 0.5) / _NODE_SPACING)
    weights = np.stack([(1 - x) * (1 - y), x * (1 - y), (1 - x) * y, x * y], axis=1)
    width = node_shape[1]
    indices = (rows * width + columns).astype(np.intp)[:, None] + [0, 1, width, width + 1]
    entries = weights.astype(np.float32).ravel(), indices.ravel(), np.arange(len(xy) + 1) * 4
    return sparse.csr_array(entries, shape=(len(xy), math.prod(node_shape)))
