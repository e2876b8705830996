"""Parquet and Feather files, read by row group."""

import os
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import pyarrow as pa

from dimred_cli.core.errors import DataError, reason_of
from dimred_cli.core.options import InputOptions
from dimred_cli.sources.base import Piece, Raw, Request
from dimred_cli.sources.cells.numbers import NumberStyle
from dimred_cli.sources.typed.tables import InMemory, TypedSource, row_place
from dimred_cli.system.location import Location, Stamp

# A longer piece would hold too many results at once and leave other threads idle, so it is handed out in parts.
_MOST_BLOCKS = 16
# Up to this many columns, a block's summary is far smaller than the block.
_FEW_COLUMNS, _MOST_SUMMARISED_BLOCKS = 128, 64


@dataclass(frozen=True)
class GroupedFile:
    name: str
    stamp: Stamp

    @abstractmethod
    def layout(self) -> tuple[pa.Schema, list[int]]:
        """The schema, and the rows in each group."""

    @abstractmethod
    def batches(self, groups: range, columns: list[int], rows: int, threaded: bool) -> Iterator[pa.RecordBatch]: ...

    @contextmanager
    def opened(self) -> Iterator[pa.NativeFile]:
        self.stamp.check()
        try:
            with pa.OSFile(os.fsencode(self.stamp.path)) as file:
                yield file
        except (OSError, pa.ArrowException) as error:
            self.stamp.check()
            raise DataError(
                f"Cannot read {self.name} as {type(self).__name__}: {reason_of(error)}. "
                "Check that the file is whole, or set --input-format."
            ) from None
        self.stamp.check()


class Parquet(GroupedFile):
    @lru_cache(maxsize=8)  # noqa: B019
    def _footer(self) -> tuple[Any, pa.Schema]:
        import pyarrow.parquet as pq

        with self.opened() as file:
            reader = pq.ParquetFile(file)
            return reader.metadata, reader.schema_arrow

    def layout(self) -> tuple[pa.Schema, list[int]]:
        metadata, schema = self._footer()
        return schema, [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]

    def batches(self, groups: range, columns: list[int], rows: int, threaded: bool) -> Iterator[pa.RecordBatch]:
        import pyarrow.parquet as pq

        metadata, schema = self._footer()
        stored = schema.names
        names = [stored[at] for at in columns]
        with self.opened() as file:
            # Without these two settings the reader holds whole column chunks.
            reader = pq.ParquetFile(file, metadata=metadata, pre_buffer=False, buffer_size=1 << 16)
            for batch in reader.iter_batches(rows, groups, names, use_threads=threaded):
                yield batch.select(names)


class Feather(GroupedFile):
    def layout(self) -> tuple[pa.Schema, list[int]]:
        with self.opened() as file:
            schema = pa.ipc.open_file(file).schema
            reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=[0]))
            return schema, [len(reader.get_batch(group)) for group in range(reader.num_record_batches)]

    def batches(self, groups: range, columns: list[int], rows: int, threaded: bool) -> Iterator[pa.RecordBatch]:
        stored = {at: order for order, at in enumerate(sorted(columns))}
        with self.opened() as file:
            options = pa.ipc.IpcReadOptions(included_fields=list(stored), use_threads=threaded)
            reader = pa.ipc.open_file(file, options=options)
            for group in groups:
                batch = reader.get_batch(group).select([stored[at] for at in columns])
                yield from (batch.slice(first, rows) for first in range(0, len(batch), rows))


@dataclass(frozen=True)
class Groups(Piece):
    file: GroupedFile
    groups: range
    first_row: int
    size: int
    columns: dict[str, int]
    block_rows: int
    style: NumberStyle

    def read(self, threaded: bool = False) -> Iterator[Raw]:
        first, end = self.first_row, self.first_row + self.size
        for batch in self.file.batches(self.groups, list(self.columns.values()), self.block_rows, threaded):
            table = pa.Table.from_batches([batch]).rename_columns(list(self.columns)).slice(0, max(0, end - first))
            yield Raw(table, partial(row_place, self.file.name, first), self.style)
            first += len(batch)


class ColumnarSource(TypedSource):
    def __init__(self, kind: type[GroupedFile], path: str, options: InputOptions) -> None:
        super().__init__(path, options)
        self._file = kind(path, Location(path).stamp())
        self.stamps = [self._file.stamp]
        schema, self._group_rows = self._file.layout()
        rows = max(0, sum(self._group_rows) - options.skip_footer)
        self.describe(schema, rows, self._head, partial(row_place, path, 0))

    def _head(self, columns: list[int], rows: int) -> pa.Table:
        batches = []
        for batch in self._file.batches(range(len(self._group_rows)), columns, rows, False):
            batches.append(batch)
            if sum(map(len, batches)) >= rows:
                break
        return pa.Table.from_batches(batches).slice(0, rows)

    def pieces(self, request: Request) -> Iterator[Piece]:
        columns = {name: self.positions[name] for name in request.names}
        block_rows = request.rows_per_piece(len(columns))
        summarised = not request.output_width and len(columns) <= _FEW_COLUMNS
        most_blocks = _MOST_SUMMARISED_BLOCKS if summarised else _MOST_BLOCKS
        start = first_row = rows = 0
        for group, count in enumerate(self._group_rows, 1):
            rows += count
            if rows < block_rows and group < len(self._group_rows):
                continue
            size = min(rows, self.rows - first_row)
            piece = Groups(self._file, range(start, group), first_row, size, columns, block_rows, self.style)
            if size > most_blocks * block_rows and not request.remote:
                yield from (InMemory(raw, len(raw.table)) for raw in piece.read(threaded=True))
            elif size > 0:
                yield piece
            start, first_row, rows = group, first_row + rows, 0
