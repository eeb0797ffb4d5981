"""Writing rasters whose pixels are Dask arrays, one chunk at a time."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from unscatter.io.errors import import_optional, wrap_write_errors
from unscatter.io.images import write_image
from unscatter.io.raster import Raster

CHUNKED_SUFFIXES = (".zarr", ".tif", ".tiff")


def check_chunked_output(path: Path) -> None:
    if path.suffix.lower() not in CHUNKED_SUFFIXES:
        raise ValueError(f"cannot write {path} in chunks; its name must end in .zarr or .tif")


def write_chunked(path: Path, raster: Raster) -> list[str]:
    """Compute and write the raster, and return the metadata that the format cannot store."""
    if path.suffix.lower() == ".zarr":
        return write_image(path, raster)
    dask = import_optional("dask", "dask")
    # Workers cannot share one TIFF file, so they write Zarr arrays that are then copied.
    with TemporaryDirectory(prefix=".unscatter-", dir=path.absolute().parent) as directory:
        with wrap_write_errors(path):
            arrays = [raster.pixels] if raster.mask is None else [raster.pixels, raster.mask]
            pixels, *masks = _store_arrays(arrays, Path(directory))
        with dask.config.set(scheduler="synchronous"):
            return write_image(path, replace(raster, pixels=pixels, mask=next(iter(masks), None)))


def _store_arrays(arrays: list[Any], directory: Path) -> list[Any]:
    """Compute the arrays together into `directory`, and return Dask arrays that read them."""
    import dask.array as da
    import zarr

    # Equal chunks, so that no two tasks write to the same one.
    arrays = [array.rechunk(array.chunksize) for array in arrays]
    stores: list[Any] = [
        zarr.create_array(directory / str(i), shape=a.shape, dtype=a.dtype, chunks=a.chunksize)
        for i, a in enumerate(arrays)
    ]
    da.store(arrays, stores, lock=False)
    return [da.from_zarr(store) for store in stores]
