"""Filling and resizing of an in-memory image."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from unscatter.api.cleaning import find_outlier_pixels, level_image
from unscatter.api.containers import ImageContainer
from unscatter.api.coverage import compute_unfilled_mask
from unscatter.api.guides import load_image_guide
from unscatter.api.noise import resolve_noise
from unscatter.api.options import ImageOptions, reject_combination
from unscatter.api.stacks import ImageArguments
from unscatter.core.arrays import Array, Shape
from unscatter.core.grid import Grid
from unscatter.core.masks import OutputOptions, find_missing, mask_with_nan
from unscatter.core.surface import ReconstructionRequest, Surface
from unscatter.core.tiling import Window
from unscatter.core.validation import compute_scaled_shape
from unscatter.methods import Method, Upscaler, load_reconstructor
from unscatter.reconstruction.execution import LazyAttribute
from unscatter.reconstruction.fill_plan import WindowFill, pack_cell_masks, plan_fill
from unscatter.reconstruction.inpainting import ImageReconstructor


@dataclass(frozen=True)
class ImageFit:
    """An image, its masks and its options. The whole frame is fitted at most once, on demand."""

    container: ImageContainer
    is_missing: Array  # (H, W, C)
    is_unfilled: Array | None  # the subset of `is_missing` that stays missing
    shape: Shape  # of the result
    options: ImageOptions
    output: OutputOptions  # with the image's defaults applied
    guide: Array | None = None  # (H, W, G), with the image's outer edges
    outlier_count: int = 0  # of pixels, which `is_missing` includes
    pooled_surface: Surface | None = None  # the frame's fit within a time series

    @classmethod
    def from_arguments(cls, arguments: ImageArguments, keep_missing: bool = False) -> "ImageFit":
        """Validate the arguments, find the missing values, and clean the known ones."""
        image, options, channel_axis = arguments.image, arguments.options, arguments.channel_axis
        container = ImageContainer.from_image(image, channel_axis)
        shape = compute_scaled_shape(container.pixels.shape, options.scale)
        output = options.output.with_defaults(container.pixels.dtype, container.nodata)
        is_missing = find_missing(container.pixels, output.nodata, arguments.masks)
        if container.mask is not None:
            is_missing |= container.mask
        is_kept = keep_missing and is_missing.any()
        is_unfilled = is_missing if is_kept else compute_unfilled_mask(is_missing, options.coverage)
        fit = cls(container, is_missing, is_unfilled, shape, options, output)
        for name in options.cleaning.list_enabled_names():
            reject_combination(name, {"categorical data": fit.is_categorical})
        if options.model.noise_levels is not None:
            reject_combination("an array of noise", {"categorical data": fit.is_categorical})
        if guide := load_image_guide(options.guide, image, channel_axis):
            others = {"categorical data": fit.is_categorical, "wrap": options.wrap}
            reject_combination("guide", others)
            fit = replace(fit, guide=guide.pixels)
        return fit._clean()

    @property
    def is_categorical(self) -> bool:
        return self.options.categorical or self._pixels.dtype == bool

    def make_frame_request(self) -> ReconstructionRequest:
        """Return the request of one frame of a time series, which may have no samples."""
        return self._reconstructor.make_request(self._mask_pixels(), self.shape, allow_empty=True)

    def render(self, upscaler: Upscaler | None = None) -> Any:
        """Compute the result with `upscaler`, or else with the method's reconstructor."""
        result = self._compute_labels(upscaler) if self._needs_labels else self._compute(upscaler)
        if self.is_unfilled is None:
            return self.container.wrap_result(result)
        is_unfilled = self._resize_nearest(self.is_unfilled)
        self.output.restore_missing(result, is_unfilled, self._resize_nearest(self._pixels))
        return self.container.wrap_result(result, is_unfilled)

    def predict_error(self) -> Array:
        if self.options.categorical:
            raise ValueError("a categorical image has no error map, since classes have no units")
        if self._is_reduction:
            raise ValueError(f"scale is {self.options.scale}, but a reduction has no error map")
        surface = self._surface.predict_error()
        errors = surface.evaluate_grid(*self._get_pixel_centres()).clip(min=0)
        if self.is_unfilled is not None:
            errors[self._resize_nearest(self.is_unfilled)] = np.nan
        return errors

    def get_samples(self) -> tuple[ReconstructionRequest, Grid]:
        grid, reconstructor = (
            Grid.from_shape(self._pixels.shape[:2]),
            self._make_reconstructor("nearest"),
        )
        return reconstructor.make_request(self._mask_pixels(), grid.shape), grid

    @property
    def _pixels(self) -> Array:
        return self.container.pixels

    @property
    def _is_reduction(self) -> bool:
        return bool(np.less(self.shape, self._pixels.shape[:2]).any())

    @property
    def _needs_labels(self) -> bool:
        if self._pixels.dtype != bool:
            return self.options.categorical
        # The cast to bool already selects the class of a single channel.
        return self._pixels.shape[2] > 1 or self.output.dtype != bool

    @property
    def _keeps_known_pixels(self) -> bool:
        return self.shape == self._pixels.shape[:2] and not self.options.model.noise

    @property
    def _reconstructor(self) -> ImageReconstructor:
        return self._make_reconstructor(self.options.model.method)

    def _make_reconstructor(self, method: Method) -> ImageReconstructor:
        model = self.options.model
        reconstructor = ImageReconstructor(
            load_reconstructor(method),
            model.channels,
            model.noise,
            self.options.wrap,
            self.guide,
            model.uses_channel_guides and not self.is_categorical,
        )
        if model.noise_levels is None:
            return reconstructor
        noise = resolve_noise(model.noise_levels, ~self.is_missing)
        return replace(
            reconstructor,
            noise=noise.level,
            weights=noise.weights,
            channel_noise=noise.channel_levels,
        )

    @LazyAttribute
    def _surface(self) -> Surface:
        return self.pooled_surface or self._reconstructor.fit(self._mask_pixels(), self.shape)

    def _clean(self) -> "ImageFit":
        fit, cleaning, has_alpha = self, self.options.cleaning, self.output.alpha
        if cleaning.line_axis is not None:
            axis = self.container.find_pixel_axis(cleaning.line_axis, "line_axis")
            pixels = level_image(self._pixels, self.is_missing, axis, has_alpha)
            fit = replace(fit, container=replace(fit.container, pixels=pixels))
        if cleaning.outliers == "reject":
            is_outlier = find_outlier_pixels(fit._pixels, self.is_missing, has_alpha)
            count = int(is_outlier.any(axis=2).sum())
            fit = replace(fit, is_missing=self.is_missing | is_outlier, outlier_count=count)
        return fit

    def _compute(self, upscaler: Upscaler | None) -> Array:
        if upscaler is not None:
            operation = partial(self._apply_upscaler, upscaler)
            return self.output.apply_operation(operation, self._pixels, self.is_missing)
        return self._fill() if self._keeps_known_pixels else self._reconstruct_frame()

    def _compute_labels(self, upscaler: Upscaler | None) -> Array:
        from unscatter.reconstruction.labels import LabelReconstructor

        def interpolate(plane: Array) -> Array:
            container, output = ImageContainer.from_image(plane, None), OutputOptions(plane.dtype)
            fit = replace(self, container=container, is_missing=np.isnan(plane), output=output)
            return fit._compute(upscaler)

        if upscaler is None:
            load_reconstructor(self.options.model.method)  # validates it even for a single class
        labels = LabelReconstructor(
            interpolate, self.shape, self._keeps_known_pixels, self.options.wrap
        )
        return self.output.copy_pixels(labels(self._pixels, self.is_missing))

    def _fill(self) -> Array:
        reconstructor, pixels, is_missing = self._reconstructor, self._pixels, self.is_missing
        result, frame = self.output.copy_pixels(pixels), Window.from_shape(self.shape)
        if self.options.cleaning.line_axis is not None:  # a levelled value may equal `nodata`
            result = self.output.cast_values(np.where(is_missing, 0, pixels))
        has_noise_array = self.options.model.noise_levels is not None
        if self.guide is not None or self.pooled_surface or has_noise_array:  # none has windows
            if is_missing.any():
                np.copyto(result, self._reconstruct_frame(), where=is_missing)
            return result
        for step in plan_fill(pack_cell_masks(is_missing), self.shape, self.options.wrap):
            if isinstance(step, WindowFill) and step.cells is None:
                filled = self._reconstruct_frame()  # keeps the surface for `predict_error`
            else:
                inputs = step.read(pixels, frame), step.read(is_missing, frame)
                filled = self.output.apply_operation(partial(step.fill, reconstructor), *inputs)
            step.write(result, is_missing, frame, filled)
        return result

    def _reconstruct_frame(self) -> Array:
        if self.output.alpha or self._is_reduction:  # neither renders `_surface`
            operation = partial(self._reconstructor, shape=self.shape)
            return self.output.apply_operation(operation, self._pixels, self.is_missing)
        values = self._surface.evaluate_grid(*self._get_pixel_centres(), copy=False)
        return self.output.cast_values(values)

    def _mask_pixels(self) -> Array:
        return mask_with_nan(self._pixels, self.is_missing)

    def _get_pixel_centres(self) -> tuple[Array, Array]:
        grid = Grid.from_shape(self.shape)
        return grid.map_centres_to(grid)

    def _resize_nearest(self, image: Array) -> Array:
        from unscatter.upscalers.interpolation import resize_nearest

        return resize_nearest(image, self.shape)

    def _apply_upscaler(self, upscaler: Upscaler, image: Array) -> Array:
        if self.is_missing.any():
            nearest = ImageReconstructor(load_reconstructor("nearest"))(image)
            image = np.where(np.isfinite(image), image, nearest)
        if image.dtype != self.output.dtype:  # an upscaler may round to its input's dtype
            image = image.astype(np.result_type(image.dtype, float), copy=False)
        if not self.options.wrap:
            return upscaler(image, self.shape)
        height, width = self.shape
        tiled = upscaler(np.tile(image, (3, 3, 1)), (3 * height, 3 * width))
        return tiled[height:-height, width:-width]
