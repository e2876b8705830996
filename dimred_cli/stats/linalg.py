"""Functions of symmetric matrices, and the conventions for signs and ties.

The matrix functions agree on when an eigenvalue is zero. The conventions make results independent of the order of rows
and columns, by treating values that differ only by rounding as equal and breaking ties by the variables' names.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from dimred_cli.core.arrays import Array

# An eigenvalue of a correlation matrix below this share of the largest counts as zero.
RANK_TOLERANCE = 1e-12
# This is far enough from zero that a smoothed matrix can be inverted.
_SMOOTHED_EIGENVALUE = 1e-4

# Values whose relative difference is below this are equal but for rounding.
ROUNDING = 1e-9
# Iterated solutions agree to about this, so closer loadings are ties.
LOADING_ROUNDING = 1e-6


def descending_eigen(matrix: Array) -> tuple[Array, Array]:
    """Return the eigenvalues from largest to smallest, and their unit vectors as columns."""
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1], np.ascontiguousarray(vectors[:, ::-1])


def inverse(correlation: Array) -> Array | None:
    """Return the inverse of a correlation matrix, or None if the matrix is singular or not positive definite."""
    values, vectors = np.linalg.eigh(correlation)
    if values[0] > RANK_TOLERANCE * values[-1]:
        return (vectors / values) @ vectors.T
    return None


def power(matrix: Array, exponent: float) -> Array:
    """Return a power of a symmetric matrix, taken on its positive eigenvalues only, so −1 gives the pseudo-inverse."""
    values, vectors = np.linalg.eigh(matrix)
    kept = values > RANK_TOLERANCE * max(values[-1], 0)
    return (vectors[:, kept] * values[kept] ** exponent) @ vectors[:, kept].T


def dependent_variables(correlation: Array) -> Array:
    """Return the positions of the variables that take part in an exact linear relation."""
    values, vectors = np.linalg.eigh(correlation)
    return involved(vectors[:, values <= RANK_TOLERANCE * values[-1]])


def involved(directions: Array) -> Array:
    """Return the positions of the variables that have some part in these directions, which are columns of length 1."""
    return np.flatnonzero((directions**2).sum(axis=1) > 1e-8)


def smooth_correlation(correlation: Array) -> tuple[Array, float] | None:
    """Return a nearby positive definite correlation matrix, and the lowest eigenvalue of the given matrix.

    Return None if no eigenvalue is negative, since the matrix then needs no smoothing.
    """
    values, vectors = np.linalg.eigh(correlation)
    if values[0] > -1e-9:
        return None
    matrix = (vectors * values.clip(_SMOOTHED_EIGENVALUE)) @ vectors.T
    scale = np.sqrt(np.diag(matrix))
    return (matrix + matrix.T) / 2 / np.outer(scale, scale), float(values[0])


def name_order(names: Sequence[str]) -> Array:
    """Return the positions that sort the names."""
    return np.array(sorted(range(len(names)), key=lambda at: names[at]), dtype=int)


def positions_of_largest(sizes: Array, names: Sequence[str], count: int) -> Array:
    """Return the positions of the `count` largest sizes, in order of position. Ties are broken by name."""
    order = np.argsort(-sizes, kind="stable")
    if count < len(sizes):
        run = next(run for run in tied_runs(sizes[order]) if run.stop >= count)
        order[run] = sorted(order[run], key=lambda at: names[at])
    return np.sort(order[:count])


def first_largest(sizes: Array, rounding: float = ROUNDING) -> Array:
    """Return, for each column, the position of the first row whose value is the largest to within rounding."""
    return (sizes >= sizes.max(axis=0) * (1 - rounding)).argmax(axis=0)


def largest_entry_signs(columns: Array, rounding: float = ROUNDING) -> Array:
    """Return the sign of each column's largest entry. The first row wins a tie, so sort the rows by name."""
    leading_rows = first_largest(np.abs(columns), rounding)
    leaders = columns[leading_rows, np.arange(columns.shape[1])]
    return np.where(leaders < 0, -1.0, 1.0)


def tied_runs(descending: Array, rounding: float = ROUNDING) -> list[slice]:
    """Return slices that divide descending values into runs of tied ones. An untied value is a run of its own."""
    is_lower = -np.diff(descending) > rounding * np.abs(descending[:-1])
    breaks = (np.flatnonzero(is_lower) + 1).tolist()
    return [slice(start, stop) for start, stop in pairwise([0, *breaks, len(descending)])]


def canonical_basis(vectors: Array) -> Array:
    """Return an orthonormal basis of the span of p × m orthonormal vectors that depends only on that span.

    The eigenvectors of a repeated eigenvalue are arbitrary within their span. As in pivoted QR, each new vector has the
    largest entry that is still possible on any one variable.
    """
    remaining = vectors.copy()
    directions = []
    for _ in range(vectors.shape[1]):
        longest_row = remaining[first_largest((remaining**2).sum(axis=1))]
        direction = longest_row / np.linalg.norm(longest_row)
        remaining -= np.outer(remaining @ direction, direction)
        directions.append(direction)
    return vectors @ np.array(directions).T
