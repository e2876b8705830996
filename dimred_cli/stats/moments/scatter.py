"""A sum of squares and products of p variables, held as rows while those are no more than the variables."""

from functools import cached_property

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen


@frozen
class Scatter:
    """Its value is `dense` plus r′r for each r in `roots`, so wide data never forms a p × p matrix."""

    size: int
    dense: Array | None = None  # p × p
    roots: tuple[Array, ...] = ()  # each some rows × p

    @classmethod
    def of_rows(cls, rows: Array) -> "Scatter":
        """Return rows′·rows, in whichever form is smaller."""
        n, p = rows.shape
        if n == 0:
            return cls(p)
        if n > p:
            return cls(p, dense=rows.T @ rows)
        return cls(p, roots=(rows,))

    @classmethod
    def of_matrix(cls, matrix: Array) -> "Scatter":
        return cls(len(matrix), dense=matrix)

    def __add__(self, other: "Scatter") -> "Scatter":
        if self.dense is None:
            dense = other.dense
        elif other.dense is None:
            dense = self.dense
        else:
            dense = self.dense + other.dense
        total = Scatter(self.size, dense, self.roots + other.roots)
        held_rows = sum(len(root) for root in total.roots)
        return Scatter.of_matrix(total.matrix) if held_rows > self.size else total

    @property
    def is_wide(self) -> bool:
        return self.dense is None

    def _copy_of_rows(self) -> Array:
        """Blocks come in column-major order, and keeping that spares a transposition."""
        rows = np.empty((sum(map(len, self.roots)), self.size), order="F")
        return np.concatenate(self.roots, out=rows) if self.roots else rows

    @cached_property
    def _rows(self) -> Array:
        return self.roots[0] if len(self.roots) == 1 else self._copy_of_rows()

    @cached_property
    def matrix(self) -> Array:
        """Return the whole p × p matrix. For wide data, the caller must first check that there is room for it."""
        if self.dense is None:
            return self._rows.T @ self._rows
        if self.roots:
            return self.dense + self._rows.T @ self._rows
        return self.dense

    @cached_property
    def diagonal(self) -> Array:
        squares = np.zeros(self.size) if self.dense is None else np.diag(self.dense)
        for root in self.roots:
            squares = squares + np.einsum("ij,ij->j", root, root)
        return squares

    @property
    def root(self) -> Array:
        """Return rows r with r′r equal to the scatter. Working on correlations keeps small variables accurate."""
        if self.is_wide:
            return self._rows
        units = nonzero(np.sqrt(self.diagonal))
        values, vectors = np.linalg.eigh(self.scaled(1 / units).matrix)
        return (vectors * np.sqrt(values.clip(0))).T * units

    def times(self, columns: Array) -> Array:
        """Return the scatter times a p × k matrix."""
        if self.is_wide:
            return self._rows.T @ (self._rows @ columns)
        return self.matrix @ columns

    def scaled(self, factors: Array | float) -> "Scatter":
        """Return the scatter after each variable is multiplied by its factor."""
        if self.is_wide:
            rows = self._copy_of_rows()
            rows *= factors
            return Scatter.of_rows(rows)
        return Scatter.of_matrix(self.matrix * np.multiply.outer(factors, factors))

    def projected(self, basis: Array) -> "Scatter":
        """Return the scatter of the scores on a p × k basis."""
        if self.is_wide:
            return Scatter.of_rows(self._rows @ basis)
        return Scatter.of_matrix(basis.T @ self.times(basis))

    def subset(self, positions: Array) -> "Scatter":
        """Return the scatter of some of the variables."""
        if self.is_wide:
            return Scatter.of_rows(self._rows[:, positions])
        return Scatter.of_matrix(self.matrix[np.ix_(positions, positions)])


def nonzero(scales: Array) -> Array:
    """Return the scales with 1 in place of 0, so that dividing by them leaves a constant variable at zero."""
    return np.where(scales > 0, scales, 1.0)
