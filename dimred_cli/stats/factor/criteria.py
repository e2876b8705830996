"""Rotation criteria. Each takes a stack of loading matrices and gives their values, to minimise, and gradients."""

from collections.abc import Callable

import numpy as np

from dimred_cli.core.arrays import Array

Criterion = Callable[[Array], tuple[Array, Array]]


def _crawford_ferguson(loadings: Array, kappa: float) -> tuple[Array, Array]:
    squares = loadings * loadings
    p, k = loadings.shape[-2:]
    rivals = squares @ ((1 - kappa) * np.ones((k, k)) - np.eye(k))
    rivals += kappa * (np.ones((1, p)) @ squares)
    gradient = loadings * rivals
    return np.einsum("...ij,...ij->...", loadings, gradient) / 4, gradient


def quartic(loadings: Array) -> tuple[Array, Array]:
    """Quartimax when orthogonal; direct oblimin with γ = 0 when oblique."""
    return _crawford_ferguson(loadings, 0)


def varimax(loadings: Array) -> tuple[Array, Array]:
    return _crawford_ferguson(loadings, 1 / loadings.shape[-2])


def equamax(loadings: Array) -> tuple[Array, Array]:
    p, k = loadings.shape[-2:]
    return _crawford_ferguson(loadings, k / (2 * p))


def parsimax(loadings: Array) -> tuple[Array, Array]:
    p, k = loadings.shape[-2:]
    return _crawford_ferguson(loadings, (k - 1) / (p + k - 2))


def geomin(loadings: Array) -> tuple[Array, Array]:
    padded = loadings**2 + 0.01
    geometric_means = np.exp(np.log(padded).mean(axis=-1, keepdims=True))
    return geometric_means.sum(axis=(-2, -1)), 2 / loadings.shape[-1] * loadings / padded * geometric_means
