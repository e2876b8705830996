"""--where: only the rows that pass. The others are dropped before their cells are converted or checked."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import as_text, to_arrow, without_views
from dimred_cli.core.frozen import frozen
from dimred_cli.sources.base import Column, Filtered, Piece, Place, Raw, Request, Source
from dimred_cli.sources.cells.conditions import Among, Condition, parse_condition
from dimred_cli.sources.cells.levels import changes_numbers
from dimred_cli.sources.wrappers.amended import Amended


@frozen
class FilteredSource(Source):
    inner: Source
    conditions: tuple[Condition, ...]

    def pieces(self, request: Request) -> Iterator[Piece]:
        keep = partial(_filtered, self.conditions)
        return (Amended(piece, keep, piece.size) for piece in self._inner_pieces(request))

    def kept_rows(self) -> Array:
        kept = []
        first = 0
        for piece in self._inner_pieces(Request()):
            for raw in piece.read():
                kept.append(first + _passing(self.conditions, raw)[0])
                first += len(raw.table)
        return np.concatenate(kept)

    def _inner_pieces(self, request: Request) -> Iterator[Piece]:
        tested = (condition.column for condition in self.conditions)
        return self.inner.pieces(replace(request, texts=tuple(dict.fromkeys((*request.texts, *tested)))))

    def expect_replay(self) -> None:
        self.inner.expect_replay()

    def release_replay(self) -> None:
        self.inner.release_replay()


def keep_where(source: Source, tests: Sequence[str]) -> Source:
    conditions = tuple(parse_condition(test, source.outline.columns) for test in tests)
    pinned = {condition.column for condition in conditions if _allows_one_value(condition)}
    columns = tuple(_rejudged(column, column.name in pinned) for column in source.outline.columns)
    outline = replace(source.outline, columns=columns, estimated_rows=None, rows_are_counted=False, where=tuple(tests))
    listed = ((test.column, value) for test in conditions if isinstance(test, Among) for value in test.values)
    return FilteredSource(replace(outline, listed_values=tuple(listed)), source, conditions)


def _allows_one_value(condition: Condition) -> bool:
    return isinstance(condition, Among) and not condition.negated and len(condition.values) == 1


def _rejudged(column: Column, is_pinned: bool) -> Column:
    """The first rows may be among those that are dropped, so what they showed of a mixed column does not count."""
    if is_pinned and not column.aside:
        return replace(column, aside="--where")
    if column.kind == "text" and column.share_of_numbers > 0:
        return replace(column, kind="unknown", first_text=None)
    return column


def _passing(conditions: Sequence[Condition], raw: Raw) -> tuple[Array, frozenset[tuple[str, str]]]:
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


def _tested_column(raw: Raw, condition: Condition) -> Raw:
    """Return the column that a test of --where examines, with numeric answers as written and not as coded."""
    name = condition.column
    if not changes_numbers(raw.style.worded.get(name, {})):
        return Raw(raw.table.select([name]), raw.place, raw.style)
    answers = as_text(raw.table[name].combine_chunks())
    if not isinstance(condition, Among):
        # An answer such as "4 or more" is ordered by its number.
        answers = pc.replace_substring_regex(answers, r"^\s*([0-9]+)[^0-9.,].*$", r"\1")
    return Raw(pa.table({name: answers}), raw.place, replace(raw.style, worded={}))


def _filtered(conditions: Sequence[Condition], raw: Raw) -> Raw:
    positions, matched = _passing(conditions, raw)
    return replace(_at(raw, positions), filtered=Filtered(len(raw.table) - len(positions), matched))


def _at(raw: Raw, positions: Array) -> Raw:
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
