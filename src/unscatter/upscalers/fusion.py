"""Multi-frame super-resolution (Irani and Peleg 1991) of translated (H, W, C) frames."""

from collections.abc import Sequence

import numpy as np
from scipy import fft, ndimage

from unscatter.core.arrays import Array, Shape
from unscatter.core.grid import Grid
from unscatter.core.progress import track_progress
from unscatter.sampling.kernels import CUBIC, LANCZOS
from unscatter.sampling.resample import interpolate_grid, make_grid_interpolator, resize
from unscatter.upscalers.finite_differences import compute_gradient

_REGISTRATION_ITERATIONS = 6
_FUSION_ITERATIONS = 30
_MARGIN = 3  # border pixels with blur and resampling artifacts


def estimate_shift(reference: Array, frame: Array) -> Array:
    """Estimate the (x, y) translation of `frame` by Lucas-Kanade iterations."""
    # The blur suppresses aliasing, which is not shift-invariant.
    fixed, moving = (ndimage.gaussian_filter(f.mean(axis=2), 0.8) for f in (reference, frame))
    shift = _estimate_integer_shift(fixed, moving)
    gradient = compute_gradient(fixed)
    y, x = map(np.arange, fixed.shape)
    is_interior = _compute_inside_mask(x, y, fixed.shape, _MARGIN)
    for _ in range(_REGISTRATION_ITERATIONS):
        positions = x + shift[0], y + shift[1]
        residual = fixed - interpolate_grid(moving, *positions, LANCZOS)
        overlap = is_interior & _compute_inside_mask(*positions, fixed.shape, _MARGIN)
        jacobian = np.stack([gradient[overlap].real, gradient[overlap].imag], axis=1)
        shift += np.linalg.lstsq(jacobian, residual[overlap])[0].clip(-1, 1)
    return shift


def back_project_frames(frames: Sequence[Array], shifts: Array, shape: Shape) -> Array:
    """Return the image, aligned with shift (0, 0), that best reproduces `frames` if downscaled."""
    coarse = Grid.from_shape(frames[0].shape[:2])
    projections = [_FrameProjection(coarse, Grid(shape, coarse.extent), shift) for shift in shifts]
    counts = np.maximum(sum(p.compute_coverage() for p in projections), 1)
    image = resize(frames[0], shape)
    for _ in track_progress(range(_FUSION_ITERATIONS), "Fusing"):
        pairs = zip(projections, frames, strict=True)
        image += sum(p.back_project_residual(image, frame) for p, frame in pairs) / counts
    return image


class _FrameProjection:
    """The resampling between a frame's `coarse` grid, moved by `shift`, and the `fine` grid."""

    def __init__(self, coarse: Grid, fine: Grid, shift: Array) -> None:
        stretch = max(1 / fine.step[1], 1), max(1 / fine.step[0], 1)
        positions = fine.x_to_columns(coarse.x - shift[0]), fine.y_to_rows(coarse.y - shift[1])
        self._downscale = make_grid_interpolator(fine.shape, *positions, CUBIC, stretch)
        self._is_outside = ~_compute_inside_mask(*positions, fine.shape)
        self._positions = fine.x + shift[0], fine.y + shift[1]
        self._upscale = make_grid_interpolator(coarse.shape, *self._positions, CUBIC)

    def compute_coverage(self) -> Array:
        """Return the (H, W, 1) mask of fine pixels inside the frame."""
        return _compute_inside_mask(*self._positions, self._is_outside.shape)[..., None]

    def back_project_residual(self, image: Array, frame: Array) -> Array:
        residual = frame - self._downscale(image)
        residual[self._is_outside] = 0
        return self._upscale(residual) * self.compute_coverage()


def _estimate_integer_shift(fixed: Array, moving: Array) -> Array:
    """Locate the peak of the cross-correlation, which is partly whitened to sharpen it."""
    window = np.outer(*map(np.hanning, fixed.shape))
    spectra = [fft.rfft2((plane - plane.mean()) * window) for plane in (fixed, moving)]
    cross = spectra[1] * spectra[0].conj()
    correlation = fft.irfft2(np.sqrt(np.abs(cross)) * np.exp(1j * np.angle(cross)), fixed.shape)
    peak, sizes = np.unravel_index(correlation.argmax(), fixed.shape), np.array(fixed.shape)
    return ((peak + sizes // 2) % sizes - sizes // 2)[::-1].astype(float)


def _compute_inside_mask(x: Array, y: Array, shape: Shape, margin: float = 0) -> Array:
    """Mark the (len(y), len(x)) positions that are at least `margin` inside an image's extent."""
    rows = np.abs(y + 0.5 - shape[0] / 2) <= shape[0] / 2 - margin
    return np.outer(rows, np.abs(x + 0.5 - shape[1] / 2) <= shape[1] / 2 - margin)
