"""Weighted means of groups of samples."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from unscatter.core.arrays import Array
from unscatter.core.samples import Samples


def get_weights(samples: Samples) -> Array:
    return np.ones(len(samples.xy)) if samples.weights is None else samples.weights


def average_groups(samples: Samples, keys: Array) -> Samples:
    """Return the weighted mean and the total weight of the samples with each key."""
    distinct, labels = np.unique(keys, return_inverse=True)
    weights = get_weights(samples)
    totals = np.bincount(labels, weights)
    entries = weights / totals[labels], (labels, np.arange(len(keys)))
    matrix = sparse.coo_array(entries, shape=(len(distinct), len(keys))).tocsr()
    return replace(samples, xy=matrix @ samples.xy, values=matrix @ samples.values, weights=totals)
