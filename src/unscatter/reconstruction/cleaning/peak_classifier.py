"""How much likelier a neighbourhood is around a real peak than around a spike of the same size.

The ratio comes from a small perceptron, which `benchmarks/train_peak_classifier.py` fits.
"""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from unscatter.core.arrays import Array
from unscatter.reconstruction.cleaning.residuals import Neighbourhoods, Residuals

WEIGHTS_PATH = Path(__file__).parents[1] / "data" / "peak_classifier.json"

_MIN_RESIDUAL = 3.5  # in RMS residuals of the data set
_MIN_SCORE = 2.0  # each of three adjacent spikes has a score just above this
_MAX_TYPICAL_SCORE = 5.0
_MIN_NOISE = 0.01  # relative to the threshold
_MAX_FEATURE = 8.0
_MAX_LOG_RATIO = 30.0
_LOGIT_SCALE = 0.8  # the classifier is overconfident on data unlike its training set


class DataStatistics(NamedTuple):
    """The scales that make the features independent of units and of the sampling density."""

    threshold: float  # the smallest residual of a spike
    noise: float  # the typical `Residuals.deviation`
    spacing: float
    quantiles: Array  # the 1st and 99th percentiles of the values

    @staticmethod
    def measure(values: Array, is_excluded: Array, reference: Neighbourhoods) -> "DataStatistics":
        residuals = reference.compute_residuals(values, is_excluded)
        typical = residuals.value[residuals.score < _MAX_TYPICAL_SCORE]
        resolution = 1e-9 * np.median(np.abs(values[reference.centres])) + 1e-100
        threshold = (
            _MIN_RESIDUAL * np.linalg.norm(typical) / np.sqrt(len(typical) or 1) + resolution
        )
        noise = np.median(residuals.deviation) + _MIN_NOISE * threshold
        included = np.where(is_excluded, np.median(values[reference.centres]), values)
        quantiles = np.quantile(included[reference.centres], [0.01, 0.99])
        return DataStatistics(threshold, noise, residuals.distances.mean() or 1, quantiles)

    def find_large_residuals(self, residuals: Residuals) -> Array:
        return (np.abs(residuals.value) > self.threshold) & (residuals.score > _MIN_SCORE)

    def compute_features(self, peaks: Residuals, values: Array) -> Array:
        """Return the (N, F) features of large residuals, whose samples have `values`."""
        magnitudes, (low, high) = np.abs(peaks.value), self.quantiles
        deviations = peaks.deviation + 0.1 * self.noise
        excess = np.where(peaks.value > 0, values - high, low - values)
        features = [
            np.log(magnitudes / deviations),
            np.log(deviations / self.noise),
            np.log(magnitudes / self.threshold),
            np.arcsinh(peaks.heights / self.noise),
            np.arcsinh(20 * peaks.heights / magnitudes[:, None]),
            np.minimum(peaks.distances / self.spacing, 3),
            np.clip(excess / magnitudes, -1, 1),
            peaks.support,
        ]
        return np.column_stack(features).clip(-_MAX_FEATURE, _MAX_FEATURE)


def compute_likelihood_ratios(features: Array) -> Array:
    weights = _load_weights()
    hidden = np.logaddexp(0, features @ weights["0.weight"].T + weights["0.bias"])
    logits = hidden @ weights["2.weight"][0] + weights["2.bias"]
    return np.exp(_LOGIT_SCALE * logits.clip(-_MAX_LOG_RATIO, _MAX_LOG_RATIO))


@cache
def _load_weights() -> dict[str, Array]:
    return {name: np.array(table) for name, table in json.loads(WEIGHTS_PATH.read_bytes()).items()}
