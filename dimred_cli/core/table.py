"""A named set of columns: what every result table is, small or streamed."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypeGuard

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import strings, to_arrow

Scalar: TypeAlias = int | float | bool | str | None

# Results are NumPy arrays, in which NaN means undefined, or lists, which may mix types.
# Columns that are carried from the input are Arrow arrays.
Values: TypeAlias = Array | Sequence[Scalar] | pa.Array


@dataclass(frozen=True)
class Table:
    names: list[str]
    columns: list[Values]

    @classmethod
    def of(cls, **columns: Values) -> "Table":
        return cls(list(columns), list(columns.values()))

    @classmethod
    def of_matrix(cls, corner: str, rows: Sequence[str], names: Sequence[str], matrix: Array) -> "Table":
        """The matrix's columns under `names`, after a first column that is called `corner` and names the rows."""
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
        """The table with its results rounded, unless `digits` is None. Carried columns stay as they came."""
        if digits is None:
            return self
        return Table(self.names, [_rounded(column, digits) for column in self.columns])

    def rows(self) -> Iterator[tuple[Scalar, ...]]:
        """Each row as Python values, with None where a number is undefined."""
        return zip(*(_plain_values(column) for column in self.columns))

    def to_arrow(self) -> pa.Table:
        """An Arrow table, in which a list of mixed types becomes text."""
        return pa.Table.from_arrays([_to_arrow(column) for column in self.columns], self.names)

    def compact(self) -> "Table":
        """A copy that keeps no larger array alive."""
        columns = [column.copy() if isinstance(column, np.ndarray) else column for column in self.columns]
        return Table(self.names, columns)


def plain(value: Scalar | np.generic) -> Scalar:
    """The Python value, or None for a number that is not finite."""
    scalar: Scalar = value.item() if isinstance(value, np.generic) else value
    if isinstance(scalar, float) and not math.isfinite(scalar):
        return None
    return scalar


def renamed_apart(names: Iterable[str], reserved: Iterable[str]) -> list[str]:
    """The user's names, with `_input` added to any that a result also has."""
    names = list(names)
    reserved = set(reserved)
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
    """The values as floats, cut or extended to this length."""
    shortfall = max(0, length - len(values))
    return np.concatenate([values[:length], np.full(shortfall, filler)], dtype=float)


def is_float_array(column: Values) -> TypeGuard[Array]:
    return isinstance(column, np.ndarray) and column.dtype.kind == "f"


def arrow_parts(column: Values) -> list[pa.Array]:
    """One Arrow array for each type in the column. Each has the column's length, and is null at the other types."""
    if isinstance(column, pa.Array):
        return [column]
    if isinstance(column, np.ndarray):
        return [to_arrow(column)]
    values = [_within_64_bits(value) for value in _plain_values(column)]
    kinds = {type(value) for value in values if value is not None}
    if not kinds:
        return [_as_text(values)]
    return [_values_of_type(values, kind) for kind in kinds]


def _plain_values(column: Values) -> Iterator[Scalar]:
    values = column.to_pylist() if isinstance(column, pa.Array) else column
    return map(plain, values)


def _rounded(column: Values, digits: int) -> Values:
    # Adding zero turns -0.0 into 0.0.
    if is_float_array(column):
        return np.round(column, digits) + 0.0
    if isinstance(column, list):
        return [round(value, digits) + 0.0 if isinstance(value, float) else value for value in column]
    return column


def _to_arrow(column: Values) -> pa.Array:
    parts = arrow_parts(column)
    return parts[0] if len(parts) == 1 else _as_text(_plain_values(column))


def _within_64_bits(value: Scalar) -> Scalar:
    """The value, as a float if it is an integer too large for Arrow, which a sum of weights can be."""
    if isinstance(value, int) and abs(value) >= 2**63:
        return float(value)
    return value


def _values_of_type(values: Sequence[Scalar], kind: type) -> pa.Array:
    """An array of this type, with null in place of every value of another."""
    chosen = [value if type(value) is kind else None for value in values]
    if kind not in (int, float, bool):
        return _as_text(chosen)
    present = np.array([value is not None for value in chosen])
    filled = np.array([0 if value is None else value for value in chosen], dtype=kind)
    return to_arrow(filled, present)


def _as_text(values: Iterable[Scalar]) -> pa.Array:
    return strings([_text_of(value) for value in values])


def _text_of(value: Scalar) -> str | None:
    if value is None:
        return None
    return str(value).lower() if isinstance(value, bool) else str(value)
