"""Delimited text to numbers and numbers to text, by the compiled module, in terms of NumPy and Arrow."""

from io import BufferedIOBase
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import as_text, bits, to_arrow
from dimred_cli.kernel import is_in_use
from dimred_cli.kernel.totals import ColumnTotals

# The decimal mark to give where none is allowed. No field of a well-formed table has just one quote.
NO_MARK = b'"'


class TableFormat(NamedTuple):
    """How the rows of delimited text are written, and which fields to read. See `Format` in `cpp/table.hpp`."""

    # The number of bytes to read and parse at a time.
    block_bytes: int
    delimiter: bytes
    # The decimal mark.
    mark: bytes
    # The number of fields in a row, and how many of those have names. The rest must be empty.
    width: int
    named: int
    suspicious_delimiters: int
    # The spellings of a missing value, in lower case.
    missing_spellings: tuple[bytes, ...]
    # The positions of the fields to read as numbers, and as text.
    numbers: tuple[int, ...]
    texts: tuple[int, ...]


class ParsedTable(NamedTuple):
    """The fields that `read_table` has read."""

    # One column for each of `TableFormat.numbers`, in column-major order.
    numbers: Array
    totals: ColumnTotals
    texts: list[pa.Array]
    # The parts of the text that are not ASCII. The text is valid UTF-8 just if these are.
    non_ascii: bytes


def read_table(file: BufferedIOBase, size: int, table_format: TableFormat) -> ParsedTable | None:
    """Parse the next `size` bytes of a file. Return None if the rows are at all irregular, or without the module."""
    if not is_in_use():
        return None
    from dimred_cli.kernel import _compiled

    def new_matrix(rows: int) -> Array:
        return np.empty((rows, len(table_format.numbers)), order="F")

    parsed = _compiled.read_table(file.readinto, size, new_matrix, *table_format)
    if parsed is None:
        return None
    rows, matrix, totals, texts, non_ascii = parsed
    columns = [_string_array(rows, *buffers) for buffers in texts]
    return ParsedTable(matrix[:rows], ColumnTotals.from_kernel(totals), columns, non_ascii)


def format_numbers(values: Array) -> pa.Array:
    """Return each value as the shortest text that reads back to it, or as null if it is not finite."""
    if is_in_use() and values.dtype == np.float64:
        from dimred_cli.kernel import _compiled

        if buffers := _compiled.write_numbers(np.ascontiguousarray(values).data):
            return _string_array(len(values), *buffers, bits(np.isfinite(values)))
    return as_text(to_arrow(values))


def _string_array(count: int, offsets: bytes, data: bytes, validity: pa.Buffer | None = None) -> pa.Array:
    """Return an Arrow array of strings over these buffers, without copying them."""
    return pa.Array.from_buffers(pa.string(), count, [validity, pa.py_buffer(offsets), pa.py_buffer(data)])
