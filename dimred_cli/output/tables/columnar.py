"""Tables as Parquet and Feather files."""

from collections.abc import Callable
from typing import Protocol

import pyarrow as pa

from dimred_cli.core.results.table import Table
from dimred_cli.output.destinations import Destination
from dimred_cli.output.tables.base import Writer

_ROW_GROUP_BYTES = 32 << 20


class ArrowFile(Protocol):
    def write_table(self, table: pa.Table) -> None: ...

    def close(self) -> None: ...


FileOpener = Callable[[Destination, pa.Schema], ArrowFile]


class ColumnarWriter(Writer[pa.Table]):
    """Gathers blocks into groups that are large enough for the file to read well."""

    def __init__(self, open_file: FileOpener, destination: Destination, digits: int | None, vector: str | None) -> None:
        super().__init__(Table.to_arrow, digits, vector)
        self._open_file = open_file
        self._destination = destination
        self._file: ArrowFile | None = None
        self._blocks: list[pa.Table] = []

    def write(self, encoded: pa.Table) -> None:
        self._blocks.append(encoded)
        if sum(block.get_total_buffer_size() for block in self._blocks) > _ROW_GROUP_BYTES:
            self._write_group()

    def write_whole(self, table: Table) -> None:
        # It is not sliced, because a list's type could differ from one slice to the next.
        self.write(self.encode(table))

    def close(self) -> None:
        if self._blocks:
            self._write_group()
        if self._file is not None:
            self._file.close()

    def _write_group(self) -> None:
        group = pa.concat_tables(self._blocks)
        self._blocks = []
        if self._file is None:
            self._file = self._open_file(self._destination, group.schema)
        self._file.write_table(group)


def _open_parquet(destination: Destination, schema: pa.Schema) -> ArrowFile:
    import pyarrow.parquet as pq

    # Labels repeat, so a dictionary shrinks them. Scores do not.
    text_columns = [field.name for field in schema if field.type == pa.string()]
    return pq.ParquetWriter(destination, schema, use_dictionary=text_columns)


COLUMNAR_FORMATS: dict[str, FileOpener] = {"parquet": _open_parquet, "feather": pa.ipc.new_file}
