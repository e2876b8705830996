"""A named set of columns: what every result table is, small or streamed."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import strings, to_arrow

# Results are NumPy arrays, in which NaN means undefined, or lists. Columns carried from the input are Arrow arrays.
Values = Any


@dataclass(frozen=True)
class Table:
    names: list[str]
    columns: list[Values]

    @classmethod
    def of(cls, **columns: Values) -> "Table":
        return cls(list(columns), list(columns.values()))

    @classmethod
    def of_matrix(cls, corner: str, rows: Sequence[str], names: Sequence[str], matrix: Array) -> "Table":
        return cls([corner, *renamed_apart(names, [corner])], [list(rows), *matrix.T])

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def __getitem__(self, name: str) -> Values:
        return self.columns[self.names.index(name)]

    def beside(self, other: "Table") -> "Table":
        return Table(self.names + other.names, self.columns + other.columns)

    def sliced(self, start: int, stop: int) -> "Table":
        return Table(self.names, [column[start:stop] for column in self.columns])

    def rounded(self, digits: int | None) -> "Table":
        return self if digits is None else Table(self.names, [_rounded(column, digits) for column in self.columns])

    def rows(self) -> Iterable[tuple[Any, ...]]:
        """Plain Python values, with None where a number is undefined."""
        lists = (column.to_pylist() if isinstance(column, pa.Array) else column for column in self.columns)
        return zip(*(map(plain, column) for column in lists))

    def to_arrow(self) -> pa.Table:
        return pa.Table.from_arrays([_arrow(column) for column in self.columns], self.names)

    def compact(self) -> "Table":
        """A copy that keeps no larger array alive."""
        return Table(
            self.names, [column.copy() if isinstance(column, np.ndarray) else column for column in self.columns]
        )


def plain(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def renamed_apart(names: Iterable[str], reserved: Iterable[str]) -> list[str]:
    """The user's names, with `_input` added to any that a result also has."""
    names, reserved = list(names), set(reserved)
    taken = reserved | set(names)
    for position, name in enumerate(names):
        if name in reserved:
            while name in taken:
                name += "_input"
            taken.add(name)
            names[position] = name
    return names


def numbered(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{number}" for number in range(1, count + 1)]


def padded(values: Array, length: int, filler: float = math.nan) -> Array:
    """Cut or extended to this length."""
    return np.concatenate([values[:length], np.full(max(0, length - len(values)), filler)], dtype=float)


def _rounded(column: Values, digits: int) -> Values:
    # Adding zero turns -0.0 into 0.0.
    if isinstance(column, np.ndarray) and column.dtype.kind == "f":
        return np.round(column, digits) + 0.0
    if isinstance(column, list):
        return [round(value, digits) + 0.0 if isinstance(value, float) else value for value in column]
    return column


def _arrow(column: Values) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    if isinstance(column, np.ndarray):
        return to_arrow(column)
    values = [plain(value) for value in column]
    kinds = {type(value) for value in values if value is not None}
    if kinds in ({int}, {bool}, {float}):
        present = np.array([value is not None for value in values])
        return to_arrow(np.array([value or 0 for value in values], dtype=kinds.pop()), present)
    return strings(
        [str(value).lower() if isinstance(value, bool) else None if value is None else str(value) for value in values]
    )
