"""Pairing the factors of two solutions, whose order and signs are arbitrary."""

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.moments.scatter import nonzero


def matched(pattern: Array, reference: Array) -> tuple[Array, Array]:
    """Return the p × k pattern in the order and signs that best fit the reference, and each pair's congruence.

    Tucker's (1951) congruence is the cosine between two columns. The pairing makes the sum of them greatest.
    """
    from scipy.optimize import linear_sum_assignment

    congruence = _unit_columns(reference).T @ _unit_columns(pattern)
    rows, columns = linear_sum_assignment(np.abs(congruence), maximize=True)
    best = congruence[rows, columns]
    return pattern[:, columns] * np.where(best < 0, -1, 1), np.abs(best)


def _unit_columns(matrix: Array) -> Array:
    return matrix / nonzero(np.linalg.norm(matrix, axis=0))
