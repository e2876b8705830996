"""Several tables as one source: the rows of several files concatenated, and the columns of --labels joined."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrow import as_text, scalar, to_arrow
from dimred_cli.core.errors import DataError
from dimred_cli.core.text import counted, named, quoted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.readers.levels import codings_conflict
from dimred_cli.readers.numbers import NumberStyle
from dimred_cli.readers.scan import scan
from dimred_cli.readers.selection import clean_text
from dimred_cli.readers.source import (
    Chunk,
    Column,
    FirstText,
    Kind,
    Metadata,
    RawBatch,
    Request,
    Source,
    TransformedChunk,
)
from dimred_cli.runtime.executor import Executor
from dimred_cli.runtime.process import require_memory

# The one value of each of some columns in all the rows of a file, as its `key=value` folders give them.
Constants = Mapping[str, str | None]
_Arrays = Mapping[str, pa.Array]

# Where files disagree about a column's kind, the earliest of these wins, so that numbers are never hidden as text.
_PRECEDENCE: tuple[Kind, ...] = ("number", "text", "boolean", "date", "nested", "unknown", "empty")
# The peak memory, in float64 values, for each row of --labels.
_VALUES_PER_LABEL_ROW = 30
_MAX_EXAMPLES = 5


@dataclass(frozen=True)
class ConcatenatedSource(Source):
    """The rows of several files, one file after another, with their columns matched by name."""

    files: tuple[Source, ...]
    # The values of the partition columns for each file.
    partitions: tuple[Constants, ...]

    def inner_sources(self) -> Sequence[Source]:
        return self.files

    def chunks(self, request: Request) -> Iterator[Chunk]:
        # Every file is checked before the first is read.
        requests = [_split_request(request, file.metadata, own) for file, own in zip(self.files, self.partitions)]
        for file in self.files:
            require_percentages(file, request.numbers, self.metadata.style.percentages, "another of the files")
            _require_same_codes(file.metadata, request.numbers, self.metadata.style)
        for position, (file, (stored, constants)) in enumerate(zip(self.files, requests)):
            add_constants = partial(_add_constants, position, constants, self.metadata.style.numbered)
            scale = _bytes_per_unit(file.metadata)
            for chunk in file.chunks(stored):
                yield TransformedChunk(chunk, add_constants, chunk.size * scale)


def concatenate(name: str, files: Sequence[Source], partitions: Sequence[Constants]) -> Source:
    """Return the rows of several files as one source, in which each file's partition values are text columns.

    `partitions` has, for each file, the values from its `key=value` folders. Conflicting decimal marks raise DataError.
    """
    each = [file.metadata for file in files]
    metadata = Metadata(
        name=name,
        columns=_union_of_columns(each, partitions),
        notes=tuple(dict.fromkeys(note for own in each for note in own.notes)),
        warnings=tuple(warning for own in each for warning in own.warnings),
        style=_common_style(each),
        annotation_columns=tuple(dropped for own in each for dropped in own.annotation_columns),
        skipped_line_hashes=tuple(dict.fromkeys(digest for own in each for digest in own.skipped_line_hashes)),
        lines_skipped=each[0].lines_skipped,
        array_width=max(own.array_width or 0 for own in each) or None,
        file_count=len(each),
        skips_top_with=each[0].skips_top_with,
    )
    if all(own.file_versions for own in each):
        file_versions = tuple(file_version for own in each for file_version in own.file_versions or ())
        size = sum(file_version.size for file_version in file_versions)
        rows = sum(own.estimated_rows or 0 for own in each)
        metadata = replace(metadata, size=size, estimated_rows=rows, file_versions=file_versions)
    return ConcatenatedSource(metadata, tuple(files), tuple(partitions))


def require_percentages(source: Source, names: Collection[str], expected: Collection[str], elsewhere: str) -> None:
    """Raise DataError unless, among the columns in `names`, exactly the `expected` ones have percent signs.

    45% is read as 0.45, so a column must have the sign in all the data that is used together, or in none of it.
    `elsewhere` describes the other data, for the message.
    """
    differing = set(expected).symmetric_difference(source.metadata.style.percentages).intersection(names)
    for column in source.metadata.columns:
        if column.name not in differing or column.kind not in ("number", "unknown"):
            continue
        if first := _first_value(source, column.name):
            contents = "percentages" if column.name in expected else "no percent signs"
            raise DataError(
                f"{first.place}, column {quoted(column.name)}: {quoted(first.value)} is not a number like those in "
                f"{elsewhere}, where the column has {contents}. Write it the same way in both, or leave it out of the "
                "fit with --exclude."
            )


def _first_value(source: Source, name: str) -> FirstText | None:
    """Return the text and place of a column's first value that is not missing, or None if the column is empty."""
    missing = source.metadata.style.missing
    # If the column proves empty, the analysis goes on to read the source again.
    source.expect_replay()
    for batch in scan(source, Request(texts=(name,)), lambda batch: batch, Executor(1), "Reading"):
        for row, text in enumerate(as_text(batch.texts[name]).to_pylist()):
            if text and text.strip().lower() not in missing:
                return FirstText(text.strip(), batch.place(row))
    return None


def _union_of_columns(each: Sequence[Metadata], partitions: Sequence[Constants]) -> tuple[Column, ...]:
    """Return the columns of all the files, in order of first appearance, followed by the partition columns."""
    columns: dict[str, Column] = {}
    for metadata in each:
        for column in metadata.columns:
            known = columns.setdefault(column.name, column)
            if known != column:
                columns[column.name] = _merge_columns(known, column)
    for partition in partitions:
        for key in partition:
            columns.setdefault(key, Column(key, "text", exclusion_reason="partition"))
    return tuple(columns.values())


def _merge_columns(first: Column, second: Column) -> Column:
    """Return the description whose kind is first in `_PRECEDENCE`, with the type string if the two types differ."""
    winner = min(first, second, key=lambda column: _PRECEDENCE.index(column.kind))
    if first.vector_type and second.vector_type and first.vector_type != second.vector_type:
        winner = replace(winner, vector_type=pa.large_list(pa.float64()))
    return replace(winner, type=first.type if first.type == second.type else pa.string())


def _common_style(each: Sequence[Metadata]) -> NumberStyle:
    """Return the style of the first file whose decimal mark is not a guess, with the units and scales of every file.

    A file whose guessed decimal mark contradicts that style raises DataError.
    """
    styles = [metadata.style for metadata in each]
    style = next((own for own in styles if not own.decimal_is_guessed), styles[0])
    for metadata in each:
        metadata.require_decimal(style.decimal, "another of the files")
    units = {name: unit for own in styles for name, unit in own.units.items()}
    level_codes = {
        name: codes for own in styles for name, codes in own.level_codes.items() if name not in own.maybe_levels
    }
    levels = tuple(dict.fromkeys(scale for own in styles for scale in own.levels))
    return replace(
        style,
        units=units,
        level_codes=level_codes,
        levels=levels,
        recodes=tuple(dict.fromkeys(rule for own in styles for rule in own.recodes)),
        extracted={name: unit for own in styles for name, unit in own.extracted.items()},
        numbered=frozenset(name for own in styles for name in own.numbered),
    )


def _require_same_codes(metadata: Metadata, names: Sequence[str], common: NumberStyle) -> None:
    """Raise DataError if one file codes any of these columns differently from the `common` style of all the files.

    This can happen because each file chooses a column's scale of --levels from the answers in its own first rows.
    """
    numeric = {column.name for column in metadata.columns if column.kind == "number"}
    for name in filter(common.level_codes.__contains__, names):
        codes = metadata.style.level_codes.get(name, {})
        if not codings_conflict(codes, common.level_codes[name]):
            continue
        if codes:
            raise DataError(
                f"{metadata.name}: the words in {quoted(name)} suit another scale of --levels than in the other "
                "files. Join the files into one, or leave the column out with --exclude."
            )
        if name in numeric:
            raise DataError(
                f"{metadata.name}: {quoted(name)} has numbers that are not on the scale of --levels, as they are in "
                "the other files. Correct them, add --na, or leave the column out with --exclude."
            )


def _split_request(request: Request, metadata: Metadata, partition: Constants) -> tuple[Request, Constants]:
    """Return the request for the columns that one file stores, and the constant value of each other column.

    A requested column that the file lacks takes its value from `partition`. Failing that it is null if requested as
    text, and raises DataError if requested as numbers or labels.
    """
    stored = {column.name for column in metadata.columns}
    absent = [name for name in (*request.numbers, *request.labels) if name not in stored and name not in partition]
    if absent:
        raise DataError(
            f"{metadata.name} lacks {named(absent)}, which other files have. "
            "Give every file the same columns, or use --exclude."
        )
    own = request.restrict(stored)
    if not own.names:
        # Some column must be read, to tell how many rows there are.
        own = own.with_texts([metadata.columns[0].name])
    return own, {name: partition.get(name) for name in request.names if name not in stored}


def _bytes_per_unit(metadata: Metadata) -> float:
    """Return the factor that converts a file's chunk sizes to bytes, since some formats measure them in rows."""
    if not metadata.file_versions or not metadata.size:
        return 1
    return sum(file_version.size for file_version in metadata.file_versions) / metadata.size


def _add_constants(file: int, constants: Constants, numbered: frozenset[str], raw: RawBatch) -> RawBatch:
    """Return the batch with its file's position, and with a column for each value that is the same throughout the file.

    A column has numbered answers in every file if it is among `numbered`, since a short file may not show that.
    """
    table = raw.table
    for name, value in constants.items():
        table = table.append_column(name, pa.repeat(scalar(value), len(table)))
    style = raw.style if raw.style.numbered == numbered else replace(raw.style, numbered=numbered)
    return replace(raw, table=table, style=style, file=file)


@dataclass(frozen=True)
class JoinedSource(Source):
    """The data with the columns of a table of labels, left-joined on each table's first column."""

    data: Source
    labels: Source
    # The row of the labels for each identifier.
    rows: Mapping[str, int]

    def inner_sources(self) -> Sequence[Source]:
        return [self.data]

    def chunks(self, request: Request) -> Iterator[Chunk]:
        key = self.data.metadata.columns[0].name
        added = {column.name for column in self.labels.metadata.columns[1:]}
        own = request.restrict(set(request.names) - added).with_texts([key])
        join = partial(_join_batch, key, self.rows, *_read_whole(self.labels, request.restrict(added)))
        return (TransformedChunk(chunk, join, chunk.size) for chunk in self.data.chunks(own))


def join_labels(data: Source, labels: Source, executor: Executor) -> Source:
    """Return the data with the columns of --labels added. Both tables are read once here, to match identifiers.

    The join is a left join on each table's first column. Raise DataError if `labels` has no other column, repeats an
    identifier or a column name of the data, or has no identifier in common with the data.
    """
    labels_name = labels.metadata.name
    added = [replace(column, exclusion_reason="from --labels") for column in labels.metadata.columns[1:]]
    if not added:
        raise DataError(f"{labels_name} has only one column. --labels needs identifiers, then the columns to add.")
    if shared := {column.name for column in added} & {column.name for column in data.metadata.columns}:
        raise DataError(
            f"{labels_name} and {data.metadata.name} both have {named(sorted(shared))}. Rename it in one of them."
        )
    # Every later pass reads both tables again, so these two calls are never released.
    data.expect_replay()
    labels.expect_replay()
    label_rows = labels.metadata.estimated_rows or 0
    require_memory(_VALUES_PER_LABEL_ROW * label_rows, "--labels", "Put its columns in the data file.")

    local = Executor(executor.threads, executor.progress)
    keys = [key for batch in _scan_keys(labels, local) for key in batch]
    if repeated := [key for key, count in Counter(keys).items() if key and count > 1]:
        raise DataError(f"{labels_name} lists {named(repeated)} more than once. Keep one row for each identifier.")
    rows = {key: row for row, key in enumerate(keys) if key}

    identifier, *others = data.metadata.columns
    metadata = replace(
        data.metadata,
        columns=(replace(identifier, exclusion_reason="identifier"), *others, *added),
        notes=(*data.metadata.notes, f"{named((column.name for column in added), 3)} joined from {labels_name}"),
        warnings=(*data.metadata.warnings, *labels.metadata.warnings, *_check_keys(data, rows, labels_name, local)),
    )
    return JoinedSource(metadata, data, labels, rows)


def _to_keys(identifiers: pa.Array) -> list[str]:
    """Return identifiers as join keys: cleaned, and without the ".0" that a column of floats adds."""
    texts = (clean_text(text or "") for text in as_text(identifiers).to_pylist())
    return [re.sub(r"^([0-9]+)\.0$", r"\1", text) for text in texts]


def _scan_keys(source: Source, executor: Executor) -> Iterator[list[str]]:
    """Yield the join keys in a source's first column, one batch at a time."""
    first = source.metadata.columns[0].name
    return scan(source, Request(texts=(first,)), lambda batch: _to_keys(batch.texts[first]), executor, "Matching")


def _check_keys(data: Source, listed: Collection[str], labels: str, executor: Executor) -> Iterator[AnalysisWarning]:
    """Yield a warning for each way in which the data's identifiers differ from those `listed` in the file `labels`.

    If the two tables have no identifier in common, raise DataError.
    """
    matched: Counter[str] = Counter()
    unmatched_rows = 0
    unmatched: list[str] = []
    for keys in _scan_keys(data, executor):
        matched.update(key for key in keys if key in listed)
        absent = [key for key in keys if key not in listed]
        unmatched_rows += len(absent)
        unmatched = list(dict.fromkeys(unmatched + absent[: _MAX_EXAMPLES - len(unmatched)]))

    name = data.metadata.name
    examples = named(unmatched)
    if not matched:
        raise DataError(
            f"No identifier in the first column of {name} ({examples}) is in the first column of {labels} "
            f"({named(listed, 3)}). Make them agree, or check whether --transpose is needed."
        )
    if unmatched_rows:
        message = f"{labels} has no entry for {counted(unmatched_rows, 'row')} of data, such as {examples}."
        yield AnalysisWarning("unmatched-labels", message)
    if unused := [key for key in listed if key not in matched]:
        yield AnalysisWarning("unmatched-labels", f"{labels} lists {named(unused)}, which the data lacks.")
    if repeated := [key for key, count in matched.items() if count > 1]:
        message = f"{name} has more than one row for {named(repeated)}; each got the same labels."
        yield AnalysisWarning("duplicate-identifiers", message)


def _read_whole(source: Source, request: Request) -> tuple[_Arrays, _Arrays]:
    """Return all the rows of the requested columns, in the forms for `RawBatch.table` and for `RawBatch.labels`."""
    if not request.names:
        return {}, {}
    batches = list(scan(source, request, lambda batch: batch, Executor(1), "Reading"))
    matrix = np.vstack([batch.values for batch in batches])
    numbers = {name: to_arrow(matrix[:, at]) for at, name in enumerate(request.numbers)}
    texts = {name: pa.concat_arrays([batch.texts[name] for batch in batches]) for name in request.texts}
    labels = {name: pa.concat_arrays([batch.labels[name] for batch in batches]) for name in request.labels}
    return labels | numbers | texts, labels


def _join_batch(key: str, rows: Mapping[str, int], columns: _Arrays, labels: _Arrays, raw: RawBatch) -> RawBatch:
    """Return the batch with `columns` and `labels` added from the row that its `key` column identifies, or null."""
    identifiers = _to_keys(raw.table[key].combine_chunks())
    found = np.array([rows.get(identifier, -1) for identifier in identifiers], dtype=np.int64)
    positions = to_arrow(found, found >= 0)
    table = raw.table
    for name, column in columns.items():
        table = table.append_column(name, column.take(positions))
    added = {name: column.take(positions) for name, column in labels.items()}
    return replace(raw, table=table, labels={**raw.labels, **added})
