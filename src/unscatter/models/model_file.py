"""The model file format: safetensors, with a JSON header that describes the network."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import load_file, save

from unscatter.core.arrays import Array
from unscatter.core.files import write_atomically
from unscatter.models.config import CONFIG_CLASSES

FORMAT_VERSION = 2
WEIGHTS_PREFIX = "weights."
WEIGHTS_DIRECTORY = Path(__file__).parent / "weights"

# Format 1 has no checksum, and lacks only settings whose defaults describe its networks.
_READABLE_VERSIONS = (1, FORMAT_VERSION)
_HEADER_KEY = "unscatter"


@dataclass(frozen=True)
class ModelHeader:
    """The network's kind and config, and a record of each run that trained it."""

    kind: str
    config: Any
    runs: list[dict[str, Any]]
    checksum: str | None = None


def read_header(path: Path) -> ModelHeader:
    """Read a model file's header without loading its tensors."""
    with wrap_model_errors(path):
        with safe_open(path, "np") as file:
            header = json.loads((file.metadata() or {})[_HEADER_KEY])
        version, kind = header["format_version"], header["network"]
        if version in _READABLE_VERSIONS and kind in CONFIG_CLASSES:
            fields: dict[str, Any] = {
                name: tuple(value) if isinstance(value, list) else value
                for name, value in header["settings"].items()
            }
            checksum = None if version == 1 else str(header["checksum"])
            return ModelHeader(kind, CONFIG_CLASSES[kind](**fields), list(header["runs"]), checksum)
    raise ValueError(
        f"{path} holds a {kind!r} model in format {version}, but this release reads "
        f"{', '.join(CONFIG_CLASSES)} in formats up to {FORMAT_VERSION}; upgrade unscatter"
    )


def read_tensors(path: Path) -> tuple[dict[str, Array], dict[str, Array]]:
    """Return the float32 weights by parameter name, and a checkpoint's optimizer state."""
    expected_checksum = read_header(path).checksum
    with wrap_model_errors(path):
        tensors = load_file(path)
        if expected_checksum not in (None, _compute_checksum(tensors)):
            raise ValueError("the tensors do not match the header's checksum")
        weights = {
            name.removeprefix(WEIGHTS_PREFIX): tensors.pop(name).astype(np.float32)
            for name in list(tensors)
            if name.startswith(WEIGHTS_PREFIX)
        }
        if not all(np.isfinite(weight).all() for weight in weights.values()):
            raise ValueError("the weights are not finite")
    return weights, tensors


def write_model_file(path: Path, header: ModelHeader, tensors: dict[str, Array]) -> None:
    """Write C-contiguous `tensors`, whose weights' names start with `WEIGHTS_PREFIX`."""
    fields = {
        "format_version": FORMAT_VERSION,
        "network": header.kind,
        "settings": asdict(header.config),
        "runs": header.runs,
        "checksum": _compute_checksum(tensors),
    }
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(save(tensors, {_HEADER_KEY: json.dumps(fields)}))


@contextmanager
def wrap_model_errors(path: Path) -> Iterator[None]:
    """Convert any failure to interpret the file at `path` into a `ValueError` that names it."""
    try:
        yield
    except (
        SafetensorError,
        OSError,
        LookupError,
        AttributeError,
        TypeError,
        ValueError,
        RuntimeError,
    ) as error:
        raise ValueError(
            f"{path} is damaged, or is not a model file that `unscatter train` wrote"
        ) from error


def _compute_checksum(tensors: dict[str, Array]) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(name.encode())
        digest.update(tensors[name].tobytes())
    return digest.hexdigest()
