"""How people write numbers and missing values.

This module recognises single cells. `conversion.py` converts whole columns.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import matching
from dimred_cli.core.options import AnswerScale, Recode
from dimred_cli.readers.levels import normalize_answer, words_of

# The spellings of a missing value that need no --na.
MISSING = ("", "NA", "N/A", "NaN", "null", "None", ".", "#N/A")
# The label of a row of totals, in several languages.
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
# Misreading a mark changes a value 1,000-fold, so a reading within about √1,000 of the other values is the right one.
_PLAUSIBLE_RATIO = 30


def plain_pattern(decimal: str) -> str:
    """Return the pattern of a number as a program writes it, with this decimal mark."""
    return PLAIN.replace(r"\.", re.escape(decimal))


def separator_pattern(decimal: str, thousands: str | None) -> str:
    """Return the pattern of the thousands separator: the given one, or else any that suits the decimal mark."""
    if not thousands:
        return f"[{OTHER_MARK[decimal]}{SPACES}'’]"
    if thousands == " ":
        return f"[{SPACES}]"
    return re.escape(thousands)


def unsigned_pattern(decimal: str, thousands: str | None = None) -> str:
    """Return the pattern of a number without its sign. Indian groups of two and Fortran's 1D+3 are allowed."""
    separator = separator_pattern(decimal, thousands)
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{separator}[0-9]{{2}})*(?:{separator}[0-9]{{3}})+)"
    fraction = r"(?:\.[0-9]*)?" if decimal == "." else "(?:,[0-9]+)?"
    exponent = "(?:[eE][+-]?[0-9]+|[dD][+-][0-9]+)?"
    return f"(?:{whole}{fraction}|[{decimal}][0-9]+){exponent}"


def ambiguous_pattern(decimal: str) -> str:
    """Return the pattern of a number such as 5,125: thousands with this decimal mark, but a fraction with the other."""
    return f"[1-9][0-9]{{0,2}}[{OTHER_MARK[decimal]}][0-9]{{3}}"


_MAGNITUDE = f"{unsigned_pattern('.')}|{unsigned_pattern(',')}|(?i:inf|infinity)|∞"
# A number as a person may write it, with either decimal mark.
NUMBER_LIKE = f"{_SIGN_AND_UNIT}(?:{_MAGNITUDE}){_SIGN_AND_UNIT}"
# That pattern is compiled on first use and matched against many cells, and this cache is faster than that of `re`.
_compile = cache(re.compile)


def is_number_like(text: str) -> bool:
    """Return whether the text is a number in any notation, such as 1,234.5, (1.234,5), 45%, $3 or inf, but not NaN."""
    return _compile(NUMBER_LIKE).fullmatch(text) is not None


@dataclass(frozen=True)
class NumberStyle:
    """How the cells of one source become numbers: its notation, its missing values and its answer scales."""

    # The decimal mark, which is None until an option or some value shows it.
    decimal: str | None = None
    thousands: str | None = None
    # The decimal mark to assume for an ambiguous value such as 45,123 or 45.123, by the mark that the value has.
    default_decimal: Mapping[str, str] = field(default_factory=lambda: {".": "."})
    # The percent or currency sign of each column whose values have one.
    units: Mapping[str, str] = field(default_factory=dict)
    # The spellings of a missing value that --na adds.
    na: tuple[str, ...] = ()
    # Whether `decimal` comes from `default_decimal`, and no value proves it.
    decimal_is_guessed: bool = False
    # The columns in which the mark in a number such as 5,125 is a thousands separator.
    thousands_columns: frozenset[str] = frozenset()
    levels: tuple[AnswerScale, ...] = ()
    # The code of each normalized word, for each column that holds answers on a scale.
    level_codes: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    # The columns of `level_codes` whose sampled rows are empty, so that they may hold plain numbers after all.
    maybe_levels: frozenset[str] = frozenset()
    # The normalized names of the columns whose numbers are never answers: weights, and a model's uncoded variables.
    quantities: frozenset[str] = frozenset()
    recodes: tuple[Recode, ...] = ()
    # The columns of --extract-numbers, each with the unit that a model knows for it, or else with "".
    extracted: Mapping[str, str] = field(default_factory=dict)
    # The columns whose answers are read as their own numbers, as "5. Always" is.
    numbered: frozenset[str] = frozenset()
    # The variables of a model or of summaries, whose cells must keep the meaning that they had there.
    stored_variables: frozenset[str] = frozenset()

    @cached_property
    def level_words(self) -> set[str]:
        """Every scale's normalized words. A word such as None is an answer, and not missing, unless --na lists it."""
        return words_of(self.levels) - set(map(normalize_answer, self.na))

    @property
    def percentages(self) -> tuple[str, ...]:
        """The names of the columns whose values have a percent sign."""
        return tuple(name for name, unit in self.units.items() if unit == "%")

    @property
    def missing(self) -> set[str]:
        """Every spelling of a missing value, in lower case."""
        return {spelling.strip().lower() for spelling in (*MISSING, *self.na)}

    @property
    def missing_numbers(self) -> list[float]:
        """The codes for a missing value that are numbers, such as -99."""
        return [number for number in map(self.number_in, self.na) if number is not None]

    def number_in(self, text: str) -> float | None:
        """Return the value of a plain number with a point or this style's decimal mark, or None for any other text."""
        text = text.strip().replace(self.decimal or ".", ".")
        return float(text) if re.fullmatch(PLAIN, text) else None

    @property
    def point_is_decimal(self) -> bool:
        """Whether a point is known or assumed to be the decimal mark."""
        return (self.decimal or self.default_decimal.get(".")) == "."

    def is_value(self, text: str) -> bool:
        """Return whether the text is a number, or a word on one of the answer scales."""
        return is_number_like(text) or (bool(self.levels) and normalize_answer(text) in self.level_words)

    def infer_decimal(self, cells: Iterable[str]) -> "NumberStyle":
        """Return the style with the decimal mark that most of the cells prove, or else with the default mark.

        A mark that is set already is kept. The mark stays None if no cell has one, or if no default settles the cells.
        """
        if self.decimal:
            return self
        votes = {".": 0, ",": 0}
        patterns = {mark: re.compile(f"{_SIGN_AND_UNIT}{unsigned_pattern(mark)}{_SIGN_AND_UNIT}") for mark in votes}
        ambiguous: set[str] = set()
        for cell in cells:
            possible = [mark for mark in votes if patterns[mark].fullmatch(cell)]
            if len(possible) == 1:
                votes[possible[0]] += 1
            elif possible:
                ambiguous.update(mark for mark in votes if mark in cell)
        if any(votes.values()):
            return replace(self, decimal="," if votes[","] > votes["."] else ".")
        if len(ambiguous) == 1:
            decimal = self.default_decimal.get(ambiguous.pop())
            return replace(self, decimal=decimal, decimal_is_guessed=bool(self.default_decimal))
        return self


def unit_of(cells: Iterable[str]) -> str | None:
    """Return the first percent or currency sign in the cells."""
    found = re.search(f"[{_UNITS}]", "".join(cells))
    return found[0] if found else None


def count_numbers(distinct: pa.Array, rows: Array, style: NumberStyle) -> Array:
    """Return two counts of a factorized column: the cells that are numbers or answers, and those not missing."""
    counts = np.bincount(rows)
    present = ~matching(distinct, _any_of(frozenset(style.missing)))
    is_value = matching(distinct, NUMBER_LIKE)
    if style.levels:
        is_value |= matching(distinct, _any_of(frozenset(word for scale in style.levels for word in scale.words)))
    return np.array([counts[present & is_value].sum(), counts[present].sum()])


@cache
def _any_of(texts: frozenset[str]) -> str:
    """Return a pattern that matches any of these texts in Arrow, which refuses some of `re.escape`'s escapes."""
    return "|".join(re.sub(r"([][.^$*+?(){}|\\])", r"\\\1", text) for text in sorted(texts))


def find_thousands_columns(columns: Mapping[str, Sequence[str]], decimal: str) -> frozenset[str]:
    """Return the names of the columns in which a value such as 5,125 has a thousands separator.

    These are the columns whose sampled cells show separators and, if there are any such, the other columns whose
    numbers could have them. In any other column, 5,125 is more probably a fraction in the wrong notation.
    """
    marked = (name for name, cells in columns.items() if OTHER_MARK[decimal] in "".join(cells))
    shown = {name for name in marked if _thousands_evidence(columns[name], decimal)[0]}
    if not shown:
        return frozenset()
    return frozenset(name for name, cells in columns.items() if name in shown or _thousands_evidence(cells, decimal)[1])


def _thousands_evidence(cells: Sequence[str], decimal: str) -> tuple[bool, bool]:
    """Return whether a column's cells show thousands separators, and whether its numbers could have them."""
    mark = OTHER_MARK[decimal]
    # The integer parts of the values such as 5,125, read as thousands, and those of the other values.
    ambiguous = []
    others = []
    # A value such as 1,234.5 or 1,234,567 is proof, since it can be read only one way.
    has_proof = False
    has_fractions = False
    for cell in filter(is_number_like, cells):
        digits = re.sub("[^0-9.,]", "", cell)
        whole, point, _ = digits.partition(decimal)
        size = float(whole.replace(mark, "") or 0)
        if re.fullmatch(ambiguous_pattern(decimal), digits):
            ambiguous.append(size)
            continue
        others.append(size)
        has_fractions |= bool(point)
        has_proof |= re.fullmatch(f"[1-9][0-9]{{0,2}}(?:[{mark}][0-9]{{2,3}})*[{mark}][0-9]{{3}}", whole) is not None
    limit = _PLAUSIBLE_RATIO * max(others, default=0)
    is_plausible = len(ambiguous) > 1 or (len(ambiguous) == 1 and (not others or ambiguous[0] < limit))
    return has_proof or (is_plausible and not has_fractions), not has_fractions or limit > 10_000
