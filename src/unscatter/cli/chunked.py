"""Reading and writing in chunks, on a Dask scheduler."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from unscatter.api.dask_inputs import reject_dask_option
from unscatter.cli.outputs import OutputPaths
from unscatter.core.arrays import Array
from unscatter.io.chunked_rasters import check_chunked_output, write_chunked
from unscatter.io.errors import import_optional
from unscatter.io.georeference import Georeference
from unscatter.io.images import convert_raster, read_raster
from unscatter.io.masks import read_mask
from unscatter.io.raster import Raster
from unscatter.io.results import describe_output

if TYPE_CHECKING:  # pandas is slow to import
    from unscatter.io.tables import ColumnSelection, Table

_CONNECTION_TIMEOUT_SECONDS = 10


class ChunkedStorage:
    """The methods of `MemoryStorage`, for Dask arrays."""

    def __init__(self, outputs: OutputPaths) -> None:
        reject_dask_option("--error", outputs.error is not None)
        reject_dask_option("--report", outputs.report is not None)
        for library in ("dask", "zarr", "pyarrow"):
            import_optional(library, "dask")
        check_chunked_output(outputs.image)

    def read_image(self, path: Path, dataset: str | None) -> Raster:
        return read_raster(path, dataset, lazily=True)

    def read_mask(self, path: Path | None, georeference: Georeference | None) -> Array | None:
        return read_mask(path, georeference, lazily=True)

    def read_table(self, path: Path, columns: "ColumnSelection") -> "Table":
        from unscatter.io.tables.chunked import open_table

        reject_dask_option("weights", columns.weights is not None)
        return open_table(path, columns)

    def check_image(self, path: Path, raster: Raster) -> None:
        check_chunked_output(path)

    def write_image(self, path: Path, raster: Raster, pixel_aspect_ratio: float) -> str:
        raster = convert_raster(path, raster)
        return describe_output(path, raster, write_chunked(path, raster))


@contextmanager
def use_scheduler(address: str) -> Iterator[None]:
    if address == "local":
        # One task at a time, since each task uses all the cores.
        with import_optional("dask", "dask").config.set(scheduler="synchronous"):
            yield
        return
    distributed = import_optional("distributed", "dask")
    try:
        with distributed.Client(address, timeout=_CONNECTION_TIMEOUT_SECONDS):
            yield
    except distributed.KilledWorker as error:
        raise ValueError("one task killed several workers; give each more memory") from error
