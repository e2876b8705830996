"""The automatic number of factors."""

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.factors import Groups, solve
from dimred_cli.stats.rotation import Settings

FEWEST_VARIABLES = 3
SALIENT = 0.3


def supported_count(correlation: Array, start: int, n: float, seed: int) -> int:
    """The largest k, up to `start`, at which every oblique factor has enough variables of its own."""
    order = np.arange(len(correlation))
    for k in range(min(start, len(correlation) // FEWEST_VARIABLES), 0, -1):
        solution = solve(correlation, k, "minres", Settings("oblimin", starts=5, seed=seed), order, restarts=False)
        if Groups.of(solution.pattern, SALIENT).sizes(k).min() >= FEWEST_VARIABLES:
            return k
    return 0
