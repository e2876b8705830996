"""The module that `cpp/module.cpp` builds. Its functions release the GIL, and return None for what they decline."""

from typing import NamedTuple

from _typeshed import ReadableBuffer

# The instructions that it uses on this processor.
VECTORS: str

class _Strings(NamedTuple):
    """The buffers of an Arrow array of strings."""

    offsets: bytes
    data: bytes

def read_table(
    text: bytes,
    delimiter: bytes,
    mark: bytes,
    width: int,
    named: int,
    suspicious_delimiters: int,
    missing_spellings: tuple[bytes, ...],
    numbers: tuple[int, ...],
    texts: tuple[int, ...],
    /,
) -> tuple[int, bytearray, list[_Strings], bool] | None:
    """Return the count of rows, the `numbers` columns as column-major doubles, the `texts`, and whether all is ASCII.

    The arguments from `delimiter` to `missing_spellings` are the fields of `Format`, in `cpp/table.hpp`.
    """

def write_numbers(doubles: ReadableBuffer, /) -> _Strings | None:
    """Return each value as its shortest exact text, which is empty if the value is not finite."""
