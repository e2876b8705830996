"""A whole factor solution: extracted, rotated, and with its order and signs fixed once for every matrix."""

from dataclasses import dataclass

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.factor.extraction import LOWEST_UNIQUENESS, METHODS
from dimred_cli.stats.factor.rotation import Settings, rotate
from dimred_cli.stats.moments.scatter import nonzero
from dimred_cli.stats.signs import first_largest, largest_entry_signs, tied_runs

# Iterated solutions agree to about this, so closer values are ties.
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Solution:
    """On the scale of standardised variables."""

    unrotated: Array
    pattern: Array
    phi: Array
    uniquenesses: Array
    iterations: int
    extraction_converged: bool
    rotation_converged: bool

    @property
    def converged(self) -> bool:
        return self.extraction_converged and self.rotation_converged

    @property
    def structure(self) -> Array:
        return self.pattern @ self.phi

    @property
    def common(self) -> Array:
        return self.unrotated @ self.unrotated.T

    @property
    def communalities(self) -> Array:
        return (self.unrotated**2).sum(axis=1)

    @property
    def complexity(self) -> Array:
        """Hofmann's (1978): about the number of factors that a variable needs."""
        squares = self.pattern**2
        fourths = (squares**2).sum(axis=1)
        return np.where(fourths > 0, squares.sum(axis=1) ** 2 / nonzero(fourths), np.nan)

    @property
    def at_bound(self) -> Array:
        return np.flatnonzero(self.uniquenesses <= LOWEST_UNIQUENESS + 1e-7)


def solve(
    correlation: Array,
    k: int,
    method: str,
    rotation: Settings,
    by_name: Array,
    deviations: Array | None = None,
    restarts: bool = True,
) -> Solution:
    """With `deviations`, covariances are fitted. Variables are taken `by_name`, so their order changes nothing."""
    units = np.ones(len(correlation))
    if deviations is not None and not METHODS[method].scale_free:
        units = deviations[by_name] / np.sqrt(np.mean(deviations**2))
    found = METHODS[method].extract(
        correlation[np.ix_(by_name, by_name)], units, k, rotation.seed if restarts else None
    )
    unrotated = found.loadings * units[:, None]
    unrotated = _arranged(unrotated, np.eye(k))[0]
    rotated = rotate(unrotated, rotation)
    pattern, phi = _arranged(rotated.pattern, rotated.phi)
    back = np.argsort(by_name)
    return Solution(
        (unrotated / units[:, None])[back],
        (pattern / units[:, None])[back],
        phi,
        found.uniquenesses[back],
        found.iterations,
        found.converged,
        rotated.converged,
    )


def explained(pattern: Array, phi: Array) -> Array:
    return np.diag(phi @ pattern.T @ pattern)


def _arranged(pattern: Array, phi: Array) -> tuple[Array, Array]:
    sums = pattern.sum(axis=0)
    balanced = np.abs(sums) <= _ROUNDING * np.abs(pattern).sum(axis=0)
    signs = np.where(balanced, largest_entry_signs(pattern, _ROUNDING), np.sign(sums))
    sizes, leaders = explained(pattern, phi), first_largest(np.abs(pattern), _ROUNDING)
    order = np.argsort(-sizes, kind="stable")
    for run in tied_runs(sizes[order], _ROUNDING):
        order[run] = sorted(order[run], key=leaders.__getitem__)
    return (pattern * signs)[:, order] + 0.0, (phi * np.outer(signs, signs))[np.ix_(order, order)] + 0.0


@dataclass(frozen=True)
class Groups:
    """Each variable's one factor."""

    # Where its largest loading is, whether or not that reaches the cutoff.
    nearest: Array
    loading: Array
    # The largest of its other loadings; NaN with one factor.
    cross_loading: Array
    cutoff: float

    @classmethod
    def of(cls, pattern: Array, cutoff: float) -> "Groups":
        rows, sizes = np.arange(len(pattern)), np.abs(pattern)
        nearest = first_largest(sizes.T, _ROUNDING)
        sizes[rows, nearest] = -1
        cross = pattern[rows, sizes.argmax(axis=1)] if pattern.shape[1] > 1 else np.full(len(pattern), np.nan)
        return cls(nearest, pattern[rows, nearest], cross, cutoff)

    @property
    def joined(self) -> Array:
        return (np.abs(self.loading) >= self.cutoff - 1e-9) & (self.loading != 0)

    @property
    def crossing(self) -> Array:
        return self.joined & (np.abs(self.cross_loading) >= self.cutoff - 1e-9)

    @property
    def reversed(self) -> Array:
        return self.joined & (self.loading < 0)

    def members(self, factor: int) -> Array:
        return np.flatnonzero(self.joined & (self.nearest == factor))

    def sizes(self, k: int) -> Array:
        return np.bincount(self.nearest[self.joined], minlength=k)

    @property
    def display_order(self) -> Array:
        return np.lexsort((-np.abs(self.loading).round(9), self.nearest, ~self.joined))


def matched(pattern: Array, reference: Array) -> tuple[Array, Array]:
    """The pattern in the order and signs that best fit the reference, and each pair's Tucker congruence."""
    from scipy.optimize import linear_sum_assignment

    first, second = (matrix / nonzero(np.linalg.norm(matrix, axis=0)) for matrix in (reference, pattern))
    congruence = first.T @ second
    rows, columns = linear_sum_assignment(np.abs(congruence), maximize=True)
    best = congruence[rows, columns]
    return pattern[:, columns] * np.where(best < 0, -1, 1), np.abs(best)
