"""Zarr stores: groups in xarray's layout, and plain arrays."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from unscatter.io.cf_decoding import decode_groups, open_groups
from unscatter.io.cf_encoding import encode_dataset
from unscatter.io.errors import choose_dataset, import_optional, reject_dataset
from unscatter.io.lazy_arrays import is_lazy
from unscatter.io.raster import Raster

_PICKLE_MESSAGE = "its chunks are pickles, which could run code; save it as plain numbers"


def read_zarr(path: Path, dataset: str | None, lazily: bool) -> Raster:
    try:
        with _ignore_format_warnings():
            return _read_store(path, dataset, lazily)
    except ValueError as error:  # some versions of zarr reject the codec before `_reject_pickles`
        if "'pickle'" in str(error):
            raise ValueError(_PICKLE_MESSAGE) from error
        raise


def _read_store(path: Path, dataset: str | None, lazily: bool) -> Raster:
    zarr = import_optional("zarr", "dask")
    import_optional("xarray", "dask")
    root = zarr.open(path.absolute(), mode="r")
    if isinstance(root, zarr.Array):
        reject_dataset(dataset)
        _reject_pickles(root)
        return _read_plain_array(root, "values", lazily)
    # Consolidated metadata could differ from the metadata that is checked here.
    root = zarr.open_group(path.absolute(), mode="r", use_consolidated=False)
    arrays = {name: a for name, a in root.members(max_depth=None) if isinstance(a, zarr.Array)}
    for array in arrays.values():
        _reject_pickles(array)
    if any(array.ndim and not _get_dimension_names(array) for array in arrays.values()):
        names = sorted(name for name, array in arrays.items() if array.ndim >= 2)
        name = choose_dataset(names, dataset, "image")
        return _read_plain_array(arrays[name], name.rpartition("/")[2], lazily)
    groups = open_groups(path, "zarr", {"consolidated": False})
    raster = decode_groups(groups, dataset, lazily, {})
    # Only GDAL reads its own `_CRS` attribute, so the output gets a new grid mapping.
    return replace(raster, header=None) if "_CRS" in raster.header.variable.attrs else raster


def write_zarr(path: Path, raster: Raster) -> list[str]:
    for module in ("zarr", "xarray"):
        import_optional(module, "dask")
    dataset, name, lost = encode_dataset(raster)
    variable = dataset[name]
    if is_lazy(variable.data):  # equal chunks, so that no two tasks write to the same one
        variable.data = variable.data.rechunk(variable.data.chunksize)
    if raster.georeference is not None and raster.georeference.affine is not None:
        variable.attrs["transform"] = raster.georeference.affine.ravel().tolist()
    with _ignore_format_warnings():
        dataset.to_zarr(path)
    return lost


@contextmanager
def _ignore_format_warnings() -> Iterator[None]:
    """xarray uses consolidated metadata and string types that Zarr format 3 does not specify."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata|.*Zarr V3 specification")
        yield


def _reject_pickles(array: Any) -> None:
    metadata = array.metadata.to_dict()
    if "pickle" in str([metadata.get(key) for key in ("filters", "compressor", "codecs")]).lower():
        raise ValueError(_PICKLE_MESSAGE)


def _get_dimension_names(array: Any) -> tuple[str, ...]:
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")
    return tuple(names) if names and all(names) else ()


def _read_plain_array(array: Any, name: str, lazily: bool) -> Raster:
    """Read an array with no coordinate variables; its attributes may hold a transform and CRS."""
    import xarray

    if array.ndim < 2:
        raise ValueError(f"it has the shape {array.shape}, but an image has 2 or more dimensions")
    dims = _get_dimension_names(array) or _infer_dimension_names(array.shape)
    data = import_optional("dask.array", "dask").from_zarr(array)
    attributes = {key: value for key, value in array.attrs.items() if key != "_ARRAY_DIMENSIONS"}
    dataset = xarray.Dataset({name: (dims, data, attributes)})
    return replace(decode_groups({"/": dataset}, None, lazily, {}), header=None)


def _infer_dimension_names(shape: tuple[int, ...]) -> tuple[str, ...]:
    if len(shape) == 3:
        return ("band", "y", "x") if shape[0] < min(shape[1:]) else ("y", "x", "band")
    return (*(f"axis_{index}" for index in range(len(shape) - 2)), "y", "x")
