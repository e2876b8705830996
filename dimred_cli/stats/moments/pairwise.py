"""Sums over the rows that have each variable, or each pair of variables."""

from dataclasses import replace

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen
from dimred_cli.stats.moments.pooled import Moments
from dimred_cli.stats.moments.rows import Rows
from dimred_cli.stats.moments.scatter import nonzero

# A difference of sums of squares below this share of its terms is rounding.
_ROUNDING = 1e-12


@frozen
class ColumnMeans:
    """Each variable's total weight and mean over the rows that have it. Without any, both are 0."""

    weights: Array  # p
    means: Array  # p

    @classmethod
    def of(cls, rows: Rows) -> "ColumnMeans":
        rows = rows.weighted()
        present = ~np.isnan(rows.values)
        weights = rows.each_weight @ present
        # Measured from a real value, a constant's mean is exact.
        origins = np.nan_to_num(np.fmax.reduce(rows.values, axis=0, initial=np.nan))
        sums = rows.each_weight @ np.where(present, rows.values - origins, 0)
        return cls(weights, origins + sums / nonzero(weights))

    def __add__(self, other: "ColumnMeans") -> "ColumnMeans":
        weights = self.weights + other.weights
        share = other.weights / nonzero(weights)
        return ColumnMeans(weights, self.means + (other.means - self.means) * share)


@frozen
class PairSums:
    """Entry (i, j) sums over the rows that have both variables, with weights w and x = value − centre.

    Any centre gives the same covariances, but one far from the means loses digits.
    """

    centre: Array  # p
    rows: Array  # p × p: Σ 1
    weights: Array  # p × p: Σ w
    squared_weights: Array  # p × p: Σ w²
    sums: Array  # p × p: Σ w·xᵢ
    squares: Array  # p × p: Σ w·xᵢ²
    products: Array  # p × p: Σ w·xᵢ·xⱼ

    @classmethod
    def of(cls, centre: Array, rows: Rows) -> "PairSums":
        rows = rows.weighted()
        present = (~np.isnan(rows.values)).astype(float)
        centred = np.nan_to_num(rows.values - centre)
        weighted = present * rows.each_weight[:, None]
        rooted = centred * np.sqrt(weighted)
        counts = present.T @ present
        return cls(
            centre=centre,
            rows=counts,
            weights=counts if rows.weights is None else present.T @ weighted,
            squared_weights=counts if rows.weights is None else weighted.T @ weighted,
            sums=centred.T @ weighted,
            squares=(centred**2).T @ weighted,
            products=rooted.T @ rooted,
        )

    @classmethod
    def of_complete(cls, moments: Moments) -> "PairSums":
        """Return the sums of rows without gaps, from their moments."""
        ones = np.ones((moments.size, moments.size))
        scatter = moments.total
        return cls(
            centre=moments.mean if moments.rows else np.zeros(moments.size),
            rows=ones * moments.rows,
            weights=ones * moments.n,
            squared_weights=ones * moments.squared_weights,
            sums=np.zeros_like(ones),
            squares=ones * scatter.diagonal[:, None],
            products=scatter.matrix,
        )

    def __add__(self, other: "PairSums") -> "PairSums":
        """Return the sums of both, about the first's centre."""
        # A variable that the first never saw has no sums to move, and its centre there may be far from the data.
        centre = np.where(np.diag(self.rows) > 0, self.centre, other.centre)
        other = other.about(centre)
        return PairSums(
            centre=centre,
            rows=self.rows + other.rows,
            weights=self.weights + other.weights,
            squared_weights=self.squared_weights + other.squared_weights,
            sums=self.sums + other.sums,
            squares=self.squares + other.squares,
            products=self.products + other.products,
        )

    def about(self, centre: Array) -> "PairSums":
        """Return the sums about another centre, by expanding Σ w·(xᵢ + dᵢ)(xⱼ + dⱼ) for the shift d."""
        if np.array_equal(centre, self.centre):
            return self
        shift = self.centre - centre
        row_shift = shift[:, None]
        squares = self.squares + 2 * row_shift * self.sums + row_shift**2 * self.weights
        cross = self.sums * shift
        return replace(
            self,
            centre=centre,
            sums=self.sums + row_shift * self.weights,
            # Values that all equal the new centre must not seem to vary.
            squares=np.where(squares > _ROUNDING * self.squares, squares, 0),
            products=self.products + (cross + cross.T) + np.outer(shift, shift) * self.weights,
        )

    def subset(self, positions: Array) -> "PairSums":
        pairs = np.ix_(positions, positions)
        return PairSums(
            centre=self.centre[positions],
            rows=self.rows[pairs],
            weights=self.weights[pairs],
            squared_weights=self.squared_weights[pairs],
            sums=self.sums[pairs],
            squares=self.squares[pairs],
            products=self.products[pairs],
        )

    def with_absent(self) -> "PairSums":
        """Return the sums with one more variable, which no row has."""
        return PairSums(**{name: np.pad(sums, (0, 1)) for name, sums in vars(self).items()})

    @property
    def column_means(self) -> ColumnMeans:
        weights = np.diag(self.weights)
        return ColumnMeans(weights, self.centre + np.diag(self.sums) / nonzero(weights))

    def sizes(self, sampling_weights: bool) -> Array:
        """Return each pair's n: its total weight, or Kish's (1965) effective size for sampling weights."""
        if sampling_weights:
            return self.weights**2 / nonzero(self.squared_weights)
        return self.weights

    @property
    def _centred_products(self) -> Array:
        return self.products - self.sums * self.sums.T / nonzero(self.weights)

    def covariances(self, sampling_weights: bool) -> Array:
        """Return each pair's covariance about its own means, with the divisor n − 1."""
        divisors = self.weights * (1 - 1 / nonzero(self.sizes(sampling_weights)))
        return self._centred_products / nonzero(divisors)

    def correlations(self) -> Array:
        """Return each pair's correlation, or NaN where either variable is constant in the rows that they share."""
        centred_squares = self.squares - self.sums**2 / nonzero(self.weights)
        spreads = np.sqrt(np.where(centred_squares > _ROUNDING * self.squares, centred_squares, np.nan))
        return (self._centred_products / spreads / spreads.T).clip(-1, 1)
