"""Face super-resolution with landmark detection."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from unscatter.api.containers import ImageContainer
from unscatter.api.gridded import upscale
from unscatter.core.arrays import Array
from unscatter.methods import load_network
from unscatter.reconstruction.normalization import RangeScaler

_MAX_FACE_SIZE = 256


class UpscaledFace(NamedTuple):
    image: Any
    landmarks: Array


def upscale_face(
    image: ArrayLike, model: str | os.PathLike[str], *, channel_axis: int | None = None
) -> UpscaledFace:
    """Upscale a face by a factor of four, and locate its 68 landmarks.

    Parameters
    ----------
    image : array_like of shape (H, W) or (H, W, 3)
        A face that is framed as the model's training faces were, at a quarter of their size:
        20 x 20 for the presets.
    model : str or path
        A file from `unscatter train --network superfan`. No face model is shipped.
    channel_axis : int, optional
        As for `fill`.

    Returns
    -------
    image : array
        The upscaled face.
    landmarks : ndarray of shape (68, 2)
        Positions in the upscaled face's pixels, x first.

    Examples
    --------
    >>> face, landmarks = unscatter.upscale_face(np.eye(20), "faces.safetensors")
    >>> face.shape, landmarks.shape
    ((80, 80), (68, 2))
    """
    network = load_network(model)
    if network.kind != "superfan":
        raise ValueError(
            f"{model} is no face model; make one with unscatter train --network superfan"
        )
    container = ImageContainer.from_image(image, channel_axis)
    pixels = container.pixels
    if pixels.shape[2] not in (1, 3) or max(pixels.shape[:2]) > _MAX_FACE_SIZE:
        raise ValueError(
            f"image has shape {pixels.shape}, but must be grey or RGB, with sides of at most "
            f"{_MAX_FACE_SIZE}; crop it to the face"
        )
    if container.has_missing:
        raise ValueError("the face has missing pixels, but must be complete; fill it first")
    upscaled = upscale(pixels, 4, channels="colour", method=model)
    landmarks = network.predict_landmarks(RangeScaler.fit(pixels).transform(upscaled))
    return UpscaledFace(container.wrap_result(upscaled), landmarks)
