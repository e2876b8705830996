"""Parquet files, Feather files and Arrow streams, which are read by row group, and folders of Parquet files."""

import base64
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING
from urllib.parse import unquote

import pyarrow as pa

from dimred_cli.core.errors import DataError, reason_of
from dimred_cli.core.formats import PARQUET_EXTENSIONS, PARQUET_START, split_extension
from dimred_cli.core.options import Options
from dimred_cli.readers.numbers import NumberStyle
from dimred_cli.readers.source import Chunk, InMemoryChunk, RawBatch, Request, Source
from dimred_cli.readers.streams import compression_of, decompress
from dimred_cli.readers.tables import (
    Decoder,
    decode_columns,
    find_decoders,
    open_binary,
    open_table,
    read_metadata,
    row_place,
    stored_positions,
)
from dimred_cli.runtime.files import FileVersion
from dimred_cli.runtime.location import Location
from dimred_cli.runtime.process import require_memory

if TYPE_CHECKING:
    from pyarrow.parquet import FileMetaData, ParquetFile

# A chunk of more batches would hold too many results at once and leave other threads idle, so it is split.
_MAX_BATCHES = 16
# Up to this many columns, a batch's statistics are far smaller than the batch, so a chunk may have more batches.
_FEW_COLUMNS = 128
_MAX_SUMMARISED_BATCHES = 32
# The statistics of a batch of long lists take megabytes.
_MAX_BATCHES_OF_LISTS = 5
# Each column that is being decoded has buffers of a megabyte or more, so a short chunk is decoded this many at a time.
_COLUMNS_DECODED = 16
# A long chunk is decoded in all its columns, this many batches at once, which keeps a column's dictionary in the cache.
_BATCHES_DECODED = 6
# In nanoseconds, which are Arrow's default for Spark's timestamps, the year 9999 overflows to 1816.
_PARQUET_OPTIONS = {"coerce_int96_timestamp_unit": "us", "page_checksum_verification": True}
# The peak memory, in float64 values, for each byte of an Arrow stream that is read whole.
_VALUES_PER_STREAM_BYTE = 0.25

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
# Hive, Trino and Spark end a data file's name with no extension, with a number, or with its internal compression.
_DATA_FILE_EXTENSION = r"|c?[0-9]+|snappy|lz4|brotli"


@dataclass(frozen=True)
class ColumnarFile(ABC):
    """A file that stores its rows in groups, each of which can be read alone."""

    name: str
    file_version: FileVersion

    @abstractmethod
    def layout(self) -> tuple[pa.Schema, list[int]]:
        """Return the schema, and the number of rows in each group."""

    @abstractmethod
    def batches(self, groups: range, columns: list[int], rows: int, threaded: bool) -> Iterator[pa.Table]:
        """Yield the columns at these positions from these groups, at most `rows` rows at a time."""

    def require_memory_for_group(self, group_rows: int, columns: int) -> None:  # noqa: B027
        """Raise an error if a group of this many rows and columns would not fit in memory.

        Only a format that cannot read part of a group needs this check, so the default does nothing.
        """

    def head(self, groups: range, columns: list[int], rows: int) -> pa.Table:
        """Return the first `rows` rows of these groups, for the columns at these positions."""
        batches = []
        for batch in self.batches(groups, columns, rows, threaded=False):
            batches.append(batch)
            if sum(map(len, batches)) >= rows:
                break
        return pa.concat_tables(batches).slice(0, rows)

    def open(self) -> AbstractContextManager[pa.NativeFile]:
        """Return a context in which the file is open, and in which Arrow's errors become a DataError."""
        # Once pandas has been imported, it raises TypeError for a schema whose categories are intervals.
        return open_binary(self.name, self.file_version, type(self).__name__, (OSError, TypeError, pa.ArrowException))


class Parquet(ColumnarFile):
    """A Parquet file."""

    def layout(self) -> tuple[pa.Schema, list[int]]:
        metadata, schema = _read_footer(self)
        group_rows = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
        return _restore_dictionaries(schema, metadata), group_rows

    def batches(self, groups: range, columns: list[int], rows: int, threaded: bool) -> Iterator[pa.Table]:
        import pyarrow.parquet as pq

        metadata, schema = _read_footer(self)
        stored = schema.names
        names = [stored[at] for at in columns]
        # A list column has many values in a single batch already.
        has_lists = any(pa.types.is_nested(schema.field(at).type) for at in columns)
        is_short = sum(metadata.row_group(group).num_rows for group in groups) <= _MAX_SUMMARISED_BATCHES * rows
        # Texts may be of any length, so a chunk is decoded whole only if nearly all its many columns hold numbers.
        texts = sum(not pa.types.is_primitive(schema.field(at).type) for at in columns)
        is_mostly_numeric = texts < len(columns) / _COLUMNS_DECODED - 1
        ahead = self.file_version.read_ahead
        at_once = ahead > 0 and sum(metadata.row_group(group).total_byte_size for group in groups) < ahead
        buffer = max(1 << 16, ahead // max(16, len(columns)))
        with self.open() as file:
            # Without these two settings the reader holds whole column chunks, which pays only where reads are costly.
            reader = pq.ParquetFile(file, metadata=metadata, pre_buffer=at_once, buffer_size=buffer, **_PARQUET_OPTIONS)
            # Several columns may have an empty name. In that case all are read, and then selected by position.
            by_name = None if "" in names else names
            if by_name and is_short and is_mostly_numeric and not (threaded or has_lists or ahead):
                decoded: Iterable[pa.Table] = [_decode_by_columns(reader, groups, by_name)]
            else:
                count = 1 if has_lists else _BATCHES_DECODED
                batches = reader.iter_batches(count * rows, groups, by_name, use_threads=threaded)
                decoded = (pa.Table.from_batches([batch.select(by_name or columns)]) for batch in batches)
            for table in decoded:
                for first in range(0, len(table), rows):
                    yield table.slice(first, rows)


def _decode_by_columns(reader: "ParquetFile", groups: range, names: list[str]) -> pa.Table:
    """Return the named columns of some row groups, decoding a few at a time."""
    columns = []
    for first in range(0, len(names), _COLUMNS_DECODED):
        own = names[first : first + _COLUMNS_DECODED]
        columns += reader.read_row_groups(groups, own, use_threads=False).select(own).columns
    return pa.Table.from_arrays(columns, names)


@lru_cache(maxsize=8)
def _read_footer(parquet: Parquet) -> tuple["FileMetaData", pa.Schema]:
    """Return a Parquet file's metadata and schema. They are cached, since every chunk needs them."""
    import pyarrow.parquet as pq

    with parquet.open() as file:
        reader = pq.ParquetFile(file, **_PARQUET_OPTIONS)
        return reader.metadata, reader.schema_arrow


def _restore_dictionaries(schema: pa.Schema, metadata: "FileMetaData") -> pa.Schema:
    """Return the schema with a dictionary type for each column written as one. Arrow restores only those of strings."""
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


class Feather(ColumnarFile):
    """A Feather (Arrow IPC) file, whose record batches are its groups."""

    def layout(self) -> tuple[pa.Schema, list[int]]:
        with self.open() as file:
            schema = pa.ipc.open_file(file).schema
            # One column is enough to count the rows.
            reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=[0]))
            return schema, [len(reader.get_batch(group)) for group in range(reader.num_record_batches)]

    def require_memory_for_group(self, group_rows: int, columns: int) -> None:
        # The extra half allows for the compressed bytes and for decompressing them.
        require_memory(
            1.5 * group_rows * columns,
            f"{self.name} has {group_rows:,} rows in one batch, and reading it",
            "Save it in smaller batches, as with pyarrow.feather.write_feather(table, path, chunksize=65536), or "
            "choose fewer --columns.",
        )

    def batches(self, groups: range, columns: list[int], rows: int, threaded: bool) -> Iterator[pa.Table]:
        # The reader gives columns in their stored order, whatever order is asked for.
        as_read = {at: order for order, at in enumerate(sorted(columns))}
        options = pa.ipc.IpcReadOptions(included_fields=list(as_read), use_threads=threaded)
        with self.open() as file:
            reader = pa.ipc.open_file(file, options=options)
            for group in groups:
                table = pa.Table.from_batches([reader.get_batch(group).select([as_read[at] for at in columns])])
                for first in range(0, len(table), rows):
                    yield table.slice(first, rows)


class ArrowStream(ColumnarFile):
    """An Arrow IPC stream in a plain file. A stream has no index of its batches, so all of them are one group."""

    def layout(self) -> tuple[pa.Schema, list[int]]:
        with self.open() as file:
            schema = pa.ipc.open_stream(file).schema
            file.seek(0)
            reader = pa.ipc.open_stream(file, options=pa.ipc.IpcReadOptions(included_fields=[0]))
            return schema, [sum(map(len, reader))]

    def batches(self, groups: range, columns: list[int], rows: int, threaded: bool) -> Iterator[pa.Table]:
        # A writer may send a few rows at a time, so its batches are gathered until they have `rows` rows.
        gathered: list[pa.RecordBatch] = []
        room = rows
        with self.open() as file:
            for batch in pa.ipc.open_stream(file, options=pa.ipc.IpcReadOptions(use_threads=threaded)):
                rest = batch.select(columns)
                while len(rest) >= room:
                    yield pa.Table.from_batches([*gathered, rest.slice(0, room)]).combine_chunks()
                    rest = rest.slice(room)
                    gathered = []
                    room = rows
                gathered.append(rest)
                room -= len(rest)
        if room < rows:
            yield pa.Table.from_batches(gathered).combine_chunks()


@dataclass(frozen=True)
class _RowGroups(Chunk):
    """Consecutive row groups, of which the first `size` rows are above any footer."""

    file: ColumnarFile
    groups: range
    first_row: int
    size: int
    # The stored position of each requested column.
    columns: dict[str, int]
    # The decoders, by position among `columns`.
    decoders: dict[int, Decoder]
    batch_rows: int
    style: NumberStyle
    # The number of rows at the top of the file that are not data.
    rows_skipped: int

    @property
    def load(self) -> int:
        return max(1, self.size // self.batch_rows)

    def read(self, threaded: bool = False) -> Iterator[RawBatch]:
        first = self.first_row
        end = self.first_row + self.size
        for batch in self.file.batches(self.groups, list(self.columns.values()), self.batch_rows, threaded):
            table = batch.rename_columns(list(self.columns))
            above_footer = decode_columns(table, self.decoders).slice(0, max(0, end - first))
            start = max(first, self.rows_skipped)
            yield RawBatch(above_footer.slice(start - first), partial(row_place, self.file.name, start), self.style)
            first += len(batch)


@dataclass(frozen=True)
class ColumnarSource(Source):
    """A Parquet file, a Feather file or a saved Arrow stream."""

    file: ColumnarFile
    group_rows: tuple[int, ...]
    # The number of rows above any footer.
    rows: int
    # The decoders, by stored position.
    decoders: dict[int, Decoder]

    def chunks(self, request: Request) -> Iterator[Chunk]:
        metadata = self.metadata
        columns = stored_positions(metadata, request)
        decoders = {order: self.decoders[at] for order, at in enumerate(columns.values()) if at in self.decoders}
        self.file.require_memory_for_group(max(self.group_rows, default=0), len(columns) + request.list_width)
        batch_rows = request.rows_per_chunk(len(columns))
        max_rows = _max_batches(request, len(columns)) * batch_rows
        growth = request.growth(self.rows / batch_rows)
        first_row = 0
        for groups, rows in _merge_small_groups(self.group_rows, growth * batch_rows):
            size = min(rows, self.rows - first_row)
            chunk = _RowGroups(
                self.file,
                groups,
                first_row,
                size,
                columns,
                decoders,
                # Decoding a long chunk takes much memory already.
                batch_rows if size > max_rows else growth * batch_rows,
                metadata.style,
                metadata.lines_skipped,
            )
            if size > max_rows and not request.remote:
                # A long chunk is decoded here and shared among the threads. A cluster would read it whole, so its
                # load comes at its end, and the batches are then summed in the same runs either way.
                for raw in chunk.read(threaded=True):
                    yield InMemoryChunk(raw, load=0)
                yield InMemoryChunk(load=chunk.load)
            elif size > 0:
                yield chunk
            first_row += rows


def _max_batches(request: Request, width: int) -> int:
    """Return the number of batches that one thread may read as a single chunk, for `width` stored columns."""
    if request.output_width:
        return _MAX_BATCHES
    if request.list_width > _FEW_COLUMNS:
        return _MAX_BATCHES_OF_LISTS
    return _MAX_SUMMARISED_BATCHES if width + request.list_width <= _FEW_COLUMNS else _MAX_BATCHES


def _merge_small_groups(group_rows: tuple[int, ...], min_rows: int) -> Iterator[tuple[range, int]]:
    """Yield ranges of consecutive groups with their numbers of rows, which are at least `min_rows` but in the last."""
    start = 0
    rows = 0
    for stop, count in enumerate(group_rows, 1):
        rows += count
        if rows >= min_rows or stop == len(group_rows):
            yield range(start, stop), rows
            start = stop
            rows = 0


def open_columnar(file_type: type[ColumnarFile], location: Location, options: Options) -> Source:
    """Return a plain file as a source, where `file_type` is `Parquet`, `Feather` or `ArrowStream`."""
    file = file_type(location.path, location.file_version())
    schema, group_rows = file.layout()
    rows = max(0, sum(group_rows) - options.skip_footer)
    metadata = read_metadata(file.name, schema, rows, partial(file.head, range(len(group_rows))), options)
    metadata = replace(metadata, file_versions=(file.file_version,))
    return ColumnarSource(metadata, file, tuple(group_rows), rows, find_decoders(schema))


def open_arrow_pipe(location: Location, options: Options) -> Source:
    """Return an Arrow stream in a pipe or a compressed file as a source. The whole stream is read into memory."""
    name = location.input_name
    batches = []
    size = 0
    try:
        with location.open() as file, decompress(file, compression_of(location)) as contents:
            reader = pa.ipc.open_stream(contents)
            for batch in reader:
                batches.append(batch)
                size += batch.get_total_buffer_size()
                require_memory(_VALUES_PER_STREAM_BYTE * size, f"Reading {name}", "Save it as a plain file first.")
    except (OSError, pa.ArrowException) as error:
        raise DataError(f"Cannot read {name} as an Arrow stream: {reason_of(error)}. Check that it is whole.") from None
    return open_table(pa.Table.from_batches(batches, reader.schema), name, options)


def find_parquet_files(folder: Location) -> list[tuple[Location, dict[str, str | None]]]:
    """Return the Parquet files at any depth in a folder, each with the values from its `key=value` folders.

    Raise DataError if there are none, or if the folder is in or holds a table with a log, such as Delta Lake's.
    """
    _refuse_logged_table(folder)
    # The folder may be one partition of a table, or the folder of its data.
    above = folder.resolve()
    while "=" in above.name or above.name == "data":
        above = above.parent
        _refuse_logged_table(above)

    found = []
    commit_test = cache(_commit_test)
    for location, path_parts in folder.walk():
        if location.is_folder():
            _refuse_logged_table(location)
        elif commit_test(location.parent)(location.name) and _is_data_file(location):
            pairs = (map(unquote, part.split("=", 1)) for part in path_parts[:-1] if "=" in part)
            found.append((location, {key: None if value == _HIVE_NULL else value for key, value in pairs}))
    if not found:
        raise DataError(f"The folder {folder} holds no Parquet files. For other formats name the files, as in *.csv.")
    return found


def _refuse_logged_table(folder: Location) -> None:
    """Raise DataError if the folder is a table, as in Delta Lake, where only a log says which rows are current."""
    if (folder / "_delta_log").is_folder():
        kind, reader = "a Delta Lake", "deltalake"
    elif (folder / "_spark_metadata").is_folder():
        kind, reader = "a Spark streaming", "pyspark"
    elif (folder / ".hoodie").is_folder():
        kind, reader = "a Hudi", "hudi"
    elif any(".metadata.json" in name for name in (folder / "metadata").try_list_folder()):
        kind, reader = "an Iceberg", "pyiceberg"
    else:
        return
    raise DataError(
        f"{folder} is {kind} table, whose files also hold deleted and outdated rows. "
        f"Export its current rows as plain Parquet, with Spark or Python's {reader} package."
    )


def _commit_test(folder: Location) -> Callable[[str], bool]:
    """Return a test of whether a file's name belongs to the table, by the markers that Databricks leaves in a folder.

    A file of a transaction that failed, or that a later transaction replaced, stays in the folder until it is vacuumed.
    """
    markers = [name for name in folder.try_list_folder() if name.startswith(("_started_", "_committed_"))]
    transactions = {name.rpartition("_")[2] for name in markers}
    added: set[str] = set()
    removed: set[str] = set()
    for marker in (folder / name for name in markers if name.startswith("_committed_")):
        try:
            with marker.open() as file:
                commit = json.load(file)
            added.update(commit["added"])
            removed.update(commit["removed"])
        except (OSError, ValueError, KeyError, TypeError):
            raise DataError(
                f"{marker} should list the files of a finished write, and cannot be read. Export the table again."
            ) from None

    def is_committed(name: str) -> bool:
        transaction = re.search(r"-tid-([0-9]+)-", name)
        is_marked = transaction is not None and transaction[1] in transactions
        return name not in removed and (name in added or not is_marked)

    return is_committed


def _is_data_file(file: Location) -> bool:
    """Return whether a file in a folder holds Parquet rows of the table, or raise DataError if that is uncertain."""
    extension, _ = split_extension(file.path)
    if extension in PARQUET_EXTENSIONS:
        return True
    if not re.match(PARQUET_START, file.first_bytes()):
        return False
    if re.fullmatch(_DATA_FILE_EXTENSION, extension):
        return True
    # The file may just as well be a backup, and either guess could give the wrong rows.
    raise DataError(
        f"{file} holds Parquet under another extension. If its rows belong to the table, end its name with .parquet; "
        "if not, move it out of the folder."
    )
