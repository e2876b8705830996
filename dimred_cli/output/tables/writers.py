"""A writer takes one table, whole or block by block. Its `encode` runs in the workers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import pyarrow as pa

from dimred_cli.core.table import Table
from dimred_cli.output.staging import Output
from dimred_cli.output.tables.text import TEXT_FORMATS, TextFormat

_CELLS_AT_ONCE = 500_000
_ROW_GROUP_BYTES = 32 << 20


class Writer(ABC):
    def __init__(self, encode: Callable[[Table], Any], digits: int | None) -> None:
        self.encode: Callable[[Table], Any] = partial(_rounded_first, encode, digits)

    @abstractmethod
    def write(self, encoded: Any) -> None: ...

    def close(self) -> None:  # noqa: B027
        """Most formats need no ending."""

    def write_whole(self, table: Table) -> None:
        step = max(64, _CELLS_AT_ONCE // len(table.names))
        for start in range(0, max(len(table), 1), step):
            self.write(self.encode(table.sliced(start, start + step)))


def _rounded_first(encode: Callable[[Table], Any], digits: int | None, table: Table) -> Any:
    return encode(table.rounded(digits))


class TextWriter(Writer):
    def __init__(self, style: TextFormat, output: Output, digits: int | None, compression: str | None) -> None:
        super().__init__(style.encode, digits)
        self._output, self._compression = output, compression
        self._stream: Any = None

    def write(self, encoded: tuple[bytes, bytes | pa.Buffer]) -> None:
        if self._stream is None:
            self._stream = (
                pa.CompressedOutputStream(self._output, self._compression) if self._compression else self._output
            )
            self._stream.write(encoded[0])
        self._stream.write(encoded[1])

    def close(self) -> None:
        if self._stream is not None:
            self._stream.close()


class ArrowWriter(Writer):
    """Blocks are gathered into groups large enough for the file to read well."""

    def __init__(
        self, open_file: Callable[[Output, pa.Schema], Any], output: Output, digits: int | None, compression: str | None
    ) -> None:
        super().__init__(Table.to_arrow, digits)
        self._open, self._output = open_file, output
        self._file: Any = None
        self._pending: list[pa.Table] = []

    def write(self, encoded: pa.Table) -> None:
        self._pending.append(encoded)
        if sum(table.get_total_buffer_size() for table in self._pending) > _ROW_GROUP_BYTES:
            self._flush()

    def write_whole(self, table: Table) -> None:
        # In slices, a list's type could differ from one to the next.
        self.write(self.encode(table))

    def _flush(self) -> None:
        if self._pending:
            table, self._pending = pa.concat_tables(self._pending), []
            self._file = self._file or self._open(self._output, table.schema)
            self._file.write_table(table)

    def close(self) -> None:
        self._flush()
        if self._file:
            self._file.close()


def _parquet(output: Output, schema: pa.Schema) -> Any:
    import pyarrow.parquet as pq

    repeating = [field.name for field in schema if field.type == pa.string()]
    return pq.ParquetWriter(output, schema, use_dictionary=repeating)


WRITERS: dict[str, Callable[[Output, int | None, str | None], Writer]] = {
    **{name: partial(TextWriter, style) for name, style in TEXT_FORMATS.items()},
    "parquet": partial(ArrowWriter, _parquet),
    "feather": partial(ArrowWriter, pa.ipc.new_file),
}
