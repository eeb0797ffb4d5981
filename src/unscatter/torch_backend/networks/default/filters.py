"""Fixed filters on (B, C, H, W) images. All of them repeat the edge pixel."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional


def blur(image: Tensor, radius: int = 2) -> Tensor:
    """Apply a binomial filter whose variance is `radius` / 2 square pixels."""
    return convolve(image, [math.comb(2 * radius, i) / 4**radius for i in range(2 * radius + 1)])


def convolve(image: Tensor, taps: Sequence[float] | Tensor) -> Tensor:
    """Apply a symmetric filter of odd length along both axes."""
    height, width = image.shape[-2:]
    if torch.compiler.is_exporting():
        # ONNX Runtime is fastest with a convolution, which CUDA would round to TF32.
        kernel = torch.as_tensor(taps).view(1, 1, 1, -1)
        planes = functional.pad(image, (kernel.shape[3] // 2,) * 4, mode="replicate")
        planes = functional.conv2d(swap_leading_axes(planes), kernel)
        return swap_leading_axes(functional.conv2d(planes, kernel.mT))
    if len(taps) == 1:
        return image
    first, *others = map(float, taps)
    image = functional.pad(image, (len(taps) // 2,) * 4, mode="replicate")
    for axis, length in ((-2, height), (-1, width)):
        total = image.narrow(axis, 0, length) * first
        for start, tap in enumerate(others, 1):
            total.add_(image.narrow(axis, start, length), alpha=tap)
        image = total
    return image


def build_filter_matrices(taps: Tensor, length: int) -> Tensor:
    """Return the (B, 1, length, length) matrices of B filters with (B, K) `taps`."""
    indices = torch.arange(length, device=taps.device)
    shifts = torch.arange(taps.shape[1], device=taps.device) - taps.shape[1] // 2
    is_source = (shifts[:, None] + indices).clamp(0, length - 1)[..., None] == indices
    return torch.tensordot(taps, is_source.to(taps.dtype), 1)[:, None]


def average_pool(image: Tensor, padding_mode: str = "replicate") -> Tensor:
    """Return the means of 2 x 2 cells."""
    image = pad_to_even(image, padding_mode)
    if torch.compiler.is_exporting():  # as in `convolve`
        kernel = torch.full((1, 1, 2, 2), 0.25)
        return swap_leading_axes(functional.conv2d(swap_leading_axes(image), kernel, stride=2))
    return functional.avg_pool2d(image, 2)


def swap_leading_axes(images: Tensor) -> Tensor:
    """Transpose the first two axes. An exported graph has one image, so it avoids the copy."""
    if torch.compiler.is_exporting():
        return images.reshape(images.shape[1], images.shape[0], *images.shape[2:])
    return images.transpose(0, 1)


def upsample(image: Tensor, shape: Sequence[int], doubling_count: int = 1) -> Tensor:
    """Upsample bilinearly by repeated doubling, which tends to a quadratic spline."""
    height, width = shape[-2:]
    if doubling_count > 1:
        image = upsample(image, ((height + 1) // 2, (width + 1) // 2), doubling_count - 1)
    return functional.interpolate(image, scale_factor=2, mode="bilinear")[..., :height, :width]


def pad_to_even(image: Tensor, mode: str) -> Tensor:
    height, width = image.shape[-2:]
    # During export a size can be symbolic; its parity is an `int` only if it is known.
    padding = (0, width % 2, 0, height % 2)
    if all(isinstance(amount, int) and amount == 0 for amount in padding):
        return image
    return functional.pad(image, padding, mode=mode)


def interpolate_at(image: Tensor, positions: Tensor, mode: str) -> Tensor:
    """Sample at (B, h, w, 2) `positions`, which run from -1 to 1 between the outer edges."""
    if image.is_mps:  # not every supported torch has these modes there
        return interpolate_at(image.cpu(), positions.cpu(), mode).to(image.device)
    return functional.grid_sample(image, positions, mode, "border", align_corners=False)
