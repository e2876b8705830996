"""An Arrow table in memory as a source."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import as_text, strings
from dimred_cli.core.errors import DataError, UsageError
from dimred_cli.core.options import Options
from dimred_cli.core.text import counted
from dimred_cli.readers.csv_header import count_known, marks_of
from dimred_cli.readers.inference import judge, sample_rows, scales_of_columns, style_from, with_asides, with_questions
from dimred_cli.readers.levels import changes_numbers, codes_of
from dimred_cli.readers.names import column_names, is_identifier
from dimred_cli.readers.numbers import NumberStyle
from dimred_cli.readers.source import Chunk, Column, Kind, Metadata, Place, RawBatch, Request, Source

# PART: pandas' periods and intervals as text. Arrow stores bare numbers, and knows their type only if pandas is in use.


# Turns a column as it is stored into the column that it means.
Decoder = Callable[[pa.Array], pa.Array]

# pandas no longer accepts these names, which older files hold.
_RENAMED_FREQUENCIES = {"A": "Y", "H": "h", "T": "min", "S": "s", "L": "ms", "U": "us", "N": "ns"}


def decoder_of(field: pa.Field) -> Decoder | None:
    """Return what writes the column's values as pandas shows them, if they are periods or intervals."""
    name, details = _extension_of(field)
    if name == b"pandas.period":
        return partial(_as_labels, partial(_period, json.loads(details)["freq"]))
    if name == b"pandas.interval":
        return partial(_as_labels, partial(_interval, json.loads(details)["closed"]))
    return None


def _extension_of(field: pa.Field) -> tuple[bytes, bytes]:
    stored = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    if isinstance(stored, pa.ExtensionType):
        return stored.extension_name.encode(), stored.__arrow_ext_serialize__()
    metadata = field.metadata or {}
    return metadata.get(b"ARROW:extension:name", b""), metadata.get(b"ARROW:extension:metadata", b"")


def _as_labels(label_of: Callable[..., str], array: pa.Array) -> pa.Array:
    """The result is a dictionary, so that a label such as 2020 is never taken for a number."""
    if pa.types.is_dictionary(array.type):
        return _as_labels(label_of, array.dictionary).take(array.indices)
    if isinstance(array, pa.ExtensionArray):
        array = array.storage
    if pa.types.is_integer(array.type):
        # Few periods are distinct, and pandas is slow to write one.
        encoded = array.dictionary_encode()
        labels = strings([label_of(value) for value in encoded.dictionary.to_pylist()])
        return pa.DictionaryArray.from_arrays(encoded.indices, labels)
    return strings([None if value is None else label_of(value) for value in array.to_pylist()]).dictionary_encode()


def _period(frequency: str, ordinal: int) -> str:
    import pandas as pd

    current = re.sub(r"^([0-9]*)([AHTSLUN])\b", lambda old: old[1] + _RENAMED_FREQUENCIES[old[2]], frequency)
    return str(pd.Period(ordinal=ordinal, freq=current))


def _interval(closed: str, ends: Mapping[str, object]) -> str:
    opening = "[" if closed in ("left", "both") else "("
    closing = "]" if closed in ("right", "both") else ")"
    return f"{opening}{ends['left']}, {ends['right']}{closing}"


# PART: Values that a format stores as one matrix, on their way to `Numbers`.


# Some columns of a matrix. A slice selects them without a copy.
Positions = slice | Array


def compact(positions: Sequence[int]) -> Positions:
    first = positions[0] if positions else 0
    stop = first + len(positions)
    return slice(first, stop) if list(positions) == list(range(first, stop)) else np.array(positions)


def as_doubles(values: Array) -> Array:
    """Return a writable copy in column-major order."""
    return np.array(values, np.float64, order="F")


def without_columns(rows: int) -> pa.Table:
    """Return a table that only tells how many rows there are."""
    return pa.table({"": pa.nulls(rows)}).select([])


# PART: The outline of a table whose columns have types, as in Parquet, Feather, data frames and statistics packages.


# Given the positions of some columns and a count, returns that many of their first rows.
Head = Callable[[list[int], int], pa.Table]


def typed_metadata(name: str, schema: pa.Schema, rows: int, head: Head, style: NumberStyle, place: Place) -> Metadata:
    """Return an outline whose size counts rows. Strings may be numbers, so they are judged as a CSV file's are."""
    names = column_names(schema.names, name)
    meant, decoders = decoding(schema)
    types = meant.types
    string_types = set(filter(_holds_strings, set(types)))
    written = {names[at]: at for at, stored in enumerate(types) if stored in string_types and at not in decoders}
    count = min(rows, sample_rows(len(written)))
    sample = _first_cells(written, count, head)
    if any(changes_numbers(codes_of([scale])) for scale in style.levels):
        numeric = {names[at]: at for at, stored in enumerate(types) if _kind_of(stored) == "number"}
        numbers = _first_cells(numeric, min(rows, sample_rows(len(numeric))), head)
        answers = scales_of_columns(numbers, style)
        # A column that begins empty may yet hold answers.
        sample |= {name: cells for name, cells in numbers.items() if name in answers or not any(cells)}
    judged = judge(sample, style, count == rows, place)
    from_cells = {column.name: column for column in judged.columns if column.name in written}
    kinds = {stored: _kind_of(stored) for stored in set(types)}
    coded = set(filter(_is_numeric_category, kinds))
    index = _pandas_index(schema)
    columns = []
    for column_name, stored in zip(names, types):
        exclusion_reason = "identifier" if is_identifier(column_name) or column_name in index else None
        if column_name in from_cells and pa.types.is_dictionary(stored) and column_name not in judged.style.level_codes:
            columns.append(
                Column(column_name, "text", exclusion_reason=exclusion_reason, words=from_cells[column_name].words)
            )
        elif column_name in from_cells:
            columns.append(replace(from_cells[column_name], exclusion_reason=exclusion_reason))
        elif stored in coded:
            columns.append(Column(column_name, "number", stored.value_type, exclusion_reason or "category"))
        elif kinds[stored] == "nested":
            columns.append(
                Column(column_name, "nested", exclusion_reason=exclusion_reason, vector_type=_vector_type(stored))
            )
        else:
            columns.append(Column(column_name, kinds[stored], _passthrough_type(stored), exclusion_reason))
    return Metadata(
        name,
        with_asides(columns),
        judged.notes,
        style=judged.style,
        size=rows,
        estimated_rows=rows,
        rows_are_counted=True,
    )


def decoding(schema: pa.Schema) -> tuple[pa.Schema, dict[int, Decoder]]:
    """Return the schema that the columns mean, and by position how to decode those that are stored otherwise."""
    decoders: dict[int, Decoder] = {}
    for at, field in enumerate(list(schema)):
        if decoder := decoder_of(field):
            decoders[at] = decoder
            schema = schema.set(at, pa.field(field.name, pa.dictionary(pa.int32(), pa.string())))
        elif _is_numeric_category(field.type):
            decoders[at] = _category_values
    return schema, decoders


def _category_values(array: pa.Array) -> pa.Array:
    """Parquet gives the values already."""
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def stored_positions(metadata: Metadata, request: Request) -> dict[str, int]:
    """Return where each requested column is stored. Names cannot say, since the outline's have been tidied."""
    positions = {column.name: at for at, column in enumerate(metadata.columns)}
    return {name: positions[name] for name in request.names}


def decoded(table: pa.Table, decoders: Mapping[int, Decoder]) -> pa.Table:
    """Return the table with the columns at these positions decoded."""
    for at, decode in decoders.items():
        table = table.set_column(at, table.field(at).name, decode(table[at].combine_chunks()))
    return table


def _first_cells(positions: Mapping[str, int], count: int, head: Head) -> dict[str, list[str | None]]:
    if not positions or not count:
        return {name: [] for name in positions}
    table = head(list(positions.values()), count)
    return {
        name: [None if cell is None else str(cell) for cell in column.to_pylist()]
        for name, column in zip(positions, table.columns)
    }


def _holds_strings(stored: pa.DataType) -> bool:
    return _is_string(stored.value_type if pa.types.is_dictionary(stored) else stored)


def _is_string(stored: pa.DataType) -> bool:
    return pa.types.is_string(stored) or pa.types.is_large_string(stored) or pa.types.is_string_view(stored)


def _is_binary(stored: pa.DataType) -> bool:
    return pa.types.is_binary(stored) or pa.types.is_large_binary(stored) or pa.types.is_binary_view(stored)


def _is_numeric_category(stored: pa.DataType) -> bool:
    return pa.types.is_dictionary(stored) and _kind_of(stored.value_type) == "number"


def _kind_of(stored: pa.DataType) -> Kind:
    types = pa.types
    if types.is_integer(stored) or types.is_floating(stored) or types.is_decimal(stored):
        return "number"
    if _is_string(stored) or types.is_dictionary(stored) or _is_binary(stored):
        return "text"
    if types.is_boolean(stored):
        return "boolean"
    if types.is_temporal(stored):
        return "date"
    if types.is_null(stored):
        return "empty"
    return "nested"


def _vector_type(stored: pa.DataType) -> pa.DataType | None:
    """Return the type of the lists, if the column holds lists of numbers."""
    if isinstance(stored, pa.FixedShapeTensorType):
        stored = stored.storage_type
    is_list = isinstance(stored, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    return stored if is_list and _kind_of(stored.value_type) == "number" else None


def _passthrough_type(stored: pa.DataType) -> pa.DataType:
    """Return the type in which row tables carry a column: its own, unless some format could not write that."""
    plain = pa.types.is_primitive(stored) or pa.types.is_decimal(stored)
    return stored if plain and not pa.types.is_null(stored) else pa.string()


def _pandas_index(schema: pa.Schema) -> list[object]:
    """Return the names of the columns that were a data frame's index. An unstored range is listed as a dictionary."""
    if not schema.metadata or not schema.pandas_metadata:
        return []
    return schema.pandas_metadata.get("index_columns", [])


# PART: --skip-after-header where there are no header lines: it skips the first rows.


@dataclass(frozen=True)
class Top:
    """The first rows, which are not data."""

    rows: int = 0
    marks: tuple[str, ...] = ()
    cells: tuple[tuple[str, ...], ...] = ()

    def noted_in(self, metadata: Metadata) -> Metadata:
        if not self.rows:
            return metadata
        notes = (f"{counted(self.rows, 'row')} at the top skipped", *metadata.notes)
        columns = with_questions(
            metadata.columns, [column.name for column in metadata.columns], self.cells, metadata.style
        )
        return replace(metadata, columns=columns, notes=notes, lines_skipped=self.rows, marks=self.marks)


def top_of(name: str, width: int, rows: int, head: Head, options: Options) -> Top:
    if options.header_rows:
        raise UsageError(f"--header-rows is for text and workbooks, and {name} has no header lines. Leave it out.")
    asked = options.skip_after_header
    most = len(options.stored_parsing.skipped_lines) if asked is None else asked
    if not most or not rows:
        return Top()
    table = head(list(range(width)), min(rows, most + sample_rows(width)))
    columns = (["" if cell is None else str(cell) for cell in column.to_pylist()] for column in table.columns)
    first = list(zip(*columns))
    count = (
        count_known(options.stored_parsing, table.column_names, first, style_from(options))
        if asked is None
        else min(asked, rows)
    )
    return Top(count, marks_of(first[:count], first[count:]), tuple(first[:count]))


# PART: An Arrow table in memory as a source.


@dataclass(frozen=True)
class InMemory(Chunk):
    raw: RawBatch
    size: float

    def read(self) -> Iterator[RawBatch]:
        yield self.raw


@dataclass(frozen=True)
class TableSource(Source):
    table: pa.Table

    def chunks(self, request: Request) -> Iterator[Chunk]:
        for first, rows in table_slices(self.table, self.metadata, request):
            place = partial(row_place, self.metadata.name, self.metadata.lines_skipped + first)
            yield InMemory(RawBatch(rows, place, self.metadata.style), len(rows))


def open_table(table: pa.Table, name: str, options: Options) -> Source:
    style = style_from(options)
    if not table.num_columns:
        raise DataError(f"{name} has no columns.")
    table = table.slice(0, max(0, len(table) - options.skip_footer))
    top = top_of(name, table.num_columns, len(table), partial(_head, table), options)
    table = table.slice(top.rows)
    metadata = table_metadata(table, name, style, partial(row_place, name, top.rows))
    _, decoders = decoding(table.schema)
    return TableSource(top.noted_in(metadata), decoded(table, decoders))


def table_metadata(table: pa.Table, name: str, style: NumberStyle, place: Place) -> Metadata:
    return typed_metadata(name, table.schema, len(table), partial(_head, table), style, place)


def _head(table: pa.Table, columns: list[int], rows: int) -> pa.Table:
    return table.select(columns).slice(0, rows)


def table_slices(table: pa.Table, metadata: Metadata, request: Request) -> Iterator[tuple[int, pa.Table]]:
    """Yield the requested columns, a piece's worth of rows at a time, each with the position of its first row."""
    positions = stored_positions(metadata, request)
    requested = table.select(list(positions.values())).rename_columns(list(positions))
    step = request.rows_per_chunk(len(positions))
    for first in range(0, len(table), step):
        yield first, requested.slice(first, step)


def row_place(name: str, first: int, row: int, column: str | None = None) -> str:
    return f"{name}, row {first + row + 1}"


def passthrough_as(array: pa.Array, kind: pa.DataType) -> pa.Array:
    """Return the array in its column's `type`, from which one of several files may differ."""
    return array if array.type == kind else as_text(array).cast(kind)
