"""The automatic number of factors. The constants come from simulations like those in benchmarks/rules.py."""

from math import inf, log

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen
from dimred_cli.stats.factor.groups import Groups
from dimred_cli.stats.factor.rotation import RotationSettings
from dimred_cli.stats.factor.solution import Solution, solve

FEWEST_VARIABLES = 3
_CLEAR_LOADING = 0.4
_SALIENT_LOADING = 0.3
_FAINT_LOADING = 0.15
_SHARE_OF_UNIQUE = 0.08
# Two factors closer than this are usually one, split by a minor influence.
_HIGHEST_CORRELATION = 0.75
# Parallel analysis misses correlated factors in small samples. With many variables it seldom does, and fits are slow.
_BEYOND_PARALLEL = 2
_FEW_VARIABLES = 100
_FOR_A_PARAMETER = 2.5
_FOR_A_CHOICE = 0.5
# Misfit is the ratio of the deviance to its degrees of freedom.
_HIGHEST_MISFIT = 1.3
_STEPS = 30
_STEPS_WITH_MOVES = range(4, 20)


@frozen
class _Clusters:
    """A model in which each variable loads on one factor. Having few parameters, it can find weak factors."""

    pattern: Array  # p × k
    phi: Array  # k × k

    @classmethod
    def near(cls, correlation: Array, solution: Solution) -> "_Clusters":
        """Return the model that alternating least squares reaches, moving one ill-placed variable at a time."""
        p, k = solution.pattern.shape
        rows = np.arange(p)
        shared = correlation - np.eye(p)
        homes = np.abs(solution.pattern).argmax(axis=1)
        loadings = solution.structure[rows, homes]
        for step in range(_STEPS):
            pattern = np.eye(k)[homes] * loadings[:, None]
            sizes = (pattern**2).sum(axis=0)
            phi = (pattern.T @ shared @ pattern / np.outer(sizes, sizes).clip(1e-9)).clip(-0.99, 0.99)
            np.fill_diagonal(phi, 1)
            structure = pattern @ phi
            spreads = ((structure**2).sum(axis=0) - structure**2).clip(1e-6)
            best = shared @ structure / spreads
            gains = best**2 * spreads
            mover = (gains.max(axis=1) - gains[rows, homes]).argmax()
            home = gains[mover].argmax()
            if step in _STEPS_WITH_MOVES and home != homes[mover]:
                homes[mover] = home
                loadings[mover] = best[mover, home]
            # The steps are halved, since all loadings move at once.
            loadings = ((loadings + best[rows, homes]) / 2).clip(-0.97, 0.97)
        return cls(np.eye(k)[homes] * loadings[:, None], phi)

    @property
    def is_plausible(self) -> bool:
        distinct = np.abs(self.phi - np.eye(len(self.phi))).max() <= _HIGHEST_CORRELATION
        return bool(distinct) and _has_enough_variables(self.pattern, _FAINT_LOADING)

    @property
    def parameters(self) -> int:
        p, k = self.pattern.shape
        return p + k * (k - 1) // 2

    @property
    def price(self) -> float:
        p, k = self.pattern.shape
        return _FOR_A_PARAMETER * self.parameters + _FOR_A_CHOICE * p * log(k)

    def discrepancy(self, correlation: Array) -> float:
        """Return the likelihood discrepancy less that of no factors, which is defined even for a singular matrix."""
        implied = self.pattern @ self.phi @ self.pattern.T
        np.fill_diagonal(implied, 1)
        values, vectors = np.linalg.eigh(implied)
        if values[0] <= 0:
            return inf
        return float(np.log(values).sum() + ((vectors / values) * (correlation @ vectors)).sum() - len(values))


def _has_enough_variables(pattern: Array, cutoff: float) -> bool:
    return bool(Groups.of(pattern, cutoff).sizes(pattern.shape[1]).min() >= FEWEST_VARIABLES)


def _is_clear(solution: Solution) -> bool:
    """Return whether each factor has strong variables of its own, or has salient ones and is too large to be minor."""
    salient = np.count_nonzero(np.abs(solution.pattern) >= _SALIENT_LOADING, axis=0).min() >= FEWEST_VARIABLES
    large = (solution.unrotated**2).sum(axis=0).min() >= _SHARE_OF_UNIQUE * solution.uniquenesses.sum()
    return _has_enough_variables(solution.pattern, _CLEAR_LOADING) or bool(salient and large)


def supported_count(correlation: Array, above_noise: int, most: int, n: float, seed: int) -> int:
    """Return the k of the best cluster model met in stepping down to the first k whose factors are all clear."""
    p = len(correlation)
    corrected_n = max(n - 1 - (2 * p + 5) / 6, n / 2)
    null_discrepancy = -np.linalg.slogdet(correlation).logabsdet
    rotation = RotationSettings("oblimin", starts=5, seed=seed)
    highest = above_noise + _BEYOND_PARALLEL if p <= _FEW_VARIABLES else above_noise
    costs = {}
    for k in range(min(highest, most, p // FEWEST_VARIABLES), 0, -1):
        solution = solve(correlation, k, "minres", rotation, np.arange(p), restarts=False)
        clusters = _Clusters.near(correlation, solution)
        deviance = corrected_n * clusters.discrepancy(correlation)
        freedom = max(1, p * (p - 1) / 2 - clusters.parameters)
        fits = deviance + corrected_n * null_discrepancy <= _HIGHEST_MISFIT * freedom
        clear = k <= above_noise and _is_clear(solution)
        # Where variables load on several factors, any further cluster helps a little, and proves nothing.
        if clear or (clusters.is_plausible and (fits or k <= above_noise)):
            costs[k] = deviance + clusters.price
        if clear:
            break
    else:
        # No k was clear, so having no factors competes too.
        costs[0] = 0
    return min(sorted(costs), key=lambda k: costs[k])
