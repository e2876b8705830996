"""List columns of numbers as the variables NAME[0], NAME[1] and so on. The lists go straight to the matrix."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import to_arrow, to_floats, to_mask
from dimred_cli.core.errors import DataError
from dimred_cli.core.limits import MAX_COLUMNS
from dimred_cli.core.text import counted, named, quoted
from dimred_cli.readers.batches import numbers_of
from dimred_cli.readers.names import element_name
from dimred_cli.readers.source import Amended, Chunk, Column, Numbers, Place, RawBatch, Request, Source
from dimred_cli.readers.tables import Positions, compact

# The search for the first list reads pieces as if the lists were this long.
_USUAL_LENGTH = 4096


@dataclass(frozen=True)
class _Vector:
    name: str
    length: int
    type: pa.DataType
    # Where the list that set the length is.
    first_place: str

    def lists_in(self, raw: RawBatch) -> pa.Array:
        """Return the column, in which every list that is not null has the length."""
        lists = _lists(raw, self.name, self.type)
        lengths = to_floats(lists.value_lengths())
        unequal = (lengths != self.length) & ~np.isnan(lengths)
        if unequal.any():
            row = int(unequal.argmax())
            raise DataError(
                f"{raw.place(row, self.name)}, column {quoted(self.name)}: the list has "
                f"{counted(int(lengths[row]), 'value')}, where that in {self.first_place} has {self.length:,}. "
                "Give every list the same length, with null for one that is missing, or choose rows with --where."
            )
        return lists

    def matrix(self, lists: pa.Array) -> Array:
        """Return rows by elements, with NaN for whatever is null. Without nulls it is a view of the lists."""
        elements = lists.flatten()
        is_plain = not elements.null_count and not pa.types.is_decimal(elements.type)
        values = (np.from_dlpack(elements) if is_plain else to_floats(elements)).reshape(-1, self.length)
        if not lists.null_count:
            return values
        matrix = np.full((len(lists), self.length), np.nan)
        matrix[to_mask(lists.is_valid())] = values
        return matrix


@dataclass(frozen=True)
class _Share:
    """What a request wants of one vector."""

    vector: _Vector
    # The elements that are wanted as numbers: their names, where they are in a list, and where they go.
    numbers: tuple[str, ...]
    positions: Positions
    targets: Positions
    # Those that are wanted as text or as labels.
    cells: Mapping[str, int]


@dataclass(frozen=True)
class VectorSource(Source):
    inner: Source
    vectors: tuple[_Vector, ...]

    def chunks(self, request: Request) -> Iterator[Chunk]:
        wanted = set(request.names)
        elements = {vector: _positions(vector) for vector in self.vectors}
        read = [vector for vector in self.vectors if vector.name in wanted or not wanted.isdisjoint(elements[vector])]
        own = request.within(wanted.difference(*elements.values()))
        own = replace(
            own,
            texts=tuple(dict.fromkeys((*own.texts, *(vector.name for vector in read)))),
            list_width=request.list_width + sum(vector.length for vector in read),
        )
        shares = [_share_of(vector, elements[vector], request) for vector in read]
        amend = partial(_with_elements, shares, request.numbers)
        return (Amended(chunk, amend, chunk.size) for chunk in self.inner.chunks(own))

    def kept_rows(self) -> Array | slice:
        return self.inner.kept_rows()

    def expect_replay(self) -> None:
        self.inner.expect_replay()

    def release_replay(self) -> None:
        self.inner.release_replay()


def with_elements(source: Source, names: Collection[str]) -> Source:
    """Return the source with the elements after each of these list columns."""
    vectors = []
    columns = []
    for column in source.metadata.columns:
        if column.name not in names or column.vector_type is None:
            columns.append(column)
            continue
        vector = _measured(source, column.name, column.vector_type)
        passthrough = pa.float32() if _holds_singles(vector.type) else pa.float64()
        vectors.append(vector)
        columns.append(replace(column, type=vector.type))
        columns += [Column(name, "number", passthrough, element_of=column.name) for name in _positions(vector)]
    metadata = source.metadata
    elements = {name for vector in vectors for name in _positions(vector)}
    if shared := [column.name for column in metadata.columns if column.name in elements]:
        raise DataError(f"{metadata.name} has {named(shared)} both as a column and in a list. Rename the list column.")
    return VectorSource(replace(metadata, columns=tuple(columns)), source, tuple(vectors))


def _positions(vector: _Vector) -> dict[str, int]:
    return {element_name(vector.name, at): at for at in range(vector.length)}


def _measured(source: Source, name: str, kind: pa.DataType) -> _Vector:
    """The first list with values sets the length."""
    rows = 0
    # A remote piece is read only as far as it is asked for, in any format.
    for chunk in source.chunks(Request(texts=(name,), list_width=_USUAL_LENGTH, remote=True)):
        for raw in chunk.read():
            rows += len(raw.table)
            lengths = to_floats(_lists(raw, name, kind).value_lengths())
            if (lengths > 0).any():
                row = int((lengths > 0).argmax())
                return _Vector(name, _within_limit(int(lengths[row]), raw.place, row), kind, raw.place(row, name))
    if not rows:
        raise source.metadata.no_rows()
    raise DataError(f"{source.metadata.name}: every list in {quoted(name)} is null or empty. Choose other --columns.")


def _within_limit(length: int, place: Place, row: int) -> int:
    if length > MAX_COLUMNS:
        raise DataError(
            f"{place(row, None)} has a list of {length:,} values, and the limit is {MAX_COLUMNS:,}. "
            "Keep fewer variables in the file."
        )
    return length


def _lists(raw: RawBatch, name: str, kind: pa.DataType) -> pa.Array:
    """Return the column in its outline's type, from which one of several files may differ."""
    column = raw.table[name]
    lists = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if isinstance(lists, pa.ExtensionArray):
        lists = lists.storage
    if lists.type == kind:
        return lists
    if pa.types.is_null(lists.type) or not len(lists):
        return pa.nulls(len(lists), kind)
    try:
        return lists.cast(kind, safe=False)
    except pa.ArrowException:
        raise DataError(
            f"{raw.place(0, name)}: {quoted(name)} is absent or holds no lists of numbers, unlike in other files. "
            "Give every file the same columns."
        ) from None


def _holds_singles(stored: pa.DataType) -> bool:
    return not pa.types.is_null(stored) and stored.value_type == pa.float32()


def _share_of(vector: _Vector, positions: Mapping[str, int], request: Request) -> _Share:
    targets = {name: at for at, name in enumerate(request.numbers) if name in positions}
    return _Share(
        vector,
        tuple(targets),
        compact([positions[name] for name in targets]),
        compact(list(targets.values())),
        {name: positions[name] for name in (*request.texts, *request.labels) if name in positions},
    )


def _with_elements(shares: Sequence[_Share], names: tuple[str, ...], raw: RawBatch) -> RawBatch:
    """Return the rows with all of `names` as one matrix."""
    table = raw.table
    values = np.empty((len(table), len(names)), order="F")
    singles = list(raw.numbers.singles if raw.numbers else ())
    for share in shares:
        vector = share.vector
        lists = vector.lists_in(raw)
        matrix = vector.matrix(lists)
        values[:, share.targets] = matrix[:, share.positions]
        is_single = _holds_singles(raw.table[vector.name].type)
        if is_single:
            singles += share.numbers
        table = table.set_column(table.schema.get_field_index(vector.name), vector.name, lists)
        for name, at in share.cells.items():
            table = table.append_column(name, to_arrow(matrix[:, at].astype(np.float32 if is_single else np.float64)))
    if sum(len(share.numbers) for share in shares) < len(names):
        elements = {name for share in shares for name in share.numbers}
        others = {name: at for at, name in enumerate(names) if name not in elements}
        values[:, list(others.values())] = numbers_of(raw, tuple(others))
    return replace(raw, table=table, numbers=Numbers(names, values, tuple(singles)))
