"""Outlier limits for Hotelling's T² and the squared residual Q, after fitting k components to n rows.

The axes lean toward the rows that they were fitted to, so those rows and new ones need different limits. With few rows,
the limit of Q for new ones comes from leave-one-out residuals, which are found without refitting. The dropped
eigenvalues are those after the first k, and alpha is the share of regular rows that the two limits may flag together.
"""

from dataclasses import dataclass
from math import inf, sqrt
from typing import NamedTuple

import numpy as np

from dimred_cli.core.arrays import Array

# A floor on Q's coefficient of variation, so that rows whose Q is the same but for rounding all stay within its limit.
_MIN_VARIATION = 1e-6
# The eigenvalues of noise seldom suggest a larger excess skewness of Q than this.
_CHANCE_SKEWNESS = 0.5

# Leave-one-out Q needs this many rows. With fewer, 1 over the other rows' variance varies too much to average.
MIN_ROWS = 6
# The integral for leave-one-out Q is taken over ln t. With this step, and this margin beyond the eigenvalues, it is
# exact to rounding.
_QUADRATURE_STEP = 0.3
_QUADRATURE_MARGIN = 32
_ROWS_PER_BATCH = 256
# A variable with less than this share of its sum of squares in the other rows is constant in them.
_CONSTANT_SHARE = 1e-9


class Limits(NamedTuple):
    """The values of T² and of Q above which a row is an outlier."""

    t2: float
    q: float


class MeanAndDeviation(NamedTuple):
    """The mean and standard deviation of a statistic over some rows, and the number of those rows."""

    rows: float
    mean: float
    deviation: float


def large_sample_rows(p: int, k: int | None) -> int:
    """Return the number of rows from which the eigenvalues alone give an accurate limit of Q, for p variables.

    With k components of noise, a new row's Q is higher than the eigenvalues imply by about k·√(2/n) standard
    deviations, and by at most 0.4·p/√n. This many rows keep that under 0.3. If k is None, the worst case is assumed.
    """
    return max(20 * p, min(25 * (k or p) ** 2, 2 * p**2))


def fitted_limits(n: float, k: int, dropped_eigenvalues: Array, q: MeanAndDeviation | None, alpha: float) -> Limits:
    """Return the limits for the rows that the components were fitted to.

    `q` describes those rows' Q. It is None if there are enough rows for the eigenvalues to give the limit.
    """
    each_alpha = _alpha_per_limit(dropped_eigenvalues, alpha)
    t2 = _fitted_t2(n, k, each_alpha)
    if q is None:
        return Limits(t2, _q_from_eigenvalues(dropped_eigenvalues, each_alpha))
    return Limits(t2, _q_from_moments(q, _skewness(dropped_eigenvalues, n - 1 - k), each_alpha))


def new_limits(n: float, k: int, dropped_eigenvalues: Array, roots: MeanAndDeviation | None, alpha: float) -> Limits:
    """Return the limits for rows that the components were not fitted to.

    `roots` describes the cube roots of the fitted rows' leave-one-out Q. It is None if there are enough rows for the
    eigenvalues to give the limit.
    """
    each_alpha = _alpha_per_limit(dropped_eigenvalues, alpha)
    # The error of the means adds 1/n to a new row's variance (Tracy, Young and Mason 1992).
    t2 = (n + 1) / n * _hotellings_t2(n, k, each_alpha)
    if roots is None:
        return Limits(t2, _q_from_eigenvalues(dropped_eigenvalues, each_alpha))
    return Limits(t2, _q_from_cube_roots(roots, _skewness(dropped_eigenvalues, n - 1 - k), each_alpha))


def shared_limits(n: float, k: int, dropped_eigenvalues: Array, alpha: float) -> Limits:
    """Return one pair of limits for fitted and new rows alike, which is accurate only with many rows."""
    each_alpha = _alpha_per_limit(dropped_eigenvalues, alpha)
    return Limits(_hotellings_t2(n, k, each_alpha), _q_from_eigenvalues(dropped_eigenvalues, each_alpha))


def too_tight_for_new_rows(n: float, k: int, dropped_eigenvalues: Array, alpha: float) -> bool:
    """Return whether a limit of Q from the eigenvalues may flag five times its share of new rows."""
    if len(dropped_eigenvalues) == 0:
        return False
    if n < 10 * (k + 1):
        # The dropped eigenvalues are themselves too uncertain.
        return True
    tight = _q_from_eigenvalues(dropped_eigenvalues, min(alpha / 2, 0.5))
    loose = _q_from_eigenvalues(dropped_eigenvalues, min(5 * alpha / 2, 0.5))
    # After k + 1 parameters, a new row's squared error is about (n + k + 1)/(n − k − 1) times a fitted row's.
    return loose * (n + k + 1) > tight * (n - k - 1)


@dataclass(frozen=True)
class LeaveOneOutQ:
    """The squared residual Q that each of n fitted rows would have as a new row, found without refitting."""

    n: float
    k: int
    # These are all r eigenpairs of the fit, where the rank r must be above k.
    eigenvalues: Array  # r
    axes: Array  # p × r
    standardized: bool

    def q(self, rows: Array, weights: Array) -> Array:
        """Return each row's Q against the k components of the other rows. `weights` is how much of n each row is.

        The rows are centred and scaled as they were fitted. A fit to n − 1 rows has worse means and variances than one
        to n, so Q is multiplied by the ratio of what normal rows give under the two.
        """
        n = self.n
        downdates = weights * n / ((n - weights) * (n - 1))
        scores = rows @ self.axes
        for start in range(0, len(rows), _ROWS_PER_BATCH):
            part = slice(start, start + _ROWS_PER_BATCH)
            scores[part] = self._held_out_residuals(scores[part], downdates[part])
        mean_correction = (n**2 - 1) / (n - weights) ** 2
        if not self.standardized:
            return (scores**2).sum(axis=1) * mean_correction

        # The residuals are rescaled by the other rows' standard deviations. That has little effect on the axes, which
        # are kept.
        shares_left = 1 - downdates[:, None] * rows**2
        shares_left[shares_left < _CONSTANT_SHARE] = np.inf
        variance_correction = (n - weights - 3).clip(1) / (n - 3)
        return ((scores @ self.axes.T) ** 2 / shares_left).sum(axis=1) * mean_correction * variance_correction

    def q_of_residuals(self, rows: Array, weights: Array, leverages: Array) -> Array:
        """Return leave-one-out Q for rows that are the residuals of a least-squares regression on covariates.

        `leverages` exclude the part that is due to the mean. With leverage h in all, a row takes 1/(1 − h) of its
        square from the scatter, and the other rows' fit leaves it 1/(1 − h) of its residual. A row with h = 1 cannot be
        predicted at all, and gets NaN.
        """
        n = self.n
        left = 1 - weights / n - leverages
        unpredictable = left < _CONSTANT_SHARE
        left[unpredictable] = 1
        as_weights = n * weights / (weights + n * left)
        q = self.q(rows, as_weights) * ((n - as_weights) / (n * left)) ** 2
        return np.where(unpredictable, np.nan, q)

    def _held_out_residuals(self, scores: Array, downdates: Array) -> Array:
        """Return the part of each row of scores s that lies off the k leading axes of M = Λ − d·ss′.

        M is the covariance without that row, and `downdates` has each row's d. The eigenvalues interlace, so c = λₖ₊₁
        separates the first k of every M from the rest, and that part is (s − sign(M − c)·s)/2. The matrix sign is
        (2/π)∫ Re (M − c − it)⁻¹ dt over t > 0 (Roberts 1980), and Sherman and Morrison's formula gives each inverse
        from the diagonal one of Λ.
        """
        boundary = self.eigenvalues[self.k]
        values = self.eigenvalues / boundary
        nodes = np.exp(np.arange(-_QUADRATURE_MARGIN, np.log(values[0]) + _QUADRATURE_MARGIN, _QUADRATURE_STEP))
        inverses = 1 / (values[:, None] - 1 - 1j * nodes)
        divisors = 1 - (downdates[:, None] * scores**2 / boundary) @ inverses
        signs = 2 / np.pi * ((_QUADRATURE_STEP * nodes / divisors) @ inverses.T).real
        return scores * (1 - signs) / 2


def _alpha_per_limit(dropped_eigenvalues: Array, alpha: float) -> float:
    """Return each limit's part of alpha. If nothing was dropped Q has no limit, and T² takes it all."""
    return alpha / 2 if len(dropped_eigenvalues) else alpha


def _hotellings_t2(n: float, k: int, alpha: float) -> float:
    """Return Hotelling's (1931) limit of T², k(n − 1)/(n − k) times a quantile of F(k, n − k), or inf if n ≤ k."""
    from scipy.special import fdtri

    if n <= k:
        return inf
    return float(k * (n - 1) / (n - k) * fdtri(k, n - k, 1 - alpha))


def _fitted_t2(n: float, k: int, alpha: float) -> float:
    """Return the limit of T² for fitted rows: (n − 1)²/n times a quantile of Beta(k/2, (n − k − 1)/2) (Wilks 1963).

    The limit is infinite if n ≤ k + 1.
    """
    from scipy.special import betainccinv

    if n <= k + 1:
        # Every row then has the same T².
        return inf
    return float((n - 1) ** 2 / n * betainccinv(k / 2, (n - k - 1) / 2, alpha))


def _q_from_eigenvalues(eigenvalues: Array, alpha: float) -> float:
    """Return the upper quantile of Q = Σ λ·χ²₁ (Jackson and Mudholkar 1979), or inf if there are no eigenvalues."""
    from scipy.special import chdtri

    if len(eigenvalues) == 0:
        return inf
    total = float(eigenvalues.sum())
    shares = eigenvalues / total
    theta2 = float((shares**2).sum())
    theta3 = float((shares**3).sum())
    h = 1 - 2 * theta3 / (3 * theta2**2)
    base = 1 + _upper_normal_quantile(alpha) * h * sqrt(2 * theta2) + theta2 * h * (h - 1)
    if h > 0 and base > 0:
        return float(total * base ** (1 / h))
    # Their power transform fails on a long, flat tail of eigenvalues; a χ² with Q's three moments does not.
    df = theta2**3 / theta3**2
    return float(total * (1 + (chdtri(df, alpha) - df) * theta3 / theta2))


def _q_from_moments(q: MeanAndDeviation, skewness: float, alpha: float) -> float:
    """Return the upper quantile of a scaled χ² with Q's mean and deviation (Box 1954), raised for high `skewness`."""
    from scipy.special import chdtri

    variation = max(q.deviation / q.mean, _MIN_VARIATION)
    df = 2 / variation**2
    # A fitted outlier skews Q as a dropped component does, and the whole correction could hide it.
    correction = _skewness_correction(skewness, variation, _upper_normal_quantile(alpha)) / 2
    return float(q.mean * (chdtri(df, alpha) / df + correction))


def _q_from_cube_roots(roots: MeanAndDeviation, skewness: float, alpha: float) -> float:
    """Return the limit of Q for a new row: the cube of Student's prediction limit for the cube root of Q.

    The cube root of a χ² variable is nearly normal (Wilson and Hilferty 1931).
    """
    from scipy.special import stdtrit

    variation = max(roots.deviation / roots.mean, _MIN_VARIATION)
    quantile = -stdtrit(roots.rows - 1, alpha) * sqrt(1 + 1 / roots.rows)
    # Cubing triples a small relative deviation.
    correction = _skewness_correction(skewness, 3 * variation, quantile)
    return float(roots.mean**3 * ((1 + quantile * variation) ** 3 + correction))


def _skewness(dropped_eigenvalues: Array, df: float) -> float:
    """Return Q's skewness, which is √8·Σλ³/(Σλ²)^1.5 in the population.

    A sample's eigenvalues estimate those sums about their mean, with zeros added until they number `df`.
    """
    shares = dropped_eigenvalues / dropped_eigenvalues.sum()
    count = max(df, len(shares))
    zeros = count - len(shares)
    squares = ((shares - 1 / count) ** 2).sum() + zeros / count**2
    cubes = ((shares - 1 / count) ** 3).sum() - zeros / count**3
    return float(sqrt(8) * cubes / squares**1.5) if squares > _MIN_VARIATION**2 else 0.0


def _skewness_correction(skewness: float, variation: float, quantile: float) -> float:
    """Return Cornish and Fisher's (1938) term, as a share of Q's mean, for skewness clearly above a scaled χ²'s.

    A strong component among the dropped ones causes such skewness. `variation` is Q's deviation over its mean.
    """
    excess = max(skewness - 2 * variation - _CHANCE_SKEWNESS, 0)
    return variation * excess * max(quantile**2 - 1, 0) / 6


def _upper_normal_quantile(alpha: float) -> float:
    """Return the point that a standard normal variable exceeds with probability alpha. It is finite even for 0."""
    from scipy.special import ndtri

    return -float(ndtri(max(alpha, 1e-300)))
