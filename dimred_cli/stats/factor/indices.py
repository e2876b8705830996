"""How well a factor model fits, and whether the data suit one. Whatever is undefined is NaN."""

from dataclasses import dataclass
from math import isnan, log, nan, sqrt

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.factor.extraction import degrees_of_freedom
from dimred_cli.stats.moments.covariance import inverse


@dataclass(frozen=True)
class Fit:
    chi2: float
    df: int | None
    p_value: float
    rmsea: float
    rmsea_low: float
    rmsea_high: float
    tli: float
    cfi: float
    bic: float
    rmsr: float


def residuals(correlation: Array, loadings: Array) -> Array:
    matrix = correlation - loadings @ loadings.T
    np.fill_diagonal(matrix, 0)
    return matrix


def chi2_tail(chi2: float, df: float) -> float:
    from scipy.special import chdtrc

    return float(chdtrc(df, chi2)) if df > 0 else nan


def _chi2(correlation: Array, implied: Array, n: float, k: int) -> float:
    p = len(correlation)
    rows = n - 1 - (2 * p + 5) / 6 - 2 * k / 3
    if rows <= 0 or (precision := inverse(implied)) is None:
        return nan
    ratio = np.linalg.slogdet(implied)[1] - np.linalg.slogdet(correlation)[1]
    return float(rows * max(0, ratio + (precision * correlation).sum() - p))


def fit_indices(correlation: Array, loadings: Array, uniquenesses: Array, n: float, singular: bool) -> Fit:
    """With no loadings this is Bartlett's test of sphericity."""
    p, k = loadings.shape
    df, null_df = degrees_of_freedom(p, k), degrees_of_freedom(p, 0)
    rmsr = sqrt((residuals(correlation, loadings) ** 2).sum() / (2 * null_df)) if null_df else nan
    chi2 = nan if singular or df < 0 else _chi2(correlation, loadings @ loadings.T + np.diag(uniquenesses), n, k)
    if isnan(chi2):
        return Fit(nan, df if df >= 0 else None, nan, nan, nan, nan, nan, nan, nan, rmsr)
    null = _chi2(correlation, np.eye(p), n, 0) if k else chi2
    excess, null_excess = max(chi2 - df, 0), max(null - null_df, chi2 - df, 0)
    cfi = 1 - excess / null_excess if null_excess > 0 else nan
    if not df:
        return Fit(chi2, 0, nan, nan, nan, nan, nan, cfi, chi2, rmsr)
    rmsea, low, high = (
        sqrt(shift / (df * (n - 1)))
        for shift in (excess, _noncentrality(chi2, df, 0.95), _noncentrality(chi2, df, 0.05))
    )
    tli = (null / null_df - chi2 / df) / (null / null_df - 1) if null != null_df else nan
    return Fit(chi2, df, chi2_tail(chi2, df), rmsea, low, high, tli, cfi, chi2 - df * log(n), rmsr)


def _noncentrality(chi2: float, df: int, below: float) -> float:
    """The noncentrality at which this share of the distribution lies below chi2."""
    from scipy.special import chndtr, ndtr

    def share(shift: float) -> float:
        # So far out the distribution is normal, and its series is slow.
        return ndtr((chi2 - df - shift) / sqrt(2 * df + 4 * shift)) if chi2 > 1e6 else chndtr(chi2, df, shift)

    low, high = 0.0, chi2 + 10 * sqrt(chi2) + 20
    if share(0) <= below:
        return 0.0
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (middle, high) if share(middle) > below else (low, middle)
    return low


def sampling_adequacy(correlation: Array, precision: Array | None) -> tuple[float, Array]:
    """Kaiser, Meyer and Olkin's measure, overall and for each variable."""
    if precision is None:
        return nan, np.full(len(correlation), nan)
    scale, off_diagonal = np.sqrt(np.diag(precision)), 1 - np.eye(len(correlation))
    shared = (correlation**2 * off_diagonal).sum(axis=1)
    total = shared + ((precision / np.outer(scale, scale)) ** 2 * off_diagonal).sum(axis=1)
    each = np.divide(shared, total, out=np.full(len(total), nan), where=total > 1e-24)
    return float(shared.sum() / total.sum()) if total.sum() > 1e-24 else nan, each
