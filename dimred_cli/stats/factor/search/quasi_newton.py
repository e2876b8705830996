"""Limited-memory BFGS without bounds, for functions of too many coordinates to form their Hessian."""

from collections import deque
from collections.abc import Callable, Sequence

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen

_MEMORY = 8


@frozen
class Slope:
    value: float
    gradient: Array
    # It multiplies a vector by a cheap, positive definite approximation to the inverse Hessian.
    precondition: Callable[[Array], Array]


@frozen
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
