"""A robust centre and deviation for each of several series, by the minimum covariance determinant (MCD)."""

from math import ceil

import numpy as np

from dimred_cli.core.arrays import Array

COVERAGE = 0.75
# Reweighting takes back the rows that lie among this share of a normal population.
REGULAR_SHARE = 0.975


def covered(n: int) -> int:
    """Return how many of n rows a raw estimate rests on."""
    return ceil(COVERAGE * n)


def consistency(share: float, dimensions: float) -> float:
    """Return what restores the variance of the central `share` of a normal population (Croux and Haesbroeck 1999).

    It is share / P(χ²(d + 2) < q), where q is that quantile of χ²(d).
    """
    from scipy.special import chdtr, chdtri

    return float(share / chdtr(dimensions + 2, chdtri(dimensions, 1 - share)))


def raw_estimates(series: Array) -> tuple[Array, Array]:
    """Return the m means and deviations of the tightest 75% of each row of an m × n matrix (Rousseeuw 1984)."""
    n = series.shape[1]
    h = covered(n)
    ordered = np.sort(series, axis=1)
    medians = ordered[:, n // 2].copy()
    ordered -= medians[:, None]
    sums = _window_sums(ordered, h)
    squares = _window_sums(ordered**2, h) - sums**2 / h
    best = np.arange(len(series)), squares.argmin(axis=1)
    return medians + sums[best] / h, np.sqrt(squares[best].clip(0) / (h - 1) * consistency(h / n, 1))


def _window_sums(ordered: Array, h: int) -> Array:
    """Every run of h values holds the middle. Adding outward from there keeps a huge value out of the others' sums."""
    n = ordered.shape[1]
    middle = n // 2
    below = ordered[:, :middle][:, ::-1].cumsum(axis=1)[:, ::-1]
    above = ordered[:, middle:].cumsum(axis=1)
    return below[:, : n - h + 1] + above[:, h - 1 - middle :]


def reweighted_estimates(series: Array) -> tuple[Array, Array]:
    """Return the m means and deviations of the values that the raw estimates find regular, and then that those do."""
    from scipy.special import stdtrit

    centres, deviations = raw_estimates(series)
    counts = np.full((len(series), 1), covered(series.shape[1]))
    for _ in range(2):
        # Student's prediction limit allows for the error of an estimate from few values.
        reach = stdtrit(counts - 1, (1 + REGULAR_SHARE) / 2) * np.sqrt(1 + 1 / counts)
        regular = np.abs(series - centres[:, None]) <= reach * deviations[:, None]
        counts = regular.sum(axis=1, keepdims=True)
        offsets = series - centres[:, None]
        centres = centres + offsets.mean(axis=1, where=regular)
        deviations = np.sqrt(offsets.var(axis=1, ddof=1, where=regular) * consistency(REGULAR_SHARE, 1))
    return centres, deviations
