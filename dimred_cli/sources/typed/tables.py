"""Tables whose columns have types: the common part of Parquet, Feather, data frames and statistics packages."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa

from dimred_cli.core.arrow import as_text
from dimred_cli.core.errors import DataError
from dimred_cli.core.options import InputOptions
from dimred_cli.sources.base import Column, Piece, Place, Raw, Request, Source, column_names, is_identifier
from dimred_cli.sources.cells.sampling import judge, sample_rows, style_from

_KINDS = {
    "number": (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal),
    "written": (pa.types.is_string, pa.types.is_large_string, pa.types.is_string_view),
    "text": (pa.types.is_dictionary, pa.types.is_binary, pa.types.is_large_binary),
    "boolean": (pa.types.is_boolean,),
    "date": (pa.types.is_temporal,),
    "empty": (pa.types.is_null,),
}


def row_place(name: str, first: int, row: int, column: str | None = None) -> str:
    return f"{name}, row {first + row + 1}"


@dataclass(frozen=True)
class InMemory(Piece):
    raw: Raw
    size: float

    def read(self) -> Iterator[Raw]:
        yield self.raw


class TypedSource(Source):
    """Progress is counted in rows."""

    def __init__(self, name: str, options: InputOptions) -> None:
        super().__init__(name)
        self.style = style_from(options)
        self.rows = 0
        # The position in the stored schema of each column, whose name may have been tidied.
        self.positions: dict[str, int] = {}

    def describe(self, schema: pa.Schema, rows: int, head: Callable[[list[int], int], pa.Table], place: Place) -> None:
        """`head` gives the first rows of some columns. Text columns are judged as a CSV file's would be."""
        names = column_names(schema.names, self.name)
        self.positions = {name: at for at, name in enumerate(names)}
        self.size = self.estimated_rows = self.rows = rows
        index = (schema.pandas_metadata or {}).get("index_columns", []) if schema.metadata else []
        kinds = {
            kind: next((word for word, tests in _KINDS.items() if any(test(kind) for test in tests)), "nested")
            for kind in set(schema.types)
        }
        self.columns = [
            Column(name, kinds[kind], _carried(kind), "identifier" if is_identifier(name) or name in index else None)
            for name, kind in zip(names, schema.types)
        ]
        written = [at for at, column in enumerate(self.columns) if column.kind == "written"]
        count = min(rows, sample_rows(len(written)))
        cells = [column.to_pylist() for column in head(written, count).columns] if written and count else []
        sample: dict[str, list[str | None]] = {
            names[at]: cells[order] if cells else [] for order, at in enumerate(written)
        }
        judged = judge(sample, self.style, count == rows, place)
        self.style, self.notes = judged.style, self.notes + judged.notes
        for at, column in zip(written, judged.columns):
            self.columns[at] = replace(column, aside=self.columns[at].aside)


def _carried(kind: pa.DataType) -> pa.DataType:
    """The type in which row tables carry a column: its own, unless some format could not write that."""
    plain = pa.types.is_primitive(kind) or pa.types.is_decimal(kind)
    return kind if plain and not pa.types.is_null(kind) else pa.string()


def carried_as(array: pa.Array, kind: pa.DataType) -> pa.Array:
    return array if array.type == kind else as_text(array).cast(kind)


class TableSource(TypedSource):
    def __init__(self, table: pa.Table, name: str, options: InputOptions) -> None:
        super().__init__(name, options)
        self._table = table.slice(0, max(0, len(table) - options.skip_footer))
        self._describe_table()

    def _describe_table(self) -> None:
        table = self._table
        if not table.num_columns:
            raise DataError(f"{self.name} has no columns.")
        self.describe(
            table.schema, len(table), lambda columns, rows: table.select(columns).slice(0, rows), self._place(0)
        )

    def _place(self, first: int) -> Place:
        return partial(row_place, self.name, first)

    def _raw(self, table: pa.Table, first: int, request: Request) -> Raw:
        return Raw(table, self._place(first), self.style)

    def pieces(self, request: Request) -> Iterator[Piece]:
        names = request.names
        table = self._table.select([self.positions[name] for name in names]).rename_columns(names)
        step = request.rows_per_piece(len(names))
        for first in range(0, self.rows, step):
            part = table.slice(first, step)
            yield InMemory(self._raw(part, first, request), len(part))
