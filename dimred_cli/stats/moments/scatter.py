"""A sum of squares and products, held as rows while those are fewer than the variables."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.limits import MAX_MATRIX_SIDE
from dimred_cli.system.resources import require_memory


def require_room(rows: float, variables: int) -> None:
    side = min(rows, variables)
    remedy = "Choose fewer variables with --columns, or fewer rows."
    if side > MAX_MATRIX_SIDE:
        raise Unavailable(
            f"The table has {variables:,} variables and over {MAX_MATRIX_SIDE:,} rows, and only one of the "
            f"two may pass that limit. {remedy}"
        )
    require_memory(4 * side * variables + 3 * side**2, f"A table of {variables:,} variables", remedy)


@dataclass(frozen=True)
class Scatter:
    """Its value is `dense` plus r'r for each r in `roots`, so wide data never forms a p × p matrix."""

    size: int
    dense: Array | None = None
    roots: tuple[Array, ...] = ()

    @classmethod
    def of_rows(cls, rows: Array) -> "Scatter":
        if len(rows) > rows.shape[1]:
            return cls(rows.shape[1], rows.T @ rows)
        return cls(rows.shape[1], None, (rows,) if len(rows) else ())

    @classmethod
    def of_matrix(cls, matrix: Array) -> "Scatter":
        return cls(len(matrix), matrix)

    def __add__(self, other: "Scatter") -> "Scatter":
        dense = other.dense if self.dense is None else self.dense if other.dense is None else self.dense + other.dense
        total = Scatter(self.size, dense, self.roots + other.roots)
        pending = sum(map(len, total.roots))
        if self.size > 1_000:
            require_room(pending, self.size)
        return Scatter.of_matrix(total.matrix) if pending > self.size else total

    @property
    def is_wide(self) -> bool:
        return self.dense is None

    @cached_property
    def _rows(self) -> Array:
        return self.roots[0] if len(self.roots) == 1 else np.vstack([np.empty((0, self.size)), *self.roots])

    @cached_property
    def matrix(self) -> Array:
        if self.dense is None:
            require_room(self.size, self.size)
            return self._rows.T @ self._rows
        return self.dense + self._rows.T @ self._rows if self.roots else self.dense

    @cached_property
    def diagonal(self) -> Array:
        start = np.zeros(self.size) if self.dense is None else np.diag(self.dense)
        return sum((np.einsum("ij,ij->j", root, root) for root in self.roots), start)

    @property
    def root(self) -> Array:
        """Rows r with r'r equal to the scatter. Found on the scale of correlations, which keeps small variables."""
        if self.is_wide:
            return self._rows
        units = nonzero(np.sqrt(self.diagonal))
        values, vectors = np.linalg.eigh(self.scaled(1 / units).matrix)
        return (vectors * np.sqrt(values.clip(0))).T * units

    def times(self, columns: Array) -> Array:
        return self._rows.T @ (self._rows @ columns) if self.is_wide else self.matrix @ columns

    def scaled(self, factors: Array | float) -> "Scatter":
        """The scatter after each variable is multiplied by its factor."""
        if not self.is_wide:
            return Scatter.of_matrix(self.matrix * np.multiply.outer(factors, factors))
        rows = np.vstack([np.empty((0, self.size)), *self.roots])
        rows *= factors
        return Scatter.of_rows(rows)

    def projected(self, basis: Array) -> "Scatter":
        return Scatter.of_rows(self._rows @ basis) if self.is_wide else Scatter.of_matrix(basis.T @ self.times(basis))

    def subset(self, positions: Array) -> "Scatter":
        if self.is_wide:
            return Scatter.of_rows(self._rows[:, positions])
        return Scatter.of_matrix(self.matrix[np.ix_(positions, positions)])


def nonzero(scales: Array) -> Array:
    """Divisors that leave a constant variable at zero."""
    return np.where(scales > 0, scales, 1.0)
