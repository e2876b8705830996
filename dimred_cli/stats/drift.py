"""Whether new rows have moved from those that k components were fitted to, by more than a tolerance and chance."""

from dataclasses import dataclass, replace
from math import log, nan, sqrt

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.column_moments import ColumnMoments
from dimred_cli.stats.outliers import MeanAndDeviation
from dimred_cli.stats.rows import Rows

# The chance that a component's mean passes its limit by chance. All the other comparisons share one such chance.
LEVEL = 0.001
# Rows in which a variable stood still cannot show its tails, so these are taken to be as heavy as those of a flag
# that is set in one row of fifty.
_UNSEEN_KURTOSIS = 50
_NORMAL_KURTOSIS = 3
_ROUNDING = 1e-9
# A share of missing values must rise by more than this to count as drift.
LEAST_RISE_IN_MISSING = 0.1


@dataclass(frozen=True)
class Baseline:
    """What a fit says of its rows, in the units in which they were analysed."""

    n: float
    eigenvalues: Array  # up to the rank
    axes: Array  # p × k
    # Of the cube roots of leave-one-out Q, where rows were few.
    held_out_q: MeanAndDeviation | None = None
    # How many times the fitted rows' variance a new row has, after covariates.
    inflation: float = 1
    # For each variable, where the fit knew its extremes.
    least_kurtosis: Array | None = None
    variances: Array | None = None
    interquartile_ranges: Array | None = None

    @property
    def k(self) -> int:
        return self.axes.shape[1]


@dataclass(frozen=True)
class DriftStatistics:
    """The sums over new rows. Their size does not depend on the rows."""

    # Not whitened.
    scores: ColumnMoments
    q: ColumnMoments
    variables: ColumnMoments

    @classmethod
    def of(cls, standardized: Array, axes: Array) -> "DriftStatistics":
        """From one or more complete rows, centred and scaled as the fitted ones were."""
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


@dataclass(frozen=True)
class Changes:
    """For each column, whether its mean has moved, and whether its deviation has grown or shrunk."""

    moved: Array
    grew: Array
    shrank: Array

    @classmethod
    def none(cls, columns: int) -> "Changes":
        return cls(*np.zeros((3, columns), dtype=bool))

    @property
    def drifted(self) -> Array:
        return self.moved | self.grew | self.shrank


@dataclass(frozen=True)
class Drift:
    # Each has an entry for each component.
    mean_shifts: Array
    sd_ratios: Array
    components: Changes
    # NaN where the fit left no residual.
    residual_ratio: float
    residual_changed: bool
    # Each has an entry for each variable. The figures are NaN if the model lacks the variables' variances.
    variable_shifts: Array
    variable_ratios: Array
    variables: Changes

    @classmethod
    def of_no_rows(cls, p: int, k: int) -> "Drift":
        by_component = np.full(k, nan)
        by_variable = np.full(p, nan)
        return cls(by_component, by_component, Changes.none(k), nan, False, by_variable, by_variable, Changes.none(p))


@dataclass(frozen=True)
class _Judge:
    new_rows: int
    fitted_rows: float
    max_shift: float
    # Of one tail of one comparison.
    level: float

    @property
    def _tolerance(self) -> float:
        """For a ratio of variances."""
        return (1 + 2 * self.max_shift) ** 2

    def moved(self, columns: ColumnMoments, most: Array) -> Array:
        """Student's test of two means, with the larger of the two variances for both."""
        from scipy.special import stdtrit

        freedom = max(min(self.new_rows, self.fitted_rows) - 1, 1)
        # Chebyshev's bound holds for any data, and is the tighter for very few rows.
        quantile = min(-stdtrit(freedom, self.level), 1 / sqrt(self.level))
        error = np.sqrt(np.fmax(most, columns.variances()) * (1 / self.new_rows + 1 / self.fitted_rows))
        return np.abs(columns.means) > self.max_shift * np.sqrt(most) + quantile * error

    def grew(self, variance: Array, trimmed: Array, kurtosis: Array, most: Array) -> Array:
        """`trimmed` leaves out the farthest row, which alone is no drift unless it passes Markov's bound too."""
        from scipy.special import fdtri

        limit = fdtri(_freedom(self.new_rows, kurtosis), _freedom(self.fitted_rows, kurtosis), 1 - self.level)
        tolerated = most * self._tolerance
        return (trimmed > tolerated * limit) | (variance > tolerated / self.level)

    def shrank(self, variance: Array, kurtosis: Array, least: Array) -> Array:
        from scipy.special import fdtri

        limit = fdtri(_freedom(self.new_rows, kurtosis), _freedom(self.fitted_rows, kurtosis), self.level)
        return variance < least / self._tolerance * limit

    def stalled(self, columns: ColumnMoments, least: Array, kurtosis: Array) -> Array:
        """A single variable may be discrete or sparse, and then stands still by chance far more often than F allows.

        With kurtosis κ, the chance that n rows show at most the share r of its variance is under
        exp(−(n/κ)·(r·ln r − r + 1)) (Bennett 1962).
        """
        from scipy.special import chdtri, xlogy

        freedom = _freedom(self.fitted_rows, np.fmax(_kurtosis(columns), kurtosis))
        floor = least / self._tolerance * freedom / chdtri(freedom, self.level)
        share = np.divide(columns.variances(), floor, out=np.ones(len(floor)), where=columns.variances() < floor)
        return self.new_rows / kurtosis * (xlogy(share, share) - share + 1) > -log(self.level)

    def stuck(self, columns: ColumnMoments, least: Array, interquartile_ranges: Array) -> Array:
        """Return whether each variable has too few rows beyond one of its quartiles, and has lost its spread.

        If m rows lay beyond each quartile, the sum of squares would be at least m·IQR²/2. A quarter of the rows should
        lie on each side whatever the distribution, so a binomial test of m needs no assumption about the tails.
        """
        from scipy.special import bdtr

        p = len(least)
        known = interquartile_ranges**2 > 0
        most_beyond = np.divide(2 * columns.squares, interquartile_ranges**2, out=np.full(p, np.inf), where=known)
        chance = 2 * bdtr(np.fmin(most_beyond, self.new_rows), self.new_rows, 0.25)
        return (chance < LEVEL / p) & (columns.variances() < least / self._tolerance)


def missing_values_rose(before: Array, rows_before: float, now: Array, rows_now: int) -> Array:
    """Return whether each variable's share of missing values rose by over ten points, and by Fisher's exact test."""
    rose = now - before > LEAST_RISE_IN_MISSING + _ROUNDING
    if not rose.any():
        return rose
    from scipy.stats import hypergeom

    missing_now = np.round(now * rows_now)
    all_missing = np.round(before * rows_before) + missing_now
    p_values = hypergeom.sf(missing_now - 1, round(rows_before) + rows_now, all_missing, rows_now)
    return rose & (p_values < LEVEL / len(now))


def judge_drift(baseline: Baseline, statistics: DriftStatistics, max_shift: float) -> Drift:
    """Compare each component's mean and deviation, the mean of Q, and each variable's mean and deviation."""
    p, k = baseline.axes.shape
    comparisons = 2 * k + 1 + 2 * p
    judge = _Judge(statistics.n, baseline.n, max_shift, LEVEL / (2 * comparisons))

    scores = statistics.scores
    columns = statistics.variables
    # An axis may owe its variance to a few far fitted rows. The variables show such tails where its scores do not.
    tails = np.fmax(_kurtosis(scores), np.fmax(_kurtosis(columns), _NORMAL_KURTOSIS).mean())
    least, most = score_variances(baseline)
    components = Changes(
        replace(judge, level=LEVEL / 2).moved(scores, most),
        judge.grew(scores.variances(), _trimmed_variance(scores), _kurtosis(scores), most),
        judge.shrank(scores.variances(), tails, least),
    )
    least, most = variable_variances(baseline)
    known = np.zeros(p) if baseline.least_kurtosis is None else baseline.least_kurtosis
    ranges = np.zeros(p) if baseline.interquartile_ranges is None else baseline.interquartile_ranges
    variables = Changes(
        judge.moved(columns, most),
        judge.grew(columns.variances(), _trimmed_variance(columns), _kurtosis(columns), most),
        judge.stalled(columns, least, np.fmax(known, _UNSEEN_KURTOSIS)) | judge.stuck(columns, least, ranges),
    )
    is_known = (least > 0) & ((baseline.variances is not None) | (least == most))
    units = np.sqrt(np.where(is_known, least, nan))
    deviations = np.sqrt(baseline.eigenvalues[:k])
    residual_ratio, residual_changed = _residual(baseline, statistics.q, judge)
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
    """Return the least kurtosis that variables within these extremes can have, which a rare flag reaches.

    With the mean z deviations from an extreme, the skewness is at least 1/z − z in size, and the kurtosis at least its
    square plus 1 (Pearson 1916).
    """
    z = (np.fmin(means - low, high - means) / deviations).clip(_ROUNDING, 1)
    return (1 / z - z) ** 2 + 1


def score_variances(baseline: Baseline) -> tuple[Array, Array]:
    """Return the least and the most that each component's variance should be in new rows.

    Axes lean toward the fitted rows, so that new ones give about λⱼ/|1 + Σ λₘ/(n·(λⱼ − λₘ))|² (Ledoit and Péché
    2011). Close eigenvalues make the terms erratic, so none is allowed to cancel another.
    """
    kept = baseline.eigenvalues[: baseline.k]
    pulls = _pulls(baseline)
    least = kept / (1 + pulls.sum(axis=1)) ** 2
    most = kept / (1 - np.tril(pulls).sum(axis=1)).clip(_ROUNDING) ** 2
    return least, most.clip(max=kept[0]) * baseline.inflation


def variable_variances(baseline: Baseline) -> tuple[Array, Array]:
    """Return the least and the most that each variable's variance can have been, for a model that lacks them.

    There the trace reveals unit variances. Otherwise a variable's part off the axes has a
    variance between the smallest eigenvalue and the first that was dropped.
    """
    if baseline.variances is not None:
        return baseline.variances, baseline.variances * baseline.inflation
    values = baseline.eigenvalues
    p, k = baseline.axes.shape
    if np.isclose(values.sum(), p, rtol=_ROUNDING, atol=0):
        return np.ones(p), np.ones(p)
    squares = baseline.axes**2
    explained = squares @ values[:k]
    off_axes = (1 - squares.sum(axis=1)).clip(0)
    smallest = values[-1] if len(values) == p else 0
    largest = values[min(k, len(values) - 1)]
    return explained + smallest * off_axes, (explained + largest * off_axes) * baseline.inflation


def _pulls(baseline: Baseline) -> Array:
    """Return λₘ/(n·|λⱼ − λₘ|) for each kept j and every other m."""
    values = baseline.eigenvalues
    gaps = np.abs(values[: baseline.k, None] - values).clip(_ROUNDING * values)
    np.fill_diagonal(gaps, np.inf)
    return values / (baseline.n * gaps)


def _residual(baseline: Baseline, q: ColumnMoments, judge: _Judge) -> tuple[float, bool]:
    """Return the ratio of the root mean Q to what it should be, and whether that has drifted."""
    k = baseline.k
    if len(baseline.eigenvalues) == k:
        return nan, False
    if roots := baseline.held_out_q:
        # This is the mean of a normal variable's cube.
        expected = most = roots.mean**3 + 3 * roots.mean * roots.deviation**2
    else:
        expected = float(baseline.eigenvalues[k:].sum()) * baseline.inflation
        # What the scores of new rows lose to the dropped axes is added to their Q.
        lost = 1 - 1 / (1 + _pulls(baseline)[:, k:].sum(axis=1)) ** 2
        most = expected + float(baseline.eigenvalues[:k] @ lost) * baseline.inflation
    # The mean of Q is a mean square, so it varies as the variance of a column with this kurtosis would.
    with np.errstate(all="ignore"):
        kurtosis = 1 + q.variances() / q.means**2
    grew = judge.grew(q.means, _trimmed_mean(q), kurtosis, np.array([most]))
    shrank = judge.shrank(q.means, kurtosis, np.array([expected]))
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


def _freedom(n: float, kurtosis: Array) -> Array:
    """Return the degrees of freedom of the χ² that varies as much as a variance of n rows does (Shoemaker 2003).

    Tails count as no lighter than normal ones, and as no heavier than n rows can have.
    """
    excess = np.fmin(np.fmax(kurtosis - _NORMAL_KURTOSIS, 0), n)
    return 2 / (2 / max(n - 1, 1) + excess / n)
