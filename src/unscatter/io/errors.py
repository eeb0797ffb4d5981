"""Error messages that name the file, for every failure to read or write one."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from unscatter.core.validation import check_file_size


@contextmanager
def guard_file_read(path: Path) -> Iterator[None]:
    """Check a file that is read into memory, and wrap the errors of reading it."""
    if not path.is_file():
        raise ValueError(f"cannot read {path}: {'not a file' if path.exists() else 'no such file'}")
    if path.stat().st_size == 0:
        raise ValueError(f"cannot read {path}: the file is empty")
    with wrap_read_errors(path):
        check_file_size(path.stat().st_size)
        yield


@contextmanager
def wrap_read_errors(path: Path) -> Iterator[None]:
    """Raise any error as a ValueError that names the file: decoders raise many types."""
    try:
        yield
    except Exception as error:
        raise ValueError(f"cannot read {path}: {error}") from error


@contextmanager
def wrap_write_errors(path: Path) -> Iterator[None]:
    """Name the output in I/O errors, which netCDF4 raises as RuntimeError."""
    try:
        yield
    except (OSError, RuntimeError) as error:
        reason = getattr(error, "strerror", None) or error  # omits the temporary path
        raise OSError(f"cannot write {path}: {reason}") from error


def import_optional(module: str, extra: str) -> Any:
    """Import a library that only the package's `extra` installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ValueError(
            f"this needs {module.partition('.')[0]}; "
            f"in unscatter's source directory, run: pip install '.[{extra}]'"
        ) from error


def choose_dataset(names: list[str], requested: str | None, kind: str) -> str:
    """Return the `requested` name, matched in any letter case, or else the only name."""
    if not names:
        raise ValueError(f"it contains no {kind}")
    if requested in names:
        return requested
    matches = [n for n in names if requested is None or n.casefold() == requested.casefold()]
    if len(matches) != 1:
        problem = f"more than one {kind}" if matches else f"no {kind} {requested!r}"
        raise ValueError(
            f"it contains {problem}; choose with --dataset from {', '.join(map(repr, names))}"
        )
    return matches[0]


def reject_dataset(dataset: str | None) -> None:
    """Reject `--dataset` for a format that stores one unnamed dataset."""
    if dataset is not None:
        raise ValueError(f"--dataset is {dataset!r}, but this format has no named datasets")
