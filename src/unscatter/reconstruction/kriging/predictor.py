"""Prediction with a given covariance, from one kriging system or from blended local ones."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.distance import cdist

from unscatter.core.arrays import Array
from unscatter.core.samples import Samples
from unscatter.reconstruction.kriging.covariance import Covariance
from unscatter.reconstruction.kriging.neighbourhoods import Neighbourhoods
from unscatter.reconstruction.kriging.system import KrigingSystem, pack_triangle
from unscatter.reconstruction.sample_groups import get_weights

_NOISY_NUGGET_RATIO = 0.1  # of the nugget to the variogram at the samples' spacing
_BATCH_SIZE = 1 << 14  # pairs of a query and a sample; the temporary arrays stay in the cache
_MIN_BATCH_ROWS = 32  # amortizes reading a large Cholesky factor


class GlobalPredictor:
    """Predicts the continuous part of the field, which excludes the nugget, at (M, 2) points."""

    def __init__(self, samples: Samples, covariance: Covariance) -> None:
        self._covariance, self._points = covariance, samples.xy @ covariance.transform
        squares = pack_triangle(cdist(self._points, self._points, "sqeuclidean").T)
        nuggets = covariance.nugget / get_weights(samples)
        self.system = KrigingSystem(
            covariance.compute_correlations(squares), nuggets, samples.values
        )

    def predict_values(self, xy: Array) -> Array:
        """Return the (M, C) conditional means."""
        return self._predict_batches(xy, self.system.predict_values)

    def predict_variances(self, xy: Array) -> Array:
        """Return the (M, 1) variances of the error, relative to the sill."""
        return self._predict_batches(xy, self.system.predict_variances)

    def _predict_batches(self, xy: Array, predict: Callable[[Array], Array]) -> Array:
        points, results = xy @ self._covariance.transform, []
        row_count = max(_BATCH_SIZE // len(self._points), _MIN_BATCH_ROWS)
        for start in range(0, max(len(points), 1), row_count):
            squares = cdist(points[start : start + row_count], self._points, "sqeuclidean")
            results.append(predict(self._covariance.compute_correlations(squares)))
        return np.concatenate(results)


class LocalPredictor:
    """Approximates `GlobalPredictor` for one channel, at a cost that is linear in the samples."""

    def __init__(self, samples: Samples, covariance: Covariance) -> None:
        self._samples, self._covariance = samples, covariance
        self._neighbourhoods = Neighbourhoods(samples.xy @ covariance.transform)
        squares = np.square([self._neighbourhoods.estimate_spacing()])
        variogram = 1 - covariance.compute_correlations(squares)[0]
        nugget = np.median(covariance.nugget / get_weights(samples))
        self._is_noisy = bool(nugget > _NOISY_NUGGET_RATIO * variogram)

    def predict_values(self, xy: Array) -> Array:
        return self._blend_patches(xy, GlobalPredictor.predict_values)

    def predict_variances(self, xy: Array) -> Array:
        return self._blend_patches(xy, GlobalPredictor.predict_variances)

    def _blend_patches(
        self, xy: Array, predict: Callable[[GlobalPredictor, Array], Array]
    ) -> Array:
        points = xy @ self._covariance.transform
        totals, weight_totals = np.zeros((2, len(points)))
        patches = self._neighbourhoods.generate_patches(points, is_noisy=self._is_noisy)
        for indices, queries, weights in patches:
            predictor = GlobalPredictor(self._samples[indices], self._covariance)
            totals[queries] += weights * predict(predictor, xy[queries])[:, 0]
            weight_totals[queries] += weights
        return (totals / weight_totals)[:, None]
