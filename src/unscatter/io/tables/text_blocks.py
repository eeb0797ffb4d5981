"""Reading a text stream in blocks of complete records."""

import re
from collections.abc import Iterator
from typing import TextIO

from unscatter.io.tables.records import COMMENT_MARKERS, MAX_RECORD_LINES, has_open_quote

_HEAD_LINE_COUNT = 500
_HEAD_LENGTH = 200_000  # in characters; it shortens the head of a wide table
_MIN_HEAD_LINE_COUNT = 20
_MAX_LEADING_COMMENT_LINES = 100_000
_BLOCK_LENGTH = 1 << 23
_MAX_LINE_LENGTH = 1 << 22
_MAX_QUOTED_LENGTH = 20_000
_BINARY_DATA = re.compile(r"[\x01-\x08]|\0[^\0]\0")


def read_head(file: TextIO) -> list[str]:
    """Read the lines from which the layout is detected. Comments do not count."""
    lines: list[str] = []
    line_count = length = 0
    while line_count < _HEAD_LINE_COUNT and (line := _read_line(file)):
        if "\0" in line and _BINARY_DATA.search(line):
            raise ValueError("it is not UTF-8 text; save it as CSV in UTF-8")
        lines.append(line)
        if len(lines) > _MAX_LEADING_COMMENT_LINES or not line.startswith(COMMENT_MARKERS):
            line_count, length = line_count + 1, length + len(line)
        if length > _HEAD_LENGTH and line_count >= _MIN_HEAD_LINE_COUNT:
            break
    return lines


def _read_line(file: TextIO) -> str:
    line = file.readline(_MAX_LINE_LENGTH)
    if len(line) == _MAX_LINE_LENGTH:
        raise ValueError(f"a line is longer than the limit of {_MAX_LINE_LENGTH:,} characters")
    return line


def read_blocks(file: TextIO, first_block: str, separator: str) -> Iterator[str]:
    """Yield blocks of complete records, each ending in a newline."""
    block = first_block
    while block:
        block += "" if block.endswith("\n") else _read_line(file)
        last_lines = block[-_MAX_QUOTED_LENGTH:].split("\n")[-MAX_RECORD_LINES:]
        quoted_line = next((line for line in reversed(last_lines) if '"' in line), "")
        lines: list[str] = []
        while has_open_quote(quoted_line, separator) and len(lines) < MAX_RECORD_LINES:
            lines.append(_read_line(file))
            quoted_line = lines[-1].rstrip("\n") if '"' in lines[-1] else quoted_line
        block += "".join(lines)
        yield block if block.endswith("\n") else block + "\n"
        block = file.read(_BLOCK_LENGTH)
