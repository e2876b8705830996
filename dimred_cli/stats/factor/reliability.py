"""The internal consistency of a group of m items, with the reversed ones turned."""

from math import nan

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen
from dimred_cli.stats.factor.extraction import METHODS, most_factors
from dimred_cli.stats.matrices import inverse

# Omega is a share of the sum's variance, so it means little if the model is further off that variance than this.
_LARGEST_MISFIT = 0.1


@frozen
class Scale:
    alpha: float
    standardized_alpha: float
    omega: float
    item_total: Array  # m: each item's correlation with the sum of the others
    alpha_if_dropped: Array  # m


def describe_scale(covariance: Array, signs: Array, factors: int = 1) -> Scale:
    """Return the reliability of the items' sum, from their m × m covariances. A reversed item has the sign −1.

    Omega is fitted with this number of factors. A single item has no reliability, so all is then NaN.
    """
    items = len(signs)
    if items < 2:
        return Scale(nan, nan, nan, np.full(items, nan), np.full(items, nan))
    turned = covariance * np.outer(signs, signs)
    variances = np.diag(turned)
    deviations = np.sqrt(variances)
    correlation = turned / np.outer(deviations, deviations)
    total_variance = turned.sum()
    with_rest = turned.sum(axis=1) - variances
    rest_variances = total_variance - 2 * with_rest - variances
    return Scale(
        alpha=float(_alpha(items, variances.sum(), total_variance)),
        standardized_alpha=float(_alpha(items, np.array(items), correlation.sum())),
        omega=_omega(correlation, deviations, factors),
        item_total=with_rest / deviations / np.sqrt(np.where(rest_variances > 0, rest_variances, nan)),
        alpha_if_dropped=_alpha(items - 1, variances.sum() - variances, rest_variances),
    )


def _omega(correlation: Array, deviations: Array, factors: int) -> float:
    """Return McDonald's (1999) total omega, 1′ΛΛ′1/(1′ΛΛ′1 + Σψ), or NaN if these factors do not fit the items.

    Maximum likelihood ignores units, so the fit to the covariances is that to the correlations, rescaled.
    """
    items = len(correlation)
    if items < 3 or inverse(correlation) is None:
        return nan
    fit = METHODS["ml"].extract(correlation, np.ones(items), min(factors, most_factors(items)), None)
    if not fit.converged:
        return nan
    common = ((deviations @ fit.loadings) ** 2).sum()
    implied = common + deviations**2 @ fit.uniquenesses
    observed = deviations @ correlation @ deviations
    return float(common / implied) if abs(implied - observed) <= _LARGEST_MISFIT * observed else nan


def _alpha(items: int, item_variance: Array, total_variance: Array) -> Array:
    """Return Cronbach's (1951) m/(m − 1)·(1 − Σ item variances/variance of the sum), or NaN if the sum is constant."""
    if items < 2:
        return np.full(np.shape(total_variance), nan)
    divisor = np.where(total_variance > 1e-12 * item_variance, total_variance, nan)
    return items / (items - 1) * (1 - item_variance / divisor)
