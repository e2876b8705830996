"""Tables as Parquet and Feather files."""

from base64 import b64encode
from collections.abc import Callable
from typing import Protocol

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrow import to_arrow, to_floats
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


class _ParquetFile:
    """A writer of Parquet that declares fixed-size lists as plain lists if any list is null.

    Arrow 25 and older cannot read a null list of fixed size. Only the schema in the footer tells the two kinds apart.
    """

    def __init__(self, destination: Destination, schema: pa.Schema) -> None:
        import pyarrow.parquet as pq

        self._declared = schema
        self._stored = pa.schema(
            field.with_type(pa.list_(field.type.value_type)) if pa.types.is_fixed_size_list(field.type) else field
            for field in schema
        )
        # Labels repeat, so a dictionary shrinks them. Scores do not.
        text_columns = [field.name for field in schema if field.type == pa.string()]
        self._writer = pq.ParquetWriter(destination, self._stored, use_dictionary=text_columns, store_schema=False)

    def write_table(self, table: pa.Table) -> None:
        if any(column.null_count and pa.types.is_fixed_size_list(column.type) for column in table.columns):
            self._declared = self._stored
        columns = [_without_fixed_size(column) for column in table.columns]
        self._writer.write_table(pa.Table.from_arrays(columns, schema=self._stored))

    def close(self) -> None:
        self._writer.add_key_value_metadata({"ARROW:schema": b64encode(self._declared.serialize())})
        self._writer.close()


def _without_fixed_size(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    """Return the column with plain lists. A cast would leave values under a null list, which Arrow 23 cannot write."""
    if not pa.types.is_fixed_size_list(column.type):
        return column
    lists = column.combine_chunks()
    offsets = np.append(0, np.nan_to_num(to_floats(lists.value_lengths())).cumsum()).astype(np.int32)
    return pa.ListArray.from_arrays(to_arrow(offsets), lists.flatten(), mask=lists.is_null())


COLUMNAR_FORMATS: dict[str, FileOpener] = {"parquet": _ParquetFile, "feather": pa.ipc.new_file}
