"""Limited-memory BFGS without bounds, for functions of too many coordinates to form their Hessian."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from dimred_cli.core.arrays import Array

# PART: Newton's method within bounds, for a function of p coordinates.


MAX_STEPS = 300
_TOLERANCE = 1e-10
# Once no step lowers the value, a gradient below this is rounding.
_ROUNDING_TOLERANCE = 1e-6
_MAX_HALVINGS = 25


@dataclass(frozen=True)
class Point:
    value: float
    # Rounding may have moved the value this far.
    noise: float
    gradient: Array  # p
    # Given True it returns the exact p × p Hessian; given False, a cheap approximation that is never indefinite.
    hessian: Callable[[bool], Array]
    units: Array | float = 1.0  # p: divisors of the gradient when convergence is judged


@dataclass(frozen=True)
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


# PART: Limited-memory BFGS without bounds, for functions of too many coordinates to form their Hessian.


_MEMORY = 8


@dataclass(frozen=True)
class Slope:
    value: float
    gradient: Array
    # It multiplies a vector by a cheap, positive definite approximation to the inverse Hessian.
    precondition: Callable[[Array], Array]


@dataclass(frozen=True)
class _Secant:
    moved: Array
    # The change in the gradient over that move.
    bent: Array
    curvature: float


def descend(
    evaluate: Callable[[Array], Slope | None], start: Array, least_gain: float, most_trials: int
) -> Array | None:
    """Return the place where a further step promises less than `least_gain`, or None if the trials run out first.

    `evaluate` gives None outside the function's domain. SciPy's L-BFGS-B would not take a preconditioner.
    """
    position = start
    slope = evaluate(position)
    if slope is None:
        return None
    secants: deque[_Secant] = deque(maxlen=_MEMORY)
    step = _step(slope, secants)
    for _ in range(most_trials):
        there = evaluate(position + step)
        # A step is halved until it lowers the value enough (Armijo 1966).
        if there is None or there.value > slope.value + 1e-4 * (slope.gradient @ step) + least_gain:
            step = step / 2
            continue
        bent = there.gradient - slope.gradient
        curvature = float(step @ bent)
        if curvature > 0:
            secants.append(_Secant(step, bent, curvature))
        position = position + step
        slope = there
        step = _step(slope, secants)
        if abs(slope.gradient @ step) < least_gain:
            return position
    return None


def _step(slope: Slope, secants: Sequence[_Secant]) -> Array:
    """Return −H⁻¹g by the two loops of Nocedal (1980)."""
    step = -slope.gradient
    weights = []
    for secant in reversed(secants):
        weights.append(secant.moved @ step / secant.curvature)
        step -= weights[-1] * secant.bent
    step = slope.precondition(step)
    for secant, weight in zip(secants, reversed(weights)):
        step += (weight - secant.bent @ step / secant.curvature) * secant.moved
    return step
