"""The motion, the change of level and the changed areas between two sparsely sampled frames.

Each frame's probes are compared with the other frame's reconstruction.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft, ndimage

from unscatter.core.arrays import Array
from unscatter.core.samples import Samples
from unscatter.reconstruction.cell_grid import CellGrid, find_nearest_pixels, is_inside_image
from unscatter.reconstruction.frame_model import Comparison, FrameModel

_INITIAL_PROBE_COUNT = 700
_AFFINE_PROBE_COUNTS = _INITIAL_PROBE_COUNT, 6000  # of each Gauss-Newton step
_AFFINE_DAMPING = np.diag([1, 10, 10] * 2)  # inverse squared pixels, across the image
_OUTLIER_RATIO = 4.0  # the squared residual, in variances, that halves a probe's weight
_MAX_PROBE_LOSS = 6.0
_MIN_CORRELATION_SCORE = 5.5  # in standard deviations
_SUFFICIENT_CORRELATION = 0.55
_MOTION_CELL_SIZE = 4.0  # in probe spacings
_LOCAL_STEP_COUNT = 2
_MIN_LOCAL_SCORE = 1.6  # the mean chi-square statistic that justifies local terms
_CHANGE_CELL_SIZE = 0.9
_CHANGE_SIGMA = 0.95  # cells
_CHANGE_THRESHOLDS = 0.6, 1.2  # of the hysteresis
_VARIANCE_FLOOR = 0.1  # relative to the gap variance
_MIN_UNCHANGED_FRACTION = 0.4


@dataclass(frozen=True)
class Transformation:
    """The map from a source frame's positions and values to a target frame's."""

    affine: Array  # (3, 3), of homogeneous positions (x, y, 1)
    offsets: Array  # (C, 1)
    grid: CellGrid
    local_terms: Array | None = None  # (2 + C, *grid.shape) further displacements and offsets

    def invert(self) -> "Transformation":
        local_terms = None if self.local_terms is None else -self.local_terms
        return Transformation(np.linalg.inv(self.affine), -self.offsets, self.grid, local_terms)

    def apply(self, positions: Array, values: Array) -> tuple[Array, Array, Array]:
        """Return the new positions and values, and the midpoints that index maps of the pair."""
        moved = self.affine[:2, :2] @ positions + self.affine[:2, 2:]
        midpoints, values = (positions + moved) / 2, values + self.offsets.astype(values.dtype)
        if self.local_terms is not None:
            terms = self.grid.interpolate_planes(self.local_terms, midpoints)
            moved += terms[:2]
            values += terms[2:]
        return moved, values, midpoints


@dataclass(frozen=True)
class Registration:
    transformation: Transformation
    grid: CellGrid
    is_changed: Array  # of `grid.shape`

    def invert(self) -> "Registration":
        return replace(self, transformation=self.transformation.invert())

    def transform_samples(self, samples: Samples) -> Samples:
        """Move source samples to the target frame, without those outside it or in changed areas."""
        positions, values, midpoints = self.transformation.apply(samples.xy.T, samples.values.T)
        is_inside = is_inside_image(positions, self.grid.image_shape)
        is_kept = is_inside & ~self.is_changed.take(self.grid.find_cells(midpoints))
        is_related = is_kept.sum() > _MIN_UNCHANGED_FRACTION * is_inside.sum()
        moved = replace(samples, xy=positions.T, values=values.T)
        return moved[np.flatnonzero(is_kept & is_related)]


def register_frames(
    source: FrameModel, target: FrameModel, initial: Registration | None
) -> Registration | None:
    """Fit the motion by robust Gauss-Newton steps. Return None if the frames are unrelated."""
    pair = _FramePair(source, target)
    transformation = pair.select_start(initial.transformation.affine if initial else np.eye(3))
    for probe_count in _AFFINE_PROBE_COUNTS:
        transformation = pair.refine_affine(transformation, probe_count)
    if not pair.is_correlated(transformation):
        return None
    comparison, midpoints = pair.compare_probes(transformation)
    for _ in range(_LOCAL_STEP_COUNT):
        local_terms = _refine_local_terms(transformation, comparison, midpoints)
        if local_terms is None:
            break
        transformation = replace(transformation, local_terms=local_terms)
        comparison, midpoints = pair.compare_probes(transformation)
    return Registration(transformation, *pair.detect_changes(comparison, midpoints))


class _FramePair:
    def __init__(self, source: FrameModel, target: FrameModel) -> None:
        self._source, self._target, self._shape = source, target, source.shape
        self._spacing = min(source.probe_spacing, target.probe_spacing)
        product = target.detail_spectrum * source.detail_spectrum.conj()
        self._correlations = fft.irfft2(product, self._shape)

    def compare_probes(
        self, transformation: Transformation, count: int | None = None
    ) -> tuple[Comparison, Array]:
        """Return source minus target at `count` probes of each frame, and their midpoints."""

        def compare(first: FrameModel, second: FrameModel, forward: Transformation) -> list[Array]:
            probes = first.probe_positions[:, :count], first.probe_values[:, :count]
            positions, values, midpoints = forward.apply(*probes)
            return [*second.compare_values(positions, values), midpoints]

        forward = compare(self._source, self._target, transformation)
        backward = compare(self._target, self._source, transformation.invert())
        backward[0] *= -1
        *arrays, midpoints = (
            np.concatenate(pair, -1) for pair in zip(forward, backward, strict=True)
        )
        return Comparison(*arrays), midpoints

    def select_start(self, affine: Array) -> Transformation:
        """Return `affine`, or the shift that maximizes the correlation if that fits better."""
        offsets = np.zeros((len(self._source.probe_values), 1))
        start = Transformation(
            affine, offsets, CellGrid(self._shape, _MOTION_CELL_SIZE * self._spacing)
        )
        shift, centre = np.eye(3), [self._shape[1] / 2, self._shape[0] / 2, 1]
        shift[:2, 2] = self._find_correlation_peak()
        if np.abs((shift - affine) @ centre).max() <= 1:
            return start
        return min(start, replace(start, affine=shift), key=self._compute_loss)

    def refine_affine(self, transformation: Transformation, probe_count: int) -> Transformation:
        comparison, midpoints = self.compare_probes(transformation, probe_count)
        comparison, levels = _subtract_medians(comparison)
        xx, xy, yy, xr, yr = _compute_normal_terms(comparison, _compute_weights(comparison))
        height, width = self._shape
        to_basis = np.array([[0, 0, 1], [1 / width, 0, -0.5], [0, 1 / height, -0.5]])
        basis = to_basis[:, :2] @ midpoints + to_basis[:, 2:]
        xx, xy, yy = ((basis * term) @ basis.T for term in (xx, xy, yy))
        matrix = np.vstack([np.hstack([xx, xy]), np.hstack([xy, yy])]) + _AFFINE_DAMPING
        step = np.linalg.lstsq(matrix, np.concatenate([basis @ xr, basis @ yr]))[0]
        affine = transformation.affine.copy()
        affine[:2] += step.reshape(2, 3) @ to_basis
        if not 0.5 < np.linalg.det(affine) < 2:  # the step diverged
            return transformation
        return replace(transformation, affine=affine, offsets=transformation.offsets - levels)

    def is_correlated(self, transformation: Transformation) -> bool:
        """Return whether the aligned frames' detail correlates more than it would by chance."""
        source = self._source
        moved = transformation.apply(source.probe_positions, source.probe_values)[0]
        first = source.detail.take(find_nearest_pixels(source.probe_positions, self._shape))
        second = self._target.detail.take(find_nearest_pixels(moved, self._shape))
        second *= is_inside_image(moved, self._shape)
        norms = np.linalg.norm(source.detail) * np.linalg.norm(self._target.detail)
        # The correlations at all other shifts show how large one is by chance.
        deviation = max(self._correlations.std() / (norms or 1), 1 / math.sqrt(len(first)))
        threshold = min(_MIN_CORRELATION_SCORE * deviation, _SUFFICIENT_CORRELATION)
        return bool(first @ second > threshold * np.linalg.norm(first) * np.linalg.norm(second))

    def detect_changes(self, comparison: Comparison, midpoints: Array) -> tuple[CellGrid, Array]:
        """Mask the cells in which each frame's probes contradict the other frame.

        A contradiction in one direction alone is detail that lies between one frame's samples.
        """
        grid = CellGrid(self._shape, _CHANGE_CELL_SIZE * self._spacing)
        floor = _VARIANCE_FLOOR * (self._source.gap_variance + self._target.gap_variance) / 2
        scores = np.log1p(comparison.squares / (comparison.variances + floor))
        terms, cells = (
            np.array([scores, np.isfinite(comparison.variances)]),
            grid.find_cells(midpoints),
        )
        count, means = self._source.probe_positions.shape[1], []
        for part in (slice(count), slice(count, None)):
            sums, counts = grid.sum_locally(cells[part], terms[:, part], _CHANGE_SIGMA)
            means.append(sums / (counts + 1))
        is_weak, is_changed = (np.minimum(*means) > level for level in _CHANGE_THRESHOLDS)
        if is_changed.any():
            is_changed = ndimage.binary_dilation(is_changed, iterations=2, mask=is_weak)
            is_changed = ndimage.binary_dilation(is_changed)
        return grid, is_changed

    def _find_correlation_peak(self) -> Array:
        """Return the whole-pixel (x, y) shift that best aligns the frames' detail."""
        size = np.array(self._shape)
        peak = np.unravel_index(self._correlations.argmax(), self._shape)
        return ((peak + size // 2) % size - size // 2)[::-1]

    def _compute_loss(self, transformation: Transformation) -> float:
        comparison = self.compare_probes(transformation, _INITIAL_PROBE_COUNT)[0]
        comparison = _subtract_medians(comparison)[0]
        losses = np.minimum(comparison.squares / comparison.variances, _MAX_PROBE_LOSS)
        return float(np.where(np.isinf(comparison.variances), _MAX_PROBE_LOSS / 2, losses).sum())


def _refine_local_terms(
    transformation: Transformation, comparison: Comparison, midpoints: Array
) -> Array | None:
    """Return each cell's displacement and offsets, shrunk to 0 where they are not significant."""
    grid, weights = transformation.grid, _compute_weights(comparison)
    terms = [_compute_normal_terms(comparison, weights), weights, weights * comparison.residuals]
    sums = grid.sum_locally(grid.find_cells(midpoints), np.vstack(terms), 1)
    xx, xy, yy, xr, yr, total = sums[:6]
    offsets = -sums[6:] / (total + 1)
    if (previous := transformation.local_terms) is not None:
        xr, yr = xr + xx * previous[0] + xy * previous[1], yr + xy * previous[0] + yy * previous[1]
        offsets += previous[2:]
    xx, yy = xx * 1.001 + 1, yy * 1.001 + 1  # keeps the system definite along a straight edge
    shifts = np.array([yy * xr - xy * yr, xx * yr - xy * xr]) / (xx * yy - xy**2)
    scores = np.array([shifts[0] * xr + shifts[1] * yr, np.square(offsets).sum(axis=0) * total])
    if previous is None and scores.mean(axis=(1, 2)).max() < _MIN_LOCAL_SCORE:
        return None
    factors = 1 - 1 / np.maximum(scores, 1)  # the James-Stein estimator
    return np.concatenate([shifts * factors[0], offsets * factors[1]])


def _subtract_medians(comparison: Comparison) -> tuple[Comparison, Array]:
    subset = comparison.residuals[:, :: len(comparison.variances) // 1000 + 1]
    middle = subset.shape[1] // 2
    medians = np.partition(subset, middle)[:, middle, None]
    return comparison._replace(residuals=comparison.residuals - medians), medians


def _compute_weights(comparison: Comparison) -> Array:
    """Return the inverse variances, reduced for outliers as under a Cauchy distribution."""
    return 1 / (comparison.variances + comparison.squares / _OUTLIER_RATIO)


def _compute_normal_terms(comparison: Comparison, weights: Array) -> Array:
    """Return each probe's terms xx, xy, yy, xr and yr of a displacement's normal equations."""
    (x, y), residuals = comparison.gradients, comparison.residuals
    return np.array([x * x, x * y, y * y, x * residuals, y * residuals]).sum(axis=1) * weights
