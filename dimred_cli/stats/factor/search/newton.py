"""Newton's method within bounds, for a function of p coordinates."""

from collections.abc import Callable

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen

MAX_STEPS = 300
_TOLERANCE = 1e-10
# Once no step lowers the value, a gradient below this is rounding.
_ROUNDING_TOLERANCE = 1e-6
_MAX_HALVINGS = 25


@frozen
class Point:
    value: float
    # Rounding may have moved the value this far.
    noise: float
    gradient: Array  # p
    # Given True it returns the exact p × p Hessian; given False, a cheap approximation that is never indefinite.
    hessian: Callable[[bool], Array]
    units: Array | float = 1.0  # p: divisors of the gradient when convergence is judged


@frozen
class Minimum:
    position: Array  # p
    value: float
    steps: int
    converged: bool


def minimize(evaluate: Callable[[Array], Point], start: Array, low: float, high: float, reach: float) -> Minimum:
    """Return a local minimum with every coordinate between `low` and `high` (Bertsekas 1982).

    Coordinates that press on a bound are held there, and the rest step by −H⁻¹g, none further than `reach`.
    """
    position = start.clip(low, high)
    point = evaluate(position)
    previous_size = np.inf
    exact = False
    for steps in range(MAX_STEPS):
        slope = point.gradient / point.units
        # Only the part of the slope that the bounds leave room to follow counts.
        size = np.abs(position - (position - slope).clip(low, high)).max()
        stalled = previous_size <= size < _ROUNDING_TOLERANCE / 100
        if size < _TOLERANCE or stalled:
            return Minimum(position, point.value, steps, converged=True)
        if steps > 2 and size > previous_size / 4:
            # Progress on the cheap Hessian has become slow.
            exact = True
        previous_size = size

        margin = min(size, 1e-3)
        held_low = (position <= low + margin) & (slope > 0)
        held_high = (position >= high - margin) & (slope < 0)
        free = ~(held_low | held_high)
        step = -np.sign(slope) * margin
        if free.any():
            step[free] = _descent(point.hessian(exact)[np.ix_(free, free)], point.gradient[free])

        found = _line_search(evaluate, position, point, _shortened(step, reach), low, high)
        if found is None:
            found = _line_search(evaluate, position, point, _shortened(-slope, reach), low, high)
        if found is None:
            break
        position, point = found
    return Minimum(position, point.value, steps + 1, converged=bool(size < _ROUNDING_TOLERANCE))


def _shortened(step: Array, reach: float) -> Array:
    return step / max(1, np.abs(step).max() / reach)


def _descent(hessian: Array, gradient: Array) -> Array:
    """Return Newton's step, made to go downhill. The Hessian is scaled to a unit diagonal, for accuracy."""
    scale = np.sqrt(np.abs(np.diag(hessian)))
    scale = np.maximum(scale, 1e-8 * scale.max()) if scale.any() else np.ones(len(scale))
    hessian = hessian / np.outer(scale, scale) + 1e-10 * np.eye(len(scale))
    gradient = gradient / scale
    try:
        # This fails unless the Hessian is positive definite.
        np.linalg.cholesky(hessian)
        return -np.linalg.solve(hessian, gradient) / scale
    except np.linalg.LinAlgError:
        # Reflecting negative curvature turns a step toward a saddle into a step away from it.
        values, vectors = np.linalg.eigh(hessian)
        return -vectors @ (vectors.T @ gradient / np.abs(values).clip(1e-8)) / scale


def _line_search(
    evaluate: Callable[[Array], Point], position: Array, point: Point, step: Array, low: float, high: float
) -> tuple[Array, Point] | None:
    """Return the first place that lowers the value enough as the step is halved (Armijo 1966), or None."""
    for halvings in range(_MAX_HALVINGS):
        trial = (position + step / 2**halvings).clip(low, high)
        there = evaluate(trial)
        expected_change = min(0, point.gradient @ (trial - position))
        if there.value <= point.value + 1e-4 * expected_change + point.noise:
            return trial, there
    return None
