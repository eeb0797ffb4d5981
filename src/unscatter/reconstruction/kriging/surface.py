"""The kriging prediction and its standard deviation, as surfaces in the user's units."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from unscatter.core.arrays import Array
from unscatter.core.samples import Samples
from unscatter.core.surface import ConcatenatedSurface, ReconstructionRequest, Surface
from unscatter.reconstruction.execution import limit_blas_threads
from unscatter.reconstruction.kriging.binning import fit_binned_covariance
from unscatter.reconstruction.kriging.neighbourhoods import MAX_GLOBAL_SAMPLES
from unscatter.reconstruction.kriging.predictor import GlobalPredictor, LocalPredictor
from unscatter.reconstruction.sample_groups import get_weights

_COINCIDENCE_DISTANCE = 1e-9  # relative to the samples' extent; it absorbs rounding
_MAX_COORDINATE = 1e30  # relative to the samples' extent; it keeps squared distances finite


class _SamplePositions:
    """The samples' positions in a frame in which their extent is 1, shared by all channels."""

    def __init__(self, xy: Array, pixel_aspect_ratio: float) -> None:
        axis_scale = np.array([1, pixel_aspect_ratio])
        self._origin = np.median(xy, axis=0)
        self._scale = axis_scale / ((np.ptp(xy, axis=0) * axis_scale).max() or 1)
        self.tree = KDTree(self.normalize_points(xy), balanced_tree=False)

    def normalize_points(self, xy: Array) -> Array:
        return ((xy - self._origin) * self._scale).clip(-_MAX_COORDINATE, _MAX_COORDINATE)

    def match_samples(self, points: Array) -> tuple[Array, Array]:
        """Return the indices of the normalized points that lie on a sample, and of the samples."""
        nearest = self.tree.query(points, distance_upper_bound=_COINCIDENCE_DISTANCE)[1]
        queries = np.flatnonzero(nearest < self.tree.n)
        return queries, nearest[queries]


class _ChannelSurface(Surface):
    """One channel: a continuous field, plus the part of the nugget that is not noise.

    That part is variation at distances too short to resolve. It is known only at the samples, and
    counts as error everywhere else.
    """

    channel_count = 1

    def __init__(
        self, samples: Samples, positions: _SamplePositions, estimates_noise: bool
    ) -> None:
        low, high = samples.values.min() / 2, samples.values.max() / 2
        self._offset, self._scale = low + high, max(high - low, samples.noise)
        self._positions = positions
        self._samples = replace(
            samples,
            xy=positions.tree.data,
            values=(samples.values - self._offset) / (self._scale or 1),
            noise=samples.noise / (self._scale or 1),
        )
        binned, covariance = fit_binned_covariance(self._samples)
        self._covariance = replace(covariance, noise_fraction=1) if estimates_noise else covariance
        is_small = len(binned.xy) <= MAX_GLOBAL_SAMPLES
        self._predictor = (GlobalPredictor if is_small else LocalPredictor)(binned, covariance)

    def evaluate_points(self, xy: Array) -> Array:
        points = self._positions.normalize_points(xy)
        with limit_blas_threads():
            values = self._predictor.predict_values(points)
        queries, indices = self._positions.match_samples(points)
        measured = self._samples.values[indices]
        values[queries] = measured + self._covariance.noise_fraction * (values[queries] - measured)
        return self._offset + self._scale * values

    def evaluate_deviations(self, xy: Array) -> Array:
        points, fraction = self._positions.normalize_points(xy), self._covariance.noise_fraction
        with limit_blas_threads():
            continuous = self._predictor.predict_variances(points)
        unresolved = (1 - fraction) * self._covariance.nugget
        variances = continuous + unresolved
        queries, indices = self._positions.match_samples(points)
        weights = get_weights(self._samples)[indices, None]
        variances[queries] = fraction * (fraction * continuous[queries] + unresolved / weights)
        return self._scale * np.sqrt(self._covariance.sill * variances)

    def predict_error(self) -> Surface:
        return _DeviationSurface(self)


class _DeviationSurface(Surface):
    channel_count = 1

    def __init__(self, surface: _ChannelSurface) -> None:
        self._surface = surface

    def evaluate_points(self, xy: Array) -> Array:
        return self._surface.evaluate_deviations(xy)


def fit_kriging(request: ReconstructionRequest) -> Surface:
    """Fit a covariance to each channel separately. Samples are treated as points."""
    spec, samples = request.spec, request.samples.merge_duplicates()
    positions = _SamplePositions(samples.xy, spec.pixel_aspect_ratio)
    channels = (replace(samples, values=row[:, None].astype(float)) for row in samples.values.T)
    with limit_blas_threads():
        surfaces = [_ChannelSurface(part, positions, spec.estimates_noise) for part in channels]
    return ConcatenatedSurface([([index], surface) for index, surface in enumerate(surfaces)])
