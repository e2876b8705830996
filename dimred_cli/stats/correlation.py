"""Correlations for ordinal data: Spearman's, polychoric and polyserial.

Polychoric correlations are those of the normal variables that are taken to lie behind ordered categories. An item is a
variable with few enough distinct values, or levels, to be such categories. Of the p variables m are items, and arrays
are padded to `width`, the largest number of levels that any item has.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from math import erfc
from typing import NamedTuple

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.moments import Moments
from dimred_cli.stats.rows import Rows
from dimred_cli.stats.scatter import Scatter, safe_divisors

# A variable with more distinct values than this is continuous.
MAX_LEVELS = 10
_MAX_CORRELATION = 0.9999
# The normal distribution has no mass beyond this, to rounding.
_INFINITE_THRESHOLD = 9.0
_MIN_PROBABILITY = 1e-15
_PAIRS_PER_BATCH = 2_000
_MAX_STEPS = 60


@dataclass(frozen=True)
class Levels:
    """The distinct values of each variable, which tell items from continuous variables. They merge with `+`."""

    # Each variable keeps its lowest MAX_LEVELS + 1 values, which is enough to show that it is continuous.
    values: Sequence[Array]

    @classmethod
    def of(cls, rows: Rows) -> "Levels":
        """Return the distinct values of each variable in these rows, but only the lowest `MAX_LEVELS` + 1 of them."""
        return cls([np.unique(column[~np.isnan(column)])[: MAX_LEVELS + 1] for column in rows.values.T])

    def __add__(self, other: "Levels") -> "Levels":
        return Levels([np.union1d(ours, theirs)[: MAX_LEVELS + 1] for ours, theirs in zip(self.values, other.values)])

    @property
    def items(self) -> Array:
        """The positions of the items, which are the variables with at most `MAX_LEVELS` distinct values."""
        return np.flatnonzero([len(values) <= MAX_LEVELS for values in self.values])

    def tables(self, rows: Rows) -> Array:
        """Return every pair of items' contingency table, as the blocks of one matrix of side m·width."""
        items = self.items
        width = max(len(self.values[item]) for item in items)
        padded = np.full((len(items), width), np.nan)
        for at, item in enumerate(items):
            padded[at, : len(self.values[item])] = self.values[item]
        indicators = (rows.values[:, items, None] == padded).reshape(len(rows), padded.size)
        # Single precision counts exactly up to 16 million, which no batch of rows reaches, and is twice as fast.
        rooted = indicators.astype(np.float32) if rows.weights is None else indicators * np.sqrt(rows.weights)[:, None]
        return (rooted.T @ rooted).astype(float)


class LatentCorrelations(NamedTuple):
    """The correlations of the latent normal variables, with what is needed to judge their accuracy."""

    correlation: Array  # p × p
    inflation: Array  # p: 1 over the correlation between a variable's categories and the normal variable behind them
    # The positions of the pairs of variables that had an empty cell in their 2 × 2 table.
    empty_cells: list[tuple[int, int]]


def spearman(rows: Rows) -> Scatter:
    """Return Spearman's (1904) p × p correlations: Pearson's correlations of the ranks, with ties averaged.

    A weight counts as that many tied rows. As in R, a pair with missing values is ranked within the rows that have
    both.
    """
    weights = rows.each_weight / rows.each_weight.mean()
    ranks = np.array([_centred_ranks(_dense_ranks(column), weights) for column in rows.values.T]).T
    ranked_rows = replace(rows, values=ranks, weights=None if rows.weights is None else weights)
    scatter = Moments.of(ranked_rows).within
    scatter = scatter.scaled(scatter.diagonal**-0.5)
    if not rows.has_missing:
        return scatter

    matrix = scatter.matrix
    present = ~np.isnan(rows.values.T)
    missing_counts = np.count_nonzero(~present, axis=1)
    dense_ranks = [_dense_ranks(column) for column in rows.values.T]
    for i, j in combinations(range(len(matrix)), 2):
        if missing_counts[i] or missing_counts[j]:
            shared_weights = np.where(present[i] & present[j], weights, 0)
            matrix[i, j] = matrix[j, i] = _rank_correlation(dense_ranks[i], dense_ranks[j], shared_weights)
    return Scatter.of_matrix(matrix)


def _dense_ranks(column: Array) -> Array:
    """Return each value's position among the sorted distinct values."""
    return np.unique(column, return_inverse=True)[1]


def _centred_ranks(dense_ranks: Array, weights: Array) -> Array:
    """Return the weighted ranks less their mean, with ties averaged, given the dense ranks."""
    totals = np.bincount(dense_ranks, weights)
    return (totals.cumsum() - totals / 2 - totals.sum() / 2)[dense_ranks]


def _rank_correlation(first_ranks: Array, second_ranks: Array, weights: Array) -> float:
    """Return Spearman's correlation of two variables from their dense ranks. A row of weight 0 is left out."""
    first = _centred_ranks(first_ranks, weights)
    second = _centred_ranks(second_ranks, weights)
    return float(weights @ (first * second) / np.sqrt((weights @ first**2) * (weights @ second**2)))


def latent_correlations(levels: Levels, tables: Array, pearson: Array, deviations: Array) -> LatentCorrelations:
    """Return the p × p latent correlations, from `Levels.tables` and the variables' ordinary moments.

    Thresholds τ come from each item's margins, and then each pair of items gets its maximum likelihood polychoric
    correlation (Olsson 1979). An item and a continuous variable get the polyserial r·s/Σ φ(τ)·Δx (Olsson, Drasgow and
    Dorans 1982). Two continuous variables keep their `pearson` correlation.
    """
    items = levels.items
    width = len(tables) // len(items)
    sizes = np.array([len(levels.values[item]) for item in items])
    margins = np.diag(tables).reshape(len(items), width)
    shares = margins / margins.sum(axis=1, keepdims=True)
    thresholds = _thresholds(shares, sizes)
    densities = np.exp(-(thresholds**2) / 2) / np.sqrt(2 * np.pi)

    inflation = np.ones(len(pearson))
    inflation[items] = (np.diff(densities) ** 2 / safe_divisors(shares)).sum(axis=1) ** -0.5

    correction = np.ones(len(pearson))
    for at, item in enumerate(items):
        correction[item] = deviations[item] / (densities[at, 1 : sizes[at]] @ np.diff(levels.values[item]))
    corrections = np.outer(correction, correction)
    polyserial = (pearson * corrections).clip(-_MAX_CORRELATION, _MAX_CORRELATION)
    matrix = np.where(corrections == 1, pearson, polyserial)

    first, second = np.triu_indices(len(items), 1)
    counts = tables.reshape(len(items), width, len(items), width)[first, :, second, :]
    # An empty cell in a 2 × 2 table would make ±1 the maximum likelihood estimate, so it counts as half a row.
    two_by_two = (sizes[first] == 2) & (sizes[second] == 2)
    empty = (counts[:, :2, :2] == 0) & two_by_two[:, None, None]
    counts[:, :2, :2][empty] = 0.5
    for start in range(0, len(first), _PAIRS_PER_BATCH):
        batch = slice(start, start + _PAIRS_PER_BATCH)
        i = items[first[batch]]
        j = items[second[batch]]
        matrix[i, j] = matrix[j, i] = _polychoric(
            counts[batch], thresholds[first[batch]], thresholds[second[batch]], pearson[i, j]
        )
    np.fill_diagonal(matrix, 1)

    has_empty_cell = empty.any(axis=(1, 2))
    empty_cells = list(zip(items[first[has_empty_cell]].tolist(), items[second[has_empty_cell]].tolist()))
    return LatentCorrelations(matrix, inflation, empty_cells)


def bivariate_normal(h: Array, k: Array, rho: Array) -> Array:
    """Return P(X < h, Y < k) for standard normal variables with correlation rho.

    Its derivative in rho is the density (Plackett 1954), which is smooth over Fisher's z, and is integrated from 0.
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
    below_h, below_k = (np.vectorize(erfc)(-limit / np.sqrt(2)) / 2 for limit in (h, k))
    return below_h * below_k + total * z / (4 * np.pi)


def _thresholds(shares: Array, sizes: Array) -> Array:
    """Return the m × (width + 1) normal quantiles that bound each item's category `shares`, with ±9 for infinity."""
    from statistics import NormalDist

    is_inner = np.arange(1, shares.shape[1] + 1) < sizes[:, None]
    # A cumulative share of 0 or 1 has no finite quantile.
    quantiles = np.vectorize(NormalDist().inv_cdf)(shares.cumsum(axis=1).clip(1e-300, 1 - 1e-16))
    upper_ends = np.where(is_inner, quantiles, _INFINITE_THRESHOLD)
    padded = np.pad(upper_ends, ((0, 0), (1, 0)), constant_values=-_INFINITE_THRESHOLD)
    return padded.clip(-_INFINITE_THRESHOLD, _INFINITE_THRESHOLD)


def _polychoric(counts: Array, row_thresholds: Array, column_thresholds: Array, start: Array) -> Array:
    """Return the correlation that maximises Σ count·ln(probability) for each table of `counts`.

    The tables are pairs × width × width. Newton's method runs on every pair at once, and falls back on bisection when a
    step leaves its bracket.
    """
    estimates = start.clip(-0.9, 0.9)
    low = np.full(len(start), -_MAX_CORRELATION)
    high = np.full(len(start), _MAX_CORRELATION)
    active = np.arange(len(start))
    for _ in range(_MAX_STEPS):
        current = estimates[active]
        score, information, too_far = _likelihood_derivatives(
            current, counts[active], row_thresholds[active], column_thresholds[active]
        )
        # An estimate that went too far must come back toward zero, whatever its score seems to be.
        rising = np.where(too_far, current < 0, score > 0)
        low[active] = np.where(rising, current, low[active])
        high[active] = np.where(rising, high[active], current)
        newton = current + score / np.where(information > 0, information, np.nan)
        trusted = ~too_far & (low[active] <= newton) & (newton <= high[active])
        estimates[active] = np.where(trusted, newton, (low[active] + high[active]) / 2)
        # A Newton step leaves an error near its own square, so it may stop sooner than bisection.
        still_moving = np.abs(estimates[active] - current) > np.where(trusted, 1e-6, 1e-10)
        active = active[still_moving]
        if len(active) == 0:
            break
    return estimates


def _likelihood_derivatives(
    estimates: Array, counts: Array, row_thresholds: Array, column_thresholds: Array
) -> tuple[Array, Array, Array]:
    """Return the score and the observed information of each table's log-likelihood, at these correlations.

    The third array says whether the probability of an observed cell is lost in rounding, which spoils the other two.
    """
    h = row_thresholds[:, :, None]
    k = column_thresholds[:, None, :]
    rho = estimates[:, None, None]
    rest = 1 - rho**2
    distance = h * h - 2 * rho * h * k + k * k
    density = np.exp(-distance / (2 * rest)) / (2 * np.pi * np.sqrt(rest))
    density_slope = density * (rho + h * k - rho * distance / rest) / rest
    probabilities = _cell_values(bivariate_normal(h, k, rho))
    first = _cell_values(density) / probabilities.clip(_MIN_PROBABILITY)
    second = _cell_values(density_slope) / probabilities.clip(_MIN_PROBABILITY)
    score = (counts * first).sum(axis=(1, 2))
    information = (counts * (first**2 - second)).sum(axis=(1, 2))
    vanished = (probabilities < _MIN_PROBABILITY) & (counts > 0)
    return score, information, vanished.sum(axis=(1, 2)) > 0


def _cell_values(corners: Array) -> Array:
    """Return the mass in each cell of each table, from a cumulative function at the cells' corners."""
    return np.diff(np.diff(corners, axis=1), axis=2)
