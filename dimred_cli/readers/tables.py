"""An Arrow table in memory as a source, and what all formats with typed columns have in common.

Parquet, Feather, NumPy, data frames and the files of statistics packages all derive their metadata here.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import as_text, strings
from dimred_cli.core.errors import DataError, DimredError, UsageError, reason_of
from dimred_cli.core.options import Options
from dimred_cli.core.text import counted
from dimred_cli.readers.csv_header import count_rows_to_skip, hash_skipped_rows
from dimred_cli.readers.inference import (
    infer_columns,
    infer_scales,
    label_with_questions,
    revise_exclusions,
    sample_rows,
    style_from,
)
from dimred_cli.readers.levels import changes_numbers, codes_of
from dimred_cli.readers.recoding import with_recoding
from dimred_cli.readers.selection import column_names, is_identifier
from dimred_cli.readers.source import Chunk, Column, InMemoryChunk, Kind, Metadata, Place, RawBatch, Request, Source
from dimred_cli.runtime.files import FileVersion

# A function from the positions of some columns, and a count, to that many of the columns' first rows.
Head = Callable[[list[int], int], pa.Table]
# A function from a column as it is stored to the values that the column stands for.
Decoder = Callable[[pa.Array], pa.Array]
# An index for some columns of a matrix. A slice selects them without a copy.
Positions = slice | Array

# Older files name periods by these frequencies, which pandas no longer accepts.
_RENAMED_FREQUENCIES = {"A": "Y", "H": "h", "T": "min", "S": "s", "L": "ms", "U": "us", "N": "ns"}


@dataclass(frozen=True)
class TableSource(Source):
    """An Arrow table in memory."""

    table: pa.Table

    def chunks(self, request: Request) -> Iterator[Chunk]:
        metadata = self.metadata
        positions = stored_positions(metadata, request)
        requested = self.table.select(list(positions.values())).rename_columns(list(positions))
        step = request.rows_per_chunk(len(positions))
        for first in range(0, len(self.table), step):
            place = partial(row_place, metadata.name, metadata.lines_skipped + first)
            yield InMemoryChunk(RawBatch(requested.slice(first, step), place, metadata.style))


class SkippedRows(NamedTuple):
    """The first rows of a typed table, which --skip-after-header or a model says are not data."""

    # The cells of each row, as text.
    cells: Sequence[Sequence[str]] = ()
    hashes: tuple[str, ...] = ()

    @property
    def rows(self) -> int:
        """The number of skipped rows."""
        return len(self.cells)

    def add_to(self, metadata: Metadata) -> Metadata:
        """Return the metadata with the count and hashes of these rows, and with any variable labels that they hold."""
        if not self.rows:
            return metadata
        return replace(
            metadata,
            columns=label_with_questions(metadata.columns, self.cells, metadata.style),
            notes=(f"{counted(self.rows, 'row')} at the top skipped", *metadata.notes),
            lines_skipped=self.rows,
            skipped_line_hashes=self.hashes,
        )


def open_table(table: pa.Table, name: str, options: Options) -> Source:
    """Return an Arrow table as a source, which messages call by `name`. Raise DataError if it has no columns."""
    if not table.num_columns:
        raise DataError(f"{name} has no columns.")
    end = max(0, len(table) - options.skip_footer)
    metadata = read_metadata(
        name, table.schema, end, lambda columns, rows: table.select(columns).slice(0, rows), options
    )
    rows = table.slice(metadata.lines_skipped, end - metadata.lines_skipped)
    return TableSource(metadata, decode_columns(rows, find_decoders(table.schema)))


def read_metadata(name: str, schema: pa.Schema, rows: int, head: Head, options: Options) -> Metadata:
    """Return the metadata of a typed table that has `rows` rows above any footer, of which the first may be skipped."""
    skipped = find_skipped_rows(name, len(schema), rows, head, options)

    def head_of_data(columns: list[int], count: int) -> pa.Table:
        return head(columns, skipped.rows + count).slice(skipped.rows)

    place = partial(row_place, name, skipped.rows)
    return skipped.add_to(infer_metadata(name, schema, rows - skipped.rows, head_of_data, options, place))


def find_skipped_rows(name: str, width: int, rows: int, head: Head, options: Options) -> SkippedRows:
    """Return the first rows to skip in a table without header lines: as many as asked, or those that a model knows.

    `rows` counts the rows above any footer. --header-rows raises UsageError, since such a table has no use for it.
    """
    if options.header_rows:
        raise UsageError(f"--header-rows is for text and workbooks, and {name} has no header lines. Leave it out.")
    count = options.skip_after_header
    max_count = len(options.stored_parsing.skipped_lines) if count is None else count
    if not max_count or not rows:
        return SkippedRows()
    table = head(list(range(width)), min(rows, max_count + sample_rows(width)))
    columns = (["" if cell is None else str(cell) for cell in column.to_pylist()] for column in table.columns)
    first = list(zip(*columns))
    if count is None:
        count = count_rows_to_skip(options.stored_parsing, table.column_names, first, style_from(options))
    return SkippedRows(first[:count], hash_skipped_rows(first[:count], first[count:]))


def infer_metadata(name: str, schema: pa.Schema, rows: int, head: Head, options: Options, place: Place) -> Metadata:
    """Return the metadata of a typed table. Strings may hold numbers, so their kinds are inferred as in a CSV file."""
    names, name_notes = column_names(schema.names, name)
    style = with_recoding(style_from(options), options, names)
    types = schema.types
    decoders = find_decoders(schema)
    for at in decoders:
        if _label_function(schema.field(at)):
            types[at] = pa.dictionary(pa.int32(), pa.string())
    # Each distinct type is examined once, since a table may have hundreds of thousands of columns.
    kinds = {stored: _kind_of(stored) for stored in set(types)}
    string_types = set(filter(_holds_strings, kinds))
    numeric_categories = set(filter(_is_numeric_category, kinds))

    texts = {names[at]: at for at, stored in enumerate(types) if stored in string_types and at not in decoders}
    count = min(rows, sample_rows(len(texts)))
    sample = _first_cells(texts, count, head)
    if any(changes_numbers(codes_of([scale])) for scale in style.levels):
        numeric = {names[at]: at for at, stored in enumerate(types) if kinds[stored] == "number"}
        numbers = _first_cells(numeric, min(rows, sample_rows(len(numeric))), head)
        scales = infer_scales(numbers, style)
        # A column that begins empty may yet hold answers.
        sample |= {name: cells for name, cells in numbers.items() if name in scales or not any(cells)}
    inference = infer_columns(sample, style, count == rows, place)
    inferred = {column.name: column for column in inference.columns if column.name in texts}

    # These columns were a data frame's index. A RangeIndex is listed as a dict, and not by name.
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    style = inference.style
    converted = {*style.level_codes, *style.numbered, *style.extracted}
    converted.update(own_name for rule in style.recodes for own_name in rule.columns)
    columns = []
    for own_name, stored in zip(names, types):
        reason = "identifier" if is_identifier(own_name) or own_name in index else None
        if own_name in inferred and pa.types.is_dictionary(stored) and own_name not in converted:
            column = Column(own_name, "text", exclusion_reason=reason, words=inferred[own_name].words)
        elif own_name in inferred:
            column = replace(inferred[own_name], exclusion_reason=reason)
        elif stored in numeric_categories:
            column = Column(own_name, "number", stored.value_type, reason or "category")
        elif kinds[stored] == "nested":
            column = Column(own_name, "nested", exclusion_reason=reason, vector_type=_vector_type(stored))
        else:
            column = Column(own_name, kinds[stored], _passthrough_type(stored), reason)
        columns.append(column)
    return Metadata(
        name,
        revise_exclusions(columns),
        (*name_notes, *inference.notes),
        style=style,
        size=rows,
        estimated_rows=rows,
        rows_are_counted=True,
    )


def _first_cells(positions: Mapping[str, int], count: int, head: Head) -> dict[str, list[str | None]]:
    """Return the first `count` cells, as text, of each named column, given its position."""
    if not positions or not count:
        return {name: [] for name in positions}
    table = head(list(positions.values()), count)
    return {
        name: [None if cell is None else str(cell) for cell in column.to_pylist()]
        for name, column in zip(positions, table.columns)
    }


def _kind_of(stored: pa.DataType) -> Kind:
    """Return the kind of column, such as "number" or "text", that an Arrow type holds."""
    types = pa.types
    if types.is_integer(stored) or types.is_floating(stored) or types.is_decimal(stored):
        return "number"
    is_binary = types.is_binary(stored) or types.is_large_binary(stored) or types.is_binary_view(stored)
    if _holds_strings(stored) or types.is_dictionary(stored) or is_binary:
        return "text"
    if types.is_boolean(stored):
        return "boolean"
    if types.is_temporal(stored):
        return "date"
    return "empty" if types.is_null(stored) else "nested"


def _holds_strings(stored: pa.DataType) -> bool:
    """Return whether the type is any kind of string, or a dictionary of strings."""
    values = stored.value_type if pa.types.is_dictionary(stored) else stored
    return pa.types.is_string(values) or pa.types.is_large_string(values) or pa.types.is_string_view(values)


def _is_numeric_category(stored: pa.DataType) -> bool:
    """Return whether an Arrow type is a dictionary of numbers, as a pandas categorical of numbers is."""
    return pa.types.is_dictionary(stored) and _kind_of(stored.value_type) == "number"


def _vector_type(stored: pa.DataType) -> pa.DataType | None:
    """Return the list type of a column that holds lists or tensors of numbers, and None for any other column."""
    if isinstance(stored, pa.FixedShapeTensorType):
        stored = stored.storage_type
    is_list = isinstance(stored, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    return stored if is_list and _kind_of(stored.value_type) == "number" else None


def _passthrough_type(stored: pa.DataType) -> pa.DataType:
    """Return the type in which a column is copied to outputs: its own if primitive or decimal, and otherwise string."""
    is_plain = pa.types.is_primitive(stored) or pa.types.is_decimal(stored)
    return stored if is_plain and not pa.types.is_null(stored) else pa.string()


def find_decoders(schema: pa.Schema) -> dict[int, Decoder]:
    """Return a decoder, by position, for each column that holds pandas' periods or intervals, or numeric categories."""
    decoders: dict[int, Decoder] = {}
    for at, field in enumerate(schema):
        if label_of := _label_function(field):
            decoders[at] = partial(_to_labels, label_of)
        elif _is_numeric_category(field.type):
            decoders[at] = _category_values
    return decoders


def decode_columns(table: pa.Table, decoders: Mapping[int, Decoder]) -> pa.Table:
    """Return the table with each decoder applied to the column at its position."""
    for at, decode in decoders.items():
        table = table.set_column(at, table.field(at).name, decode(table[at].combine_chunks()))
    return table


def _category_values(array: pa.Array) -> pa.Array:
    """Return the numbers that a categorical column stands for. Arrow's Parquet reader gives those already."""
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def _label_function(field: pa.Field) -> Callable[..., str] | None:
    """Return a function that writes a stored value as pandas shows it, if the column holds periods or intervals.

    Arrow stores these as bare numbers, and gives them their extension type only if pandas has been imported.
    """
    stored = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    if isinstance(stored, pa.ExtensionType):
        name, details = stored.extension_name.encode(), stored.__arrow_ext_serialize__()
    else:
        metadata = field.metadata or {}
        name, details = metadata.get(b"ARROW:extension:name", b""), metadata.get(b"ARROW:extension:metadata", b"")
    if name == b"pandas.period":
        return partial(_period_label, json.loads(details)["freq"])
    if name == b"pandas.interval":
        return partial(_interval_label, json.loads(details)["closed"])
    return None


def _to_labels(label_of: Callable[..., str], array: pa.Array) -> pa.Array:
    """Return the label of each value, dictionary-encoded so that a label such as 2020 is never taken for a number."""
    if pa.types.is_dictionary(array.type):
        return _to_labels(label_of, array.dictionary).take(array.indices)
    if isinstance(array, pa.ExtensionArray):
        array = array.storage
    if pa.types.is_integer(array.type):
        # Few periods are distinct, and pandas is slow to write one.
        encoded = array.dictionary_encode()
        labels = strings([label_of(value) for value in encoded.dictionary.to_pylist()])
        return pa.DictionaryArray.from_arrays(encoded.indices, labels)
    return strings([None if value is None else label_of(value) for value in array.to_pylist()]).dictionary_encode()


def _period_label(frequency: str, ordinal: int) -> str:
    """Return the text of a pandas period, such as 2020Q1, from its stored frequency and ordinal."""
    import pandas as pd

    current = re.sub(r"^([0-9]*)([AHTSLUN])\b", lambda old: old[1] + _RENAMED_FREQUENCIES[old[2]], frequency)
    return str(pd.Period(ordinal=ordinal, freq=current))


def _interval_label(closed: str, ends: Mapping[str, object]) -> str:
    """Return the text of a pandas interval, such as (0, 10]."""
    opening = "[" if closed in ("left", "both") else "("
    closing = "]" if closed in ("right", "both") else ")"
    return f"{opening}{ends['left']}, {ends['right']}{closing}"


def stored_positions(metadata: Metadata, request: Request) -> dict[str, int]:
    """Return the position of each requested column. Stored names cannot be used, since the metadata's are cleaned."""
    positions = {column.name: at for at, column in enumerate(metadata.columns)}
    return {name: positions[name] for name in request.names}


def as_index(positions: Sequence[int]) -> Positions:
    """Return the positions as a slice if they are consecutive, and otherwise as an array."""
    first = positions[0] if positions else 0
    stop = first + len(positions)
    return slice(first, stop) if list(positions) == list(range(first, stop)) else np.array(positions)


def row_place(name: str, first: int, row: int) -> str:
    """Return a text such as "data.parquet, row 8" for a row of a batch that starts at `first`."""
    return f"{name}, row {first + row + 1}"


def cast_passthrough(array: pa.Array, kind: pa.DataType) -> pa.Array:
    """Return an input column that outputs copy, cast to the type `kind`, since input files may differ in type."""
    return array if array.type == kind else as_text(array).cast(kind)


@contextmanager
def reading_as(name: str, format_name: str, errors: tuple[type[Exception], ...] = (Exception,)) -> Iterator[None]:
    """Turn these errors of a library into one DataError, which says that the file is damaged or in another format."""
    try:
        yield
    except DimredError:
        raise
    except errors as error:
        raise DataError(
            f"Cannot read {name} as {format_name}: {reason_of(error)}. "
            "Check that the file is whole, or set --input-format."
        ) from None


@contextmanager
def open_binary(
    name: str, file_version: FileVersion, format_name: str, errors: tuple[type[Exception], ...]
) -> Iterator[pa.NativeFile]:
    """Yield the file opened for Arrow, as `reading_as` this format, and check afterwards that it has not changed."""
    with reading_as(name, format_name, errors):
        try:
            with file_version.open_for_arrow() as file:
                yield file
        except errors:
            # If the file changed while it was read, that is the better explanation.
            file_version.check()
            raise
    file_version.check()
