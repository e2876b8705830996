"""One cell of the input, for messages."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.text import quoted
from dimred_cli.readers.source import Place


@dataclass(frozen=True)
class Cell:
    """Its line is worked out only if a message needs it, since that reads the file again."""

    place: Place
    row: int
    column: str

    def __str__(self) -> str:
        return f"{self.place(self.row, self.column)}, column {quoted(self.column)}"

    @property
    def line(self) -> str:
        return self.place(self.row, None)


def first_marked(place: Place, marks: Array, columns: Sequence[str]) -> Cell | None:
    """The first true cell, in reading order, of a block's rows by these columns."""
    if not marks.any():
        return None
    row, column = np.unravel_index(marks.argmax(), marks.shape)
    return Cell(place, int(row), columns[int(column)])
