"""Finding the header of a text table, and aligning its names with the columns."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from unscatter.io.tables.cells import is_number, is_numeric
from unscatter.io.tables.column_names import Confidence, find_position_pairs, split_words
from unscatter.io.tables.records import SEPARATORS, WHITESPACE, Record, split_line, unquote

_MARKER = re.compile(r"^ *(?:[#%!/>*@$&'-]+|;(?!.*;)|(?:C|REM)(?= ))[ ]*")
_LABEL = re.compile(
    r"^(?:fields|columns|variables|format|(?!unnamed)[a-z]+(?=:))\b[ \t]*[:=]?[ \t]*", re.I
)
_NAME_WITH_UNIT = re.compile(r'"[^"]*"|\S+(?:\s+[(\[][^)\]]*[)\]])?')
_DATE_AND_TIME = re.compile(r"\s*\d+[-/.]\w+[-/.]\d+ \d+:\d\d")
_PROSE = re.compile(r"\s(and|of|in|the|are|is|for|with|at|from|by|to|vs)\s", re.IGNORECASE)


@dataclass(frozen=True)
class DataRows:
    """The typical data rows of a table."""

    records: Sequence[Record]
    separator: str
    cell_count: int
    width: int  # without trailing columns that are always empty
    numeric_columns: Sequence[int]

    @property
    def numeric_width(self) -> int:
        """The number of columns up to the last numeric one."""
        return self.numeric_columns[-1] + 1


def find_header(
    preamble: Sequence[Record], following: Sequence[Record], rows: DataRows
) -> tuple[Record, list[str]] | None:
    """Return the record that names x and y, or else a full row of names above the data.

    A title of numbers can look like data, so the header can also be among the `following` records.
    """
    aligned = [(record, names) for record in preamble if (names := _align_record(record, rows))]
    if named := [header for header in aligned if find_position_pairs(header[1])[0]]:
        return max(named, key=lambda header: _rank_header(*header))
    for record in following:
        has_positions = find_position_pairs(record.cells)[1] == Confidence.PLAIN
        is_above_data = not record.is_comment and record.line_index < rows.records[-1].line_index
        if has_positions and is_above_data and (names := _align_record(record, rows)):
            return record, names
    names_by_line = {record.line_index: names for record, names in aligned}
    header = None
    for record in reversed(preamble):  # a row of units can stand between header and data
        names = names_by_line.get(record.line_index, [])
        if record.is_comment or sum(map(bool, names)) < 3 or any(map(is_number, names[:2])):
            break
        if header is None or len(set(header[1])) < len(header[1]):
            header = record, names
    return header


def find_unmatched_header(preamble: Sequence[Record]) -> str | None:
    """Return a line that names x and y, if reading the columns by order could contradict it."""
    for record in reversed(preamble):
        names = re.findall(r"[^\s,;|]+", _remove_marker(record.text))
        pairs, confidence = find_position_pairs(names)
        if confidence < Confidence.COMPASS or any(map(is_number, names[: max(pairs[0])])):
            continue
        is_in_order = pairs[0][0] < pairs[0][1] and _PROSE.search(record.text)
        if not (is_in_order or (record.is_comment and pairs[0] == (0, 1))):
            return record.text.strip()
    return None


def _rank_header(record: Record, names: list[str]) -> tuple[int, bool, int]:
    """Prefer plain position names, no comment marker, and `x` to a group name `position x`."""
    pairs, confidence = find_position_pairs(names)
    return confidence, not record.is_comment, -len(split_words(names[pairs[0][0]]))


def _align_record(record: Record, rows: DataRows) -> list[str] | None:
    """Return a name for each column, if some way to split `record` fits `rows`."""
    candidates = list(_split_names(record.text, rows.separator))
    if rows.separator != WHITESPACE and len(record.cells) == rows.cell_count:
        # Each cell has a field in the header, so empty names are not padding.
        candidates = [names for names in candidates if len(names) >= rows.width][:1] or candidates
    for names in candidates:
        if len(names) == rows.width and _has_numeric_positions(names, rows):
            return names
    for names in candidates:
        aligned = _align_names(names, record, rows)
        if aligned and _has_numeric_positions(aligned, rows):
            return aligned
    return None


def _split_names(line: str, preferred_separator: str) -> Iterator[list[str]]:
    """Yield each way to read `line` as names: markers, labels and separators vary."""
    is_prose = bool(_PROSE.search(line)) and '"' not in line
    unmarked = _remove_marker(line)
    for text in (
        (unmarked, line) if line.lstrip().startswith("C ") else (unmarked,)
    ):  # a marker or a name
        for separator in dict.fromkeys((preferred_separator, *SEPARATORS)):
            if separator != WHITESPACE:
                splits = [split_line(text, separator)]
            else:
                splits = [re.split(r" {2,}|\s*\t\s*", text.strip())]
                if preferred_separator != WHITESPACE or not is_prose:
                    splits.insert(0, _NAME_WITH_UNIT.findall(text))
            for cells in splits:
                names = [unquote(cell).lstrip("#% ") for cell in cells]
                while names and not names[-1]:
                    names.pop()
                if len(names) > 1 and not (is_prose and any(map(_is_prose_word, names))):
                    yield names
                    if not all(names[1:]) or (not names[0] and text != line):
                        yield [name for name in names if name]  # padded, or after a marker


def _remove_marker(line: str) -> str:
    """Remove a leading comment marker, and a label such as `Columns:`."""
    return _LABEL.sub("", _MARKER.sub("", line))


def _is_prose_word(name: str) -> bool:
    return bool(_PROSE.fullmatch(f" {name} "))


def _align_names(names: list[str], record: Record, rows: DataRows) -> list[str] | None:
    """Align a header that is narrower or wider than the rows, if only one alignment is valid."""
    missing_count = rows.width - len(names)
    is_whitespace = rows.separator == WHITESPACE
    if missing_count < 0:  # the rows omit trailing cells, or a name contains a space
        if not is_whitespace:
            return names if rows.separator in record.text else None
        is_single_value = rows.width == 3 and find_position_pairs(names[:2])[0]
        has_full_row = any(len(row.cells) >= len(names) for row in rows.records)
        return names if is_single_value or has_full_row else None
    left_aligned, right_aligned = names + [""] * missing_count, [""] * missing_count + names
    if missing_count == 1 and (
        _has_row_names(rows) or (is_whitespace and _DATE_AND_TIME.match(rows.records[0].text))
    ):
        return right_aligned
    if not is_whitespace and len(record.cells) >= rows.width:  # trailing columns with empty names
        return left_aligned
    leading_text_count = rows.numeric_columns[0]
    if missing_count <= leading_text_count and not _has_numeric_positions(left_aligned, rows):
        return right_aligned
    has_trailing_remarks = len(names) >= rows.numeric_width
    return left_aligned if has_trailing_remarks and not leading_text_count else None


def _has_row_names(rows: DataRows) -> bool:
    """Return whether the first column holds the row names that R writes with no header field."""
    cells = [record.cells[0] for record in rows.records]
    if len(set(cells)) < len(cells):
        return False
    if all(record.text.lstrip().startswith('"') for record in rows.records):
        return rows.numeric_width == rows.width or all(map(str.isdecimal, cells))
    if not all(map(str.isdecimal, cells)) or len(cells) < 2:
        return False
    next_cells = (cell for record in rows.records for cell in record.cells[1:2])
    has_fractional_next = rows.numeric_width == rows.width and any(
        "." in cell for cell in next_cells
    )
    return has_fractional_next or all(
        int(cell) == index for index, cell in enumerate(cells, min(int(cells[0]), 1))
    )


def _has_numeric_positions(names: list[str], rows: DataRows) -> bool:
    """Return False if `names` would put x or y on a column of text."""
    pairs, _ = find_position_pairs(names)
    return not pairs or any(
        all(
            any(index < len(row.cells) and is_numeric(row.cells[index]) for row in rows.records)
            for index in pair
        )
        for pair in pairs
    )
