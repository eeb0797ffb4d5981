"""The continuous image that `fit` returns."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from unscatter.api.positions import join_positions
from unscatter.api.sample_fit import SampleFit
from unscatter.core.arrays import Array, Extent, Shape
from unscatter.core.conversion import as_float_array, cast_to_dtype
from unscatter.core.grid import Grid
from unscatter.core.units import convert_to_unit
from unscatter.core.validation import check_count, check_extent, check_image_size, check_shape
from unscatter.methods import get_method_spec

_MAX_PIXEL_COORDINATE = 1e12  # keeps squared distances finite


@dataclass(frozen=True, eq=False, repr=False)
class Field:
    """A continuous image with a grid of its own, as `fit` returns it.

    It is immutable, and can be pickled.

    Examples
    --------
    >>> field = unscatter.fit([[0, 0], [4, 0], [0, 2]], [0, 4, 0], (3, 5))
    >>> field.shape, field.extent
    ((3, 5), (-0.5, 4.5, 2.5, -0.5))
    """

    _fit: SampleFit

    @property
    def shape(self) -> Shape:
        """(height, width) of the field's grid."""
        return self._fit.grid.shape

    @property
    def extent(self) -> Extent:
        """(left, right, bottom, top) of the grid's outer edges, as `imshow` takes them."""
        return self._fit.grid.extent

    @property
    def x(self) -> Array:
        """The x coordinate of each column's centre."""
        return self._fit.grid.x

    @property
    def y(self) -> Array:
        """The y coordinate of each row's centre."""
        return self._fit.grid.y

    @property
    def outlier_mask(self) -> Array:
        """True for each sample that `outliers="reject"` ignored, in the order of the input."""
        return self._fit.outlier_mask.copy()

    def render(self, shape: Shape | None = None, *, extent: Extent | None = None) -> Any:
        """Evaluate the field at the pixel centres of a grid.

        Parameters
        ----------
        shape : (int, int), optional
            (height, width) of the image; by default the field's.
        extent : (float, float, float, float), optional
            (left, right, bottom, top) of the image's outer edges; by default the field's.

        Returns
        -------
        image : array of shape (H, W) or (H, W, C)
            A new array.

        Examples
        --------
        >>> field = unscatter.fit([[0, 0], [4, 0], [0, 2]], [0, 4, 0], (3, 5))
        >>> field.render((30, 50)).shape
        (30, 50)
        """
        return self._fit.render(self._make_grid(shape, extent))

    def at(self, points: ArrayLike) -> Any:
        """Evaluate the field at arbitrary points, inside or outside the extent.

        Parameters
        ----------
        points : array_like of shape (..., 2), or a tuple (x, y)
            Finite positions, x first.

        Returns
        -------
        values : array of shape (...) or (..., C)
            The value at each point, independent of the other points.

        Examples
        --------
        >>> field = unscatter.fit([[0, 0], [4, 0], [0, 2]], [0, 4, 0], method="linear")
        >>> field.at([[1, 0.5], [2, 0.5]]).round(3)
        array([1., 2.])
        """
        fit, points = self._fit, join_positions(points, "points", any_shape=True)
        xy = as_float_array(convert_to_unit(points, fit.position_unit, "points"), "points")
        if xy.shape[-1:] != (2,) or not np.isfinite(xy).all():
            raise ValueError(
                f"got points of shape {xy.shape}, of which {np.sum(~np.isfinite(xy))} numbers are "
                f"not finite; points must be finite and (..., 2), x first"
            )
        with np.errstate(over="ignore"):
            pixels = fit.grid.to_pixels(xy.reshape(-1, 2))
        pixels.clip(-_MAX_PIXEL_COORDINATE, _MAX_PIXEL_COORDINATE, out=pixels)
        values = fit.output.cast_values(fit.surface.evaluate_points(pixels))
        return fit.container.wrap_result(values.reshape(*xy.shape[:-1], values.shape[1]))

    def error(self, shape: Shape | None = None) -> Any:
        """Predict the standard deviation of each pixel's error.

        The default method calibrates it on held-out samples, so the first call repeats the fit.
        Kriging returns its own standard deviation.

        Parameters
        ----------
        shape : (int, int), optional
            (height, width) of the error map; by default the field's.

        Returns
        -------
        sigma : array of shape (H, W) or (H, W, C)
            Standard deviations in the units of the values.

        Raises
        ------
        ValueError
            If the method does not predict its errors.

        Examples
        --------
        >>> xy = np.random.default_rng(0).random((200, 2))
        >>> unscatter.fit(xy, np.sin(9 * xy[:, 0]), (32, 32)).error().shape
        (32, 32)
        """
        fit, grid = self._fit, self._make_grid(shape, None)
        dtype = np.dtype(np.float32 if fit.output.dtype == np.float32 else float)
        return fit.container.wrap_result(cast_to_dtype(fit.predict_error(grid), dtype), grid)

    def suggest(self, n: int) -> Array:
        """Select unmeasured pixel centres with high predicted error, spaced apart.

        Several small rounds of measuring and fitting gain more than one large round.

        Parameters
        ----------
        n : int
            Number of positions.

        Returns
        -------
        xy : ndarray of shape (n, 2)
            Positions in descending priority.

        Examples
        --------
        >>> xy = np.random.default_rng(0).random((200, 2))
        >>> unscatter.fit(xy, np.sin(9 * xy[:, 0]), (32, 32)).suggest(5).shape
        (5, 2)
        """
        from unscatter.api.suggestions import select_suggested_pixels

        count, fit = check_count(n, "n"), self._fit
        positions, ratio = fit.request.get_valid_positions(), fit.request.spec.pixel_aspect_ratio
        pixels = select_suggested_pixels(fit.predict_error(), positions, count, ratio)
        return fit.grid.from_pixels(pixels)

    def plot(self, channel: int = 0, *, error: bool = True, cmap: str | None = None) -> Any:
        """Draw the samples, the result and its predicted error in a new pyplot figure.

        Parameters
        ----------
        channel : int, default 0
            The channel to draw.
        error : bool, default True
            Whether to draw the error, if the method predicts it. This costs what `error` does.
        cmap : str, optional
            The Matplotlib colour map of the samples and the result.

        Returns
        -------
        axes : ndarray of Matplotlib axes
            The panels, from left to right.

        Examples
        --------
        >>> field = unscatter.fit([[0, 0], [4, 0], [0, 2]], [0, 4, 0], method="linear")
        >>> [panel.get_title() for panel in field.plot()]
        ['3 samples', 'Result']
        """
        from unscatter.api.plotting import plot_field

        has_error = bool(error) and get_method_spec(self._fit.method).predicts_error
        return plot_field(self._fit, channel, has_error, cmap)

    def to_xarray(
        self, shape: Shape | None = None, *, extent: Extent | None = None, crs: Any = None
    ) -> Any:
        """Render the field as a DataArray with x and y coordinates. It needs xarray.

        Parameters
        ----------
        shape, extent : optional
            As for `render`.
        crs : str or CRS, optional
            The coordinate system of the positions, such as "EPSG:32633"; by default that of the
            values, if they were a DataArray. It is stored as rioxarray and GDAL read it.

        Returns
        -------
        array : DataArray with dimensions (y, x) or (channel, y, x)
            The image.

        Examples
        --------
        >>> field = unscatter.fit([[0, 0], [4, 0], [0, 2]], [0, 4, 0], (3, 5), method="linear")
        >>> field.to_xarray().x.values
        array([0., 1., 2., 3., 4.])
        """
        from unscatter.api.xarray_export import make_data_array

        return make_data_array(self._fit, self._make_grid(shape, extent), crs)

    def _repr_html_(self) -> str:
        from unscatter.api.plotting import format_field_html

        return format_field_html(self._fit)

    def __repr__(self) -> str:
        return f"Field(shape={self.shape}, extent={self.extent}, dtype={self._fit.output.dtype})"

    def _make_grid(self, shape: Shape | None, extent: Extent | None) -> Grid:
        extent = convert_to_unit(extent, self._fit.position_unit, "extent")
        grid = replace(
            self._fit.grid,
            shape=self.shape if shape is None else check_shape(shape),
            extent=self.extent if extent is None else check_extent(extent),
        )
        check_image_size((*grid.shape, self._fit.surface.channel_count))
        return grid
