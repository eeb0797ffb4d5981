"""Parsing one text cell as a number, an angle or a missing value."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

Axis = Literal["x", "y"]
AXES: tuple[Axis, Axis] = ("x", "y")

MISSING_VALUE_TOKENS = frozenset(
    ("", "-", "--", "---", "?", "*", ".", "na", "n/a", "#n/a", "nan", "-nan", "null", "none")
)
SPREADSHEET_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])", re.IGNORECASE)  # such as #DIV/0!

_EXPONENT = r"(?:[eE][+-]?\d+|[dD][+-]\d+)?"  # Fortran writes 1.0D+03
_GROUP_SPACES = "\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}'"
_UNGROUPED = re.compile(rf"[+-]?(?:(?:\d+(?:[.,]\d*)?|[.,]\d+){_EXPONENT}|(?i:inf|infinity))")
_GROUPED = re.compile(
    rf"[+-]?[1-9]\d{{0,2}}(?P<mark>[., {_GROUP_SPACES}])\d{{3}}(?:(?P=mark)\d{{3}})*"
    r"(?:(?!(?P=mark))[.,]\d+)?"
)
AMBIGUOUS_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,500 is 1.5 or 1500

# A Windows-1252 degree sign is decoded as the replacement character.
_DEGREE_MARKS = "°º˚\N{REPLACEMENT CHARACTER}"
_MINUTE_MARKS = "'\N{PRIME}\N{RIGHT SINGLE QUOTATION MARK}\N{ACUTE ACCENT}\N{REPLACEMENT CHARACTER}"
_SECOND_MARKS = '"\N{DOUBLE PRIME}\N{RIGHT DOUBLE QUOTATION MARK}'
_FRACTION = r"(?:[.,]\d+)?"
_ANGLE = re.compile(
    rf"(?P<prefix>[NSEW]?) ?(?P<sign>[+-]?)(?P<degrees>\d{{1,3}}{_FRACTION})"
    rf"(?:(?P<unit> ?[{_DEGREE_MARKS}dh:] ?| )"
    rf"(?:(?P<minutes>\d{{1,2}}{_FRACTION})(?:(?: ?[{_MINUTE_MARKS}m:] ?| )"
    rf"(?:(?P<seconds>\d{{1,2}}{_FRACTION})"
    rf"(?: ?(?:[{_SECOND_MARKS}]|[{_MINUTE_MARKS}]{{1,2}})|s)?)?)?)?)?"
    r" ?(?P<suffix>[NSEWnsew]?)"
)
_SPACED_ANGLE = re.compile(r"[+-]?\d{1,3} \d\d(?: \d\d)?(?:\.\d+)?")
_CACHE_SIZE = 1 << 13  # layout detection tests each cell several times
_HEMISPHERES = {"x": ("E", "W"), "y": ("N", "S")}


def normalize_cell(cell: object) -> str:
    """Return `cell` as text, without surrounding spaces and with an ASCII minus sign."""
    return str(cell).strip().replace("\N{MINUS SIGN}", "-")


def is_missing(cell: str) -> bool:
    """Return whether `cell` marks a missing value. Fortran fills overflowed fields with `*`."""
    return cell.lower() in MISSING_VALUE_TOKENS or not cell.strip("*")


@lru_cache(maxsize=_CACHE_SIZE)
def is_number(cell: str) -> bool:
    """Return whether `cell` is a number under either decimal mark."""
    return bool(_UNGROUPED.fullmatch(cell) or (" " not in cell and _GROUPED.fullmatch(cell)))


@lru_cache(maxsize=_CACHE_SIZE)
def is_numeric(cell: str) -> bool:
    """Return whether `cell` is a number or an angle."""
    if is_number(cell):
        return True
    if not (match := _ANGLE.fullmatch(cell)):
        return False
    if match["unit"] == " " and not (match["prefix"] or match["suffix"]):
        return bool(_SPACED_ANGLE.fullmatch(cell))
    return bool(match["unit"] or "." in cell)  # W10 is an identifier


def find_hemisphere(cell: str) -> str:
    """Return the hemisphere letter of an angle, or an empty string."""
    match = is_numeric(cell) and _ANGLE.fullmatch(cell)
    return (match["prefix"] or match["suffix"]).upper() if match else ""


def parse_number(cell: str, decimal_mark: str | None) -> float | None:
    """Return the value of `cell`: NaN if it is missing, None if it is invalid or ambiguous."""
    if is_missing(cell):
        return math.nan
    grouped = _GROUPED.fullmatch(cell)
    if decimal_mark is None and AMBIGUOUS_NUMBER.fullmatch(cell):
        return None if "," in cell else float(cell)
    if grouped and grouped["mark"] != decimal_mark:
        return float(cell.replace(grouped["mark"], "").replace(",", "."))
    if not _UNGROUPED.fullmatch(cell):
        return None
    return float(cell.lower().replace(",", ".").replace("d", "e"))


def parse_angle(cell: str, axis: Axis, *, is_hours: bool = False) -> float | None:
    """Return the angle in degrees, or None if `cell` is not a valid angle along `axis`.

    `is_hours` applies to sexagesimal cells with no unit, such as `12:30:45`.
    """
    if not (match := _ANGLE.fullmatch(cell)):
        return None
    parts = [
        float(part.replace(",", "."))
        for part in match.group("degrees", "minutes", "seconds")
        if part
    ]
    hemisphere = (match["prefix"] + match["suffix"]).upper()
    unit = (match["unit"] or "").strip()
    is_valid = (
        (not match["suffix"].islower() or unit or len(parts) > 1)  # "5 s" is a duration
        and (unit != "h" or axis == "x")
        and (not hemisphere or (hemisphere in _HEMISPHERES[axis] and not match["sign"]))
        and all(part <= 60 for part in parts[1:])
        and all(part.is_integer() for part in parts[:-1])
    )
    if not is_valid:
        return None
    scale = 15 if unit == "h" or (is_hours and unit in ("", ":") and len(parts) > 1) else 1
    sign = -1 if match["sign"] == "-" or hemisphere in ("S", "W") else 1
    return sign * scale * sum(part / 60**index for index, part in enumerate(parts))


def detect_decimal_mark(numbers: Iterable[str], separator: str) -> str | None:
    """Return the decimal mark of `numbers`, or None if they do not establish one."""
    marked = [number for number in numbers if "," in number or "." in number]
    examples = {
        _get_decimal_mark(number): number
        for number in marked
        if not AMBIGUOUS_NUMBER.fullmatch(number)
    }
    if len(examples) == 2:
        raise ValueError(
            f"it mixes the decimal marks of {' and '.join(examples.values())}; use one"
        )
    if examples:
        return next(iter(examples))
    with_comma = [number for number in marked if "," in number]
    if not with_comma:
        return None
    if separator == ";" and len(with_comma) == len(marked):
        return ","
    raise make_ambiguous_number_error(with_comma[0])


def make_ambiguous_number_error(number: str) -> ValueError:
    """Return the error for a number such as 1,500."""
    return ValueError(
        f"the {'comma' if ',' in number else 'point'} in {number} may mark decimals or thousands; "
        f"save the numbers with a decimal point and no thousands mark"
    )


def _get_decimal_mark(number: str) -> str:
    last_mark = max(".,", key=number.rfind)
    return last_mark if number.count(last_mark) == 1 else ".,".replace(last_mark, "")
