"""PNG, JPEG and WebP files."""

import struct
import warnings
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from unscatter.core.arrays import Array
from unscatter.io.errors import reject_dataset
from unscatter.io.gdal_reader import attach_gdal_metadata, has_sidecar
from unscatter.io.metadata import Metadata, list_lost_metadata
from unscatter.io.raster import Raster, apply_orientation

_PNG_HEADER_BYTES = 33  # the signature and the IHDR chunk
_STORED_METADATA = frozenset({Metadata.ALPHA, Metadata.COLOUR_PROFILE})


def read_encoded_image(path: Path, dataset: str | None, lazily: bool) -> Raster:
    reject_dataset(dataset)
    with _open_image(path) as image:
        if image.format != "MPO" and getattr(image, "n_frames", 1) > 1:  # MPO: JPEG with previews
            raise ValueError("it is an animation; save its frames as a TIFF stack")
        colour_table = _get_colour_table(image)
        pixels = np.asarray(image) if colour_table is not None else _decode_colours(image, path)
        # The PNG plugin's own getexif would decode every pixel again.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
        is_georeferenced = has_sidecar(path)  # GDAL ignores the orientation tag
        raster = Raster(
            pixels if is_georeferenced else apply_orientation(pixels, orientation),
            has_alpha=pixels.shape[2:] in ((2,), (4,)),
            colour_profile=None if image.mode == "CMYK" else image.info.get("icc_profile"),
            colour_table=colour_table,
            is_categorical=colour_table is not None or image.mode == "1",
        )
        driver = "JPEG" if image.format == "MPO" else str(image.format)
    return attach_gdal_metadata(raster, path, driver) if is_georeferenced else raster


def write_png(path: Path, raster: Raster) -> list[str]:
    if raster.colour_table is not None and raster.pixels.dtype == np.uint8:
        image = Image.fromarray(raster.pixels)
        table = np.zeros((max(len(raster.colour_table[:256]), int(raster.pixels.max()) + 1), 4))
        table[: len(raster.colour_table)] = raster.colour_table[:256]
        mode = "RGBA" if (table[:, 3] < 255).any() else "RGB"
        image.putpalette(table[:, : len(mode)].astype(np.uint8).tobytes(), mode)
        image.save(path, "PNG", icc_profile=raster.colour_profile)
        return list_lost_metadata(raster, {*_STORED_METADATA, Metadata.COLOUR_TABLE})
    data = bytes(imagecodecs.png_encode(np.ascontiguousarray(_to_colours(raster)), level=3))
    if raster.colour_profile:
        body = b"iCCPprofile\0\0" + zlib.compress(raster.colour_profile)
        chunk = struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))
        data = data[:_PNG_HEADER_BYTES] + chunk + data[_PNG_HEADER_BYTES:]
    path.write_bytes(data)
    return list_lost_metadata(raster, _STORED_METADATA)


def write_jpeg(path: Path, raster: Raster) -> list[str]:
    image = Image.fromarray(_to_colours(raster))
    image = image.convert("RGB") if image.mode == "RGBA" else image  # from a colour table
    image.save(path, "JPEG", quality=95, subsampling=0, icc_profile=raster.colour_profile)
    lost = list_lost_metadata(raster, _STORED_METADATA)
    return [*lost, "exact class values"] if raster.is_categorical else lost


def write_webp(path: Path, raster: Raster) -> list[str]:
    image = Image.fromarray(_to_colours(raster))
    image.save(path, "WEBP", lossless=True, exact=True, icc_profile=raster.colour_profile)
    return list_lost_metadata(raster, _STORED_METADATA)


def is_grey_ramp(colour_table: Array) -> bool:
    """Return whether each index of a colour table is its own opaque grey level."""
    is_identity = (colour_table[:, :3] == np.arange(len(colour_table))[:, None]).all()
    return bool(len(colour_table) == 256 and is_identity and (colour_table[:, 3] == 255).all())


def _open_image(path: Path) -> Image.Image:
    # Pillow warns at half the size at which it raises, and the exception is a sufficient limit.
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        try:
            return Image.open(path, formats=("PNG", "JPEG", "WEBP"))
        except UnidentifiedImageError:
            raise ValueError("it is not a PNG, JPEG or WebP image, or it is damaged") from None


def _get_colour_table(image: Image.Image) -> Array | None:
    if image.mode != "P":
        return None
    image.apply_transparency()
    table = np.array(image.getpalette("RGBA"), np.uint8).reshape(-1, 4)
    return None if is_grey_ramp(table) else table


def _decode_colours(image: Image.Image, path: Path) -> Array:
    if image.format == "PNG":  # Pillow would truncate 16-bit colour to 8 bits
        return imagecodecs.png_decode(path.read_bytes())
    return np.asarray(image.convert("RGB") if image.mode == "CMYK" else image)


def _to_colours(raster: Raster) -> Array:
    pixels = raster.expand_colour_table().pixels
    return pixels * np.uint8(255) if pixels.dtype == bool else pixels
