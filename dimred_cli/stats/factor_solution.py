"""A whole factor solution, and what is derived from it: the items of each factor, congruences and score weights.

R holds the variables' correlations, Λ the pattern, Φ the factors' correlations and Ψ the uniquenesses. Standardised
values times the score weights W (p × k) give each row's factor scores.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.stats.extraction import METHODS, Extraction
from dimred_cli.stats.linalg import LOADING_ROUNDING, ROUNDING, first_largest, largest_entry_signs, power, tied_runs
from dimred_cli.stats.rotation import ROTATIONS, RotationSettings, rotate
from dimred_cli.stats.scatter import safe_divisors

# Congruences that agree to this many decimals are tied.
_CONGRUENCE_DECIMALS = 9
# The score methods that average each factor's own variables.
GROUP_METHODS = ("mean", "weighted-mean")


class EmptyGroup(Unavailable):
    """The error for a factor to which no variable is assigned, so that it has no mean score."""


@dataclass(frozen=True)
class Solution:
    """An extracted and rotated factor solution, with the order and signs of its factors fixed.

    Every matrix is on the scale of standardised variables.
    """

    unrotated: Array  # p × k
    pattern: Array  # p × k
    phi: Array  # k × k: the factors' correlations
    uniquenesses: Array  # p
    iterations: int
    extraction_converged: bool
    rotation_converged: bool

    @property
    def converged(self) -> bool:
        """Whether both the extraction and the rotation converged."""
        return self.extraction_converged and self.rotation_converged

    @property
    def structure(self) -> Array:
        """The p × k correlations between variables and factors, ΛΦ."""
        return self.pattern @ self.phi

    @property
    def communalities(self) -> Array:
        """The share of each variable's variance that the factors account for."""
        return (self.unrotated**2).sum(axis=1)

    @property
    def complexity(self) -> Array:
        """Hofmann's (1978) index (Σλ²)²/Σλ⁴, which is about the number of factors that each variable needs."""
        squares = self.pattern**2
        fourths = (squares**2).sum(axis=1)
        return np.where(fourths > 0, squares.sum(axis=1) ** 2 / safe_divisors(fourths), np.nan)

    def reorder(self, order: Array, signs: Array) -> "Solution":
        """Return the solution with its factors in this order and multiplied by these signs.

        The unrotated loadings change too if they equal the pattern, as they do when there is no rotation.
        """
        pattern = self.pattern[:, order] * signs + 0.0
        phi = self.phi[np.ix_(order, order)] * np.outer(signs, signs) + 0.0
        unrotated = pattern if np.array_equal(self.unrotated, self.pattern) else self.unrotated
        return replace(self, unrotated=unrotated, pattern=pattern, phi=phi)


@dataclass(frozen=True)
class ItemAssignment:
    """The assignment of each variable to the one factor on which it loads most, if that reaches a cutoff.

    The variables that are assigned to a factor are its group.
    """

    nearest: Array  # p: the factor with the variable's largest loading, whether or not that reaches the cutoff
    loading: Array  # p: that loading
    cross_loading: Array  # p: the largest of its other loadings, or NaN with one factor
    cutoff: float
    # Whether a variable with a negative loading is to be reverse-scored.
    reverses: bool = True

    @classmethod
    def of(cls, pattern: Array, cutoff: float, general: int = 0) -> "ItemAssignment":
        """Return the assignment for a p × k pattern.

        If the first `general` factors are general ones, each variable is assigned among the other factors. Only a
        variable that reaches the cutoff on none of those goes to the first factor.
        """
        if general and pattern.shape[1] > general:
            specific = cls.of(pattern[:, general:], cutoff)
            nearest = np.where(specific.is_assigned, specific.nearest + general, 0)
            cross_loading = np.where(specific.is_assigned, specific.cross_loading, specific.loading)
            return cls(nearest, pattern[np.arange(len(pattern)), nearest], cross_loading, cutoff)
        p, k = pattern.shape
        rows = np.arange(p)
        sizes = np.abs(pattern)
        nearest = first_largest(sizes.T, LOADING_ROUNDING)
        # With the largest masked, the next largest is the cross-loading.
        sizes[rows, nearest] = -1
        cross_loading = pattern[rows, sizes.argmax(axis=1)] if k > 1 else np.full(p, np.nan)
        return cls(nearest, pattern[rows, nearest], cross_loading, cutoff)

    @property
    def is_assigned(self) -> Array:
        """Whether each variable loads strongly enough to be assigned to a factor."""
        return self._reaches_cutoff(self.loading) & (self.loading != 0)

    @property
    def is_cross_loading(self) -> Array:
        """Whether each variable is assigned to one factor and reaches the cutoff on another too."""
        return self.is_assigned & self._reaches_cutoff(self.cross_loading)

    @property
    def reversed(self) -> Array:
        """Whether each variable is assigned with a negative loading, and so is reverse-scored."""
        return self.is_assigned & (self.loading < 0) & self.reverses

    @property
    def signs(self) -> Array:
        """Each variable's key: 1 if it is assigned, −1 if it is also reverse-scored, and otherwise 0."""
        return np.where(self.reversed, -1.0, self.is_assigned)

    def members(self, factor: int) -> Array:
        """Return the positions of the variables that are assigned to this factor."""
        return np.flatnonzero(self.is_assigned & (self.nearest == factor))

    def keys(self, k: int) -> Array:
        """Return the p × k scoring key: 1 for a factor's variable, −1 for a reverse-scored one, and 0 otherwise."""
        return np.where(self.nearest[:, None] == np.arange(k), self.signs[:, None], 0)

    @property
    def display_order(self) -> Array:
        """The variables' positions factor by factor, strongest loading first, with the unassigned ones last."""
        return np.lexsort((-np.abs(self.loading).round(9), self.nearest, ~self.is_assigned))

    def _reaches_cutoff(self, loadings: Array) -> Array:
        """Return whether each loading is at least the cutoff in size, allowing for rounding."""
        return np.abs(loadings) >= self.cutoff - ROUNDING


def solve(
    correlation: Array,
    k: int,
    method: str,
    rotation: RotationSettings,
    by_name: Array,
    deviations: Array | None = None,
    restarts: bool = True,
) -> Solution:
    """Return a solution with k factors, extracted by `method` and rotated, for which R ≈ ΛΦΛ′ + Ψ.

    With `deviations`, covariances are fitted instead of correlations. `by_name` holds the positions that sort the
    variables' names. The fit is made in that order, so that the order of the columns changes nothing. `restarts` lets
    the extraction try random starts as well.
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
    """Return the rotated solution of an extraction, with the variables back in their original order.

    The extraction's variables are in the order `by_name`, and its loadings are multiplied by `units` while they are
    rotated.
    """
    k = extraction.loadings.shape[1]
    unrotated, _ = _order_and_orient(extraction.loadings * units[:, None], np.eye(k))
    rotated = rotate(unrotated, rotation)
    fixed = ROTATIONS[rotation.name].general if rotation.target is None else k
    pattern, phi = _order_and_orient(rotated.pattern, rotated.phi, fixed)
    original_order = np.argsort(by_name)
    return Solution(
        unrotated=(unrotated / units[:, None])[original_order],
        pattern=(pattern / units[:, None])[original_order],
        phi=phi,
        uniquenesses=extraction.uniquenesses[original_order],
        iterations=extraction.iterations,
        extraction_converged=extraction.converged,
        rotation_converged=rotated.converged,
    )


def explained(pattern: Array, phi: Array) -> Array:
    """Return the variance that each factor accounts for, the diagonal of ΦΛ′Λ."""
    return np.diag(phi @ pattern.T @ pattern)


def _order_and_orient(pattern: Array, phi: Array, fixed: int = 0) -> tuple[Array, Array]:
    """Return the pattern and Φ with the factors in order of variance, and each one's loadings summing above 0.

    The first `fixed` factors keep their places.
    """
    sums = pattern.sum(axis=0)
    balanced = np.abs(sums) <= LOADING_ROUNDING * np.abs(pattern).sum(axis=0)
    signs = np.where(balanced, largest_entry_signs(pattern, LOADING_ROUNDING), np.sign(sums))
    sizes = explained(pattern, phi)
    order = np.argsort(-sizes, kind="stable")
    # Factors of equal size go in the order of the variables that load most on them.
    leaders = first_largest(np.abs(pattern), LOADING_ROUNDING)
    for run in tied_runs(sizes[order], LOADING_ROUNDING):
        order[run] = sorted(order[run], key=lambda factor: leaders[factor])
    order = np.concatenate([np.arange(fixed), order[order >= fixed]])
    # Adding zero turns -0.0 into 0.0.
    pattern = (pattern * signs)[:, order] + 0.0
    phi = (phi * np.outer(signs, signs))[np.ix_(order, order)] + 0.0
    return pattern, phi


def match_factors(pattern: Array, reference: Array) -> tuple[Array, Array]:
    """Return the p × k pattern in the order and signs that best fit the reference, and each pair's congruence.

    The order and signs of factors are arbitrary, so two solutions must be matched before they are compared.
    """
    congruence = _unit_columns(reference).T @ _unit_columns(pattern)
    columns = best_partners(congruence)
    best = np.diag(congruence[:, columns])
    return pattern[:, columns] * np.where(best < 0, -1, 1), np.abs(best)


def congruences(first: Array, second: Array) -> Array:
    """Return the k × m congruences between the columns of p × k and of p × m loadings.

    Tucker's (1951) congruence is the cosine Σab/√(Σa²·Σb²). It is NaN if either column is all zeros.
    """
    cosines = (_unit_columns(first).T @ _unit_columns(second)).clip(-1, 1)
    return np.where(np.outer(first.any(axis=0), second.any(axis=0)), cosines, np.nan)


def best_partners(table: Array) -> Array:
    """Return the column that is paired with each row of k × m congruences, or −1 for a row that is left over.

    The pairing maximises the sum of the absolute congruences.
    """
    from scipy.optimize import linear_sum_assignment

    # The last digits depend on the order of the variables, and so must not decide a tie.
    rows, columns = linear_sum_assignment(np.abs(table).round(_CONGRUENCE_DECIMALS), maximize=True)
    partners = np.full(len(table), -1)
    partners[rows] = columns
    return partners


def _unit_columns(matrix: Array) -> Array:
    """Return the matrix with each column scaled to length 1. A column of zeros stays as it is."""
    return matrix / safe_divisors(np.linalg.norm(matrix, axis=0))


def determinacy(correlation: Array, solution: Solution) -> Array:
    """Return each factor's correlation with its regression scores, the root of the diagonal of ΦΛ′R⁻¹ΛΦ."""
    structure = solution.structure
    weights = power(correlation, -1) @ structure
    return np.sqrt((structure * weights).sum(axis=0).clip(0, 1))


def _regression_weights(correlation: Array, solution: Solution, groups: ItemAssignment) -> Array:
    """Return R⁻¹ΛΦ, whose scores have the least squared error (Thurstone 1935)."""
    return power(correlation, -1) @ solution.structure


def _bartlett_weights(correlation: Array, solution: Solution, groups: ItemAssignment) -> Array:
    """Return Ψ⁻¹Λ(Λ′Ψ⁻¹Λ)⁻¹, whose scores are unbiased (Bartlett 1937)."""
    weighted = _precision_weighted_pattern(solution)
    return weighted @ power(solution.pattern.T @ weighted, -1)


def _anderson_rubin_weights(correlation: Array, solution: Solution, groups: ItemAssignment) -> Array:
    """Return Ψ⁻¹Λ(Λ′Ψ⁻¹RΨ⁻¹Λ)^(−1/2), whose scores are uncorrelated (Anderson and Rubin 1956)."""
    return _decorrelate(_precision_weighted_pattern(solution), correlation)


def _ten_berge_weights(correlation: Array, solution: Solution, groups: ItemAssignment) -> Array:
    """Return R⁻¹L(L′R⁻¹L)^(−1/2)·√Φ for L = Λ√Φ, whose scores have correlations Φ (ten Berge and others 1999)."""
    root = power(solution.phi, 0.5)
    return _decorrelate(power(correlation, -1) @ solution.pattern @ root, correlation) @ root


def _mean_weights(correlation: Array, solution: Solution, groups: ItemAssignment) -> Array:
    """Return the weights that average each factor's variables, with a negative sign for the reverse-scored ones."""
    return _averaging_weights(solution, groups, groups.signs)


def _weighted_mean_weights(correlation: Array, solution: Solution, groups: ItemAssignment) -> Array:
    """Return the weights λ/Σ|λ|, which average each factor's variables in proportion to their loadings."""
    return _averaging_weights(solution, groups, groups.signs * np.abs(groups.loading))


# Each function returns the p × k score weights.
SCORE_METHODS: dict[str, Callable[[Array, Solution, ItemAssignment], Array]] = {
    "regression": _regression_weights,
    "thomson": _regression_weights,
    "bartlett": _bartlett_weights,
    "anderson-rubin": _anderson_rubin_weights,
    "ten-berge": _ten_berge_weights,
    "mean": _mean_weights,
    "weighted-mean": _weighted_mean_weights,
}


def _precision_weighted_pattern(solution: Solution) -> Array:
    """Return Ψ⁻¹Λ. Ψ is kept above zero, since principal components can leave a variable no uniqueness at all."""
    return solution.pattern / solution.uniquenesses.clip(1e-8)[:, None]


def _decorrelate(weights: Array, correlation: Array) -> Array:
    """Return W(W′RW)^(−1/2), whose scores are uncorrelated, by an SVD, which does not square the condition number."""
    _, singular, right = np.linalg.svd(power(correlation, 0.5) @ weights, full_matrices=False)
    kept = singular > 1e-12 * singular[0]
    return weights @ (right[kept].T / singular[kept]) @ right[kept]


def _averaging_weights(solution: Solution, groups: ItemAssignment, weights: Array) -> Array:
    """Return p × k weights in which each factor has only its own variables' `weights`, with sizes summing to 1.

    Raise `EmptyGroup` if no variable is assigned to some factor.
    """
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
