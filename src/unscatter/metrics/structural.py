"""Structural similarity (Wang, Bovik, Sheikh and Simoncelli 2004)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from unscatter.core.arrays import Array
from unscatter.core.validation import check_choice
from unscatter.metrics.preprocessing import downsample_to_viewing_size
from unscatter.metrics.validation import check_image_pair, check_min_size

_GAUSSIAN = np.exp(-(np.arange(-5, 6) ** 2) / (2 * 1.5**2))
# Each window's separable taps, and the Bessel correction of its variances.
_WINDOWS = {"gaussian": (_GAUSSIAN / _GAUSSIAN.sum(), 1), "uniform": (np.full(7, 1 / 7), 49 / 48)}
_C1, _C2 = 0.01**2, 0.03**2


class SsimTerms(NamedTuple):
    """The terms of SSIM for each window inside the images; `map` is the other three's product."""

    luminance: Array
    contrast: Array
    structure: Array
    map: Array


def ssim(
    reference: ArrayLike,
    image: ArrayLike,
    *,
    data_range: float | None = None,
    window: str = "gaussian",
    colour: str = "all",
    border: int = 0,
    downsample: bool = False,
) -> float:
    """Compute the structural similarity index.

    Parameters
    ----------
    reference, image : array_like of shape (H, W) or (H, W, C)
        Finite images of equal shape.
    data_range : float, optional
        Range of the possible values. Defaults to the range of an integer dtype; required for
        floats.
    window : {"gaussian", "uniform"}
        The published 11 x 11 Gaussian window (sigma 1.5), or scikit-image's default 7 x 7 window.
    colour : {"all", "luma", "grey"}
        Score every channel, the studio-range luma of BT.601 (as super-resolution papers do), or
        the greyscale of MATLAB's ``rgb2gray``.
    border : int
        Number of pixels to crop from each side first.
    downsample : bool
        First downsample to a shorter side near 256 pixels, as the authors' later code does.

    Returns
    -------
    float
        The mean over the channels and the windows inside the images; 1 for equal images.

    Examples
    --------
    >>> import numpy as np
    >>> from unscatter import metrics
    >>> round(metrics.ssim(np.full((16, 16), 0.4), np.full((16, 16), 0.8), data_range=1), 3)
    0.8
    """
    reference, image, data_range = check_image_pair(reference, image, data_range, colour, border)
    if downsample:
        reference, image = downsample_to_viewing_size(reference), downsample_to_viewing_size(image)
    channels = _iterate_channels(reference, image, data_range, window)
    return float(np.mean([channel.compute_map().mean() for channel in channels]))


def ssim_terms(
    reference: ArrayLike,
    image: ArrayLike,
    *,
    data_range: float | None = None,
    window: str = "gaussian",
    colour: str = "all",
    border: int = 0,
) -> SsimTerms:
    """Compute SSIM's luminance, contrast and structure terms, and their product.

    Parameters
    ----------
    reference, image : array_like of shape (H, W) or (H, W, C)
        Finite images of equal shape.
    data_range : float, optional
        Range of the possible values. Defaults to the range of an integer dtype; required for
        floats.
    window : {"gaussian", "uniform"}
        The published 11 x 11 Gaussian window (sigma 1.5), or scikit-image's default 7 x 7 window.
    colour : {"all", "luma", "grey"}
        Score every channel, the studio-range luma of BT.601 (as super-resolution papers do), or
        the greyscale of MATLAB's ``rgb2gray``.
    border : int
        Number of pixels to crop from each side first.

    Returns
    -------
    SsimTerms
        Arrays `luminance`, `contrast`, `structure` and `map`, with a value for each window inside
        the images and each channel; 2-D for one channel. The mean of `map` equals `ssim`.

    Examples
    --------
    >>> import numpy as np
    >>> from unscatter import metrics
    >>> metrics.ssim_terms(np.eye(16), np.eye(16), data_range=1).structure.shape
    (6, 6)
    """
    reference, image, data_range = check_image_pair(reference, image, data_range, colour, border)
    channels = [c.compute_terms() for c in _iterate_channels(reference, image, data_range, window)]
    terms = np.stack(channels, axis=-1) if len(channels) > 1 else np.array(channels[0])
    return SsimTerms(terms[0], terms[1], terms[2], terms.prod(axis=0))


class _LocalStatistics:
    """Windowed statistics of two planes whose data range is 1."""

    def __init__(self, x: Array, y: Array, window: str) -> None:
        self._taps, self._correction = _WINDOWS[check_choice(window, _WINDOWS, "window")]
        check_min_size(x, len(self._taps), f"SSIM with window={window!r}")
        self._x, self._y = x, y
        self._x_mean, self._y_mean = x_mean, y_mean = self._filter(x), self._filter(y)
        self._luminance = (2 * x_mean * y_mean + _C1) / (x_mean**2 + y_mean**2 + _C1)
        self._covariance = self._correction * (self._filter(x * y) - x_mean * y_mean)

    def compute_map(self) -> Array:
        """Return the product of the three terms, with one filter pass fewer."""
        variance_sum = self._filter(self._x**2 + self._y**2) - self._x_mean**2 - self._y_mean**2
        denominator = self._correction * variance_sum + _C2
        return self._luminance * (2 * self._covariance + _C2) / denominator

    def compute_terms(self) -> list[Array]:
        """Return the luminance, contrast and structure terms."""
        x_std, y_std = (
            np.sqrt(self._correction * (self._filter(plane**2) - mean**2).clip(min=0))
            for plane, mean in ((self._x, self._x_mean), (self._y, self._y_mean))
        )
        contrast = (2 * x_std * y_std + _C2) / (x_std**2 + y_std**2 + _C2)
        return [self._luminance, contrast, (self._covariance + _C2 / 2) / (x_std * y_std + _C2 / 2)]

    def _filter(self, plane: Array) -> Array:
        from scipy.ndimage import correlate1d

        valid = slice(len(self._taps) // 2, -(len(self._taps) // 2))
        return correlate1d(correlate1d(plane, self._taps, 0)[valid], self._taps, 1)[:, valid]


def _iterate_channels(
    reference: Array, image: Array, data_range: float, window: str
) -> Iterator[_LocalStatistics]:
    for channel in range(reference.shape[2]):
        x, y = (np.divide(a[..., channel], data_range, dtype=float) for a in (reference, image))
        yield _LocalStatistics(x, y, window)
