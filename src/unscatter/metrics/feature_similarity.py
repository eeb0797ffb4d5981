"""Feature similarity (Zhang, Zhang, Mou and Zhang 2011)."""

import numpy as np
from numpy.typing import ArrayLike

from unscatter.core.arrays import Array
from unscatter.metrics.preprocessing import downsample_to_viewing_size
from unscatter.metrics.validation import check_grey_or_rgb, check_image_pair

_RGB_TO_YIQ = np.array([[0.299, 0.587, 0.114], [0.596, -0.274, -0.322], [0.211, -0.523, 0.312]])
_SCHARR = np.outer([3, 10, 3], [1, 0, -1]) / 16


def fsim(
    reference: ArrayLike,
    image: ArrayLike,
    *,
    data_range: float | None = None,
    chromatic: bool = True,
    border: int = 0,
) -> float:
    """Compute the feature similarity index.

    As in the authors' code, the images are first downsampled to a shorter side near 256 pixels.

    Parameters
    ----------
    reference, image : array_like of shape (H, W), (H, W, 1) or (H, W, 3)
        Finite greyscale or RGB images of equal shape.
    data_range : float, optional
        Range of the possible values. Defaults to the range of an integer dtype; required for
        floats.
    chromatic : bool
        For RGB images, compute FSIMc. If false, compute the FSIM of their luma.
    border : int
        Number of pixels to crop from each side first.

    Returns
    -------
    float
        FSIM or FSIMc; 1 for equal images.

    Examples
    --------
    >>> import numpy as np
    >>> from unscatter import metrics
    >>> metrics.fsim(np.eye(32), np.eye(32), data_range=1)
    1.0
    """
    from unscatter.metrics.phase_congruency import compute_phase_congruency

    *images, data_range = check_image_pair(reference, image, data_range, border=border)
    check_grey_or_rgb(images[0], "FSIM")
    pair = np.stack([downsample_to_viewing_size(pixels * (255 / data_range)) for pixels in images])
    luma, *chroma = np.moveaxis(pair @ _RGB_TO_YIQ.T if pair.shape[3] == 3 else pair, 3, 0)
    congruency, gradient = compute_phase_congruency(luma), _compute_gradient_magnitude(luma)
    similarity = _compute_similarity(congruency, 0.85) * _compute_similarity(gradient, 160)
    if chromatic and chroma:
        product = _compute_similarity(chroma[0], 200) * _compute_similarity(chroma[1], 200)
        similarity *= np.real((product + 0j) ** 0.03)
    # The epsilon gives uniform weights if neither image has a feature.
    return float(np.average(similarity, weights=congruency.max(axis=0) + 1e-12))


def _compute_gradient_magnitude(planes: Array) -> Array:
    from scipy.ndimage import correlate

    return np.hypot(*(correlate(planes, k[None], mode="constant") for k in (_SCHARR, _SCHARR.T)))


def _compute_similarity(pair: Array, stabilizer: float) -> Array:
    return (2 * pair[0] * pair[1] + stabilizer) / (pair[0] ** 2 + pair[1] ** 2 + stabilizer)
