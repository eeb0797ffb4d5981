"""Splitting lines of text into records of cells."""

import csv
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from unscatter.io.tables.cells import SPREADSHEET_ERROR, is_numeric

WHITESPACE = " "
SEPARATORS = ("\t", ";", "|", ",", WHITESPACE)
MAX_RECORD_LINES = 100  # of a quoted cell with line breaks
COMMENT_MARKERS = ("#", "%", "!", "/", ">", "```")  # Geosoft uses /, and GMT segment headers >
TOKEN = re.compile(r'"(?:[^"]|"")*"(?![^ \t])|[^ \t]+')

_LINE_TYPE = re.compile(
    r"\s*(line|tie|trend|base|test|random|special)[\s,;]+(\d[\w.:]*)", re.IGNORECASE
)


class Record(NamedTuple):
    """One row of a text table."""

    line_index: int
    text: str
    cells: list[str]

    @property
    def line_label(self) -> str | None:
        """The type and number, if it starts like a Geosoft line record such as `Tie 900`."""
        match = _LINE_TYPE.match(self.text)
        return match and f"{match[1].title()} {match[2]}"

    @property
    def is_comment(self) -> bool:
        """Whether it starts with a comment marker. `delimited` decides whether `#11` is one."""
        first_cell = self.cells[0] if self.cells else ""
        return self.text.lstrip(" ").startswith(COMMENT_MARKERS) and not (
            SPREADSHEET_ERROR.fullmatch(first_cell) or re.match(r">=? ?[\d.]", first_cell)
        )


def split_records(lines: Sequence[str], separator: str) -> Iterator[Record]:
    """Yield the records that are not empty. A quoted cell can span lines."""
    index = 0
    while index < len(lines):
        line_count = _count_record_lines(lines, index, separator) if '"' in lines[index] else 1
        text = " ".join(lines[index : index + line_count])
        if any(cells := split_line(text, separator)):
            yield Record(index, text, cells)
        index += line_count


def split_line(line: str, separator: str) -> list[str]:
    """Return the cells of `line`. Quotes that enclose no cell are ordinary characters."""
    if separator == WHITESPACE:
        is_plain = '"' not in line and line.isascii()  # str.split also splits at no-break spaces
        return line.split() if is_plain else [unquote(token) for token in TOKEN.findall(line)]
    cells = line.split(separator)
    if '"' in line and not _has_ditto_marks(cells) and not has_open_quote(line, separator):
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def unquote(token: str) -> str:
    """Remove the quotes around a whitespace-separated token."""
    is_quoted = len(token) > 1 and token[0] == token[-1] == '"'
    return token[1:-1].replace('""', '"') if is_quoted else token


def find_numeric_indices(cells: Sequence[str]) -> list[int]:
    """Return the indices of the cells that hold numbers or angles."""
    return [index for index, cell in enumerate(cells) if is_numeric(cell)]


def has_open_quote(line: str, separator: str) -> bool:
    """Return whether a quoted cell starts in `line` and does not end there."""
    if separator == WHITESPACE:
        return False
    reader = csv.reader([line, ""], delimiter=separator, skipinitialspace=True)
    next(reader)
    return reader.line_num > 1


def _has_ditto_marks(cells: list[str]) -> bool:
    return all(cell.strip() == '"' for cell in cells if '"' in cell)


def _count_record_lines(lines: Sequence[str], start: int, separator: str) -> int:
    """Return how many lines the record at `start` spans. A stray quote never joins data rows."""
    if lines[start].startswith(COMMENT_MARKERS) and not re.match(r"[#/]\w", lines[start]):
        return 1
    if not has_open_quote(lines[start], separator):
        return 1
    candidates = lines[start : start + MAX_RECORD_LINES]
    reader = csv.reader(candidates, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        next(reader)
    except csv.Error:  # the quote is never closed, or is closed inside a cell
        return 1
    rows = [split_line(line, separator) for line in candidates[: reader.line_num]]
    pairs = itertools.pairwise(row for row in rows if len(find_numeric_indices(row)) > 1)
    return 1 if any(itertools.starmap(_are_similar_rows, pairs)) else reader.line_num


def _are_similar_rows(first: list[str], second: list[str]) -> bool:
    """Return whether the rows have the same width, and neither has a quote in a numeric column."""
    return len(first) == len(second) and not any(
        ('"' in one and is_numeric(other)) or ('"' in other and is_numeric(one))
        for one, other in zip(first, second, strict=True)
    )
