"""Newton's method within bounds, with an active set and a line search (Bertsekas 1982)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dimred_cli.core.arrays import Array

MAX_STEPS = 300
_TOLERANCE = 1e-10
# Once no step lowers the value, a gradient below this is rounding.
_ROUNDING_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Point:
    value: float
    # How far rounding may have moved the value.
    noise: float
    gradient: Array
    # Given False, a cheap approximation that is never indefinite; given True, the exact Hessian.
    hessian: Callable[[bool], Array]
    # Divides the gradient when convergence is judged.
    units: Array | float = 1.0


@dataclass(frozen=True)
class Minimum:
    position: Array
    value: float
    steps: int
    converged: bool


def minimize(evaluate: Callable[[Array], Point], start: Array, low: float, high: float, reach: float) -> Minimum:
    """`reach` is the furthest that one step may move a coordinate."""
    position = start.clip(low, high)
    point, previous, exact = evaluate(position), np.inf, False
    for steps in range(MAX_STEPS):
        slope = point.gradient / point.units
        size = np.abs(position - (position - slope).clip(low, high)).max()
        if size < _TOLERANCE or (previous <= size < _ROUNDING_TOLERANCE / 100):
            return Minimum(position, point.value, steps, True)
        exact, previous = exact or (steps > 2 and size > previous / 4), size
        margin = min(size, 1e-3)
        held = ((position <= low + margin) & (slope > 0)) | ((position >= high - margin) & (slope < 0))
        step = -np.sign(slope) * margin
        if not held.all():
            step[~held] = _descent(point.hessian(exact)[np.ix_(~held, ~held)], point.gradient[~held])
        for direction in (step, -slope):
            if found := _search(
                evaluate, position, point, direction / max(1, np.abs(direction).max() / reach), low, high
            ):
                position, point = found
                break
        else:
            break
    return Minimum(position, point.value, steps + 1, bool(size < _ROUNDING_TOLERANCE))


def _descent(hessian: Array, gradient: Array) -> Array:
    scale = np.sqrt(np.abs(np.diag(hessian)))
    scale = np.maximum(scale, 1e-8 * scale.max()) if scale.any() else np.ones(len(scale))
    hessian = hessian / np.outer(scale, scale) + 1e-10 * np.eye(len(scale))
    try:
        np.linalg.cholesky(hessian)
        return -np.linalg.solve(hessian, gradient / scale) / scale
    except np.linalg.LinAlgError:
        # Reflecting negative curvature turns a step toward a saddle into a step away from it.
        values, vectors = np.linalg.eigh(hessian)
        return -vectors @ (vectors.T @ (gradient / scale) / np.abs(values).clip(1e-8)) / scale


def _search(
    evaluate: Callable[[Array], Point], position: Array, point: Point, step: Array, low: float, high: float
) -> tuple[Array, Point] | None:
    for halvings in range(25):
        trial = (position + step / 2**halvings).clip(low, high)
        there = evaluate(trial)
        if there.value <= point.value + 1e-4 * min(0, point.gradient @ (trial - position)) + point.noise:
            return trial, there
    return None
