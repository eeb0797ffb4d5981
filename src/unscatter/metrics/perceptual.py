"""Learned perceptual image patch similarity (Zhang, Isola, Efros, Shechtman and Wang 2018)."""

from numpy.typing import ArrayLike

from unscatter.metrics.validation import check_grey_or_rgb, check_image_pair, check_min_size
from unscatter.models.torch_extra import import_torch_module


def lpips(
    reference: ArrayLike, image: ArrayLike, *, data_range: float | None = None, border: int = 0
) -> float:
    """Compute LPIPS version 0.1 with the VGG16 backbone.

    Requires the ``torch`` extra. The first call downloads VGG16's weights (530 MB).

    Parameters
    ----------
    reference, image : array_like of shape (H, W), (H, W, 1) or (H, W, 3)
        Greyscale or RGB images of equal shape, at least 16 x 16, from 0 to `data_range`.
    data_range : float, optional
        Range of the possible values. Defaults to the range of an integer dtype; required for
        floats.
    border : int
        Number of pixels to crop from each side first.

    Returns
    -------
    float
        Perceptual distance; 0 for equal images.

    Examples
    --------
    >>> import numpy as np
    >>> from unscatter import metrics
    >>> image = np.eye(32, dtype=np.uint8)
    >>> metrics.lpips(image, image)  # doctest: +SKIP
    0.0
    """
    reference, image, data_range = check_image_pair(reference, image, data_range, border=border)
    check_grey_or_rgb(reference, "LPIPS")
    check_min_size(reference, 16, "LPIPS")
    backbones = import_torch_module("unscatter.torch_backend.backbones", "LPIPS")
    return backbones.compute_lpips(reference / data_range, image / data_range)
