"""Score weights: standardised values times these give each row's factor scores."""

from collections.abc import Callable

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.stats.factor.solution import Groups, Solution
from dimred_cli.stats.moments.covariance import power


def regression(correlation: Array, solution: Solution, groups: Groups) -> Array:
    return power(correlation, -1) @ solution.structure


def _by_precision(solution: Solution) -> Array:
    # Principal components can leave a variable no uniqueness at all.
    return solution.pattern / solution.uniquenesses.clip(1e-8)[:, None]


def bartlett(correlation: Array, solution: Solution, groups: Groups) -> Array:
    weighted = _by_precision(solution)
    return weighted @ power(solution.pattern.T @ weighted, -1)


def _whitened(weights: Array, correlation: Array) -> Array:
    """W(W'RW)^(-1/2), by an SVD, which does not square the condition number."""
    _, singular, right = np.linalg.svd(power(correlation, 0.5) @ weights, full_matrices=False)
    kept = singular > 1e-12 * singular[0]
    return weights @ (right[kept].T / singular[kept]) @ right[kept]


def anderson_rubin(correlation: Array, solution: Solution, groups: Groups) -> Array:
    return _whitened(_by_precision(solution), correlation)


def ten_berge(correlation: Array, solution: Solution, groups: Groups) -> Array:
    root = power(solution.phi, 0.5)
    return _whitened(power(correlation, -1) @ solution.pattern @ root, correlation) @ root


def _group_means(solution: Solution, groups: Groups, weights: Array) -> Array:
    matrix = np.zeros_like(solution.pattern)
    for factor in range(matrix.shape[1]):
        if not len(members := groups.members(factor)):
            raise DataError(
                f"F{factor + 1} has no variable whose largest loading reaches {groups.cutoff:g}, so it has "
                "no mean score. Lower --k or --cutoff, or use --score-method regression."
            )
        matrix[members, factor] = weights[members] / np.abs(weights[members]).sum()
    return matrix


def mean(correlation: Array, solution: Solution, groups: Groups) -> Array:
    return _group_means(solution, groups, np.sign(groups.loading))


def weighted_mean(correlation: Array, solution: Solution, groups: Groups) -> Array:
    return _group_means(solution, groups, groups.loading)


SCORE_METHODS: dict[str, Callable[[Array, Solution, Groups], Array]] = {
    "regression": regression,
    "thomson": regression,
    "bartlett": bartlett,
    "anderson-rubin": anderson_rubin,
    "ten-berge": ten_berge,
    "mean": mean,
    "weighted-mean": weighted_mean,
}
GROUP_METHODS = ("mean", "weighted-mean")


def determinacy(correlation: Array, solution: Solution) -> Array:
    structure = solution.structure
    return np.sqrt((structure * (power(correlation, -1) @ structure)).sum(axis=0).clip(0, 1))
