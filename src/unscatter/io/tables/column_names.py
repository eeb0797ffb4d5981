"""The roles that column names imply."""

import itertools
import re
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from unscatter.io.tables.cells import Axis

# The words for x and for y, by family.
_AXIS_WORDS = {
    "geographic": ("lon long lng longitude", "lat latitude"),
    "celestial": ("ra radeg raj2000 raicrs ascension", "dec de decl decdeg dedeg dej2000 "
                  "decj2000 deicrs declination"),
    "projected": ("easting eastings utme utmx", "northing northings utmn utmy"),
    "cartesian": ("x xpos posx xcoord xcentroid", "y ypos posy ycoord ycentroid"),
    "pixel": ("col column", "row"),
    "compass": ("e east", "n north"),
}  # fmt: skip
_AXES: dict[str, tuple[str, Axis]] = {
    word: (family, "y" if index else "x")
    for family, word_lists in _AXIS_WORDS.items()
    for index, words in enumerate(word_lists)
    for word in words.split()
}
# Words that leave a name such as POINT_X or x_um a plain position name.
_POSITION_QUALIFIER = re.compile(
    "point|pos(ition)?|coord(s|inate)?|cent(re|er|roid)|stage|gps|utm|decimal|right|j2000|icrs"
    "|wgs84|nad83|[kcmuμn]?m|ft|px|pixels?|microns?|met(re|er)s|deg(rees)?|dd|rad(ians)?|h|hours"
)
# Words that make a name such as wind_x a vector component or an uncertainty.
_VECTOR_QUALIFIER = re.compile(
    "wind|vel(ocity)?|speed|current|flow|grad(ient)?|slope|force|acc(el(eration)?)?|normal"
    "|disp(lacement)?|err(or)?|sigma|std|sd|unc(ertainty)?"
)
_IDENTIFIER_NAME = re.compile(
    "([fogu]|uu|object|row)?id|index|idx|name|label|(comment|note|remark)s?"
)
# These name an identifier only if the column holds no fractions.
_COUNTER_NAME = re.compile(
    "(sample|station|stn|site|point|pt|line|flight|fiducial|record|row|well|hole|shot|trace|f?id)"
    r"(no|nr|num|number|code|name|id|index|\d*)|index.*|no|nr"
    "|cat|uwi|epsg|(utm)?zone"
)
_TIME_NAME = re.compile(
    "(time|date)( .*)?|.* (date|timestamp)|timestamp|datetime|gps time|utc"
    "|year|month|day|hour|minute"
)
_MAX_LISTED_NAMES = 30


class Confidence(IntEnum):
    """How strongly the names of a pair of columns imply positions."""

    QUALIFIED = 0  # laser_x and laser_y, but also tilt_x and tilt_y
    COMPASS = 1  # E and N
    QUALIFIED_MAP = 2  # start_lon and start_lat
    PLAIN = 3  # x and y, lon and lat, UTM_E and UTM_N


class AxisName(NamedTuple):
    """A column name that contains a word for an axis."""

    family: str
    axis: Axis
    qualifiers: frozenset[str]  # the words that are not typical of positions
    confidence: Confidence


def split_words(name: str) -> list[str]:
    """Return the lower-case words of `name`, without a bracketed unit. `PointID` has two."""
    name = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", _remove_unit(name))
    return re.findall(r"[^\W_]+", name.casefold())


def parse_axis_name(name: str) -> AxisName | None:
    """Return the axis that `name` refers to, if any."""
    words = split_words(name)
    axis_words = [word for word in _AXES if word in words]
    if not axis_words or "=" in name:
        return None
    family, axis = _AXES[axis_words[0]]
    synonyms = {word for word in axis_words if _AXES[word][1] == axis}
    qualifiers = frozenset(itertools.filterfalse(_POSITION_QUALIFIER.fullmatch, words)) - synonyms
    if any(map(_VECTOR_QUALIFIER.fullmatch, qualifiers)):
        return None
    if family == "compass":
        if qualifiers:
            return None
        if "utm" not in words:
            return AxisName(family, axis, qualifiers, Confidence.COMPASS)
    if not qualifiers:
        return AxisName(family, axis, qualifiers, Confidence.PLAIN)
    is_map = family in ("geographic", "projected", "celestial")
    confidence = Confidence.QUALIFIED_MAP if is_map else Confidence.QUALIFIED
    return AxisName(family, axis, qualifiers, confidence)


def find_position_pairs(names: Sequence[str]) -> tuple[list[tuple[int, int]], Confidence]:
    """Return the (x, y) index pairs that share the highest confidence, and that confidence."""
    parsed = {index: axis for index, name in enumerate(names) if (axis := parse_axis_name(name))}
    candidates = [
        (x_index, y_index, x, y)
        for x_index, x in parsed.items()
        if x.axis == "x"
        for y_index, y in parsed.items()
        if y.axis == "y"
    ]
    pairs = {
        (x_index, y_index): min(x.confidence, y.confidence)
        for x_index, y_index, x, y in candidates
        if (x.family, x.qualifiers) == (y.family, y.qualifiers)
    } or {(x_index, y_index): Confidence.QUALIFIED for x_index, y_index, _, _ in candidates}
    best = max(pairs.values(), default=Confidence.QUALIFIED)
    return [pair for pair, confidence in pairs.items() if confidence == best], best


def get_axis_family(name: str, axis: Axis) -> str | None:
    """Return the family of `name`, such as "geographic", if it refers to `axis`."""
    parsed = parse_axis_name(name)
    return parsed.family if parsed and parsed.axis == axis else None


def is_geographic(x_name: str, y_name: str) -> bool:
    """Return whether the names are a longitude and a latitude."""
    return get_axis_family(x_name, "x") == get_axis_family(y_name, "y") == "geographic"


def is_celestial(x_name: str, y_name: str) -> bool:
    """Return whether the names are a right ascension and a declination."""
    return get_axis_family(x_name, "x") == get_axis_family(y_name, "y") == "celestial"


def is_northward(y_name: str) -> bool:
    """Return whether `y_name` is a latitude, declination or northing."""
    return get_axis_family(y_name, "y") in ("geographic", "celestial", "projected", "compass")


def is_identifier_name(name: str, *, has_fractions: bool) -> bool:
    """Return whether `name` denotes a row number, identifier or remark."""
    words = split_words(name) or ["unnamed"]
    if words[-1] in ("id", "fid") or words[0] in ("unnamed", "objectid"):
        return True
    if _IDENTIFIER_NAME.fullmatch(" ".join(words)):
        return True
    is_nitric_oxide = name.startswith("NO")
    return bool(_COUNTER_NAME.fullmatch("".join(words))) and not (has_fractions or is_nitric_oxide)


def is_time_name(name: str) -> bool:
    """Return whether `name` denotes the time of a sample."""
    return bool(_TIME_NAME.fullmatch(" ".join(split_words(name))))


def find_column(names: Sequence[str], requested: str) -> int:
    """Return the index of a name, in any letter case and with or without its unit, or a number."""
    for normalize in (str, _normalize, lambda name: _normalize(_remove_unit(name))):
        key = normalize(requested)
        matches = [index for index, name in enumerate(names) if normalize(name) == key]
        if len(matches) == 1:
            return matches[0]
    if requested.isdecimal() and 1 <= int(requested) <= len(names):
        return int(requested) - 1
    raise ValueError(f"no single column is named {requested!r}; choose from {format_names(names)}")


def format_names(names: Sequence[str]) -> str:
    """Return `names` as a list for an error message."""
    suffix = ", ..." if len(names) > _MAX_LISTED_NAMES else ""
    return ", ".join(map(repr, names[:_MAX_LISTED_NAMES])) + suffix


def _remove_unit(name: str) -> str:
    return re.sub(r"[(\[].*", "", name)


def _normalize(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name.casefold()))
