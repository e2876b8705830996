"""Which columns group their thousands. Elsewhere 5,125 is likelier a decimal in the other notation."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import matching
from dimred_cli.core.errors import DataError
from dimred_cli.core.options import AnswerScale
from dimred_cli.core.text import printable, quoted
from dimred_cli.readers.levels import folded, words_of

# PART: How people write numbers, and how to recognise one. `converting` turns whole columns into values.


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


def plain_pattern(decimal: str) -> str:
    return PLAIN.replace(r"\.", re.escape(decimal))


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


def two_way_pattern(decimal: str) -> str:
    """Return the pattern of a number such as 5,125, which has three decimals if its mark is the decimal one."""
    return f"[1-9][0-9]{{0,2}}[{OTHER_MARK[decimal]}][0-9]{{3}}"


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


@dataclass(frozen=True)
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
    # The columns in which a number such as 5,125 has a thousands separator.
    grouped: frozenset[str] = frozenset()
    levels: tuple[AnswerScale, ...] = ()
    # The code of each folded word, for each column that is answered in words.
    level_codes: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    # Columns that begin empty, and may yet be.
    maybe_levels: frozenset[str] = frozenset()
    # The folded names of the columns whose numbers are never answers: weights, and a model's plain variables.
    quantities: frozenset[str] = frozenset()

    @cached_property
    def level_words(self) -> set[str]:
        """Return the folded words of every scale. A word such as None is a level unless --na names it."""
        return words_of(self.levels) - set(map(folded, self.na))

    def is_value(self, text: str) -> bool:
        """Whether it is a number, or a word that stands for one."""
        return is_number_like(text) or (bool(self.levels) and folded(text) in self.level_words)

    @property
    def percentages(self) -> tuple[str, ...]:
        return tuple(name for name, unit in self.units.items() if unit == "%")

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


def count_numbers(distinct: pa.Array, counts: Array, style: NumberStyle) -> Array:
    """Return how many of the cells with these values look like numbers, and how many are filled."""
    filled = ~matching(distinct, _any_of(frozenset(style.missing)))
    numbers = filled & matching(distinct, NUMBER_LIKE)
    if style.levels:
        numbers |= filled & matching(
            distinct, _any_of(frozenset(word for scale in style.levels for word in scale.words))
        )
    return np.array([counts[numbers].sum(), counts[filled].sum()])


@cache
def _any_of(texts: frozenset[str]) -> str:
    # Arrow's patterns refuse some of the escapes that `re.escape` writes.
    return "|".join(re.sub(r"([][.^$*+?(){}|\\])", r"\\\1", text) for text in sorted(texts))


class StrayPlace(str):
    """The place of a line that may be no row at all. It passes through every wrapper as any other place does."""

    # How to leave that line out.
    advice: str


def with_advice(error: DataError, place: str) -> DataError:
    return DataError(f"{error} {place.advice}") if isinstance(place, StrayPlace) else error


def not_a_number(place: str, column: str, value: str) -> DataError:
    # Python counts some control characters as spaces, and they may be the very fault.
    value = value.strip(f"{SPACES}\t\r\n")
    infinite = re.fullmatch(r"[-+]?(inf|infinity|∞)", value, re.IGNORECASE)
    expected = "a finite number" if infinite else "a number"
    error = DataError(f"{place}, column {quoted(column)}: {quoted(value)} is not {expected}. {_remedy(column, value)}")
    return with_advice(error, place)


def control_character_advice(text: str) -> str:
    """Return a sentence that shows a control character in the text, or "" if it has none."""
    found = re.search("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]", text)
    if not found:
        return ""
    return f"It holds the control character {printable(found[0])}, which an editor may not show. Delete that."


def _remedy(column: str, value: str) -> str:
    if re.fullmatch(TOTAL_LABEL, value, re.IGNORECASE):
        return "This looks like a totals row: leave it out with --skip-footer, or --skip-after-header if it is first."
    if advice := control_character_advice(value):
        return advice
    if value.lstrip("\ufeff") == column:
        return "The header seems to be repeated here: delete that line, or give the files separately."
    if is_number_like(value) and re.search("[.,]", value):
        return "It is written unlike the other numbers. Correct it, set --decimal and --thousands, or use --exclude."
    return f"Correct it, add --na {quoted(value)} if it means missing, or leave the column out with --exclude."


# PART: Which columns group their thousands. Elsewhere 5,125 is likelier a decimal in the other notation.


# Misreading a mark costs a factor of 1,000, so a value within about its square root of the others is read rightly.
_NEAR = 30


@dataclass(frozen=True)
class _Evidence:
    """What one column's cells say."""

    # Whether some value can only be grouped, as 1,234.5 and 1,234,567 are.
    has_proof: bool
    has_fractions: bool
    # The values such as 5,125, read as thousands.
    two_way: list[float]
    # The largest of the other values.
    largest: float | None

    @property
    def shows_grouping(self) -> bool:
        if self.has_proof:
            return True
        if self.has_fractions or not self.two_way:
            return False
        return len(self.two_way) > 1 or self.largest is None or self.two_way[0] < _NEAR * self.largest

    @property
    def could_group(self) -> bool:
        return not self.has_fractions or _NEAR * (self.largest or 0) > 10_000


def grouped_columns(columns: Mapping[str, Sequence[str]], decimal: str) -> frozenset[str]:
    """Return the columns that show grouping, and, if there are any, the others whose numbers suit it."""
    marked = (name for name, cells in columns.items() if OTHER_MARK[decimal] in "".join(cells))
    shown = {name for name in marked if _evidence(columns[name], decimal).shows_grouping}
    if not shown:
        return frozenset()
    return frozenset(name for name, cells in columns.items() if name in shown or _evidence(cells, decimal).could_group)


def _evidence(cells: Sequence[str], decimal: str) -> _Evidence:
    mark = OTHER_MARK[decimal]
    two_way = []
    others = []
    has_proof = False
    has_fractions = False
    for cell in filter(is_number_like, cells):
        digits = re.sub("[^0-9.,]", "", cell)
        whole, point, _ = digits.partition(decimal)
        size = float(whole.replace(mark, "") or 0)
        if re.fullmatch(two_way_pattern(decimal), digits):
            two_way.append(size)
            continue
        others.append(size)
        has_fractions |= bool(point)
        has_proof |= re.fullmatch(f"[1-9][0-9]{{0,2}}(?:[{mark}][0-9]{{2,3}})*[{mark}][0-9]{{3}}", whole) is not None
    return _Evidence(has_proof, has_fractions, two_way, max(others, default=None))
