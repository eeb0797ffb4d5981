"""The public calls from scattered samples to an image."""

from __future__ import annotations

from typing import Any, Literal

from numpy.typing import ArrayLike, DTypeLike

from unscatter.api.dask_inputs import reconstruct_dask
from unscatter.api.field import Field
from unscatter.api.options import CleaningOptions, FitOptions, ModelOptions, RegionOptions
from unscatter.api.positions import join_positions
from unscatter.api.results import ReconstructionResult
from unscatter.api.sample_batches import is_batch, reconstruct_batch
from unscatter.api.sample_fit import fit_samples
from unscatter.core.arrays import Extent, Shape
from unscatter.core.conversion import is_dask_collection
from unscatter.core.grid_selection import GridOptions, Spacing
from unscatter.core.masks import Limits, OutputOptions
from unscatter.core.surface import Noise
from unscatter.core.units import convert_arguments
from unscatter.methods import Method


def fit(
    xy: ArrayLike,
    values: ArrayLike,
    shape: Shape | None = None,
    *,
    spacing: Spacing | None = None,
    extent: Extent | None = None,
    y_axis: Literal["up", "down"] | None = None,
    aspect: float | str | None = None,
    guide: ArrayLike | None = None,
    noise: Noise | ArrayLike | None = None,
    weights: ArrayLike | None = None,
    outliers: Literal["keep", "reject"] = "keep",
    line_ids: ArrayLike | None = None,
    footprint: float = 0,
    max_distance: float | None = None,
    region: str | ArrayLike | None = None,
    limits: Limits | None = None,
    channels: str = "auto",
    channel_axis: int = -1,
    dtype: DTypeLike | None = None,
    method: Method = "default",
) -> Field:
    """Fit a continuous image to scattered samples.

    Parameters
    ----------
    xy : array_like of shape (N, 2), or a tuple (x, y)
        Positions in any units, x first. Samples with a non-finite position are skipped.
    values : array_like of shape (N,) or (N, C)
        Values in any units. NaN, inf and masked entries are missing. For a tensor, DataArray or
        Quantity, the images are of the same type.
    shape : (int, int), optional
        (height, width) of the field's grid. With neither `shape` nor `spacing`, the grid is the
        lattice that the samples lie on, or else follows their number.
    spacing : float or (float, float), optional
        The exact pixel size, or (x size, y size). The extent grows to fit it.
    extent : (float, float, float, float), optional
        (left, right, bottom, top) of the grid's outer edges; row 0 lies at `top`. By default,
        pixel centres run from the smallest to the largest x and y.
    y_axis : {"up", "down"}, optional
        "up" puts the largest y in row 0, as on a map; by default row 0 has the smallest y.
    aspect : float or {"geographic", "pixels"}, optional
        The length of one y unit in x units, "geographic" for degrees, or "pixels" to treat the
        grid's pixels as square. By default x and y share a unit, unless their ranges are extreme.
    guide : array_like of shape (Hg, Wg) or (Hg, Wg, G), optional
        Another image of the same scene, with the grid's outer edges and any resolution. It sets
        the default `shape`. A DataArray is aligned by its coordinates.
    noise : float, array_like of shape (C,) or (N,), or "auto", optional
        The standard deviation of the noise to remove from the values, or "auto" to estimate it.
    weights : array_like of shape (N,), optional
        Relative inverse variances. `noise` applies to a sample of median weight.
    outliers : {"keep", "reject"}, default "keep"
        "reject" ignores isolated spikes, and marks them in `Field.outlier_mask`.
    line_ids : array_like of shape (N,), optional
        The scan or survey line of each sample. Each line's offset is removed.
    footprint : float, default 0
        The width, in x units, that each sample averages over.
    max_distance : float, optional
        Return NaN farther than this from every sample, in x units.
    region : "hull" or array_like, optional
        Return NaN outside the samples' convex hull, a (K, 2) polygon or a boolean (H, W) mask.
    limits : (float, float), optional
        (minimum, maximum) of the results; either may be None.
    channels : {"auto", "colour", "separate"}, default "auto"
        "colour" shares detail within each group of three channels, "separate" never does, and
        "auto" does where the channels are correlated.
    channel_axis : int, default -1
        0 for (C, N) values and channels-first results.
    dtype : dtype, optional
        The dtype of the results. By default float32 for float32 values, and otherwise float64.
    method : str, path or Best, default "default"
        A method's name, or the path of a trained model.

    Returns
    -------
    field : Field
        The continuous image.

    Examples
    --------
    >>> xy = np.random.default_rng(0).random((300, 2))
    >>> field = unscatter.fit(xy, np.sin(3 * xy[:, 0]), spacing=0.025)
    >>> field.at([[0.5, 0.5]]).round(1)
    array([1.])
    """
    xy = join_positions(xy)
    spacing, extent, footprint, max_distance, region = convert_arguments(
        xy,
        spacing=spacing,
        extent=extent,
        footprint=footprint,
        max_distance=max_distance,
        region=region,
    )
    noise, limits = convert_arguments(values, noise=noise, limits=limits)
    options = FitOptions(
        GridOptions(shape, spacing, extent, y_axis, aspect),
        ModelOptions.from_arguments(method, channels, noise, footprint),
        RegionOptions(max_distance, region),
        OutputOptions.from_arguments(dtype, limits),
        CleaningOptions(outliers, line_ids),
        guide,
    )
    return Field(fit_samples(xy, values, weights, options, channel_axis))


def reconstruct(
    xy: ArrayLike,
    values: ArrayLike,
    shape: Shape | None = None,
    *,
    spacing: Spacing | None = None,
    extent: Extent | None = None,
    y_axis: Literal["up", "down"] | None = None,
    aspect: float | str | None = None,
    guide: ArrayLike | None = None,
    noise: Noise | ArrayLike | None = None,
    weights: ArrayLike | None = None,
    outliers: Literal["keep", "reject"] = "keep",
    line_ids: ArrayLike | None = None,
    footprint: float = 0,
    max_distance: float | None = None,
    region: str | ArrayLike | None = None,
    limits: Limits | None = None,
    channels: str = "auto",
    channel_axis: int = -1,
    dtype: DTypeLike | None = None,
    method: Method = "default",
) -> Any:
    """Reconstruct an image from scattered samples, as `fit(...).render()` does.

    Parameters
    ----------
    xy, values : array_like
        As for `fit`, or Dask arrays or columns. With `xy` of shape (B, N, 2), `values` and the
        other arrays hold a batch of B sets, and the result holds B images.
    shape, spacing, extent, y_axis, aspect : optional
        The grid, as for `fit`.
    guide, noise, weights, outliers, line_ids, footprint, channels, method : optional
        The model of the samples, as for `fit`.
    max_distance, region, limits, channel_axis, dtype : optional
        The coverage and format of the result, as for `fit`.

    Returns
    -------
    image : array of shape (H, W) or (H, W, C)
        A tensor, DataArray or Dask array for input of that type, and otherwise an ndarray.

    Examples
    --------
    >>> xy = np.random.default_rng(0).random((300, 2))
    >>> unscatter.reconstruct(xy, np.sin(3 * xy), (24, 32)).shape
    (24, 32, 2)
    """
    xy = join_positions(xy)
    spacing, extent, footprint, max_distance, region = convert_arguments(
        xy,
        spacing=spacing,
        extent=extent,
        footprint=footprint,
        max_distance=max_distance,
        region=region,
    )
    noise, limits = convert_arguments(values, noise=noise, limits=limits)
    options = FitOptions(
        GridOptions(shape, spacing, extent, y_axis, aspect),
        ModelOptions.from_arguments(method, channels, noise, footprint),
        RegionOptions(max_distance, region),
        OutputOptions.from_arguments(dtype, limits),
        CleaningOptions(outliers, line_ids),
        guide,
    )
    if is_batch(xy):
        return reconstruct_batch(xy, values, weights, options, channel_axis)
    return reconstruct_samples(xy, values, weights, options, channel_axis).image


def reconstruct_samples(
    xy: Any, values: Any, weights: Any, options: FitOptions, channel_axis: int = -1
) -> ReconstructionResult:
    """Reconstruct in-memory or Dask samples with validated options."""
    if is_dask_collection(xy) or is_dask_collection(values):
        return reconstruct_dask(xy, values, weights, options, channel_axis)
    sample_fit = fit_samples(xy, values, weights, options, channel_axis)
    grid, ratio = sample_fit.grid, sample_fit.request.spec.pixel_aspect_ratio
    image, outlier_count = sample_fit.render(grid, copy=False), int(sample_fit.outlier_mask.sum())
    return ReconstructionResult(image, grid, ratio, sample_fit, outlier_count)
