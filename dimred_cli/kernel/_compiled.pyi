"""The module that `cpp/module.cpp` builds. Its functions release the GIL, and return None for what they decline."""

from collections.abc import Callable
from typing import NamedTuple

from _typeshed import ReadableBuffer
from numpy import ndarray

# The instructions that it uses on this processor.
VECTORS: str

class _Strings(NamedTuple):
    """The buffers of an Arrow array of strings."""

    offsets: bytes
    data: bytes

def read_table(
    read_into: Callable[[memoryview], int],
    size: int,
    new_matrix: Callable[[int], ndarray],
    block_bytes: int,
    delimiter: bytes,
    mark: bytes,
    width: int,
    named: int,
    suspicious_delimiters: int,
    missing_spellings: tuple[bytes, ...],
    numbers: tuple[int, ...],
    texts: tuple[int, ...],
    /,
) -> tuple[int, ndarray, bytes, list[_Strings], bytes] | None:
    """Return the count of rows, a matrix that begins with their `numbers`, its totals, the `texts`, and all non-ASCII.

    `new_matrix` gives column-major doubles with room for a number of rows. The arguments from `delimiter` on are the
    fields of `Format`, in `cpp/table.hpp`.
    """

def column_totals(matrix: ndarray, /) -> bytes | None:
    """Return the `Totals` of `cpp/totals.hpp` for each column of a column-major matrix of doubles."""

def write_numbers(doubles: ReadableBuffer, /) -> _Strings | None:
    """Return each value as its shortest exact text, which is empty if the value is not finite."""
