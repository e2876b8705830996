"""Limits for Hotelling's T² and for the squared residual Q, after fitting k components to n rows."""

from math import inf, sqrt
from typing import NamedTuple

from dimred_cli.core.arrays import Array
from dimred_cli.stats.normal import normal_quantile


class Limits(NamedTuple):
    t2: float
    q: float


def limits(n: float, k: int, dropped_eigenvalues: Array, alpha: float) -> Limits:
    """Return the limits of T² and Q, which share alpha. If nothing was dropped Q has none, and T² takes it all."""
    if len(dropped_eigenvalues) == 0:
        return Limits(_t2_limit(n, k, alpha), inf)
    return Limits(_t2_limit(n, k, alpha / 2), _q_limit(dropped_eigenvalues, alpha / 2))


def too_tight_for_new_rows(n: float, k: int, dropped_eigenvalues: Array, alpha: float) -> bool:
    """Return whether Q's limit may flag five times its share of new rows, which the axes were not fitted to."""
    if len(dropped_eigenvalues) == 0:
        return False
    if n < 10 * (k + 1):
        # The dropped eigenvalues are themselves too uncertain.
        return True
    tight = _q_limit(dropped_eigenvalues, min(alpha / 2, 0.5))
    loose = _q_limit(dropped_eigenvalues, min(5 * alpha / 2, 0.5))
    # After k + 1 parameters, a new row's squared error is about (n + k + 1)/(n − k − 1) times a fitted row's.
    return loose * (n + k + 1) > tight * (n - k - 1)


def _t2_limit(n: float, k: int, alpha: float) -> float:
    """Return k(n − 1)/(n − k) times the upper quantile of F(k, n − k) (Hotelling 1931)."""
    from scipy.special import fdtri

    if n <= k:
        return inf
    return float(k * (n - 1) / (n - k) * fdtri(k, n - k, 1 - alpha))


def _q_limit(eigenvalues: Array, alpha: float) -> float:
    """Return the upper quantile of Σ λ·χ²₁, taking its power h as normal (Jackson and Mudholkar 1979)."""
    from scipy.special import chdtri

    total = float(eigenvalues.sum())
    shares = eigenvalues / total
    theta2 = float((shares**2).sum())
    theta3 = float((shares**3).sum())
    h = 1 - 2 * theta3 / (3 * theta2**2)
    base = 1 - normal_quantile(alpha) * h * sqrt(2 * theta2) + theta2 * h * (h - 1)
    if h > 0 and base > 0:
        return float(total * base ** (1 / h))
    # Their power transform fails on a long, flat tail of eigenvalues; a χ² with Q's three moments does not.
    freedom = theta2**3 / theta3**2
    return float(total * (1 + (chdtri(freedom, alpha) - freedom) * theta3 / theta2))
