"""Raw rows of any format to what a request asked for: a matrix of numbers, text and labels."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array, column_sums
from dimred_cli.core.arrow import as_text, scalar, strings
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.readers.numbers import not_a_number
from dimred_cli.readers.source import Place, RawBatch, Request


@dataclass(frozen=True)
class Batch:
    # Rows by `Request.numbers`, in column-major order and writable. NaN is missing.
    values: Array
    # It is false if no value is missing, which spares everyone a search.
    has_missing: bool
    texts: dict[str, pa.Array]
    labels: dict[str, pa.Array]
    place: Place
    # Which of several files the rows are from.
    file: int
    warnings: tuple[AnalysisWarning, ...] = ()

    def __len__(self) -> int:
        return len(self.values)


def to_batch(raw: RawBatch, request: Request) -> Batch:
    values = _numbers(raw, request.numbers)
    with np.errstate(all="ignore"):
        _blank_codes(values, raw, request.numbers)
        has_missing = not np.isfinite(column_sums(values)).all()
    if has_missing:
        _blank_infinities(values, raw, request.numbers)
    texts = {name: raw.table[name].combine_chunks() for name in request.texts}
    labels = {name: _label(raw, name) for name in request.labels}
    return Batch(values, has_missing, texts, labels, raw.place, raw.file, raw.warnings)


def numbers_of(raw: RawBatch, names: tuple[str, ...]) -> Array:
    """Return these columns as a matrix, in which NaN is missing."""
    return to_batch(raw, Request(names)).values


def without_na(text: pa.Array) -> pa.Array:
    """Return the text with null in place of NA."""
    import pyarrow.compute as pc

    is_na = pc.is_in(pc.utf8_trim_whitespace(text), strings(["NA"]))
    return pc.if_else(is_na, scalar(None), text)


def _label(raw: RawBatch, name: str) -> pa.Array:
    if name in raw.labels:
        return raw.labels[name]
    return as_text(raw.table[name].combine_chunks())


def _blank_codes(values: Array, raw: RawBatch, names: tuple[str, ...]) -> None:
    """A column of single-precision floats holds a code only roughly: 99999999 as 100000000."""
    for code in raw.style.missing_numbers:
        values[values == code] = np.nan
        rough = float(np.float32(code))
        if rough == code:
            continue
        if rough.is_integer():
            singles = {field.name for field in raw.table.schema if field.type == pa.float32()}
            singles.update(raw.numbers.singles if raw.numbers else ())
            values[(values == rough) & np.array([name in singles for name in names], dtype=bool)] = np.nan
        else:
            # Stata's floats arrive widened, and no measurement is -99.90000152587891.
            values[values == rough] = np.nan


def _blank_infinities(values: Array, raw: RawBatch, names: tuple[str, ...]) -> None:
    """An infinite value is refused, unless --na says that it means missing."""
    infinite = np.isinf(values)
    if not infinite.any():
        return
    if raw.style.missing.isdisjoint({"inf", "-inf"}):
        row, column = np.argwhere(infinite)[0].tolist()
        raise not_a_number(raw.place(row, names[column]), names[column], str(values[row, column]))
    values[infinite] = np.nan


def _numbers(raw: RawBatch, names: tuple[str, ...]) -> Array:
    """Return the named columns as a matrix, using whatever is converted already."""
    if raw.numbers is None:
        return _numbers_in_table(raw, names)
    converted_names, matrix, _ = raw.numbers
    if converted_names == names:
        return matrix
    converted = set(converted_names)
    done = [at for at, name in enumerate(names) if name in converted]
    rest = [at for at, name in enumerate(names) if name not in converted]
    values = np.empty((len(matrix), len(names)), order="F")
    values[:, done] = matrix
    values[:, rest] = _numbers_in_table(raw, tuple(names[at] for at in rest))
    return values


def _numbers_in_table(raw: RawBatch, names: tuple[str, ...]) -> Array:
    table = raw.table.select(names)
    types = table.schema.types
    answers = raw.style.level_codes
    if names and all(map(_is_quantity, set(types))) and answers.keys().isdisjoint(names):
        return _matrix(table, types)
    written = [at for at, kind in enumerate(types) if not _is_quantity(kind) or names[at] in answers]
    typed = [at for at, kind in enumerate(types) if _is_quantity(kind) and names[at] not in answers]
    values = np.empty((len(raw.table), len(names)), order="F")
    if written:
        from dimred_cli.readers.conversion import parse_numbers

        texts = {names[at]: as_text(table[at].combine_chunks()) for at in written}
        values[:, written] = parse_numbers(texts, raw.style, raw.place)
    if typed:
        values[:, typed] = _matrix(table.select(typed), [types[at] for at in typed])
    return values


def _matrix(table: pa.Table, types: list[pa.DataType]) -> Array:
    if set(types) != {pa.float64()}:
        floats = pa.schema([(name, pa.float64()) for name in table.column_names])
        table = table.cast(floats, safe=False)
    batches = table.combine_chunks().to_batches()
    if not batches:
        return np.empty((0, len(types)), order="F")
    return np.asarray(batches[0].to_tensor(null_to_nan=True, row_major=False))


def _is_quantity(kind: pa.DataType) -> bool:
    types = pa.types
    return types.is_floating(kind) or types.is_integer(kind) or types.is_boolean(kind) or types.is_null(kind)
