"""SciPy's interpolators, made finite everywhere and safe for repeated or collinear positions."""

from collections.abc import Callable

import numpy as np
from scipy.interpolate import CloughTocher2DInterpolator, LinearNDInterpolator, RBFInterpolator
from scipy.spatial import KDTree, QhullError

from unscatter.core.arrays import Array
from unscatter.core.surface import ReconstructionRequest, Surface
from unscatter.reconstruction.normalization import RangeScaler

_SPLINE_NEIGHBOUR_COUNT = 32
_MIN_VARIANCE_RATIO = 1e-3  # of a neighbourhood's positions, across over along
_SPLINE_POINT_BATCH_SIZE = 1 << 15

InterpolatorFactory = Callable[[Array, Array], Callable[[Array], Array]]


class _BaselineSurface(Surface):
    """An interpolator, and the nearest sample wherever that returns NaN."""

    def __init__(self, request: ReconstructionRequest, factory: InterpolatorFactory | None) -> None:
        samples = request.samples.merge_duplicates()
        self.channel_count = samples.values.shape[1]
        self._position_scale = np.array([1, request.spec.pixel_aspect_ratio])
        points = samples.xy * self._position_scale
        self._tree = KDTree(points, balanced_tree=False)
        self._values = samples.values.astype(float)
        # The cubic's gradient estimate stops at an absolute tolerance, so it needs a known scale.
        self._scaler = RangeScaler.fit(self._values)
        try:
            self._interpolator = factory and factory(points, self._scaler.transform(self._values))
        except QhullError:  # fewer than three points, or collinear ones
            self._interpolator = None

    def evaluate_points(self, xy: Array) -> Array:
        points = xy * self._position_scale
        values = np.full((len(points), self.channel_count), np.nan)
        if self._interpolator is not None and len(points):
            values = self._scaler.inverse_transform(self._interpolator(points))
        is_outside = np.isnan(values[:, 0])
        values[is_outside] = self._values[self._tree.query(points[is_outside], workers=-1)[1]]
        return values


class _LocalSpline:
    """A thin-plate spline through the nearest samples; linear where those are collinear."""

    def __init__(self, points: Array, values: Array) -> None:
        self._linear = LinearNDInterpolator(points, values)
        self._count = min(_SPLINE_NEIGHBOUR_COUNT, len(points))
        self._spline = RBFInterpolator(points, values, self._count, kernel="thin_plate_spline")
        self._tree = KDTree(points)

    def __call__(self, queries: Array) -> Array:
        batches = np.array_split(queries, len(queries) // _SPLINE_POINT_BATCH_SIZE + 1)
        return np.concatenate([self._interpolate_batch(batch) for batch in batches])

    def _interpolate_batch(self, queries: Array) -> Array:
        neighbours = self._tree.data[self._tree.query(queries, self._count)[1]]
        neighbours -= neighbours.mean(axis=1, keepdims=True)
        minor, major = np.linalg.eigvalsh(neighbours.mT @ neighbours).T
        is_planar = minor > _MIN_VARIANCE_RATIO * major
        values = self._linear(queries)
        if is_planar.any():
            values[is_planar] = self._spline(queries[is_planar])
        return values


def fit_nearest(request: ReconstructionRequest) -> Surface:
    return _BaselineSurface(request, None)


def fit_linear(request: ReconstructionRequest) -> Surface:
    return _BaselineSurface(request, LinearNDInterpolator)


def fit_cubic(request: ReconstructionRequest) -> Surface:
    return _BaselineSurface(request, CloughTocher2DInterpolator)


def fit_thin_plate(request: ReconstructionRequest) -> Surface:
    return _BaselineSurface(request, _LocalSpline)
