"""The outline of a table whose columns have types, as in Parquet, Feather, data frames and statistics packages."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import pyarrow as pa

from dimred_cli.sources.base import Column, Kind, Outline, Place, Request
from dimred_cli.sources.cells.levels import changes_numbers, codes_of
from dimred_cli.sources.cells.numbers import NumberStyle
from dimred_cli.sources.cells.sampling import judge, sample_rows, scales_of_columns
from dimred_cli.sources.columns.asides import with_asides
from dimred_cli.sources.columns.names import column_names, is_identifier
from dimred_cli.sources.typed.periods import Decoder, decoder_of

# Given the positions of some columns and a count, returns that many of their first rows.
Head = Callable[[list[int], int], pa.Table]


def typed_outline(name: str, schema: pa.Schema, rows: int, head: Head, style: NumberStyle, place: Place) -> Outline:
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
        aside = "identifier" if is_identifier(column_name) or column_name in index else None
        if column_name in from_cells and pa.types.is_dictionary(stored) and column_name not in judged.style.worded:
            columns.append(Column(column_name, "text", aside=aside, words=from_cells[column_name].words))
        elif column_name in from_cells:
            columns.append(replace(from_cells[column_name], aside=aside))
        elif stored in coded:
            columns.append(Column(column_name, "number", stored.value_type, aside or "category"))
        elif kinds[stored] == "nested":
            columns.append(Column(column_name, "nested", aside=aside, vector_type=_vector_type(stored)))
        else:
            columns.append(Column(column_name, kinds[stored], _carried_type(stored), aside))
    return Outline(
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


def stored_positions(outline: Outline, request: Request) -> dict[str, int]:
    """Return where each requested column is stored. Names cannot say, since the outline's have been tidied."""
    positions = {column.name: at for at, column in enumerate(outline.columns)}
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


def _carried_type(stored: pa.DataType) -> pa.DataType:
    """Return the type in which row tables carry a column: its own, unless some format could not write that."""
    plain = pa.types.is_primitive(stored) or pa.types.is_decimal(stored)
    return stored if plain and not pa.types.is_null(stored) else pa.string()


def _pandas_index(schema: pa.Schema) -> list[object]:
    """Return the names of the columns that were a data frame's index. An unstored range is listed as a dictionary."""
    if not schema.metadata or not schema.pandas_metadata:
        return []
    return schema.pandas_metadata.get("index_columns", [])
