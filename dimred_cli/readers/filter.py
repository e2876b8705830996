"""--where: a source with only the rows that pass some tests.

A test is parsed, and never run as code. The other rows are dropped before their cells are converted or checked.
"""

import operator
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import (
    as_text,
    factorize,
    matching,
    scalar,
    strings,
    to_arrow,
    to_floats,
    to_mask,
    without_views,
)
from dimred_cli.core.errors import DataError, UsageError
from dimred_cli.core.text import quoted
from dimred_cli.readers.batches import numbers_of
from dimred_cli.readers.conversion import missing_to_null
from dimred_cli.readers.levels import changes_numbers
from dimred_cli.readers.numbers import NUMBER_LIKE, PLAIN
from dimred_cli.readers.selection import Selector, clean_text
from dimred_cli.readers.source import Chunk, Column, FilterCounts, Place, RawBatch, Request, Source, TransformedChunk

_COMPARISONS: dict[str, Callable[[Array, float | str], Array]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_OPERATOR = re.compile("!=|<=|>=|==|[=<>]")
_DATE = r"[0-9]{4}-[0-9]{2}(?:-[0-9]{2}(?:[ T][0-9:.]+)?)?"
# Above this a float cannot tell whole numbers apart, so longer identifiers are compared as text.
_MAX_EXACT_INTEGER = 2**53


class _Membership(NamedTuple):
    """A test with = or !=, of whether a column's value is among those listed."""

    column: str
    # All the text after the operator. It may be one value with a comma in it, as "Seoul, Korea" is.
    listed: str
    negated: bool

    @property
    def values(self) -> list[str]:
        """The comma-separated values after the operator."""
        return [value for value in map(clean_text, self.listed.split(",")) if value]


class _Comparison(NamedTuple):
    """A test with <, <=, > or >=, of a column against a number, or against a date that is kept as text."""

    column: str
    operator: str
    bound: float | str


_Condition = _Membership | _Comparison


@dataclass(frozen=True)
class FilteredSource(Source):
    """The rows of another source that satisfy every condition."""

    inner: Source
    conditions: tuple[_Condition, ...]

    def inner_sources(self) -> Sequence[Source]:
        return [self.inner]

    def chunks(self, request: Request) -> Iterator[Chunk]:
        keep = partial(_filter_batch, self.conditions)
        return (TransformedChunk(chunk, keep, chunk.size) for chunk in self._inner_chunks(request))

    def kept_rows(self) -> Array:
        kept = []
        first = 0
        for chunk in self._inner_chunks(Request()):
            for raw in chunk.read():
                kept.append(first + _passing_rows(self.conditions, raw)[0])
                first += len(raw.table)
        return np.concatenate(kept)

    def _inner_chunks(self, request: Request) -> Iterator[Chunk]:
        """Return the unfiltered chunks, with the tested columns as well as the requested ones."""
        return self.inner.chunks(request.with_texts([condition.column for condition in self.conditions]))


def filter_rows(source: Source, tests: Sequence[str]) -> Source:
    """Return the source with only the rows that pass all these tests of --where.

    A malformed test raises UsageError. A column that a test holds to one value is no longer a variable by default.
    """
    conditions = tuple(_parse_condition(test, source.metadata.columns) for test in tests)
    memberships = [condition for condition in conditions if isinstance(condition, _Membership)]
    constant = {test.column for test in memberships if not test.negated and len(test.values) == 1}
    metadata = replace(
        source.metadata,
        columns=tuple(_after_filtering(column, column.name in constant) for column in source.metadata.columns),
        estimated_rows=None,
        rows_are_counted=False,
        where=tuple(tests),
        listed_values=tuple((test.column, value) for test in memberships for value in test.values),
    )
    return FilteredSource(metadata, source, conditions)


def _after_filtering(column: Column, is_constant: bool) -> Column:
    """Return a column's description under --where: excluded if `is_constant`, or of unknown kind if partly numbers."""
    if is_constant and not column.exclusion_reason:
        return replace(column, exclusion_reason="--where")
    if column.kind == "text" and column.share_of_numbers > 0:
        # The text in a mixed column's first rows may be in the rows that are dropped.
        return replace(column, kind="unknown", first_text=None)
    return column


def _parse_condition(test: str, columns: Sequence[Column]) -> _Condition:
    """Return the condition that a test such as age>=18 or city=Lyon,Paris states, or raise UsageError."""
    operators = list(_OPERATOR.finditer(test))
    if not operators:
        raise UsageError(
            f"--where takes COLUMN=a,b, or a test with != < <= > >=, not {quoted(test)}. "
            "Put it in quotes, since the shell acts on < and >."
        )
    # A column's name may itself hold an operator, so each operator is tried.
    known = {column.name.casefold() for column in columns}
    found = next((found for found in operators if clean_text(test[: found.start()]).casefold() in known), operators[0])
    name = Selector([column.name for column in columns]).one(test[: found.start()], "--where")
    sign = found[0]
    value = clean_text(test[found.end() :])
    if not value:
        raise UsageError(
            f"--where {quoted(test)} has no value after {sign}. To leave out missing values, use --missing drop."
        )
    if sign not in _COMPARISONS:
        return _Membership(name, value, negated=sign == "!=")
    bound = value.replace("T", " ") if re.fullmatch(_DATE, value) else _parse_number(value)
    if bound is None:
        raise UsageError(
            f"--where: {sign} compares with a number such as 1500.5 or a date such as 2024-03-31, not {quoted(value)}."
        )
    return _Comparison(name, sign, bound)


def _parse_number(text: str) -> float | None:
    """Return the value of a plain number or a percentage, or None for any other text."""
    digits = text.removesuffix("%")
    if not re.fullmatch(PLAIN, digits):
        return None
    return float(digits) / 100 if text.endswith("%") else float(digits)


def _filter_batch(conditions: Sequence[_Condition], raw: RawBatch) -> RawBatch:
    """Return the rows of a batch that satisfy every condition, with the count of the rows that were dropped."""
    positions, matched = _passing_rows(conditions, raw)
    return replace(_take(raw, positions), filtered=FilterCounts(len(raw.table) - len(positions), matched))


def _passing_rows(conditions: Sequence[_Condition], raw: RawBatch) -> tuple[Array, frozenset[tuple[str, str]]]:
    """Return the positions of the rows that meet every condition, and the listed (column, value) pairs that occur."""
    passes = np.ones(len(raw.table), dtype=bool)
    matched: set[tuple[str, str]] = set()
    for condition in conditions:
        if isinstance(condition, _Membership):
            matches, values = _match_values(condition, _tested_column(raw, condition))
            passes &= matches != condition.negated
            matched.update((condition.column, value) for value in values)

    # A comparison sees only the rows that are left, so that another test can remove the rows that it could not read.
    positions = np.flatnonzero(passes)
    for condition in conditions:
        if len(positions) and isinstance(condition, _Comparison):
            positions = positions[_compare(condition, _take(_tested_column(raw, condition), positions))]
    return positions, frozenset(matched)


def _tested_column(raw: RawBatch, condition: _Condition) -> RawBatch:
    """Return a batch of the one column that a condition tests, with numeric answers as written and not as coded."""
    name = condition.column
    if not changes_numbers(raw.style.level_codes.get(name, {})):
        return RawBatch(raw.table.select([name]), raw.place, raw.style)
    answers = as_text(raw.table[name].combine_chunks())
    if isinstance(condition, _Comparison):
        # An answer such as "4 or more" is compared by its number.
        answers = pc.replace_substring_regex(answers, r"^\s*([0-9]+)[^0-9.,].*$", r"\1")
    return RawBatch(pa.table({name: answers}), raw.place, replace(raw.style, level_codes={}))


def _match_values(test: _Membership, raw: RawBatch) -> tuple[Array, set[str]]:
    """Return whether each row has one of the test's values, and the values that some row has.

    A cell matches a value as text or, if both are numbers, as a number.
    """
    cells = raw.table[test.column].combine_chunks()
    parsed = {value: _parse_number(value) for value in test.values}
    numbers = {value: own for value, own in parsed.items() if own is not None and abs(own) < _MAX_EXACT_INTEGER}
    texts = {value: value for value in parsed if value not in numbers}
    if texts:
        texts[test.listed] = test.listed
    if pa.types.is_string(cells.type):
        # In a typed file the numbers 0 and 1 match booleans, so they match "false" and "true" in text too.
        texts |= {value: str(bool(number)) for value, number in numbers.items() if number in (0, 1)}

    matches = np.zeros(len(cells), dtype=bool)
    seen: set[str] = set()
    if texts:
        distinct, codes = factorize(as_text(cells))
        found = _normalize_spelling(distinct)
        listed = _normalize_spelling(strings(list(texts.values())))
        matches |= to_mask(pc.is_in(found, listed))[codes]
        seen.update(compress(texts, to_mask(pc.is_in(listed, found))))
    if numbers:
        found = _numbers_or_nan(raw, test.column)
        listed = _round_as_stored(list(numbers.values()), cells.type)
        matches |= np.isin(found, listed)
        seen.update(compress(numbers, np.isin(listed, found)))
    return matches, set(test.values) if test.listed in seen else seen


def _compare(test: _Comparison, raw: RawBatch) -> Array:
    """Return whether each row passes the comparison. A row whose value is missing does not.

    Dates are compared only as far as the bound is written, so that <=2024-03 includes all of March. A cell that is not
    of the bound's kind, a number or a date, raises DataError.
    """
    name = test.column
    compare = _COMPARISONS[test.operator]
    if not isinstance(test.bound, str):
        (bound,) = _round_as_stored([test.bound], raw.table[name].type)
        return compare(numbers_of(raw, (name,))[:, 0], bound)

    text = missing_to_null(as_text(raw.table[name].combine_chunks()), raw.style)
    is_present = to_mask(text.is_valid())
    invalid = is_present & ~matching(text, f"{_DATE}.*")
    if invalid.any():
        row = int(invalid.argmax())
        raise DataError(
            f"{raw.place(row)}, column {quoted(name)}: {quoted(text[row].as_py())} is not a "
            "date such as 2024-03-31, so --where cannot order it. Write the dates that way, or list them after =."
        )
    # A bare date means its midnight, which a typed format would have written out.
    times = pc.replace_substring_regex(text, r"^([0-9]{4}-[0-9]{2}-[0-9]{2})$", r"\1 00:00")
    times = pc.replace_substring_regex(times, r"^([0-9-]{10}[ T][0-9]{2}:[0-9]{2})$", r"\1:00")
    prefixes = pc.replace_substring(pc.utf8_slice_codeunits(times, 0, len(test.bound)), "T", " ")
    distinct, codes = factorize(pc.coalesce(prefixes, scalar("")))
    return compare(np.array(distinct.to_pylist(), dtype=str), test.bound)[codes] & is_present


def _normalize_spelling(text: pa.Array) -> pa.Array:
    """Return the strings without the differences between formats, such as True and TRUE, or a day and its midnight."""
    text = pc.utf8_normalize(pc.utf8_trim_whitespace(text), "NFC")
    text = pc.replace_substring_regex(text, r"^([0-9]{4}-[0-9]{2}-[0-9]{2})[ T]([0-9:]+)(?:\.0+)?$", r"\1 \2")
    text = pc.replace_substring_regex(text, r"^([0-9]{4}-[0-9]{2}-[0-9]{2}) 00:00(?::00)?$", r"\1")
    return pc.if_else(to_arrow(matching(text, "(?i:true|false)")), pc.utf8_lower(text), text)


def _round_as_stored(numbers: Sequence[float], stored: pa.DataType) -> Array:
    """Return a test's numbers rounded to a column's precision, since single precision holds 0.1 only roughly."""
    values = np.array(numbers)
    return to_floats(to_arrow(values).cast(stored, safe=False)) if pa.types.is_floating(stored) else values


def _numbers_or_nan(raw: RawBatch, column: str) -> Array:
    """Return a column's values as numbers, with NaN for any cell that is a word."""
    try:
        return numbers_of(raw, (column,))[:, 0]
    except DataError:
        text = as_text(raw.table[column].combine_chunks())
        numbers = pc.if_else(to_arrow(matching(text, NUMBER_LIKE)), text, scalar(None))
        return numbers_of(RawBatch(pa.table({column: numbers}), raw.place, raw.style), (column,))[:, 0]


def _take(raw: RawBatch, positions: Array) -> RawBatch:
    """Return the rows of a batch at these increasing positions. Messages still give each row's place in the file."""
    if len(positions) == len(raw.table):
        return raw
    taken = to_arrow(positions)
    return replace(
        raw,
        table=without_views(raw.table).take(taken),
        place=partial(_original_place, raw.place, positions),
        labels={name: labels.take(taken) for name, labels in raw.labels.items()},
        numbers=raw.numbers.take(positions) if raw.numbers else None,
    )


def _original_place(place: Place, positions: Array, row: int) -> str:
    """Return where a `row` of a filtered batch is, given the `positions` of the kept rows in the unfiltered batch."""
    return place(int(positions[row]))
