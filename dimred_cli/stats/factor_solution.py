"""Score weights W (p × k): standardised values times these give each row's factor scores.

R holds the variables' correlations, Λ the pattern, Φ the factors' correlations and Ψ the uniquenesses.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.errors import EmptyGroup
from dimred_cli.stats.extraction import LOWEST_UNIQUENESS, METHODS, Extraction
from dimred_cli.stats.linalg import LOADING_ROUNDING, ROUNDING, first_largest, largest_entry_signs, power, tied_runs
from dimred_cli.stats.rotation import ROTATIONS, RotationSettings, rotate
from dimred_cli.stats.scatter import nonzero

# PART: A whole factor solution: extracted, rotated, and with its order and signs fixed once for every matrix.


@dataclass(frozen=True)
class Solution:
    """Every matrix is on the scale of standardised variables."""

    unrotated: Array  # p × k
    pattern: Array  # p × k
    phi: Array  # k × k: the factors' correlations
    uniquenesses: Array  # p
    iterations: int
    extraction_converged: bool
    rotation_converged: bool

    @property
    def converged(self) -> bool:
        return self.extraction_converged and self.rotation_converged

    @property
    def structure(self) -> Array:
        """Return the p × k correlations between variables and factors."""
        return self.pattern @ self.phi

    @property
    def common(self) -> Array:
        """Return the p × p part of the correlations that the factors account for."""
        return self.unrotated @ self.unrotated.T

    @property
    def communalities(self) -> Array:
        return (self.unrotated**2).sum(axis=1)

    @property
    def complexity(self) -> Array:
        """Return Hofmann's (1978) (Σλ²)²/Σλ⁴, which is about the number of factors that each variable needs."""
        squares = self.pattern**2
        fourths = (squares**2).sum(axis=1)
        return np.where(fourths > 0, squares.sum(axis=1) ** 2 / nonzero(fourths), np.nan)

    @property
    def at_bound(self) -> Array:
        """Return the positions of the Heywood cases, whose uniqueness is the lowest allowed."""
        return np.flatnonzero(self.uniquenesses <= LOWEST_UNIQUENESS + 1e-7)

    def rearranged(self, order: Array, signs: Array) -> "Solution":
        """Return the factors in this order, times these signs. The unrotated ones follow if they are the same."""
        pattern = self.pattern[:, order] * signs + 0.0
        phi = self.phi[np.ix_(order, order)] * np.outer(signs, signs) + 0.0
        unrotated = pattern if np.array_equal(self.unrotated, self.pattern) else self.unrotated
        return replace(self, unrotated=unrotated, pattern=pattern, phi=phi)


def solve(
    correlation: Array,
    k: int,
    method: str,
    rotation: RotationSettings,
    by_name: Array,
    deviations: Array | None = None,
    restarts: bool = True,
) -> Solution:
    """Return k factors for which the p × p correlations are near ΛΦΛ′ + Ψ.

    With `deviations`, covariances are fitted. Variables are taken `by_name`, so that their order changes nothing.
    """
    units = np.ones(len(correlation))
    if deviations is not None and not METHODS[method].scale_free:
        units = deviations[by_name] / np.sqrt(np.mean(deviations**2))
    if rotation.target is not None:
        rotation = replace(rotation, target=rotation.target[by_name] * units[:, None])
    seed = rotation.seed if restarts else None
    extraction = METHODS[method].extract(correlation[np.ix_(by_name, by_name)], units, k, seed)
    return rotated_solution(extraction, rotation, by_name, units)


def rotated_solution(extraction: Extraction, rotation: RotationSettings, by_name: Array, units: Array) -> Solution:
    """Return the solution of an extraction whose variables are in the order `by_name`, and have these `units`."""
    k = extraction.loadings.shape[1]
    unrotated, _ = _arranged(extraction.loadings * units[:, None], np.eye(k))
    rotated = rotate(unrotated, rotation)
    in_place = ROTATIONS[rotation.name].general if rotation.target is None else k
    pattern, phi = _arranged(rotated.pattern, rotated.phi, in_place)
    as_given = np.argsort(by_name)
    return Solution(
        unrotated=(unrotated / units[:, None])[as_given],
        pattern=(pattern / units[:, None])[as_given],
        phi=phi,
        uniquenesses=extraction.uniquenesses[as_given],
        iterations=extraction.iterations,
        extraction_converged=extraction.converged,
        rotation_converged=rotated.converged,
    )


def explained(pattern: Array, phi: Array) -> Array:
    """Return the variance that each factor accounts for, the diagonal of ΦΛ′Λ."""
    return np.diag(phi @ pattern.T @ pattern)


def _arranged(pattern: Array, phi: Array, in_place: int = 0) -> tuple[Array, Array]:
    """Return the pattern and Φ with so many factors left in place, the rest by size, and each sum above 0."""
    sums = pattern.sum(axis=0)
    balanced = np.abs(sums) <= LOADING_ROUNDING * np.abs(pattern).sum(axis=0)
    signs = np.where(balanced, largest_entry_signs(pattern, LOADING_ROUNDING), np.sign(sums))
    sizes = explained(pattern, phi)
    order = np.argsort(-sizes, kind="stable")
    # Factors of equal size go in the order of the variables that lead them.
    leaders = first_largest(np.abs(pattern), LOADING_ROUNDING)
    for run in tied_runs(sizes[order], LOADING_ROUNDING):
        order[run] = sorted(order[run], key=lambda factor: leaders[factor])
    order = np.concatenate([np.arange(in_place), order[order >= in_place]])
    # Adding zero turns -0.0 into 0.0.
    pattern = (pattern * signs)[:, order] + 0.0
    phi = (phi * np.outer(signs, signs))[np.ix_(order, order)] + 0.0
    return pattern, phi


# PART: Which one factor each variable belongs to.


@dataclass(frozen=True)
class ItemAssignment:
    nearest: Array  # p: the factor with the variable's largest loading, whether or not that reaches the cutoff
    loading: Array  # p: that loading
    cross_loading: Array  # p: the largest of its other loadings, or NaN with one factor
    cutoff: float

    @classmethod
    def of(cls, pattern: Array, cutoff: float, general: int = 0) -> "ItemAssignment":
        """Behind a `general` first factor, the groups are those of the others. It takes the rest."""
        if general and pattern.shape[1] > general:
            specific = cls.of(pattern[:, general:], cutoff)
            nearest = np.where(specific.joined, specific.nearest + general, 0)
            cross_loading = np.where(specific.joined, specific.cross_loading, specific.loading)
            return cls(nearest, pattern[np.arange(len(pattern)), nearest], cross_loading, cutoff)
        p, k = pattern.shape
        rows = np.arange(p)
        sizes = np.abs(pattern)
        nearest = first_largest(sizes.T, LOADING_ROUNDING)
        # With the largest struck out, the next largest is the cross-loading.
        sizes[rows, nearest] = -1
        cross_loading = pattern[rows, sizes.argmax(axis=1)] if k > 1 else np.full(p, np.nan)
        return cls(nearest, pattern[rows, nearest], cross_loading, cutoff)

    @property
    def joined(self) -> Array:
        """Return whether each variable loads strongly enough to join its nearest factor's group."""
        return self._reaches_cutoff(self.loading) & (self.loading != 0)

    @property
    def crossing(self) -> Array:
        return self.joined & self._reaches_cutoff(self.cross_loading)

    @property
    def reversed(self) -> Array:
        return self.joined & (self.loading < 0)

    def members(self, factor: int) -> Array:
        return np.flatnonzero(self.joined & (self.nearest == factor))

    def keys(self, k: int) -> Array:
        """Return p × k: 1 for a group's member, −1 for a reversed one, and 0 otherwise."""
        signs = np.where(self.joined, np.sign(self.loading), 0)
        return np.where(self.nearest[:, None] == np.arange(k), signs[:, None], 0)

    def sizes(self, k: int) -> Array:
        return np.bincount(self.nearest[self.joined], minlength=k)

    @property
    def display_order(self) -> Array:
        """Return the variables' positions group by group, strongest first, with those in no group last."""
        return np.lexsort((-np.abs(self.loading).round(9), self.nearest, ~self.joined))

    def _reaches_cutoff(self, loadings: Array) -> Array:
        return np.abs(loadings) >= self.cutoff - ROUNDING


# PART: Pairing the factors of two solutions, whose order and signs are arbitrary.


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


# PART: Score weights W (p × k): standardised values times these give each row's factor scores.
# R holds the variables' correlations, Λ the pattern, Φ the factors' correlations and Ψ the uniquenesses.


def regression(correlation: Array, solution: Solution, groups: ItemAssignment) -> Array:
    """Return R⁻¹ΛΦ, whose scores have the least squared error (Thurstone 1935)."""
    return power(correlation, -1) @ solution.structure


def bartlett(correlation: Array, solution: Solution, groups: ItemAssignment) -> Array:
    """Return Ψ⁻¹Λ(Λ′Ψ⁻¹Λ)⁻¹, whose scores are unbiased (Bartlett 1937)."""
    weighted = _by_precision(solution)
    return weighted @ power(solution.pattern.T @ weighted, -1)


def anderson_rubin(correlation: Array, solution: Solution, groups: ItemAssignment) -> Array:
    """Return Ψ⁻¹Λ(Λ′Ψ⁻¹RΨ⁻¹Λ)^(−1/2), whose scores are uncorrelated (Anderson and Rubin 1956)."""
    return _whitened(_by_precision(solution), correlation)


def ten_berge(correlation: Array, solution: Solution, groups: ItemAssignment) -> Array:
    """Return R⁻¹L(L′R⁻¹L)^(−1/2)·√Φ for L = Λ√Φ, whose scores have correlations Φ (ten Berge and others 1999)."""
    root = power(solution.phi, 0.5)
    return _whitened(power(correlation, -1) @ solution.pattern @ root, correlation) @ root


def mean(correlation: Array, solution: Solution, groups: ItemAssignment) -> Array:
    """Return the weights that average each group, with its reversed variables turned."""
    return _group_means(solution, groups, np.sign(groups.loading))


def weighted_mean(correlation: Array, solution: Solution, groups: ItemAssignment) -> Array:
    """Return λ/Σ|λ| within each group."""
    return _group_means(solution, groups, groups.loading)


SCORE_METHODS: dict[str, Callable[[Array, Solution, ItemAssignment], Array]] = {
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


def _group_means(solution: Solution, groups: ItemAssignment, weights: Array) -> Array:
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
