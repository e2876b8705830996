"""Diagnostics of a factor analysis: sampling adequacy, the fit of the model, and the reliability of its scales.

R holds the variables' correlations, Λ the loadings and Φ the factors' correlations. An undefined statistic is NaN.
"""

from dataclasses import dataclass
from math import isnan, log, nan, sqrt
from typing import NamedTuple

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.extraction import METHODS, Extraction, degrees_of_freedom, max_factors, maximum_likelihood
from dimred_cli.stats.factor_solution import Solution
from dimred_cli.stats.linalg import inverse

# Omega is a share of the sum's variance, so it means little if the model is further off that variance than this.
_MAX_OMEGA_MISFIT = 0.1


@dataclass(frozen=True)
class FitIndices:
    """The χ² test of a factor model, and the usual indices of its fit."""

    chi2: float = nan
    # The degrees of freedom are None for a model with more parameters than there are correlations.
    df: int | None = None
    p_value: float = nan
    rmsea: float = nan
    # The limits of RMSEA's 90% confidence interval.
    rmsea_low: float = nan
    rmsea_high: float = nan
    tli: float = nan
    cfi: float = nan
    bic: float = nan
    rmsr: float = nan


class Adequacy(NamedTuple):
    """The Kaiser–Meyer–Olkin measure of sampling adequacy."""

    kmo: float  # of all the variables
    msa: Array  # p: of each variable


class Reliability(NamedTuple):
    """The internal consistency of a scale of m items: Cronbach's alpha, McDonald's omega and item statistics."""

    alpha: float
    standardized_alpha: float
    omega: float
    item_total: Array  # m: each item's correlation with the sum of the others
    alpha_if_dropped: Array  # m


class Hierarchy(NamedTuple):
    """A general factor behind k correlated ones, with omega hierarchical and the explained common variance."""

    # One factor fitted to the factors' correlations Φ. Its loadings are γ.
    second_order: Extraction
    loadings: Array  # p × (1 + k): Λγ, then each Λⱼ·√(1 − γⱼ²)
    omega_h: float
    omega_total: float
    ecv: float


def anti_image_correlations(precision: Array) -> Array:
    """Return the anti-image correlations, which are the negatives of the partial correlations, with a unit diagonal."""
    scale = np.sqrt(np.diag(precision))
    return precision / np.outer(scale, scale)


def sampling_adequacy(correlation: Array, precision: Array | None) -> Adequacy:
    """Return the Kaiser–Meyer–Olkin measure, overall and for each variable (Kaiser and Rice 1974).

    It is Σ r²/(Σ r² + Σ q²) off the diagonal, for the partial correlations q. `precision` is R⁻¹, if there is one.
    """
    p = len(correlation)
    if precision is None:
        return Adequacy(nan, np.full(p, nan))
    off_diagonal = 1 - np.eye(p)
    shared = (correlation**2 * off_diagonal).sum(axis=1)
    total = shared + (anti_image_correlations(precision) ** 2 * off_diagonal).sum(axis=1)
    overall = float(shared.sum() / total.sum()) if total.sum() > 1e-24 else nan
    each = np.divide(shared, total, out=np.full(p, nan), where=total > 1e-24)
    return Adequacy(overall, each)


def fit_indices(correlation: Array, loadings: Array, uniquenesses: Array, n: float, untestable: bool) -> FitIndices:
    """Return the fit of p × k unrotated loadings. With k = 0, χ² is Bartlett's test of sphericity.

    RMSEA is √((χ² − df)/(df·(n − 1))) (Steiger and Lind 1980). TLI (Tucker and Lewis 1973) and CFI (Bentler 1990) are
    the shares of the independence model's misfit that the factors remove, measured by χ²/df − 1 and by χ² − df. If the
    matrix is `untestable`, so that the χ² test does not hold for it, only df and RMSR are given.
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


def residuals(correlation: Array, loadings: Array) -> Array:
    """Return R − ΛΛ′ for unrotated loadings, with zeros on the diagonal."""
    matrix = correlation - loadings @ loadings.T
    np.fill_diagonal(matrix, 0)
    return matrix


def chi2_tail(chi2: float, df: float) -> float:
    """Return the p-value of a χ² statistic, or NaN if it has no degrees of freedom."""
    from scipy.special import chdtrc

    return float(chdtrc(df, chi2)) if df > 0 else nan


def _chi2(correlation: Array, implied: Array, n: float, k: int) -> float:
    """Return the likelihood discrepancy times Bartlett's (1950) corrected n, or NaN if that is not positive.

    The result is also NaN if `implied`, the model's correlation matrix, is singular.
    """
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
    """Return the noncentrality at which the share `below` of a noncentral χ² lies below `chi2`, by bisection."""
    from scipy.special import chndtr, ndtr

    def share(shift: float) -> float:
        if chi2 > 1e6:
            # So far out the distribution is normal, and its series is slow.
            return float(ndtr((chi2 - df - shift) / sqrt(2 * df + 4 * shift)))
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


def scale_reliability(covariance: Array, signs: Array, factors: int = 1) -> Reliability:
    """Return the reliability of the items' sum, from their m × m covariances. Reverse-scored items have sign −1.

    Omega is fitted with this number of factors. A single item has no reliability, so all is then NaN.
    """
    items = len(signs)
    if items < 2:
        return Reliability(nan, nan, nan, np.full(items, nan), np.full(items, nan))
    keyed = covariance * np.outer(signs, signs)
    variances = np.diag(keyed)
    deviations = np.sqrt(variances)
    correlation = keyed / np.outer(deviations, deviations)
    total_variance = keyed.sum()
    with_rest = keyed.sum(axis=1) - variances
    rest_variances = total_variance - 2 * with_rest - variances
    return Reliability(
        alpha=float(_alpha(items, variances.sum(), total_variance)),
        standardized_alpha=float(_alpha(items, np.array(items), correlation.sum())),
        omega=_omega(correlation, deviations, factors),
        item_total=with_rest / deviations / np.sqrt(np.where(rest_variances > 0, rest_variances, nan)),
        alpha_if_dropped=_alpha(items - 1, variances.sum() - variances, rest_variances),
    )


def _alpha(items: int, item_variance: Array, total_variance: Array) -> Array:
    """Return Cronbach's (1951) m/(m − 1)·(1 − Σ item variances/variance of the sum), or NaN if the sum is constant."""
    if items < 2:
        return np.full(np.shape(total_variance), nan)
    divisor = np.where(total_variance > 1e-12 * item_variance, total_variance, nan)
    return items / (items - 1) * (1 - item_variance / divisor)


def _omega(correlation: Array, deviations: Array, factors: int) -> float:
    """Return McDonald's (1999) total omega, 1′ΛΛ′1/(1′ΛΛ′1 + Σψ), or NaN if these factors do not fit the items.

    Omega is also NaN for under three items or singular correlations. `factors` is capped at `max_factors`. Maximum
    likelihood ignores units, so the fit to the covariances is that to the correlations, rescaled.
    """
    items = len(correlation)
    if items < 3 or inverse(correlation) is None:
        return nan
    fit = maximum_likelihood(correlation, min(factors, max_factors(items)))
    if not fit.converged:
        return nan
    common = ((deviations @ fit.loadings) ** 2).sum()
    implied = common + deviations**2 @ fit.uniquenesses
    observed = deviations @ correlation @ deviations
    return float(common / implied) if abs(implied - observed) <= _MAX_OMEGA_MISFIT * observed else nan


def schmid_leiman(correlation: Array, solution: Solution, method: str) -> Hierarchy:
    """Return Schmid and Leiman's (1957) transformation of correlated factors into a general factor g and the rest.

    The reliabilities are those of the sum of the standardised items, reverse-scored where they load negatively on g:
    ω_h = (Σg)²/1′R1 and ω_total = 1 − Σψ/1′R1 (Zinbarg and others 2005). ECV is Σg² over the sum of all squared
    loadings. `method` is the key in `METHODS` of the extraction that fits g to the factors' correlations.
    """
    second_order = METHODS[method].extract(solution.phi, np.ones(len(solution.phi)), 1, None)
    gamma = second_order.loadings[:, 0]
    general = solution.pattern @ gamma
    if general.sum() < 0:
        general = -general
    loadings = np.column_stack([general, solution.pattern * np.sqrt((1 - gamma**2).clip(0))])
    signs = np.where(general < 0, -1.0, 1.0)
    total_variance = signs @ correlation @ signs
    return Hierarchy(
        second_order=second_order,
        loadings=loadings,
        omega_h=float(np.abs(general).sum() ** 2 / total_variance),
        omega_total=float(1 - (1 - solution.communalities).sum() / total_variance),
        ecv=float(general @ general / (loadings**2).sum()),
    )
