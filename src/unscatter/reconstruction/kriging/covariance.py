"""Estimation of one channel's covariance by restricted maximum likelihood with a weak prior."""

from dataclasses import dataclass, replace

import numpy as np

from unscatter.core.arrays import Array
from unscatter.core.samples import Samples
from unscatter.reconstruction.kriging.likelihood import Block, Deviance, Parameters
from unscatter.reconstruction.kriging.matern import MaternCorrelation
from unscatter.reconstruction.kriging.neighbourhoods import MAX_GLOBAL_SAMPLES, Neighbourhoods

_MAX_LOCAL_BLOCKS, _SAMPLES_PER_BLOCK, _GLOBAL_BLOCK_SIZE = 24, 100, 300
_MAX_ITERATIONS, _MAX_HALVINGS = 30, 4
_TOLERANCE = 4  # a step whose slope predicts a smaller change of the deviance is the last
_ANISOTROPY, _SMOOTHNESS = slice(1, 3), 3  # indices in `Parameters`
_LOG_SMOOTHNESS_STEP = np.log(2) / 6  # so that the correlation's tables can be cached
# The range is in units of a typical block's radius. The prior matters only for few samples.
_PRIOR_MEAN = np.array(Parameters(0, 0, 0, 0, np.log(0.01)))
_PRIOR_DEVIATION = np.array(Parameters(2, 0.7, 0.7, 0.7, 4))
_LOWER_BOUNDS = np.array(Parameters(-20, -10, -10, -12 * _LOG_SMOOTHNESS_STEP, np.log(1e-12)))
_UPPER_BOUNDS = np.array(Parameters(6, 10, 10, 11 * _LOG_SMOOTHNESS_STEP, np.log(1e6)))
_INITIAL = np.array(Parameters(0, 0, 0, -3 * _LOG_SMOOTHNESS_STEP, np.log(0.04)))
_MAX_STEP = np.array(Parameters(4, 2, 2, 0.6, 10))


@dataclass(frozen=True)
class Covariance:
    """A Matern covariance. Offsets multiplied by `transform` are isotropic, with a range of 1."""

    sill: float
    transform: Array  # (2, 2)
    smoothness: float
    nugget: float  # of a sample of weight 1, relative to the sill; it includes the noise
    noise_fraction: float  # the part of the nugget that is measurement error

    def compute_correlations(self, squared_distances: Array) -> Array:
        return MaternCorrelation(squared_distances, self.smoothness).evaluate()


def fit_covariance(samples: Samples) -> Covariance:
    """Fit to one channel at distinct positions. The values must be of order 1."""
    block_indices = _select_blocks(samples)
    parts = [samples[indices] for indices in block_indices]
    radius = max(np.median([np.sqrt(part.xy.var(axis=0).sum()) for part in parts]), 1e-30)
    blocks = [Block(replace(part, xy=part.xy / radius)) for part in parts]
    parameters, sill = _estimate_parameters(blocks)
    a, b, c = parameters.compute_metric()[0]
    transform = np.linalg.cholesky([[a, b], [b, c]]) / radius
    smoothness, nugget = np.exp([parameters.log_smoothness, parameters.log_nugget])
    # A nugget within three standard errors of the stated noise is all noise.
    margin = 1 + 3 * np.sqrt(2 / len(np.unique(np.concatenate(block_indices))))
    noise_fraction = min(margin * samples.noise**2 / (sill * nugget), 1)
    return Covariance(sill, transform, smoothness, nugget, noise_fraction)


def _select_blocks(samples: Samples) -> list[Array]:
    """Return the indices of a bounded number of neighbourhoods, and of a global subsample."""
    count = len(samples.xy)
    if count <= MAX_GLOBAL_SAMPLES:
        return [np.arange(count)]
    neighbourhoods = Neighbourhoods(samples.xy)
    order = neighbourhoods.tree.indices  # close samples are close in this order
    block_count = min(count // _SAMPLES_PER_BLOCK, _MAX_LOCAL_BLOCKS)
    # Without the steepest pair, a rare mismatch could get no nugget and cause a large overshoot.
    centres = [*_subsample_evenly(order, block_count), _find_steepest_pair(samples, neighbourhoods)]
    blocks = [neighbourhoods.select_samples(samples.xy[index]) for index in centres]
    return [*blocks, _subsample_evenly(order, _GLOBAL_BLOCK_SIZE)]


def _subsample_evenly(indices: Array, count: int) -> Array:
    return indices[(2 * np.arange(count) + 1) * len(indices) // (2 * count)]


def _find_steepest_pair(samples: Samples, neighbourhoods: Neighbourhoods) -> int:
    """Return the index of the sample with the largest slope to its nearest neighbour."""
    distances, neighbours = neighbourhoods.tree.query(samples.xy, [2])
    differences = np.abs(samples.values - samples.values[neighbours[:, 0]])
    return int(np.argmax(differences / distances.clip(min=1e-100)))


def _estimate_parameters(blocks: list[Block]) -> tuple[Parameters, float]:
    """Return the parameters and the sill, by Newton's method with bounds and backtracking."""
    vector, prior_curvature = _INITIAL, 2 / _PRIOR_DEVIATION**2
    deviance = Deviance(blocks, Parameters(*vector))
    for _ in range(_MAX_ITERATIONS):
        gradient, hessian = deviance.differentiate()
        gradient += prior_curvature * (vector - _PRIOR_MEAN)
        hessian += np.diag(prior_curvature)
        step, inverse = _compute_newton_step(vector, gradient, hessian)
        slope = (_constrain_parameters(vector + step, inverse) - vector) @ gradient
        is_last = abs(slope) < _TOLERANCE
        if is_last and len(blocks) == 1:  # overlapping blocks give no valid Bayes factor
            step = _average_with_isotropic(vector + step, hessian) - vector
        # The last step may leave the optimum, by an insignificant increase of the deviance.
        limit = deviance.value + _compute_prior_deviance(vector) + is_last * _TOLERANCE
        for halving_count in range(_MAX_HALVINGS):
            candidate = _constrain_parameters(vector + step / 2**halving_count, inverse)
            trial = Deviance(blocks, Parameters(*candidate))
            if is_accepted := trial.value + _compute_prior_deviance(candidate) < limit:
                vector, deviance = candidate, trial
                break
        if is_last or not is_accepted:
            break
    return Parameters(*vector), deviance.sill


def _compute_prior_deviance(vector: Array) -> float:
    return float(np.square((vector - _PRIOR_MEAN) / _PRIOR_DEVIATION).sum())


def _compute_newton_step(vector: Array, gradient: Array, hessian: Array) -> tuple[Array, Array]:
    """Return the step and the inverse Hessian, damped to a step of about `_MAX_STEP`.

    Parameters that press against a bound are fixed.
    """
    is_free = np.where(gradient > 0, vector > _LOWER_BOUNDS, vector < _UPPER_BOUNDS)
    damping = np.diag(np.abs(gradient) / _MAX_STEP + ~is_free)
    inverse = np.linalg.inv(hessian * np.outer(is_free, is_free) + damping)
    return -inverse @ (gradient * is_free), inverse


def _constrain_parameters(vector: Array, inverse_hessian: Array) -> Array:
    """Round the smoothness, move the other parameters to compensate, and apply the bounds."""
    bounded = vector.clip(_LOWER_BOUNDS, _UPPER_BOUNDS)[_SMOOTHNESS]
    rounded = round(bounded / _LOG_SMOOTHNESS_STEP) * _LOG_SMOOTHNESS_STEP
    direction = inverse_hessian[_SMOOTHNESS] / inverse_hessian[_SMOOTHNESS, _SMOOTHNESS]
    vector = vector + (rounded - vector[_SMOOTHNESS]) * direction
    vector[_SMOOTHNESS] = rounded
    return vector.clip(_LOWER_BOUNDS, _UPPER_BOUNDS)


def _average_with_isotropic(vector: Array, hessian: Array) -> Array:
    """Average the optimum and the isotropic optimum, weighted by their posterior probabilities.

    The posterior is approximated by a Gaussian, whose density at zero anisotropy over the prior's
    is the Bayes factor of isotropy (the Savage-Dickey ratio).
    """
    covariance = 2 * np.linalg.inv(hessian)[:, _ANISOTROPY]
    scores = np.linalg.solve(covariance[_ANISOTROPY], vector[_ANISOTROPY])
    width_ratio = _PRIOR_DEVIATION[_ANISOTROPY].prod() / np.sqrt(
        np.linalg.det(covariance[_ANISOTROPY])
    )
    odds = width_ratio * np.exp(-scores @ vector[_ANISOTROPY] / 2)
    return vector - odds / (1 + odds) * covariance @ scores
