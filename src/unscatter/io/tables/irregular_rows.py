"""Fitting each record of a text table to the table's columns, without shifting any cell."""

import re

from unscatter.io.tables.cells import is_missing, is_number, is_numeric
from unscatter.io.tables.records import TOKEN, WHITESPACE, Record, split_line, unquote
from unscatter.io.tables.summary_rows import is_summary_label
from unscatter.io.tables.text_layout import TextLayout

_NON_NUMERIC = re.compile(r"[^0-9\s.,;|*+-]")
_COMMENT_MARKER = re.compile(r"#|(?<=[ \t])(%|!|//)")


def fit_record(record: Record, layout: TextLayout) -> list[str] | None:
    """Return the `layout.width` cells of a data row, or None for a comment or note.

    Raises ValueError if the cells cannot be assigned to columns.
    """
    if len(record.cells) == layout.width and not _NON_NUMERIC.search(record.text):
        return record.cells
    cells = _remove_comment(record, layout)
    if _is_comment(record, cells, layout) or _is_note(record, cells, layout):
        return None
    if len(cells) == layout.width:
        return cells
    if layout.separator == WHITESPACE:
        if aligned := _split_aligned_row(record.text, layout):
            return aligned
        if len(cells) < layout.width and _can_omit_trailing_cells(record, cells, layout):
            return _pad(cells, layout.width)
    elif len(cells) < layout.width:
        return _pad(cells, layout.width)
    if len(cells) > layout.width and _has_trailing_remark(cells, layout):
        return cells[: layout.width]
    if is_summary_label(" ".join(cell for cell in cells if not is_number(cell))):
        return None
    raise ValueError(
        f"has {len(cells)} fields, but the table has {layout.width} columns: "
        f"{record.text.strip()[:80]!r}; "
        f"write NaN for a missing value, and quote text that contains the separator"
    )


def _remove_comment(record: Record, layout: TextLayout) -> list[str]:
    """Return the cells without a comment that follows the last numeric column."""
    last_index = layout.numeric_columns[-1]
    for match in _COMMENT_MARKER.finditer(record.text):
        cells = split_line(record.text[: match.start()], layout.separator)
        is_own_field = layout.separator == WHITESPACE and record.text[match.end() :][:1] == " "
        is_after_data = len(cells) == last_index + 1 or (is_own_field and len(cells) > 1)
        if is_after_data and cells[-1] and (is_numeric(cells[-1]) or is_missing(cells[-1])):
            return cells
        if len(cells) > last_index:
            break
    return record.cells


def _is_comment(record: Record, cells: list[str], layout: TextLayout) -> bool:
    """Distinguish a comment from a data row whose identifier is `#11` or `/data/a.png`."""
    if not record.is_comment:
        return False
    is_data_row = len(cells) == layout.width and _count_valid_cells(cells, layout) == len(
        layout.numeric_columns
    )
    if (
        layout.numeric_columns[0] == 0
        or not is_data_row
        or re.match(r" *[#%!/>]+( |$)", record.text)
    ):
        return True
    if re.fullmatch(r"#(\d+\w*|[0-9a-fA-F]{6})|[^#%].+", cells[0]):
        return False
    raise ValueError(
        f"starts with {cells[0]!r}, which is an identifier or a comment; "
        f"quote the identifier, or write a space after the comment marker"
    )


def _is_note(record: Record, cells: list[str], layout: TextLayout) -> bool:
    """Return whether the row is a Geosoft line record or text with no sample."""
    if record.line_label and (0 in layout.number_columns or not any(cells[2:])):
        return True
    if len(cells) == layout.width:
        return False
    is_prose = not (is_numeric(cells[0]) or is_missing(cells[0]))
    numeric_cells = [cells[index] for index in layout.numeric_columns if index < len(cells)]
    can_be_shifted = layout.numeric_columns[0] > 0 and (
        sum(map(is_numeric, cells)) >= len(layout.numeric_columns)
    )
    return is_prose and sum(map(is_numeric, numeric_cells)) < 2 and not can_be_shifted


def _count_valid_cells(cells: list[str], layout: TextLayout) -> int:
    return sum(
        is_numeric(cells[index]) or is_missing(cells[index]) for index in layout.numeric_columns
    )


def _split_aligned_row(line: str, layout: TextLayout) -> list[str] | None:
    """Assign tokens to columns by their character positions, if those are informative."""
    if layout.column_spans and "  " in line:
        tokens = list(TOKEN.finditer(line))
        indices = [_find_column_index(token.start(), token.end(), layout) for token in tokens]
        if None not in indices:
            return [
                " ".join(
                    unquote(token[0])
                    for token, i in zip(tokens, indices, strict=True)
                    if i == index
                )
                for index in range(layout.width)
            ]
    cells = line.split(" ")  # an empty field between single spaces, as pandas writes NaN
    return cells if len(cells) == layout.width and '"' not in line and "\t" not in line else None


def _find_column_index(start: int, end: int, layout: TextLayout) -> int | None:
    """Return the only column that a character range overlaps, or the text column it continues."""
    started = [index for index, span in enumerate(layout.column_spans) if span[0] < end]
    overlapped = [index for index in started if layout.column_spans[index][1] > start]
    if not overlapped and started and started[-1] not in layout.numeric_columns:
        return started[-1]
    return overlapped[0] if len(overlapped) == 1 else None


def _can_omit_trailing_cells(record: Record, cells: list[str], layout: TextLayout) -> bool:
    """Return whether the absent fields must be the last: remarks, or the only value."""
    if layout.width == 3 and len(cells) == 2:
        return "  " not in record.text
    return len(cells) > layout.numeric_columns[-1] and _has_trailing_remark(cells, layout)


def _has_trailing_remark(cells: list[str], layout: TextLayout) -> bool:
    """Return whether the numeric columns are intact, and no number follows the last of them."""
    following = [cell for cell in cells[layout.numeric_columns[-1] + 1 :] if cell]
    if following and (is_numeric(following[0]) or following[0].lower() in ("nan", "*")):
        return False
    return _count_valid_cells(cells, layout) == len(layout.numeric_columns)


def _pad(cells: list[str], width: int) -> list[str]:
    return cells + [""] * (width - len(cells))
