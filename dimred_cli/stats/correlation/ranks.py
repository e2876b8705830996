"""Spearman's correlations: Pearson's, of ranks with ties averaged. A weight counts as that many tied rows."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.moments.pooled import Moments
from dimred_cli.stats.moments.rows import Rows
from dimred_cli.stats.moments.scatter import Scatter


def spearman(rows: Rows) -> Scatter:
    """Return the p × p rank correlations (Spearman 1904). As in R, a pair with gaps is ranked in the rows it shares."""
    weights = rows.each_weight / rows.each_weight.mean()
    ranks = np.array([_centred_ranks(_levels(column), weights) for column in rows.values.T]).T
    ranked_rows = replace(rows, values=ranks, weights=None if rows.weights is None else weights)
    scatter = Moments.of(ranked_rows).within
    scatter = scatter.scaled(scatter.diagonal**-0.5)
    if not rows.has_gaps:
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
