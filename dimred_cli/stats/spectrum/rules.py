"""The arithmetic of the rules that choose k. Eigenvalues are in descending order."""

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.frozen import frozen
from dimred_cli.stats.signs import ROUNDING

# So many steps of a smooth spectrum seldom add up to less than one, and so many of noise's are still small.
_STEPS_OF_A_FLOOR = 5


def leading_run(values: Array, line: Array | float) -> int:
    """Return how many values, from the first, are above the line by more than rounding. The line may end early."""
    heights = line[: len(values)] if isinstance(line, np.ndarray) else np.full(len(values), line)
    above = values[: len(heights)] > heights + ROUNDING * np.abs(heights)
    return len(above) if above.all() else int(above.argmin())


def reaching(cumulative: Array, share: float) -> int:
    """Return the fewest components whose cumulative proportion reaches the share."""
    falling_short = int((cumulative < share - 1e-12).sum())
    return min(len(cumulative), falling_short + 1)


def falls(values: Array) -> Array:
    """Return each positive value over the next. After the last the fall is to zero, and so is infinite."""
    return np.append(values[:-1] / values[1:], np.inf)


def ends_in_a_cliff(values: Array, k: int) -> bool:
    """Return whether the values fall further after the kth than in the next five steps together."""
    floor = values[k : k + 1 + _STEPS_OF_A_FLOOR]
    return bool(values[k - 1] / floor[0] > floor[0] / floor[-1])


def elbow(values: Array) -> int:
    """Return how many values precede the bend: the point furthest below the line from the first to the last."""
    depths = np.linspace(values[0], values[-1], len(values)) - values
    return int(depths.argmax()) if depths.max() > ROUNDING * values[0] else 0


def empirical_kaiser_line(values: Array, n: float, p: int) -> Array:
    """Return (1 + √(p/n))² times the mean of the eigenvalues left, and at least 1 (Braeken and van Assen 2017)."""
    mean_left = (p - np.cumsum(values) + values) / (p - np.arange(len(values)))
    return (mean_left * (1 + np.sqrt(p / n)) ** 2).clip(1)


def average_partials(correlation: Array, loadings: Array) -> Array:
    """Return Velicer's (1976) mean squared partial correlation, after removing 0, 1, 2... of the p × k loadings."""
    p = len(correlation)
    remaining = correlation.copy()
    means = []
    for column in [np.zeros(p), *loadings.T]:
        remaining -= np.outer(column, column)
        if np.diag(remaining).min() < 1e-10:
            break
        precisions = 1 / np.diag(remaining)
        off_diagonal_squares = precisions @ remaining**2 @ precisions - p
        means.append(max(0, off_diagonal_squares) / (p * (p - 1)))
    return np.array(means)


def gavish_donoho_threshold(values: Array, n: float, p: int) -> float:
    """Return Gavish and Donoho's (2014) threshold for unknown noise, ω(β)·median singular value, as an eigenvalue."""
    count = len(values)
    beta = min(1.0, count / max(n, p))
    for_known_noise = 2 * (beta + 1) + 8 * beta / (beta + 1 + np.sqrt(beta**2 + 14 * beta + 1))
    median = (values[count // 2] ** 0.5 + values[(count - 1) // 2] ** 0.5) / 2
    return float(for_known_noise / _marchenko_pastur_median(beta) * median**2)


def _marchenko_pastur_median(beta: float) -> float:
    # With x = 1 + β − 2√β·cos(angle), the density is smooth in the angle.
    edges = np.linspace(0, np.pi, 4_001)
    angles = (edges[1:] + edges[:-1]) / 2
    density = np.sin(angles) ** 2 / (1 + beta - 2 * np.sqrt(beta) * np.cos(angles))
    mass = np.append(0, np.cumsum(density))
    median_angle = np.interp(mass[-1] / 2, mass, edges)
    return float(1 + beta - 2 * np.sqrt(beta) * np.cos(median_angle))


@frozen
class ErrorCurve:
    k: int
    means: Array  # the mean error at 0, 1, 2... components
    standard_errors: Array  # one for each mean


def within_one_standard_error(errors: Array, weights: Array) -> ErrorCurve:
    """Return the least k whose mean error is within a standard error of the best (Breiman and others 1984).

    `errors` has a row for each fold, with its total error at k = 0, 1, 2..., and `weights` has each fold's size.
    """
    means = errors.sum(axis=0) / weights.sum()
    standard_errors = (errors / weights[:, None]).std(axis=0, ddof=1) / np.sqrt(len(weights))
    best = means.argmin()
    good_enough = means <= means[best] + standard_errors[best] + ROUNDING * means.max()
    return ErrorCurve(int(good_enough.argmax()), means, standard_errors)
