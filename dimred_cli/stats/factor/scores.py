"""Score weights W (p × k): standardised values times these give each row's factor scores.

R holds the variables' correlations, Λ the pattern, Φ the factors' correlations and Ψ the uniquenesses.
"""

from collections.abc import Callable

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.factor.groups import Groups
from dimred_cli.stats.factor.solution import Solution
from dimred_cli.stats.failures import EmptyGroup
from dimred_cli.stats.matrices import power


def regression(correlation: Array, solution: Solution, groups: Groups) -> Array:
    """Return R⁻¹ΛΦ, whose scores have the least squared error (Thurstone 1935)."""
    return power(correlation, -1) @ solution.structure


def bartlett(correlation: Array, solution: Solution, groups: Groups) -> Array:
    """Return Ψ⁻¹Λ(Λ′Ψ⁻¹Λ)⁻¹, whose scores are unbiased (Bartlett 1937)."""
    weighted = _by_precision(solution)
    return weighted @ power(solution.pattern.T @ weighted, -1)


def anderson_rubin(correlation: Array, solution: Solution, groups: Groups) -> Array:
    """Return Ψ⁻¹Λ(Λ′Ψ⁻¹RΨ⁻¹Λ)^(−1/2), whose scores are uncorrelated (Anderson and Rubin 1956)."""
    return _whitened(_by_precision(solution), correlation)


def ten_berge(correlation: Array, solution: Solution, groups: Groups) -> Array:
    """Return R⁻¹L(L′R⁻¹L)^(−1/2)·√Φ for L = Λ√Φ, whose scores have correlations Φ (ten Berge and others 1999)."""
    root = power(solution.phi, 0.5)
    return _whitened(power(correlation, -1) @ solution.pattern @ root, correlation) @ root


def mean(correlation: Array, solution: Solution, groups: Groups) -> Array:
    """Return the weights that average each group, with its reversed variables turned."""
    return _group_means(solution, groups, np.sign(groups.loading))


def weighted_mean(correlation: Array, solution: Solution, groups: Groups) -> Array:
    """Return λ/Σ|λ| within each group."""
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
    """Return each factor's correlation with its regression scores, the root of the diagonal of ΦΛ′R⁻¹ΛΦ."""
    structure = solution.structure
    weights = power(correlation, -1) @ structure
    return np.sqrt((structure * weights).sum(axis=0).clip(0, 1))


def _by_precision(solution: Solution) -> Array:
    """Return Ψ⁻¹Λ. Ψ is kept above zero, since principal components can leave a variable no uniqueness at all."""
    return solution.pattern / solution.uniquenesses.clip(1e-8)[:, None]


def _whitened(weights: Array, correlation: Array) -> Array:
    """Return W(W′RW)^(−1/2) by an SVD, which does not square the condition number."""
    _, singular, right = np.linalg.svd(power(correlation, 0.5) @ weights, full_matrices=False)
    kept = singular > 1e-12 * singular[0]
    return weights @ (right[kept].T / singular[kept]) @ right[kept]


def _group_means(solution: Solution, groups: Groups, weights: Array) -> Array:
    matrix = np.zeros_like(solution.pattern)
    for factor in range(matrix.shape[1]):
        members = groups.members(factor)
        if len(members) == 0:
            raise EmptyGroup(
                f"F{factor + 1} has no variable whose largest loading reaches {groups.cutoff:g}, so it has "
                "no mean score."
            )
        matrix[members, factor] = weights[members] / np.abs(weights[members]).sum()
    return matrix
