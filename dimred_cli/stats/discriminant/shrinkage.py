"""The within-class scatter Sw, shrunk to (1 − γ)·Sw + γ·T for a diagonal target T, and its inverse root."""

from collections.abc import Callable
from functools import partial

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen
from dimred_cli.stats.discriminant.singular import Cause, Singular
from dimred_cli.stats.matrices import RANK_TOLERANCE, dependent_variables
from dimred_cli.stats.moments.scatter import Scatter

# Rounding grows with the condition number on the quick route by the Gram matrix, and with its root by the SVD.
_MOST_GRAM_CONDITION = 1e7
_MOST_CONDITION = 1e22


@frozen
class Target:
    formula: str
    # It returns the diagonal of T, given that of Sw.
    diagonal: Callable[[Array], Array]


def _own_variances(within: Array) -> Array:
    return within


def _mean_variance(within: Array) -> Array:
    return np.full(len(within), within.mean())


TARGETS = {
    "diagonal": Target("diag(Sw)", _own_variances),
    "sphere": Target("(trace Sw / p) I", _mean_variance),
    "identity": Target("I", np.ones_like),
}


def oracle_shrinkage(within: Scatter, target: Array, freedom: float) -> float:
    """Return the oracle approximating shrinkage γ of Chen and others (2010), on the scale where T is a sphere.

    For S with trace p, that is (trace S² + p²)/((freedom + 1)(trace S² − p)), and at most 1.
    """
    p = within.size
    scaled = within.scaled(target**-0.5)
    mean = scaled.diagonal.mean()
    products = scaled.gram if scaled.is_wide else scaled.matrix
    squares = ((products / mean) ** 2).sum()
    share = min(1.0, (squares + p**2) / max((freedom + 1) * (squares - p), 1e-300))
    # This gives the same blend for a target whose trace is not the scatter's.
    return float(share * mean / (1 - share + share * mean))


def whitening(within: Scatter, gamma: float, target: Array) -> tuple[Array, Callable[[Array], Array]]:
    """Return p units u, and a function that multiplies p × k columns by M^(−1/2).

    The shrunken scatter is diag(u)·M·diag(u). Taking the units out first keeps small variables accurate.
    """
    if within.is_wide and gamma != 0:
        units = np.sqrt(target)
        return units, _wide_whitening(within.scaled(1 / units), gamma)
    matrix = (1 - gamma) * within.matrix + gamma * np.diag(target)
    units = np.sqrt(np.diag(matrix))
    matrix /= np.outer(units, units)
    values, vectors = np.linalg.eigh(matrix)
    if values[0] <= RANK_TOLERANCE * values[-1]:
        raise Singular(Cause.DEPENDENT, dependent_variables(matrix))
    return units, partial(_whiten_by_eigenvectors, values, vectors)


def _wide_whitening(scatter: Scatter, gamma: float) -> Callable[[Array], Array]:
    """Return multiplication by M^(−1/2) for M = (1 − γ)·scatter + γI, which is γI outside the span of the rows."""
    values, vectors = np.linalg.eigh(scatter.gram)
    outside = np.sqrt(gamma)
    largest = (1 - gamma) * values[-1]
    if largest > _MOST_CONDITION * gamma:
        raise Singular(Cause.FAINT_SHRINKAGE)
    if largest > _MOST_GRAM_CONDITION * gamma:
        basis, singular_values, _ = np.linalg.svd(scatter.root.T, full_matrices=False)
        change = 1 / np.sqrt((1 - gamma) * singular_values**2 + gamma) - 1 / outside
        return partial(_whiten_by_svd, outside, basis, change)
    inside = np.sqrt((1 - gamma) * values.clip(0) + gamma)
    # This is (1/inside − 1/outside)/value, in a form that stays exact as a value nears zero.
    change = (gamma - 1) / (inside * outside * (inside + outside))
    return partial(_whiten_by_gram, outside, scatter, (vectors * change) @ vectors.T)


def _whiten_by_eigenvectors(values: Array, vectors: Array, columns: Array) -> Array:
    return (vectors / np.sqrt(values)) @ (vectors.T @ columns)


def _whiten_by_svd(outside: float, basis: Array, change: Array, columns: Array) -> Array:
    return columns / outside + basis @ (change[:, None] * (basis.T @ columns))


def _whiten_by_gram(outside: float, scatter: Scatter, core: Array, columns: Array) -> Array:
    return columns / outside + scatter.row_sums(core @ scatter.row_scores(columns))
