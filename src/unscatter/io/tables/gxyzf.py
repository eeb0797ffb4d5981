"""Gwyddion's XYZ Field files: a text header, padding to 8 bytes, and rows of float64."""

from pathlib import Path

import numpy as np

from unscatter.core.arrays import Array
from unscatter.core.validation import check_table_size

_MAGIC = b"Gwyddion XYZ Field 1.0\n"
_MAX_HEADER_BYTES = 1 << 22


def read_gxyzf(path: Path) -> tuple[Array, list[str]]:
    """Return the (N, 2 + C) table and its column names."""
    with path.open("rb") as file:
        header, terminator, _ = file.read(_MAX_HEADER_BYTES).partition(b"\0")
    if not (header.startswith(_MAGIC) and terminator):
        raise ValueError("it does not begin with a Gwyddion XYZ Field header")
    pairs = (line.partition("=") for line in header.decode(errors="replace").split("\n"))
    fields = {name.strip(): value.strip() for name, _, value in pairs}
    sizes = [fields.get(name, "") for name in ("NPoints", "NChannels")]
    if not all(size.isdecimal() and int(size) > 0 for size in sizes):
        raise ValueError(f"its NPoints and NChannels are {sizes}, but must be positive integers")
    point_count, channel_count = map(int, sizes)
    check_table_size((point_count, channel_count))
    offset = len(header) // 8 * 8 + 8
    size, expected = path.stat().st_size, offset + 8 * point_count * (2 + channel_count)
    if size != expected:
        raise ValueError(
            f"it has {size} bytes, but its header specifies {expected}; export it again"
        )

    def append_unit(title: str, unit_field: str) -> str:
        return f"{title} ({fields[unit_field]})" if fields.get(unit_field) else title

    names = [append_unit(axis, "XYUnits") for axis in "xy"]
    names += [
        append_unit(fields.get(f"Title{n}") or f"z{n}", f"ZUnits{n}")
        for n in range(1, channel_count + 1)
    ]
    return np.fromfile(path, "<f8", offset=offset).reshape(point_count, -1), names
