"""The compiled module's two jobs, in terms of NumPy and Arrow."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import as_text, bits, to_arrow
from dimred_cli.kernel.loading import is_in_use

# No field of a sound table holds just one quote, so as a decimal mark it matches nothing.
NO_MARK = b'"'


class TableFormat(NamedTuple):
    """How rows are written, and which of their fields are wanted. `cpp/table.hpp` explains each."""

    delimiter: bytes
    mark: bytes
    width: int
    named: int
    suspicious_delimiters: int
    gaps: tuple[bytes, ...]
    numbers: tuple[int, ...]
    texts: tuple[int, ...]


class ReadTable(NamedTuple):
    # Rows by `TableFormat.numbers`, in column-major order.
    numbers: Array
    texts: list[pa.Array]
    is_ascii: bool


def read_table(text: bytes, table_format: TableFormat) -> ReadTable | None:
    """Return None if the text is not plainly regular, or if there is no kernel. UTF-8 is not checked."""
    if not is_in_use():
        return None
    from dimred_cli.kernel import _compiled

    read = _compiled.read_table(text if text.endswith(b"\n") else text + b"\n", *table_format)
    if read is None:
        return None
    rows, matrix, texts, is_ascii = read
    numbers = np.frombuffer(matrix).reshape((rows, len(table_format.numbers)), order="F")
    return ReadTable(numbers, [_strings(rows, *buffers) for buffers in texts], is_ascii)


def number_texts(values: Array) -> pa.Array:
    """Return each value as the shortest text that reads back to it, or null if it is not finite."""
    if is_in_use() and values.dtype == np.float64:
        from dimred_cli.kernel import _compiled

        if buffers := _compiled.write_numbers(np.ascontiguousarray(values).data):
            return _strings(len(values), *buffers, bits(np.isfinite(values)))
    return as_text(to_arrow(values))


def _strings(count: int, offsets: bytes, data: bytes, validity: pa.Buffer | None = None) -> pa.Array:
    return pa.Array.from_buffers(pa.string(), count, [validity, pa.py_buffer(offsets), pa.py_buffer(data)])
