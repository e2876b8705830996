"""How much of the variance of each of k scores one other column explains: a category or a number.

The sums of separate batches of rows merge with `+` (Chan, Golub and LeVeque 1983).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dimred_cli.core.arrays import Array


class RSquared(NamedTuple):
    """The R² of each of k scores, and the p-value of its F test."""

    r2: Array  # k, NaN where it is undefined
    p_value: Array  # k

    @classmethod
    def undefined(cls, k: int) -> "RSquared":
        """Return the result in which every R² and p-value is NaN."""
        return cls(np.full(k, np.nan), np.full(k, np.nan))


@dataclass(frozen=True)
class AnovaSums:
    """The sums of a one-way analysis of variance (Fisher 1925) of k scores, over g categories."""

    labels: tuple[str, ...]
    counts: Array  # g: each category's total weight
    means: Array  # g × k
    within: Array  # k: the sum of squares within categories
    squared_weights: float

    @classmethod
    def of(cls, labels: list[str], codes: Array, scores: Array, weights: Array) -> "AnovaSums":
        """Return the sums of n × k scores with positive weights. `codes` are the rows' positions in `labels`."""
        present, codes = np.unique(codes, return_inverse=True)
        counts = np.bincount(codes, weights)
        sums = np.column_stack([np.bincount(codes, weights * score) for score in scores.T])
        means = sums / counts[:, None]
        within = weights @ (scores - means[codes]) ** 2
        return cls(tuple(labels[code] for code in present), counts, means, within, float(weights @ weights))

    @property
    def weight(self) -> float:
        """The total weight of the rows."""
        return float(self.counts.sum())

    def __add__(self, other: "AnovaSums") -> "AnovaSums":
        positions = {label: at for at, label in enumerate(dict.fromkeys((*self.labels, *other.labels)))}
        added = len(positions) - len(self.labels)
        counts = np.pad(self.counts.astype(float), (0, added))
        means = np.pad(self.means, ((0, added), (0, 0)))
        theirs = np.array([positions[label] for label in other.labels], dtype=int)
        shifts = other.means - means[theirs]
        shares = other.counts / (counts[theirs] + other.counts)
        within = self.within + other.within + (counts[theirs] * shares) @ shifts**2
        means[theirs] += shifts * shares[:, None]
        counts[theirs] += other.counts
        return AnovaSums(tuple(positions), counts, means, within, self.squared_weights + other.squared_weights)

    def explained(self, n: float) -> RSquared:
        """Return η², the share of each score's variance that lies between categories, with its F test for n rows."""
        between = self.counts @ (self.means - self.counts @ self.means / self.weight) ** 2
        return _f_test(between, between + self.within, len(self.labels) - 1, n)


@dataclass(frozen=True)
class RegressionSums:
    """The sums of a simple regression of each of k scores on one numeric column.

    Each array has 1 + k entries: the numeric column comes first, and then the scores.
    """

    weight: float
    means: Array
    squares: Array  # the centred sums of squares
    products: Array  # the centred sums of products with the numeric column
    squared_weights: float

    @classmethod
    def of(cls, numbers: Array, scores: Array, weights: Array) -> "RegressionSums":
        """Return the sums of n numbers and n × k scores with positive weights."""
        values = np.column_stack([numbers, scores])
        weight = float(weights.sum())
        if not weight:
            zeros = np.zeros(values.shape[1])
            return cls(0, zeros, zeros, zeros, 0)
        # Measured from the first row, a constant column has a variance of exactly zero.
        first = values[0].copy()
        values -= first
        shift = weights @ values / weight
        values -= shift
        products = (weights * values[:, 0]) @ values
        return cls(weight, first + shift, weights @ values**2, products, float(weights @ weights))

    def __add__(self, other: "RegressionSums") -> "RegressionSums":
        if not (self.weight and other.weight):
            return self if self.weight else other
        weight = self.weight + other.weight
        shifts = other.means - self.means
        shift_weight = self.weight * other.weight / weight
        return RegressionSums(
            weight,
            self.means + shifts * other.weight / weight,
            self.squares + other.squares + shift_weight * shifts**2,
            self.products + other.products + shift_weight * shifts[0] * shifts,
            self.squared_weights + other.squared_weights,
        )

    def explained(self, n: float) -> RSquared:
        """Return each score's squared correlation with the numeric column, tested on n rows."""
        if not 0 < self.squares[0] < np.inf:
            return RSquared.undefined(len(self.squares) - 1)
        return _f_test((self.products[1:] / np.sqrt(self.squares[0])) ** 2, self.squares[1:], 1, n)


def _f_test(explained: Array, total: Array, df: int, n: float) -> RSquared:
    """Return R² = explained/total, and the p-value of its F test. Both are NaN unless 1 ≤ df < n − 1."""
    from scipy.special import betainc

    residual_df = n - df - 1
    if df < 1 or residual_df <= 0:
        return RSquared.undefined(len(total))
    with np.errstate(all="ignore"):
        r2 = (explained / total).clip(0, 1)
    return RSquared(r2, betainc(residual_df / 2, df / 2, 1 - r2))
