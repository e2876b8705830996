"""A two-dimensional NumPy array in a .npy file, read by offset so that no more than a piece is ever held."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from tokenize import TokenError

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy_format

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import to_arrow
from dimred_cli.core.errors import DataError, UsageError, reason_of
from dimred_cli.core.limits import MAX_COLUMNS
from dimred_cli.core.options import Options
from dimred_cli.readers.inference import style_from
from dimred_cli.readers.numbers import NumberStyle
from dimred_cli.readers.source import Chunk, Column, Metadata, Numbers, RawBatch, Request, Source
from dimred_cli.readers.tables import Positions, as_doubles, compact, row_place, top_of, without_columns
from dimred_cli.runtime.location import FileVersion, Location

# In Fortran order each column of a piece is a read of its own, so a piece takes about this many bytes at once.
_FORTRAN_BYTES = 1 << 25
_MAX_BATCHES = 16


@dataclass(frozen=True)
class _Stored:
    """Where the values are in the file, and how they are laid out."""

    name: str
    file_version: FileVersion
    offset: int
    rows: int
    width: int
    dtype: np.dtype
    is_fortran: bool

    def read(self, rows: range) -> Array:
        """Return these rows in their stored type and order."""
        size = self.dtype.itemsize
        with _opened(self.name, self.file_version) as file:
            if not self.is_fortran:
                file.seek(self.offset + rows.start * self.width * size)
                content = file.read_buffer(len(rows) * self.width * size)
                return np.frombuffer(content, self.dtype).reshape(len(rows), self.width)
            columns = np.empty((self.width, len(rows)), self.dtype)
            for at, column in enumerate(columns):
                file.seek(self.offset + (at * self.rows + rows.start) * size)
                file.readinto(column.view(np.uint8))
            return columns.T

    def head(self, columns: list[int], rows: int) -> pa.Table:
        values = self.read(range(rows))
        return pa.table({str(at): _as_arrow(values[:, at]) for at in columns})


@dataclass(frozen=True)
class _Wanted:
    """A request as positions in the array."""

    numbers: tuple[str, ...]
    positions: Positions
    # The columns that are wanted as text or as labels.
    cells: dict[str, int]
    batch_rows: int
    style: NumberStyle


@dataclass(frozen=True)
class _Rows(Chunk):
    stored: _Stored
    wanted: _Wanted
    first: int
    size: int

    @property
    def load(self) -> int:
        return max(1, self.size // self.wanted.batch_rows)

    def read(self) -> Iterator[RawBatch]:
        wanted = self.wanted
        values = self.stored.read(range(self.first, self.first + self.size))
        singles = wanted.numbers if values.dtype.type is np.float32 else ()
        for start in range(0, self.size, wanted.batch_rows):
            batch = values[start : start + wanted.batch_rows]
            cells = {name: _as_arrow(batch[:, at]) for name, at in wanted.cells.items()}
            table = pa.table(cells) if cells else without_columns(len(batch))
            numbers = Numbers(wanted.numbers, as_doubles(batch[:, wanted.positions]), singles)
            yield RawBatch(
                table, partial(row_place, self.stored.name, self.first + start), wanted.style, numbers=numbers
            )


@dataclass(frozen=True)
class NpySource(Source):
    stored: _Stored
    # The rows that are data.
    rows: range

    def chunks(self, request: Request) -> Iterator[Chunk]:
        stored = self.stored
        batch_rows = replace(request, list_width=stored.width).rows_per_chunk(0)
        cells = {name: _position(name) for name in (*request.texts, *request.labels)}
        positions = compact([_position(name) for name in request.numbers])
        wanted = _Wanted(request.numbers, positions, cells, batch_rows, self.metadata.style)
        step = batch_rows
        if stored.is_fortran:
            batches = _FORTRAN_BYTES // (batch_rows * stored.width * stored.dtype.itemsize)
            step *= min(max(batches, 1), _MAX_BATCHES)
        for first in self.rows[::step]:
            yield _Rows(stored, wanted, first, min(step, self.rows.stop - first))


def open_npy(location: Location, options: Options) -> Source:
    if options.transpose:
        raise UsageError(
            f"--transpose takes the variables' names from the first column, and {location} has none. "
            "Save the array the other way round: numpy.save('data.npy', array.T)"
        )
    stored = _read_header(location.path, location.file_version())
    _require_table(stored)
    end = max(0, stored.rows - options.skip_footer)
    top = top_of(stored.name, stored.width, end, stored.head, options)
    rows = range(top.rows, end)
    passthrough = _as_arrow(np.empty(0, stored.dtype)).type
    metadata = Metadata(
        stored.name,
        tuple(Column(f"V{number}", "number", passthrough) for number in range(1, stored.width + 1)),
        style=style_from(options),
        size=len(rows),
        estimated_rows=len(rows),
        file_versions=(stored.file_version,),
        rows_are_counted=True,
        array_width=stored.width,
    )
    return NpySource(top.noted_in(metadata), stored, rows)


def _position(name: str) -> int:
    return int(name[1:]) - 1


def _as_arrow(column: Array) -> pa.Array:
    """Arrow has no other byte order and no extended precision, and few writers take half precision."""
    dtype = column.dtype.newbyteorder("=")
    if dtype.kind == "f":
        return to_arrow(column.astype(np.float32 if dtype.itemsize <= 4 else np.float64))
    return to_arrow(column.astype(np.uint8 if dtype.kind == "b" else dtype))


@contextmanager
def _opened(name: str, file_version: FileVersion) -> Iterator[pa.NativeFile]:
    try:
        with file_version.open_for_arrow() as file:
            yield file
    # NumPy parses the header as a Python literal, whose faults have many types.
    except (OSError, ValueError, TypeError, SyntaxError, TokenError) as error:
        # A file that changed under the reader is the better explanation.
        file_version.check()
        raise DataError(
            f"Cannot read {name} as a NumPy array: {reason_of(error)}. "
            "Check that the file is whole, or set --input-format."
        ) from None
    file_version.check()


def _read_header(name: str, file_version: FileVersion) -> _Stored:
    with _opened(name, file_version) as file:
        major, _ = npy_format.read_magic(file)
        # Version 3 differs from 2 only in how the fields of a record are named.
        read = npy_format.read_array_header_1_0 if major == 1 else npy_format.read_array_header_2_0
        shape, is_fortran, dtype = read(file)
        offset = file.tell()
    _require_numbers(name, dtype)
    _require_two_dimensions(name, shape)
    return _Stored(name, file_version, offset, shape[0], shape[1], dtype, is_fortran)


def _require_numbers(name: str, dtype: np.dtype) -> None:
    if dtype.hasobject:
        raise DataError(
            f"{name} holds pickled Python objects, which dimred does not load, since loading them can run code. "
            "Save an array of numbers: numpy.save('data.npy', numpy.stack(rows).astype('float32'))"
        )
    if dtype.names:
        raise DataError(
            f"{name} holds records with named fields. Convert it in Python: "
            f"import numpy, pandas; pandas.DataFrame(numpy.load({name!r})).to_parquet('data.parquet')"
        )
    if dtype.kind not in "fiub":
        raise DataError(f"{name} holds values of type {dtype}, which are not real numbers. Save floats or integers.")


def _require_two_dimensions(name: str, shape: Sequence[int]) -> None:
    if len(shape) != 2 or min(shape) < 0:
        raise DataError(
            f"{name} has the shape {shape}, and a table has two dimensions: rows, then variables. "
            "Save it with one row for each observation, as array.reshape(rows, -1) gives."
        )


def _require_table(stored: _Stored) -> None:
    name = stored.name
    if not stored.width:
        raise DataError(f"{name} has no columns.")
    if stored.width > MAX_COLUMNS:
        raise DataError(
            f"{name} has {stored.width:,} columns, and the limit is {MAX_COLUMNS:,}. Keep fewer variables in the file."
        )
    expected = stored.offset + stored.rows * stored.width * stored.dtype.itemsize
    sizes = (
        f"{stored.file_version.size:,} bytes, where {stored.rows:,} rows of {stored.width:,} values take {expected:,}"
    )
    if stored.file_version.size < expected:
        raise DataError(f"{name} is cut short: it has {sizes}. Copy or save it again.")
    if stored.file_version.size > expected:
        raise DataError(f"{name} goes on after its array: it has {sizes}. Save each array in a file of its own.")
