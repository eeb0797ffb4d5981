"""The commands that start from a table of samples."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from unscatter.api.cross_validation import check_samples, format_check
from unscatter.api.dask_inputs import reject_dask_option
from unscatter.api.options import FitOptions
from unscatter.api.scattered import reconstruct_samples
from unscatter.cli.guides import read_table_guide
from unscatter.cli.outputs import CommandResult, OutputPaths, describe_outliers, list_settings
from unscatter.cli.storage import open_storage
from unscatter.core.conversion import cast_to_dtype, is_dask_collection
from unscatter.core.grid import Grid
from unscatter.core.grid_selection import GridOptions
from unscatter.io.georeference import CELESTIAL, WGS84, Georeference, parse_crs
from unscatter.io.images import can_store_raster
from unscatter.io.masks import read_region
from unscatter.io.raster import Raster
from unscatter.io.results import infer_image_format
from unscatter.io.tables import ColumnSelection, Table, read_table
from unscatter.io.tables.column_names import is_celestial, is_geographic, is_northward
from unscatter.io.tables.formats import is_parquet_path
from unscatter.methods import get_method_spec

_MAX_LISTED_VALUE_NAMES = 8


@dataclass(frozen=True)
class InputTable:
    """A table file, and the options that describe its contents."""

    path: Path
    columns: ColumnSelection
    crs: str | None = None
    guide: Path | None = None


def reconstruct_file(
    source: InputTable,
    region: str | None,
    outputs: OutputPaths,
    options: FitOptions,
    scheduler: str | None,
) -> str:
    """Write the image of a table, and return the message for the user."""
    inputs, method = [source.path, source.guide, Path(region or "")], options.model.method
    if scheduler is None and region is None and _implies_dask(source, outputs, options):
        scheduler = "local"
    if scheduler is not None:
        reject_dask_option("--guide", source.guide is not None)
        reject_dask_option("--line-ids", source.columns.line_ids is not None)
    with open_storage(scheduler, outputs, inputs, method) as storage:
        table = storage.read_table(source.path, source.columns)
        crs, grid_options = _resolve_crs(table, source.crs, options.grid)
        guide = None
        if source.guide:
            guide, crs = read_table_guide(source.guide, crs)
            crs, grid_options = _resolve_crs(table, crs, grid_options)
        options = replace(
            options,
            grid=_orient_north_up(table, crs, grid_options),
            coverage=replace(options.coverage, region=read_region(region)),
            cleaning=replace(options.cleaning, line_ids=table.line_ids),
            guide=guide,
        )
        values = table.values[:, 0] if len(table.value_names) == 1 else table.values
        result = reconstruct_samples(table.xy, values, table.weights, options)

        labels = (table.x_name, table.y_name, *table.value_names)
        georeference = _make_georeference(result.grid, crs)
        raster, value_scale = Raster(result.image, georeference=georeference, labels=labels), 1.0
        if not is_dask_collection(result.image):  # this step would compute a Dask array again
            raster, value_scale = _convert_for_output(raster, table, outputs.image)
        settings = list_settings(options) | _list_table_settings(table, source.columns)
        settings |= {"crs": crs, "region": region, "guide": source.guide}
        command_result = CommandResult(source.path, raster, result, method, settings, value_scale)
        grid_line = f"Grid: {format_grid_options(result.grid, crs)}"
        outlier_lines = describe_outliers(options.cleaning, result)
        return "\n".join(
            [
                _describe_table(table),
                *outlier_lines,
                grid_line,
                outputs.write(storage, command_result),
            ]
        )


def check_file(
    source: InputTable, options: FitOptions, methods: Sequence[str] | None, seed: int
) -> str:
    """Cross-validate `methods` on a table, and return the message for the user."""
    table = read_table(source.path, source.columns)
    cleaning = replace(options.cleaning, line_ids=table.line_ids)
    options = replace(
        options, grid=_resolve_crs(table, source.crs, options.grid)[1], cleaning=cleaning
    )
    result = check_samples(table.xy, table.values, table.weights, options, methods, seed)
    return f"{_describe_table(table)}\n{format_check(result, table.value_names)}"


def format_grid_options(grid: Grid, crs: str | None = None) -> str:
    """Return the command-line options that reproduce `grid`."""
    height, width = grid.shape
    extent = " ".join(f"{edge:.12g}" for edge in grid.extent)
    crs_option = f" --crs {shlex.quote(crs)}" if crs else ""
    return f"--size {width}x{height} --extent {extent}{crs_option}"


def _implies_dask(source: InputTable, outputs: OutputPaths, options: FitOptions) -> bool:
    """Return whether a Parquet directory or Zarr output can be processed in chunks."""
    suffix = outputs.image.suffix.lower()
    is_partitioned = suffix == ".zarr" or (source.path.is_dir() and suffix in (".tif", ".tiff"))
    in_memory_options = (
        source.columns.weights,
        source.columns.line_ids,
        source.guide,
        options.coverage.max_distance,
        outputs.error,
        outputs.report,
    )
    return (
        is_partitioned
        and is_parquet_path(source.path)
        and (options.grid.shape is not None or options.grid.spacing is not None)
        and all(option is None for option in in_memory_options)
        and not options.cleaning.is_enabled
        and get_method_spec(options.model.method).supports_dask
        and find_spec("dask") is not None
    )


def _resolve_crs(
    table: Table, crs: str | None, options: GridOptions
) -> tuple[str | None, GridOptions]:
    """Return the CRS, and options under which degrees measure distance on the sphere."""
    names = table.x_name, table.y_name
    is_sky = is_celestial(*names)
    has_degree_names = is_sky or is_geographic(*names)
    crs = crs or table.crs
    if crs is None and has_degree_names and "1950" not in table.x_name:  # B1950 is not ICRS
        crs = CELESTIAL if is_sky else WGS84
    if crs and crs.upper() in (WGS84, CELESTIAL):
        crs, is_in_degrees = crs.upper(), True
    else:
        is_in_degrees = parse_crs(crs).is_geographic if crs else has_degree_names
    if has_degree_names and not is_in_degrees:
        raise ValueError(
            f"the columns {table.x_name!r} and {table.y_name!r} are angles, "
            f"but {crs} is projected; --crs names the samples' own system, so project them first"
        )
    if is_in_degrees and options.aspect is None:
        options = replace(options, aspect="geographic")
    return crs, options


def _orient_north_up(table: Table, crs: str | None, options: GridOptions) -> GridOptions:
    is_map = crs or table.is_map or is_northward(table.y_name)
    is_unspecified = options.extent is None and options.y_axis is None
    return replace(options, y_axis="up") if is_map and is_unspecified else options


def _make_georeference(grid: Grid, crs: str | None) -> Georeference | None:
    left, right, bottom, top = grid.extent
    if crs == WGS84 and min(left, right) >= 180:  # GIS programs expect -180 to 180
        grid = replace(grid, extent=(left - 360, right - 360, bottom, top))
    is_pixel_grid = grid == Grid.from_shape(grid.shape) and not crs
    return None if is_pixel_grid else Georeference.from_grid(grid, crs)


def _convert_for_output(raster: Raster, table: Table, path: Path) -> tuple[Raster, float]:
    """Return the raster to write to `path`, and the factor that was applied to its values."""
    if np.isnan(raster.pixels).any():
        return replace(raster, nodata=np.nan), 1
    if can_store_raster(path, raster):
        return raster, 1
    if (image_format := infer_image_format(table.values, table.value_names)) is None:
        return raster, 1
    dtype, factor = image_format
    has_alpha = len(table.value_names) in (2, 4)
    return Raster(cast_to_dtype(raster.pixels * factor, dtype), has_alpha), factor


def _list_table_settings(table: Table, columns: ColumnSelection) -> dict[str, object]:
    return {
        "x": table.x_name,
        "y": table.y_name,
        "values": table.value_names,
        "weight column": columns.weights,
        "line column": columns.line_ids,
        "dataset": columns.dataset,
        "nodata": columns.nodata,
    }


def _describe_table(table: Table) -> str:
    """Return one line with the selected columns and the counts of everything skipped."""
    names = table.value_names
    is_short = len(names) <= _MAX_LISTED_VALUE_NAMES
    listed = ", ".join(names) if is_short else f"{names[0]} to {names[-1]} ({len(names)})"
    line = f"Samples: {len(table.xy):,} (x: {table.x_name}; y: {table.y_name}; values: {listed})"
    is_usable = np.isfinite(table.values) & np.isfinite(table.xy).all(axis=1, keepdims=True)
    missing_count = int((~is_usable).sum())
    skipped = {"missing or unplaced value(s)": missing_count, **table.skipped}
    if counts := [f"{count:,} {kind}" for kind, count in skipped.items() if count]:
        line += f"; skipped {', '.join(counts)}"
    if table.sentinels:
        line += f"; treated {', '.join(f'{code:.7g}' for code in table.sentinels)} as missing"
    return line
