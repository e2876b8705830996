"""The misfit of k factors as a function of the p uniquenesses Ψ alone, since Ψ fixes the best loadings."""

from collections.abc import Callable
from functools import partial

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.factor.search.newton import Point
from dimred_cli.stats.matrices import descending_eigen

_EPSILON = np.finfo(float).eps


def likelihood_point(correlation: Array, k: int, log_uniquenesses: Array) -> Point:
    """Return the likelihood discrepancy and its derivatives in ln Ψ (Jennrich and Robinson 1969).

    It is Σ (γ − ln γ − 1) over the eigenvalues γ of Ψ^(−1/2)·R·Ψ^(−1/2) that the factors leave.
    """
    scale = np.exp(-log_uniquenesses / 2)
    values, vectors = descending_eigen(correlation * np.outer(scale, scale))
    kept = int((values[:k] > 1).sum())
    gamma = values[kept:].clip(1e-300)
    return Point(
        value=float((gamma - np.log(gamma) - 1).sum()),
        noise=8 * _EPSILON * (values[0] * np.abs(1 - 1 / gamma).sum() + len(values)),
        gradient=vectors[:, kept:] ** 2 @ (1 - gamma),
        hessian=partial(_likelihood_hessian, values, vectors, kept),
    )


def _likelihood_hessian(values: Array, vectors: Array, kept: int, exact: bool) -> Array:
    tail = vectors[:, kept:]
    projector = tail @ tail.T
    if not exact:
        return projector**2
    gamma = values[kept:].clip(1e-300)
    turning = _cross_terms(values, vectors, kept, lambda value: (gamma - 1) * (gamma + value))
    return (tail * gamma) @ tail.T * projector + turning


def residual_point(matrix: Array, k: int, uniquenesses: Array) -> Point:
    """Return half the sum of squared residuals, and its derivatives in the uniquenesses as shares of variance.

    It is Σ γ²/2 over the eigenvalues γ of S − Ψ that the factors leave.
    """
    variances = np.diag(matrix)
    values, vectors = descending_eigen(matrix - np.diag(uniquenesses * variances))
    kept = int((values[:k] > 0).sum())
    gamma = values[kept:]
    return Point(
        value=float(gamma @ gamma / 2),
        noise=8 * _EPSILON * np.abs(values).max() * np.abs(gamma).sum(),
        gradient=-(vectors[:, kept:] ** 2 @ gamma) * variances,
        hessian=partial(_residual_hessian, values, vectors, kept, variances),
        units=variances**2,
    )


def _residual_hessian(values: Array, vectors: Array, kept: int, variances: Array, exact: bool) -> Array:
    tail = vectors[:, kept:]
    hessian = (tail @ tail.T) ** 2
    if exact:
        hessian += 2 * _cross_terms(values, vectors, kept, lambda _: values[kept:])
    return hessian * np.outer(variances, variances)


def _cross_terms(values: Array, vectors: Array, kept: int, numerator: Callable[[float], Array]) -> Array:
    """Return the part of a Hessian that comes from kept and dropped eigenvectors turning into each other."""
    tail = vectors[:, kept:]
    total = np.zeros((len(values), len(values)))
    for value, vector in zip(values[:kept], vectors.T):
        scaled = tail * vector[:, None]
        gaps = np.minimum(values[kept:] - value, -1e-10)
        total += (scaled * (numerator(value) / gaps)) @ scaled.T
    return total
