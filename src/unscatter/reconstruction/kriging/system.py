"""The ordinary kriging equations of one set of samples."""

import numpy as np
from scipy.linalg import blas, lapack

from unscatter.core.arrays import Array

# Added to the diagonal; the first that makes the matrix numerically positive definite is used.
_JITTERS = 1e-10, 1e-8, 1e-6, 1e-4


class KrigingSystem:
    """The best linear unbiased predictor of fields with unit variance and unknown means.

    `correlations` is the samples' matrix from `pack_triangle`, and `values` is (N, C).
    """

    def __init__(self, correlations: Array, nuggets: Array, values: Array) -> None:
        self._factor = _factorize(correlations, nuggets)
        columns = np.column_stack([np.ones(len(values)), values - values[0]])  # for precision
        whitened = blas.dtrsm(1.0, self._factor, columns, lower=True)
        self._ones = whitened[:, 0]
        self._mean_precision = self._ones @ self._ones
        offsets = self._ones @ whitened[:, 1:] / self._mean_precision
        self._means = values[0] + offsets
        whitened[:, 1:] -= self._ones[:, None] * offsets
        self.whitened_residuals = whitened[:, 1:]
        solved = blas.dtrsm(1.0, self._factor, whitened, lower=True, trans_a=True)
        self._solved_ones, self.coefficients = solved[:, 0], solved[:, 1:]

    def predict_values(self, correlations: Array) -> Array:
        """Predict (M, C) values from the points' (M, N) correlations with the samples."""
        return self._means + correlations @ self.coefficients

    def predict_variances(self, correlations: Array) -> Array:
        """Return the (M, 1) variances of the error of `predict_values`."""
        whitened = blas.dtrsm(1.0, self._factor, correlations.T, lower=True).T
        mean_variance = (1 - whitened @ self._ones) ** 2 / self._mean_precision
        return (1 - np.vecdot(whitened, whitened) + mean_variance).clip(min=0)[:, None]

    def compute_log_determinant(self) -> float:
        """Return the log determinant in the restricted likelihood, which eliminates the mean."""
        return float(2 * np.log(self._factor.diagonal()).sum() + np.log(self._mean_precision))

    def compute_precision(self) -> Array:
        """Return the inverse covariance with the mean eliminated, in the lower triangle only."""
        inverse, scale = lapack.dpotri(self._factor, lower=True)[0], -1 / self._mean_precision
        return blas.dsyr(scale, self._solved_ones, lower=True, a=inverse, overwrite_a=True)


def pack_triangle(matrix: Array) -> Array:
    """Return the lower triangle in LAPACK's packed storage; fastest for column-major input."""
    return lapack.dtrttp(matrix, uplo="L")[0]


def _factorize(correlations: Array, nuggets: Array) -> Array:
    """Return the lower Cholesky factor of the samples' covariance."""
    for jitter in _JITTERS:
        matrix = lapack.dtpttr(len(nuggets), correlations, uplo="L")[0]
        matrix.flat[:: len(nuggets) + 1] += jitter + nuggets
        factor, status = lapack.dpotrf(matrix, lower=True, clean=False, overwrite_a=True)
        if status == 0:
            return factor
    raise np.linalg.LinAlgError(f"the covariance of {len(nuggets)} samples is singular")
