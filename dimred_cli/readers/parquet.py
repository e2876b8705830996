"""An Arrow stream in a pipe or a compressed file, which can be read only once and so is held whole."""

import base64
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING

import pyarrow as pa

from dimred_cli.core.errors import DataError, reason_of
from dimred_cli.core.options import Options
from dimred_cli.readers.detection import compression_of, unpacked
from dimred_cli.readers.inference import style_from
from dimred_cli.readers.numbers import NumberStyle
from dimred_cli.readers.source import Chunk, RawBatch, Request, Source, require_room_for_arrow_stream
from dimred_cli.readers.tables import (
    Decoder,
    decoded,
    decoding,
    open_table,
    row_place,
    stored_positions,
    top_of,
    typed_metadata,
)
from dimred_cli.runtime.location import FileVersion, Location
from dimred_cli.runtime.process import require_memory

# PART: Parquet files, Feather files and saved Arrow streams, read by row group.


if TYPE_CHECKING:
    from pyarrow.parquet import FileMetaData

# A longer piece would hold too many results at once and leave other threads idle, so it is handed out in parts.
_MAX_BATCHES = 16
# Up to this many columns, a block's summary is far smaller than the block, so a piece may be longer.
_FEW_COLUMNS = 128
_MAX_SUMMARISED_BATCHES = 64
# A block of long lists has a summary of megabytes.
_MAX_BATCHES_OF_LISTS = 5
# Parquet is decoded a column at a time, and a longer run finds more of the column's dictionary in the cache.
_BATCHES_DECODED = 10
# In nanoseconds, which are Arrow's default for Spark's timestamps, the year 9999 wraps round to 1816.
_PARQUET_READING = {"coerce_int96_timestamp_unit": "us", "page_checksum_verification": True}


@dataclass(frozen=True)
class GroupedFile(ABC):
    """A file that stores its rows in groups, each of which can be read alone."""

    name: str
    file_version: FileVersion

    @abstractmethod
    def layout(self) -> tuple[pa.Schema, list[int]]:
        """Return the schema, and the number of rows in each group."""

    @abstractmethod
    def batches(self, groups: range, columns: list[int], rows: int, threaded: bool) -> Iterator[pa.RecordBatch]:
        """Yield these columns of these groups, at most `rows` at a time."""

    def require_room(self, group_rows: int, columns: int) -> None:  # noqa: B027
        """Raise an error if a batch of this many rows and columns would not fit in memory.

        Only a format that cannot read part of a batch needs this check, so the default does nothing.
        """

    def head(self, groups: range, columns: list[int], rows: int) -> pa.Table:
        batches = []
        for batch in self.batches(groups, columns, rows, threaded=False):
            batches.append(batch)
            if sum(map(len, batches)) >= rows:
                break
        return pa.Table.from_batches(batches).slice(0, rows)

    @contextmanager
    def opened(self) -> Iterator[pa.NativeFile]:
        try:
            with self.file_version.open_for_arrow() as file:
                yield file
        # Once it is in use, pandas raises TypeError at a schema with categories that are intervals.
        except (OSError, TypeError, pa.ArrowException) as error:
            # A file that changed under the reader is the better explanation.
            self.file_version.check()
            raise DataError(
                f"Cannot read {self.name} as {type(self).__name__}: {reason_of(error)}. "
                "Check that the file is whole, or set --input-format."
            ) from None
        self.file_version.check()


class Parquet(GroupedFile):
    def layout(self) -> tuple[pa.Schema, list[int]]:
        metadata, schema = _footer(self)
        group_rows = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
        return _with_categories(schema, metadata), group_rows

    def batches(self, groups: range, columns: list[int], rows: int, threaded: bool) -> Iterator[pa.RecordBatch]:
        import pyarrow.parquet as pq

        metadata, schema = _footer(self)
        stored = schema.names
        names = [stored[at] for at in columns]
        # A list column is long in one block already.
        has_lists = any(pa.types.is_nested(schema.field(at).type) for at in columns)
        decoded_rows = rows if has_lists else _BATCHES_DECODED * rows
        ahead = self.file_version.read_ahead
        at_once = ahead > 0 and sum(metadata.row_group(group).total_byte_size for group in groups) < ahead
        buffer = max(1 << 16, ahead // max(16, len(columns)))
        with self.opened() as file:
            # Without these two settings the reader holds whole column chunks, which pays only where reads are costly.
            reader = pq.ParquetFile(file, metadata=metadata, pre_buffer=at_once, buffer_size=buffer, **_PARQUET_READING)
            # Several columns may have an empty name, so then all are read, and those wanted are taken by position.
            wanted = None if "" in names else names
            for batch in reader.iter_batches(decoded_rows, groups, wanted, use_threads=threaded):
                selected = batch.select(wanted or columns)
                for first in range(0, len(batch), rows):
                    yield selected.slice(first, rows)


@lru_cache(maxsize=8)
def _footer(parquet: Parquet) -> tuple["FileMetaData", pa.Schema]:
    """Return a file's metadata and schema. They are remembered, since every piece needs them."""
    import pyarrow.parquet as pq

    with parquet.opened() as file:
        reader = pq.ParquetFile(file, **_PARQUET_READING)
        return reader.metadata, reader.schema_arrow


def _with_categories(schema: pa.Schema, metadata: "FileMetaData") -> pa.Schema:
    """Return the schema with every dictionary that was written. Arrow restores only those of strings."""
    saved = (metadata.metadata or {}).get(b"ARROW:schema")
    if not saved:
        return schema
    written = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(saved)))
    if written.names != schema.names:
        return schema
    for at, stored in enumerate(written.types):
        if pa.types.is_dictionary(stored) and pa.types.is_primitive(schema.field(at).type):
            schema = schema.set(at, schema.field(at).with_type(pa.dictionary(pa.int32(), schema.field(at).type)))
    return schema


class Feather(GroupedFile):
    def layout(self) -> tuple[pa.Schema, list[int]]:
        with self.opened() as file:
            schema = pa.ipc.open_file(file).schema
            # One column is enough to count the rows.
            reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=[0]))
            return schema, [len(reader.get_batch(group)) for group in range(reader.num_record_batches)]

    def require_room(self, group_rows: int, columns: int) -> None:
        # Half as much again allows for the compressed bytes and the work on them.
        require_memory(
            1.5 * group_rows * columns,
            f"{self.name} has {group_rows:,} rows in one batch, and reading it",
            "Save it in smaller batches, as with pyarrow.feather.write_feather(table, path, chunksize=65536), or "
            "choose fewer --columns.",
        )

    def batches(self, groups: range, columns: list[int], rows: int, threaded: bool) -> Iterator[pa.RecordBatch]:
        # The reader gives columns in their stored order, whatever order is asked for.
        as_read = {at: order for order, at in enumerate(sorted(columns))}
        options = pa.ipc.IpcReadOptions(included_fields=list(as_read), use_threads=threaded)
        with self.opened() as file:
            reader = pa.ipc.open_file(file, options=options)
            for group in groups:
                batch = reader.get_batch(group).select([as_read[at] for at in columns])
                for first in range(0, len(batch), rows):
                    yield batch.slice(first, rows)


class ArrowStream(GroupedFile):
    """A stream has no index of its batches, so all of them are one group."""

    def layout(self) -> tuple[pa.Schema, list[int]]:
        with self.opened() as file:
            schema = pa.ipc.open_stream(file).schema
            file.seek(0)
            reader = pa.ipc.open_stream(file, options=pa.ipc.IpcReadOptions(included_fields=[0]))
            return schema, [sum(map(len, reader))]

    def batches(self, groups: range, columns: list[int], rows: int, threaded: bool) -> Iterator[pa.RecordBatch]:
        # A writer may send a few rows at a time, so batches are gathered until they fill a block.
        gathered: list[pa.RecordBatch] = []
        room = rows
        with self.opened() as file:
            for batch in pa.ipc.open_stream(file, options=pa.ipc.IpcReadOptions(use_threads=threaded)):
                rest = batch.select(columns)
                while len(rest) >= room:
                    yield pa.concat_batches([*gathered, rest.slice(0, room)])
                    rest = rest.slice(room)
                    gathered = []
                    room = rows
                gathered.append(rest)
                room -= len(rest)
        if room < rows:
            yield pa.concat_batches(gathered)


@dataclass(frozen=True)
class Groups(Chunk):
    """Consecutive row groups, of which the first `size` rows are data."""

    file: GroupedFile
    groups: range
    first_row: int
    size: int
    # The stored position of each column.
    columns: dict[str, int]
    # These go by position among `columns`.
    decoders: dict[int, Decoder]
    batch_rows: int
    style: NumberStyle
    # How many rows at the top of the file are not data.
    top: int

    @property
    def load(self) -> int:
        return max(1, self.size // self.batch_rows)

    def read(self, threaded: bool = False) -> Iterator[RawBatch]:
        first = self.first_row
        end = self.first_row + self.size
        for batch in self.file.batches(self.groups, list(self.columns.values()), self.batch_rows, threaded):
            table = pa.Table.from_batches([batch]).rename_columns(list(self.columns))
            above_footer = decoded(table, self.decoders).slice(0, max(0, end - first))
            start = max(first, self.top)
            yield RawBatch(above_footer.slice(start - first), partial(row_place, self.file.name, start), self.style)
            first += len(batch)


@dataclass(frozen=True)
class _Decoded(Chunk):
    """Part of some groups that a cluster would read as one piece. The last part has their load, so the runs agree."""

    batches: tuple[RawBatch, ...]
    size: int
    share_of_load: int

    def read(self) -> Iterator[RawBatch]:
        return iter(self.batches)

    @property
    def load(self) -> int:
        return self.share_of_load


@dataclass(frozen=True)
class ColumnarSource(Source):
    file: GroupedFile
    group_rows: tuple[int, ...]
    # The rows above any footer.
    rows: int
    # These go by stored position.
    decoders: dict[int, Decoder]

    def chunks(self, request: Request) -> Iterator[Chunk]:
        columns = stored_positions(self.metadata, request)
        decoders = {order: self.decoders[at] for order, at in enumerate(columns.values()) if at in self.decoders}
        self.file.require_room(max(self.group_rows, default=0), len(columns) + request.list_width)
        batch_rows = request.rows_per_chunk(len(columns))
        summarised = not request.output_width and len(columns) + request.list_width <= _FEW_COLUMNS
        most_batches = _MAX_SUMMARISED_BATCHES if summarised else _MAX_BATCHES
        if request.list_width > _FEW_COLUMNS and not request.output_width:
            most_batches = _MAX_BATCHES_OF_LISTS
        style = self.metadata.style
        top = self.metadata.lines_skipped
        first_row = 0
        for groups, rows in _runs_of_groups(self.group_rows, batch_rows):
            size = min(rows, self.rows - first_row)
            chunk = Groups(self.file, groups, first_row, size, columns, decoders, batch_rows, style, top)
            if size > most_batches * batch_rows and not request.remote:
                for raw in chunk.read(threaded=True):
                    yield _Decoded((raw,), len(raw.table), share_of_load=0)
                yield _Decoded((), 0, share_of_load=chunk.load)
            elif size > 0:
                yield chunk
            first_row += rows


def _runs_of_groups(group_rows: tuple[int, ...], fewest: int) -> Iterator[tuple[range, int]]:
    """Yield runs of groups with the number of their rows, which is at least `fewest` in all but the last."""
    start = 0
    rows = 0
    for stop, count in enumerate(group_rows, 1):
        rows += count
        if rows >= fewest or stop == len(group_rows):
            yield range(start, stop), rows
            start = stop
            rows = 0


def open_columnar(kind: type[GroupedFile], location: Location, options: Options) -> Source:
    style = style_from(options)
    file = kind(location.path, location.file_version())
    schema, group_rows = file.layout()
    _, decoders = decoding(schema)
    rows = max(0, sum(group_rows) - options.skip_footer)
    head = partial(file.head, range(len(group_rows)))
    top = top_of(file.name, len(schema), rows, head, options)

    def below_top(columns: list[int], count: int) -> pa.Table:
        return head(columns, top.rows + count).slice(top.rows)

    place = partial(row_place, file.name, top.rows)
    metadata = top.noted_in(typed_metadata(file.name, schema, rows - top.rows, below_top, style, place))
    return ColumnarSource(
        replace(metadata, file_versions=(file.file_version,)), file, tuple(group_rows), rows, decoders
    )


# PART: An Arrow stream in a pipe or a compressed file, which can be read only once and so is held whole.


def open_arrow_pipe(location: Location, options: Options) -> Source:
    name = location.input_name
    batches = []
    size = 0
    try:
        with location.open() as file, unpacked(file, compression_of(location)) as contents:
            reader = pa.ipc.open_stream(contents)
            for batch in reader:
                batches.append(batch)
                size += batch.get_total_buffer_size()
                require_room_for_arrow_stream(name, size)
    except (OSError, pa.ArrowException) as error:
        raise DataError(f"Cannot read {name} as an Arrow stream: {reason_of(error)}. Check that it is whole.") from None
    return open_table(pa.Table.from_batches(batches, reader.schema), name, options)
