"""How much of each of k scores one other column explains, from sums that merge (Chan, Golub and LeVeque 1983)."""

from dataclasses import dataclass

import numpy as np

from dimred_cli.core.arrays import Array


@dataclass(frozen=True)
class Explained:
    r2: Array  # k, NaN where it is undefined
    p_value: Array  # k

    @classmethod
    def undefined(cls, k: int) -> "Explained":
        return cls(np.full(k, np.nan), np.full(k, np.nan))

    @classmethod
    def of(cls, explained: Array, total: Array, df: int, n: float) -> "Explained":
        """Return R² = explained / total, and the test of F = (R² / df) / ((1 − R²) / (n − df − 1))."""
        from scipy.special import betainc

        residual_df = n - df - 1
        if df < 1 or residual_df <= 0:
            return cls.undefined(len(total))
        with np.errstate(all="ignore"):
            r2 = (explained / total).clip(0, 1)
        return cls(r2, betainc(residual_df / 2, df / 2, 1 - r2))


@dataclass(frozen=True)
class ByCategory:
    """The sums of a one-way analysis of variance (Fisher 1925), over g categories."""

    labels: tuple[str, ...]
    counts: Array  # g: each category's total weight
    means: Array  # g × k
    within: Array  # k: the squares about each row's own mean
    squared_weights: float

    @classmethod
    def of(cls, labels: list[str], codes: Array, scores: Array, weights: Array) -> "ByCategory":
        """Return the sums of n rows with positive weights. `codes` are positions in `labels`."""
        present, codes = np.unique(codes, return_inverse=True)
        counts = np.bincount(codes, weights)
        sums = np.column_stack([np.bincount(codes, weights * score) for score in scores.T])
        means = sums / counts[:, None]
        within = weights @ (scores - means[codes]) ** 2
        return cls(tuple(labels[code] for code in present), counts, means, within, float(weights @ weights))

    @property
    def weight(self) -> float:
        return float(self.counts.sum())

    def __add__(self, other: "ByCategory") -> "ByCategory":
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
        return ByCategory(tuple(positions), counts, means, within, self.squared_weights + other.squared_weights)

    def explained(self, n: float) -> Explained:
        between = self.counts @ (self.means - self.counts @ self.means / self.weight) ** 2
        return Explained.of(between, between + self.within, len(self.labels) - 1, n)


@dataclass(frozen=True)
class WithNumber:
    """The sums of a regression of each score on a number. In each array the number comes first, then the k scores."""

    weight: float
    means: Array
    squares: Array
    products: Array  # with the number
    squared_weights: float

    @classmethod
    def of(cls, numbers: Array, scores: Array, weights: Array) -> "WithNumber":
        """Return the sums of n rows with positive weights."""
        values = np.column_stack([numbers, scores])
        weight = float(weights.sum())
        if not weight:
            zeros = np.zeros(values.shape[1])
            return cls(0, zeros, zeros, zeros, 0)
        # Measured from the first row, a constant has a spread of exactly zero.
        first = values[0].copy()
        values -= first
        shift = weights @ values / weight
        values -= shift
        products = (weights * values[:, 0]) @ values
        return cls(weight, first + shift, weights @ values**2, products, float(weights @ weights))

    def __add__(self, other: "WithNumber") -> "WithNumber":
        if not (self.weight and other.weight):
            return self if self.weight else other
        weight = self.weight + other.weight
        shifts = other.means - self.means
        pull = self.weight * other.weight / weight
        return WithNumber(
            weight,
            self.means + shifts * other.weight / weight,
            self.squares + other.squares + pull * shifts**2,
            self.products + other.products + pull * shifts[0] * shifts,
            self.squared_weights + other.squared_weights,
        )

    def explained(self, n: float) -> Explained:
        if not 0 < self.squares[0] < np.inf:
            return Explained.undefined(len(self.squares) - 1)
        return Explained.of((self.products[1:] / np.sqrt(self.squares[0])) ** 2, self.squares[1:], 1, n)
