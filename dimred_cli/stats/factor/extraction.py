"""Unrotated factor loadings. The common-factor methods search over uniquenesses, which fix the loadings."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.factor.newton import Minimum, Point, minimize
from dimred_cli.stats.moments.covariance import inverse

LOWEST_UNIQUENESS = 0.005
_FEW_VARIABLES = 40
_SAME_VALUE = 1e-9
_EPSILON = np.finfo(float).eps


@dataclass(frozen=True)
class Extraction:
    """Loadings and uniquenesses are those of standardised variables, whichever matrix was fitted."""

    loadings: Array
    uniquenesses: Array
    iterations: int = 0
    converged: bool = True


@dataclass(frozen=True)
class Method:
    title: str
    # Takes the correlations, the variables' relative units, k, and a seed for restarts (None for no restarts).
    extract: Callable[[Array, Array, int, int | None], Extraction]
    common_factors: bool = True
    needs_inverse: bool = False
    scale_free: bool = False


def degrees_of_freedom(p: int, k: int) -> int:
    return ((p - k) ** 2 - p - k) // 2


def most_factors(p: int) -> int:
    """Ledermann's bound: the largest k whose degrees of freedom are not negative."""
    return max(k for k in range(p + 1) if not k or degrees_of_freedom(p, k) >= 0)


def initial_communalities(correlation: Array) -> Array:
    """Squared multiple correlations, or each variable's largest correlation where the matrix is singular."""
    if (precision := inverse(correlation)) is not None:
        return 1 - 1 / np.diag(precision)
    return np.abs(correlation - np.eye(len(correlation))).max(axis=1)


def _descending(matrix: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1], np.ascontiguousarray(vectors[:, ::-1])


def _principal(matrix: Array, k: int, offset: float = 0) -> Array:
    values, vectors = _descending(matrix)
    return vectors[:, :k] * np.sqrt((values[:k] - offset).clip(0))


def _cross_terms(values: Array, vectors: Array, kept: int, numerator: Callable[[float], Array]) -> Array:
    """The part of a Hessian that comes from kept and dropped eigenvectors turning into each other."""
    tail, total = vectors[:, kept:], np.zeros((len(values), len(values)))
    for value, vector in zip(values[:kept], vectors.T):
        scaled = tail * vector[:, None]
        total += (scaled * (numerator(value) / np.minimum(values[kept:] - value, -1e-10))) @ scaled.T
    return total


def likelihood_point(correlation: Array, k: int, log_uniquenesses: Array) -> Point:
    """The discrepancy with the loadings at their best, and its derivatives (Jennrich and Robinson 1969)."""
    scale = np.exp(-log_uniquenesses / 2)
    values, vectors = _descending(correlation * np.outer(scale, scale))
    kept = int((values[:k] > 1).sum())
    gamma, tail = values[kept:].clip(1e-300), vectors[:, kept:]

    def hessian(exact: bool) -> Array:
        projector = tail @ tail.T
        if not exact:
            return projector**2
        turning = _cross_terms(values, vectors, kept, lambda value: (gamma - 1) * (gamma + value))
        return (tail * gamma) @ tail.T * projector + turning

    noise = 8 * _EPSILON * (values[0] * np.abs(1 - 1 / gamma).sum() + len(values))
    return Point(float((gamma - np.log(gamma) - 1).sum()), noise, tail**2 @ (1 - gamma), hessian)


def residual_point(matrix: Array, k: int, uniquenesses: Array) -> Point:
    """Half the sum of squared residuals with the loadings at their best. Uniquenesses are shares of variance."""
    variances = np.diag(matrix)
    values, vectors = _descending(matrix - np.diag(uniquenesses * variances))
    kept = int((values[:k] > 0).sum())
    gamma, tail = values[kept:], vectors[:, kept:]

    def hessian(exact: bool) -> Array:
        turning = 2 * _cross_terms(values, vectors, kept, lambda _: gamma) if exact else 0
        return ((tail @ tail.T) ** 2 + turning) * np.outer(variances, variances)

    noise = 8 * _EPSILON * np.abs(values).max() * np.abs(gamma).sum()
    return Point(float(gamma @ gamma / 2), noise, -(tail**2 @ gamma) * variances, hessian, variances**2)


def _optima(search: Callable[[Array], Minimum], first: Array, low: float, seed: int | None) -> list[Minimum]:
    """Local optima mostly come with a bound or slow progress. Where fits are costly, only those bring restarts."""
    found, p = search(first), len(first)
    easy = found.converged and found.position.min() > low and found.steps <= (4 if p <= _FEW_VARIABLES else 7)
    if seed is None or easy or found.value < 1e-12:
        return [found]
    starts = first * np.random.default_rng(seed).uniform(0.05, 1.3, (int(np.clip(3e6 / p**3, 3, 2 * max(p, 20))), p))
    # Optima differ mainly in which variable is at its bound, so each is put there in turn.
    for start, suspect in zip(starts[1::2], cycle(np.argsort(first, kind="stable"))):
        start[suspect] = 0.02
    return [found, *map(search, starts)]


def _best(optima: list[Minimum]) -> Minimum:
    """Of those that tie to rounding, the first that converged."""
    lowest = min(optimum.value for optimum in optima)
    return max((optimum for optimum in optima if optimum.value <= lowest + _SAME_VALUE), key=lambda tie: tie.converged)


def _quasi_newton_start(evaluate: Callable[[Array], Point], first: Array) -> Array:
    """Small first-order steps end in another basin than Newton's do: the one that most other programs report."""
    from scipy import optimize

    def in_percent(percent: Array) -> tuple[float, Array]:
        point = evaluate(np.log(percent / 100))
        return point.value, point.gradient / percent

    bounds = [(100 * LOWEST_UNIQUENESS, 100)] * len(first)
    settings = {"maxcor": 5, "maxiter": 100, "gtol": 0}
    return (
        optimize.minimize(in_percent, 100 * first, jac=True, method="L-BFGS-B", bounds=bounds, options=settings).x / 100
    )


def _maximum_likelihood(correlation: Array, units: Array, k: int, seed: int | None) -> Extraction:
    low = np.log(LOWEST_UNIQUENESS)
    evaluate = partial(likelihood_point, correlation, k)

    def search(start: Array) -> Minimum:
        return minimize(evaluate, np.log(start), low, 0, 1.5)

    # Jöreskog's start.
    first = (1 - 0.5 * k / len(correlation)) / np.diag(np.linalg.inv(correlation))
    optima = _optima(search, first, low, seed)
    if len(first) <= 2 * _FEW_VARIABLES and np.ptp([optimum.value for optimum in optima]) > _SAME_VALUE:
        optima.append(search(_quasi_newton_start(evaluate, first)))
    best = _best(optima)
    uniquenesses = np.where(best.position > low, np.exp(best.position), LOWEST_UNIQUENESS)
    scale = np.sqrt(uniquenesses)
    loadings = _principal(correlation / np.outer(scale, scale), k, offset=1) * scale[:, None]
    return Extraction(loadings, uniquenesses, best.steps, best.converged)


def _least_squares(matrix: Array, k: int, first: Array, seed: int | None) -> Extraction:
    evaluate = partial(residual_point, matrix, k)
    best = _best(
        _optima(lambda start: minimize(evaluate, start, LOWEST_UNIQUENESS, 1, 0.3), first, LOWEST_UNIQUENESS, seed)
    )
    variances = np.diag(matrix)
    loadings = _principal(matrix - np.diag(best.position * variances), k) / np.sqrt(variances)[:, None]
    # At the bound a row can overshoot; it is drawn back so that communality and uniqueness still add up to 1.
    loadings /= np.sqrt(((loadings**2).sum(axis=1) / (1 - LOWEST_UNIQUENESS)).clip(1))[:, None]
    return Extraction(loadings, (1 - (loadings**2).sum(axis=1)).clip(LOWEST_UNIQUENESS), best.steps, best.converged)


def _minimum_residuals(correlation: Array, units: Array, k: int, seed: int | None) -> Extraction:
    return _least_squares(correlation * np.outer(units, units), k, 1 - initial_communalities(correlation), seed)


def _principal_axes(correlation: Array, units: Array, k: int, seed: int | None) -> Extraction:
    """The iteration picks the fixed point. It can take thousands of steps to arrive, so Newton's method finishes."""
    matrix, uniquenesses = correlation * np.outer(units, units), 1 - initial_communalities(correlation)
    steps, change = 0, 1.0
    while change > 1e-4 and steps < 200:
        loadings = _principal(matrix - np.diag(uniquenesses * units**2), k)
        updated = (1 - (loadings**2).sum(axis=1) / units**2).clip(LOWEST_UNIQUENESS)
        steps, change, uniquenesses = steps + 1, np.abs(updated - uniquenesses).max(), updated
    finished = _least_squares(matrix, k, uniquenesses, None)
    return replace(finished, iterations=steps + finished.iterations)


def _principal_components(correlation: Array, units: Array, k: int, seed: int | None) -> Extraction:
    loadings = _principal(correlation * np.outer(units, units), k) / units[:, None]
    return Extraction(loadings, (1 - (loadings**2).sum(axis=1)).clip(0))


METHODS = {
    "ml": Method("maximum likelihood", _maximum_likelihood, needs_inverse=True, scale_free=True),
    "paf": Method("principal axis factoring", _principal_axes),
    "minres": Method("minimum residuals", _minimum_residuals),
    "pc": Method("principal components", _principal_components, common_factors=False),
}
