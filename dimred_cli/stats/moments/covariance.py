"""All that a solver sees of the data, however the matrix was made."""

import sys
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.moments.scatter import Scatter, nonzero

# An eigenvalue of a correlation matrix below this share of the largest counts as zero.
RANK_TOLERANCE = 1e-12
# Far enough from zero that a smoothed matrix can be inverted.
_SMOOTHED_EIGENVALUE = 1e-4


@dataclass(frozen=True)
class Covariance:
    # The effective number of rows.
    n: float
    means: Array
    scatter: Scatter
    highest_rank: int = sys.maxsize
    # How much each variable's coarse scale widens the sampling error of its correlations.
    inflation: Array | None = None

    @property
    def size(self) -> int:
        return self.scatter.size

    @cached_property
    def deviations(self) -> Array:
        return np.sqrt(self.scatter.diagonal)

    @cached_property
    def standardized(self) -> Scatter:
        return self.scatter.scaled(1 / nonzero(self.deviations))

    @cached_property
    def correlation(self) -> Array:
        matrix = self.standardized.matrix.clip(-1, 1)
        np.fill_diagonal(matrix, 1)
        return matrix

    def scale(self, standardize: bool) -> Array:
        return nonzero(self.deviations) if standardize else np.ones(self.size)

    def with_correlation(self, correlation: Scatter) -> "Covariance":
        """The same means and variances, with other correlations."""
        return replace(self, scatter=correlation.scaled(self.deviations), highest_rank=sys.maxsize)


def inverse(correlation: Array) -> Array | None:
    values, vectors = np.linalg.eigh(correlation)
    return (vectors / values) @ vectors.T if values[0] > RANK_TOLERANCE * values[-1] else None


def power(matrix: Array, exponent: float) -> Array:
    """Of a symmetric matrix, on the span of its positive eigenvalues: -1 gives the pseudo-inverse."""
    values, vectors = np.linalg.eigh(matrix)
    kept = values > RANK_TOLERANCE * max(values[-1], 0)
    return (vectors[:, kept] * values[kept] ** exponent) @ vectors[:, kept].T


def dependent_variables(correlation: Array) -> Array:
    """The positions of the variables that take part in an exact linear relation."""
    values, vectors = np.linalg.eigh(correlation)
    null_space = vectors[:, values <= RANK_TOLERANCE * values[-1]]
    return np.flatnonzero((null_space**2).sum(axis=1) > 1e-8)


def smoothed(correlation: Array) -> tuple[Array, float] | None:
    """A positive definite neighbour and the lowest eigenvalue it replaces; None if none was negative."""
    values, vectors = np.linalg.eigh(correlation)
    if values[0] > -1e-9:
        return None
    matrix = (vectors * values.clip(_SMOOTHED_EIGENVALUE)) @ vectors.T
    scale = np.sqrt(np.diag(matrix))
    return (matrix + matrix.T) / 2 / np.outer(scale, scale), float(values[0])
