"""Tests of whether new rows differ from the rows that a PCA was fitted to, beyond a tolerance and sampling error."""

from dataclasses import dataclass
from math import log, nan, sqrt
from typing import NamedTuple

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.column_moments import ColumnMoments
from dimred_cli.stats.linalg import ROUNDING
from dimred_cli.stats.outliers import MeanAndDeviation
from dimred_cli.stats.rows import Rows

# The significance level of the test of each component's mean. All the other tests share one such level (Bonferroni).
LEVEL = 0.001
# Rows in which a variable is constant cannot show its tails, so these are taken to be as heavy as those of a binary
# variable that is 1 in one row of fifty.
_UNSEEN_KURTOSIS = 50
_NORMAL_KURTOSIS = 3
# A share of missing values must rise by more than this to count as drift.
LEAST_RISE_IN_MISSING = 0.1


@dataclass(frozen=True)
class Baseline:
    """The statistics of the fitted rows that new rows are compared with, in the units in which they were analysed."""

    n: float
    eigenvalues: Array  # up to the rank
    axes: Array  # p × k
    # The mean and deviation of the cube roots of leave-one-out Q, if the fitted rows were few.
    held_out_q: MeanAndDeviation | None = None
    # After covariates are regressed out, the ratio of a new row's variance to that of the fitted rows.
    inflation: float = 1
    # Each of these has an entry for each variable, or is None if the model lacks it.
    least_kurtosis: Array | None = None
    variances: Array | None = None
    interquartile_ranges: Array | None = None

    @property
    def k(self) -> int:
        """Return the number of components."""
        return self.axes.shape[1]


@dataclass(frozen=True)
class DriftStatistics:
    """The moments of new rows' scores, Q and standardised variables. Their size does not depend on the rows."""

    # The scores are not whitened.
    scores: ColumnMoments
    q: ColumnMoments
    variables: ColumnMoments

    @classmethod
    def of(cls, standardized: Array, axes: Array) -> "DriftStatistics":
        """Return the moments of the scores, Q and values of complete rows, centred and scaled as in the fit."""
        scores = standardized @ axes
        residuals = standardized - scores @ axes.T
        q = np.einsum("ij,ij->i", residuals, residuals)
        return cls(*(ColumnMoments.of(Rows(values), order=4) for values in (scores, q[:, None], standardized)))

    @property
    def n(self) -> int:
        """Return the number of rows."""
        return int(self.scores.totals[0])

    def __add__(self, other: "DriftStatistics") -> "DriftStatistics":
        return DriftStatistics(self.scores + other.scores, self.q + other.q, self.variables + other.variables)


class Changes(NamedTuple):
    """For each column, whether its mean has moved, and whether its deviation has grown or shrunk."""

    moved: Array
    grew: Array
    shrank: Array

    @classmethod
    def none(cls, columns: int) -> "Changes":
        """Return the result in which none of this many columns has changed."""
        return cls(*np.zeros((3, columns), dtype=bool))

    @property
    def drifted(self) -> Array:
        """Return whether each column has changed in any way."""
        return self.moved | self.grew | self.shrank


class Drift(NamedTuple):
    """The sizes of the changes in the components, the residual and the variables, and which of them are drift."""

    # For each component: the new mean and the new standard deviation, both in units of the fitted deviation.
    mean_shifts: Array
    sd_ratios: Array
    components: Changes
    # The square root of the mean Q over its expected value, or NaN if the fit left no residual.
    residual_ratio: float
    residual_changed: bool
    # The same for each variable. The numbers are NaN if the model lacks the variables' variances.
    variable_shifts: Array
    variable_ratios: Array
    variables: Changes

    @classmethod
    def of_no_rows(cls, p: int, k: int) -> "Drift":
        """Return the result for p variables and k components if no row was scored: NaN throughout, and no drift."""
        by_component = np.full(k, nan)
        by_variable = np.full(p, nan)
        return cls(by_component, by_component, Changes.none(k), nan, False, by_variable, by_variable, Changes.none(p))


def missing_values_rose(before: Array, rows_before: float, now: Array, rows_now: int) -> Array:
    """Return whether each variable's share of missing values rose by over ten points, and significantly.

    The test is Fisher's exact test. `before` and `now` are the shares among the fitted rows and the new rows.
    """
    rose = now - before > LEAST_RISE_IN_MISSING + ROUNDING
    if not rose.any():
        return rose
    from scipy.stats import hypergeom

    missing_now = np.round(now * rows_now)
    all_missing = np.round(before * rows_before) + missing_now
    p_values = hypergeom.sf(missing_now - 1, round(rows_before) + rows_now, all_missing, rows_now)
    return rose & (p_values < LEVEL / len(now))


def detect_drift(baseline: Baseline, statistics: DriftStatistics, max_shift: float) -> Drift:
    """Return the drift in each component's mean and deviation, the mean of Q, and each variable's mean and deviation.

    `max_shift` is the tolerated shift of a mean, in standard deviations. A standard deviation may grow or shrink by a
    factor of 1 + 2·`max_shift`.
    """
    p, k = baseline.axes.shape
    comparisons = 2 * k + 1 + 2 * p
    tests = _DriftTests(statistics.n, baseline.n, max_shift, LEVEL / (2 * comparisons))

    scores = statistics.scores
    columns = statistics.variables
    # An axis may owe its variance to a few extreme fitted rows. The variables show such tails where its scores do not.
    tails = np.fmax(_kurtosis(scores), np.fmax(_kurtosis(columns), _NORMAL_KURTOSIS).mean())
    min_variance, max_variance = score_variance_bounds(baseline)
    components = Changes(
        tests._replace(level=LEVEL / 2).moved(scores, max_variance),
        tests.grew(scores.variances(), _trimmed_variance(scores), _kurtosis(scores), max_variance),
        tests.shrank(scores.variances(), tails, min_variance),
    )
    min_variance, max_variance = variable_variance_bounds(baseline)
    known = np.zeros(p) if baseline.least_kurtosis is None else baseline.least_kurtosis
    ranges = np.zeros(p) if baseline.interquartile_ranges is None else baseline.interquartile_ranges
    variables = Changes(
        tests.moved(columns, max_variance),
        tests.grew(columns.variances(), _trimmed_variance(columns), _kurtosis(columns), max_variance),
        tests.shrank_by_bennett(columns, min_variance, np.fmax(known, _UNSEEN_KURTOSIS))
        | tests.shrank_by_quartiles(columns, min_variance, ranges),
    )
    is_known = (min_variance > 0) & ((baseline.variances is not None) | (min_variance == max_variance))
    units = np.sqrt(np.where(is_known, min_variance, nan))
    deviations = np.sqrt(baseline.eigenvalues[:k])
    residual_ratio, residual_changed = _residual_drift(baseline, statistics.q, tests)
    return Drift(
        scores.means / deviations,
        np.sqrt(scores.variances()) / deviations,
        components,
        residual_ratio,
        residual_changed,
        columns.means / units,
        np.sqrt(columns.variances()) / units,
        variables,
    )


def least_kurtosis(means: Array, deviations: Array, low: Array, high: Array) -> Array:
    """Return a lower bound on the kurtosis of variables with these extremes, which a rare binary variable attains.

    With the mean z deviations from an extreme, the skewness is at least 1/z − z in size, and the kurtosis at least its
    square plus 1 (Pearson 1916).
    """
    z = (np.fmin(means - low, high - means) / deviations).clip(ROUNDING, 1)
    return (1 / z - z) ** 2 + 1


def score_variance_bounds(baseline: Baseline) -> tuple[Array, Array]:
    """Return a lower and an upper bound on the variance that each component should have in new rows.

    The axes overfit the fitted rows, so that new rows give about λⱼ/|1 + Σ λₘ/(n·(λⱼ − λₘ))|² (Ledoit and Péché 2011).
    Close eigenvalues make the terms erratic, so their absolute values are used. The upper bound is capped at λ₁, and
    then multiplied by the baseline's `inflation`.
    """
    kept = baseline.eigenvalues[: baseline.k]
    perturbations = _perturbation_ratios(baseline)
    min_variance = kept / (1 + perturbations.sum(axis=1)) ** 2
    max_variance = kept / (1 - np.tril(perturbations).sum(axis=1)).clip(ROUNDING) ** 2
    return min_variance, max_variance.clip(max=kept[0]) * baseline.inflation


def variable_variance_bounds(baseline: Baseline) -> tuple[Array, Array]:
    """Return a lower and an upper bound on the variance that each variable should have in new rows.

    If the baseline lacks the variances, a trace of p shows that they were all 1. Otherwise a variable's part off the
    axes has a variance between the smallest eigenvalue and the first that was dropped.
    """
    if baseline.variances is not None:
        return baseline.variances, baseline.variances * baseline.inflation
    values = baseline.eigenvalues
    p, k = baseline.axes.shape
    if np.isclose(values.sum(), p, rtol=ROUNDING, atol=0):
        return np.ones(p), np.ones(p)
    squares = baseline.axes**2
    explained = squares @ values[:k]
    off_axes = (1 - squares.sum(axis=1)).clip(0)
    smallest = values[-1] if len(values) == p else 0
    largest = values[min(k, len(values) - 1)]
    return explained + smallest * off_axes, (explained + largest * off_axes) * baseline.inflation


class _DriftTests(NamedTuple):
    """The tests of the means and variances of new rows, each of which returns a boolean for each column.

    `min_variance` and `max_variance` are the bounds on the variance that each column should have without drift.
    """

    new_rows: int
    fitted_rows: float
    # The tolerated shift of a mean, in standard deviations.
    max_shift: float
    # The significance level of one tail of one test.
    level: float

    @property
    def _tolerated_variance_ratio(self) -> float:
        """Return the ratio of variances that is tolerated."""
        return (1 + 2 * self.max_shift) ** 2

    def _f_quantile(self, kurtosis: Array, probability: float) -> Array:
        """Return a quantile of the ratio of the new rows' variance to the fitted rows', given the kurtosis."""
        from scipy.special import fdtri

        new_df = _degrees_of_freedom(self.new_rows, kurtosis)
        return fdtri(new_df, _degrees_of_freedom(self.fitted_rows, kurtosis), probability)

    def moved(self, columns: ColumnMoments, max_variance: Array) -> Array:
        """Return whether each mean is significantly over `max_shift` deviations from 0, by a conservative t test."""
        from scipy.special import stdtrit

        df = max(min(self.new_rows, self.fitted_rows) - 1, 1)
        # Chebyshev's bound holds for any data, and is the tighter for very few rows.
        quantile = min(-stdtrit(df, self.level), 1 / sqrt(self.level))
        error = np.sqrt(np.fmax(max_variance, columns.variances()) * (1 / self.new_rows + 1 / self.fitted_rows))
        return np.abs(columns.means) > self.max_shift * np.sqrt(max_variance) + quantile * error

    def grew(self, variance: Array, trimmed: Array, kurtosis: Array, max_variance: Array) -> Array:
        """Return whether each variance has grown past the tolerated ratio, by an F test that allows for the kurtosis.

        The test is of `trimmed`, which leaves out the most extreme row. That row alone is drift only if it takes the
        whole `variance` past Markov's bound.
        """
        limit = self._f_quantile(kurtosis, 1 - self.level)
        tolerated = max_variance * self._tolerated_variance_ratio
        return (trimmed > tolerated * limit) | (variance > tolerated / self.level)

    def shrank(self, variance: Array, kurtosis: Array, min_variance: Array) -> Array:
        """Return whether each variance has shrunk past the tolerated ratio, by an F test that allows for kurtosis."""
        return variance < min_variance / self._tolerated_variance_ratio * self._f_quantile(kurtosis, self.level)

    def shrank_by_bennett(self, columns: ColumnMoments, min_variance: Array, kurtosis: Array) -> Array:
        """Return whether each variable's variance has shrunk, by Bennett's (1962) inequality.

        A discrete or sparse variable is constant by chance far more often than the F test allows. With kurtosis κ, the
        probability that n rows show at most the share r of its variance is under exp(−(n/κ)·(r·ln r − r + 1)).
        """
        from scipy.special import chdtri, xlogy

        df = _degrees_of_freedom(self.fitted_rows, np.fmax(_kurtosis(columns), kurtosis))
        floor = min_variance / self._tolerated_variance_ratio * df / chdtri(df, self.level)
        share = np.divide(columns.variances(), floor, out=np.ones(len(floor)), where=columns.variances() < floor)
        return self.new_rows / kurtosis * (xlogy(share, share) - share + 1) > -log(self.level)

    def shrank_by_quartiles(self, columns: ColumnMoments, min_variance: Array, interquartile_ranges: Array) -> Array:
        """Return whether each variable has too few rows beyond one of its quartiles, and has lost its spread.

        If m rows lay beyond each quartile, the sum of squares would be at least m·IQR²/2. A quarter of the rows should
        lie on each side whatever the distribution, so a binomial test of m needs no assumption about the tails.
        """
        from scipy.special import bdtr

        p = len(min_variance)
        known = interquartile_ranges**2 > 0
        max_beyond = np.divide(2 * columns.squares, interquartile_ranges**2, out=np.full(p, np.inf), where=known)
        p_values = 2 * bdtr(np.fmin(max_beyond, self.new_rows), self.new_rows, 0.25)
        return (p_values < LEVEL / p) & (columns.variances() < min_variance / self._tolerated_variance_ratio)


def _perturbation_ratios(baseline: Baseline) -> Array:
    """Return λₘ/(n·|λⱼ − λₘ|) for each kept j and every other m."""
    values = baseline.eigenvalues
    spacings = np.abs(values[: baseline.k, None] - values).clip(ROUNDING * values)
    np.fill_diagonal(spacings, np.inf)
    return values / (baseline.n * spacings)


def _residual_drift(baseline: Baseline, q: ColumnMoments, tests: _DriftTests) -> tuple[float, bool]:
    """Return √(mean Q / expected Q) and whether that ratio is drift, or NaN and False if no component was dropped."""
    k = baseline.k
    if len(baseline.eigenvalues) == k:
        return nan, False
    if roots := baseline.held_out_q:
        # This is the mean of a normal variable's cube.
        expected = max_variance = roots.mean**3 + 3 * roots.mean * roots.deviation**2
    else:
        expected = float(baseline.eigenvalues[k:].sum()) * baseline.inflation
        # What the scores of new rows lose to the dropped axes is added to their Q.
        lost = 1 - 1 / (1 + _perturbation_ratios(baseline)[:, k:].sum(axis=1)) ** 2
        max_variance = expected + float(baseline.eigenvalues[:k] @ lost) * baseline.inflation
    # The mean of Q is a mean square, so it varies as the variance of a column with this kurtosis would.
    with np.errstate(all="ignore"):
        kurtosis = 1 + q.variances() / q.means**2
    grew = tests.grew(q.means, _trimmed_mean(q), kurtosis, np.array([max_variance]))
    shrank = tests.shrank(q.means, kurtosis, np.array([expected]))
    return sqrt(q.means[0] / expected), bool(grew[0] or shrank[0])


def _trimmed_variance(columns: ColumnMoments) -> Array:
    """Return each column's variance without its farthest value, or NaN for under three rows."""
    n = columns.totals[0]
    if n < 3:
        return np.full(len(columns.means), np.nan)
    farthest = np.maximum(columns.high - columns.means, columns.means - columns.low)
    with np.errstate(all="ignore"):
        return (columns.squares - farthest**2 * n / (n - 1)) / (n - 2)


def _trimmed_mean(columns: ColumnMoments) -> Array:
    """Return each column's mean without its highest value, or NaN for one row."""
    n = columns.totals[0]
    return (n * columns.means - columns.high) / (n - 1 if n > 1 else np.nan)


def _kurtosis(columns: ColumnMoments) -> Array:
    """Return each column's kurtosis, which is 3 for normal data and NaN for a constant."""
    with np.errstate(all="ignore"):
        return columns.weights * (columns.central_sums[2] / columns.squares**2)


def _degrees_of_freedom(n: float, kurtosis: Array) -> Array:
    """Return the degrees of freedom of the χ² that varies as much as a variance of n rows does (Shoemaker 2003).

    Tails count as no lighter than normal ones, and as no heavier than n rows can have.
    """
    excess = np.fmin(np.fmax(kurtosis - _NORMAL_KURTOSIS, 0), n)
    return 2 / (2 / max(n - 1, 1) + excess / n)
