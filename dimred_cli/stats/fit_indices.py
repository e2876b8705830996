"""How well a factor model fits, and whether the data suit one. Whatever is undefined is NaN."""

from dataclasses import dataclass
from math import isnan, log, nan, sqrt

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.extraction import degrees_of_freedom
from dimred_cli.stats.linalg import inverse
from dimred_cli.stats.normal import normal_cdf


@dataclass(frozen=True)
class FitIndices:
    chi2: float = nan
    # It is None for a model with more parameters than there are correlations.
    df: int | None = None
    p_value: float = nan
    rmsea: float = nan
    # These bound a 90% interval.
    rmsea_low: float = nan
    rmsea_high: float = nan
    tli: float = nan
    cfi: float = nan
    bic: float = nan
    rmsr: float = nan


def residuals(correlation: Array, loadings: Array) -> Array:
    """Return R − ΛΛ′ for unrotated loadings, with zeros on the diagonal."""
    matrix = correlation - loadings @ loadings.T
    np.fill_diagonal(matrix, 0)
    return matrix


def chi2_tail(chi2: float, df: float) -> float:
    """Return the share of the χ² distribution above this value."""
    from scipy.special import chdtrc

    return float(chdtrc(df, chi2)) if df > 0 else nan


def fit_indices(correlation: Array, loadings: Array, uniquenesses: Array, n: float, untestable: bool) -> FitIndices:
    """Return the fit of p × k unrotated loadings. With k = 0, χ² is Bartlett's test of sphericity.

    RMSEA is √((χ² − df)/(df·(n − 1))) (Steiger and Lind 1980). TLI (Tucker and Lewis 1973) and CFI (Bentler 1990) are
    the shares of the misfit of no factors that the model removes, measured by χ²/df − 1 and by χ² − df.
    """
    p, k = loadings.shape
    df = degrees_of_freedom(p, k)
    null_df = degrees_of_freedom(p, 0)
    rmsr = sqrt((residuals(correlation, loadings) ** 2).sum() / (2 * null_df)) if null_df > 0 else nan
    if df < 0:
        return FitIndices(rmsr=rmsr)
    chi2 = nan if untestable else _chi2(correlation, loadings @ loadings.T + np.diag(uniquenesses), n, k)
    if isnan(chi2):
        return FitIndices(df=df, rmsr=rmsr)

    null_chi2 = _chi2(correlation, np.eye(p), n, 0) if k > 0 else chi2
    excess = max(chi2 - df, 0)
    null_excess = max(null_chi2 - null_df, chi2 - df, 0)
    cfi = 1 - excess / null_excess if null_excess > 0 else nan
    if df == 0:
        return FitIndices(chi2=chi2, df=0, cfi=cfi, bic=chi2, rmsr=rmsr)

    def as_rmsea(noncentrality: float) -> float:
        return sqrt(noncentrality / (df * (n - 1)))

    null_ratio = null_chi2 / null_df
    return FitIndices(
        chi2=chi2,
        df=df,
        p_value=chi2_tail(chi2, df),
        rmsea=as_rmsea(excess),
        rmsea_low=as_rmsea(_noncentrality(chi2, df, below=0.95)),
        rmsea_high=as_rmsea(_noncentrality(chi2, df, below=0.05)),
        tli=(null_ratio - chi2 / df) / (null_ratio - 1) if null_chi2 != null_df else nan,
        cfi=cfi,
        bic=chi2 - df * log(n),
        rmsr=rmsr,
    )


def _chi2(correlation: Array, implied: Array, n: float, k: int) -> float:
    """Return the likelihood discrepancy times Bartlett's (1950) corrected number of rows."""
    p = len(correlation)
    corrected_n = n - 1 - (2 * p + 5) / 6 - 2 * k / 3
    if corrected_n <= 0:
        return nan
    precision = inverse(implied)
    if precision is None:
        return nan
    log_ratio = np.linalg.slogdet(implied).logabsdet - np.linalg.slogdet(correlation).logabsdet
    discrepancy = log_ratio + (precision * correlation).sum() - p
    return float(corrected_n * max(0, discrepancy))


def _noncentrality(chi2: float, df: int, below: float) -> float:
    """Return the noncentrality at which this share of the distribution lies below chi2, by bisection."""
    from scipy.special import chndtr

    def share(shift: float) -> float:
        if chi2 > 1e6:
            # So far out the distribution is normal, and its series is slow.
            return float(normal_cdf((chi2 - df - shift) / sqrt(2 * df + 4 * shift)))
        return chndtr(chi2, df, shift)

    if share(0) <= below:
        return 0.0
    low = 0.0
    high = chi2 + 10 * sqrt(chi2) + 20
    for _ in range(50):
        middle = (low + high) / 2
        if share(middle) > below:
            low = middle
        else:
            high = middle
    return low


def sampling_adequacy(correlation: Array, precision: Array | None) -> tuple[float, Array]:
    """Return the Kaiser–Meyer–Olkin measure, overall and for each variable (Kaiser and Rice 1974).

    It is Σ r²/(Σ r² + Σ q²) off the diagonal, for the partial correlations q. `precision` is R⁻¹, if there is one.
    """
    p = len(correlation)
    if precision is None:
        return nan, np.full(p, nan)
    scale = np.sqrt(np.diag(precision))
    partials = precision / np.outer(scale, scale)
    off_diagonal = 1 - np.eye(p)
    shared = (correlation**2 * off_diagonal).sum(axis=1)
    total = shared + (partials**2 * off_diagonal).sum(axis=1)
    overall = float(shared.sum() / total.sum()) if total.sum() > 1e-24 else nan
    each = np.divide(shared, total, out=np.full(p, nan), where=total > 1e-24)
    return overall, each
