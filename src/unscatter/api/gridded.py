"""The public calls that fill and resize images."""

from __future__ import annotations

from typing import Any, Literal

from numpy.typing import ArrayLike, DTypeLike

from unscatter.api.image_calls import fill_image, upscale_image
from unscatter.api.image_fit import ImageFit
from unscatter.api.options import CleaningOptions, ImageOptions, ModelOptions, RegionOptions
from unscatter.api.stacks import ImageArguments
from unscatter.core.masks import Limits, Masks, OutputOptions
from unscatter.core.surface import NO_ERROR_ESTIMATE_MESSAGE, Noise
from unscatter.core.units import convert_arguments
from unscatter.methods import Method, get_method_spec, is_best


def fill(
    image: ArrayLike,
    *,
    missing: ArrayLike | None = None,
    known: ArrayLike | None = None,
    bad_pixels: ArrayLike | None = None,
    nodata: float | None = None,
    scale: float = 1,
    guide: ArrayLike | None = None,
    noise: Noise | ArrayLike | None = None,
    outliers: Literal["keep", "reject"] = "keep",
    line_axis: int | None = None,
    max_distance: float | None = None,
    region: str | ArrayLike | None = None,
    limits: Limits | None = None,
    wrap: bool = False,
    alpha: bool = False,
    categorical: bool = False,
    channels: str = "auto",
    channel_axis: int | None = None,
    time_axis: int | None = None,
    batch_axis: int | None = None,
    dtype: DTypeLike | None = None,
    method: Method = "default",
) -> Any:
    """Fill an image's missing pixels.

    At scale 1 with no `noise`, `outliers` or `line_axis`, known pixels are returned bit for bit.

    Parameters
    ----------
    image : array_like of shape (H, W) or (H, W, C)
        NaN, inf and masked entries are missing.
    missing : array_like of shape (H, W), optional
        A mask that is true for missing pixels. For a stack, it may hold one for each image.
    known : array_like of shape (H, W), optional
        A mask that is true for known pixels, instead of `missing`.
    bad_pixels : array_like of shape (K, 2), optional
        Zero-based columns and rows of missing pixels.
    nodata : float, optional
        The value of missing pixels.
    scale : float, default 1
        Also resize by this factor, as `upscale` does.
    guide : array_like of shape (Hg, Wg) or (Hg, Wg, G), optional
        Another image of the same scene, with the same outer edges and any resolution.
    noise : float, array_like of shape (C,) or (H, W), or "auto", optional
        The standard deviation of the noise to remove from the pixels, or "auto" to estimate it.
    outliers : {"keep", "reject"}, default "keep"
        "reject" treats isolated spikes as missing.
    line_axis : int, optional
        The axis that indexes scan lines, whose offsets are removed: 0 if each row has one.
    max_distance : float, optional
        Fill only within this many pixels of a known pixel.
    region : {"hull", "enclosed"} or array_like, optional
        Fill only inside the known pixels' convex hull, a (K, 2) polygon or a boolean (H, W) mask.
        "enclosed" fills only the holes that do not touch the image's border.
    limits : (float, float), optional
        (minimum, maximum) of the computed values; either may be None.
    wrap : bool, default False
        Whether the image is periodic, as a tileable texture is.
    alpha : bool, default False
        Whether the last channel is opacity.
    categorical : bool, default False
        Whether the values are class labels, so that the result holds only the input's classes.
        A pixel's channels together are its class. Boolean images are always categorical.
    channels : {"auto", "colour", "separate"}, default "auto"
        As for `fit`.
    channel_axis : int, optional
        The channel axis of a 3-D image; by default the last, for an ndarray.
    time_axis : int, optional
        The axis of a time series, whose frames then share their known pixels.
    batch_axis : int, optional
        The axis of a batch of independent images, which are processed in parallel.
    dtype : dtype, optional
        The dtype of the result; by default the image's. Integers are rounded and clipped.
    method : str, path or Best, default "default"
        Any method of `fit`.

    Returns
    -------
    image : array
        A tensor, DataArray, Quantity or Dask array for input of that type; otherwise an ndarray.

    Examples
    --------
    >>> unscatter.fill(np.array([[10, 20, 30], [10, 0, 30], [10, 20, 30]]), nodata=0)[1]
    array([10, 20, 30])
    """
    noise, limits, nodata = convert_arguments(image, noise=noise, limits=limits, nodata=nodata)
    options = ImageOptions(
        scale,
        ModelOptions.from_arguments(method, channels, noise),
        RegionOptions(max_distance, region),
        OutputOptions.from_arguments(dtype, limits, nodata, alpha),
        wrap,
        categorical,
        CleaningOptions(outliers, line_axis=line_axis),
        guide,
    )
    masks = Masks(missing, known, bad_pixels)
    return fill_image(image, masks, options, channel_axis, time_axis, batch_axis).image


def upscale(
    image: ArrayLike,
    scale: float,
    *,
    nodata: float | None = None,
    guide: ArrayLike | None = None,
    noise: Noise | ArrayLike | None = None,
    outliers: Literal["keep", "reject"] = "keep",
    line_axis: int | None = None,
    limits: Limits | None = None,
    wrap: bool = False,
    alpha: bool = False,
    categorical: bool = False,
    channels: str = "auto",
    channel_axis: int | None = None,
    batch_axis: int | None = None,
    dtype: DTypeLike | None = None,
    method: Method = "default",
) -> Any:
    """Resize an image to round(size x scale) pixels with the same outer edges.

    Missing pixels stay missing; `fill(scale=...)` fills them.

    Parameters
    ----------
    image : array_like of shape (H, W) or (H, W, C)
        NaN, inf and masked entries are missing.
    scale : float
        The scale factor, which need not be an integer.
    nodata, guide, noise, outliers, line_axis, limits, wrap, alpha, categorical : optional
        As for `fill`.
    channels, channel_axis, batch_axis, dtype : optional
        As for `fill`.
    method : str, path or Best, default "default"
        Any method of `fit`, or "bilinear", "bicubic", "lanczos", "back-projection",
        "edge-statistics", "gradient-profile", "statistical", "patch", "sparse-coding", "srresnet"
        or "srgan", which synthesizes texture.

    Returns
    -------
    image : array
        A tensor, DataArray, Quantity or Dask array for input of that type; otherwise an ndarray.

    Examples
    --------
    >>> unscatter.upscale(np.eye(8, 12), 2.5).shape
    (20, 30)
    """
    noise, limits, nodata = convert_arguments(image, noise=noise, limits=limits, nodata=nodata)
    options = ImageOptions(
        scale,
        ModelOptions.from_arguments(method, channels, noise),
        RegionOptions(),
        OutputOptions.from_arguments(dtype, limits, nodata, alpha),
        wrap,
        categorical,
        CleaningOptions(outliers, line_axis=line_axis),
        guide,
    )
    return upscale_image(image, options, channel_axis, batch_axis).image


def fill_error(
    image: ArrayLike,
    *,
    missing: ArrayLike | None = None,
    known: ArrayLike | None = None,
    bad_pixels: ArrayLike | None = None,
    nodata: float | None = None,
    scale: float = 1,
    guide: ArrayLike | None = None,
    noise: Noise | ArrayLike | None = None,
    outliers: Literal["keep", "reject"] = "keep",
    line_axis: int | None = None,
    wrap: bool = False,
    channels: str = "auto",
    channel_axis: int | None = None,
    method: Method = "default",
) -> Any:
    """Predict the standard deviation of each pixel's error in `fill` or `upscale`.

    Parameters
    ----------
    image, missing, known, bad_pixels, nodata, scale
        As for `fill`.
    guide, noise, outliers, line_axis, wrap, channels, channel_axis, method
        As for `fill`.

    Returns
    -------
    sigma : array of floats
        Standard deviations in the units of the image, in the shape of the result.

    Raises
    ------
    ValueError
        If the method does not predict its errors.

    Examples
    --------
    >>> image = np.random.default_rng(0).random((16, 16))
    >>> sigma = unscatter.fill_error(image, bad_pixels=[[3, 5]])
    >>> np.argwhere(sigma > 0)
    array([[5, 3]])
    """
    if not get_method_spec(method).predicts_error:
        raise ValueError(NO_ERROR_ESTIMATE_MESSAGE)
    noise, nodata = convert_arguments(image, noise=noise, nodata=nodata)
    model = ModelOptions.from_arguments("default" if is_best(method) else method, channels, noise)
    output, cleaning = OutputOptions(nodata=nodata), CleaningOptions(outliers, line_axis=line_axis)
    options = ImageOptions(scale, model, output=output, wrap=wrap, cleaning=cleaning, guide=guide)
    masks = Masks(missing, known, bad_pixels)
    fit = ImageFit.from_arguments(ImageArguments(image, masks, options, channel_axis))
    return fit.container.wrap_result(fit.predict_error())
