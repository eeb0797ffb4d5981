"""Averaging of samples that are so close that only their nugget distinguishes them.

Where the nugget dominates, the best predictor averages more samples than a neighbourhood holds.
Bins let a neighbourhood of the same size cover that area, and let the fit see beyond the noise.
"""

import numpy as np

from unscatter.core.samples import Samples
from unscatter.reconstruction.kriging.covariance import Covariance, fit_covariance
from unscatter.reconstruction.kriging.neighbourhoods import MAX_GLOBAL_SAMPLES
from unscatter.reconstruction.sample_groups import average_groups, get_weights

_MAX_VARIOGRAM_RATIO = 0.25  # the variogram across a bin, over the nugget of the bin's mean
_MAX_BIN_COUNT = 16  # samples in one bin, so that the covariance is refitted before detail is lost
_MIN_REDUCTION = 1.5  # of the sample count; a smaller one does not justify another fit
_BIN_SIZES = 2.0 ** np.arange(0, -20, -0.5)  # relative to the samples' extent


def fit_binned_covariance(samples: Samples) -> tuple[Samples, Covariance]:
    """Alternately fit the covariance and bin the samples; return the last of both."""
    covariance = fit_covariance(samples)
    while len(samples.xy) > MAX_GLOBAL_SAMPLES:
        binned = bin_samples(samples, covariance)
        if len(binned.xy) * _MIN_REDUCTION > len(samples.xy):
            break
        samples, covariance = binned, fit_covariance(binned)
    return samples, covariance


def bin_samples(samples: Samples, covariance: Covariance) -> Samples:
    """Replace the samples of each bin by their mean at their centroid, largest bins first."""
    points, weights = samples.xy @ covariance.transform, get_weights(samples)
    points -= points.min(axis=0)
    sizes = _BIN_SIZES * points.max()
    variograms = (1 - covariance.compute_correlations(sizes**2)).clip(min=1e-30)
    max_weights = _MAX_VARIOGRAM_RATIO * covariance.nugget / variograms
    is_useful = max_weights >= 2 * np.median(weights)
    bins, pending = np.arange(len(points)), np.arange(len(points))
    for size, max_weight in zip(sizes[is_useful], max_weights[is_useful], strict=True):
        keys = (points[pending] / size).astype(np.int64) @ [1 << 32, 1]
        _, first, labels = np.unique(keys, return_index=True, return_inverse=True)
        counts, totals = np.bincount(labels), np.bincount(labels, weights[pending])
        is_final = ((counts == 1) | ((counts <= _MAX_BIN_COUNT) & (totals <= max_weight)))[labels]
        bins[pending[is_final]] = pending[first[labels[is_final]]]
        pending = pending[~is_final]
    return average_groups(samples, bins) if is_useful.any() else samples
