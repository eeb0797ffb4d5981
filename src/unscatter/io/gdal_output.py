"""Opening a GeoTIFF for writing so that no failure goes unnoticed.

GDAL prints a failed write to stderr, and may then report success. It therefore writes through
Python files that record the error. rasterio discards any exception in those callbacks, so signals
whose handlers raise one are deferred too.
"""

import io
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from unscatter.io.gdal_reader import configure_gdal


class _RecordingFile(io.FileIO):
    write_errors: list[OSError]

    def write(self, data: Any) -> int:
        remaining = memoryview(data).cast("B")
        byte_count = len(remaining)
        try:
            while remaining:
                remaining = remaining[super().write(remaining) :]
        except OSError as error:
            self.write_errors.append(error)
        return byte_count


@contextmanager
def create_geotiff(path: Path, profile: dict[str, Any]) -> Iterator[tuple[Any, Callable[[], bool]]]:
    """Yield the dataset, and a function that returns whether writing should stop."""
    errors: list[OSError] = []

    def open_file(name: str, mode: str = "r") -> _RecordingFile:
        file = _RecordingFile(name, mode.replace("t", ""))
        file.write_errors = errors
        return file

    try:
        with (
            _defer_signals() as signals,
            configure_gdal() as rasterio,
            rasterio.open(path, "w", "GTiff", opener=open_file, **profile) as dataset,
        ):
            yield dataset, lambda: bool(errors or signals)
        if signals:  # their handlers returned, but the file is incomplete
            raise InterruptedError("interrupted by a signal")
    finally:
        if errors:
            raise errors[0]


@contextmanager
def _defer_signals() -> Iterator[list[int]]:
    """Yield the list of termination signals received, and run their handlers on exit."""
    received: list[int] = []
    is_main_thread = threading.current_thread() is threading.main_thread()
    handlers = {
        each: signal.signal(each, lambda number, frame: received.append(number))
        for each in signal.Signals
        if is_main_thread
        and each.name in ("SIGINT", "SIGTERM", "SIGHUP")
        and callable(signal.getsignal(each))
    }
    try:
        yield received
    finally:
        for each, handler in handlers.items():
            signal.signal(each, handler)
        for number in received:
            signal.raise_signal(number)
