"""The automatic number of factors. The constants come from simulations like those in benchmarks/rules.py."""

from dataclasses import dataclass
from math import inf, log

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.factors import Groups, Solution, solve
from dimred_cli.stats.rotation import Settings

FEWEST_VARIABLES = 3
_CLEAR_LOADING, _FAINT_LOADING = 0.4, 0.15
# Two factors closer than this are usually one, split by a minor influence.
_HIGHEST_CORRELATION = 0.75
# Parallel analysis misses correlated factors in small samples. With many variables it seldom does, and fits are slow.
_BEYOND_PARALLEL, _FEW_VARIABLES = 2, 100
_FOR_A_PARAMETER, _FOR_A_CHOICE = 2.5, 0.5
_STEPS, _STEPS_WITH_MOVES = 30, range(4, 20)


@dataclass(frozen=True)
class _Clusters:
    """A model in which each variable loads on one factor. Having few parameters, it can find weak factors."""

    pattern: Array
    phi: Array

    @classmethod
    def near(cls, correlation: Array, solution: Solution) -> "_Clusters":
        """Alternating least squares on the correlations, moving one ill-placed variable at a time."""
        (p, k), rows = solution.pattern.shape, np.arange(len(correlation))
        shared, homes = correlation - np.eye(p), np.abs(solution.pattern).argmax(axis=1)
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
            if step in _STEPS_WITH_MOVES and (home := gains[mover].argmax()) != homes[mover]:
                homes[mover], loadings[mover] = home, best[mover, home]
            # Half steps, since all loadings move at once.
            loadings = ((loadings + best[rows, homes]) / 2).clip(-0.97, 0.97)
        return cls(np.eye(k)[homes] * loadings[:, None], phi)

    @property
    def is_plausible(self) -> bool:
        distinct = np.abs(self.phi - np.eye(len(self.phi))).max() <= _HIGHEST_CORRELATION
        return bool(distinct) and _has_enough_variables(self.pattern, _FAINT_LOADING)

    def cost(self, correlation: Array, n: float) -> float:
        """The deviance, less that of no factors, with a price on each parameter and each variable's choice."""
        (p, k), implied = self.pattern.shape, self.pattern @ self.phi @ self.pattern.T
        np.fill_diagonal(implied, 1)
        values, vectors = np.linalg.eigh(implied)
        if values[0] <= 0:
            return inf
        discrepancy = np.log(values).sum() + ((vectors / values) * (correlation @ vectors)).sum() - p
        price = _FOR_A_PARAMETER * (p + k * (k - 1) / 2) + _FOR_A_CHOICE * p * log(k)
        return float(max(n - 1 - (2 * p + 5) / 6, n / 2) * discrepancy + price)


def _has_enough_variables(pattern: Array, cutoff: float) -> bool:
    return bool(Groups.of(pattern, cutoff).sizes(pattern.shape[1]).min() >= FEWEST_VARIABLES)


def supported_count(correlation: Array, above_noise: int, most: int, n: float, seed: int) -> int:
    """Steps down to the first k whose oblique factors are all clear, and takes the best cluster model on the way."""
    p, costs = len(correlation), {}
    start = min(above_noise + _BEYOND_PARALLEL * (p <= _FEW_VARIABLES), most, p // FEWEST_VARIABLES)
    for k in range(start, 0, -1):
        solution = solve(
            correlation, k, "minres", Settings("oblimin", starts=5, seed=seed), np.arange(p), restarts=False
        )
        clusters = _Clusters.near(correlation, solution)
        clear = k <= above_noise and _has_enough_variables(solution.pattern, _CLEAR_LOADING)
        if clear or clusters.is_plausible:
            costs[k] = clusters.cost(correlation, n)
        if clear:
            break
    else:
        costs[0] = 0
    return min(sorted(costs), key=costs.__getitem__)
