"""Tests of whether g classes differ, along the discriminant axes and in each of the p variables."""

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen
from dimred_cli.stats.moments.pooled import Moments
from dimred_cli.stats.moments.scatter import nonzero


@frozen
class WilksTests:
    wilks_lambda: Array  # axes
    chi2: Array  # axes
    df: Array  # axes
    p_value: Array  # axes


@frozen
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
