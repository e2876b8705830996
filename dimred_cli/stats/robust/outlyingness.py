"""How far each row stands out, in the direction where it stands out most (Stahel 1981; Donoho 1982)."""

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.robust.univariate import raw_estimates

_DIRECTIONS = 250
_DIRECTIONS_AT_ONCE = 10


def outlyingness(rows: Array, random: np.random.Generator) -> Array:
    """Return, for each row of an n × p matrix, the largest |x·v − centre| / deviation over lines v through two rows."""
    pairs = _pairs(len(rows), random)
    largest = np.zeros(len(rows))
    for start in range(0, len(pairs), _DIRECTIONS_AT_ONCE):
        first, second = pairs[start : start + _DIRECTIONS_AT_ONCE].T
        directions = rows[first] - rows[second]
        # This keeps the squares of projections in range.
        directions /= np.abs(directions).max(axis=1, keepdims=True).clip(np.finfo(float).tiny)
        projections = directions @ rows.T
        centres, deviations = raw_estimates(projections)
        # A direction in which most rows coincide gives no unit to measure in.
        deviations[deviations == 0] = np.inf
        largest = np.maximum(largest, (np.abs(projections - centres[:, None]) / deviations[:, None]).max(axis=0))
    return largest


def _pairs(n: int, random: np.random.Generator) -> Array:
    if n * (n - 1) // 2 <= _DIRECTIONS:
        return np.column_stack(np.triu_indices(n, 1))
    return np.array([random.choice(n, 2, replace=False) for _ in range(_DIRECTIONS)])
