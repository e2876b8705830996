"""How people write numbers: recognising them in a sample, and converting whole columns."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NoReturn

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import matching, scalar, strings, to_floats, to_mask
from dimred_cli.core.errors import DataError
from dimred_cli.core.words import quoted

MISSING = ("", "NA", "N/A", "NaN", "null", "None", ".", "#N/A")
TOTAL_LABEL = (
    r"(?:grand |sub[ -]?)?(?:totals?|totale|totaal|sum|summe|gesamt"
    r"|합\s*계|총\s*계|소\s*계|총합계?|계|合計|合计|總計|总计|小計|小计)\s*(?:\(.*\))?\s*:?"
)

_OTHER_MARK = {".": ",", ",": "."}
_SPACES = " \u00a0\u202f\u2009"
_UNITS = "%$€£¥₩₹￦￥원円"
# Each rewrites one way of showing a negative number.
_NEGATIVES = ((r"[−–]", "-"), (r"^\((.*)\)$", r"-\1"), (r"^(.*[0-9])-$", r"-\1"))
_SIGN_AND_UNIT = f"[-+−–(){_UNITS}{_SPACES}]*"
PLAIN = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"


def _separators(decimal: str, thousands: str | None) -> str:
    if thousands and thousands != " ":
        return re.escape(thousands)
    return f"[{_SPACES}]" if thousands else f"[{_OTHER_MARK[decimal]}{_SPACES}'’]"


def _unsigned(decimal: str, thousands: str | None = None) -> str:
    gap = _separators(decimal, thousands)
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{gap}[0-9]{{2}})*(?:{gap}[0-9]{{3}})+)"
    fraction = r"(?:\.[0-9]*)?" if decimal == "." else "(?:,[0-9]+)?"
    return f"(?:{whole}{fraction}|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+|[dD][+-][0-9]+)?"


NUMBER_LIKE = rf"{_SIGN_AND_UNIT}(?:{_unsigned('.')}|{_unsigned(',')}|(?i:inf|infinity)|∞){_SIGN_AND_UNIT}"
is_number_like = re.compile(NUMBER_LIKE).fullmatch
_READS_WITH = {mark: re.compile(f"{_SIGN_AND_UNIT}{_unsigned(mark)}{_SIGN_AND_UNIT}").fullmatch for mark in ".,"}


@dataclass(frozen=True)
class NumberStyle:
    # None until some value shows which mark it is.
    decimal: str | None = None
    thousands: str | None = None
    # The marks that a value such as 45,123 or 45.123 may be taken to have when nothing else shows it.
    presumed: Mapping[str, str] = field(default_factory=lambda: {".": "."})
    # The percent or currency sign that a column's values carry.
    units: Mapping[str, str] = field(default_factory=dict)
    na: tuple[str, ...] = ()
    # Whether the decimal mark is only presumed.
    guessed: bool = False

    @property
    def missing(self) -> set[str]:
        return {spelling.strip().lower() for spelling in (*MISSING, *self.na)}

    @property
    def missing_numbers(self) -> list[float]:
        spellings = (spelling.strip().replace(self.decimal or ".", ".") for spelling in self.na)
        return [float(spelling) for spelling in spellings if re.fullmatch(PLAIN, spelling)]

    def decided_by(self, cells: Iterable[str]) -> "NumberStyle":
        """The decimal mark that most of the telling cells have."""
        if self.decimal:
            return self
        votes, doubtful = {".": 0, ",": 0}, set()
        for cell in cells:
            marks = [mark for mark, reads in _READS_WITH.items() if reads(cell)]
            if len(marks) == 1:
                votes[marks[0]] += 1
            elif marks:
                doubtful |= set(cell) & set(votes)
        if any(votes.values()):
            return replace(self, decimal=max(votes, key=votes.__getitem__))
        return (
            replace(self, decimal=self.presumed.get(doubtful.pop()), guessed=bool(self.presumed))
            if len(doubtful) == 1
            else self
        )


def unit_of(cells: Iterable[str]) -> str | None:
    found = re.search(f"[{_UNITS}]", "".join(cells))
    return found[0] if found else None


def not_a_number(place: str, column: str, value: str) -> DataError:
    value = value.strip()
    remedy = f"Correct it, add --na {quoted(value)} if it means missing, or leave the column out with --exclude."
    if re.fullmatch(TOTAL_LABEL, value, re.IGNORECASE):
        remedy = "This looks like a totals row: leave it out with --skip-footer."
    elif value.lstrip("\ufeff") == column:
        remedy = "The header seems to be repeated here: delete that line, or give the files separately."
    elif is_number_like(value) and re.search("[.,]", value):
        remedy = "It is written unlike the other numbers. Correct it, set --decimal and --thousands, or use --exclude."
    finite = "finite " if re.fullmatch(r"[-+]?(inf|infinity|∞)", value, re.IGNORECASE) else ""
    return DataError(f"{place}, column {quoted(column)}: {quoted(value)} is not a {finite}number. {remedy}")


def parse_numbers(columns: Mapping[str, pa.Array], style: NumberStyle, place: Callable[[int, str], str]) -> Array:
    """Text columns as a matrix. They are converted as one long array, since each call has a cost."""
    import pyarrow.compute as pc

    names = list(columns)
    original = pa.concat_arrays(list(columns.values()))
    rows = len(original) // len(names)

    def first(faulty: Array) -> tuple[str, str, str]:
        row, column = np.argwhere(faulty.reshape(len(names), rows).T)[0]
        return place(int(row), names[column]), names[column], original[int(column * rows + row)].as_py()

    def refuse(faulty: Array) -> NoReturn:
        raise not_a_number(*first(faulty))

    text = pc.utf8_trim_whitespace(original)
    text = pc.if_else(pc.is_in(pc.utf8_lower(text), strings(sorted(style.missing))), scalar(None), text)
    present = to_mask(text.is_valid())
    units = [style.units.get(name) for name in names]
    for unit in {unit for unit in units if unit}:
        expected = np.repeat([unit == other for other in units], rows)
        found = to_mask(pc.match_substring(text, unit))
        # A bare 45 among percentages could be 45% or 4,500%.
        if (faulty := (found != expected) & present if unit == "%" else found & ~expected).any():
            refuse(faulty)
        text = pc.utf8_trim_whitespace(pc.replace_substring_regex(text, f"[{_SPACES}]*[{unit}][{_SPACES}]*", ""))

    values = _cast(text) if (style.decimal or style.presumed.get(".")) == "." else None
    if values is None:
        for pattern, replacement in _NEGATIVES:
            text = pc.replace_substring_regex(text, pattern, replacement)
        if not style.decimal:
            marked = pc.match_substring_regex(text, "[.,].*[0-9]|[0-9][.,]")
            style = style.decided_by(text.filter(marked)[:10_000].to_pylist())
            doubtful = to_mask(marked) & to_mask(pc.match_substring_regex(text, f"^(?:{NUMBER_LIKE})$"))
            if not style.decimal and doubtful.any():
                where, name, value = first(doubtful)
                mark = "," if "," in value else "."
                raise DataError(
                    f"{where}, column {quoted(name)}: {quoted(value)} could be read two ways. Say whether "
                    f"'{mark}' marks decimals (--decimal '{mark}') or thousands (--thousands '{mark}')."
                )
        decimal = style.decimal or "."
        readable = to_mask(pc.match_substring_regex(text, f"^[+-]?{_unsigned(decimal, style.thousands)}$"))
        if (faulty := present & ~readable).any():
            refuse(faulty)
        text = pc.replace_substring_regex(text, _separators(decimal, style.thousands), "")
        text = pc.replace_substring(pc.replace_substring(pc.utf8_lower(text), "d", "e"), decimal, ".")
        values = to_floats(text)
    return values.reshape(len(names), rows).T / np.array([100 if unit == "%" else 1 for unit in units])


def _cast(text: pa.Array) -> Array | None:
    try:
        return to_floats(text)
    except pa.ArrowInvalid:
        return None


def count_numbers(distinct: pa.Array, counts: Array, na: Sequence[str]) -> Array:
    """How many of the cells with these values look like numbers, and how many are filled."""
    spellings = (re.sub(r"([][.^$*+?(){}|\\])", r"\\\1", text) for text in sorted(NumberStyle(na=tuple(na)).missing))
    filled = ~matching(distinct, "|".join(spellings))
    return np.array([counts[filled & matching(distinct, NUMBER_LIKE)].sum(), counts[filled].sum()])
