"""Gradient projection (Jennrich 2001, 2002), run on all starting rotations at once."""

from dataclasses import dataclass

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.factor.criteria import Criterion

_MAX_TRIALS = 5_000
# Enough to tell the starts' optima apart; only the best is then taken to the finer tolerance.
_COARSE, _FINE, _ACCEPTABLE = 1e-4, 1e-10, 1e-6


@dataclass(frozen=True)
class Problem:
    loadings: Array
    criterion: Criterion
    oblique: bool

    def rotated(self, turns: Array) -> Array:
        return self.loadings @ (np.linalg.inv(turns).mT if self.oblique else turns)

    def evaluate(self, turns: Array) -> tuple[Array, Array]:
        """The criterion, and its gradient along the admissible rotations."""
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


def best_rotation(problem: Problem, starts: int, seed: int) -> tuple[Array, bool]:
    """The best rotation matrix from the identity and some random starts, and whether it converged."""
    p, k = problem.loadings.shape
    random = np.linalg.qr(np.random.default_rng(seed).standard_normal((starts, k, k)))[0]
    turns = np.concatenate([np.eye(k)[None], random])
    batches = np.array_split(turns, min(len(turns), 1 + len(turns) * p * k // 500_000))
    turns, values, _ = map(np.concatenate, zip(*(_descend(problem, batch, _COARSE) for batch in batches)))
    turns, _, slopes = _descend(problem, turns[[values.argmin()]], _FINE)
    return turns[0], bool(slopes[0] < _ACCEPTABLE)


def _inner(first: Array, second: Array) -> Array:
    return (first * second).sum(axis=(-2, -1))


def _descend(problem: Problem, turns: Array, tolerance: float) -> tuple[Array, Array, Array]:
    turns = turns.copy()
    values, gradients = problem.evaluate(turns)
    size = max(float(((problem.loadings**2).sum(axis=1) ** 2).sum()), 1e-300)
    steps, ceilings = np.full(len(turns), 1 / size), values.copy()
    for _ in range(_MAX_TRIALS):
        slopes = np.sqrt(_inner(gradients, gradients))
        if not len(live := np.flatnonzero((slopes > tolerance * size) & (steps * slopes > 1e-15))):
            break
        step = np.minimum(steps[live], 0.5 / slopes[live])
        trials = problem.nearest_admissible(turns[live] - step[:, None, None] * gradients[live])
        new_values, new_gradients = problem.evaluate(trials)
        # Steps are Barzilai and Borwein's, which need only beat a running average (Zhang and Hager 2004).
        better = new_values <= ceilings[live] - 1e-4 * step * slopes[live] ** 2 + 1e-14 * np.abs(values[live])
        moved, bent = trials - turns[live], new_gradients - gradients[live]
        curvature = _inner(moved, bent)
        secant = np.where(curvature > 0, curvature / _inner(bent, bent).clip(1e-300), 2 * step)
        steps[live] = np.where(better, secant, step / 4)
        taken = live[better]
        turns[taken], values[taken], gradients[taken] = (trials[better], new_values[better], new_gradients[better])
        ceilings[taken] = 0.7 * ceilings[taken] + 0.3 * values[taken]
    return turns, values, np.sqrt(_inner(gradients, gradients)) / size
