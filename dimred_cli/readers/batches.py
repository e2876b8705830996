"""Conversion of a reader's raw batch to what a pass requested: a matrix of numbers, text columns and labels."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import as_text, scalar, strings
from dimred_cli.core.warnings import AnalysisWarning, Finding
from dimred_cli.kernel.totals import ColumnTotals
from dimred_cli.readers.bad_cells import BadCells
from dimred_cli.readers.recoding import Recoder, recode_labels
from dimred_cli.readers.source import CHUNK_ROWS, Cell, Place, RawBatch, Request

# Arrow's columns are copied this many cells at a time, since malloc seldom reuses Arrow's larger, aligned blocks.
_CELLS_PER_TENSOR = 100_000

# For each column of --extract-numbers that has a unit in a batch: the unit, and the cells that have it.
Units = dict[str, tuple[str, BadCells]]


@dataclass(frozen=True)
class Batch:
    """Consecutive rows, with each column in the form that a `Request` asked for."""

    # A writable, column-major matrix with one column for each of `Request.numbers`. NaN is a missing value.
    values: Array
    # If this is false, no value is missing, and callers need not search for NaN.
    has_missing: bool
    texts: dict[str, pa.Array]
    labels: dict[str, pa.Array]
    place: Place
    # The position of the rows' file among several input files.
    file: int
    warnings: tuple[AnalysisWarning, ...] = ()
    # What a tolerant request passed over. `RawBatch` describes `bad_line`.
    bad_cells: list[BadCells] = field(default_factory=list)
    bad_line: Callable[[], Finding] | None = None
    units: Units = field(default_factory=dict)
    # The totals of `values`, if they are known already.
    totals: ColumnTotals | None = None

    def __len__(self) -> int:
        return len(self.values)


def to_batch(raw: RawBatch, request: Request) -> Batch:
    """Return the requested columns of a raw batch. A bad cell raises DataError, unless the request is tolerant."""
    names = request.numbers
    texts = {name: raw.table[name].combine_chunks() for name in request.texts}
    labels = {
        name: raw.labels[name] if name in raw.labels else as_text(raw.table[name].combine_chunks())
        for name in request.labels
    }
    labels = {name: recode_labels(name, own, raw.style) for name, own in labels.items()}

    bad_cells: list[BadCells] = []
    units: Units = {}
    recoder = Recoder(raw.style, names, len(raw.table)) if raw.style.recodes else None
    values = _to_matrix(replace(raw, table=recoder.match_texts(raw.table)) if recoder else raw, names, bad_cells, units)
    with np.errstate(all="ignore"):
        if recoder:
            recoder.match_numbers(values)
        _mask_missing_codes(values, raw, names)
        if recoder:
            recoder.write(values)
        is_as_read = raw.numbers and values is raw.numbers.values and not (recoder or raw.style.missing_numbers)
        totals = (raw.numbers.totals if raw.numbers and is_as_read else None) or ColumnTotals.of(values)
        if np.isinf([totals.low, totals.high]).any():
            bad_cells += _mask_infinities(values, raw, names)
            totals = ColumnTotals.of(values)
    bad_cells.sort(key=lambda cells: cells.first.row)
    if bad_cells and not request.tolerant:
        raise bad_cells[0].error()
    batch = Batch(values, bool(totals.missing.any()), texts, labels, raw.place, raw.file, raw.warnings)
    return replace(batch, bad_cells=bad_cells, bad_line=raw.bad_line, units=units, totals=totals)


def numbers_of(raw: RawBatch, names: tuple[str, ...]) -> Array:
    """Return the named columns as a matrix, with NaN for missing values. Any other non-number raises DataError."""
    return to_batch(raw, Request(names)).values


def na_to_null(text: pa.Array) -> pa.Array:
    """Return the strings with null in place of each "NA", ignoring any spaces around it."""
    import pyarrow.compute as pc

    is_na = pc.is_in(pc.utf8_trim_whitespace(text), strings(["NA"]))
    return pc.if_else(is_na, scalar(None), text)


def _mask_missing_codes(values: Array, raw: RawBatch, names: tuple[str, ...]) -> None:
    """Replace each numeric code of --na by NaN, in place.

    Single precision stores some codes only roughly, such as 99999999 as 100000000, so the rounded code matches too.
    """
    for code in raw.style.missing_numbers:
        values[values == code] = np.nan
        rounded = float(np.float32(code))
        if rounded == code:
            continue
        if rounded.is_integer():
            # A whole number could be a real value in a column of doubles.
            singles = {field.name for field in raw.table.schema if field.type == pa.float32()}
            singles.update(raw.numbers.singles if raw.numbers else ())
            values[(values == rounded) & np.array([name in singles for name in names], dtype=bool)] = np.nan
        else:
            # Stata's singles arrive as doubles, and no real measurement is -99.90000152587891.
            values[values == rounded] = np.nan


def _mask_infinities(values: Array, raw: RawBatch, names: tuple[str, ...]) -> list[BadCells]:
    """Replace all infinities by NaN, in place, and return them as bad cells unless --na lists inf or -inf."""
    infinite = np.isinf(values)
    bad_cells = []
    if raw.style.missing.isdisjoint({"inf", "-inf"}):
        for at in np.flatnonzero(infinite.any(axis=0)):
            rows = np.flatnonzero(infinite[:, at])
            first = Cell(raw.place, int(rows[0]), names[at])
            bad_cells.append(BadCells.of("text", first, len(rows), [str(values[rows[0], at])]))
    values[infinite] = np.nan
    return bad_cells


def _to_matrix(raw: RawBatch, names: tuple[str, ...], bad_cells: list[BadCells], units: Units) -> Array:
    """Return the named columns as a matrix, reusing any that the reader converted. Add to `bad_cells` and `units`."""
    if raw.numbers is None:
        return _convert_columns(raw, names, bad_cells, units)
    converted_names, matrix, *_ = raw.numbers
    if converted_names == names:
        return matrix
    converted = set(converted_names)
    done = [at for at, name in enumerate(names) if name in converted]
    rest = [at for at, name in enumerate(names) if name not in converted]
    values = np.empty((len(matrix), len(names)), order="F")
    values[:, done] = matrix
    values[:, rest] = _convert_columns(raw, tuple(names[at] for at in rest), bad_cells, units)
    return values


def _convert_columns(raw: RawBatch, names: tuple[str, ...], bad_cells: list[BadCells], units: Units) -> Array:
    """Return the named columns of `raw.table` as a matrix. Numeric types are cast, and text and answers are parsed."""
    table = raw.table.select(names)
    types = table.schema.types
    coded = raw.style.level_codes
    if names and all(map(_casts_to_float, set(types))) and coded.keys().isdisjoint(names):
        return _cast_to_matrix(table, types)
    to_parse = [at for at, stored in enumerate(types) if not _casts_to_float(stored) or names[at] in coded]
    to_cast = [at for at, stored in enumerate(types) if _casts_to_float(stored) and names[at] not in coded]
    values = np.empty((len(raw.table), len(names)), order="F")
    if to_parse:
        from dimred_cli.readers.conversion import Conversion, parse_if_unambiguous

        style = raw.style
        texts = {at: as_text(table[at].combine_chunks()) for at in to_parse}
        # One odd cell makes a whole chunk text, and its other columns need not take the slow way. Each try has a cost.
        for at in to_parse if len(table) > len(to_parse) else ():
            is_plain = not any(names[at] in special for special in (coded, style.units, style.extracted))
            if is_plain and (parsed := parse_if_unambiguous(texts[at], style)) is not None:
                values[:, at] = parsed
                del texts[at]
        if texts:
            by_name = {names[at]: text for at, text in texts.items()}
            values[:, list(texts)] = Conversion(by_name, style, raw.place, bad_cells, units).matrix()
    if to_cast:
        values[:, to_cast] = _cast_to_matrix(table.select(to_cast), [types[at] for at in to_cast])
    return values


def _cast_to_matrix(table: pa.Table, types: list[pa.DataType]) -> Array:
    """Return the table as a column-major float64 matrix, with NaN for null. `types` are its columns' present types."""
    if set(types) != {pa.float64()}:
        floats = pa.schema([(name, pa.float64()) for name in table.column_names])
        table = table.cast(floats, safe=False)
    values = np.empty(table.shape, order="F")
    first = 0
    for batch in table.to_batches(max(CHUNK_ROWS, _CELLS_PER_TENSOR // len(types))):
        values[first : first + len(batch)] = batch.to_tensor(null_to_nan=True, row_major=False)
        first += len(batch)
    return values


def _casts_to_float(stored: pa.DataType) -> bool:
    """Return whether Arrow can cast a column of this type to floats without parsing it."""
    types = pa.types
    return types.is_floating(stored) or types.is_integer(stored) or types.is_boolean(stored) or types.is_null(stored)
