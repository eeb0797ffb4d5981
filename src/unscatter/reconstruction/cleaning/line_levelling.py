"""Estimation of an offset for each line of scattered samples.

The offsets minimize the surface's kriging errors by robust ridge regression. Crossings dominate
where they exist, and the surface's smoothness levels the other lines.
"""

from functools import cache
from itertools import product

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from unscatter.core.arrays import Array
from unscatter.reconstruction.cleaning.channel_groups import group_valid_rows
from unscatter.reconstruction.cleaning.kriging_errors import (
    DEGREES_OF_FREEDOM,
    KrigingErrors,
    Variogram,
    select_neighbourhoods,
)

_MIN_SAMPLES = 20
_VARIOGRAMS = [Variogram(*pair) for pair in product((0.6, 1.2, 1.8), (1e-3, 0.3, 3, 30))]
_INITIAL_VARIOGRAM = Variogram(1.2, 0.3)
_VARIOGRAM_ERROR_COUNT = 500
_ITERATION_COUNT = 6
_MAX_SOLVER_STEPS = 1000
_SEGMENT_COUNT = 6
_MIN_DECISIVE_LINE_COUNT = 25  # fewer independent offsets can be smooth by chance
_MIN_PROXIMITY = 0.01
_CROSSING_RADIUS = 2.5  # relative to the smallest gaps between lines
_MAX_PARALLEL_ANGLE = 0.1  # radians
_LOCAL_VARIANCE_RATIO = 1.5  # the tolerance for the estimate of independent offsets


def estimate_line_offsets(xy: Array, values: Array, line_ids: Array) -> Array:
    """Return the (N, C) offsets to subtract from `values`, at isotropic `xy`. NaN is ignored."""
    offsets = np.zeros(values.shape)
    for rows, channels in group_valid_rows(xy, values, _MIN_SAMPLES):
        lines = np.unique(line_ids[rows], return_inverse=True)[1]
        # With one sample in each line, an offset is indistinguishable from the surface.
        if 0 < lines.max() < len(rows) - 1:
            table = values[np.ix_(rows, channels)].astype(float)
            offsets[np.ix_(rows, channels)] = _level_lines(xy[rows], table, lines)
    return offsets


def _level_lines(xy: Array, values: Array, lines: Array) -> Array:
    indices = select_neighbourhoods(xy, lines)
    distances = np.linalg.norm(xy[indices[:, 1]] - xy[indices[:, 0]], axis=1)
    spacing = np.quantile(distances[distances > 0], 0.2) if distances.any() else 1
    xy = (xy - xy.mean(axis=0)) / spacing
    subset = indices[:: len(indices) // _VARIOGRAM_ERROR_COUNT + 1]
    trials = {variogram: KrigingErrors.build(xy, subset, variogram) for variogram in _VARIOGRAMS}
    folds = _assign_folds(xy, lines)[indices[:, 0]]
    proximity = _compute_proximity(xy, lines, indices)

    @cache
    def build_regression(variogram: Variogram) -> _OffsetRegression:
        return _OffsetRegression(
            KrigingErrors.build(xy, indices, variogram), lines, folds, proximity
        )

    def level_channel(column: Array) -> Array:
        scale = np.ptp(column)
        if not scale:
            return np.zeros(len(column))
        column = _remove_plane(xy, column / scale)
        offsets = build_regression(_INITIAL_VARIOGRAM).solve(column)[lines]
        levelled = column - offsets
        variogram = min(trials, key=lambda key: trials[key].compute_loss(levelled))
        if variogram != _INITIAL_VARIOGRAM:
            offsets = build_regression(variogram).solve(column)[lines]
        return scale * (offsets - offsets.mean())

    return np.column_stack([level_channel(column) for column in values.T])


def _compute_proximity(xy: Array, lines: Array, indices: Array) -> Array:
    """Return each error's relative weight, which is greatest where two lines meet.

    The errors between distant lines are correlated if a feature runs along those lines.
    """
    if _are_lines_parallel(xy, lines):
        return np.ones(len(indices))
    distances = np.linalg.norm(xy[indices[:, 1:]] - xy[indices[:, :1]], axis=2)
    gaps = np.where(lines[indices[:, 1:]] == lines[indices[:, :1]], np.inf, distances).min(axis=1)
    crossing_gap = max(np.sort(gaps)[min(lines.max(), len(gaps) - 1) // 2], 1)
    return (_MIN_PROXIMITY + 1 / (1 + (gaps / (_CROSSING_RADIUS * crossing_gap)) ** 8)).clip(max=1)


def _are_lines_parallel(xy: Array, lines: Array) -> bool:
    x, y = _centre_lines(xy, lines)
    # Twice a line's angle is the argument of its complex second moment.
    moments = np.bincount(lines, x**2 - y**2) + 2j * np.bincount(lines, x * y)
    return bool(
        np.abs(np.angle(moments[moments != 0] * moments.sum().conj())).max(initial=0)
        < 2 * _MAX_PARALLEL_ANGLE
    )


def _centre_lines(xy: Array, lines: Array) -> list[Array]:
    """Return x and y relative to the centroid of each sample's line."""
    return [axis - (np.bincount(lines, axis) / np.bincount(lines))[lines] for axis in xy.T]


def _remove_plane(centred_xy: Array, values: Array) -> Array:
    """Subtract the least-squares plane, with spikes clipped for the fit."""
    low, high = np.quantile(values, [0.05, 0.95])
    clipped = values.clip(2 * low - high, 2 * high - low)
    slopes = np.linalg.lstsq(centred_xy, clipped - clipped.mean())[0]
    return values - clipped.mean() - centred_xy @ slopes


def _assign_folds(xy: Array, lines: Array) -> Array:
    """Split each line into segments along its longer axis, and return which are odd."""
    counts, centred = np.bincount(lines), _centre_lines(xy, lines)
    spreads = np.sqrt([np.bincount(lines, axis**2) / counts for axis in centred])
    along = np.where((spreads[0] > spreads[1])[lines], *centred)
    lengths = np.sqrt(12) * spreads.max(axis=0) + 1e-9
    return np.floor(along / lengths[lines] * _SEGMENT_COUNT) % 2 == 1


class _OffsetRegression:
    """The regression of kriging errors on the lines' offsets, which have a Gaussian prior."""

    def __init__(self, errors: KrigingErrors, lines: Array, folds: Array, proximity: Array) -> None:
        self._errors, self._design, self._folds = errors, errors.sum_by_line(lines), folds
        self._proximity = proximity
        precision = errors.coefficients[:, 0]
        # No variogram fits all distances, so each half octave of precision has its own scale.
        self._groups = (2 * np.log2(precision / precision.min())).astype(int)

    def solve(self, values: Array) -> Array:
        """Return each line's offset."""
        errors = self._errors.evaluate(values)
        errors /= (scale := np.median(np.abs(errors)) + 1e-9 * np.abs(errors).mean() + 1e-300)
        weights = self._proximity / np.maximum(np.abs(errors) / 10, 1) ** 2
        normal = self._build_normal_matrix(weights)
        ridge = 1e-3 * normal.diagonal().mean() + 1e-12
        for _ in range(_ITERATION_COUNT):
            offsets = self._solve_ridge(normal, ridge, weights * errors)
            weights = self._compute_weights(errors - self._design @ offsets)
            normal = self._build_normal_matrix(weights)
            ridge = _update_ridge(normal, ridge, offsets)
        gain = self._cross_validate(errors, weights, ridge)
        offsets = self._solve_ridge(normal, ridge, weights * errors)
        independence = _estimate_local_variance(normal, offsets) / (offsets.var() + 1e-300)
        tolerance = 1 + (_MIN_DECISIVE_LINE_COUNT / len(offsets)) ** 4
        return scale * gain * min(tolerance * independence, 1) * offsets

    def _compute_weights(self, residuals: Array) -> Array:
        """Return robust inverse variances."""
        magnitudes = np.abs(residuals)
        magnitudes = magnitudes.clip(max=6 * np.quantile(magnitudes, 0.75)) + 1e-6
        totals, counts = np.bincount(self._groups, magnitudes), np.bincount(self._groups)
        scales = 1.1 * (totals + 5 * magnitudes.mean()) / (counts + 5)
        weights = 1 / (scales[self._groups] ** 2 + residuals**2 / DEGREES_OF_FREEDOM)
        return self._proximity * weights / (np.mean(weights * residuals**2) + 1e-3)

    def _cross_validate(self, errors: Array, weights: Array, ridge: float) -> float:
        """Return the fraction of the offsets that the held-out segments of the lines confirm."""
        predictions = np.zeros(len(errors))
        for is_test in (self._folds, ~self._folds):
            training = weights * ~is_test
            offsets = self._solve_ridge(
                self._build_normal_matrix(training), ridge, training * errors
            )
            predictions[is_test] = (self._design @ offsets)[is_test]
        # The added 1 keeps the offsets if one fold has no information, as with a single crossing.
        slope = (weights * predictions @ errors + 1) / (weights @ predictions**2 + 1)
        return float(np.clip(1.25 * slope, 0, 1))  # half of the data gives a slope below 1

    def _build_normal_matrix(self, weights: Array) -> sparse.csc_array:
        weighted = self._design.copy()
        weighted.data *= np.repeat(weights, np.diff(weighted.indptr))
        return self._design.T @ weighted

    def _solve_ridge(self, normal: sparse.csc_array, ridge: float, weighted_errors: Array) -> Array:
        """Solve by conjugate gradients, since a factorization would fill in."""
        matrix = normal + ridge * sparse.eye_array(normal.shape[0], format="csc")
        preconditioner = sparse.diags_array(1 / matrix.diagonal())
        moments = self._design.T @ weighted_errors
        return cg(matrix, moments, rtol=1e-8, maxiter=_MAX_SOLVER_STEPS, M=preconditioner)[0]


def _estimate_local_variance(normal: sparse.csc_array, offsets: Array) -> float:
    """Independent offsets differ between adjacent lines; a ridge along those lines does not."""
    return _LOCAL_VARIANCE_RATIO * float(
        np.mean((normal @ offsets) ** 2 / (normal.power(2).sum(axis=1) + 1e-300))
    )


def _update_ridge(normal: sparse.csc_array, ridge: float, offsets: Array) -> float:
    """Return the inverse of the offsets' variance, by MacKay's evidence update."""
    information = normal.diagonal()
    variance = offsets @ offsets / (np.sum(information / (information + ridge)) + 1e-30)
    local_variance = _estimate_local_variance(normal, offsets)
    return max(1 / (min(variance, local_variance) + 1e-30), 1e-12 * information.max(), 1e-12)
