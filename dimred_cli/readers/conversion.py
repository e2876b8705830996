"""Conversion of text columns to a matrix of numbers, in any notation that `NumberStyle` describes.

This module loads `pyarrow.compute`, which is slow to import, so it is imported only where text needs parsing.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import factorize, scalar, strings, to_arrow, to_floats, to_mask
from dimred_cli.readers.bad_cells import MAX_TEXTS, BadCells, Fault
from dimred_cli.readers.levels import AMBIGUOUS, changes_numbers, normalize_answer, numbered_answer_as_text
from dimred_cli.readers.numbers import (
    NUMBER_LIKE,
    SPACES,
    NumberStyle,
    ambiguous_pattern,
    is_number_like,
    plain_pattern,
    separator_pattern,
    unsigned_pattern,
)
from dimred_cli.readers.recoding import EXPONENTS, NUMBER_WITH_UNIT, normalize_unit
from dimred_cli.readers.source import Cell, Place

# Each pattern and replacement rewrites one way of showing a negative number: −5, (5) and 5-.
_NEGATIVES = ((r"[−–]", "-"), (r"^\((.*)\)$", r"-\1"), (r"^(.*[0-9])-$", r"-\1"))
_MAX_VOTING_CELLS = 10_000
_RATIO_OF_UNITS = 30


@dataclass(frozen=True)
class Conversion:
    """The conversion of one batch's text columns to numbers. It records the bad cells and the units that it finds."""

    columns: Mapping[str, pa.Array]
    style: NumberStyle
    place: Place
    bad_cells: list[BadCells] = field(default_factory=list)
    # For each column of --extract-numbers that has a unit here: the unit, and the cells that have it.
    units: dict[str, tuple[str, BadCells]] = field(default_factory=dict)

    # For each such column whose unit is a word, which cells have it.
    _have_unit: dict[str, Array] = field(default_factory=dict, init=False)

    def matrix(self) -> Array:
        """Return the columns as a matrix, with NaN for missing values and for the cells that go into `bad_cells`.

        The columns are converted as one long array, since each call to Arrow has a fixed cost.
        """
        style = self.style
        text = missing_to_null(pa.concat_arrays([self._without_words(name) for name in self.columns]), style)
        units = [style.units.get(name) for name in self.columns]
        for unit in dict.fromkeys(filter(None, units)):
            text = self._remove_sign(text, unit, self._for_each_cell([own == unit for own in units]))
        values = _parse_plain(text) if style.point_is_decimal else None
        if values is None:
            values = self._parse_formatted(text)
        matrix = values.reshape(len(units), -1).T / np.array([100 if unit == "%" else 1 for unit in units])
        for name, column in zip(self.columns, matrix.T):
            has_unit = self._have_unit.get(name)
            if has_unit is not None and _differ_in_size(column[has_unit], column[~has_unit]):
                self.bad_cells.append(self._cells(name, has_unit, "size"))
        return matrix

    def _for_each_cell(self, by_column: list[bool]) -> Array:
        """Return one value per cell, by repeating each column's value for all of that column's cells."""
        return np.repeat(by_column, len(next(iter(self.columns.values()))))

    def _cells(self, name: str, marks: Array, fault: Fault) -> BadCells:
        """Return the marked cells of one column as having this fault."""
        texts = self.columns[name].filter(to_arrow(marks)).unique()[:MAX_TEXTS].to_pylist()
        return BadCells.of(fault, Cell(self.place, int(marks.argmax()), name), int(marks.sum()), texts)

    def _reject(self, text: pa.Array, marks: Array, fault: Fault, name: str | None = None) -> pa.Array:
        """Record the marked cells as bad, and return `text`, of column `name` or else of all, with null for them."""
        if not marks.any():
            return text
        names = list(self.columns) if name is None else [name]
        by_column = marks.reshape(len(names), -1)
        self.bad_cells.extend(
            self._cells(names[at], by_column[at], fault) for at in np.flatnonzero(by_column.any(axis=1))
        )
        return pc.if_else(to_arrow(marks), scalar(None), text)

    def _without_words(self, name: str) -> pa.Array:
        """Return one column's text with a number in place of each answer, and of each number that has a unit."""
        if name in self.style.level_codes:
            return self._encode_answers(name)
        if name in self.style.numbered:
            distinct, rows = factorize(self.columns[name])
            missing = self.style.missing
            words = [(word or "").strip() for word in distinct.to_pylist()]
            texts = [None if word.lower() in missing else numbered_answer_as_text(word) for word in words]
            return strings(texts).take(to_arrow(rows))
        return self._extract_numbers(name) if name in self.style.extracted else self.columns[name]

    def _encode_answers(self, name: str) -> pa.Array:
        """Return a column of answers with each word replaced by its code, as text. An unknown word is a bad cell.

        A column of `style.maybe_levels` that holds only numbers is returned unchanged, unless those numbers could be
        answers that a scale renumbers.
        """
        style = self.style
        text = self.columns[name]
        codes = style.level_codes[name]
        missing = style.missing
        distinct, rows = factorize(text)
        words = [normalize_answer(word or "") for word in distinct.to_pylist()]
        is_missing = np.array([word in missing for word in words])
        if name in style.maybe_levels and all(word in missing or is_number_like(word) for word in words):
            answers = {word for word in words if word not in missing}
            if answers <= codes.keys() and changes_numbers({word: codes[word] for word in answers}):
                return self._reject(text, ~is_missing[rows], "number or answer", name)
            return text
        found = [codes.get(word) if word in style.level_words else None for word in words]
        self._reject(text, np.array([code == AMBIGUOUS for code in found])[rows], "on two scales", name)
        self._reject(text, (np.array([code is None for code in found]) & ~is_missing)[rows], "not on the scale", name)
        return strings([str(code) if code else None for code in found]).take(to_arrow(rows))

    def _extract_numbers(self, name: str) -> pa.Array:
        """Return the numbers in a column's cells, as text. A cell whose unit differs from the first is a bad cell."""
        text = missing_to_null(self.columns[name], self.style)
        parts = pc.extract_regex(pc.replace_substring_regex(text, f"[{SPACES}]", " "), NUMBER_WITH_UNIT)
        sign, prefix, number, multiplier, suffix = parts.flatten()
        exponent = strings(list(EXPONENTS.values())).take(pc.index_in(multiplier, strings(list(EXPONENTS))))
        numbers = pc.coalesce(pc.binary_join_element_wise(sign, number, exponent, scalar("")), text)

        distinct, rows = factorize(pc.binary_join_element_wise(prefix, suffix, scalar("\0")))
        units = np.array([normalize_unit(*(both or "\0").split("\0", 1)) for both in distinct.to_pylist()])
        unit = self.style.extracted[name] or next(filter(None, units.tolist()), "")
        if unit and unit in units:
            self.units[name] = (unit, self._cells(name, (units == unit)[rows], "unit"))
            if any(map(str.isalpha, unit)):
                self._have_unit[name] = (units == unit)[rows]
        return self._reject(numbers, ((units != unit) & (units != ""))[rows], "unit", name)

    def _remove_sign(self, text: pa.Array, unit: str, in_unit_column: Array) -> pa.Array:
        """Return the text without a percent or currency sign. A sign in the wrong column, or a missing %, is bad."""
        found = to_mask(pc.match_substring(text, unit))
        invalid = found & ~in_unit_column
        if unit == "%":
            # A bare 45 among percentages could be 45% or 4,500%.
            invalid |= in_unit_column & ~found & to_mask(text.is_valid())
        text = self._reject(text, invalid, "text")
        return pc.utf8_trim_whitespace(pc.replace_substring_regex(text, f"[{SPACES}]*[{unit}][{SPACES}]*", ""))

    def _parse_formatted(self, text: pa.Array) -> Array:
        """Return the values of cells in any notation, such as 1.234,5 or (5)."""
        style = self.style
        decimal = style.decimal
        if not decimal:
            has_mark = pc.match_substring_regex(text, "[.,].*[0-9]|[0-9][.,]")
            decimal = style.infer_decimal(text.filter(has_mark)[:_MAX_VOTING_CELLS].to_pylist()).decimal
            if not decimal:
                is_number = pc.match_substring_regex(text, f"^(?:{NUMBER_LIKE})$")
                text = self._reject(text, to_mask(has_mark) & to_mask(is_number), "decimal")
                decimal = "."
        # Most cells are often plain, and only the others need the slow steps.
        marks = to_mask(pc.invert(pc.match_substring_regex(text, f"^(?:{plain_pattern(decimal)})$")))
        formatted = text.filter(to_arrow(marks))
        for pattern, replacement in _NEGATIVES:
            formatted = pc.replace_substring_regex(formatted, pattern, replacement)

        def among_all(pattern: str) -> Array:
            matches = np.zeros(len(text), dtype=bool)
            matches[marks] = to_mask(pc.match_substring_regex(formatted, f"^[+-]?(?:{pattern})$"))
            return matches

        unreadable = marks & ~among_all(unsigned_pattern(decimal, style.thousands))
        # If 5,125 is a fraction in the other notation, it would be read as a thousand times too large.
        has_no_separators = [not style.thousands and name not in style.thousands_columns for name in self.columns]
        doubtful = among_all(f"{ambiguous_pattern(decimal)}(?:[eEdD].*)?") & self._for_each_cell(has_no_separators)
        formatted = pc.replace_substring_regex(formatted, separator_pattern(decimal, style.thousands), "")
        text = pc.replace_with_mask(text, to_arrow(marks), pc.replace_substring(pc.utf8_lower(formatted), "d", "e"))
        text = self._reject(self._reject(text, unreadable, "text"), doubtful, "thousands")
        return to_floats(text if decimal == "." else pc.replace_substring(text, decimal, "."))


def _differ_in_size(first: Array, second: Array) -> bool:
    """Return whether two sets of values are so far apart that they cannot be in one unit, as 1.85 m and 172 are."""
    sizes = [np.abs(values[np.abs(values) > 0]) for values in (first, second)]
    if not all(map(len, sizes)):
        return False
    small, large = sorted(sizes, key=np.median)
    return bool(small.max() < large.min() and np.median(large) > _RATIO_OF_UNITS * np.median(small))


def parse_if_unambiguous(text: pa.Array, style: NumberStyle) -> Array | None:
    """Return the cells' values if each is missing or a plain, finite number, and otherwise None.

    The meaning of such a cell does not depend on any other cell, so cells of several columns may be parsed together.
    Unless the decimal mark is known to be a point, only digits alone count as plain.
    """
    values = _parse_finite(text, style)
    return _parse_finite(missing_to_null(text, style), style) if values is None else values


def _parse_finite(text: pa.Array, style: NumberStyle) -> Array | None:
    """Return the cells' values if each is null or a plain, finite number, as for `parse_if_unambiguous`, or None."""
    if style.decimal != "." and not pc.all(pc.ascii_is_decimal(text), min_count=0).as_py():
        return None
    values = _parse_plain(text)
    if values is None or np.isfinite(values).sum() + text.null_count < len(text):
        return None
    return values


def missing_to_null(text: pa.Array, style: NumberStyle) -> pa.Array:
    """Return the cells trimmed, with null in place of every spelling of a missing value."""
    text = pc.utf8_trim_whitespace(text)
    is_missing = pc.is_in(pc.utf8_lower(text), strings(sorted(style.missing)))
    return pc.if_else(is_missing, scalar(None), text)


def _parse_plain(text: pa.Array) -> Array | None:
    """Return the cells' values if Arrow can cast every cell to a float, and otherwise None."""
    try:
        return to_floats(text)
    except pa.ArrowInvalid:
        return None
