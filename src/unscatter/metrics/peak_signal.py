"""Peak signal-to-noise ratio."""

import math

import numpy as np
from numpy.typing import ArrayLike

from unscatter.metrics.validation import check_image_pair


def psnr(
    reference: ArrayLike,
    image: ArrayLike,
    *,
    data_range: float | None = None,
    colour: str = "all",
    border: int = 0,
) -> float:
    """Compute the peak signal-to-noise ratio over all pixels and channels.

    Parameters
    ----------
    reference, image : array_like of shape (H, W) or (H, W, C)
        Finite images of equal shape.
    data_range : float, optional
        Range of the possible values. Defaults to the range of an integer dtype; required for
        floats.
    colour : {"all", "luma", "grey"}
        Score every channel, the studio-range luma of BT.601 (as super-resolution papers do), or
        the greyscale of MATLAB's ``rgb2gray``.
    border : int
        Number of pixels to crop from each side first.

    Returns
    -------
    float
        PSNR in dB; infinite for equal images.

    Examples
    --------
    >>> import numpy as np
    >>> from unscatter import metrics
    >>> round(metrics.psnr(np.zeros((4, 4)), np.full((4, 4), 0.1), data_range=1), 2)
    20.0
    """
    reference, image, data_range = check_image_pair(reference, image, data_range, colour, border)
    difference = np.subtract(reference, image, dtype=float).ravel() / data_range
    mean_squared_error = difference @ difference / len(difference)
    return -10 * math.log10(mean_squared_error) if mean_squared_error else math.inf
