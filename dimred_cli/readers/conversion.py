"""Columns of text to a matrix of numbers. This loads `pyarrow.compute`, so it is imported only when needed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import factorized, scalar, strings, to_arrow, to_floats, to_mask
from dimred_cli.core.errors import DataError
from dimred_cli.core.text import quoted
from dimred_cli.readers.levels import AMBIGUOUS, changes_numbers, folded, not_a_level
from dimred_cli.readers.numbers import (
    NUMBER_LIKE,
    OTHER_MARK,
    SPACES,
    NumberStyle,
    is_number_like,
    not_a_number,
    plain_pattern,
    separator_pattern,
    two_way_pattern,
    unsigned_pattern,
    with_advice,
)

# Each rewrites one way of showing a negative number: −5, (5) and 5-.
_NEGATIVES = ((r"[−–]", "-"), (r"^\((.*)\)$", r"-\1"), (r"^(.*[0-9])-$", r"-\1"))
_MAX_VOTING_CELLS = 10_000


@dataclass(frozen=True)
class _Cells:
    """Columns laid end to end as they were written, so that a message can quote and place any cell."""

    names: list[str]
    written: pa.Array
    place: Callable[[int, str], str]

    @property
    def rows(self) -> int:
        return len(self.written) // len(self.names)

    def as_matrix(self, flat: Array) -> Array:
        return flat.reshape(len(self.names), self.rows).T

    def first(self, marked: Array) -> tuple[str, str, str]:
        """Return the place, column and value of the first marked cell, in reading order."""
        row, column = np.argwhere(self.as_matrix(marked))[0].tolist()
        name = self.names[column]
        return self.place(row, name), name, self.written[column * self.rows + row].as_py()

    def refuse_any(self, faulty: Array) -> None:
        if faulty.any():
            raise not_a_number(*self.first(faulty))


def parse_numbers(columns: Mapping[str, pa.Array], style: NumberStyle, place: Callable[[int, str], str]) -> Array:
    """Return the columns as a matrix. They are converted as one long array, since each call to Arrow has a cost."""
    if style.level_codes:
        columns = {name: _without_words(name, text, style, place) for name, text in columns.items()}
    cells = _Cells(list(columns), pa.concat_arrays(list(columns.values())), place)
    units = [style.units.get(name) for name in columns]
    text = _with_gaps_as_null(cells.written, style)
    for unit in dict.fromkeys(filter(None, units)):
        expected = np.repeat([own == unit for own in units], cells.rows)
        text = _without_unit(text, unit, expected, cells)
    values = _plain_values(text) if style.point_is_decimal else None
    if values is None:
        values = _styled_values(text, style, cells)
    divisors = np.array([100 if unit == "%" else 1 for unit in units])
    return cells.as_matrix(values) / divisors


def certain_values(written: pa.Array, style: NumberStyle) -> Array | None:
    """Return the values if every cell is a gap or a plain number, which no other cell could make read otherwise."""
    values = _finite_values(written, style)
    return _finite_values(_with_gaps_as_null(written, style), style) if values is None else values


def _finite_values(text: pa.Array, style: NumberStyle) -> Array | None:
    if style.decimal != "." and not pc.all(pc.ascii_is_decimal(text), min_count=0).as_py():
        return None
    values = _plain_values(text)
    if values is None or np.isfinite(values).sum() + text.null_count < len(text):
        return None
    return values


def _without_words(name: str, text: pa.Array, style: NumberStyle, place: Callable[[int, str], str]) -> pa.Array:
    """Return the column with its code in place of each answer, if it is answered in words."""
    if name not in style.level_codes:
        return text
    codes = style.level_codes[name]
    missing = style.missing
    distinct, rows = factorized(text)
    written = [word or "" for word in distinct.to_pylist()]
    words = list(map(folded, written))
    if name in style.maybe_levels and all(word in missing or is_number_like(word) for word in words):
        answers = [word for word in words if word not in missing]
        if set(answers) <= codes.keys() and changes_numbers({word: codes[word] for word in answers}):
            where = place(int(np.argmax(rows == words.index(answers[0]))), name)
            raise DataError(
                f"{where}, column {quoted(name)}: {quoted(answers[0])} may be a number or an answer of --levels, since "
                "the column begins empty. Move a row that has its answer to the top, or use --exclude."
            )
        return text
    coded: list[str | None] = []
    # The words are in the order in which they first occur.
    for at, word in enumerate(words):
        code = codes.get(word) if word in style.level_words else None
        if not code and (code == AMBIGUOUS or word not in missing):
            where = place(int(np.argmax(rows == at)), name)
            raise with_advice(not_a_level(where, name, written[at], code == AMBIGUOUS), where)
        coded.append(str(code) if code else None)
    return strings(coded).take(to_arrow(rows))


def _with_gaps_as_null(written: pa.Array, style: NumberStyle) -> pa.Array:
    text = pc.utf8_trim_whitespace(written)
    is_gap = pc.is_in(pc.utf8_lower(text), strings(sorted(style.missing)))
    return pc.if_else(is_gap, scalar(None), text)


def _without_unit(text: pa.Array, unit: str, expected: Array, cells: _Cells) -> pa.Array:
    """Return the text without a percent or currency sign, which only the `expected` cells may have."""
    found = to_mask(pc.match_substring(text, unit))
    faulty = found & ~expected
    if unit == "%":
        # A bare 45 among percentages could be 45% or 4,500%.
        faulty |= expected & ~found & to_mask(text.is_valid())
    cells.refuse_any(faulty)
    return pc.utf8_trim_whitespace(pc.replace_substring_regex(text, f"[{SPACES}]*[{unit}][{SPACES}]*", ""))


def _plain_values(text: pa.Array) -> Array | None:
    """Return the values if Arrow can read every cell as it stands."""
    try:
        return to_floats(text)
    except pa.ArrowInvalid:
        return None


def _styled_values(text: pa.Array, style: NumberStyle, cells: _Cells) -> Array:
    """Return the values of cells that may have separators, decimal commas or other signs for minus."""
    for pattern, replacement in _NEGATIVES:
        text = pc.replace_substring_regex(text, pattern, replacement)
    decimal = style.decimal or _decimal_mark(text, style, cells)
    number = f"{plain_pattern(decimal)}|[+-]?{unsigned_pattern(decimal, style.thousands)}"
    readable = to_mask(pc.match_substring_regex(text, f"^(?:{number})$"))
    cells.refuse_any(to_mask(text.is_valid()) & ~readable)
    if not style.thousands:
        _refuse_unshown_grouping(text, decimal, style, cells)
    text = pc.replace_substring_regex(text, separator_pattern(decimal, style.thousands), "")
    text = pc.replace_substring(pc.utf8_lower(text), "d", "e")
    return to_floats(pc.replace_substring(text, decimal, "."))


def _refuse_unshown_grouping(text: pa.Array, decimal: str, style: NumberStyle, cells: _Cells) -> None:
    """A decimal in the other notation would become a thousand times larger."""
    unshown = np.repeat([name not in style.grouped for name in cells.names], cells.rows)
    if not unshown.any():
        return
    faulty = unshown & to_mask(pc.match_substring_regex(text, f"^[+-]?{two_way_pattern(decimal)}(?:[eEdD].*)?$"))
    if faulty.any():
        place, name, value = cells.first(faulty)
        mark = OTHER_MARK[decimal]
        raise DataError(
            f"{place}, column {quoted(name)}: {quoted(value.strip())} is written unlike the other numbers. "
            f"Correct it if '{mark}' marks decimals there, or add --thousands '{mark}' if it marks thousands."
        )


def _decimal_mark(text: pa.Array, style: NumberStyle, cells: _Cells) -> str:
    """Return the mark that these cells show, for a file whose first rows showed none."""
    marked = pc.match_substring_regex(text, "[.,].*[0-9]|[0-9][.,]")
    decided = style.decided_by(text.filter(marked)[:_MAX_VOTING_CELLS].to_pylist())
    if decided.decimal:
        return decided.decimal
    doubtful = to_mask(marked) & to_mask(pc.match_substring_regex(text, f"^(?:{NUMBER_LIKE})$"))
    if doubtful.any():
        place, name, value = cells.first(doubtful)
        mark = "," if "," in value else "."
        raise DataError(
            f"{place}, column {quoted(name)}: {quoted(value)} could be read two ways. Say whether "
            f"'{mark}' marks decimals (--decimal '{mark}') or thousands (--thousands '{mark}')."
        )
    return "."
