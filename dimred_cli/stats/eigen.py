"""Eigenvalues and principal axes, accurate also where the variables' units differ greatly."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.errors import LostInRounding, ScalesTooDifferent
from dimred_cli.stats.linalg import RANK_TOLERANCE, largest_entry_signs, settled_basis, tied_runs
from dimred_cli.stats.scatter import Covariance, Scatter

# Up to this ratio of eigenvalues, eigh gives the smallest a relative accuracy near 1e-10.
_WELL_CONDITIONED = 1e6

# Given k, it returns the first k unit eigenvectors, p × k. They wait to be asked for, since p may be huge.
LeadingVectors = Callable[[int], Array]


@dataclass(frozen=True)
class Spectrum:
    values: Array  # as many as the rank, descending
    trace: float
    size: int
    leading_vectors: LeadingVectors
    # If it is not, `values` are only the leading ones, and `rank` merely counts them.
    is_whole: bool = True

    @property
    def rank(self) -> int:
        return len(self.values)

    @property
    def proportions(self) -> Array:
        return (self.values / self.trace).clip(max=1)

    @property
    def cumulative(self) -> Array:
        return self.proportions.cumsum().clip(max=1)

    def beyond(self, k: int) -> float:
        """Return the sum of the eigenvalues after the first k."""
        if self.is_whole:
            return float(self.values[k:].sum())
        return max(self.trace - float(self.values[:k].sum()), 0.0)

    def axes(self, k: int, by_name: Array) -> Array:
        """Return the first k unit vectors, p × k, with signs and ties settled by the order `by_name`."""
        runs = [run for run in tied_runs(self.values) if run.start < k]
        vectors = self.leading_vectors(runs[-1].stop)[by_name]
        for run in runs:
            if run.stop - run.start > 1:
                vectors[:, run] = settled_basis(vectors[:, run])
        vectors = vectors[:, :k] * largest_entry_signs(vectors[:, :k])
        # Adding zero turns -0.0 into 0.0.
        return vectors[np.argsort(by_name)] + 0.0


def decompose(covariance: Covariance, standardize: bool) -> Spectrum:
    """Return the solutions of Sw = λw, for the p × p covariances or correlations S (Hotelling 1933)."""
    scatter = covariance.standardized if standardize else covariance.scatter
    trace = float(scatter.diagonal.sum())
    values, vectors = _eigen(scatter)
    rank = min(len(values), covariance.highest_rank)
    if standardize:
        rank = _rank(values[:rank])
    elif _is_ill_conditioned(values[:rank]):
        # Rank is judged on correlations: a variable in small units is not a dependent one.
        unit_values, unit_vectors = _eigen(covariance.standardized)
        rank = _rank(unit_values[:rank])
        if _is_ill_conditioned(values[:rank]) and _units_cost_digits(values[:rank], unit_values[:rank]):
            root = unit_vectors(rank) * np.sqrt(unit_values[:rank]) * covariance.deviations[:, None]
            values, all_vectors = _jacobi(root)
            vectors = partial(_verified_columns, scatter, values, all_vectors)
    return Spectrum(values[:rank], trace, scatter.size, vectors)


def _rank(values: Array) -> int:
    return int((values > RANK_TOLERANCE * values.max(initial=0)).sum())


def _is_ill_conditioned(values: Array) -> bool:
    return len(values) > 0 and values[-1] * _WELL_CONDITIONED <= values[0]


def _units_cost_digits(values: Array, unit_values: Array) -> bool:
    """Jacobi's method is slow, and only as accurate as the correlations allow, so it must gain at least a digit."""
    return bool(10 * values[-1] / values[0] < unit_values[-1] / unit_values[0])


def _eigen(scatter: Scatter) -> tuple[Array, LeadingVectors]:
    """Return descending eigenvalues and their vectors. For wide rows r, the small rr′ has the values of r′r."""
    if scatter.is_wide:
        values, vectors = np.linalg.eigh(scatter.gram)
        return values[::-1], partial(_columns_from_gram, scatter, vectors[:, ::-1])
    values, vectors = np.linalg.eigh(scatter.matrix)
    return values[::-1], partial(first_columns, vectors[:, ::-1])


def _jacobi(root: Array) -> tuple[Array, Array]:
    """Return the eigenpairs of root·root′, by the SVD of Drmač and Veselić (2008), which ignores row scales."""
    from scipy.linalg.lapack import dgejsv

    singular, left, _, work, _, failed = dgejsv(root, joba=2, jobu=0, jobv=3, jobr=0, jobp=0)
    if failed:
        raise ScalesTooDifferent("The variables' scales differ too much to decompose their covariances.")
    # LAPACK scales the singular values to avoid overflow, and leaves the factor in `work`.
    return (singular * work[0] / work[1]) ** 2, left


def first_columns(vectors: Array, k: int) -> Array:
    return vectors[:, :k]


def _columns_from_gram(scatter: Scatter, gram_vectors: Array, k: int) -> Array:
    axes = scatter.row_sums(np.ascontiguousarray(gram_vectors[:, :k]))
    return axes / np.linalg.norm(axes, axis=0)


def _verified_columns(scatter: Scatter, values: Array, vectors: Array, k: int) -> Array:
    """Return the first k vectors, if their scores have the variances that the eigenvalues promise.

    An axis is exact only to rounding, which a far larger variable can turn into most of its scores' variance.
    """
    axes = vectors[:, :k]
    score_variances = (axes * scatter.times(axes)).sum(axis=0)
    # Components at the edge of the rank are inexact in any units, but too small to matter.
    least_variance = scatter.diagonal[scatter.diagonal > 0].min()
    lost = np.abs(score_variances - values[:k]) > 1e-3 * values[:k].clip(least_variance)
    if lost.any():
        raise LostInRounding(
            f"The variables' scales differ so much that component {lost.argmax() + 1} is lost in rounding."
        )
    return axes
