"""Gradient projection (Jennrich 2001, 2002), run on all starting rotations at once.

A turn T is a k × k matrix. It is admissible if orthogonal or, for oblique factors, if its columns have length 1.
"""

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen
from dimred_cli.stats.factor.criteria import Criterion

_MAX_TRIALS = 5_000
# This is enough to tell the starts' optima apart; only the best is then taken to the fine tolerance.
_COARSE = 1e-4
_FINE = 1e-10
_ACCEPTABLE = 1e-6
_LOADINGS_AT_ONCE = 500_000
_LEAST_STIFFNESS = 1e-8


@frozen
class Problem:
    loadings: Array  # p × k
    criterion: Criterion
    oblique: bool

    def rotated(self, turns: Array) -> Array:
        """Return ΛT for each turn, or Λ(T′)⁻¹ if oblique."""
        if self.oblique:
            return self.loadings @ np.linalg.inv(turns).mT
        return self.loadings @ turns

    def evaluate(self, turns: Array) -> tuple[Array, Array]:
        """Return the criterion at each turn, and its gradient along the admissible turns."""
        rotated = self.rotated(turns)
        values, gradients = self.criterion(rotated)
        if self.oblique:
            slopes = -np.linalg.solve(turns.mT, gradients.mT @ rotated)
            return values, slopes - turns * (turns * slopes).sum(axis=-2, keepdims=True)
        inner = rotated.mT @ gradients
        return values, turns @ (inner - inner.mT) / 2

    def nearest_admissible(self, matrices: Array) -> Array:
        if self.oblique:
            return matrices / np.linalg.norm(matrices, axis=-2, keepdims=True)
        left, _, right = np.linalg.svd(matrices)
        return left @ right

    def stiffness(self, turn: Array) -> Array | None:
        """Return how sharply the criterion bends as each pair of factors turns, relative to the stiffest pair.

        Orthogonal criteria are quartic, so it is near the sum of the pair's fourth powers. Oblique ones give None.
        """
        if self.oblique:
            return None
        fourths = (self.rotated(turn) ** 4).sum(axis=0)
        return (np.add.outer(fourths, fourths) / (2 * fourths.max())).clip(_LEAST_STIFFNESS)


@frozen
class _Optima:
    turns: Array  # starts × k × k
    values: Array  # starts
    slopes: Array  # starts: each gradient's length, relative to the size of the loadings


def best_rotation(problem: Problem, starts: int, seed: int) -> tuple[Array, bool]:
    """Return the best turn that is reached from the identity and some random starts, and whether it converged."""
    p, k = problem.loadings.shape
    random_turns = np.linalg.qr(np.random.default_rng(seed).standard_normal((starts, k, k))).Q
    turns = np.concatenate([np.eye(k)[None], random_turns])
    batches = min(len(turns), 1 + len(turns) * p * k // _LOADINGS_AT_ONCE)
    coarse = [_descend(problem, batch, _COARSE) for batch in np.array_split(turns, batches)]
    turns = np.concatenate([optima.turns for optima in coarse])
    values = np.concatenate([optima.values for optima in coarse])
    best = turns[values.argmin()]
    fine = _descend(problem, best[None], _FINE, problem.stiffness(best))
    return fine.turns[0], bool(fine.slopes[0] < _ACCEPTABLE)


def _inner(first: Array, second: Array) -> Array:
    return (first * second).sum(axis=(-2, -1))


def _eased(turns: Array, gradients: Array, stiffness: Array | None) -> Array:
    """Return the gradients with each pair's share divided by its stiffness, without which weak factors barely turn."""
    if stiffness is None:
        return gradients
    inner = turns.mT @ gradients
    return turns @ ((inner - inner.mT) / (2 * stiffness))


def _descend(problem: Problem, turns: Array, tolerance: float, stiffness: Array | None = None) -> _Optima:
    """Return the local optimum below each turn, by stepping down the gradient and back to the admissible turns.

    The steps are Barzilai and Borwein's (1988), and need only beat a running average (Zhang and Hager 2004).
    """
    turns = turns.copy()
    values, gradients = problem.evaluate(turns)
    communalities = (problem.loadings**2).sum(axis=1)
    size = max(float((communalities**2).sum()), 1e-300)
    steps = np.full(len(turns), 1 / size)
    ceilings = values.copy()
    for _ in range(_MAX_TRIALS):
        slopes = np.sqrt(_inner(gradients, gradients))
        live = np.flatnonzero((slopes > tolerance * size) & (steps * slopes > 1e-15))
        if len(live) == 0:
            break
        directions = _eased(turns[live], gradients[live], stiffness)
        step = np.minimum(steps[live], 0.5 / np.sqrt(_inner(directions, directions)).clip(1e-300))
        trials = problem.nearest_admissible(turns[live] - step[:, None, None] * directions)
        new_values, new_gradients = problem.evaluate(trials)
        least_gain = 1e-4 * step * _inner(gradients[live], directions)
        rounding = 1e-14 * np.abs(values[live])
        better = new_values <= ceilings[live] - least_gain + rounding

        moved = trials - turns[live]
        bent = new_gradients - gradients[live]
        curvature = _inner(moved, bent)
        bending = _inner(bent, _eased(trials, bent, stiffness)).clip(1e-300)
        secant = np.where(curvature > 0, curvature / bending, 2 * step)
        steps[live] = np.where(better, secant, step / 4)

        taken = live[better]
        turns[taken] = trials[better]
        values[taken] = new_values[better]
        gradients[taken] = new_gradients[better]
        ceilings[taken] = 0.7 * ceilings[taken] + 0.3 * values[taken]
    return _Optima(turns, values, np.sqrt(_inner(gradients, gradients)) / size)
