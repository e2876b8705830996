"""The scatter (sums of squares and products) and the covariances of p variables."""

import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable

# Wide rows are stacked and scaled in blocks of this many values, so that they are never copied whole.
_BLOCK_VALUES = 500_000
# The number of values that fit in one core's cache.
_CACHED_VALUES = 50_000
# A matrix product with fewer variables than this would cost less than adding it to the others.
_MIN_BLOCK_WIDTH = 64
# A share this close to 1 is that of every row.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Scatter:
    """A p × p matrix of sums of squares and cross products.

    Its value is `dense` plus r′r for each r in `roots`. Rows stay in `roots` until they outnumber the variables, so
    wide data never forms a p × p matrix.
    """

    size: int  # p
    dense: Array | None = None  # p × p
    roots: tuple[Array, ...] = ()  # each some rows × p
    # Scale factors for the columns of the roots. They are applied only when the roots are used, to avoid a copy.
    factors: tuple[Array, ...] = ()  # each p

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
        """Return the scatter that equals this p × p matrix."""
        return cls(len(matrix), dense=matrix)

    def __add__(self, other: "Scatter") -> "Scatter":
        if self.dense is None:
            dense = other.dense
        elif other.dense is None:
            dense = self.dense
        else:
            dense = self.dense + other.dense
        total = Scatter(self.size, dense, self._scaled_roots + other._scaled_roots)
        return Scatter.of_matrix(total.matrix) if total._row_count > self.size else total

    @property
    def is_wide(self) -> bool:
        """Return whether the scatter is stored only as rows, with no p × p matrix."""
        return self.dense is None

    @property
    def _row_count(self) -> int:
        """Return the number of rows that are stored in `roots`."""
        return sum(map(len, self.roots))

    @property
    def _scaled_roots(self) -> tuple[Array, ...]:
        """Return the roots with `factors` applied."""
        return (self._rows,) if self.factors and self.roots else self.roots

    def _columns(self, variables: Array | slice) -> Array:
        """Return these columns of the stacked and scaled roots. They stay column-major, as batches are, for speed."""
        parts = [root[:, variables] for root in self.roots or (np.empty((0, self.size)),)]
        if len(parts) == 1 and not self.factors:
            return parts[0]
        rows = np.concatenate(parts, out=np.empty((self._row_count, parts[0].shape[1]), order="F"))
        for factors in self.factors:
            rows *= factors[variables]
        return rows

    def _blocks(self) -> Iterator[tuple[slice, Array]]:
        """Yield the stacked and scaled roots in blocks of columns, each with its slice of the variables."""
        width = max(1, _BLOCK_VALUES // max(self._row_count, 1))
        if width >= self.size:
            yield slice(None), self._rows
            return
        for first in range(0, self.size, width):
            variables = slice(first, first + width)
            yield variables, self._columns(variables)

    @cached_property
    def _rows(self) -> Array:
        """Return all the roots, stacked and scaled."""
        return self._columns(slice(None))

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
        """Return each variable's sum of squares."""
        if self.factors:
            return np.concatenate([np.einsum("ij,ij->j", block, block) for _, block in self._blocks()])
        squares = np.zeros(self.size) if self.dense is None else np.diag(self.dense)
        for root in self.roots:
            squares = squares + np.einsum("ij,ij->j", root, root)
        return squares

    @property
    def root(self) -> Array:
        """Return rows r with r′r equal to the scatter. Working on correlations keeps small variables accurate."""
        if self.is_wide:
            return self._rows
        units = safe_divisors(np.sqrt(self.diagonal))
        values, vectors = np.linalg.eigh(self.scaled(1 / units).matrix)
        return (vectors * np.sqrt(values.clip(0))).T * units

    @cached_property
    def gram(self) -> Array:
        """Return the Gram matrix rr′ of the stored rows r. It is valid only if `is_wide`."""
        gram = np.zeros((self._row_count, self._row_count))
        for _, block in self._blocks():
            gram += block @ block.T
        return gram

    def row_scores(self, columns: Array) -> Array:
        """Return the stored rows times a p × k matrix. The result is valid only if `is_wide`."""
        scores = np.zeros((self._row_count, *columns.shape[1:]))
        for variables, block in self._blocks():
            scores += block @ columns[variables]
        return scores

    def row_sums(self, weights: Array) -> Array:
        """Return r′·weights, which is p × k, for the rows r of a wide scatter and k columns of row weights."""
        sums = np.empty((self.size, *weights.shape[1:]))
        for variables, block in self._blocks():
            sums[variables] = block.T @ weights
        return sums

    def times(self, columns: Array) -> Array:
        """Return the scatter times a p × k matrix."""
        if self.is_wide:
            return self.row_sums(self.row_scores(columns))
        return self.matrix @ columns

    def scaled(self, factors: Array | float) -> "Scatter":
        """Return the scatter after each variable is multiplied by its factor."""
        if self.is_wide:
            return replace(self, factors=(*self.factors, np.full(self.size, factors)))
        return Scatter.of_matrix(self.matrix * np.multiply.outer(factors, factors))

    def projected(self, basis: Array) -> "Scatter":
        """Return the scatter of the scores on a p × k basis."""
        if self.is_wide:
            return Scatter.of_rows(self.row_scores(basis))
        return Scatter.of_matrix(basis.T @ self.times(basis))

    def mapped(self, linear_map: Callable[[Array], Array]) -> "Scatter":
        """Return the scatter after a linear map of the variables, which is given as a function of a matrix of rows."""
        size = linear_map(np.empty((0, self.size))).shape[1]
        dense = None if self.dense is None else linear_map(linear_map(self.dense).T)
        return Scatter(size, dense, tuple(map(linear_map, self._scaled_roots)))

    def subset(self, positions: Array) -> "Scatter":
        """Return the scatter of some of the variables."""
        if self.is_wide:
            return Scatter.of_rows(self._columns(positions))
        return Scatter.of_matrix(self.matrix[np.ix_(positions, positions)])


class DiagonalScatter(Scatter):
    """A scatter of which only the diagonal is known, for a table that is too large for all its cross products."""

    def __init__(self, diagonal: Array) -> None:
        super().__init__(len(diagonal))
        object.__setattr__(self, "diagonal", diagonal)

    @property
    def is_wide(self) -> bool:
        """Return False, since no rows are stored."""
        return False

    @cached_property
    def matrix(self) -> Array:
        """Raise Unavailable, since the cross products are not known."""
        raise Unavailable("The table is too large for the covariances of every pair to be kept. Use fewer variables.")

    def scaled(self, factors: Array | float) -> "DiagonalScatter":
        """Return the scatter after each variable is multiplied by its factor."""
        return DiagonalScatter(self.diagonal * factors**2)


@dataclass(frozen=True)
class Covariance:
    """The means and the covariance matrix of p variables, with the sample size."""

    # The effective number of rows, which weights can make fractional.
    n: float
    means: Array  # p
    # The covariance matrix, which is the scatter divided by n − 1.
    scatter: Scatter
    # An upper bound on the rank, from the number of rows.
    highest_rank: int = sys.maxsize
    # The factor by which each variable's coarse scale widens the sampling error of its correlations.
    inflation: Array | None = None  # p
    # Under sampling weights, the share of the total weight that each of the heaviest rows has.
    heavy_shares: Array | None = None
    # The positions of each categorical column's indicators, which add up to 1. They come after the other variables.
    blocks: Mapping[str, slice] = field(default_factory=dict)

    @property
    def equivalent_n(self) -> float:
        """Return n or, with `inflation`, the n that makes Pearson correlations as precise, but at least p + 1."""
        if self.inflation is None:
            return self.n
        return max(self.size + 1, self.n / float(np.mean(self.inflation**2)) ** 2)

    @property
    def size(self) -> int:
        """Return the number of variables."""
        return self.scatter.size

    @property
    def dimensions(self) -> int:
        """Return the greatest rank that the matrix can have: the number of variables, less one for each one-hot column.

        A column's indicators sum to 1, so any one of them follows from the others.
        """
        return self.size - len(self.blocks)

    @property
    def numeric_count(self) -> int:
        """Return the number of variables that are not indicators of categories."""
        return min((block.start for block in self.blocks.values()), default=self.size)

    @cached_property
    def deviations(self) -> Array:
        """Return each variable's standard deviation."""
        return np.sqrt(self.scatter.diagonal)

    @cached_property
    def standardized(self) -> Scatter:
        """Return the standardised variables' covariances as a `Scatter`, so that wide data stays as rows."""
        return self.scatter.scaled(1 / self.scale(standardize=True))

    @cached_property
    def correlation(self) -> Array:
        """Return the p × p correlation matrix, in which any indicators are scaled as `scale` says."""
        matrix = self.standardized.matrix.clip(-1, 1)
        np.fill_diagonal(matrix[: self.numeric_count], 1)
        return matrix

    def scale(self, standardize: bool) -> Array:
        """Return what each variable is divided by: its standard deviation if `standardize` is set, and otherwise 1.

        A constant variable is divided by 1. An indicator of a category with the share s is scaled to the variance 1 −
        s, so that each dimension of a categorical column counts as much as a numeric variable (Pagès 2004).
        """
        if not standardize:
            return np.ones(self.size)
        variances = np.append(np.ones(self.numeric_count), 1 - self.means[self.numeric_count :])
        return safe_divisors(self.deviations / np.sqrt(np.where(variances > _ROUNDING, variances, np.inf)))

    def divided_by(self, scales: Array) -> "Covariance":
        """Return the covariances after each variable is divided by its scale. The means stay as they are."""
        return replace(self, scatter=self.scatter.scaled(1 / scales))

    def with_correlation(self, correlation: Scatter) -> "Covariance":
        """Return the same means and variances with other correlations."""
        return replace(self, scatter=correlation.scaled(self.deviations), highest_rank=sys.maxsize)


def column_slabs(n: int, p: int) -> list[slice]:
    """Return slices that take the columns of an n × p matrix a few at a time, so that each part stays in cache."""
    width = max(_MIN_BLOCK_WIDTH, _CACHED_VALUES // max(n, 1))
    return [slice(first, first + width) for first in range(0, p, width)]


def safe_divisors(scales: Array) -> Array:
    """Return the scales with 1 in place of any that is 0, negative or NaN, so that they are safe to divide by."""
    return np.where(scales > 0, scales, 1.0)
