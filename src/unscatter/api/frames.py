"""Multi-frame super-resolution."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from unscatter.api.containers import ImageContainer
from unscatter.core.conversion import as_float_array, cast_to_dtype, check_dtype
from unscatter.core.validation import check_image_size, compute_scaled_shape


def fuse(
    frames: Iterable[ArrayLike],
    scale: float,
    *,
    shifts: ArrayLike | None = None,
    channel_axis: int | None = None,
    dtype: DTypeLike | None = None,
) -> Any:
    """Upscale the first frame with the detail of all frames, by Irani and Peleg's back-projection.

    Parameters
    ----------
    frames : iterable of array_like of shape (H, W) or (H, W, C)
        Complete images of one scene, which is translated but not rotated between them.
    scale : float
        As for `upscale`. A scale of s gains most from s x s frames or more.
    shifts : array_like of shape (N, 2), optional
        The scene's translation in each frame, in pixels right and down. By default it is
        estimated, for which the frames must overlap by more than half of each side.
    channel_axis : int, optional
        As for `fill`.
    dtype : dtype, optional
        The dtype of the result; by default the first frame's.

    Returns
    -------
    image : array
        The upscaled image, in the container type of the first frame.

    Examples
    --------
    >>> scene = np.random.default_rng(0).random((32, 32))
    >>> frames = [scene[::2, ::2], scene[1::2, 1::2]]
    >>> unscatter.fuse(frames, 2, shifts=[[0, 0], [-0.5, -0.5]]).shape
    (32, 32)
    """
    from unscatter.upscalers.fusion import back_project_frames, estimate_shift

    containers = [ImageContainer.from_image(frame, channel_axis) for frame in frames]
    if len(shapes := {container.pixels.shape for container in containers}) != 1:
        raise ValueError(f"got frames of shapes {sorted(shapes)}; pass one or more, all alike")
    first = containers[0].pixels
    shape = compute_scaled_shape(first.shape, scale)
    check_image_size((*first.shape[:2], first.shape[2] * len(containers)))
    result_dtype = first.dtype if dtype is None else check_dtype(dtype)
    if any(container.has_missing for container in containers):
        raise ValueError("a frame has missing pixels, but frames must be complete; fill it first")
    images = [container.pixels.astype(float) for container in containers]
    if shifts is None:
        shifts = [estimate_shift(images[0], image) for image in images]
    offsets = as_float_array(shifts, "shifts")
    if offsets.shape != (len(images), 2) or not np.isfinite(offsets).all():
        raise ValueError(
            f"shifts has shape {offsets.shape}, but must be ({len(images)}, 2) and finite"
        )
    fused = back_project_frames(images, offsets - offsets[0], shape)
    return containers[0].wrap_result(cast_to_dtype(fused, result_dtype))
