"""Limits for Hotelling's T² and for the squared residual Q."""

from math import inf, sqrt

from dimred_cli.core.arrays import Array


def limits(n: float, k: int, dropped_eigenvalues: Array, alpha: float) -> tuple[float, float]:
    """Two limits share alpha. Where nothing was dropped Q has no limit, and T² takes all of it."""
    if not len(dropped_eigenvalues):
        return _t2_limit(n, k, alpha), inf
    return _t2_limit(n, k, alpha / 2), _q_limit(dropped_eigenvalues, alpha / 2)


def too_tight_for_new_rows(n: float, k: int, dropped_eigenvalues: Array, alpha: float) -> bool:
    """Whether Q's limit may flag five times its share of new rows, which the axes were not fitted to."""
    if not len(dropped_eigenvalues):
        return False
    tight, loose = (_q_limit(dropped_eigenvalues, min(times * alpha / 2, 0.5)) for times in (1, 5))
    # The usual ratio of a new row's squared error to a fitted row's, after k + 1 parameters. With still fewer rows
    # the dropped eigenvalues are themselves too uncertain.
    return loose * (n + k + 1) > tight * (n - k - 1) or n < 10 * (k + 1)


def _t2_limit(n: float, k: int, alpha: float) -> float:
    from scipy.special import fdtri

    return float(k * (n - 1) / (n - k) * fdtri(k, n - k, 1 - alpha)) if n > k else inf


def _q_limit(eigenvalues: Array, alpha: float) -> float:
    """Jackson and Mudholkar (1979)."""
    from scipy.special import chdtri, ndtri

    total = float(eigenvalues.sum())
    theta2, theta3 = (float(((eigenvalues / total) ** order).sum()) for order in (2, 3))
    h = 1 - 2 * theta3 / (3 * theta2**2)
    base = 1 - ndtri(alpha) * h * sqrt(2 * theta2) + theta2 * h * (h - 1)
    if h > 0 and base > 0:
        return float(total * base ** (1 / h))
    # Their power transform fails on a long, flat tail of eigenvalues; a χ² with Q's three moments does not.
    freedom = theta2**3 / theta3**2
    return float(total * (1 + (chdtri(freedom, alpha) - freedom) * theta3 / theta2))
