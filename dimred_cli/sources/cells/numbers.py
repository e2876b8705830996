"""How people write numbers, and how to recognise one. `converting` turns whole columns into values."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field, replace
from functools import cache

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import matching
from dimred_cli.core.errors import DataError
from dimred_cli.core.frozen import frozen
from dimred_cli.core.words import quoted

MISSING = ("", "NA", "N/A", "NaN", "null", "None", ".", "#N/A")
TOTAL_LABEL = (
    r"(?:grand |sub[ -]?)?(?:totals?|totale|totaal|sum|summe|gesamt"
    r"|합\s*계|총\s*계|소\s*계|총합계?|계|合計|合计|總計|总计|小計|小计)\s*(?:\(.*\))?\s*:?"
)
# A number as a program writes it, such as -1.5e3.
PLAIN = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"

OTHER_MARK = {".": ",", ",": "."}
SPACES = " \u00a0\u202f\u2009"
_UNITS = "%$€£¥₩₹￦￥원円"
_SIGN_AND_UNIT = f"[-+−–(){_UNITS}{SPACES}]*"


def separator_pattern(decimal: str, thousands: str | None) -> str:
    """Return the pattern of what may stand between groups of digits."""
    if not thousands:
        return f"[{OTHER_MARK[decimal]}{SPACES}'’]"
    if thousands == " ":
        return f"[{SPACES}]"
    return re.escape(thousands)


def unsigned_pattern(decimal: str, thousands: str | None = None) -> str:
    """Return the pattern of a number without its sign. Indian groups of two and Fortran's 1D+3 are allowed."""
    gap = separator_pattern(decimal, thousands)
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{gap}[0-9]{{2}})*(?:{gap}[0-9]{{3}})+)"
    fraction = r"(?:\.[0-9]*)?" if decimal == "." else "(?:,[0-9]+)?"
    exponent = "(?:[eE][+-]?[0-9]+|[dD][+-][0-9]+)?"
    return f"(?:{whole}{fraction}|[{decimal}][0-9]+){exponent}"


_MAGNITUDE = f"{unsigned_pattern('.')}|{unsigned_pattern(',')}|(?i:inf|infinity)|∞"
# A number as a person may write it, with either decimal mark.
NUMBER_LIKE = f"{_SIGN_AND_UNIT}(?:{_MAGNITUDE}){_SIGN_AND_UNIT}"


@cache
def _number_like() -> re.Pattern[str]:
    return re.compile(NUMBER_LIKE)


@cache
def _number_with(decimal: str) -> re.Pattern[str]:
    return re.compile(f"{_SIGN_AND_UNIT}{unsigned_pattern(decimal)}{_SIGN_AND_UNIT}")


def is_number_like(text: str) -> bool:
    return _number_like().fullmatch(text) is not None


@frozen
class NumberStyle:
    # It is None until some value shows which mark it is.
    decimal: str | None = None
    thousands: str | None = None
    # The decimal mark to presume for a value such as 45,123 or 45.123, by the mark that the value has.
    presumed: Mapping[str, str] = field(default_factory=lambda: {".": "."})
    # The percent or currency sign that a column's values carry.
    units: Mapping[str, str] = field(default_factory=dict)
    na: tuple[str, ...] = ()
    # Whether the decimal mark is only presumed.
    guessed: bool = False

    @property
    def missing(self) -> set[str]:
        """Return every spelling of a missing value, in lower case."""
        return {spelling.strip().lower() for spelling in (*MISSING, *self.na)}

    @property
    def missing_numbers(self) -> list[float]:
        """Return the codes for a missing value that are numbers, such as -99."""
        spellings = (spelling.strip().replace(self.decimal or ".", ".") for spelling in self.na)
        return [float(spelling) for spelling in spellings if re.fullmatch(PLAIN, spelling)]

    @property
    def point_is_decimal(self) -> bool:
        return (self.decimal or self.presumed.get(".")) == "."

    def decided_by(self, cells: Iterable[str]) -> "NumberStyle":
        """Return the style with the decimal mark that most cells prove, or else with the presumed one."""
        if self.decimal:
            return self
        votes = {".": 0, ",": 0}
        doubtful: set[str] = set()
        for cell in cells:
            possible = [mark for mark in votes if _number_with(mark).fullmatch(cell)]
            if len(possible) == 1:
                votes[possible[0]] += 1
            elif possible:
                doubtful.update(mark for mark in votes if mark in cell)
        if any(votes.values()):
            return replace(self, decimal="," if votes[","] > votes["."] else ".")
        if len(doubtful) == 1:
            return replace(self, decimal=self.presumed.get(doubtful.pop()), guessed=bool(self.presumed))
        return self


def unit_of(cells: Iterable[str]) -> str | None:
    """Return the first percent or currency sign in the cells."""
    found = re.search(f"[{_UNITS}]", "".join(cells))
    return found[0] if found else None


def count_numbers(distinct: pa.Array, counts: Array, na: Sequence[str]) -> Array:
    """Return how many of the cells with these values look like numbers, and how many are filled."""
    spellings = sorted(NumberStyle(na=tuple(na)).missing)
    # Arrow's patterns refuse some of the escapes that `re.escape` writes.
    escaped = [re.sub(r"([][.^$*+?(){}|\\])", r"\\\1", spelling) for spelling in spellings]
    filled = ~matching(distinct, "|".join(escaped))
    numbers = filled & matching(distinct, NUMBER_LIKE)
    return np.array([counts[numbers].sum(), counts[filled].sum()])


def not_a_number(place: str, column: str, value: str) -> DataError:
    value = value.strip()
    infinite = re.fullmatch(r"[-+]?(inf|infinity|∞)", value, re.IGNORECASE)
    expected = "a finite number" if infinite else "a number"
    return DataError(f"{place}, column {quoted(column)}: {quoted(value)} is not {expected}. {_remedy(column, value)}")


def _remedy(column: str, value: str) -> str:
    if re.fullmatch(TOTAL_LABEL, value, re.IGNORECASE):
        return "This looks like a totals row: leave it out with --skip-footer."
    if value.lstrip("\ufeff") == column:
        return "The header seems to be repeated here: delete that line, or give the files separately."
    if is_number_like(value) and re.search("[.,]", value):
        return "It is written unlike the other numbers. Correct it, set --decimal and --thousands, or use --exclude."
    return f"Correct it, add --na {quoted(value)} if it means missing, or leave the column out with --exclude."
