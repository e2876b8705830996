"""Correlations of the normal variables taken to lie behind ordered categories, in two steps (Olsson 1979)."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import erfc

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.moments.rows import Rows

MOST_LEVELS = 10
_LIMIT = 0.9999
# Stands for an infinite threshold.
_FAR = 9.0
_PAIRS_AT_ONCE = 2_000


@dataclass(frozen=True)
class Levels:
    # Each variable's distinct values. One more than the most for an item marks a continuous variable.
    values: Sequence[Array]

    @classmethod
    def of(cls, rows: Rows) -> "Levels":
        return cls([np.unique(column[~np.isnan(column)])[: MOST_LEVELS + 1] for column in rows.values.T])

    def __add__(self, other: "Levels") -> "Levels":
        return Levels([np.union1d(*pair)[: MOST_LEVELS + 1] for pair in zip(self.values, other.values)])

    @property
    def items(self) -> Array:
        return np.flatnonzero([len(values) <= MOST_LEVELS for values in self.values])

    def tables(self, rows: Rows) -> Array:
        """Every pair's contingency table as one matrix, with each item padded to the most levels that any has."""
        items = self.items
        width = max(len(self.values[item]) for item in items)
        levels = np.array(
            [np.pad(self.values[at], (0, width - len(self.values[at])), constant_values=np.nan) for at in items]
        )
        indicators = (rows.values[:, items, None] == levels).reshape(len(rows), levels.size)
        # Single precision counts exactly up to 16 million, which no block reaches, and is twice as fast.
        rooted = indicators.astype(np.float32) if rows.weights is None else indicators * np.sqrt(rows.weights)[:, None]
        return (rooted.T @ rooted).astype(float)


@dataclass(frozen=True)
class Latent:
    correlation: Array
    # For each variable, 1 over the correlation between its categories and the normal variable behind them.
    inflation: Array
    # Pairs of positions whose 2 × 2 table had an empty cell.
    empty_cells: list[tuple[int, int]]


def _normal_cdf(points: Array) -> Array:
    """Loading SciPy for this and the quantiles would take a quarter of a questionnaire's whole run."""
    return np.vectorize(erfc)(-points / np.sqrt(2)) / 2


def _normal_quantile(shares: Array) -> Array:
    from statistics import NormalDist

    return np.vectorize(NormalDist().inv_cdf)(shares.clip(1e-300, 1 - 1e-16))


def latent_correlations(levels: Levels, tables: Array, pearson: Array, deviations: Array) -> Latent:
    items = levels.items
    width = len(tables) // len(items)
    margins = np.diag(tables).reshape(len(items), width)
    shares = margins / margins.sum(axis=1, keepdims=True)
    sizes = np.array([len(levels.values[item]) for item in items])
    cuts = np.where(np.arange(1, width + 1) < sizes[:, None], _normal_quantile(shares.cumsum(axis=1)), _FAR)
    cuts = np.pad(cuts, ((0, 0), (1, 0)), constant_values=-_FAR).clip(-_FAR, _FAR)
    heights = np.exp(-(cuts**2) / 2) / np.sqrt(2 * np.pi)

    # Polyserial correlations (Olsson, Drasgow and Dorans 1982) undo what cutting one side does to Pearson's.
    correction, inflation = np.ones(len(pearson)), np.ones(len(pearson))
    for order, item in enumerate(items):
        correction[item] = deviations[item] / (heights[order, 1 : sizes[order]] @ np.diff(levels.values[item]))
    inflation[items] = (np.diff(heights) ** 2 / np.where(shares > 0, shares, 1)).sum(axis=1) ** -0.5
    corrected = np.outer(correction, correction)
    matrix = np.where(corrected == 1, pearson, (pearson * corrected).clip(-_LIMIT, _LIMIT))

    first, second = np.triu_indices(len(items), 1)
    counts = tables.reshape(len(items), width, len(items), width)[first, :, second, :]
    empty = (counts[:, :2, :2] == 0) & ((sizes[first] == 2) & (sizes[second] == 2))[:, None, None]
    counts[:, :2, :2] += 0.5 * empty
    for start in range(0, len(first), _PAIRS_AT_ONCE):
        some = slice(start, start + _PAIRS_AT_ONCE)
        i, j = items[first[some]], items[second[some]]
        matrix[i, j] = matrix[j, i] = _most_likely(counts[some], cuts[first[some]], cuts[second[some]], pearson[i, j])
    np.fill_diagonal(matrix, 1)
    patched = empty.any(axis=(1, 2))
    return Latent(matrix, inflation, list(zip(items[first[patched]].tolist(), items[second[patched]].tolist())))


def _cells(grid: Array) -> Array:
    return np.diff(np.diff(grid, axis=1), axis=2)


def bivariate_normal(h: Array, k: Array, rho: Array) -> Array:
    """P(X < h, Y < k). Its slope in rho is the density (Plackett 1954), which is smooth over Fisher's z."""
    z, squares, product = np.arctanh(rho), (h * h + k * k) / 2, h * k
    total = np.zeros(np.broadcast_shapes(product.shape, z.shape))
    for node, weight in zip(*np.polynomial.legendre.leggauss(8 + int(10 * np.abs(z).max()))):
        cosh, sinh = np.cosh(z * (node + 1) / 2), np.sinh(z * (node + 1) / 2)
        total += weight / cosh * np.exp(cosh * (product * sinh - squares * cosh))
    return _normal_cdf(h) * _normal_cdf(k) + total * z / (4 * np.pi)


def _most_likely(counts: Array, row_cuts: Array, column_cuts: Array, start: Array) -> Array:
    """Newton's method on every pair at once, falling back on bisection when a step leaves its bracket."""
    estimates = start.clip(-0.9, 0.9)
    low, high, live = np.full(len(start), -_LIMIT), np.full(len(start), _LIMIT), np.arange(len(start))
    for _ in range(60):
        h, k, rho = row_cuts[live, :, None], column_cuts[live, None, :], estimates[live, None, None]
        rest, distance = 1 - rho**2, h * h - 2 * rho * h * k + k * k
        density = np.exp(-distance / (2 * rest)) / (2 * np.pi * np.sqrt(rest))
        chances = _cells(bivariate_normal(h, k, rho))
        first = _cells(density) / chances.clip(1e-15)
        second = _cells(density * (rho + h * k - rho * distance / rest) / rest) / chances.clip(1e-15)
        slope = (counts[live] * first).sum(axis=(1, 2))
        bend = (counts[live] * (first**2 - second)).sum(axis=(1, 2))
        # A filled cell whose chance has vanished in rounding means that the estimate went too far from zero.
        too_far = ((chances < 1e-15) & (counts[live] > 0)).any(axis=(1, 2))
        now = estimates[live]
        rising = np.where(too_far, now < 0, slope > 0)
        low[live], high[live] = np.where(rising, now, low[live]), np.where(rising, high[live], now)
        newton = now + slope / np.where(bend > 0, bend, np.nan)
        trusted = ~too_far & (low[live] <= newton) & (newton <= high[live])
        estimates[live] = np.where(trusted, newton, (low[live] + high[live]) / 2)
        if not len(live := live[np.abs(estimates[live] - now) > np.where(trusted, 1e-6, 1e-10)]):
            break
    return estimates
