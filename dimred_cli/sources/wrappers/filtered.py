"""--where: only the rows that pass. The others are dropped before their cells are converted or checked."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import to_arrow, without_views
from dimred_cli.core.frozen import frozen
from dimred_cli.sources.base import Column, Piece, Place, Raw, Request, Source
from dimred_cli.sources.cells.conditions import Among, Condition, parse_condition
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
                kept.append(first + _passing(self.conditions, raw))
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
    return FilteredSource(outline, source, conditions)


def _allows_one_value(condition: Condition) -> bool:
    return isinstance(condition, Among) and not condition.negated and len(condition.numbers + condition.texts) == 1


def _rejudged(column: Column, is_pinned: bool) -> Column:
    """The first rows may be among those that are dropped, so what they showed of a mixed column does not count."""
    if is_pinned and not column.aside:
        return replace(column, aside="--where")
    if column.kind == "text" and column.share_of_numbers > 0:
        return replace(column, kind="unknown", first_text=None)
    return column


def _passing(conditions: Sequence[Condition], raw: Raw) -> Array:
    """The positions of the rows that pass every test."""
    positions = np.arange(len(raw.table))
    # Each test sees only the rows that are left, so that one can remove the rows that another could not read.
    for condition in sorted(conditions, key=lambda condition: not isinstance(condition, Among)):
        if len(positions):
            column = Raw(raw.table.select([condition.column]), raw.place, raw.style)
            positions = positions[condition.passes(_at(column, positions))]
    return positions


def _filtered(conditions: Sequence[Condition], raw: Raw) -> Raw:
    return _at(raw, _passing(conditions, raw))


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
        filtered_out=raw.filtered_out + len(raw.table) - len(positions),
    )


def _original_place(place: Place, positions: Array, row: int, column: str | None) -> str:
    return place(int(positions[row]), column)
