"""Conversion of text columns to a matrix of numbers, in any notation that `NumberStyle` describes.

This module loads `pyarrow.compute`, which is slow to import, so it is imported only where text needs parsing.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import factorize, scalar, strings, to_arrow, to_floats, to_mask
from dimred_cli.core.errors import DataError
from dimred_cli.core.text import quoted
from dimred_cli.readers.levels import AMBIGUOUS, changes_numbers, normalize_answer
from dimred_cli.readers.numbers import (
    NUMBER_LIKE,
    OTHER_MARK,
    SPACES,
    NumberStyle,
    ambiguous_pattern,
    cell_error,
    is_number_like,
    not_a_number,
    plain_pattern,
    separator_pattern,
    unsigned_pattern,
)

# Each pattern and replacement rewrites one way of showing a negative number: −5, (5) and 5-.
_NEGATIVES = ((r"[−–]", "-"), (r"^\((.*)\)$", r"-\1"), (r"^(.*[0-9])-$", r"-\1"))
_MAX_VOTING_CELLS = 10_000


class _Cells(NamedTuple):
    """The original text of some columns, concatenated, so that a message can quote and locate any cell."""

    names: list[str]
    original: pa.Array
    place: Callable[[int, str], str]

    @property
    def rows(self) -> int:
        """Return the number of cells in each column."""
        return len(self.original) // len(self.names)

    def as_matrix(self, flat: Array) -> Array:
        """Return an array that has one value for each cell, reshaped to rows by columns."""
        return flat.reshape(len(self.names), self.rows).T

    def first(self, mask: Array) -> tuple[str, str, str]:
        """Return the place, column name and text of the first cell, in reading order, for which `mask` is true."""
        row, column = np.argwhere(self.as_matrix(mask))[0].tolist()
        name = self.names[column]
        return self.place(row, name), name, self.original[column * self.rows + row].as_py()

    def refuse_any(self, invalid: Array) -> None:
        """Raise DataError, saying that it is not a number, for the first cell for which `invalid` is true."""
        if invalid.any():
            raise not_a_number(*self.first(invalid))


def parse_numbers(columns: Mapping[str, pa.Array], style: NumberStyle, place: Callable[[int, str], str]) -> Array:
    """Return text columns as a matrix, with NaN for missing values, or raise DataError for an unreadable cell.

    The columns are converted as one long array, since each call to Arrow has a fixed cost.
    """
    arrays = [
        _encode_answers(name, text, style, place) if name in style.level_codes else text
        for name, text in columns.items()
    ]
    cells = _Cells(list(columns), pa.concat_arrays(arrays), place)
    units = [style.units.get(name) for name in columns]
    text = _missing_to_null(cells.original, style)
    for unit in dict.fromkeys(filter(None, units)):
        expected = np.repeat([own == unit for own in units], cells.rows)
        text = _remove_unit(text, unit, expected, cells)
    values = _parse_plain(text) if style.point_is_decimal else None
    if values is None:
        values = _parse_formatted(text, style, cells)
    divisors = np.array([100 if unit == "%" else 1 for unit in units])
    return cells.as_matrix(values) / divisors


def parse_if_unambiguous(text: pa.Array, style: NumberStyle) -> Array | None:
    """Return the cells' values if each is missing or a plain, finite number, and otherwise None.

    The meaning of such a cell does not depend on any other cell, so cells of several columns may be parsed together.
    Unless the decimal mark is known to be a point, only digits alone count as plain.
    """
    values = _parse_finite(text, style)
    return _parse_finite(_missing_to_null(text, style), style) if values is None else values


def _parse_finite(text: pa.Array, style: NumberStyle) -> Array | None:
    """Return the cells' values if each is null or a plain, finite number, as for `parse_if_unambiguous`, or None."""
    if style.decimal != "." and not pc.all(pc.ascii_is_decimal(text), min_count=0).as_py():
        return None
    values = _parse_plain(text)
    if values is None or np.isfinite(values).sum() + text.null_count < len(text):
        return None
    return values


def _encode_answers(name: str, text: pa.Array, style: NumberStyle, place: Callable[[int, str], str]) -> pa.Array:
    """Return a column of answers with each word replaced by its code, as text. An unknown word raises DataError.

    A column of `style.maybe_levels` that holds only numbers is returned unchanged, or raises DataError if those numbers
    could be answers that a scale renumbers.
    """
    codes = style.level_codes[name]
    missing = style.missing
    distinct, rows = factorize(text)
    spellings = [word or "" for word in distinct.to_pylist()]
    words = list(map(normalize_answer, spellings))
    if name in style.maybe_levels and all(word in missing or is_number_like(word) for word in words):
        answers = [word for word in words if word not in missing]
        if set(answers) <= codes.keys() and changes_numbers({word: codes[word] for word in answers}):
            where = place(int(np.argmax(rows == words.index(answers[0]))), name)
            raise DataError(
                f"{where}, column {quoted(name)}: {quoted(answers[0])} may be a number or an answer of --levels, since "
                "the column begins empty. Move a row that has its answer to the top, or use --exclude."
            )
        return text
    encoded: list[str | None] = []
    # The words are in order of first occurrence, so an error names the first faulty row.
    for at, word in enumerate(words):
        code = codes.get(word) if word in style.level_words else None
        if not code and (code == AMBIGUOUS or word not in missing):
            where = place(int(np.argmax(rows == at)), name)
            raise _not_a_level(where, name, spellings[at].strip(), code == AMBIGUOUS)
        encoded.append(str(code) if code else None)
    return strings(encoded).take(to_arrow(rows))


def _not_a_level(place: str, column: str, value: str, is_ambiguous: bool) -> DataError:
    """Return the error for an answer that has no code, because it is on none of its column's scales or on two."""
    if is_ambiguous:
        complaint = (
            "has different positions on two scales of --levels, and the column fits both. "
            "Give only its own scale, or leave the column out with --exclude."
        )
    else:
        complaint = (
            f"is not on the column's scale. Correct it, add it to --levels, add --na {quoted(value)} "
            "if it means missing, or leave the column out with --exclude."
        )
    return cell_error(place, column, value, complaint)


def _missing_to_null(text: pa.Array, style: NumberStyle) -> pa.Array:
    """Return the cells trimmed, with null in place of every spelling of a missing value."""
    text = pc.utf8_trim_whitespace(text)
    is_missing = pc.is_in(pc.utf8_lower(text), strings(sorted(style.missing)))
    return pc.if_else(is_missing, scalar(None), text)


def _remove_unit(text: pa.Array, unit: str, in_unit_column: Array, cells: _Cells) -> pa.Array:
    """Return the text without a percent or currency sign. Raise for a sign in another column, or a missing %."""
    found = to_mask(pc.match_substring(text, unit))
    invalid = found & ~in_unit_column
    if unit == "%":
        # A bare 45 among percentages could be 45% or 4,500%.
        invalid |= in_unit_column & ~found & to_mask(text.is_valid())
    cells.refuse_any(invalid)
    return pc.utf8_trim_whitespace(pc.replace_substring_regex(text, f"[{SPACES}]*[{unit}][{SPACES}]*", ""))


def _parse_plain(text: pa.Array) -> Array | None:
    """Return the cells' values if Arrow can cast every cell to a float, and otherwise None."""
    try:
        return to_floats(text)
    except pa.ArrowInvalid:
        return None


def _parse_formatted(text: pa.Array, style: NumberStyle, cells: _Cells) -> Array:
    """Return the values of cells in any notation, such as 1.234,5 or (5). Raise DataError for an unreadable cell."""
    for pattern, replacement in _NEGATIVES:
        text = pc.replace_substring_regex(text, pattern, replacement)
    decimal = style.decimal or _infer_decimal(text, style, cells)
    number = f"{plain_pattern(decimal)}|[+-]?{unsigned_pattern(decimal, style.thousands)}"
    readable = to_mask(pc.match_substring_regex(text, f"^(?:{number})$"))
    cells.refuse_any(to_mask(text.is_valid()) & ~readable)
    if not style.thousands:
        _refuse_unexpected_thousands(text, decimal, style, cells)
    text = pc.replace_substring_regex(text, separator_pattern(decimal, style.thousands), "")
    text = pc.replace_substring(pc.utf8_lower(text), "d", "e")
    return to_floats(pc.replace_substring(text, decimal, "."))


def _refuse_unexpected_thousands(text: pa.Array, decimal: str, style: NumberStyle, cells: _Cells) -> None:
    """Raise DataError for a value such as 5,125 in a column that is not known to have thousands separators.

    If the value is a fraction in the other notation, it would be read as a thousand times too large.
    """
    unexpected = np.repeat([name not in style.thousands_columns for name in cells.names], cells.rows)
    if not unexpected.any():
        return
    invalid = unexpected & to_mask(pc.match_substring_regex(text, f"^[+-]?{ambiguous_pattern(decimal)}(?:[eEdD].*)?$"))
    if invalid.any():
        place, name, value = cells.first(invalid)
        mark = OTHER_MARK[decimal]
        raise DataError(
            f"{place}, column {quoted(name)}: {quoted(value.strip())} is written unlike the other numbers. "
            f"Correct it if '{mark}' marks decimals there, or add --thousands '{mark}' if it marks thousands."
        )


def _infer_decimal(text: pa.Array, style: NumberStyle, cells: _Cells) -> str:
    """Return the decimal mark that these cells show, or "." if they have none. Raise DataError if it is ambiguous."""
    has_mark = pc.match_substring_regex(text, "[.,].*[0-9]|[0-9][.,]")
    if decimal := style.infer_decimal(text.filter(has_mark)[:_MAX_VOTING_CELLS].to_pylist()).decimal:
        return decimal
    ambiguous = to_mask(has_mark) & to_mask(pc.match_substring_regex(text, f"^(?:{NUMBER_LIKE})$"))
    if ambiguous.any():
        place, name, value = cells.first(ambiguous)
        mark = "," if "," in value else "."
        raise DataError(
            f"{place}, column {quoted(name)}: {quoted(value)} could be read two ways. Say whether "
            f"'{mark}' marks decimals (--decimal '{mark}') or thousands (--thousands '{mark}')."
        )
    return "."
