"""The Python side of the compiled module: whether it is in use, and its two jobs in terms of NumPy and Arrow.

`--version` imports this file and must not load NumPy, so the functions import what they need.
"""

import os
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import pyarrow as pa

    from dimred_cli.core.arrays import Array

# The decimal mark to give where none is allowed. No field of a well-formed table has just one quote.
NO_MARK = b'"'


class TableFormat(NamedTuple):
    """How the rows of delimited text are written, and which fields to read. See `Format` in `cpp/table.hpp`."""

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
    numbers: "Array"
    texts: "list[pa.Array]"
    is_ascii: bool


def is_in_use() -> bool:
    """Return whether the compiled module loads, and DIMRED_KERNEL=0 has not switched it off."""
    return os.environ.get("DIMRED_KERNEL") != "0" and _load_failure() is None


def description() -> str:
    """Return what `--version` says of the compiled module: its vector instructions, or why it is not in use."""
    if not is_in_use():
        return f"{_load_failure() or 'no compiled kernel'}: Arrow reads text"
    from dimred_cli.kernel import _compiled

    return f"compiled kernel, {_compiled.VECTORS}"


def read_table(text: bytes, table_format: TableFormat) -> ParsedTable | None:
    """Parse rows of delimited text. Return None if they are at all irregular, or without the compiled module.

    The text is not checked to be valid UTF-8.
    """
    if not is_in_use():
        return None
    import numpy as np

    from dimred_cli.kernel import _compiled

    parsed = _compiled.read_table(text if text.endswith(b"\n") else text + b"\n", *table_format)
    if parsed is None:
        return None
    rows, matrix, texts, is_ascii = parsed
    numbers = np.frombuffer(matrix).reshape((rows, len(table_format.numbers)), order="F")
    return ParsedTable(numbers, [_string_array(rows, *buffers) for buffers in texts], is_ascii)


def format_numbers(values: "Array") -> "pa.Array":
    """Return each value as the shortest text that reads back to it, or as null if it is not finite."""
    import numpy as np

    from dimred_cli.core.arrow import as_text, bits, to_arrow

    if is_in_use() and values.dtype == np.float64:
        from dimred_cli.kernel import _compiled

        if buffers := _compiled.write_numbers(np.ascontiguousarray(values).data):
            return _string_array(len(values), *buffers, bits(np.isfinite(values)))
    return as_text(to_arrow(values))


@cache
def _load_failure() -> str | None:
    """Return why the compiled module cannot be used, or None if it loads."""
    try:
        import_module("dimred_cli.kernel._compiled")
    except ModuleNotFoundError:
        return "no compiled kernel"
    except ImportError as error:
        return f"no compiled kernel, since it does not load [{error}]"
    return None


def _string_array(count: int, offsets: bytes, data: bytes, validity: "pa.Buffer | None" = None) -> "pa.Array":
    """Return an Arrow array of strings over these buffers, without copying them."""
    import pyarrow as pa

    return pa.Array.from_buffers(pa.string(), count, [validity, pa.py_buffer(offsets), pa.py_buffer(data)])
