"""Rotation criteria. Each takes a stack of p × k loadings, and returns their values, to minimise, and gradients."""

from collections.abc import Callable

import numpy as np

from dimred_cli.core.arrays import Array

Criterion = Callable[[Array], tuple[Array, Array]]


def _crawford_ferguson(loadings: Array, kappa: float) -> tuple[Array, Array]:
    """Return Σ λ²·((1 − κ)·its row's other squares + κ·its column's other squares)/4 (Crawford and Ferguson 1970)."""
    p, k = loadings.shape[-2:]
    squares = loadings * loadings
    rivals = squares @ ((1 - kappa) * np.ones((k, k)) - np.eye(k))
    rivals += kappa * (np.ones((1, p)) @ squares)
    gradient = loadings * rivals
    return np.einsum("...ij,...ij->...", loadings, gradient) / 4, gradient


def quartic(loadings: Array) -> tuple[Array, Array]:
    """Return quartimax when orthogonal, and direct oblimin with γ = 0 when oblique (Jennrich and Sampson 1966)."""
    return _crawford_ferguson(loadings, kappa=0)


def varimax(loadings: Array) -> tuple[Array, Array]:
    """Return the criterion whose orthogonal minimum is Kaiser's (1958) varimax."""
    p = loadings.shape[-2]
    return _crawford_ferguson(loadings, kappa=1 / p)


def equamax(loadings: Array) -> tuple[Array, Array]:
    p, k = loadings.shape[-2:]
    return _crawford_ferguson(loadings, kappa=k / (2 * p))


def parsimax(loadings: Array) -> tuple[Array, Array]:
    p, k = loadings.shape[-2:]
    return _crawford_ferguson(loadings, kappa=(k - 1) / (p + k - 2))


def geomin(loadings: Array) -> tuple[Array, Array]:
    """Return the sum over rows of the geometric mean of λ² + 0.01 (Yates 1987; Browne 2001)."""
    k = loadings.shape[-1]
    padded = loadings**2 + 0.01
    geometric_means = np.exp(np.log(padded).mean(axis=-1, keepdims=True))
    gradient = 2 / k * loadings / padded * geometric_means
    return geometric_means.sum(axis=(-2, -1)), gradient


def distance_to(target: Array, loadings: Array) -> tuple[Array, Array]:
    """Return Σ(λ − t)² over the cells of the p × k target that are not NaN (Browne 1972)."""
    misses = np.where(np.isnan(target), 0, loadings - target)
    return (misses**2).sum(axis=(-2, -1)), 2 * misses


def bi_geomin(loadings: Array) -> tuple[Array, Array]:
    """Return geomin of every column but the first, which is left free to be general (Jennrich and Bentler 2011)."""
    values, of_groups = geomin(loadings[..., 1:])
    gradient = np.zeros_like(loadings)
    gradient[..., 1:] = of_groups
    return values, gradient
