"""Detecting the layout of a text table from its first lines."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from unscatter.io.tables.cells import (
    AMBIGUOUS_NUMBER,
    detect_decimal_mark,
    is_missing,
    is_number,
    is_numeric,
    make_ambiguous_number_error,
)
from unscatter.io.tables.records import (
    TOKEN,
    WHITESPACE,
    Record,
    find_numeric_indices,
    split_line,
    split_records,
)
from unscatter.io.tables.text_header import DataRows, find_header, find_unmatched_header

_RASTER_HEADER = re.compile(
    r"\s*(ncols\s+\d+\s+nrows\s|nrows\s+\d+\s+ncols\s|DSAA\s|north:.*\s+south:)", re.I
)
_DIGIT = re.compile(r"\d")
_TRAILING_COMMENT = re.compile(r" (#|!|//) ")
# Commas and spaces also occur inside cells, so they must find clearly more numbers to be chosen.
_SEPARATOR_WEIGHTS = {"\t": 1.7, ";": 1.7, "|": 1.7, ",": 1, WHITESPACE: 1}
_MAX_NUMERIC_TITLE_ROWS = 10
_MAX_SCORED_LINES = 100
_MAX_SCORED_CHARACTERS = 200_000


@dataclass(frozen=True)
class TextLayout:
    """How the rows of a text table are split into cells."""

    separator: str
    decimal_mark: str | None
    first_line_index: int
    width: int  # the number of cells in a row
    numeric_columns: Sequence[int]  # of numbers or angles
    number_columns: Sequence[int]
    column_spans: Sequence[tuple[int, int]]  # character ranges, if the columns are aligned
    header: list[str] | None
    unmatched_header: str | None
    skipped_row_count: int  # of rows with numbers before `first_line_index`


def detect_text_layout(lines: Sequence[str], separators: Sequence[str]) -> TextLayout:
    """Return the layout of the table that starts with `lines`."""
    if _RASTER_HEADER.match("\n".join(lines[:3])):
        raise ValueError(
            "it is an ASCII grid, which is a raster and not a table of samples; "
            "pass it to fill or upscale"
        )
    separator = _detect_separator(lines, separators)
    records = _split_without_comments(lines, separator)
    rows = _find_data_rows(records, separator)
    first_data_row = next((row for row in records if _is_data_row(row, rows)), rows.records[0])
    preamble = records[: records.index(first_data_row)]
    following = records[len(preamble) : len(preamble) + _MAX_NUMERIC_TITLE_ROWS]
    header_record, names = find_header(preamble, following, rows) or (None, None)
    if header_record:
        first_line_index = next(
            record.line_index for record in records if record.line_index > header_record.line_index
        )
    else:
        starts = (row for row in preamble if row.line_label or _is_damaged_data_row(row, rows))
        first_line_index = next(starts, first_data_row).line_index
    data = [record for record in rows.records if record.line_index >= first_line_index]
    width = max(_find_mode([len(record.cells) for record in data]), len(names or ()), rows.width)
    return TextLayout(
        separator,
        _detect_decimal_mark(data, rows),
        first_line_index,
        width,
        rows.numeric_columns,
        [index for index in rows.numeric_columns if any(map(is_number, _get_cells(data, index)))],
        _find_column_spans(data, width) if separator == WHITESPACE else (),
        names and names + [""] * (width - len(names)),
        None if names else find_unmatched_header(preamble),
        sum(record.line_index < first_line_index for record in rows.records),
    )


def _detect_separator(lines: Sequence[str], separators: Sequence[str]) -> str:
    """Return the separator that leaves the most digits in numeric cells."""
    present = [separator for separator in separators if any(separator in line for line in lines)]
    if len(present) < 2:
        return (present or separators)[0]
    line_count = _MAX_SCORED_CHARACTERS // max([1, *map(len, lines)])
    lines = [line for line in lines if _DIGIT.search(line) and not line.startswith("# ")][
        -min(max(line_count, 2), _MAX_SCORED_LINES) :
    ]

    def compute_score(separator: str) -> float:
        records = _select_numeric_records(_split_without_comments(lines, separator))
        text = "".join(cell for record in records for cell in record.cells if is_numeric(cell))
        return sum(map(text.count, "0123456789")) * _SEPARATOR_WEIGHTS[separator]

    scores = {separator: compute_score(separator) for separator in present}
    return max(scores, key=scores.__getitem__)


def _split_without_comments(lines: Sequence[str], separator: str) -> list[Record]:
    """Return the records without comments, such as `# measured twice`, after their numbers."""

    def remove_comment(line: str) -> str:
        if match := _TRAILING_COMMENT.search(line):
            cells = split_line(line[: match.start()], separator)
            if _has_two_numbers(cells) and is_numeric(cells[-1]):
                return line[: match.start()]
        return line

    return list(split_records([*map(remove_comment, lines)], separator))


def _select_numeric_records(records: list[Record]) -> list[Record]:
    """Return the records with two numbers or more. All identifiers can start with `#` or `/`."""
    numeric = [record for record in records if _has_two_numbers(record.cells)]
    return [record for record in numeric if not record.is_comment] or [
        record for record in numeric if re.match(r"[#/]\w", record.text)
    ]


def _has_two_numbers(cells: Sequence[str]) -> bool:
    return len(list(itertools.islice(filter(is_numeric, cells), 2))) == 2


def _find_data_rows(records: list[Record], separator: str) -> DataRows:
    numeric = _select_numeric_records(records)
    if not numeric:
        raise ValueError("it holds no samples; each needs a row with the numbers x, y and a value")
    # The later rows show what data look like, whatever stands above them.
    later_rows = numeric[len(numeric) // 2 :]
    cell_count = _find_mode([len(record.cells) for record in later_rows])
    typical = [record for record in later_rows if len(record.cells) == cell_count]
    indices = Counter(index for record in typical for index in find_numeric_indices(record.cells))
    numeric_columns = [
        index
        for index in sorted(indices)
        if 2 * indices[index] >= sum(not is_missing(cell) for cell in _get_cells(typical, index))
    ] or sorted(indices)
    width = next(n for n in range(cell_count, 0, -1) if any(_get_cells(typical, n - 1)))
    rows = DataRows(numeric, separator, cell_count, width, numeric_columns)
    start = next((index for index, row in enumerate(numeric) if _is_data_row(row, rows)), 0)
    return replace(rows, records=numeric[start:])


def _is_data_row(record: Record, rows: DataRows) -> bool:
    """Return whether each numeric column of `record` holds a number or a missing value."""
    if len(record.cells) < rows.numeric_width or (record.is_comment and record not in rows.records):
        return False
    cells = [record.cells[index] for index in rows.numeric_columns]
    cells = [cell for cell in cells if not is_missing(cell)]
    return len(cells) > 1 and all(map(is_numeric, cells))


def _is_damaged_data_row(record: Record, rows: DataRows) -> bool:
    """Return whether `record` is a data row with invalid cells, and not a title."""
    if record.is_comment or len(record.cells) < rows.numeric_width:
        return False
    cells = [record.cells[index] for index in rows.numeric_columns]
    cells = [cell for cell in cells if not is_missing(cell)]
    return _has_two_numbers(cells) or (len(cells) == 1 and is_numeric(cells[0]))


def _detect_decimal_mark(records: Sequence[Record], rows: DataRows) -> str | None:
    columns = [
        list(filter(is_number, _get_cells(records, index))) for index in rows.numeric_columns
    ]
    decimal_mark = detect_decimal_mark(itertools.chain(*columns), rows.separator)
    if decimal_mark is None and rows.separator == ";":
        # Semicolons imply a locale in which 1.234 beside 987 is a grouped integer.
        for column in columns:
            grouped = list(filter(AMBIGUOUS_NUMBER.fullmatch, column))
            if 1 < len(grouped) < len(column):
                raise make_ambiguous_number_error(grouped[0])
    return decimal_mark


def _find_column_spans(records: Sequence[Record], width: int) -> list[tuple[int, int]]:
    """Return each column's character range, or an empty list unless the columns are aligned."""
    rows = [[match.span() for match in TOKEN.finditer(record.text)] for record in records]
    spans: list[tuple[int, int]] = []
    for column in zip(*(row for row in rows if len(row) == width), strict=True):
        starts, ends = map(set, zip(*column, strict=True))
        if min(len(starts), len(ends)) > 1 or (spans and min(starts) <= spans[-1][1]):
            return []
        spans.append((min(starts), max(ends)))
    return spans


def _get_cells(records: Sequence[Record], index: int) -> list[str]:
    return [record.cells[index] for record in records if index < len(record.cells)]


def _find_mode(values: list[int]) -> int:
    return Counter(values).most_common(1)[0][0]
