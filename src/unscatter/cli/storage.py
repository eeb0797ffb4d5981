"""The reader and writer of a command: whole files in memory, or chunks on a Dask scheduler."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from unscatter.cli.outputs import OutputPaths
from unscatter.core.arrays import Array
from unscatter.io.georeference import Georeference
from unscatter.io.images import check_image_path, read_raster
from unscatter.io.masks import read_mask
from unscatter.io.raster import Raster
from unscatter.io.results import check_result, write_result
from unscatter.methods import Method

if TYPE_CHECKING:  # pandas and Dask are slow to import
    from unscatter.cli.chunked import ChunkedStorage
    from unscatter.io.tables import ColumnSelection, Table


class MemoryStorage:
    def read_image(self, path: Path, dataset: str | None) -> Raster:
        return read_raster(path, dataset)

    def read_mask(self, path: Path | None, georeference: Georeference | None) -> Array | None:
        return read_mask(path, georeference)

    def read_table(self, path: Path, columns: "ColumnSelection") -> "Table":
        from unscatter.io.tables import read_table

        return read_table(path, columns)

    def check_image(self, path: Path, raster: Raster) -> None:
        """Raise unless an image like `raster` can be written to `path`."""
        check_result(path, raster)

    def write_image(self, path: Path, raster: Raster, pixel_aspect_ratio: float) -> str:
        return write_result(path, raster, pixel_aspect_ratio)


Storage: TypeAlias = "MemoryStorage | ChunkedStorage"


@contextmanager
def open_storage(
    scheduler: str | None, outputs: OutputPaths, inputs: Iterable[Path | None], method: Method
) -> Iterator[Storage]:
    """Check the output paths, and yield the storage for `scheduler`."""
    if scheduler is None:
        outputs.check(inputs, method)
        check_image_path(outputs.image)
        yield MemoryStorage()
        return
    from unscatter.cli.chunked import ChunkedStorage, use_scheduler

    storage = ChunkedStorage(outputs)
    outputs.check(inputs, method)
    with use_scheduler(scheduler):
        yield storage
