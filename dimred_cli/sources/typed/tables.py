"""An Arrow table in memory as a source."""

from collections.abc import Iterator
from functools import partial

import pyarrow as pa

from dimred_cli.core.arrow import as_text
from dimred_cli.core.errors import DataError
from dimred_cli.core.frozen import frozen
from dimred_cli.core.options import InputOptions
from dimred_cli.sources.base import Outline, Piece, Place, Raw, Request, Source
from dimred_cli.sources.cells.numbers import NumberStyle
from dimred_cli.sources.cells.sampling import style_from
from dimred_cli.sources.typed.schemas import decoded, decoding, stored_positions, typed_outline
from dimred_cli.sources.typed.top import top_of


@frozen
class InMemory(Piece):
    raw: Raw
    size: float

    def read(self) -> Iterator[Raw]:
        yield self.raw


@frozen
class TableSource(Source):
    table: pa.Table

    def pieces(self, request: Request) -> Iterator[Piece]:
        for first, rows in table_slices(self.table, self.outline, request):
            place = partial(row_place, self.outline.name, self.outline.lines_skipped + first)
            yield InMemory(Raw(rows, place, self.outline.style), len(rows))


def open_table(table: pa.Table, name: str, options: InputOptions) -> Source:
    style = style_from(options)
    if not table.num_columns:
        raise DataError(f"{name} has no columns.")
    table = table.slice(0, max(0, len(table) - options.skip_footer))
    top = top_of(name, table.num_columns, len(table), partial(_head, table), options)
    table = table.slice(top.rows)
    outline = table_outline(table, name, style, partial(row_place, name, top.rows))
    _, decoders = decoding(table.schema)
    return TableSource(top.noted_in(outline), decoded(table, decoders))


def table_outline(table: pa.Table, name: str, style: NumberStyle, place: Place) -> Outline:
    return typed_outline(name, table.schema, len(table), partial(_head, table), style, place)


def _head(table: pa.Table, columns: list[int], rows: int) -> pa.Table:
    return table.select(columns).slice(0, rows)


def table_slices(table: pa.Table, outline: Outline, request: Request) -> Iterator[tuple[int, pa.Table]]:
    """Yield the requested columns, a piece's worth of rows at a time, each with the position of its first row."""
    positions = stored_positions(outline, request)
    requested = table.select(list(positions.values())).rename_columns(list(positions))
    step = request.rows_per_piece(len(positions))
    for first in range(0, len(table), step):
        yield first, requested.slice(first, step)


def row_place(name: str, first: int, row: int, column: str | None = None) -> str:
    return f"{name}, row {first + row + 1}"


def carried_as(array: pa.Array, kind: pa.DataType) -> pa.Array:
    """Return the array in its column's `type`, from which one of several files may differ."""
    return array if array.type == kind else as_text(array).cast(kind)
