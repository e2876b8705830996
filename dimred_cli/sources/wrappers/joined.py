"""--labels: more columns from a second table, joined on each table's first column."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from unicodedata import normalize

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrow import as_text, to_arrow
from dimred_cli.core.errors import DataError
from dimred_cli.core.frozen import frozen
from dimred_cli.core.notices import Notice
from dimred_cli.core.words import counted, named
from dimred_cli.engine.ordered import Engine
from dimred_cli.sources.base import Column, Outline, Piece, Raw, Request, Source
from dimred_cli.sources.holding import require_room_for_labels
from dimred_cli.sources.scanning import scan
from dimred_cli.sources.wrappers.amended import Amended

_MOST_EXAMPLES = 5


@frozen
class _Lookup:
    """The requested columns of the labels, held whole, and as `Raw.table` and `Raw.labels` will have them."""

    columns: Mapping[str, pa.Array]
    labels: Mapping[str, pa.Array]


@frozen
class _Matches:
    """How the data's identifiers compare with those of the labels."""

    # The rows of data that have each listed identifier.
    matched: Counter[str]
    unmatched_rows: int
    unmatched_examples: list[str]


@frozen
class JoinedSource(Source):
    data: Source
    labels: Source
    # The row of the labels for each identifier.
    rows: Mapping[str, int]

    def pieces(self, request: Request) -> Iterator[Piece]:
        key = self.data.outline.columns[0].name
        added = {column.name for column in self.labels.outline.columns[1:]}
        own = request.within(set(request.names) - added)
        if key not in own.texts:
            own = replace(own, texts=(*own.texts, key))
        lookup = _read_lookup(self.labels, request.within(added))
        join = partial(_joined, key, self.rows, lookup)
        return (Amended(piece, join, piece.size) for piece in self.data.pieces(own))

    def expect_replay(self) -> None:
        self.data.expect_replay()

    def release_replay(self) -> None:
        self.data.release_replay()


def join_labels(data: Source, labels: Source, engine: Engine) -> Source:
    """Return the data with the labels' columns. Both are read once here, to match their identifiers."""
    added = _added_columns(data.outline, labels.outline)
    # Every later pass is a replay of this reading, so these two are never released.
    data.expect_replay()
    labels.expect_replay()
    require_room_for_labels(labels.outline.estimated_rows or 0)
    local = Engine(engine.threads, engine.progress)
    rows = _rows_by_identifier(labels, local)
    matches = _match(data, rows, local)
    mismatches = _mismatches(matches, rows, data.outline.name, labels.outline.name)

    identifier, *others = data.outline.columns
    note = f"{named((column.name for column in added), 3)} joined from {labels.outline.name}"
    outline = replace(
        data.outline,
        columns=(replace(identifier, aside="identifier"), *others, *added),
        notes=(*data.outline.notes, note),
        notices=(*data.outline.notices, *labels.outline.notices, *mismatches),
    )
    return JoinedSource(outline, data, labels, rows)


def _added_columns(data: Outline, labels: Outline) -> list[Column]:
    added = [replace(column, aside="from --labels") for column in labels.columns[1:]]
    if not added:
        raise DataError(f"{labels.name} has only one column. --labels needs identifiers, then the columns to add.")
    shared = {column.name for column in added} & {column.name for column in data.columns}
    if shared:
        raise DataError(f"{labels.name} and {data.name} both have {named(sorted(shared))}. Rename it in one of them.")
    return added


def _keys(identifiers: pa.Array) -> list[str]:
    """Return the identifiers made alike despite padding, Unicode form and the ".0" that a float column adds."""
    texts = (normalize("NFC", (text or "").strip()) for text in as_text(identifiers).to_pylist())
    return [re.sub(r"^([0-9]+)\.0$", r"\1", text) for text in texts]


def _keys_by_block(source: Source, engine: Engine) -> Iterator[list[str]]:
    first = source.outline.columns[0].name
    return scan(source, Request(texts=(first,)), lambda block: _keys(block.texts[first]), engine, "Matching")


def _rows_by_identifier(labels: Source, engine: Engine) -> dict[str, int]:
    listed = [key for keys in _keys_by_block(labels, engine) for key in keys]
    repeated = [key for key, count in Counter(listed).items() if key and count > 1]
    if repeated:
        raise DataError(
            f"{labels.outline.name} lists {named(repeated)} more than once. Keep one row for each identifier."
        )
    return {key: row for row, key in enumerate(listed) if key}


def _match(data: Source, rows: Mapping[str, int], engine: Engine) -> _Matches:
    matched: Counter[str] = Counter()
    unmatched_rows = 0
    examples: list[str] = []
    for keys in _keys_by_block(data, engine):
        matched.update(key for key in keys if key in rows)
        absent = [key for key in keys if key not in rows]
        unmatched_rows += len(absent)
        room = _MOST_EXAMPLES - len(examples)
        examples = list(dict.fromkeys(examples + absent[:room]))
    return _Matches(matched, unmatched_rows, examples)


def _mismatches(matches: _Matches, rows: Mapping[str, int], data: str, labels: str) -> list[Notice]:
    """Return a notice for each way in which the two tables disagree. Having nothing in common is an error."""
    examples = named(matches.unmatched_examples)
    if not matches.matched:
        raise DataError(
            f"No identifier in the first column of {data} ({examples}) is in the first column of {labels} "
            f"({named(rows, 3)}). Make them agree, or check whether --transpose is needed."
        )
    unused = [key for key in rows if key not in matches.matched]
    repeated = [key for key, count in matches.matched.items() if count > 1]
    notices = []
    if matches.unmatched_rows:
        message = f"{labels} has no entry for {counted(matches.unmatched_rows, 'row')} of data, such as {examples}."
        notices.append(Notice("unmatched-labels", message))
    if unused:
        notices.append(Notice("unmatched-labels", f"{labels} lists {named(unused)}, which the data lacks."))
    if repeated:
        message = f"{data} has more than one row for {named(repeated)}; each got the same labels."
        notices.append(Notice("duplicate-identifiers", message))
    return notices


def _read_lookup(source: Source, request: Request) -> _Lookup:
    if not request.names:
        return _Lookup({}, {})
    blocks = list(scan(source, request, lambda block: block, Engine(1), "Reading"))
    matrix = np.vstack([block.values for block in blocks])
    numbers = {name: to_arrow(matrix[:, at]) for at, name in enumerate(request.numbers)}
    texts = {name: pa.concat_arrays([block.texts[name] for block in blocks]) for name in request.texts}
    labels = {name: pa.concat_arrays([block.labels[name] for block in blocks]) for name in request.labels}
    return _Lookup(labels | numbers | texts, labels)


def _joined(key: str, rows: Mapping[str, int], lookup: _Lookup, raw: Raw) -> Raw:
    """Return the rows with the labels' columns, which are null where an identifier is not listed."""
    identifiers = _keys(raw.table[key].combine_chunks())
    found = np.array([rows.get(identifier, -1) for identifier in identifiers], dtype=np.int64)
    positions = to_arrow(found, found >= 0)
    table = raw.table
    for name, column in lookup.columns.items():
        table = table.append_column(name, column.take(positions))
    labels = {name: column.take(positions) for name, column in lookup.labels.items()}
    return replace(raw, table=table, labels={**raw.labels, **labels})
