"""Detection of periodic structure in a few windows, and its confirmation on held-out samples."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy import fft
from scipy import ndimage

from unscatter.core.arrays import Array, Shape
from unscatter.core.samples import InMemorySampleSource, Samples, SampleSource, argsort_by_row
from unscatter.reconstruction.periodic import PeriodicComponent, fit_periodic_component
from unscatter.sampling.resample import CUBIC, interpolate_points

# Reconstructs an (H, W, C) image from samples, without a periodic component.
Predictor = Callable[[Samples, Shape], Array]

_MIN_WINDOW_SIZE, _MAX_WINDOW_SIZE = 48, 256
_WINDOW_PITCH, _MAX_WINDOWS_PER_AXIS = 384, 3
_MIN_SAMPLE_COUNT = 300
_MAX_GROUP_COUNT = 4
_MAX_PERIOD = 32  # pixels; the network resolves longer ones
_MIN_PERIOD_COUNT = 7  # across a window; a single edge has peaks at lower frequencies
_BACKGROUND_SIZE = 11  # frequency bins
_MIN_PROMINENCE = 18  # over the local mean power; noise exceeds it with probability exp(-18)
_MIN_VARIANCE_FRACTION = 0.08  # that the first round's peaks explain
_MAX_SIDELOBE = 0.03  # of the strongest peak's power
_MAX_ALIASING = 0.4  # of the sampling pattern's spectrum, relative to frequency 0
_ROUND_COUNT = 3
_MAX_WAVE_COUNT = 64
_FOLD_COUNT = 7
_MIN_T_STATISTIC = 2


def find_periodic_components(
    source: SampleSource,
    shape: Shape,
    normalize: Callable[[Samples], Samples],
    groups: Sequence[slice],
    predict: Predictor,
) -> Iterator[PeriodicComponent]:
    """Yield a component for each group of channels whose held-out samples it predicts better."""
    if min(shape) < _MIN_WINDOW_SIZE:
        return
    window_shape = min(shape[0], _MAX_WINDOW_SIZE), min(shape[1], _MAX_WINDOW_SIZE)
    windows = [normalize(window) for window in _read_windows(source, shape, window_shape)]
    for group in groups[:_MAX_GROUP_COUNT]:
        peaks = [_find_frequencies(window, group, window_shape) for window in windows]
        if not any(map(len, peaks)):
            continue
        best = int(np.argmax(list(map(len, peaks))))
        window = replace(windows[best], values=windows[best].values[:, group])
        if _confirm_gain(window, window_shape, peaks[best], predict):
            frequencies = _remove_duplicates(np.concatenate([peaks[best], *peaks]), window_shape)
            yield fit_periodic_component(source.map(normalize), shape, group, frequencies)


def _read_windows(source: SampleSource, shape: Shape, window_shape: Shape) -> list[Samples]:
    """Return the samples of evenly spread windows, each in its own pixels."""
    counts = np.clip(np.array(shape) // _WINDOW_PITCH, 1, _MAX_WINDOWS_PER_AXIS)
    tops, lefts = (
        [int((index + 0.5) * length / count - size / 2) for index in range(count)]
        for length, size, count in zip(shape, window_shape, counts, strict=True)
    )
    origins = list(itertools.product(lefts, tops))

    def merge_windows(parts: list[list[Samples]]) -> list[Samples]:
        windows = map(Samples.concatenate, zip(*parts, strict=True))
        return [window[argsort_by_row(window)] for window in windows]

    return source.map_reduce(
        lambda part: [part.crop_to_window(origin, window_shape) for origin in origins],
        merge_windows,
    )


def _find_frequencies(samples: Samples, group: slice, shape: Shape) -> Array:
    """Return (K, 2) frequencies. Removing the strong waves lowers the noise around weak ones."""
    frequencies = np.empty((0, 2))
    if len(samples.xy) < _MIN_SAMPLE_COUNT:
        return frequencies
    residuals = samples = replace(samples, values=samples.values.T[group].sum(axis=0)[:, None])
    for round_index in range(_ROUND_COUNT):
        plane, energy = _scatter_detail(residuals, shape)
        bins, powers = _find_peaks(plane)
        explained = 2 * powers.sum() / len(samples.xy)
        if not round_index and explained <= _MIN_VARIANCE_FRACTION * energy:
            break
        if not len(bins) or (not round_index and _is_aliased(samples, shape)):
            break
        found = np.concatenate([frequencies, _refine_frequencies(plane, bins)])
        frequencies = _remove_duplicates(found, shape)
        source = InMemorySampleSource(samples)
        residuals = fit_periodic_component(source, shape, slice(0, 1), frequencies).transform(
            samples
        )
    return frequencies


def _scatter_detail(samples: Samples, shape: Shape) -> tuple[Array, float]:
    """Return the pixels' sums of the values less their local means, and the sum of the squares."""
    columns, rows = (samples.xy.T + 0.5).astype(np.intp)
    # A moving mean, since the means of fixed cells would turn any slope into a periodic sawtooth.
    sums, counts = (
        ndimage.uniform_filter(_scatter_values(samples.xy, values, shape), _MAX_PERIOD + 1)
        for values in (samples.values[:, 0], np.ones(len(rows)))
    )
    detail = samples.values[:, 0] - sums[rows, columns] / counts[rows, columns]
    return _scatter_values(samples.xy, detail, shape), float(np.sum(detail**2))


def _scatter_values(xy: Array, values: Array, shape: Shape) -> Array:
    columns, rows = (xy.T + 0.5).astype(np.intp)
    sums = np.bincount(rows * shape[1] + columns, values, math.prod(shape))
    return sums.reshape(shape).astype(np.float32)


def _find_peaks(plane: Array) -> tuple[Array, Array]:
    """Return the (K, 2) frequencies of the prominent bins and their powers, strongest first."""
    power = np.abs(fft.rfft2(plane)) ** 2 + np.float32(1e-20)
    # The geometric mean ignores the peaks themselves; for noise it is the mean over 1.78.
    logarithm = np.log(power)
    background = ndimage.uniform_filter(logarithm, _BACKGROUND_SIZE, mode=("wrap", "mirror"))
    rows, columns = np.nonzero(logarithm - background > math.log(1.78 * _MIN_PROMINENCE))
    bins = np.column_stack([columns / plane.shape[1], fft.fftfreq(len(plane))[rows]])
    is_repeated = np.hypot(*(bins * plane.shape[::-1]).T) > _MIN_PERIOD_COUNT
    powers = np.where(is_repeated & (np.hypot(*bins.T) * _MAX_PERIOD > 1), power[rows, columns], 0)
    order = np.argsort(-powers)[: np.sum(powers > _MAX_SIDELOBE * powers.max(initial=0))]
    return bins[order], powers[order]


def _is_aliased(samples: Samples, shape: Shape) -> bool:
    """Return whether the positions are periodic, so that every peak has copies."""
    counts = _scatter_values(samples.xy, np.ones(len(samples.xy)), shape)
    frequencies = np.hypot(fft.fftfreq(shape[0])[:, None], fft.rfftfreq(shape[1]))
    spectrum = np.abs(fft.rfft2(counts))[frequencies * _MAX_PERIOD > 1]
    return bool(spectrum.max() > _MAX_ALIASING * len(samples.xy))


def _refine_frequencies(plane: Array, bins: Array) -> Array:
    """Return the frequencies of maximum power within a bin of each of `bins`."""
    offsets = np.linspace(-1, 1, 41)
    refined = _remove_duplicates(bins, (plane.shape[0], plane.shape[1]))
    for frequency in refined:
        x, y = frequency[:, None] + offsets / np.c_[plane.shape[::-1]].T
        x_waves, y_waves = (
            np.exp(-2j * math.pi * np.outer(candidates, np.arange(length)))
            for candidates, length in zip((x, y), plane.shape[::-1], strict=True)
        )
        row, column = divmod(np.abs(y_waves @ plane @ x_waves.T).argmax(), len(offsets))
        frequency[:] = x[column], y[row]
    return refined


def _remove_duplicates(frequencies: Array, shape: Shape) -> Array:
    """Keep the first of any frequencies, or their negatives, that lie within two bins."""
    kept = np.empty((0, 2))
    for frequency in frequencies:
        distances = np.abs(np.concatenate([kept, -kept]) - frequency) * shape[::-1]
        if len(kept) < _MAX_WAVE_COUNT and (distances.max(axis=1) > 2).all():
            kept = np.vstack([kept, frequency])
    return kept


def _confirm_gain(samples: Samples, shape: Shape, frequencies: Array, predict: Predictor) -> bool:
    is_test = np.random.default_rng(0).integers(_FOLD_COUNT, size=len(samples.xy)) == 0
    train, test = samples[np.flatnonzero(~is_test)], samples[np.flatnonzero(is_test)]
    channels = slice(0, samples.values.shape[1])
    component = fit_periodic_component(InMemorySampleSource(train), shape, channels, frequencies)

    def compute_losses(train: Samples, test: Samples) -> Array:
        predicted = interpolate_points(predict(train, shape), test.xy, CUBIC)
        return np.square(predicted - test.values).sum(axis=1)

    gains = compute_losses(train, test) - compute_losses(*map(component.transform, (train, test)))
    return bool(gains.mean() > _MIN_T_STATISTIC * gains.std() / math.sqrt(len(gains)))
