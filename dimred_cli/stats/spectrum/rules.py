"""The arithmetic of the rules that choose k from eigenvalues."""

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.signs import ROUNDING


def leading_run(values: Array, line: Array | float) -> int:
    """How many values, from the first, are above the line by more than rounding."""
    line = np.broadcast_to(line, len(values)) if np.isscalar(line) else np.asarray(line)[: len(values)]
    above = values[: len(line)] > line + ROUNDING * np.abs(line)
    return len(above) if above.all() else int(above.argmin())


def reaching(cumulative: Array, share: float) -> int:
    return min(len(cumulative), int((cumulative < share - 1e-12).sum()) + 1)


def elbow(values: Array) -> int:
    """The bend is the point furthest below the straight line from the first eigenvalue to the last."""
    depths = np.linspace(values[0], values[-1], len(values)) - values
    return int(depths.argmax()) if depths.max() > ROUNDING * values[0] else 0


def empirical_kaiser_line(values: Array, n: float, p: int) -> Array:
    """Braeken and van Assen (2017)."""
    remaining = (p - np.cumsum(values) + values) / (p - np.arange(len(values)))
    return (remaining * (1 + np.sqrt(p / n)) ** 2).clip(1)


def average_partials(correlation: Array, loadings: Array) -> Array:
    """Velicer's (1976) mean squared partial correlation, after removing 0, 1, 2... components."""
    remaining, p, means = correlation.copy(), len(correlation), []
    for column in [np.zeros(p), *loadings.T]:
        remaining -= np.outer(column, column)
        if np.diag(remaining).min() < 1e-10:
            break
        precisions = 1 / np.diag(remaining)
        means.append(max(0, precisions @ remaining**2 @ precisions - p) / (p * (p - 1)))
    return np.array(means)


def gavish_donoho_threshold(values: Array, n: float, p: int) -> float:
    """Their (2014) threshold for unknown noise, on the scale of eigenvalues."""
    beta = min(1.0, len(values) / max(n, p))
    known_noise = 2 * (beta + 1) + 8 * beta / (beta + 1 + np.sqrt(beta**2 + 14 * beta + 1))
    median = (values[len(values) // 2] ** 0.5 + values[(len(values) - 1) // 2] ** 0.5) / 2
    return float(known_noise / _marchenko_pastur_median(beta) * median**2)


def _marchenko_pastur_median(beta: float) -> float:
    # With x = 1 + β − 2√β·cos(angle), the density is smooth in the angle.
    edges = np.linspace(0, np.pi, 4_001)
    angles = (edges[1:] + edges[:-1]) / 2
    mass = np.append(0, np.cumsum(np.sin(angles) ** 2 / (1 + beta - 2 * np.sqrt(beta) * np.cos(angles))))
    return float(1 + beta - 2 * np.sqrt(beta) * np.cos(np.interp(mass[-1] / 2, mass, edges)))


def within_one_standard_error(errors: Array, weights: Array) -> tuple[int, Array, Array]:
    """From each fold's total error at k = 0, 1, 2...: the choice, the mean errors and their standard errors."""
    means = errors.sum(axis=0) / weights.sum()
    spreads = (errors / weights[:, None]).std(axis=0, ddof=1) / np.sqrt(len(weights))
    best = means.argmin()
    return int((means <= means[best] + spreads[best] + ROUNDING * means.max()).argmax()), means, spreads
