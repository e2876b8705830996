"""Two minimisers for factor extraction: Newton's method within bounds, and preconditioned limited-memory BFGS.

The second is for functions of too many coordinates to form their Hessian. SciPy's L-BFGS-B takes no preconditioner.
"""

from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from dimred_cli.core.arrays import Array

MAX_STEPS = 300
_TOLERANCE = 1e-10
# Once no step lowers the value, a gradient below this is rounding.
_ROUNDING_TOLERANCE = 1e-6
_MAX_HALVINGS = 25

_LBFGS_MEMORY = 8


class NewtonPoint(NamedTuple):
    """A function's value, gradient and Hessian at one position, as Newton's method needs them."""

    value: float
    # A bound on the error of the value.
    rounding_error: float
    gradient: Array  # p
    # Given True it returns the exact p × p Hessian; given False, a cheap approximation that is never indefinite.
    hessian: Callable[[bool], Array]
    units: Array | float = 1.0  # p: divisors of the gradient when convergence is judged


class LbfgsPoint(NamedTuple):
    """A function's value, gradient and preconditioner at one position, as L-BFGS needs them."""

    value: float
    gradient: Array
    # A function that multiplies a vector by a cheap, positive definite approximation to the inverse Hessian.
    precondition: Callable[[Array], Array]


class Minimum(NamedTuple):
    """The position at which Newton's method stopped, and whether it had converged."""

    position: Array  # p
    value: float
    steps: int
    converged: bool


class _Secant(NamedTuple):
    """One earlier step s of L-BFGS, the change y in the gradient over it, and the curvature s′y."""

    step: Array
    gradient_change: Array
    curvature: float


def projected_newton(
    evaluate: Callable[[Array], NewtonPoint], start: Array, low: float, high: float, max_step: float
) -> Minimum:
    """Return a local minimum with every coordinate between `low` and `high` (Bertsekas 1982).

    Coordinates whose bound is active stay at that bound, and the rest step by −H⁻¹g, none further than `max_step`. If
    the steps run out or none lowers the value, the last position is returned, perhaps with `converged` false.
    """
    position = start.clip(low, high)
    point = evaluate(position)
    previous_size = np.inf
    exact = False
    for steps in range(MAX_STEPS):
        slope = point.gradient / point.units
        # Convergence is judged on the projected gradient: the part that the bounds leave room to follow.
        size = np.abs(position - (position - slope).clip(low, high)).max()
        stalled = previous_size <= size < _ROUNDING_TOLERANCE / 100
        if size < _TOLERANCE or stalled:
            return Minimum(position, point.value, steps, converged=True)
        if steps > 2 and size > previous_size / 4:
            # Progress on the cheap Hessian has become slow.
            exact = True
        previous_size = size

        margin = min(size, 1e-3)
        active_low = (position <= low + margin) & (slope > 0)
        active_high = (position >= high - margin) & (slope < 0)
        free = ~(active_low | active_high)
        step = -np.sign(slope) * margin
        if free.any():
            step[free] = _newton_step(point.hessian(exact)[np.ix_(free, free)], point.gradient[free])

        found = _line_search(evaluate, position, point, _limit_step(step, max_step), low, high)
        if found is None:
            found = _line_search(evaluate, position, point, _limit_step(-slope, max_step), low, high)
        if found is None:
            break
        position, point = found
    return Minimum(position, point.value, steps + 1, converged=bool(size < _ROUNDING_TOLERANCE))


def _newton_step(hessian: Array, gradient: Array) -> Array:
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


def _limit_step(step: Array, max_step: float) -> Array:
    """Return the step, scaled down if necessary so that no coordinate moves further than `max_step`."""
    return step / max(1, np.abs(step).max() / max_step)


def _line_search(
    evaluate: Callable[[Array], NewtonPoint], position: Array, point: NewtonPoint, step: Array, low: float, high: float
) -> tuple[Array, NewtonPoint] | None:
    """Return the first position, and its evaluation, that lowers the value enough as the step is halved.

    The condition is Armijo's (1966). Return None if no halving meets it.
    """
    for halvings in range(_MAX_HALVINGS):
        trial = (position + step / 2**halvings).clip(low, high)
        trial_point = evaluate(trial)
        expected_change = min(0, point.gradient @ (trial - position))
        if trial_point.value <= point.value + 1e-4 * expected_change + point.rounding_error:
            return trial, trial_point
    return None


def lbfgs(
    evaluate: Callable[[Array], LbfgsPoint | None], start: Array, min_gain: float, max_evaluations: int
) -> Array | None:
    """Return the position of a local minimum by L-BFGS, or None if `max_evaluations` do not reach one.

    The search ends when a further step promises to lower the value by less than `min_gain`. `evaluate` returns None
    outside the function's domain.
    """
    position = start
    point = evaluate(position)
    if point is None:
        return None
    secants: deque[_Secant] = deque(maxlen=_LBFGS_MEMORY)
    step = _lbfgs_step(point, secants)
    for _ in range(max_evaluations):
        trial_point = evaluate(position + step)
        # A step is halved until it lowers the value enough (Armijo 1966).
        if trial_point is None or trial_point.value > point.value + 1e-4 * (point.gradient @ step) + min_gain:
            step = step / 2
            continue
        gradient_change = trial_point.gradient - point.gradient
        curvature = float(step @ gradient_change)
        if curvature > 0:
            secants.append(_Secant(step, gradient_change, curvature))
        position = position + step
        point = trial_point
        step = _lbfgs_step(point, secants)
        if abs(point.gradient @ step) < min_gain:
            return position
    return None


def _lbfgs_step(point: LbfgsPoint, secants: Sequence[_Secant]) -> Array:
    """Return the quasi-Newton step −H⁻¹g, by the two-loop recursion of Nocedal (1980)."""
    step = -point.gradient
    weights = []
    for secant in reversed(secants):
        weights.append(secant.step @ step / secant.curvature)
        step -= weights[-1] * secant.gradient_change
    step = point.precondition(step)
    for secant, weight in zip(secants, reversed(weights)):
        step += (weight - secant.gradient_change @ step / secant.curvature) * secant.step
    return step
