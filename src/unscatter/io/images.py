"""Reading and writing rasters, in the format that the file name's suffix selects."""

import pkgutil
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from unscatter.core.files import write_atomically
from unscatter.io.errors import guard_file_read, wrap_read_errors, wrap_write_errors
from unscatter.io.missing_data import reserve_nodata
from unscatter.io.npy import convert_for_npy, read_npy_image, write_npy_image
from unscatter.io.raster import Raster, squeeze_channels

_GDAL_SIDECARS = (".aux.xml", ".ovr", ".msk")


def _squeeze_raster(raster: Raster) -> Raster:
    return replace(raster, pixels=squeeze_channels(raster.pixels))


def _unpack_raster(raster: Raster) -> Raster:
    """New values might not fit the input's packing, and these formats have no separate mask."""
    return reserve_nodata(_squeeze_raster(raster).unpack())


class _Format(NamedTuple):
    read: Callable[[Path, str | None, bool], Raster]  # path, dataset, lazily
    write: Callable[[Path, Raster], list[str]] | None  # returns the metadata that it lost
    dtypes: tuple[str, ...] = ()  # empty for a format that stores any dtype and channel count
    stores_alpha: bool = True
    is_lazy_readable: bool = False
    convert: Callable[[Raster], Raster] = _squeeze_raster  # to the values that the format stores


def _import_on_call(name: str) -> Callable[..., Any]:
    """Return the function "module:name" of this package. Each format's libraries load slowly."""
    return lambda *arguments: pkgutil.resolve_name(f"unscatter.io.{name}")(*arguments)


_read_encoded = _import_on_call("image_codecs:read_encoded_image")
_read_fits = _import_on_call("fits_reader:read_fits")
_FORMATS = {
    suffix: image_format
    for suffixes, image_format in {
        ".png": _Format(
            _read_encoded, _import_on_call("image_codecs:write_png"), ("bool", "uint8", "uint16")
        ),
        ".jpg .jpeg": _Format(
            _read_encoded, _import_on_call("image_codecs:write_jpeg"), ("bool", "uint8"), False
        ),
        ".webp": _Format(
            _read_encoded, _import_on_call("image_codecs:write_webp"), ("bool", "uint8")
        ),
        ".tif .tiff": _Format(
            _import_on_call("tiff:read_tiff"),
            _import_on_call("tiff:write_tiff"),
            is_lazy_readable=True,
        ),
        ".npy": _Format(
            read_npy_image, write_npy_image, is_lazy_readable=True, convert=convert_for_npy
        ),
        ".fits .fit .fts .fits.gz .fit.gz .fts.gz": _Format(
            _read_fits, _import_on_call("fits_writer:write_fits"), convert=_unpack_raster
        ),
        ".fz": _Format(_read_fits, None),
        ".nc .nc4": _Format(
            _import_on_call("netcdf:read_netcdf"),
            _import_on_call("netcdf:write_netcdf"),
            is_lazy_readable=True,
            convert=_unpack_raster,
        ),
        ".zarr": _Format(
            _import_on_call("zarr_stores:read_zarr"),
            _import_on_call("zarr_stores:write_zarr"),
            is_lazy_readable=True,
            convert=_unpack_raster,
        ),
        ".asc": _Format(_import_on_call("gdal_reader:read_ascii_grid"), None),
    }.items()
    for suffix in suffixes.split()
}


def split_dataset(path: Path) -> tuple[Path, str | None]:
    """Split a path such as `file.fits[DQ]` into the file and the dataset."""
    match = re.fullmatch(r"(.+)\[([^][]+)\]", str(path))
    return (Path(match[1]), match[2]) if match and not path.exists() else (path, None)


def is_image_path(path: Path) -> bool:
    return _find_format(split_dataset(path)[0]) is not None


def can_read_lazily(path: Path) -> bool:
    return _get_format(split_dataset(path)[0]).is_lazy_readable


def find_images(directory: Path) -> list[Path]:
    """Return the images in `directory` and its subdirectories, sorted by path."""
    if not directory.is_dir():
        raise ValueError(f"{directory} is not a directory; name a directory of images")
    paths = sorted(
        path
        for path in directory.rglob("*")
        if is_image_path(path)
        and not any(part.startswith(".") for part in path.relative_to(directory).parts)
    )
    if not paths:
        raise ValueError(f"{directory} contains no image; the formats are {', '.join(_FORMATS)}")
    return paths


def read_raster(path: Path, dataset: str | None = None, lazily: bool = False) -> Raster:
    """Read the stored values and the metadata. With `lazily`, the pixels are a Dask array."""
    path, path_dataset = split_dataset(path)
    image_format = _get_format(path)
    if dataset is not None and path_dataset is not None:
        raise ValueError(f"got both {path}[{path_dataset}] and --dataset {dataset}; give only one")
    with _guard_read(path, lazily):
        if lazily and not image_format.is_lazy_readable:
            raise ValueError("an image larger than memory must be Zarr, TIFF, NetCDF or NPY")
        raster = image_format.read(path.absolute(), path_dataset or dataset, lazily)
        pixels = raster.pixels
        if pixels.ndim not in (2, 3) or pixels.dtype.kind not in "buif" or not pixels.size:
            raise ValueError(
                f"it contains {pixels.dtype} of shape {pixels.shape}, "
                f"but an image is real numbers of shape (H, W) or (H, W, C)"
            )
    return replace(raster, is_categorical=True) if pixels.dtype == bool else raster


def read_image(path: Path, dataset: str | None = None) -> Raster:
    """Like `read_raster`, but a palette image with no georeference returns its colours."""
    raster = read_raster(path, dataset)
    return raster if raster.georeference else raster.expand_colour_table()


def check_image_path(path: Path) -> None:
    """Reject an output path whose suffix names no writable format."""
    image_format = _find_format(path)
    if image_format is None or image_format.write is None:
        suffixes = ", ".join(suffix for suffix, each in _FORMATS.items() if each.write)
        raise ValueError(f"cannot write an image to {path}; the name must end in one of {suffixes}")


def can_store_raster(path: Path, raster: Raster) -> bool:
    """Return whether the format of `path` supports the raster's dtype and channels."""
    image_format = _get_format(path)
    return not image_format.dtypes or (
        raster.pixels.dtype.name in image_format.dtypes
        and raster.channel_count - raster.has_alpha in (1, 3)
        and (image_format.stores_alpha or not raster.has_alpha)
    )


def check_can_store_raster(path: Path, raster: Raster) -> None:
    check_image_path(path)
    if not can_store_raster(path, raster):
        raise ValueError(
            f"{path} cannot store {raster.channel_count} channel(s) of {raster.pixels.dtype}; "
            f"write a .tif or .npy file"
        )


def convert_raster(path: Path, raster: Raster) -> Raster:
    """Return the raster with the dtype and values that the format of `path` stores."""
    return _get_format(path).convert(raster)


def write_image(path: Path, raster: Raster) -> list[str]:
    """Write atomically, and return descriptions of the metadata that the format cannot store."""
    check_can_store_raster(path, raster)
    write = _get_format(path).write
    assert write is not None
    raster = convert_raster(path, raster)
    with wrap_write_errors(path), write_atomically(path) as temporary_path:
        lost = write(temporary_path, raster)
        _replace_sidecars(temporary_path, path)
    return lost


def _replace_sidecars(temporary_path: Path, path: Path) -> None:
    """Delete the previous output's sidecars, as GDAL does: they would override the new metadata.

    GDAL writes a new one for a CRS that GeoTIFF's keys cannot express.
    """
    for suffix in _GDAL_SIDECARS:
        sidecar, new_sidecar = Path(f"{path}{suffix}"), Path(f"{temporary_path}{suffix}")
        if new_sidecar.exists():
            new_sidecar.replace(sidecar)
        elif path.exists():
            sidecar.unlink(missing_ok=True)


def _guard_read(path: Path, lazily: bool) -> AbstractContextManager[None]:
    is_unlimited = path.is_dir() if path.suffix.lower() == ".zarr" else lazily and path.is_file()
    return wrap_read_errors(path) if is_unlimited else guard_file_read(path)


def _find_format(path: Path) -> _Format | None:
    return _FORMATS.get(path.suffix.lower()) or _FORMATS.get("".join(path.suffixes[-2:]).lower())


def _get_format(path: Path) -> _Format:
    if (image_format := _find_format(path)) is None:
        raise ValueError(
            f"{path} is not an image; the name must end in one of {', '.join(_FORMATS)}"
        )
    return image_format
