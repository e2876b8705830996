"""--where: only the rows that pass. The others are dropped before their cells are converted or checked."""

import operator
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import (
    as_text,
    factorized,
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
from dimred_cli.readers.levels import changes_numbers
from dimred_cli.readers.numbers import NUMBER_LIKE, PLAIN
from dimred_cli.readers.selection import Selector
from dimred_cli.readers.source import Amended, Chunk, Column, FilterCounts, Place, RawBatch, Request, Source

# PART: --where: one test of a column, as it is written and as it is applied. Nothing in it is ever run as code.


_ORDERS: dict[str, Callable[[Array, float | str], Array]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_SIGN = re.compile("!=|<=|>=|==|[=<>]")
_DATE = r"[0-9]{4}-[0-9]{2}(?:-[0-9]{2}(?:[ T][0-9:.]+)?)?"
# Above this a float cannot tell whole numbers apart, so long identifiers are compared as text.
_LARGEST_EXACT = 2**53


@dataclass(frozen=True)
class Among:
    """A test of --where with = or !=. A cell matches a value as text or, if both are numbers, as a number."""

    column: str
    # All that follows the sign, which may be one value with a comma in it, as "Seoul, Korea" is.
    written: str
    negated: bool

    @property
    def values(self) -> list[str]:
        return [value for value in map(_tidy, self.written.split(",")) if value]

    def matches(self, raw: RawBatch) -> tuple[Array, set[str]]:
        """Return whether each cell matches a value, and the values that some cell matches."""
        cells = raw.table[self.column].combine_chunks()
        parsed = {value: _as_number(value) for value in self.values}
        numbers = {value: own for value, own in parsed.items() if own is not None and abs(own) < _LARGEST_EXACT}
        texts = {value: value for value in parsed if value not in numbers}
        if texts:
            texts[self.written] = self.written
        if pa.types.is_string(cells.type):
            # A file with types would match its booleans to these two numbers.
            texts |= {value: str(bool(number)) for value, number in numbers.items() if number in (0, 1)}

        matches = np.zeros(len(cells), dtype=bool)
        met: set[str] = set()
        if texts:
            distinct, codes = factorized(as_text(cells))
            found = _in_one_spelling(distinct)
            wanted = _in_one_spelling(strings(list(texts.values())))
            matches |= to_mask(pc.is_in(found, wanted))[codes]
            met.update(compress(texts, to_mask(pc.is_in(wanted, found))))
        if numbers:
            found = _numbers_among_text(raw, self.column)
            wanted = _as_stored(list(numbers.values()), cells.type)
            matches |= np.isin(found, wanted)
            met.update(compress(numbers, np.isin(wanted, found)))
        return matches, set(self.values) if self.written in met else met


def _in_one_spelling(text: pa.Array) -> pa.Array:
    """Return the text without the differences between formats: True and TRUE, or a day and its midnight."""
    text = pc.utf8_normalize(pc.utf8_trim_whitespace(text), "NFC")
    text = pc.replace_substring_regex(text, r"^([0-9]{4}-[0-9]{2}-[0-9]{2})[ T]([0-9:]+)(?:\.0+)?$", r"\1 \2")
    text = pc.replace_substring_regex(text, r"^([0-9]{4}-[0-9]{2}-[0-9]{2}) 00:00(?::00)?$", r"\1")
    return pc.if_else(to_arrow(matching(text, "(?i:true|false)")), pc.utf8_lower(text), text)


@dataclass(frozen=True)
class NumberBound:
    column: str
    sign: str
    bound: float

    def passes(self, raw: RawBatch) -> Array:
        (bound,) = _as_stored([self.bound], raw.table[self.column].type)
        return _ORDERS[self.sign](numbers_of(raw, (self.column,))[:, 0], bound)


@dataclass(frozen=True)
class DateBound:
    """Dates are compared as far as the bound is written, so that <=2024-03 includes all of March."""

    column: str
    sign: str
    bound: str

    def passes(self, raw: RawBatch) -> Array:
        text = pc.utf8_trim_whitespace(as_text(raw.table[self.column].combine_chunks()))
        is_gap = to_mask(pc.is_in(pc.utf8_lower(pc.coalesce(text, scalar(""))), strings(sorted(raw.style.missing))))
        faulty = ~is_gap & ~matching(text, f"{_DATE}.*")
        if faulty.any():
            row = int(faulty.argmax())
            raise DataError(
                f"{raw.place(row, self.column)}, column {quoted(self.column)}: {quoted(text[row].as_py())} is not a "
                "date such as 2024-03-31, so --where cannot order it. Write the dates that way, or list them after =."
            )
        # A bare date is its midnight, which a format with types would have written out.
        moments = pc.replace_substring_regex(text, r"^([0-9]{4}-[0-9]{2}-[0-9]{2})$", r"\1 00:00")
        moments = pc.replace_substring_regex(moments, r"^([0-9-]{10}[ T][0-9]{2}:[0-9]{2})$", r"\1:00")
        starts = pc.replace_substring(pc.utf8_slice_codeunits(moments, 0, len(self.bound)), "T", " ")
        distinct, codes = factorized(pc.coalesce(starts, scalar("")))
        return _ORDERS[self.sign](np.array(distinct.to_pylist(), dtype=str), self.bound)[codes] & ~is_gap


Condition = Among | NumberBound | DateBound


def parse_condition(test: str, columns: Sequence[Column]) -> Condition:
    """A name may itself hold a sign, so each sign is tried in turn."""
    signs = list(_SIGN.finditer(test))
    if not signs:
        raise UsageError(
            f"--where takes COLUMN=a,b, or a test with != < <= > >=, not {quoted(test)}. "
            "Put it in quotes, since the shell acts on < and >."
        )
    known = {column.name.casefold() for column in columns}
    sign = next((sign for sign in signs if _tidy(test[: sign.start()]).casefold() in known), signs[0])
    name = Selector([column.name for column in columns]).one(test[: sign.start()], "--where")
    value = _tidy(test[sign.end() :])
    if not value:
        raise UsageError(f"--where {quoted(test)} has no value after {sign[0]}. To leave out gaps, use --missing drop.")
    if sign[0] in _ORDERS:
        return _bound(name, sign[0], value)
    return Among(name, value, negated=sign[0] == "!=")


def _bound(column: str, sign: str, value: str) -> Condition:
    if re.fullmatch(_DATE, value):
        return DateBound(column, sign, value.replace("T", " "))
    number = _as_number(value)
    if number is None:
        raise UsageError(
            f"--where: {sign} compares with a number such as 1500.5 or a date such as 2024-03-31, not {quoted(value)}."
        )
    return NumberBound(column, sign, number)


def _tidy(text: str) -> str:
    return normalize("NFC", text.strip())


def _as_number(text: str) -> float | None:
    digits = text.removesuffix("%")
    if not re.fullmatch(PLAIN, digits):
        return None
    return float(digits) / 100 if text.endswith("%") else float(digits)


def _as_stored(numbers: Sequence[float], kind: pa.DataType) -> Array:
    """A column of single precision holds 0.1 only roughly, so the test's numbers are rounded as its own were."""
    values = np.array(numbers)
    return to_floats(to_arrow(values).cast(kind, safe=False)) if pa.types.is_floating(kind) else values


def _numbers_among_text(raw: RawBatch, column: str) -> Array:
    """The column's values, with NaN for any cell that is a word."""
    try:
        return numbers_of(raw, (column,))[:, 0]
    except DataError:
        text = as_text(raw.table[column].combine_chunks())
        numbers = pc.if_else(to_arrow(matching(text, NUMBER_LIKE)), text, scalar(None))
        return numbers_of(RawBatch(pa.table({column: numbers}), raw.place, raw.style), (column,))[:, 0]


# PART: --where: only the rows that pass. The others are dropped before their cells are converted or checked.


@dataclass(frozen=True)
class FilteredSource(Source):
    inner: Source
    conditions: tuple[Condition, ...]

    def chunks(self, request: Request) -> Iterator[Chunk]:
        keep = partial(_filtered, self.conditions)
        return (Amended(chunk, keep, chunk.size) for chunk in self._inner_chunks(request))

    def kept_rows(self) -> Array:
        kept = []
        first = 0
        for chunk in self._inner_chunks(Request()):
            for raw in chunk.read():
                kept.append(first + _passing(self.conditions, raw)[0])
                first += len(raw.table)
        return np.concatenate(kept)

    def _inner_chunks(self, request: Request) -> Iterator[Chunk]:
        tested = (condition.column for condition in self.conditions)
        return self.inner.chunks(replace(request, texts=tuple(dict.fromkeys((*request.texts, *tested)))))

    def expect_replay(self) -> None:
        self.inner.expect_replay()

    def release_replay(self) -> None:
        self.inner.release_replay()


def keep_where(source: Source, tests: Sequence[str]) -> Source:
    conditions = tuple(parse_condition(test, source.metadata.columns) for test in tests)
    pinned = {condition.column for condition in conditions if _allows_one_value(condition)}
    columns = tuple(_rejudged(column, column.name in pinned) for column in source.metadata.columns)
    metadata = replace(
        source.metadata, columns=columns, estimated_rows=None, rows_are_counted=False, where=tuple(tests)
    )
    listed = ((test.column, value) for test in conditions if isinstance(test, Among) for value in test.values)
    return FilteredSource(replace(metadata, listed_values=tuple(listed)), source, conditions)


def _allows_one_value(condition: Condition) -> bool:
    return isinstance(condition, Among) and not condition.negated and len(condition.values) == 1


def _rejudged(column: Column, is_pinned: bool) -> Column:
    """The first rows may be among those that are dropped, so what they showed of a mixed column does not count."""
    if is_pinned and not column.exclusion_reason:
        return replace(column, exclusion_reason="--where")
    if column.kind == "text" and column.share_of_numbers > 0:
        return replace(column, kind="unknown", first_text=None)
    return column


def _passing(conditions: Sequence[Condition], raw: RawBatch) -> tuple[Array, frozenset[tuple[str, str]]]:
    """Return the positions of the rows that pass --where, and the (column, value) pairs of its tests that occur."""
    passes = np.ones(len(raw.table), dtype=bool)
    matched: set[tuple[str, str]] = set()
    for condition in conditions:
        if isinstance(condition, Among):
            matches, values = condition.matches(_tested_column(raw, condition))
            passes &= matches != condition.negated
            matched.update((condition.column, value) for value in values)

    # A bound sees only the rows that are left, so that another test can remove the rows that it could not read.
    positions = np.flatnonzero(passes)
    for condition in conditions:
        if len(positions) and not isinstance(condition, Among):
            positions = positions[condition.passes(_at(_tested_column(raw, condition), positions))]
    return positions, frozenset(matched)


def _tested_column(raw: RawBatch, condition: Condition) -> RawBatch:
    """Return the column that a test of --where examines, with numeric answers as written and not as coded."""
    name = condition.column
    if not changes_numbers(raw.style.level_codes.get(name, {})):
        return RawBatch(raw.table.select([name]), raw.place, raw.style)
    answers = as_text(raw.table[name].combine_chunks())
    if not isinstance(condition, Among):
        # An answer such as "4 or more" is ordered by its number.
        answers = pc.replace_substring_regex(answers, r"^\s*([0-9]+)[^0-9.,].*$", r"\1")
    return RawBatch(pa.table({name: answers}), raw.place, replace(raw.style, level_codes={}))


def _filtered(conditions: Sequence[Condition], raw: RawBatch) -> RawBatch:
    positions, matched = _passing(conditions, raw)
    return replace(_at(raw, positions), filtered=FilterCounts(len(raw.table) - len(positions), matched))


def _at(raw: RawBatch, positions: Array) -> RawBatch:
    if len(positions) == len(raw.table):
        return raw
    taken = to_arrow(positions)
    return replace(
        raw,
        table=without_views(raw.table).take(taken),
        place=partial(_original_place, raw.place, positions),
        labels={name: labels.take(taken) for name, labels in raw.labels.items()},
        numbers=raw.numbers.at(positions) if raw.numbers else None,
    )


def _original_place(place: Place, positions: Array, row: int, column: str | None) -> str:
    return place(int(positions[row]), column)
