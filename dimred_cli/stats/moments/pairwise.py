"""Sums over the rows that have each variable, or each pair of variables."""

from dataclasses import dataclass

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.moments.rows import Rows
from dimred_cli.stats.moments.scatter import nonzero


@dataclass(frozen=True)
class ColumnMeans:
    weights: Array
    means: Array

    @classmethod
    def of(cls, rows: Rows) -> "ColumnMeans":
        rows = rows.weighted()
        present = ~np.isnan(rows.values)
        weights = rows.each_weight @ present
        # Measured from a real value, a constant's mean is exact.
        origins = np.nan_to_num(np.fmax.reduce(rows.values, axis=0, initial=np.nan))
        return cls(weights, origins + rows.each_weight @ np.where(present, rows.values - origins, 0) / nonzero(weights))

    def __add__(self, other: "ColumnMeans") -> "ColumnMeans":
        weights = self.weights + other.weights
        return ColumnMeans(weights, self.means + (other.means - self.means) * (other.weights / nonzero(weights)))


@dataclass(frozen=True)
class PairSums:
    """Entry (i, j) sums over the rows that have both variables; `sums` and `squares` are of variable i."""

    rows: Array
    weights: Array
    squared_weights: Array
    sums: Array
    squares: Array
    products: Array

    @classmethod
    def of(cls, centre: Array, rows: Rows) -> "PairSums":
        rows = rows.weighted()
        present = (~np.isnan(rows.values)).astype(float)
        centred = np.nan_to_num(rows.values - centre)
        weighted, counts = present * rows.each_weight[:, None], present.T @ present
        weights = (counts, counts) if rows.weights is None else (present.T @ weighted, weighted.T @ weighted)
        rooted = centred * np.sqrt(weighted)
        return cls(counts, *weights, centred.T @ weighted, (centred**2).T @ weighted, rooted.T @ rooted)

    def __add__(self, other: "PairSums") -> "PairSums":
        return PairSums(*map(np.add, vars(self).values(), vars(other).values()))

    def subset(self, positions: Array) -> "PairSums":
        return PairSums(*(matrix[np.ix_(positions, positions)] for matrix in vars(self).values()))

    def sizes(self, sampling_weights: bool) -> Array:
        return self.weights**2 / nonzero(self.squared_weights) if sampling_weights else self.weights

    @property
    def _centred_products(self) -> Array:
        return self.products - self.sums * self.sums.T / nonzero(self.weights)

    def covariances(self, sampling_weights: bool) -> Array:
        return self._centred_products / nonzero(self.weights * (1 - 1 / nonzero(self.sizes(sampling_weights))))

    def correlations(self) -> Array:
        """NaN where either variable is constant in the rows that the pair shares."""
        spreads = self.squares - self.sums**2 / nonzero(self.weights)
        spreads = np.sqrt(np.where(spreads > 1e-12 * self.squares, spreads, np.nan))
        return (self._centred_products / spreads / spreads.T).clip(-1, 1)
