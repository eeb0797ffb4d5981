"""Validation of output paths, and atomic writes."""

import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


def check_output_path(path: Path, inputs: Iterable[Path | None] = ()) -> None:
    """Raise if `path` cannot be written, or would replace one of `inputs`."""
    if path.is_dir():
        raise ValueError(f"the output {path} is a directory; name a file in it")
    if not path.parent.is_dir():
        raise ValueError(f"the output directory {path.parent} does not exist; create it first")
    if path.exists() and any(p and p.exists() and path.samefile(p) for p in inputs):
        raise ValueError(f"the output {path} is also an input; choose another name")


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `path` only if the block succeeds."""
    suffix = path.suffix.lower()
    path = path.resolve()  # write to the target of a symbolic link
    temporary_path = path.with_name(f".unscatter-{uuid.uuid4().hex[:12]}{suffix}")
    try:
        yield temporary_path
        if path.exists():
            shutil.copymode(path, temporary_path)
        temporary_path.replace(path)
    finally:
        for leftover in path.parent.glob(f"{temporary_path.name}*"):  # with any sidecar files
            shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()
