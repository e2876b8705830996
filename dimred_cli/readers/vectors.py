"""List columns of numbers, such as embeddings, expanded into the variables NAME[0], NAME[1] and so on.

The lists are copied straight into a batch's matrix, without an Arrow column for each element.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import to_arrow, to_floats, to_mask
from dimred_cli.core.errors import DataError
from dimred_cli.core.limits import MAX_COLUMNS
from dimred_cli.core.text import counted, named, quoted
from dimred_cli.readers.batches import numbers_of
from dimred_cli.readers.selection import element_name
from dimred_cli.readers.source import Chunk, Column, Numbers, RawBatch, Request, Source, TransformedChunk
from dimred_cli.readers.tables import Positions, as_index

# The search for a column's first list sizes its chunks as if the lists were this long.
_ASSUMED_LENGTH = 4096


class _Vector(NamedTuple):
    """A list column whose lists must all have one length."""

    name: str
    length: int
    type: pa.DataType
    # Where the first list is, which set the length.
    first_place: str

    def positions(self) -> dict[str, int]:
        """Return each element's position in the list, by the element's name."""
        return {element_name(self.name, at): at for at in range(self.length)}

    def lists_in(self, raw: RawBatch) -> pa.Array:
        """Return this column of a batch, or raise DataError if a list that is not null has the wrong length."""
        lists = _cast_lists(raw, self.name, self.type)
        lengths = to_floats(lists.value_lengths())
        unequal = (lengths != self.length) & ~np.isnan(lengths)
        if unequal.any():
            row = int(unequal.argmax())
            raise DataError(
                f"{raw.place(row)}, column {quoted(self.name)}: the list has "
                f"{counted(int(lengths[row]), 'value')}, where that in {self.first_place} has {self.length:,}. "
                "Give every list the same length, with null for one that is missing, or choose rows with --where."
            )
        return lists

    def to_matrix(self, lists: pa.Array) -> Array:
        """Return the lists as a matrix's rows: a view in the stored type, or floats if there are nulls or decimals."""
        elements = lists.flatten()
        is_plain = not elements.null_count and not pa.types.is_decimal(elements.type)
        values = (np.from_dlpack(elements) if is_plain else to_floats(elements)).reshape(-1, self.length)
        if not lists.null_count:
            return values
        matrix = np.full((len(lists), self.length), np.nan)
        matrix[to_mask(lists.is_valid())] = values
        return matrix


class _ElementRequest(NamedTuple):
    """The elements of one list column that a pass requests."""

    vector: _Vector
    # The elements that are requested as numbers: their names, their positions in a list and in the batch's matrix.
    numbers: tuple[str, ...]
    positions: Positions
    targets: Positions
    # The position in a list of each element that is requested as text or as labels.
    others: Mapping[str, int]


@dataclass(frozen=True)
class VectorSource(Source):
    """Another source, with a column for each element of some of its list columns."""

    inner: Source
    vectors: tuple[_Vector, ...]

    def inner_sources(self) -> Sequence[Source]:
        return [self.inner]

    def chunks(self, request: Request) -> Iterator[Chunk]:
        names = set(request.names)
        elements = {vector: vector.positions() for vector in self.vectors}
        needed = [vector for vector in self.vectors if vector.name in names or not names.isdisjoint(elements[vector])]
        own = request.restrict(names.difference(*elements.values())).with_texts([vector.name for vector in needed])
        own = replace(own, list_width=request.list_width + sum(vector.length for vector in needed))
        requests = [_request_elements(vector, elements[vector], request) for vector in needed]
        expand = partial(_expand_batch, requests, request.numbers)
        return (TransformedChunk(chunk, expand, chunk.size) for chunk in self.inner.chunks(own))

    def kept_rows(self) -> Array | slice:
        return self.inner.kept_rows()


def expand_lists(source: Source, names: Collection[str]) -> Source:
    """Return the source with each of the named list columns followed by a numeric column for each of its elements.

    The source is read as far as each column's first list that has values, which sets the length. Raise DataError if
    there is no such list, or if an element's name is a column's already.
    """
    metadata = source.metadata
    vectors = []
    columns = []
    for column in metadata.columns:
        if column.name not in names or column.vector_type is None:
            columns.append(column)
            continue
        vector = _measure_vector(source, column.name, column.vector_type)
        passthrough = pa.float32() if _holds_singles(vector.type) else pa.float64()
        vectors.append(vector)
        columns.append(replace(column, type=vector.type))
        columns += [Column(name, "number", passthrough, element_of=column.name) for name in vector.positions()]
    elements = {name for vector in vectors for name in vector.positions()}
    if shared := [column.name for column in metadata.columns if column.name in elements]:
        raise DataError(f"{metadata.name} has {named(shared)} both as a column and in a list. Rename the list column.")
    return VectorSource(replace(metadata, columns=tuple(columns)), source, tuple(vectors))


def _measure_vector(source: Source, name: str, list_type: pa.DataType) -> _Vector:
    """Return a list column with the length of its first non-empty list. Raise DataError for none, or a huge one."""
    rows = 0
    # In every format, a remote request reads nothing ahead of what is asked for.
    for chunk in source.chunks(Request(texts=(name,), list_width=_ASSUMED_LENGTH, remote=True)):
        for raw in chunk.read():
            rows += len(raw.table)
            lengths = to_floats(_cast_lists(raw, name, list_type).value_lengths())
            if not (lengths > 0).any():
                continue
            row = int((lengths > 0).argmax())
            length = int(lengths[row])
            if length > MAX_COLUMNS:
                raise DataError(
                    f"{raw.place(row)} has a list of {length:,} values, and the limit is {MAX_COLUMNS:,}. "
                    "Keep fewer variables in the file."
                )
            return _Vector(name, length, list_type, raw.place(row))
    if not rows:
        raise source.metadata.no_rows_error()
    raise DataError(f"{source.metadata.name}: every list in {quoted(name)} is null or empty. Choose other --columns.")


def _cast_lists(raw: RawBatch, name: str, list_type: pa.DataType) -> pa.Array:
    """Return a batch's list column cast to `list_type`, since files may differ in type, or raise DataError."""
    column = raw.table[name]
    lists = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if isinstance(lists, pa.ExtensionArray):
        lists = lists.storage
    if lists.type == list_type:
        return lists
    if pa.types.is_null(lists.type) or not len(lists):
        return pa.nulls(len(lists), list_type)
    try:
        return lists.cast(list_type, safe=False)
    except pa.ArrowException:
        raise DataError(
            f"{raw.place(0)}: {quoted(name)} is absent or holds no lists of numbers, unlike in other files. "
            "Give every file the same columns."
        ) from None


def _holds_singles(list_type: pa.DataType) -> bool:
    """Return whether the lists' elements are single-precision floats. A file that lacks the column has no list type."""
    return getattr(list_type, "value_type", None) == pa.float32()


def _request_elements(vector: _Vector, positions: Mapping[str, int], request: Request) -> _ElementRequest:
    """Return the part of a request that concerns one list column, given the `positions` of its elements by name."""
    targets = {name: at for at, name in enumerate(request.numbers) if name in positions}
    return _ElementRequest(
        vector,
        numbers=tuple(targets),
        positions=as_index([positions[name] for name in targets]),
        targets=as_index(list(targets.values())),
        others={name: positions[name] for name in (*request.texts, *request.labels) if name in positions},
    )


def _expand_batch(requests: Sequence[_ElementRequest], names: tuple[str, ...], raw: RawBatch) -> RawBatch:
    """Return the batch with the requested elements added, and with all the numeric columns `names` as one matrix."""
    table = raw.table
    values = np.empty((len(table), len(names)), order="F")
    singles = list(raw.numbers.singles if raw.numbers else ())
    for vector, numbers, positions, targets, others in requests:
        lists = vector.lists_in(raw)
        matrix = vector.to_matrix(lists)
        values[:, targets] = matrix[:, positions]
        is_single = _holds_singles(raw.table[vector.name].type)
        if is_single:
            singles += numbers
        table = table.set_column(table.schema.get_field_index(vector.name), vector.name, lists)
        for name, at in others.items():
            table = table.append_column(name, to_arrow(matrix[:, at].astype(np.float32 if is_single else np.float64)))
    if sum(len(request.numbers) for request in requests) < len(names):
        elements = {name for request in requests for name in request.numbers}
        plain = {name: at for at, name in enumerate(names) if name not in elements}
        values[:, list(plain.values())] = numbers_of(raw, tuple(plain))
    return replace(raw, table=table, numbers=Numbers(names, values, tuple(singles)))
