"""The eigenvalues and principal axes of a covariance matrix, accurate even if the variables' units differ greatly."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.stats.linalg import RANK_TOLERANCE, canonical_basis, largest_entry_signs, tied_runs
from dimred_cli.stats.scatter import Covariance, Scatter

# Up to this ratio of eigenvalues, eigh gives the smallest a relative accuracy near 1e-10.
_WELL_CONDITIONED = 1e6

# A function from k to the first k unit eigenvectors, p × k. They are computed on demand, since p may be huge.
LeadingVectors = Callable[[int], Array]


class ScalesTooDifferent(Unavailable):
    """The error for a covariance matrix whose Jacobi SVD did not converge."""


class LostInRounding(Unavailable):
    """The error for a component whose scores would be mostly the rounding error of far larger variables."""


@dataclass(frozen=True)
class Spectrum:
    """The positive eigenvalues of a covariance or correlation matrix, and access to its eigenvectors."""

    values: Array  # as many as the rank, descending
    trace: float
    # The number of dimensions that the variables can span, which is p unless some are indicators.
    size: int
    leading_vectors: LeadingVectors
    # If this is false, `values` are only the leading eigenvalues, and `rank` merely counts them.
    is_whole: bool = True

    @property
    def rank(self) -> int:
        """The number of eigenvalues in `values`, which is the matrix's rank only if `is_whole`."""
        return len(self.values)

    @property
    def proportions(self) -> Array:
        """Each eigenvalue's proportion of the total variance."""
        return (self.values / self.trace).clip(max=1)

    @property
    def cumulative(self) -> Array:
        """The proportion of the total variance in the first 1, 2, 3... components."""
        return self.proportions.cumsum().clip(max=1)

    def variance_after(self, k: int) -> float:
        """Return the sum of the eigenvalues after the first k."""
        if self.is_whole:
            return float(self.values[k:].sum())
        return max(self.trace - float(self.values[:k].sum()), 0.0)

    def axes(self, k: int, by_name: Array) -> Array:
        """Return the first k unit eigenvectors, p × k, each with its largest entry positive.

        `by_name` holds the positions that sort the variables' names, and that order breaks every tie.
        """
        runs = [run for run in tied_runs(self.values) if run.start < k]
        vectors = self.leading_vectors(runs[-1].stop)[by_name]
        for run in runs:
            if run.stop - run.start > 1:
                vectors[:, run] = canonical_basis(vectors[:, run])
        vectors = vectors[:, :k] * largest_entry_signs(vectors[:, :k])
        # Adding zero turns -0.0 into 0.0.
        return vectors[np.argsort(by_name)] + 0.0


def decompose(covariance: Covariance, standardize: bool) -> Spectrum:
    """Return the positive eigenvalues and the axes of the covariances, or of the correlations if `standardize`.

    This is Hotelling's (1933) Sw = λw. Raise `ScalesTooDifferent` if the variables' scales prevent a solution.
    """
    scatter = covariance.standardized if standardize else covariance.scatter
    trace = float(scatter.diagonal.sum())
    values, vectors = _eigenpairs(scatter)
    rank = min(len(values), covariance.highest_rank, covariance.dimensions)
    if standardize:
        rank = _rank(values[:rank])
    elif _is_ill_conditioned(values[:rank]):
        # Rank is judged on correlations: a variable in small units is not a dependent one.
        correlation_values, correlation_vectors = _eigenpairs(covariance.standardized)
        rank = _rank(correlation_values[:rank])
        if _is_ill_conditioned(values[:rank]) and _jacobi_gains_accuracy(values[:rank], correlation_values[:rank]):
            root = correlation_vectors(rank) * np.sqrt(correlation_values[:rank]) * covariance.scale(True)[:, None]
            values, all_vectors = _eigenpairs_by_jacobi_svd(root)
            vectors = partial(_verified_columns, scatter, values, all_vectors)
    return Spectrum(values[:rank], trace, covariance.dimensions, vectors)


def first_columns(vectors: Array, k: int) -> Array:
    """Return the first k columns. Unlike a lambda, a `partial` of this function can be pickled."""
    return vectors[:, :k]


def _eigenpairs(scatter: Scatter) -> tuple[Array, LeadingVectors]:
    """Return descending eigenvalues, and a function from k to the first k vectors. Wide rows r use the small rr′."""
    if scatter.is_wide:
        values, vectors = np.linalg.eigh(scatter.gram)
        return values[::-1], partial(_columns_from_gram, scatter, vectors[:, ::-1])
    values, vectors = np.linalg.eigh(scatter.matrix)
    return values[::-1], partial(first_columns, vectors[:, ::-1])


def _rank(values: Array) -> int:
    """Return how many of the eigenvalues are not zero to rounding."""
    return int((values > RANK_TOLERANCE * values.max(initial=0)).sum())


def _is_ill_conditioned(values: Array) -> bool:
    """Return whether descending eigenvalues span so wide a range that the smallest would lose digits."""
    return len(values) > 0 and values[-1] * _WELL_CONDITIONED <= values[0]


def _jacobi_gains_accuracy(values: Array, correlation_values: Array) -> bool:
    """Return whether Jacobi's method would gain at least a digit in the smallest eigenvalue of the covariances.

    The method is slow, and only as accurate as the condition number of the correlations allows.
    """
    return bool(10 * values[-1] / values[0] < correlation_values[-1] / correlation_values[0])


def _eigenpairs_by_jacobi_svd(root: Array) -> tuple[Array, Array]:
    """Return the eigenpairs of root·root′ by Jacobi's SVD (Drmač and Veselić 2008), or raise `ScalesTooDifferent`."""
    from scipy.linalg.lapack import dgejsv

    singular, left, _, work, _, failed = dgejsv(root, joba=2, jobu=0, jobv=3, jobr=0, jobp=0)
    if failed:
        raise ScalesTooDifferent("The variables' scales differ too much to decompose their covariances.")
    # LAPACK scales the singular values to avoid overflow, and leaves the factor in `work`.
    return (singular * work[0] / work[1]) ** 2, left


def _columns_from_gram(scatter: Scatter, gram_vectors: Array, k: int) -> Array:
    """Return the first k unit eigenvectors of a wide scatter r′r, given the eigenvectors of rr′."""
    axes = scatter.row_sums(np.ascontiguousarray(gram_vectors[:, :k]))
    return axes / np.linalg.norm(axes, axis=0)


def _verified_columns(scatter: Scatter, values: Array, vectors: Array, k: int) -> Array:
    """Return the first k vectors, or raise `LostInRounding` if their scores' variances are not the eigenvalues.

    An axis is exact only to rounding, and a far larger variable can magnify that error into most of the scores'
    variance.
    """
    axes = vectors[:, :k]
    score_variances = (axes * scatter.times(axes)).sum(axis=0)
    # Components at the edge of the rank are inexact in any units, but too small to matter.
    min_variance = scatter.diagonal[scatter.diagonal > 0].min()
    lost = np.abs(score_variances - values[:k]) > 1e-3 * values[:k].clip(min_variance)
    if lost.any():
        raise LostInRounding(
            f"The variables' scales differ so much that component {lost.argmax() + 1} is lost in rounding."
        )
    return axes
