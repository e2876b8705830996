"""Correlations of the normal variables taken to lie behind ordered categories.

An item is a variable with few enough values to be such categories. Of the p variables m are items, and each is padded
to the most levels that any has, the width.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.moments import Moments
from dimred_cli.stats.normal import normal_cdf, normal_quantile
from dimred_cli.stats.rows import Rows
from dimred_cli.stats.scatter import Scatter, nonzero

# PART: Spearman's correlations: Pearson's, of ranks with ties averaged. A weight counts as that many tied rows.


def spearman(rows: Rows) -> Scatter:
    """Return the p × p rank correlations (Spearman 1904). As in R, a pair with gaps is ranked in the rows it shares."""
    weights = rows.each_weight / rows.each_weight.mean()
    ranks = np.array([_centred_ranks(_levels(column), weights) for column in rows.values.T]).T
    ranked_rows = replace(rows, values=ranks, weights=None if rows.weights is None else weights)
    scatter = Moments.of(ranked_rows).within
    scatter = scatter.scaled(scatter.diagonal**-0.5)
    if not rows.has_missing:
        return scatter

    matrix = scatter.matrix
    present = ~np.isnan(rows.values.T)
    gaps = np.count_nonzero(~present, axis=1)
    levels = [_levels(column) for column in rows.values.T]
    for i, j in combinations(range(len(matrix)), 2):
        if gaps[i] or gaps[j]:
            shared_weights = np.where(present[i] & present[j], weights, 0)
            matrix[i, j] = matrix[j, i] = _pair_correlation(levels[i], levels[j], shared_weights)
    return Scatter.of_matrix(matrix)


def _levels(column: Array) -> Array:
    """Return each value's position among the sorted distinct values."""
    return np.unique(column, return_inverse=True)[1]


def _centred_ranks(levels: Array, weights: Array) -> Array:
    totals = np.bincount(levels, weights)
    return (totals.cumsum() - totals / 2 - totals.sum() / 2)[levels]


def _pair_correlation(first_levels: Array, second_levels: Array, weights: Array) -> float:
    first = _centred_ranks(first_levels, weights)
    second = _centred_ranks(second_levels, weights)
    return float(weights @ (first * second) / np.sqrt((weights @ first**2) * (weights @ second**2)))


# PART: Correlations of the normal variables taken to lie behind ordered categories.
# An item is a variable with few enough values to be such categories. Of the p variables m are items, and each is padded
# to the most levels that any has, the width.


MAX_LEVELS = 10
_HIGHEST_CORRELATION = 0.9999
# This stands for an infinite threshold.
_FAR = 9.0
_LEAST_CHANCE = 1e-15
_PAIRS_AT_ONCE = 2_000
_MAX_STEPS = 60


@dataclass(frozen=True)
class Levels:
    # Each variable keeps its lowest distinct values. One more than an item may have marks it as continuous.
    values: Sequence[Array]

    @classmethod
    def of(cls, rows: Rows) -> "Levels":
        return cls([np.unique(column[~np.isnan(column)])[: MAX_LEVELS + 1] for column in rows.values.T])

    def __add__(self, other: "Levels") -> "Levels":
        return Levels([np.union1d(ours, theirs)[: MAX_LEVELS + 1] for ours, theirs in zip(self.values, other.values)])

    @property
    def items(self) -> Array:
        """Return the positions of the items among the variables."""
        return np.flatnonzero([len(values) <= MAX_LEVELS for values in self.values])

    def tables(self, rows: Rows) -> Array:
        """Return every pair of items' contingency table, as the blocks of one matrix of side m·width."""
        items = self.items
        width = max(len(self.values[item]) for item in items)
        padded = np.full((len(items), width), np.nan)
        for at, item in enumerate(items):
            padded[at, : len(self.values[item])] = self.values[item]
        indicators = (rows.values[:, items, None] == padded).reshape(len(rows), padded.size)
        # Single precision counts exactly up to 16 million, which no block reaches, and is twice as fast.
        rooted = indicators.astype(np.float32) if rows.weights is None else indicators * np.sqrt(rows.weights)[:, None]
        return (rooted.T @ rooted).astype(float)


@dataclass(frozen=True)
class Latent:
    correlation: Array  # p × p
    inflation: Array  # p: 1 over the correlation between a variable's categories and the normal variable behind them
    # These pairs of positions had an empty cell in their 2 × 2 table.
    empty_cells: list[tuple[int, int]]


def latent_correlations(levels: Levels, tables: Array, pearson: Array, deviations: Array) -> Latent:
    """Return the p × p latent correlations, from `Levels.tables` and the variables' ordinary moments.

    Thresholds τ come from each item's margins, and then each pair of items gets its most likely correlation (Olsson
    1979). An item and a continuous variable get the polyserial r·s/Σ φ(τ)·Δx (Olsson, Drasgow and Dorans 1982).
    """
    items = levels.items
    width = len(tables) // len(items)
    sizes = np.array([len(levels.values[item]) for item in items])
    margins = np.diag(tables).reshape(len(items), width)
    shares = margins / margins.sum(axis=1, keepdims=True)
    cuts = _thresholds(shares, sizes)
    heights = np.exp(-(cuts**2) / 2) / np.sqrt(2 * np.pi)

    inflation = np.ones(len(pearson))
    inflation[items] = (np.diff(heights) ** 2 / nonzero(shares)).sum(axis=1) ** -0.5

    correction = np.ones(len(pearson))
    for at, item in enumerate(items):
        correction[item] = deviations[item] / (heights[at, 1 : sizes[at]] @ np.diff(levels.values[item]))
    corrections = np.outer(correction, correction)
    polyserial = (pearson * corrections).clip(-_HIGHEST_CORRELATION, _HIGHEST_CORRELATION)
    matrix = np.where(corrections == 1, pearson, polyserial)

    first, second = np.triu_indices(len(items), 1)
    counts = tables.reshape(len(items), width, len(items), width)[first, :, second, :]
    # An empty cell in a 2 × 2 table would make ±1 the most likely correlation, so it counts as half a row.
    two_by_two = (sizes[first] == 2) & (sizes[second] == 2)
    empty = (counts[:, :2, :2] == 0) & two_by_two[:, None, None]
    counts[:, :2, :2][empty] = 0.5
    for start in range(0, len(first), _PAIRS_AT_ONCE):
        some = slice(start, start + _PAIRS_AT_ONCE)
        i = items[first[some]]
        j = items[second[some]]
        matrix[i, j] = matrix[j, i] = _most_likely(counts[some], cuts[first[some]], cuts[second[some]], pearson[i, j])
    np.fill_diagonal(matrix, 1)

    patched = empty.any(axis=(1, 2))
    empty_cells = list(zip(items[first[patched]].tolist(), items[second[patched]].tolist()))
    return Latent(matrix, inflation, empty_cells)


def _thresholds(shares: Array, sizes: Array) -> Array:
    """Return the m × (width + 1) points that cut a normal variable into each item's shares, with both far ends."""
    is_inner = np.arange(1, shares.shape[1] + 1) < sizes[:, None]
    upper_ends = np.where(is_inner, normal_quantile(shares.cumsum(axis=1)), _FAR)
    return np.pad(upper_ends, ((0, 0), (1, 0)), constant_values=-_FAR).clip(-_FAR, _FAR)


def bivariate_normal(h: Array, k: Array, rho: Array) -> Array:
    """Return P(X < h, Y < k) for standard normal variables with correlation rho.

    Its slope in rho is the density (Plackett 1954), which is smooth over Fisher's z, and is integrated from 0.
    """
    z = np.arctanh(rho)
    squares = (h * h + k * k) / 2
    product = h * k
    nodes, weights = np.polynomial.legendre.leggauss(8 + int(10 * np.abs(z).max()))
    total = np.zeros(np.broadcast_shapes(product.shape, z.shape))
    for node, weight in zip(nodes, weights):
        point = z * (node + 1) / 2
        cosh = np.cosh(point)
        total += weight / cosh * np.exp(cosh * (product * np.sinh(point) - squares * cosh))
    return normal_cdf(h) * normal_cdf(k) + total * z / (4 * np.pi)


def _cells(corners: Array) -> Array:
    """Return what falls in each cell of each table, from a cumulative function at the corners."""
    return np.diff(np.diff(corners, axis=1), axis=2)


@dataclass(frozen=True)
class _Derivatives:
    """How each table's log-likelihood changes with its correlation."""

    slope: Array  # pairs
    bend: Array  # pairs: minus the second derivative
    too_far: Array  # pairs: whether a filled cell's chance has vanished in rounding

    @classmethod
    def at(cls, estimates: Array, counts: Array, row_cuts: Array, column_cuts: Array) -> "_Derivatives":
        h = row_cuts[:, :, None]
        k = column_cuts[:, None, :]
        rho = estimates[:, None, None]
        rest = 1 - rho**2
        distance = h * h - 2 * rho * h * k + k * k
        density = np.exp(-distance / (2 * rest)) / (2 * np.pi * np.sqrt(rest))
        density_slope = density * (rho + h * k - rho * distance / rest) / rest
        chances = _cells(bivariate_normal(h, k, rho))
        first = _cells(density) / chances.clip(_LEAST_CHANCE)
        second = _cells(density_slope) / chances.clip(_LEAST_CHANCE)
        vanished = (chances < _LEAST_CHANCE) & (counts > 0)
        return cls(
            slope=(counts * first).sum(axis=(1, 2)),
            bend=(counts * (first**2 - second)).sum(axis=(1, 2)),
            too_far=vanished.sum(axis=(1, 2)) > 0,
        )


def _most_likely(counts: Array, row_cuts: Array, column_cuts: Array, start: Array) -> Array:
    """Return, for each table of `counts` (pairs × width × width), the correlation that maximises Σ count·ln(chance).

    Newton's method runs on every pair at once, and falls back on bisection when a step leaves its bracket.
    """
    estimates = start.clip(-0.9, 0.9)
    low = np.full(len(start), -_HIGHEST_CORRELATION)
    high = np.full(len(start), _HIGHEST_CORRELATION)
    live = np.arange(len(start))
    for _ in range(_MAX_STEPS):
        now = estimates[live]
        here = _Derivatives.at(now, counts[live], row_cuts[live], column_cuts[live])
        # An estimate that went too far must come back toward zero, whatever its slope seems to be.
        rising = np.where(here.too_far, now < 0, here.slope > 0)
        low[live] = np.where(rising, now, low[live])
        high[live] = np.where(rising, high[live], now)
        newton = now + here.slope / np.where(here.bend > 0, here.bend, np.nan)
        trusted = ~here.too_far & (low[live] <= newton) & (newton <= high[live])
        estimates[live] = np.where(trusted, newton, (low[live] + high[live]) / 2)
        # A Newton step leaves an error near its own square, so it may stop sooner than bisection.
        still_moving = np.abs(estimates[live] - now) > np.where(trusted, 1e-6, 1e-10)
        live = live[still_moving]
        if len(live) == 0:
            break
    return estimates
