"""Functions of symmetric p × p matrices, which agree on when an eigenvalue is zero."""

import numpy as np

from dimred_cli.core.arrays import Array

# An eigenvalue of a correlation matrix below this share of the largest counts as zero.
RANK_TOLERANCE = 1e-12
# This is far enough from zero that a smoothed matrix can be inverted.
_SMOOTHED_EIGENVALUE = 1e-4


def descending_eigen(matrix: Array) -> tuple[Array, Array]:
    """Return the eigenvalues from largest to smallest, and their unit vectors as columns."""
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1], np.ascontiguousarray(vectors[:, ::-1])


def inverse(correlation: Array) -> Array | None:
    """Return the inverse, or None if the matrix is singular."""
    values, vectors = np.linalg.eigh(correlation)
    if values[0] > RANK_TOLERANCE * values[-1]:
        return (vectors / values) @ vectors.T
    return None


def power(matrix: Array, exponent: float) -> Array:
    """Return the power on the span of the positive eigenvalues, so that -1 gives the pseudo-inverse."""
    values, vectors = np.linalg.eigh(matrix)
    kept = values > RANK_TOLERANCE * max(values[-1], 0)
    return (vectors[:, kept] * values[kept] ** exponent) @ vectors[:, kept].T


def dependent_variables(correlation: Array) -> Array:
    """Return the positions of the variables that take part in an exact linear relation."""
    values, vectors = np.linalg.eigh(correlation)
    null_space = vectors[:, values <= RANK_TOLERANCE * values[-1]]
    return np.flatnonzero((null_space**2).sum(axis=1) > 1e-8)


def smoothed(correlation: Array) -> tuple[Array, float] | None:
    """Return a positive definite neighbour and the lowest eigenvalue that it replaces, or None if none is negative."""
    values, vectors = np.linalg.eigh(correlation)
    if values[0] > -1e-9:
        return None
    matrix = (vectors * values.clip(_SMOOTHED_EIGENVALUE)) @ vectors.T
    scale = np.sqrt(np.diag(matrix))
    return (matrix + matrix.T) / 2 / np.outer(scale, scale), float(values[0])
