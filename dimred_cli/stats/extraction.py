"""Factor extraction: unrotated loadings Λ (p × k) and uniquenesses Ψ (p) for which the correlations R ≈ ΛΛ′ + Ψ.

Given Ψ, the best loadings come from an eigendecomposition. Each discrepancy function is therefore minimised over the p
uniquenesses alone, by Newton's method.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle
from typing import NamedTuple

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.linalg import descending_eigen, inverse
from dimred_cli.stats.optimize import Minimum, NewtonPoint, projected_newton

_EPSILON = np.finfo(float).eps

# The lower bound on a uniqueness, as in R's factanal. A variable that reaches it is a Heywood case.
MIN_UNIQUENESS = 0.005
# Up to this many variables, fits are cheap enough to search harder for the global optimum.
_FEW_VARIABLES = 40
# Optima whose discrepancies differ by no more than this are tied.
_SAME_VALUE = 1e-9
_MAX_PRINCIPAL_AXIS_STEPS = 200


@dataclass(frozen=True)
class Extraction:
    """An unrotated factor solution, on the scale of standardised variables whichever matrix was fitted."""

    loadings: Array  # p × k
    uniquenesses: Array  # p
    iterations: int = 0
    converged: bool = True


class ExtractionMethod(NamedTuple):
    """A method of factor extraction, and the properties that decide where it can be used."""

    # It takes the correlations, the variables' relative units, k, and a seed for restarts (None for no restarts).
    extract: Callable[[Array, Array, int, int | None], Extraction]
    # Whether it fits the common factor model, as principal components do not.
    common_factors: bool = True
    needs_inverse: bool = False
    # Whether covariances and correlations give the same solution.
    scale_free: bool = False


def degrees_of_freedom(p: int, k: int) -> int:
    """Return the degrees of freedom of the model with k factors for p variables, which may be negative."""
    return ((p - k) ** 2 - p - k) // 2


def max_factors(p: int) -> int:
    """Return Ledermann's (1937) bound: the largest k whose degrees of freedom are not negative."""
    return max((k for k in range(1, p + 1) if degrees_of_freedom(p, k) >= 0), default=0)


def initial_communalities(correlation: Array) -> Array:
    """Return squared multiple correlations or, for a singular matrix, each variable's largest absolute correlation."""
    precision = inverse(correlation)
    if precision is None:
        return np.abs(correlation - np.eye(len(correlation))).max(axis=1)
    return 1 - 1 / np.diag(precision)


def heywood_cases(uniquenesses: Array) -> Array:
    """Return the positions of the uniquenesses that are at their lower bound."""
    return np.flatnonzero(uniquenesses <= MIN_UNIQUENESS + 1e-7)


def maximum_likelihood(correlation: Array, k: int, seed: int | None = None) -> Extraction:
    """Return the solution that minimises ln|Σ| − ln|R| + trace Σ⁻¹R − p for Σ = ΛΛ′ + Ψ (Jöreskog 1967).

    k may be 0. Without a `seed` there are no random restarts.
    """
    p = len(correlation)
    if k == 0:
        return Extraction(np.empty((p, 0)), np.ones(p))
    low = np.log(MIN_UNIQUENESS)
    evaluate = partial(likelihood_discrepancy, correlation, k)

    def search(start: Array) -> Minimum:
        return projected_newton(evaluate, np.log(start), low, high=0, max_step=1.5)

    # This is Jöreskog's start.
    first = (1 - 0.5 * k / p) / np.diag(np.linalg.inv(correlation))
    optima = _local_optima(search, first, low, seed)
    optima_differ = np.ptp([optimum.value for optimum in optima]) > _SAME_VALUE
    if optima_differ and p <= 2 * _FEW_VARIABLES:
        optima.append(search(_quasi_newton_start(evaluate, first)))
    best = _best_optimum(optima)

    uniquenesses = np.where(best.position > low, np.exp(best.position), MIN_UNIQUENESS)
    scale = np.sqrt(uniquenesses)
    loadings = _principal_loadings(correlation / np.outer(scale, scale), k, offset=1) * scale[:, None]
    return Extraction(loadings, uniquenesses, best.steps, best.converged)


def _minimum_residuals(correlation: Array, units: Array, k: int, seed: int | None) -> Extraction:
    """Return the solution with the least squared residuals off the diagonal (Harman and Jones 1966).

    `units` are the variables' relative standard deviations, which are all 1 for a fit to the correlations.
    """
    matrix = correlation * np.outer(units, units)
    return _least_squares(matrix, k, 1 - initial_communalities(correlation), seed)


def _principal_axes(correlation: Array, units: Array, k: int, seed: int | None) -> Extraction:
    """Return the fixed point of taking Λ from the components of R − Ψ, and Ψ from what Λ leaves (Harman 1976).

    The iteration picks the fixed point. It can take thousands of steps to arrive, so Newton's method finishes.
    """
    matrix = correlation * np.outer(units, units)
    uniquenesses = 1 - initial_communalities(correlation)
    steps = 0
    change = np.inf
    while change > 1e-4 and steps < _MAX_PRINCIPAL_AXIS_STEPS:
        loadings = _principal_loadings(matrix - np.diag(uniquenesses * units**2), k)
        updated = (1 - (loadings**2).sum(axis=1) / units**2).clip(MIN_UNIQUENESS)
        change = np.abs(updated - uniquenesses).max()
        uniquenesses = updated
        steps += 1
    finished = _least_squares(matrix, k, uniquenesses, seed=None)
    return replace(finished, iterations=steps + finished.iterations)


def _principal_components(correlation: Array, units: Array, k: int, seed: int | None) -> Extraction:
    """Return the leading eigenvectors times the roots of their eigenvalues (Hotelling 1933)."""
    loadings = _principal_loadings(correlation * np.outer(units, units), k) / units[:, None]
    return Extraction(loadings, (1 - (loadings**2).sum(axis=1)).clip(0))


METHODS = {
    "ml": ExtractionMethod(
        lambda correlation, units, k, seed: maximum_likelihood(correlation, k, seed),
        needs_inverse=True,
        scale_free=True,
    ),
    "paf": ExtractionMethod(_principal_axes),
    "minres": ExtractionMethod(_minimum_residuals),
    "pc": ExtractionMethod(_principal_components, common_factors=False),
}


def likelihood_discrepancy(correlation: Array, k: int, log_uniquenesses: Array) -> NewtonPoint:
    """Return the likelihood discrepancy and its derivatives in ln Ψ (Jennrich and Robinson 1969).

    It is Σ (γ − ln γ − 1) over the eigenvalues γ of Ψ^(−1/2)·R·Ψ^(−1/2) that the factors leave.
    """
    scale = np.exp(-log_uniquenesses / 2)
    values, vectors = descending_eigen(correlation * np.outer(scale, scale))
    kept = int((values[:k] > 1).sum())
    gamma = values[kept:].clip(1e-300)
    tail = vectors[:, kept:]

    def hessian(exact: bool) -> Array:
        """Return the Hessian, or its expectation if not `exact`."""
        projector = tail @ tail.T
        if not exact:
            return projector**2
        cross_terms = _cross_terms(values, vectors, kept, lambda value: (gamma - 1) * (gamma + value))
        return (tail * gamma) @ tail.T * projector + cross_terms

    return NewtonPoint(
        value=float((gamma - np.log(gamma) - 1).sum()),
        rounding_error=8 * _EPSILON * (values[0] * np.abs(1 - 1 / gamma).sum() + len(values)),
        gradient=tail**2 @ (1 - gamma),
        hessian=hessian,
    )


def least_squares_discrepancy(matrix: Array, k: int, uniquenesses: Array) -> NewtonPoint:
    """Return half the sum of squared residuals, and its derivatives in the uniquenesses as shares of variance.

    It is Σ γ²/2 over the eigenvalues γ of S − Ψ that the factors leave.
    """
    variances = np.diag(matrix)
    values, vectors = descending_eigen(matrix - np.diag(uniquenesses * variances))
    kept = int((values[:k] > 0).sum())
    gamma = values[kept:]
    tail = vectors[:, kept:]

    def hessian(exact: bool) -> Array:
        """Return the Hessian, or its Gauss–Newton approximation if not `exact`."""
        unscaled = (tail @ tail.T) ** 2
        if exact:
            unscaled += 2 * _cross_terms(values, vectors, kept, lambda _: gamma)
        return unscaled * np.outer(variances, variances)

    return NewtonPoint(
        value=float(gamma @ gamma / 2),
        rounding_error=8 * _EPSILON * np.abs(values).max() * np.abs(gamma).sum(),
        gradient=-(tail**2 @ gamma) * variances,
        hessian=hessian,
        units=variances**2,
    )


def _cross_terms(values: Array, vectors: Array, kept: int, numerator: Callable[[float], Array]) -> Array:
    """Return the part of a Hessian that comes from the kept and the dropped eigenvectors rotating into each other."""
    tail = vectors[:, kept:]
    total = np.zeros((len(values), len(values)))
    for value, vector in zip(values[:kept], vectors.T):
        scaled = tail * vector[:, None]
        differences = np.minimum(values[kept:] - value, -1e-10)
        total += (scaled * (numerator(value) / differences)) @ scaled.T
    return total


def _principal_loadings(matrix: Array, k: int, offset: float = 0) -> Array:
    """Return the first k eigenvectors, each times √(eigenvalue − offset), or zero where that is not real."""
    values, vectors = descending_eigen(matrix)
    return vectors[:, :k] * np.sqrt((values[:k] - offset).clip(0))


def _least_squares(matrix: Array, k: int, first: Array, seed: int | None) -> Extraction:
    """Return the least-squares solution for a covariance matrix, searched from the `first` uniquenesses."""
    evaluate = partial(least_squares_discrepancy, matrix, k)

    def search(start: Array) -> Minimum:
        return projected_newton(evaluate, start, MIN_UNIQUENESS, high=1, max_step=0.3)

    best = _best_optimum(_local_optima(search, first, MIN_UNIQUENESS, seed))
    variances = np.diag(matrix)
    loadings = _principal_loadings(matrix - np.diag(best.position * variances), k) / np.sqrt(variances)[:, None]
    # At the bound a row can overshoot; it is shrunk so that communality and uniqueness still add up to 1.
    overshoot = ((loadings**2).sum(axis=1) / (1 - MIN_UNIQUENESS)).clip(1)
    loadings /= np.sqrt(overshoot)[:, None]
    uniquenesses = (1 - (loadings**2).sum(axis=1)).clip(MIN_UNIQUENESS)
    return Extraction(loadings, uniquenesses, best.steps, best.converged)


def _local_optima(search: Callable[[Array], Minimum], first: Array, low: float, seed: int | None) -> list[Minimum]:
    """Return the optimum from the `first` uniquenesses, and those from random restarts if it may be a local one.

    Local optima mostly come with a bound or slow progress. Fits are costly, so only those signs bring restarts.
    There are none if `seed` is None or the fit is exact. `low` is the lower bound on a uniqueness.
    """
    p = len(first)
    found = search(first)
    few_steps = 4 if p <= _FEW_VARIABLES else 7
    easy = found.converged and found.position.min() > low and found.steps <= few_steps
    if seed is None or easy or found.value < 1e-12:
        return [found]
    restarts = int(np.clip(3e6 / p**3, 3, 2 * max(p, 20)))
    starts = first * np.random.default_rng(seed).uniform(0.05, 1.3, (restarts, p))
    # Optima differ mainly in which variable is at its bound, so each is put there in turn.
    candidates = cycle(np.argsort(first, kind="stable"))
    for start, candidate in zip(starts[1::2], candidates):
        start[candidate] = 0.02
    return [found, *map(search, starts)]


def _best_optimum(optima: list[Minimum]) -> Minimum:
    """Return the lowest optimum. Of those that tie to rounding, the first that converged wins."""
    lowest = min(optimum.value for optimum in optima)
    ties = [optimum for optimum in optima if optimum.value <= lowest + _SAME_VALUE]
    return next((optimum for optimum in ties if optimum.converged), ties[0])


def _quasi_newton_start(evaluate: Callable[[Array], NewtonPoint], first: Array) -> Array:
    """Return the uniquenesses that L-BFGS-B reaches from `first`, as one more start for Newton's method.

    Its small steps end in the basin of the optimum that most other programs report.
    """
    from scipy import optimize

    def in_percent(percent: Array) -> tuple[float, Array]:
        point = evaluate(np.log(percent / 100))
        return point.value, point.gradient / percent

    bounds = [(100 * MIN_UNIQUENESS, 100)] * len(first)
    settings = {"maxcor": 5, "maxiter": 100, "gtol": 0}
    found = optimize.minimize(in_percent, 100 * first, jac=True, method="L-BFGS-B", bounds=bounds, options=settings)
    return found.x / 100
