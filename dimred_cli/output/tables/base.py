"""What every writer of a table does, whatever its format."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Generic, TypeVar

from dimred_cli.core.results.table import Table
from dimred_cli.output.tables.vectors import with_vector

Encoded = TypeVar("Encoded")

_CELLS_AT_ONCE = 500_000
_FEWEST_ROWS_AT_ONCE = 64


class Writer(ABC, Generic[Encoded]):
    """Takes one table, whole or block by block: `encode` runs in the workers, and `write` gets its results in order."""

    def __init__(self, encode: Callable[[Table], Encoded], digits: int | None, vector: str | None = None) -> None:
        # It is not a method, because it must travel to a cluster's workers without the open file.
        self.encode: Callable[[Table], Encoded] = partial(_shape_and_encode, encode, digits, vector)

    @abstractmethod
    def write(self, encoded: Encoded) -> None: ...

    def close(self) -> None:
        """Write the ending, in a format that has one."""

    def write_whole(self, table: Table) -> None:
        step = max(_FEWEST_ROWS_AT_ONCE, _CELLS_AT_ONCE // len(table.names))
        # A table without rows is still written once, for its header.
        for start in range(0, max(len(table), 1), step):
            block = table.sliced(start, start + step)
            self.write(self.encode(block))


def _shape_and_encode(
    encode: Callable[[Table], Encoded], digits: int | None, vector: str | None, table: Table
) -> Encoded:
    rounded = table.rounded(digits)
    return encode(with_vector(vector, rounded) if vector else rounded)
