"""A whole factor solution: extracted, rotated, and with its order and signs fixed once for every matrix."""

from dataclasses import replace

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen
from dimred_cli.stats.factor.extraction import LOWEST_UNIQUENESS, METHODS, Extraction
from dimred_cli.stats.factor.rotation import ROTATIONS, RotationSettings, rotate
from dimred_cli.stats.moments.scatter import nonzero
from dimred_cli.stats.signs import LOADING_ROUNDING, first_largest, largest_entry_signs, tied_runs


@frozen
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
