"""--labels: more columns from a second table, joined on each table's first column."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from unicodedata import normalize

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrow import as_text, to_arrow
from dimred_cli.core.errors import DataError
from dimred_cli.core.text import counted, named
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.readers.scan import scan
from dimred_cli.readers.source import (
    Amended,
    Chunk,
    Column,
    Metadata,
    RawBatch,
    Request,
    Source,
    require_room_for_labels,
)
from dimred_cli.runtime.executor import Executor

_MAX_EXAMPLES = 5


@dataclass(frozen=True)
class _Lookup:
    """The requested columns of the labels, held whole, and as `RawBatch.table` and `RawBatch.labels` will have them."""

    columns: Mapping[str, pa.Array]
    labels: Mapping[str, pa.Array]


@dataclass(frozen=True)
class _Matches:
    """How the data's identifiers compare with those of the labels."""

    # The rows of data that have each listed identifier.
    matched: Counter[str]
    unmatched_rows: int
    unmatched_examples: list[str]


@dataclass(frozen=True)
class JoinedSource(Source):
    data: Source
    labels: Source
    # The row of the labels for each identifier.
    rows: Mapping[str, int]

    def chunks(self, request: Request) -> Iterator[Chunk]:
        key = self.data.metadata.columns[0].name
        added = {column.name for column in self.labels.metadata.columns[1:]}
        own = request.within(set(request.names) - added)
        if key not in own.texts:
            own = replace(own, texts=(*own.texts, key))
        lookup = _read_lookup(self.labels, request.within(added))
        join = partial(_joined, key, self.rows, lookup)
        return (Amended(chunk, join, chunk.size) for chunk in self.data.chunks(own))

    def expect_replay(self) -> None:
        self.data.expect_replay()

    def release_replay(self) -> None:
        self.data.release_replay()


def join_labels(data: Source, labels: Source, executor: Executor) -> Source:
    """Return the data with the labels' columns. Both are read once here, to match their identifiers."""
    added = _added_columns(data.metadata, labels.metadata)
    # Every later pass is a replay of this reading, so these two are never released.
    data.expect_replay()
    labels.expect_replay()
    require_room_for_labels(labels.metadata.estimated_rows or 0)
    local = Executor(executor.threads, executor.progress)
    rows = _rows_by_identifier(labels, local)
    matches = _match(data, rows, local)
    mismatches = _mismatches(matches, rows, data.metadata.name, labels.metadata.name)

    identifier, *others = data.metadata.columns
    note = f"{named((column.name for column in added), 3)} joined from {labels.metadata.name}"
    metadata = replace(
        data.metadata,
        columns=(replace(identifier, exclusion_reason="identifier"), *others, *added),
        notes=(*data.metadata.notes, note),
        warnings=(*data.metadata.warnings, *labels.metadata.warnings, *mismatches),
    )
    return JoinedSource(metadata, data, labels, rows)


def _added_columns(data: Metadata, labels: Metadata) -> list[Column]:
    added = [replace(column, exclusion_reason="from --labels") for column in labels.columns[1:]]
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


def _keys_by_batch(source: Source, executor: Executor) -> Iterator[list[str]]:
    first = source.metadata.columns[0].name
    return scan(source, Request(texts=(first,)), lambda batch: _keys(batch.texts[first]), executor, "Matching")


def _rows_by_identifier(labels: Source, executor: Executor) -> dict[str, int]:
    listed = [key for keys in _keys_by_batch(labels, executor) for key in keys]
    repeated = [key for key, count in Counter(listed).items() if key and count > 1]
    if repeated:
        raise DataError(
            f"{labels.metadata.name} lists {named(repeated)} more than once. Keep one row for each identifier."
        )
    return {key: row for row, key in enumerate(listed) if key}


def _match(data: Source, rows: Mapping[str, int], executor: Executor) -> _Matches:
    matched: Counter[str] = Counter()
    unmatched_rows = 0
    examples: list[str] = []
    for keys in _keys_by_batch(data, executor):
        matched.update(key for key in keys if key in rows)
        absent = [key for key in keys if key not in rows]
        unmatched_rows += len(absent)
        room = _MAX_EXAMPLES - len(examples)
        examples = list(dict.fromkeys(examples + absent[:room]))
    return _Matches(matched, unmatched_rows, examples)


def _mismatches(matches: _Matches, rows: Mapping[str, int], data: str, labels: str) -> list[AnalysisWarning]:
    """Return a notice for each way in which the two tables disagree. Having nothing in common is an error."""
    examples = named(matches.unmatched_examples)
    if not matches.matched:
        raise DataError(
            f"No identifier in the first column of {data} ({examples}) is in the first column of {labels} "
            f"({named(rows, 3)}). Make them agree, or check whether --transpose is needed."
        )
    unused = [key for key in rows if key not in matches.matched]
    repeated = [key for key, count in matches.matched.items() if count > 1]
    warnings = []
    if matches.unmatched_rows:
        message = f"{labels} has no entry for {counted(matches.unmatched_rows, 'row')} of data, such as {examples}."
        warnings.append(AnalysisWarning("unmatched-labels", message))
    if unused:
        warnings.append(AnalysisWarning("unmatched-labels", f"{labels} lists {named(unused)}, which the data lacks."))
    if repeated:
        message = f"{data} has more than one row for {named(repeated)}; each got the same labels."
        warnings.append(AnalysisWarning("duplicate-identifiers", message))
    return warnings


def _read_lookup(source: Source, request: Request) -> _Lookup:
    if not request.names:
        return _Lookup({}, {})
    batches = list(scan(source, request, lambda batch: batch, Executor(1), "Reading"))
    matrix = np.vstack([batch.values for batch in batches])
    numbers = {name: to_arrow(matrix[:, at]) for at, name in enumerate(request.numbers)}
    texts = {name: pa.concat_arrays([batch.texts[name] for batch in batches]) for name in request.texts}
    labels = {name: pa.concat_arrays([batch.labels[name] for batch in batches]) for name in request.labels}
    return _Lookup(labels | numbers | texts, labels)


def _joined(key: str, rows: Mapping[str, int], lookup: _Lookup, raw: RawBatch) -> RawBatch:
    """Return the rows with the labels' columns, which are null where an identifier is not listed."""
    identifiers = _keys(raw.table[key].combine_chunks())
    found = np.array([rows.get(identifier, -1) for identifier in identifiers], dtype=np.int64)
    positions = to_arrow(found, found >= 0)
    table = raw.table
    for name, column in lookup.columns.items():
        table = table.append_column(name, column.take(positions))
    labels = {name: column.take(positions) for name, column in lookup.labels.items()}
    return replace(raw, table=table, labels={**raw.labels, **labels})
