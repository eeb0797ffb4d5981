"""Estimation of an offset for each row of an image.

A profile, with one level for each row, is the sum of the offsets and the surface's own profile.
Contrasts between groups of columns contain no offsets, so they measure the spectrum of the
surface's part, which `filter_profile` needs to separate the two.
"""

import numpy as np
from scipy import ndimage

from unscatter.core.arrays import Array
from unscatter.reconstruction.cleaning.line_levelling import estimate_line_offsets
from unscatter.reconstruction.cleaning.profile_filter import estimate_power, filter_profile

_MIN_SIZE = 16
_MIN_MEAN_OVERLAP = 0.5  # the fraction of the columns in which adjacent rows are both known
_MIN_OVERLAP = 0.05
_MAX_IRREGULAR_FRACTION = 0.05  # of the gaps between rows
_MAX_GAP_RATIO = 4
_TRANSPOSED_ROW_COUNT = 128
_TRANSPOSED_FREQUENCY_COUNT = 6
_SPREAD_COLUMN_COUNT = 64
_MAX_DEVIATION = 4  # relative to the 97th percentile; a spike would dominate the mean of its row
_VARIANCE_WINDOW = (3, 9)


def estimate_row_offsets(image: Array) -> Array:
    """Return the (H, 1, C) offsets to subtract from an (H, W, C) image. NaN is ignored."""
    offsets = np.zeros((len(image), 1, image.shape[2]))
    for channel, plane in enumerate(np.moveaxis(image, 2, 0)):
        is_known = np.isfinite(plane)
        rows, columns = np.flatnonzero(is_known.any(axis=1)), is_known.any(axis=0)
        if _is_dense(is_known[rows].compress(columns, axis=1), np.diff(rows)):
            cropped = np.where(is_known, plane, np.nan)[rows].compress(columns, axis=1)
            offsets[rows, 0, channel] = _level_rows(cropped.astype(float, copy=False), rows)
        else:
            positions = np.argwhere(is_known)
            offsets[positions[:, 0], :, channel] = estimate_line_offsets(
                positions.astype(float), plane[is_known][:, None], positions[:, 0]
            )
    return offsets


def _is_dense(is_known: Array, gaps: Array) -> bool:
    """Return whether the rows are evenly spaced and overlap enough to be compared by column."""
    if min(is_known.shape) < _MIN_SIZE:
        return False
    overlaps = (is_known[1:] & is_known[:-1]).mean(axis=1)
    return bool(
        overlaps.mean() >= _MIN_MEAN_OVERLAP
        and overlaps.min() >= _MIN_OVERLAP
        and np.mean(gaps > gaps.min()) <= _MAX_IRREGULAR_FRACTION
        and gaps.max() <= _MAX_GAP_RATIO * gaps.min()
    )


def _level_rows(plane: Array, rows: Array) -> Array:
    """Blend the offsets from four profiles, each of which suits some surfaces. Modifies `plane`."""
    levels = _compute_row_medians(plane)
    scale = np.nanmax(plane) - np.nanmin(plane)
    if not scale:
        return np.zeros(len(plane))
    # Without this shift, a tilt would make a step at each missing row.
    shifts = np.polyfit(rows, levels, 1)[0] * (rows - np.linspace(rows[0], rows[-1], len(rows)))
    plane -= shifts[:, None]
    plane /= scale
    vertical = _RowDifferences(plane)
    horizontal = _RowDifferences(plane[:: len(plane) // _TRANSPOSED_ROW_COUNT or 1].T)
    estimates = []
    for is_robust, median_steps in (
        (False, np.diff(levels - shifts) / scale),
        (True, vertical.medians),
    ):
        steps, contrasts = vertical.compute_profile(is_robust)
        transposed = horizontal.compute_profile(is_robust)[0]
        power = _estimate_surface_power(contrasts, transposed)
        estimates += [
            filter_profile(s, power, transposed.mean(), vertical.spreads)
            for s in (steps, median_steps)
        ]
    offsets, variances = zip(*estimates, strict=True)
    return scale * np.average(offsets, axis=0, weights=(np.array(variances) + 1e-40) ** -3)


def _estimate_surface_power(contrasts: Array, transposed_steps: Array) -> Array:
    """Add the lowest frequencies, which are common to all columns, from the transposed profile."""
    height, width = len(contrasts) + 1, len(transposed_steps) + 1
    frequencies = np.arange(height - 1)
    power = estimate_power(transposed_steps[:, None]) * height / width
    power = np.interp((frequencies + 1) / height, np.arange(1, width) / width, power)
    taper = 1 + (frequencies / _TRANSPOSED_FREQUENCY_COUNT) ** 2
    return estimate_power(contrasts) + 0.7 * power / taper


def _compute_row_medians(table: Array) -> Array:
    """Return each row's median without NaN, or 0 if it has no other value."""
    ordered, counts = np.sort(table, axis=1), np.isfinite(table).sum(axis=1)
    middle = np.take_along_axis(ordered, np.column_stack([(counts - 1) // 2, counts // 2]), axis=1)
    return np.nan_to_num(middle.mean(axis=1))


class _RowDifferences:
    """The differences between adjacent rows, as a median for each and the deviations from it."""

    def __init__(self, plane: Array) -> None:
        differences = np.diff(plane, axis=0)
        self.medians = _compute_row_medians(differences)
        self._is_known = np.isfinite(differences)
        self._deviations = np.where(self._is_known, differences - self.medians[:, None], 0)
        subset = self._deviations[:, :: plane.shape[1] // _SPREAD_COLUMN_COUNT + 1]
        self.spreads = np.quantile(np.abs(subset), 0.8, axis=1)
        limit = _MAX_DEVIATION * np.quantile(np.abs(subset), 0.97)
        self._deviations.clip(-limit, limit, out=self._deviations)

    def compute_profile(self, is_robust: bool) -> tuple[Array, Array]:
        """Return each row's mean difference, and three cosine contrasts between its columns."""
        weights = self._compute_robust_weights() if is_robust else self._is_known.astype(float)
        angles = np.pi * (np.arange(weights.shape[1]) + 0.5) / weights.shape[1]
        basis = np.cos(np.outer(angles, np.arange(4))) * np.sqrt([1, 2, 2, 2])
        totals, sums = weights @ basis, (weights * self._deviations) @ basis
        norms = totals[:, :1] + 1e-30
        means = sums[:, :1] / norms
        return self.medians + means[:, 0], ((sums - means * totals) / norms)[:, 1:]

    def _compute_robust_weights(self) -> Array:
        """Return weights that discount textured regions and edges."""
        variance = ndimage.uniform_filter(np.abs(self._deviations), _VARIANCE_WINDOW) ** 2
        typical = np.median(variance[::3, ::3])
        variance += 0.3 * typical + 1e-3 * variance.mean() + 1e-40
        return self._is_known / (2 * variance + self._deviations**2)
