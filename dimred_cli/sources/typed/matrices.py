"""Values that a format stores as one matrix, on their way to `Numbers`."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from dimred_cli.core.arrays import Array

# Some columns of a matrix. A slice selects them without a copy.
Positions = slice | Array


def compact(positions: Sequence[int]) -> Positions:
    first = positions[0] if positions else 0
    stop = first + len(positions)
    return slice(first, stop) if list(positions) == list(range(first, stop)) else np.array(positions)


def as_doubles(values: Array) -> Array:
    """Return a writable copy in column-major order."""
    return np.array(values, np.float64, order="F")


def without_columns(rows: int) -> pa.Table:
    """Return a table that only tells how many rows there are."""
    return pa.table({"": pa.nulls(rows)}).select([])
