"""A command's output files: the image, its error map and its report."""

from collections.abc import Iterable
from dataclasses import dataclass, is_dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np

from unscatter.api.cross_validation import cross_validate, list_default_methods, tabulate_check
from unscatter.api.options import CleaningOptions
from unscatter.api.results import Fit, ReconstructionResult
from unscatter.core.arrays import Array
from unscatter.core.files import check_output_path
from unscatter.core.surface import NO_ERROR_ESTIMATE_MESSAGE
from unscatter.io.images import check_image_path, split_dataset
from unscatter.io.raster import Raster
from unscatter.io.results import get_labels
from unscatter.methods import Method, get_method_spec, load_upscaler


class ImageWriter(Protocol):
    def check_image(self, path: Path, raster: Raster) -> None: ...

    def write_image(self, path: Path, raster: Raster, pixel_aspect_ratio: float) -> str: ...


@dataclass(frozen=True)
class CommandResult:
    source: Path
    raster: Raster
    reconstruction: ReconstructionResult
    method: Method
    settings: dict[str, object]  # the rows of the report's table
    value_scale: float | Array = 1  # the raster's values over the samples', or per channel


def list_settings(options: object) -> dict[str, object]:
    """Flatten nested options to the names and values that a report lists."""
    settings: dict[str, object] = {}
    for name, value in vars(options).items():
        is_nested = is_dataclass(value) and name not in ("method", "guide")
        settings |= list_settings(value) if is_nested else {name: value}
    return settings


@dataclass(frozen=True)
class OutputPaths:
    image: Path
    error: Path | None = None
    report: Path | None = None

    def check(self, inputs: Iterable[Path | None], method: Method) -> None:
        """Reject outputs that cannot be written, before any long computation."""
        paths = [path for path in (self.image, self.error, self.report) if path]
        if len({str(path.resolve()).casefold() for path in paths}) < len(paths):
            raise ValueError(
                "the image, the error map and the report each need a name of their own"
            )
        inputs = [*(split_dataset(path)[0] for path in inputs if path), Path(str(method))]
        for path in paths:
            check_output_path(path, inputs)
        if self.error:
            check_image_path(self.error)
            if not get_method_spec(method).predicts_error:
                raise ValueError(NO_ERROR_ESTIMATE_MESSAGE)
        if self.report and self.report.suffix.lower() not in (".html", ".htm"):
            raise ValueError(f"the report {self.report} is HTML, so its name must end in .html")

    def write(self, writer: ImageWriter, result: CommandResult) -> str:
        """Write the files once all are computed, and return a line for each."""
        writer.check_image(self.image, result.raster)
        fit, rasters, error = result.reconstruction.fit, {self.image: result.raster}, None
        has_error = (
            get_method_spec(result.method).predicts_error and not result.raster.is_categorical
        )
        if fit and (self.error or self.report) and has_error:
            error = fit.predict_error() * result.value_scale
            if self.error:
                rasters[self.error] = _make_error_raster(result.raster, error)
                writer.check_image(self.error, rasters[self.error])
        lines = []
        if fit and self.report:
            _write_report(self.report, result, fit, error)
            lines.append(f"Wrote {self.report}")
        for path, raster in reversed(rasters.items()):
            lines.append(writer.write_image(path, raster, result.reconstruction.pixel_aspect_ratio))
        return "\n".join(reversed(lines))


def describe_outliers(options: CleaningOptions, result: ReconstructionResult) -> list[str]:
    """Return a line with the number of rejected outliers, if they were searched for."""
    return [f"Rejected {result.outlier_count:,} outlier(s)"] if options.outliers == "reject" else []


def _make_error_raster(result: Raster, error: Array) -> Raster:
    return replace(
        result,
        mask=None,
        packing=None if result.packing is None else abs(result.packing) * [[1], [0]],
        pixels=error.astype(np.float32).reshape(result.pixels.shape),
        has_alpha=False,
        colour_profile=None,
        nodata=np.nan if np.isnan(error).any() else None,
    )


def _write_report(path: Path, result: CommandResult, fit: Fit, error: Array | None) -> None:
    from importlib.metadata import version

    from unscatter.io.report import Report, write_report

    request, sample_grid = fit.get_samples()
    samples, scale = request.samples, result.value_scale
    samples = replace(
        samples, values=samples.values * scale, noise=samples.noise * float(np.max(scale))
    )
    own_methods = [result.method] if load_upscaler(result.method) is None else []
    methods = [*own_methods, *list_default_methods(samples.values.shape[1])]
    check = cross_validate(replace(request, samples=samples), sample_grid, methods)
    grid, labels = result.reconstruction.grid, get_labels(result.raster)
    settings = {
        "unscatter": version("unscatter"),
        "input": result.source,
        **{name: value for name, value in result.settings.items() if _is_plain_setting(value)},
        "shape": grid.shape,
        "extent": grid.extent,
    }
    report = Report(
        f"Reconstruction of {result.source.name}",
        grid,
        result.reconstruction.pixel_aspect_ratio,
        labels,
        sample_grid.from_pixels(samples.xy),
        samples.values,
        np.atleast_3d(result.raster.to_float_pixels()),
        error,
        tabulate_check(check, labels[2:]),
        [f"{check.protocol}.", check.verdict],
        settings,
    )
    write_report(path, report)


def _is_plain_setting(value: object) -> bool:
    return value is not None and not isinstance(value, np.ndarray)
