"""Kriging of up to about a thousand cell means, for the gaps of the default method."""

import math
from dataclasses import replace

import numpy as np

from unscatter.core.arrays import Array
from unscatter.core.samples import Samples
from unscatter.reconstruction.kriging.covariance import fit_covariance
from unscatter.reconstruction.kriging.predictor import GlobalPredictor

_MAX_LIKELIHOOD_SAMPLES = 256
_MIN_THINNED_SAMPLES = 200  # fewer cells are not thinned further
_MIN_NUGGET = 1e-6  # a subsample may omit the close cells that need a nugget


class CellKriging:
    """Predicts points that are typically `gap_distance` pixels from the nearest sample.

    The channels of `cells` share the covariance of the first, such as a colour's brightness.
    """

    def __init__(self, cells: Samples, gap_distance: float) -> None:
        leading = replace(cells, values=cells.values[:, :1], noise=0)
        covariance = fit_covariance(leading[_select_subsample(cells.xy, gap_distance)])
        self._cells = cells
        self._covariance = replace(covariance, nugget=covariance.nugget + _MIN_NUGGET)

    def predict_values(self, xy: Array) -> Array:
        """Return the (N, C) conditional means."""
        return self._build_predictor().predict_values(xy)

    def predict_errors(self, xy: Array) -> Array:
        """Return the (N, C) standard deviations, scaled to the leave-one-out residuals."""
        predictor = self._build_predictor()
        precisions = predictor.system.compute_precision().diagonal()
        sills = np.mean(np.square(predictor.system.coefficients) / precisions[:, None], axis=0)
        # Noise that the user has not stated counts as part of the image.
        nugget = 0 if self._cells.noise else self._covariance.nugget
        return np.sqrt((predictor.predict_variances(xy) + nugget) * sills)

    def compute_geary_ratio(self) -> float:
        """Return the whitened residuals' mean magnitude over their RMS; 0.8 if Gaussian."""
        residuals = self._build_predictor().system.whitened_residuals[:, 0]
        return float(np.abs(residuals).mean() / math.sqrt(np.square(residuals).mean() + 1e-300))

    def _build_predictor(self) -> GlobalPredictor:
        # It is not stored, because its factor takes 8 MB in every Dask task and pickled `Field`.
        return GlobalPredictor(self._cells, self._covariance)


def _select_subsample(xy: Array, gap_distance: float) -> Array:
    """Return the indices of random cells, thinned to a spacing of up to `gap_distance`.

    Close pairs would dominate the likelihood, but the covariance must fit at the scale of the gaps.
    """
    indices = order = np.random.default_rng(0).permutation(len(xy))
    for size in gap_distance * np.geomspace(1 / 8, 1, 10):
        if len(indices) <= _MIN_THINNED_SAMPLES:
            break
        indices = order[np.sort(np.unique(xy[order] // size @ [1j, 1], return_index=True)[1])]
    return indices[:_MAX_LIKELIHOOD_SAMPLES]
