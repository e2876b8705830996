"""Robust PCA by ROBPCA (Hubert, Rousseeuw and Vanden Branden 2005), and the estimators that it is built from.

Projection pursuit finds the least outlying rows, which give a first subspace. The rows near that subspace refine it,
and the minimum covariance determinant (MCD) estimates the covariances within it. The result is a covariance matrix
whose leading axes are the robust components.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from math import ceil
from typing import NamedTuple

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.stats.eigen import Spectrum, decompose
from dimred_cli.stats.moments import Moments
from dimred_cli.stats.outliers import LeaveOneOutQ, MeanAndDeviation, large_sample_rows
from dimred_cli.stats.rows import Rows
from dimred_cli.stats.scatter import Covariance, Scatter

# The share of the rows that a raw estimate rests on.
_SUPPORT_FRACTION = 0.75
# Reweighting keeps the regular rows, which are those within the region that holds this share of a normal population.
_REGULAR_SHARE = 0.975

# The number of directions in which outlyingness is measured.
_DIRECTIONS = 250
_DIRECTIONS_PER_BATCH = 10

# FAST-MCD takes a few steps from each of its random starts, and runs only the best of them to convergence.
_STARTS = 250
_FINALISTS = 10
# Starts are tried on a sample of this many rows, or of five for each dimension if that is more.
_SAMPLE_ROWS = 600
_MAX_STEPS = 100
# A variable with less than this share of its variance left by the others is a linear combination of them.
_SINGULAR = 1e-12


class ExactFit(Unavailable):
    """The error for data in which three quarters of the rows have no variance in some direction."""


class RobustEstimate(NamedTuple):
    """The robust covariances, and the rows that decided their leading subspace."""

    covariance: Covariance
    near: Array  # n: whether each row lies near the subspace


@dataclass(frozen=True)
class SubsetPca:
    """The ordinary principal components of a subset of n rows, against which all n can be measured."""

    rows: Array  # n × p
    members: Array  # n, true or false
    covariance: Covariance
    standardize: bool
    spectrum: Spectrum

    @classmethod
    def of(cls, rows: Array, members: Array, standardize: bool = False) -> "SubsetPca":
        """Return the principal components of the rows that `members` marks."""
        covariance = Moments.of(Rows(rows[members])).covariance()
        return cls(rows, members, covariance, standardize, decompose(covariance, standardize))

    @property
    def centred(self) -> Array:
        """All n rows, centred by the members' means, and scaled by their standard deviations if `standardize`."""
        return (self.rows - self.covariance.means) / self.covariance.scale(self.standardize)

    def q(self, k: int) -> Array:
        """Return the squared residual Q of each of the n rows, off the first k components."""
        return squared_residuals(self.centred, self.spectrum.leading_vectors(k))

    def optimism(self, k: int) -> Array:
        """Return each member's leave-one-out Q over its fitted Q. The ratio is 1 for other rows, or a large sample."""
        ratios = np.ones(len(self.rows))
        n = self.covariance.n
        if n >= large_sample_rows(self.covariance.size, k) or self.spectrum.rank <= k:
            return ratios
        axes = self.spectrum.leading_vectors(self.spectrum.rank)
        own = self.centred[self.members]
        held_out = LeaveOneOutQ(n, k, self.spectrum.values, axes, self.standardize).q(own, np.ones(len(own)))
        fitted = squared_residuals(own, axes[:, :k])
        ratios[self.members] = np.divide(held_out, fitted, out=np.ones(len(own)), where=fitted > 0)
        return ratios


class Ellipsoid(NamedTuple):
    """The mean and covariances of some rows in k dimensions, and the number of those rows."""

    centre: Array  # k
    # The lower Cholesky factor of the covariances.
    root: Array  # k × k
    rows: int

    @classmethod
    def of(cls, rows: Array) -> "Ellipsoid":
        """Return the ellipsoid of an n × k matrix, or raise `ExactFit` if its covariances are singular."""
        centre = rows.mean(axis=0)
        centred = rows - centre
        covariance = centred.T @ centred / (len(rows) - 1)
        try:
            root = np.linalg.cholesky(covariance)
        except np.linalg.LinAlgError:
            root = np.zeros_like(covariance)
        if (root.diagonal() ** 2 <= _SINGULAR * covariance.diagonal()).any():
            raise ExactFit("Three quarters of the rows have no spread along one of the components.")
        return cls(centre, root, len(rows))

    @property
    def log_volume(self) -> float:
        """Half the log determinant of the covariances, which is the log volume up to a constant."""
        return float(np.log(self.root.diagonal()).sum())

    def distances(self, rows: Array) -> Array:
        """Return each row's squared Mahalanobis distance from the centre."""
        whitened = (rows - self.centre) @ np.linalg.inv(self.root).T
        return np.asarray(np.einsum("ij,ij->i", whitened, whitened))

    def scaled(self, factor: float) -> "Ellipsoid":
        """Return the ellipsoid with its covariances multiplied by this factor."""
        return Ellipsoid(self.centre, self.root * np.sqrt(factor), self.rows)


def least_outlying(rows: Array, seed: int) -> SubsetPca:
    """Return the PCA of the 75% of the rows with the least Stahel–Donoho outlyingness, from which ROBPCA starts."""
    order = _outlyingness(rows, np.random.default_rng(seed)).argsort(kind="stable")
    members = np.zeros(len(rows), dtype=bool)
    members[order[: support_size(len(rows))]] = True
    return SubsetPca.of(rows, members)


def robpca(core: SubsetPca, k: int, seed: int) -> RobustEstimate:
    """Return ROBPCA's covariances for k components, starting from `core`, the least outlying rows.

    They are the MCD's covariances within the k-dimensional subspace, plus those of the nearby rows' residuals off it.
    Raise `ExactFit` if three quarters of the rows have no variance in some direction of the subspace.
    """
    near = _rows_near_subspace(_rows_near_subspace(core, k), k)
    axes = near.spectrum.leading_vectors(k)
    centred = near.centred
    scores = centred @ axes
    within = reweighted_mcd(scores, core.members, np.random.default_rng(seed))
    scatter = Scatter.of_rows((axes @ within.root).T)
    dropped = near.spectrum.values[k:]
    if len(dropped):
        # Q is about a scaled χ² with this many degrees of freedom (Box 1954), and its tail was cut off.
        shares = dropped / dropped.sum()
        factor = consistency_factor(_REGULAR_SHARE, 1 / (shares @ shares)) / (near.covariance.n - 1)
        scatter += Scatter.of_rows((centred - scores @ axes.T)[near.members] * np.sqrt(factor))
    means = near.covariance.means + axes @ within.centre
    return RobustEstimate(replace(near.covariance, means=means, scatter=scatter), near.members)


def squared_residuals(centred: Array, axes: Array) -> Array:
    """Return Q, the squared distance of each row of an n × p matrix from the span of p × k orthonormal axes."""
    residuals = centred - centred @ axes @ axes.T
    return np.asarray(np.einsum("ij,ij->i", residuals, residuals))


def robust_cube_root_moments(q: Array) -> MeanAndDeviation:
    """Return the robust mean and deviation of the cube roots of n values of Q."""
    (centre,), (deviation,) = reweighted_estimates(np.cbrt(q)[None])
    return MeanAndDeviation(support_size(len(q)), float(centre), float(deviation))


def _rows_near_subspace(fitted: SubsetPca, k: int) -> SubsetPca:
    """Return the PCA of the rows whose Q, off the first k components of `fitted`, is within its 97.5% limit.

    The limit is set on the cube root of Q, which is nearly normal. That limit keeps at least 75% of the rows.
    """
    from scipy.special import ndtri

    q = fitted.q(k)
    if fitted.spectrum.rank <= k:
        # The members lie in the subspace, and so does any row whose residual is as negligible beside their spread.
        limit = max(q[fitted.members].max(), np.finfo(float).eps * fitted.spectrum.trace)
        return SubsetPca.of(fitted.rows, q <= limit)
    q *= fitted.optimism(k)
    spread = robust_cube_root_moments(q)
    roots = np.cbrt(q)
    limit = spread.mean + spread.deviation * float(ndtri(_REGULAR_SHARE))
    return SubsetPca.of(fitted.rows, roots <= max(limit, np.sort(roots)[support_size(len(q)) - 1]))


def _outlyingness(rows: Array, random: np.random.Generator) -> Array:
    """Return how far each row of an n × p matrix stands out, in its worst direction (Stahel 1981; Donoho 1982).

    That is the largest |x·v − centre|/deviation over directions v through two rows, with a robust centre and deviation.
    """
    pairs = _row_pairs(len(rows), random)
    largest = np.zeros(len(rows))
    for start in range(0, len(pairs), _DIRECTIONS_PER_BATCH):
        first, second = pairs[start : start + _DIRECTIONS_PER_BATCH].T
        directions = rows[first] - rows[second]
        # This keeps the squares of projections in range.
        directions /= np.abs(directions).max(axis=1, keepdims=True).clip(np.finfo(float).tiny)
        projections = directions @ rows.T
        centres, deviations = raw_estimates(projections)
        # A direction in which most rows coincide gives no unit to measure in.
        deviations[deviations == 0] = np.inf
        largest = np.maximum(largest, (np.abs(projections - centres[:, None]) / deviations[:, None]).max(axis=0))
    return largest


def _row_pairs(n: int, random: np.random.Generator) -> Array:
    """Return the positions of all pairs of n rows, or of a random sample of pairs if there are too many."""
    if n * (n - 1) // 2 <= _DIRECTIONS:
        return np.column_stack(np.triu_indices(n, 1))
    return np.array([random.choice(n, 2, replace=False) for _ in range(_DIRECTIONS)])


def support_size(n: int) -> int:
    """Return 75% of n, rounded up: the number of rows that an MCD estimate uses before reweighting."""
    return ceil(_SUPPORT_FRACTION * n)


def consistency_factor(share: float, dimensions: float) -> float:
    """Return the factor that makes the variance of the central `share` of a normal population consistent.

    It is share / P(χ²(d + 2) < q), where q is that quantile of χ²(d) (Croux and Haesbroeck 1999).
    """
    from scipy.special import chdtr, chdtri

    return float(share / chdtr(dimensions + 2, chdtri(dimensions, 1 - share)))


def raw_estimates(series: Array) -> tuple[Array, Array]:
    """Return the raw univariate MCD means and standard deviations of the m rows of an m × n matrix.

    Each is that of the 75% of the row's values that have the least variance (Rousseeuw 1984).
    """
    n = series.shape[1]
    h = support_size(n)
    ordered = np.sort(series, axis=1)
    medians = ordered[:, n // 2].copy()
    ordered -= medians[:, None]
    sums = _window_sums(ordered, h)
    squares = _window_sums(ordered**2, h) - sums**2 / h
    best = np.arange(len(series)), squares.argmin(axis=1)
    return medians + sums[best] / h, np.sqrt(squares[best].clip(0) / (h - 1) * consistency_factor(h / n, 1))


def reweighted_estimates(series: Array) -> tuple[Array, Array]:
    """Return the reweighted univariate MCD means and standard deviations of the m rows of an m × n matrix.

    Starting from the raw estimates, each is twice recomputed from the values that lie within its prediction limits.
    """
    from scipy.special import stdtrit

    centres, deviations = raw_estimates(series)
    counts = np.full((len(series), 1), support_size(series.shape[1]))
    for _ in range(2):
        # Student's prediction limit allows for the error of an estimate from few values.
        limit = stdtrit(counts - 1, (1 + _REGULAR_SHARE) / 2) * np.sqrt(1 + 1 / counts)
        regular = np.abs(series - centres[:, None]) <= limit * deviations[:, None]
        counts = regular.sum(axis=1, keepdims=True)
        offsets = series - centres[:, None]
        centres = centres + offsets.mean(axis=1, where=regular)
        deviations = np.sqrt(offsets.var(axis=1, ddof=1, where=regular) * consistency_factor(_REGULAR_SHARE, 1))
    return centres, deviations


def _window_sums(ordered: Array, h: int) -> Array:
    """Return the sum of every run of h consecutive values, in each row of a sorted matrix.

    Every run includes the middle. Adding outward from there keeps a huge value out of the sums that do not include it.
    """
    n = ordered.shape[1]
    middle = n // 2
    below = ordered[:, :middle][:, ::-1].cumsum(axis=1)[:, ::-1]
    above = ordered[:, middle:].cumsum(axis=1)
    return below[:, : n - h + 1] + above[:, h - 1 - middle :]


def raw_mcd(rows: Array, start: Array, random: np.random.Generator) -> Ellipsoid:
    """Return the mean and covariances of the 75% of the rows whose covariances have the least determinant.

    The search is FAST-MCD (Rousseeuw and Van Driessen 1999), from random starts and from the rows that `start` marks.
    """
    n, k = rows.shape
    sample = rows[random.permutation(n)[: max(_SAMPLE_ROWS, 5 * k)]]
    tried = []
    for _ in range(_STARTS):
        # A few rows may be collinear by chance. If most are, the steps on all the rows will say so.
        with suppress(ExactFit):
            first = Ellipsoid.of(sample[random.choice(len(sample), k + 1, replace=False)])
            tried.append(_concentration_steps(sample, first, 3))
    tried.sort(key=lambda found: found.log_volume)
    finalists = [Ellipsoid.of(rows[start]), *tried[:_FINALISTS]]
    converged = (_concentration_steps(rows, found, _MAX_STEPS) for found in finalists)
    return min(converged, key=lambda found: found.log_volume)


def reweighted_mcd(rows: Array, start: Array, random: np.random.Generator) -> Ellipsoid:
    """Return the reweighted MCD of an n × k matrix: the mean and covariances of the rows within its 97.5% ellipsoid.

    `start` marks a subset of the rows that is tried beside the random starts.
    """
    from scipy.special import fdtri

    n, k = rows.shape
    found = raw_mcd(rows, start, random).scaled(consistency_factor(support_size(n) / n, k))
    # The tightest subset of few rows is tighter than the population, and one step leaves some of that bias.
    for _ in range(2):
        m = found.rows
        limit = k * (m**2 - 1) / (m * (m - k)) * fdtri(k, m - k, _REGULAR_SHARE)
        found = Ellipsoid.of(rows[found.distances(rows) <= limit]).scaled(consistency_factor(_REGULAR_SHARE, k))
    return found


def _concentration_steps(rows: Array, found: Ellipsoid, steps: int) -> Ellipsoid:
    """Return the ellipsoid after up to so many steps that each refit it to the nearest 75% of the rows.

    After the first step, no step raises the determinant.
    """
    h = support_size(len(rows))
    volume = np.inf
    for _ in range(steps):
        nearest = np.zeros(len(rows), dtype=bool)
        nearest[found.distances(rows).argpartition(h - 1)[:h]] = True
        found = Ellipsoid.of(rows.compress(nearest, axis=0))
        if found.log_volume >= volume:
            break
        volume = found.log_volume
    return found
