"""The table of named columns in which every result is returned, whether whole or a batch of rows at a time."""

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
# Columns that are passed through from the input are Arrow arrays.
Values: TypeAlias = Array | Sequence[Scalar] | pa.Array


@dataclass(frozen=True)
class Table:
    """A list of columns of equal length, and their names."""

    names: list[str]
    columns: list[Values]

    @classmethod
    def of(cls, **columns: Values) -> "Table":
        """Return a table with a column for each keyword argument."""
        return cls(list(columns), list(columns.values()))

    @classmethod
    def of_matrix(cls, index_name: str, rows: Sequence[str], names: Sequence[str], matrix: Array) -> "Table":
        """Return a table of the matrix's columns under `names`, after a column `index_name` that names the rows.

        `rows` are the row names. One of `names` that equals `index_name` gets the suffix `_input`.
        """
        return cls([index_name, *avoid_reserved_names(names, [index_name])], [list(rows), *matrix.T])

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def __getitem__(self, name: str) -> Values:
        return self.columns[self.names.index(name)]

    def beside(self, other: "Table") -> "Table":
        """Return a table with this table's columns and then the other's."""
        return Table(self.names + other.names, self.columns + other.columns)

    def sliced(self, start: int, stop: int) -> "Table":
        """Return a table of the rows from `start` up to, but not including, `stop`."""
        return Table(self.names, [column[start:stop] for column in self.columns])

    def rounded(self, digits: int | None) -> "Table":
        """Return the table rounded to `digits` decimals, if given. Arrow columns, from the input, are unchanged."""
        if digits is None:
            return self
        return Table(self.names, [_round_column(column, digits) for column in self.columns])

    def rows(self) -> Iterator[tuple[Scalar, ...]]:
        """Return an iterator over the rows as Python values, with None where a number is undefined."""
        return zip(*(_plain_values(column) for column in self.columns))

    def to_arrow(self) -> pa.Table:
        """Return the table as an Arrow table, in which a column of mixed types becomes text."""
        return pa.Table.from_arrays([_to_arrow(column) for column in self.columns], self.names)

    def compact(self) -> "Table":
        """Return a copy whose NumPy columns own their memory, so that it keeps no larger array alive."""
        columns = [column.copy() if isinstance(column, np.ndarray) else column for column in self.columns]
        return Table(self.names, columns)


def plain(value: Scalar | np.generic) -> Scalar:
    """Return a NumPy or Python scalar as a Python value, or None for a number that is not finite."""
    scalar: Scalar = value.item() if isinstance(value, np.generic) else value
    if isinstance(scalar, float) and not math.isfinite(scalar):
        return None
    return scalar


def avoid_reserved_names(names: Iterable[str], reserved: Iterable[str]) -> list[str]:
    """Return the input's column names, with `_input` added to any that is `reserved` for a result's column."""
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
    """Return the names from prefix1 to the count, such as ["PC1", "PC2"]."""
    return [f"{prefix}{number}" for number in range(1, count + 1)]


def axis_names(prefix: str, count: int, given: Sequence[str] | None) -> list[str]:
    """Return the names of `count` axes: those that the user gave, and then numbered ones such as PC3."""
    return [*(given or ()), *numbered(prefix, count)[len(given or ()) :]]


def padded(values: Array, length: int, fill_value: float = math.nan) -> Array:
    """Return the values as floats, cut to this length or extended to it with `fill_value`."""
    shortfall = max(0, length - len(values))
    return np.concatenate([values[:length], np.full(shortfall, fill_value)], dtype=float)


def is_float_array(column: Values) -> TypeGuard[Array]:
    """Return whether the column is a NumPy array of floats."""
    return isinstance(column, np.ndarray) and column.dtype.kind == "f"


def arrow_parts(column: Values) -> list[pa.Array]:
    """Return one Arrow array for each type of value in the column.

    Each array has the column's length, and is null where the column has a value of another type.
    """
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
    """Return a column's values as Python scalars."""
    values = column.to_pylist() if isinstance(column, pa.Array) else column
    return map(plain, values)


def _round_column(column: Values, digits: int) -> Values:
    """Return a column with its floats rounded to this many decimals, and any other values unchanged."""
    # Adding zero turns -0.0 into 0.0.
    if is_float_array(column):
        return np.round(column, digits) + 0.0
    if isinstance(column, list):
        return [round(value, digits) + 0.0 if isinstance(value, float) else value for value in column]
    return column


def _to_arrow(column: Values) -> pa.Array:
    """Return the column as one Arrow array, of text if its values have mixed types."""
    parts = arrow_parts(column)
    return parts[0] if len(parts) == 1 else _as_text(_plain_values(column))


def _within_64_bits(value: Scalar) -> Scalar:
    """Return the value, as a float if it is an integer too large for Arrow, which a sum of weights can be."""
    if isinstance(value, int) and abs(value) >= 2**63:
        return float(value)
    return value


def _values_of_type(values: Sequence[Scalar], kind: type) -> pa.Array:
    """Return an Arrow array of the values that have this type, with null in place of every other value."""
    chosen = [value if type(value) is kind else None for value in values]
    if kind not in (int, float, bool):
        return _as_text(chosen)
    present = np.array([value is not None for value in chosen])
    filled = np.array([0 if value is None else value for value in chosen], dtype=kind)
    return to_arrow(filled, present)


def _as_text(values: Iterable[Scalar]) -> pa.Array:
    """Return the values as an Arrow array of strings."""
    return strings([_text_of(value) for value in values])


def _text_of(value: Scalar) -> str | None:
    """Return a value as text, with booleans in lower case. None stays None."""
    if value is None:
        return None
    return str(value).lower() if isinstance(value, bool) else str(value)
