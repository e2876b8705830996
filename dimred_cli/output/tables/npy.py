"""A row table of numbers as a NumPy array of float64, in which NaN is missing."""

import io
import shutil
import weakref
from functools import partial
from tempfile import SpooledTemporaryFile

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy_format

from dimred_cli.core.arrays import Array
from dimred_cli.core.arrow import to_floats
from dimred_cli.core.errors import DataError, UsageError, reason_of
from dimred_cli.core.results.table import Table, is_float_array
from dimred_cli.core.words import named, quoted
from dimred_cli.output.destinations import Destination
from dimred_cli.output.orders import Order
from dimred_cli.output.tables.base import Writer
from dimred_cli.system.folders import temporary_folder

_HELD_BYTES = 1 << 22
_DTYPE = "<f8"
# Above this a float cannot tell whole numbers apart.
_LARGEST_EXACT = 2**53


class NpyWriter(Writer[Array]):
    """The header has the number of rows, and a pipe cannot go back to it, so the rows wait in a temporary file."""

    def __init__(self, order: Order, destination: Destination, digits: int | None) -> None:
        super().__init__(partial(_as_matrix, order), digits)
        self._destination = destination
        self._held = SpooledTemporaryFile(_HELD_BYTES)  # noqa: SIM115
        self._shape: tuple[int, int] | None = None
        # A run that fails never closes its writers.
        weakref.finalize(self, self._held.close)

    def write(self, encoded: Array) -> None:
        rows = self._shape[0] if self._shape else 0
        self._shape = (rows + len(encoded), encoded.shape[1])
        try:
            self._held.write(encoded.tobytes())
            self._held.flush()
        except OSError as error:
            raise DataError(
                f"Cannot hold the rows of {self._destination.name} in {temporary_folder()}: {reason_of(error)}. "
                "Set TMPDIR to a folder with more room."
            ) from None

    def close(self) -> None:
        if self._shape is None:
            return
        header = io.BytesIO()
        npy_format.write_array_header_1_0(header, {"descr": _DTYPE, "fortran_order": False, "shape": self._shape})
        self._destination.write(header.getvalue())
        with self._held, self._destination.reporting():
            self._held.seek(0)
            shutil.copyfileobj(self._held, self._destination, _HELD_BYTES)


def _as_matrix(order: Order, table: Table) -> Array:
    arrays = {name: column for name, column in zip(table.names, table.columns) if not is_float_array(column)}
    others = Table(list(arrays), list(arrays.values())).to_arrow()
    if texts := [field.name for field in others.schema if not _is_number(field.type)]:
        raise UsageError(
            f"{order.flag}: {order.place} can hold only numbers, and not {named(texts)}. "
            "Add --bare to carry no column, or use .parquet."
        )
    carried = [name for name, column in arrays.items() if isinstance(column, pa.Array)]
    if carried and not order.keeps:
        raise UsageError(
            f"{order.flag}: {order.place} has no column names, so {named(carried)} would pass for a result. "
            "Add --bare to carry no column, or --keep to have it first."
        )
    matrix = np.empty((len(table), len(table.names)), _DTYPE)
    for at, (name, column) in enumerate(zip(table.names, table.columns)):
        matrix[:, at] = column if is_float_array(column) else _exact(order, name, others[name].combine_chunks())
    return matrix


def _is_number(kind: pa.DataType) -> bool:
    types = pa.types
    return types.is_floating(kind) or types.is_integer(kind) or types.is_boolean(kind) or types.is_decimal(kind)


def _exact(order: Order, name: str, column: pa.Array) -> Array:
    values = to_floats(column)
    if pa.types.is_integer(column.type) and (np.abs(values) >= _LARGEST_EXACT).any():
        raise DataError(f"{quoted(name)} has numbers too long for the floats of {order.place}. Use .parquet.")
    return values
