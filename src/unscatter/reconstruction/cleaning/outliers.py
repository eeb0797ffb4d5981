"""Detection of spikes: values that the neighbouring samples contradict.

A spike occurs independently of its surroundings, whereas a real peak (a star, a highlight) either
disturbs its neighbours or has no close ones. A mixture of the two is fitted to the large
leave-one-out residuals of each sign and magnitude, so the data set's own peaks set the threshold.
"""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from unscatter.core.arrays import Array
from unscatter.reconstruction.cleaning.channel_groups import group_valid_rows
from unscatter.reconstruction.cleaning.peak_classifier import (
    DataStatistics,
    compute_likelihood_ratios,
)
from unscatter.reconstruction.cleaning.residuals import Neighbourhoods

_MIN_SAMPLES = 20
_REFERENCE_COUNT = 2000  # samples that represent the whole data set
_CANDIDATE_FRACTION = 0.05
_MIN_CANDIDATE_COUNT = 2000  # shared among the channels
_MAX_ITERATIONS = 20
_MAX_LOST_FRACTION = 0.05  # of the samples, if all channels are rejected together

_MIN_SUSPECT_FRACTION = 0.8  # of spikes in a class, whose other members may be adjacent spikes
_TAIL_FRACTION = 0.02  # of clean samples, expected near the threshold
_TAIL_EXPONENT = 5.0
_CERTAIN_ODDS = 100.0  # for a spike; data without such a sample is taken to be clean
_PRIOR_DECAY = 0.25  # for each half octave
_PRIOR_COUNT_LIMITS = 0.02, 4.0


def find_outliers(xy: Array, values: Array) -> Array:
    """Return the (N, C) mask of spikes among `values`, which may contain NaN, at isotropic `xy`."""
    is_outlier = np.zeros(values.shape, bool)
    for rows, channels in group_valid_rows(xy, values, _MIN_SAMPLES):
        tree = KDTree(xy[rows], balanced_tree=False, compact_nodes=False)
        reference = Neighbourhoods(tree, tree.indices[:: len(rows) // _REFERENCE_COUNT + 1])
        for channel in channels:
            column = values[rows, channel].astype(float)
            column /= np.abs(column).max() or 1
            centres = _select_candidates(tree, column, _MIN_CANDIDATE_COUNT // len(channels))
            spikes = _find_spikes(column, Neighbourhoods(tree, centres), reference)
            is_outlier[rows[spikes], channel] = True
    # Channels that share a mask are reconstructed together, which is faster and more accurate.
    is_affected = is_outlier.any(axis=1, keepdims=True)
    if is_affected.mean() > _MAX_LOST_FRACTION:
        return is_outlier
    return is_affected & np.isfinite(values)


def find_image_outliers(image: Array) -> Array:
    """Return the mask of spikes in an (H, W, C) image whose missing values are NaN."""
    is_outlier = np.zeros(image.shape, bool)
    is_known = np.isfinite(image).any(axis=2)
    if is_known.any():
        is_outlier[is_known] = find_outliers(np.argwhere(is_known).astype(float), image[is_known])
    return is_outlier


def _select_candidates(tree: KDTree, values: Array, min_count: int) -> Array:
    """Return the indices of the samples that differ most from those adjacent in the tree."""
    count = min(max(int(_CANDIDATE_FRACTION * len(values)), min_count, 1), len(values))
    ordered = values[tree.indices]
    differences = np.abs(ordered - ndimage.median_filter(ordered, 5, mode="mirror"))
    return tree.indices[np.argpartition(differences, -count)[-count:]]


def _find_spikes(values: Array, candidates: Neighbourhoods, reference: Neighbourhoods) -> Array:
    """Return the spikes' indices. Suspects are excluded as neighbours, since they hide others."""
    is_suspect = np.zeros(len(values), bool)
    for _ in range(_MAX_ITERATIONS):
        statistics = DataStatistics.measure(values, is_suspect, reference)
        residuals = candidates.compute_residuals(values, is_suspect)
        is_large = statistics.find_large_residuals(residuals)
        indices, peaks = candidates.centres[is_large], residuals.select(is_large)
        ratios = compute_likelihood_ratios(statistics.compute_features(peaks, values[indices]))
        if _compute_certainty(ratios).sum() < 0.5:
            return indices[:0]
        probability, class_fraction = _fit_mixture(
            ratios, peaks.value / statistics.threshold, len(values)
        )
        suspects = indices[(probability > 0.5) | (class_fraction > _MIN_SUSPECT_FRACTION)]
        if is_suspect[suspects].all():
            break
        is_suspect[suspects] = True
    return indices[probability > 0.5]


def _compute_certainty(ratios: Array) -> Array:
    return 1 / (1 + (_CERTAIN_ODDS * ratios) ** 2)


def _compute_prior_counts(half_octaves: Array, certainty: Array) -> Array:
    """Count the other certain spikes of either sign, discounting those that are much larger."""
    counts = np.bincount(half_octaves, certainty)
    indices = np.arange(len(counts))
    totals = _PRIOR_DECAY ** (indices - indices[:, None]).clip(0) @ counts
    return np.clip(totals[half_octaves] - certainty, *_PRIOR_COUNT_LIMITS)


def _fit_mixture(ratios: Array, residuals: Array, sample_count: int) -> tuple[Array, Array]:
    """Return each sample's probability of being a spike, and the mean probability in its class.

    A class is a sign and a half octave of `residuals`, which are in units of the threshold. Its
    fraction of spikes is fitted by expectation maximization.
    """
    half_octaves = (2 * np.log2(np.abs(residuals))).astype(int)
    classes = half_octaves + (residuals > 0) * (half_octaves.max() + 3)

    def sum_adjacent_classes(weights: Array) -> Array:
        return np.convolve(np.bincount(classes, weights), [0.5, 1, 1, 1, 0.5])[2:-2][classes]

    spike_prior = _compute_prior_counts(half_octaves, _compute_certainty(ratios))
    peak_prior = 0.3 + _TAIL_FRACTION * sample_count * np.abs(residuals) ** -_TAIL_EXPONENT
    totals, probability = sum_adjacent_classes(np.ones(len(ratios))), np.full(len(ratios), 0.5)
    for _ in range(15):
        counts = sum_adjacent_classes(probability)
        # A sample is not evidence for its own prior.
        fraction = (counts - probability + spike_prior) / (totals - 1 + spike_prior + peak_prior)
        probability = fraction / (fraction + (1 - fraction) * ratios)
    return probability, counts / totals
