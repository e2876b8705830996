"""JSON Lines as a source: one object on each line, whose keys are the columns.

The first lines decide the columns and their types. Arrow parses each chunk, and Python's `json` takes any chunk that
Arrow refuses, as it does one with a word among a column's numbers.
"""

import json
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.json as arrow_json

from dimred_cli.core.arrow import as_text, strings
from dimred_cli.core.errors import DataError, NoRows, UsageError
from dimred_cli.core.limits import MAX_LINE_BYTES
from dimred_cli.core.options import Options
from dimred_cli.core.text import named
from dimred_cli.core.warnings import Finding, UnreadableText
from dimred_cli.readers.csv_records import count_lines
from dimred_cli.readers.inference import sample_rows
from dimred_cli.readers.numbers import NumberStyle
from dimred_cli.readers.source import Chunk, RawBatch, Request, Source
from dimred_cli.readers.streams import TextStream, encoding_error, open_text_stream
from dimred_cli.readers.tables import infer_metadata, stored_positions
from dimred_cli.runtime.location import Location

CHUNK_BYTES = 4 << 20
# The columns are the keys in this many lines, and their types follow from the values there.
_HEAD_LINES = 1_000


@dataclass(frozen=True)
class JsonLinesSource(Source):
    """Text with one JSON object on each line."""

    stream: TextStream
    # The objects in the first lines, under their keys as the file spells them.
    head: pa.Table
    # Whether to warn of a key with numbers that the first lines lack. Under --columns it could not be a variable.
    needs_every_key: bool

    def chunks(self, request: Request) -> Iterator[Chunk]:
        keys = {name: self.head.field(at).name for name, at in stored_positions(self.metadata, request).items()}
        chunk = partial(
            _Lines,
            self.metadata.name,
            self.head.schema,
            keys,
            self.metadata.style,
            self.needs_every_key,
            request.tolerant,
        )
        size = min(CHUNK_BYTES, request.max_rows * 20 * self.head.num_columns)
        line = 1
        buffer = b""
        for block in self.stream.parts():
            buffer += block if buffer or line > 1 else block.removeprefix(BOM_UTF8)
            while (stop := buffer.find(b"\n", size) + 1) > 0:
                yield chunk(buffer[:stop], line, stop)
                line += count_lines(buffer[:stop], b"\n")
                buffer = buffer[stop:]
            if len(buffer) > size + MAX_LINE_BYTES:
                raise DataError(f"{self.metadata.name} has a line longer than the limit of {MAX_LINE_BYTES >> 20} MB.")
        yield chunk(buffer, line, len(buffer))

    def first_cells(self, names: Sequence[str], count: int) -> dict[str, list[str | None]]:
        stored = {column.name: own for column, own in zip(self.metadata.columns, self.head.columns)}
        return {name: as_text(stored[name].combine_chunks()[:count]).to_pylist() for name in names if name in stored}

    def expect_replay(self) -> None:
        self.stream.expect_replay()

    def release_replay(self) -> None:
        self.stream.release_replay()


@dataclass(frozen=True)
class _Lines(Chunk):
    """Whole lines of JSON."""

    name: str
    schema: pa.Schema
    # The key of each requested column.
    keys: Mapping[str, str]
    style: NumberStyle
    needs_every_key: bool
    is_tolerant: bool
    text: bytes
    first_line: int
    size: int

    def read(self) -> Iterator[RawBatch]:
        if not self.text.strip():
            return
        fault = None
        try:
            table = arrow_json.read_json(
                pa.py_buffer(self.text),
                arrow_json.ReadOptions(use_threads=False, block_size=len(self.text) + 1),
                arrow_json.ParseOptions(explicit_schema=self.schema),
            )
            table.validate(full=True)
        except pa.ArrowException:
            objects, fault = _parse_lines(self.text, self.name, self.first_line)
            if fault and not (self.is_tolerant and objects):
                raise UnreadableText(fault) from None
            table = _to_table(objects, self.schema.names)
        others = list(table.schema)[len(self.schema) :]
        late = [key.name for key in others if pa.types.is_integer(key.type) or pa.types.is_floating(key.type)]
        message = (
            f"{self.name} has numbers under {named(late)}, which its first {_HEAD_LINES:,} lines lack, so those were "
            "not read. If they are variables, add each key to the first line with null."
        )
        warnings = (Finding("late-key", message, tuple(late)),) if late and self.needs_every_key else ()
        requested = table.select(list(self.keys.values())).rename_columns(list(self.keys))
        yield RawBatch(
            requested,
            partial(_place, self.name, self.text, self.first_line),
            self.style,
            warnings=warnings,
            bad_line=partial(replace, fault) if fault else None,
        )


def _place(name: str, text: bytes, first_line: int, row: int) -> str:
    """Return where a row of the text is, such as "data.jsonl, line 8". Blank lines are not rows."""
    lines = (line for line, own in enumerate(text.split(b"\n"), first_line) if own.strip())
    return f"{name}, line {next(islice(lines, row, None), first_line)}"


def open_json_lines(location: Location, options: Options) -> Source:
    """Return the JSON Lines in a file or a pipe as a source. Raise UsageError for a flag that skips lines."""
    if options.header_rows or options.skip_rows or options.skip_after_header or options.skip_footer:
        raise UsageError(
            f"{location.input_name} is JSON Lines, in which every line is a row. Choose them with --where."
        )
    stream = open_text_stream(location, options.encoding)
    text, is_complete = stream.head(_HEAD_LINES)
    text = (text if is_complete else text.rpartition(b"\n")[0]).removeprefix(BOM_UTF8)
    objects, fault = _parse_lines(text, stream.name, 1, _HEAD_LINES + 1)
    if fault and not objects:
        raise UnreadableText(fault)
    head = _to_table(objects[:_HEAD_LINES])
    if not head.num_columns:
        raise NoRows(f"{stream.name} has no rows.")
    # If the file goes on, the count must exceed the sample's, or a column that is empty there would be called empty.
    rows = len(objects) if is_complete else max(len(objects), sample_rows(1)) + 1
    place = partial(_place, stream.name, text, 1)
    metadata = infer_metadata(
        stream.name, head.schema, rows, lambda columns, count: head.select(columns).slice(0, count), options, place
    )
    # A later line may hold another type, so columns pass through as text, as they do from CSV.
    columns = tuple(replace(column, type=pa.string()) for column in metadata.columns)
    metadata = replace(
        metadata, columns=columns, size=None, estimated_rows=None, rows_are_counted=False, skips_top_with=None
    )
    return JsonLinesSource(metadata, stream, head, needs_every_key=not options.columns and options.command != "apply")


def _parse_lines(
    text: bytes, name: str, first_line: int, limit: int | None = None
) -> tuple[list[dict[str, Any]], Finding | None]:
    """Return the objects on up to `limit` lines, stopping at any line that is not one, and that line's finding."""
    objects: list[dict[str, Any]] = []
    lines = ((line, own) for line, own in enumerate(text.split(b"\n"), first_line) if own.strip())
    for line, own in islice(lines, limit):
        try:
            parsed = json.loads(own.decode())
        except UnicodeDecodeError:
            return objects, encoding_error(f"{name}, line {line}", None, own).finding
        except (ValueError, RecursionError):
            parsed = None
        if not isinstance(parsed, dict):
            message = (
                f'{name}, line {line} is not one JSON object, such as {{"x": 1, "y": 2}}. Correct the line, or check '
                "that the file is complete."
            )
            return objects, Finding("bad-line", message, stops=True)
        objects.append(parsed)
    return objects, None


def _to_table(objects: Sequence[Mapping[str, Any]], first_keys: Sequence[str] = ()) -> pa.Table:
    """Return the objects as a table, whose columns are `first_keys` and then any other keys."""
    keys = dict.fromkeys([*first_keys, *(key for own in objects for key in own)])
    return pa.table({key: _to_array([own.get(key) for own in objects]) for key in keys})


def _to_array(values: list[Any]) -> pa.Array:
    """Return one key's values as an array of their common type, or as text if they have none."""
    try:
        array = pa.array(values)
    except (pa.ArrowException, OverflowError, UnicodeError):
        array = pa.nulls(len(values))
    if pa.types.is_null(array.type):
        return strings([value if value is None or isinstance(value, str) else json.dumps(value) for value in values])
    # Floats let a fraction follow whole numbers, but would round a long identifier.
    is_small_integer = pa.types.is_integer(array.type) and all(abs(value or 0) < 10**9 for value in values)
    if array.type == pa.list_(pa.int64()):
        return array.cast(pa.list_(pa.float64()), safe=False)
    return array.cast(pa.float64()) if is_small_integer else array
