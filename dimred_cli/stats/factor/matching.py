"""Pairing the factors of two solutions, whose order and signs are arbitrary."""

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.moments.scatter import nonzero


def matched(pattern: Array, reference: Array) -> tuple[Array, Array]:
    """Return the p × k pattern in the order and signs that best fit the reference, and each pair's congruence.

    Tucker's (1951) congruence is the cosine between two columns. The pairing makes the sum of them greatest.
    """
    congruence = _unit_columns(reference).T @ _unit_columns(pattern)
    columns = cheapest_pairing(-np.abs(congruence))
    best = np.diag(congruence[:, columns])
    return pattern[:, columns] * np.where(best < 0, -1, 1), np.abs(best)


def congruences(first: Array, second: Array) -> Array:
    """Return k × m: Σab/√(Σa²·Σb²) for each column of p × k and of p × m loadings, or NaN if one is all zeros."""
    cosines = (_unit_columns(first).T @ _unit_columns(second)).clip(-1, 1)
    return np.where(np.outer(first.any(axis=0), second.any(axis=0)), cosines, np.nan)


def best_partners(table: Array) -> Array:
    """Return each row's column in the pairing of k × m congruences whose sizes sum to most, or −1 if it has none."""
    k, m = table.shape
    costs = np.zeros((max(k, m), max(k, m)))
    costs[:k, :m] = -np.abs(table)
    partners = cheapest_pairing(costs)[:k]
    return np.where(partners < m, partners, -1)


def cheapest_pairing(costs: Array) -> Array:
    """Return each row's column in the pairing of least total cost, by the Hungarian method (Kuhn 1955).

    SciPy has this too, but loading its optimisers takes longer than all the pairings of a run.
    """
    k = len(costs)
    # Rows and columns are shifted so that no cost is negative, and each pair that is made costs nothing.
    slack = costs - costs.min()
    owners = np.full(k, -1)
    for newcomer in range(k):
        # Dijkstra's search finds the cheapest chain of owners who can each move on, ending at a free column.
        distances = slack[newcomer].copy()
        previous = np.full(k, -1)
        visited = np.zeros(k, dtype=bool)
        column = distances.argmin()
        while owners[column] >= 0:
            visited[column] = True
            onward = distances[column] + slack[owners[column]]
            shorter = ~visited & (onward < distances)
            distances[shorter] = onward[shorter]
            previous[shorter] = column
            column = np.where(visited, np.inf, distances).argmin()

        shifts = distances[column] - distances[visited]
        slack[:, visited] += shifts
        slack[owners[visited]] -= shifts[:, None]
        slack[newcomer] -= distances[column]
        while previous[column] >= 0:
            owners[column] = owners[previous[column]]
            column = previous[column]
        owners[column] = newcomer
    return np.argsort(owners)


def _unit_columns(matrix: Array) -> Array:
    return matrix / nonzero(np.linalg.norm(matrix, axis=0))
