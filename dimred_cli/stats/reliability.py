"""A general factor behind correlated ones, by Schmid and Leiman's (1957) transformation."""

from dataclasses import dataclass
from math import nan

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.extraction import METHODS, Extraction, max_factors
from dimred_cli.stats.factor_solution import Solution
from dimred_cli.stats.linalg import inverse

# PART: The internal consistency of a group of m items, with the reversed ones turned.


# Omega is a share of the sum's variance, so it means little if the model is further off that variance than this.
_LARGEST_MISFIT = 0.1


@dataclass(frozen=True)
class Reliability:
    alpha: float
    standardized_alpha: float
    omega: float
    item_total: Array  # m: each item's correlation with the sum of the others
    alpha_if_dropped: Array  # m


def scale_reliability(covariance: Array, signs: Array, factors: int = 1) -> Reliability:
    """Return the reliability of the items' sum, from their m × m covariances. A reversed item has the sign −1.

    Omega is fitted with this number of factors. A single item has no reliability, so all is then NaN.
    """
    items = len(signs)
    if items < 2:
        return Reliability(nan, nan, nan, np.full(items, nan), np.full(items, nan))
    turned = covariance * np.outer(signs, signs)
    variances = np.diag(turned)
    deviations = np.sqrt(variances)
    correlation = turned / np.outer(deviations, deviations)
    total_variance = turned.sum()
    with_rest = turned.sum(axis=1) - variances
    rest_variances = total_variance - 2 * with_rest - variances
    return Reliability(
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
    fit = METHODS["ml"].extract(correlation, np.ones(items), min(factors, max_factors(items)), None)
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


# PART: A general factor behind correlated ones, by Schmid and Leiman's (1957) transformation.


@dataclass(frozen=True)
class Hierarchy:
    # One factor fitted to the factors' correlations Φ. Its loadings are γ.
    second_order: Extraction
    loadings: Array  # p × (1 + k): Λγ, then each Λⱼ·√(1 − γⱼ²)
    omega_h: float
    omega_total: float
    ecv: float


def schmid_leiman(correlation: Array, solution: Solution, method: str) -> Hierarchy:
    """Return the loadings, and the reliabilities of the sum of the standardised items (Zinbarg and others 2005).

    With items turned so that g is positive, ω_h = (Σg)²/1′R1 and ω_total = 1 − Σψ/1′R1. ECV is Σg² over all squares.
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
