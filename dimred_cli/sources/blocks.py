"""Raw rows of any format to what a request asked for: a matrix of numbers, text and labels."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import as_text, scalar, strings
from dimred_cli.sources.base import Place, Raw, Request
from dimred_cli.sources.cells.numbers import not_a_number, parse_numbers


@dataclass(frozen=True)
class Block:
    # Rows by `Request.numbers`, in column-major order and writable. NaN is missing.
    values: Array
    # False if no value is missing, which spares everyone a search.
    has_gaps: bool
    texts: dict[str, pa.Array]
    labels: dict[str, pa.Array]
    place: Place
    file: int

    def __len__(self) -> int:
        return len(self.values)


def to_block(raw: Raw, request: Request) -> Block:
    values = _numbers(raw, request.numbers)
    with np.errstate(all="ignore"):
        for code in raw.style.missing_numbers:
            # A file of single-precision floats holds -99.9 only roughly.
            values[(values == code) | (values == float(np.float32(code)))] = np.nan
        has_gaps = not np.isfinite(values.sum())
    if has_gaps and (infinite := np.isinf(values)).any():
        if not {"inf", "-inf"} & raw.style.missing:
            row, column = np.argwhere(infinite)[0]
            name = request.numbers[column]
            raise not_a_number(raw.place(int(row), name), name, str(values[row, column]))
        values[infinite] = np.nan
    texts = {name: raw.table[name].combine_chunks() for name in request.texts}
    labels = {
        name: raw.labels[name] if name in raw.labels else as_text(raw.table[name].combine_chunks())
        for name in request.labels
    }
    return Block(values, has_gaps, texts, labels, raw.place, raw.file)


def without_na(text: pa.Array) -> pa.Array:
    import pyarrow.compute as pc

    return pc.if_else(pc.is_in(pc.utf8_trim_whitespace(text), strings(["NA"])), scalar(None), text)


def _numbers(raw: Raw, names: tuple[str, ...]) -> Array:
    if raw.converted:
        done, matrix = raw.converted
        if done == names:
            return matrix
        in_matrix, values = set(done), np.empty((len(matrix), len(names)), order="F")
        rest = [at for at, name in enumerate(names) if name not in in_matrix]
        values[:, np.delete(np.arange(len(names)), rest)] = matrix
        values[:, rest] = _numbers(replace(raw, converted=None), tuple(names[at] for at in rest))
        return values
    table = raw.table.select(names)
    types = table.schema.types
    if names and all(map(_is_quantity, set(types))):
        return _matrix(table, types)
    values = np.empty((len(raw.table), len(names)), order="F")
    if written := [at for at, kind in enumerate(types) if not _is_quantity(kind)]:
        texts = {names[at]: as_text(table[at].combine_chunks()) for at in written}
        values[:, written] = parse_numbers(texts, raw.style, raw.place)
    if direct := [at for at, kind in enumerate(types) if _is_quantity(kind)]:
        values[:, direct] = _matrix(table.select(direct), [types[at] for at in direct])
    return values


def _matrix(table: pa.Table, types: list[pa.DataType]) -> Array:
    if set(types) != {pa.float64()}:
        table = table.cast(pa.schema([(name, pa.float64()) for name in table.column_names]), safe=False)
    return np.asarray(table.to_tensor(null_to_nan=True, row_major=False))


def _is_quantity(kind: pa.DataType) -> bool:
    types = pa.types
    return types.is_floating(kind) or types.is_integer(kind) or types.is_boolean(kind) or types.is_null(kind)
