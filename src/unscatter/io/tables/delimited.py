"""Reading delimited text, a block of lines at a time.

pandas parses every block. A block that it cannot parse unambiguously is first rewritten, row by
row, into regular form.
"""

import csv
import io
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TextIO

import pandas as pd
from pandas.io.common import get_handle

from unscatter.core.threads import get_thread_count
from unscatter.core.validation import check_file_size, check_table_size
from unscatter.io.tables.cells import MISSING_VALUE_TOKENS, is_number
from unscatter.io.tables.irregular_rows import fit_record
from unscatter.io.tables.records import (
    COMMENT_MARKERS,
    SEPARATORS,
    WHITESPACE,
    Record,
    has_open_quote,
    split_line,
    split_records,
)
from unscatter.io.tables.table import RawTable
from unscatter.io.tables.text_blocks import read_blocks, read_head
from unscatter.io.tables.text_layout import TextLayout, detect_text_layout

TEXT_ROWS = "row(s) of text or comments"

_SPACING_PREVIEW_LENGTH = 10_000
_NA_VALUES = [*MISSING_VALUE_TOKENS, *map(str.upper, MISSING_VALUE_TOKENS)]


def read_text_file(path: Path) -> RawTable:
    """Read a text table, decompressing it if its suffix says so."""
    with get_handle(
        path.absolute(), "r", encoding="utf-8-sig", errors="replace", compression="infer"
    ) as handles:
        handles.handle.reconfigure(newline=None)  # universal newlines
        return read_text_table(handles.handle)


def read_text_table(file: TextIO, separators: Sequence[str] = SEPARATORS) -> RawTable:
    """Read the cells of a text table. Rows are indexed by line number."""
    head = read_head(file)
    layout = detect_text_layout(_split_lines("".join(head)), separators)
    skipped = Counter({TEXT_ROWS: layout.skipped_row_count})
    line_records: dict[int, str] = {}
    frames, line_number, character_count = [], layout.first_line_index + 1, 0
    blocks = read_blocks(file, "".join(head[layout.first_line_index :]), layout.separator)
    for block, frame in _parse_in_threads(blocks, layout):
        if frame is None:
            text, notes = _regularize(block, layout, line_number)
            frame = _parse_block(text, layout, "\t")
            skipped[TEXT_ROWS] += len(notes)
            line_records |= {
                line_number + note.line_index: note.line_label for note in notes if note.line_label
            }
        frames.append(frame.set_axis(pd.RangeIndex(line_number, line_number + len(frame))))
        line_number += len(frame)
        character_count += len(block)
        check_file_size(character_count)
        check_table_size((line_number, max(layout.width - 2, 1)))
    return RawTable(
        frames,
        layout.header,
        row_noun="line",
        decimal_mark=layout.decimal_mark,
        is_spreadsheet=True,
        unmatched_header=layout.unmatched_header,
        line_records=line_records,
        skipped=skipped,
    )


def _parse_in_threads(
    blocks: Iterable[str], layout: TextLayout
) -> Iterator[tuple[str, pd.DataFrame | None]]:
    """Yield each block and its `_parse_regular_block` result, reading few blocks ahead."""
    thread_count = get_thread_count()
    pending: deque[tuple[str, Future[pd.DataFrame | None]]] = deque()
    with ThreadPoolExecutor(thread_count) as pool:
        for block in blocks:
            pending.append((block, pool.submit(_parse_regular_block, block, layout)))
            if len(pending) > thread_count:
                yield pending[0][0], pending.popleft()[1].result()
        yield from ((block, future.result()) for block, future in pending)


def _split_lines(text: str) -> list[str]:
    return text.replace("\N{MINUS SIGN}", "-").replace("\0", "").split("\n")


def _check_nul_characters(block: str, line_number: int) -> None:
    """NULs can pad a cell, but between digits they mark lost data."""
    for offset, line in enumerate(block.split("\n")):
        parts = [part for part in line.split("\0") if part]
        if len(parts) > 1 and any(part[0].isalnum() or part[0] == "." for part in parts[1:]):
            raise ValueError(
                f"line {line_number + offset} holds NUL characters, "
                f"so the file is damaged or not UTF-8 text"
            )


def _parse_block(block: str, layout: TextLayout, separator: str) -> pd.DataFrame:
    return pd.read_csv(
        io.BytesIO(block.encode()),
        sep=r"\s+" if separator == WHITESPACE else separator,
        decimal=layout.decimal_mark or ".",
        names=range(layout.width),
        index_col=False,
        na_values=_NA_VALUES,
        skipinitialspace=f"{separator} " in block[:_SPACING_PREVIEW_LENGTH],  # halves the speed
        skip_blank_lines=False,
        low_memory=False,
    )


def _parse_regular_block(block: str, layout: TextLayout) -> pd.DataFrame | None:
    """Return one row for each line, or None if pandas may have shifted or merged cells."""
    separator = layout.separator
    if "\0" in block or _is_first_line_irregular(block[: block.index("\n")], layout):
        return None
    try:
        frame = _parse_block(block, layout, separator)
    except pd.errors.ParserError:
        return None
    has_text_in_numbers = any(
        frame[index].dtype.kind not in "uif" for index in layout.number_columns
    )
    has_stray_quotes = '"' in block and (
        len(frame) != block.count("\n")
        or f'"{separator}"{separator}' in block
        or f'{separator}"{separator}' in block
        or f'\n"{separator}' in f"\n{block}"
    )
    has_comments = frame[0].dtype.kind not in "uif" and any(
        marker[0] in block and (block.startswith(marker) or f"\n{marker}" in block)
        for marker in COMMENT_MARKERS
    )
    if has_text_in_numbers or has_stray_quotes or has_comments:
        return None
    return None if separator == WHITESPACE and _has_short_lines(block, frame) else frame


def _is_first_line_irregular(line: str, layout: TextLayout) -> bool:
    """pandas raises for extra fields in any line but the first, which it truncates."""
    cells = line.split() if layout.separator == WHITESPACE else split_line(line, layout.separator)
    has_stray_quote = line.count('"') % 2 == 1 or has_open_quote(line, layout.separator)
    return len(cells) > layout.width or has_stray_quote


def _has_short_lines(block: str, frame: pd.DataFrame) -> bool:
    """Return whether a line has too few fields, which pandas would pad at the end."""
    (indices,) = frame.iloc[:, -1].isna().to_numpy().nonzero()
    lines = block.split("\n") if len(indices) else []
    return any(
        '"' in lines[index] or 0 < len(lines[index].split()) < frame.shape[1] for index in indices
    )


def _regularize(block: str, layout: TextLayout, line_number: int) -> tuple[str, list[Record]]:
    """Return one tab-separated row for each line, empty unless it is data, and the notes.

    Notes are the skipped records, apart from comments that cannot be samples.
    """
    if "\0" in block:
        _check_nul_characters(block, line_number)
    notes = []
    lines = _split_lines(block)[:-1]
    rows = [[""] * layout.width] * len(lines)
    for record in split_records(lines, layout.separator):
        try:
            cells = fit_record(record, layout)
        except ValueError as error:
            raise ValueError(f"line {line_number + record.line_index} {error}") from None
        if cells is not None:
            rows[record.line_index] = cells
        elif not record.is_comment or sum(map(is_number, record.cells)) > 1:
            notes.append(record)
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(rows)
    return text.getvalue(), notes
