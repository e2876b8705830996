"""Spearman's correlations: Pearson's, of ranks with ties averaged. A weight counts as that many tied rows."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.moments.pooled import Moments
from dimred_cli.stats.moments.rows import Rows
from dimred_cli.stats.moments.scatter import Scatter


def _levels(column: Array) -> Array:
    return np.unique(column, return_inverse=True)[1]


def _centred_ranks(levels: Array, weights: Array) -> Array:
    totals = np.bincount(levels, weights)
    return (totals.cumsum() - totals / 2 - totals.sum() / 2)[levels]


def spearman(rows: Rows) -> Scatter:
    weights = rows.each_weight / rows.each_weight.mean()
    ranks = np.array([_centred_ranks(_levels(column), weights) for column in rows.values.T]).T
    scatter = Moments.of(replace(rows, values=ranks, weights=None if rows.weights is None else weights)).within
    scatter = scatter.scaled(scatter.diagonal**-0.5)
    if not rows.has_gaps:
        return scatter
    # As in R, each pair is ranked anew within the rows that it shares.
    matrix, present = scatter.matrix, ~np.isnan(rows.values.T)
    levels, has_gaps = [_levels(column) for column in rows.values.T], np.count_nonzero(~present, axis=1)
    for i, j in combinations(range(len(matrix)), 2):
        if has_gaps[i] or has_gaps[j]:
            shared = weights * (present[i] & present[j])
            first, second = _centred_ranks(levels[i], shared), _centred_ranks(levels[j], shared)
            matrix[i, j] = matrix[j, i] = (
                shared @ (first * second) / np.sqrt((shared @ first**2) * (shared @ second**2))
            )
    return Scatter.of_matrix(matrix)
