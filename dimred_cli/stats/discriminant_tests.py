"""Each of g classes' own spread in p variables, about means that are already known, and Box's test of them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import nan

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.linalg import RANK_TOLERANCE
from dimred_cli.stats.moments import Moments, is_constant
from dimred_cli.stats.rows import Rows
from dimred_cli.stats.scatter import Scatter, nonzero

# PART: Tests of whether g classes differ, along the discriminant axes and in each of the p variables.


@dataclass(frozen=True)
class WilksTests:
    wilks_lambda: Array  # axes
    chi2: Array  # axes
    df: Array  # axes
    p_value: Array  # axes


@dataclass(frozen=True)
class UnivariateTests:
    wilks_lambda: Array  # p
    f: Array  # p
    p_value: Array  # p


def wilks_tests(eigenvalues: Array, n: float, p: int, classes: int) -> WilksTests:
    """Return, for each axis, Bartlett's (1947) test that it and the later ones separate nothing.

    After m axes, Λ = Π 1/(1 + λ) over the rest, and −(n − 1 − (p + g)/2)·ln Λ is χ² on (p − m)(g − 1 − m) degrees of
    freedom. With too few rows for that factor to be positive, the test is NaN.
    """
    from scipy.special import chdtrc

    minus_log_lambda = np.log1p(eigenvalues)[::-1].cumsum()[::-1]
    corrected_n = n - 1 - (p + classes) / 2
    chi2 = corrected_n * minus_log_lambda if corrected_n > 0 else np.full(len(eigenvalues), np.nan)
    earlier = np.arange(len(eigenvalues))
    df = (p - earlier) * (classes - 1 - earlier)
    return WilksTests(np.exp(-minus_log_lambda), chi2, df, chdtrc(df, chi2))


def univariate_tests(moments: Moments) -> UnivariateTests:
    """Return each variable's one-way analysis of variance. F is infinite for one that is constant within classes."""
    from scipy.special import fdtrc

    within = moments.within.diagonal
    between = (moments.between_root**2).sum(axis=0)
    between_df = len(moments.labels) - 1
    within_df = moments.n - len(moments.labels)
    f = np.where(within > 0, between / between_df / (nonzero(within) / within_df), np.inf)
    return UnivariateTests(within / (within + between), f, fdtrc(between_df, within_df, f))


# PART: Each of g classes' own spread in p variables, about means that are already known, and Box's test of them.


@dataclass(frozen=True)
class BoxTest:
    m: float = nan
    chi2: float = nan
    df: float = nan
    p_value: float = nan


@dataclass(frozen=True)
class ClassSpreads:
    """Sums for the classes that have rows, by label. They merge with `+`."""

    squares: Mapping[str, Array]  # each p
    # Of the variables that Box's test is for, which may be none.
    scatters: Mapping[str, Scatter]

    @classmethod
    def of(cls, means: Mapping[str, Array], tested: Array, weight_scale: float, rows: Rows) -> "ClassSpreads":
        """Return the sums of complete, labelled rows. `tested` are positions, and `weight_scale` multiplies weights."""
        squares = {}
        scatters = {}
        for label, own in _by_class(rows):
            deviations = (own.values - means[label]) * np.sqrt(weight_scale * own.each_weight)[:, None]
            squares[label] = np.einsum("ij,ij->j", deviations, deviations)
            if len(tested):
                scatters[label] = Scatter.of_rows(deviations[:, tested])
        return cls(squares, scatters)

    def __add__(self, other: "ClassSpreads") -> "ClassSpreads":
        squares = dict(self.squares)
        for label, own in other.squares.items():
            squares[label] = squares[label] + own if label in squares else own
        scatters = dict(self.scatters)
        for label, scatter in other.scatters.items():
            scatters[label] = scatters[label] + scatter if label in scatters else scatter
        return ClassSpreads(squares, scatters)

    def deviations(self, moments: Moments) -> Array:
        """Return the g × p standard deviations, with the divisor n_c − 1. They are NaN where that is not positive."""
        freedom = np.where(moments.counts > 1, moments.counts - 1, np.nan)
        return np.sqrt(np.array([self.squares[label] for label in moments.labels]) / freedom[:, None])

    def box_test(self, moments: Moments) -> BoxTest:
        """Return Box's (1949) test that the classes share one covariance matrix, from the tested variables' moments.

        With ν_c = n_c − 1 and ν their sum, M = ν·ln|S| − Σ ν_c·ln|S_c|. Then (1 − c)·M is χ² on (g − 1)p(p + 1)/2
        degrees of freedom, for c = (Σ 1/ν_c − 1/ν)(2p² + 3p − 1)/(6(p + 1)(g − 1)). All is NaN if an S_c is singular.
        """
        from scipy.special import chdtrc

        if not self.scatters:
            return BoxTest()
        p = moments.size
        classes = len(moments.labels)
        freedoms = moments.counts - 1
        each = zip(moments.labels, freedoms, moments.means)
        own = np.array([_log_determinant(self.scatters[label], freedom, mean) for label, freedom, mean in each])
        pooled = _log_determinant(moments.within, freedoms.sum(), moments.mean)
        m = float(np.maximum(freedoms @ (pooled - own), 0))
        if np.isnan(m):
            return BoxTest()
        excess = (1 / freedoms).sum() - 1 / freedoms.sum()
        chi2 = float(m * (1 - excess * (2 * p**2 + 3 * p - 1) / (6 * (p + 1) * (classes - 1))))
        df = (classes - 1) * p * (p + 1) // 2
        return BoxTest(m, chi2, df, float(chdtrc(df, chi2)))


def has_rows_for_box(moments: Moments) -> bool:
    """Return whether every class is larger than p, without which its covariance matrix is singular."""
    return bool(moments.counts.min() > moments.size and moments.rows >= len(moments.labels) * (moments.size + 1))


def _by_class(rows: Rows) -> Iterator[tuple[str, Rows]]:
    assert rows.classes is not None
    return ((rows.labels[code], rows.at(positions)) for code, positions in rows.by(rows.classes))


def _log_determinant(scatter: Scatter, freedom: float, mean: Array) -> float:
    """Return ln|scatter/freedom|, or NaN if it is singular. Correlations keep small variables accurate."""
    variances = scatter.diagonal / freedom
    if is_constant(variances, mean).any():
        return nan
    values = np.linalg.eigvalsh(scatter.scaled(scatter.diagonal**-0.5).matrix)
    if values[0] <= RANK_TOLERANCE * values[-1]:
        return nan
    return float(np.log(values).sum() + np.log(variances).sum())
