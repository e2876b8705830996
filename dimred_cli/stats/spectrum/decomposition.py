"""Eigenvalues and principal axes, accurate also where the variables' units differ greatly."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError, Unavailable
from dimred_cli.stats.moments.covariance import RANK_TOLERANCE, Covariance
from dimred_cli.stats.moments.scatter import Scatter
from dimred_cli.stats.signs import largest_entry_signs, settled_basis, tied_runs

# Up to this ratio of eigenvalues, eigh gives the smallest a relative accuracy near 1e-10.
_WELL_CONDITIONED = 1e6


@dataclass(frozen=True)
class Spectrum:
    # Descending, and only as many as the rank.
    values: Array
    trace: float
    size: int
    leading_vectors: Callable[[int], Array]

    @property
    def rank(self) -> int:
        return len(self.values)

    @property
    def proportions(self) -> Array:
        return (self.values / self.trace).clip(max=1)

    @property
    def cumulative(self) -> Array:
        return self.proportions.cumsum().clip(max=1)

    def axes(self, k: int, by_name: Array) -> Array:
        """The first k unit vectors, with signs and ties settled by the order `by_name`."""
        runs = [run for run in tied_runs(self.values) if run.start < k]
        vectors = self.leading_vectors(runs[-1].stop)[by_name]
        for run in runs:
            if run.stop - run.start > 1:
                vectors[:, run] = settled_basis(vectors[:, run])
        vectors = vectors[:, :k] * largest_entry_signs(vectors[:, :k])
        return vectors[np.argsort(by_name)] + 0.0


def decompose(covariance: Covariance, standardize: bool) -> Spectrum:
    scatter = covariance.standardized if standardize else covariance.scatter
    trace = float(scatter.diagonal.sum())
    values, vectors = _eigen(scatter)
    rank = min(len(values), covariance.highest_rank)
    if standardize or not rank:
        rank = _rank(values[:rank])
    elif values[rank - 1] * _WELL_CONDITIONED <= values[0]:
        # Rank is judged on correlations: a variable in small units is not a dependent one.
        unit_values, unit_vectors = _eigen(covariance.standardized)
        rank = _rank(unit_values[:rank])
        if rank and values[rank - 1] * _WELL_CONDITIONED <= values[0]:
            root = unit_vectors(rank) * np.sqrt(unit_values[:rank]) * covariance.deviations[:, None]
            values, vectors = _jacobi(root)
            vectors = partial(_verified, scatter, values, vectors)
    return Spectrum(values[:rank], trace, scatter.size, vectors)


def _rank(values: Array) -> int:
    return int((values > RANK_TOLERANCE * values.max(initial=0)).sum())


def _eigen(scatter: Scatter) -> tuple[Array, Callable[[int], Array]]:
    root = scatter.root if scatter.is_wide else None
    values, vectors = np.linalg.eigh(scatter.matrix if root is None else root @ root.T)
    values, vectors = values[::-1], vectors[:, ::-1]
    if root is None:
        return values, lambda k: vectors[:, :k]

    def from_gram(k: int) -> Array:
        axes = root.T @ np.ascontiguousarray(vectors[:, :k])
        return axes / np.linalg.norm(axes, axis=0)

    return values, from_gram


def _jacobi(root: Array) -> tuple[Array, Callable[[int], Array]]:
    """The eigenpairs of root·root', by the SVD of Drmač and Veselić (2008), whose accuracy ignores row scales."""
    from scipy.linalg.lapack import dgejsv

    singular, left, _, work, _, failed = dgejsv(root, joba=2, jobu=0, jobv=3, jobr=0, jobp=0)
    if failed:
        raise DataError("The variables' scales differ too much to decompose their covariances. Use --standardize.")
    return (singular * work[0] / work[1]) ** 2, lambda k: left[:, :k]


def _verified(scatter: Scatter, values: Array, vectors: Callable[[int], Array], k: int) -> Array:
    """An axis is exact only to rounding, which a far larger variable can turn into most of its scores' variance."""
    axes, least_variance = vectors(k), scatter.diagonal[scatter.diagonal > 0].min()
    # Components at the edge of the rank are inexact in any units, but too small to matter.
    lost = np.abs((axes * scatter.times(axes)).sum(axis=0) - values[:k]) > 1e-3 * values[:k].clip(least_variance)
    if lost.any():
        raise Unavailable(
            f"The variables' scales differ so much that component {lost.argmax() + 1} is lost in rounding. "
            "Use --standardize, or fewer components."
        )
    return axes
