"""ROBPCA (Hubert, Rousseeuw and Vanden Branden 2005), as a covariance matrix whose leading axes are its components."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.stats.eigen import Spectrum, decompose
from dimred_cli.stats.moments import Moments
from dimred_cli.stats.normal import normal_quantile
from dimred_cli.stats.outliers import LeaveOneOutQ, Spread, plentiful_rows
from dimred_cli.stats.rows import Rows
from dimred_cli.stats.scatter import Covariance, Scatter

# PART: A robust centre and deviation for each of several series, by the minimum covariance determinant (MCD).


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


# PART: How far each row stands out, in the direction where it stands out most (Stahel 1981; Donoho 1982).


_DIRECTIONS = 250
_DIRECTIONS_AT_ONCE = 10


def outlyingness(rows: Array, random: np.random.Generator) -> Array:
    """Return, for each row of an n × p matrix, the largest |x·v − centre| / deviation over lines v through two rows."""
    pairs = _pairs(len(rows), random)
    largest = np.zeros(len(rows))
    for start in range(0, len(pairs), _DIRECTIONS_AT_ONCE):
        first, second = pairs[start : start + _DIRECTIONS_AT_ONCE].T
        directions = rows[first] - rows[second]
        # This keeps the squares of projections in range.
        directions /= np.abs(directions).max(axis=1, keepdims=True).clip(np.finfo(float).tiny)
        projections = directions @ rows.T
        centres, deviations = raw_estimates(projections)
        # A direction in which most rows coincide gives no unit to measure in.
        deviations[deviations == 0] = np.inf
        largest = np.maximum(largest, (np.abs(projections - centres[:, None]) / deviations[:, None]).max(axis=0))
    return largest


def _pairs(n: int, random: np.random.Generator) -> Array:
    if n * (n - 1) // 2 <= _DIRECTIONS:
        return np.column_stack(np.triu_indices(n, 1))
    return np.array([random.choice(n, 2, replace=False) for _ in range(_DIRECTIONS)])


# PART: The reweighted minimum covariance determinant, by FAST-MCD (Rousseeuw and Van Driessen 1999).


_STARTS = 250
_FINALISTS = 10
# Starts are tried on a sample of this many rows, or of five for each dimension if that is more.
_SAMPLE_ROWS = 600
_MAX_STEPS = 100
# A variable with less of its variance left by the others is a combination of them.
_SINGULAR = 1e-12


class ExactFit(Unavailable):
    """Three quarters of the rows have no spread in some direction."""


@dataclass(frozen=True)
class Ellipsoid:
    centre: Array  # k
    # The lower Cholesky factor of the covariances.
    root: Array  # k × k
    rows: int

    @classmethod
    def of(cls, rows: Array) -> "Ellipsoid":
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
        return float(np.log(self.root.diagonal()).sum())

    def distances(self, rows: Array) -> Array:
        """Return the squared Mahalanobis distances."""
        whitened = (rows - self.centre) @ np.linalg.inv(self.root).T
        return np.asarray(np.einsum("ij,ij->i", whitened, whitened))

    def widened(self, factor: float) -> "Ellipsoid":
        return Ellipsoid(self.centre, self.root * np.sqrt(factor), self.rows)


def reweighted_mcd(rows: Array, start: Array, random: np.random.Generator) -> Ellipsoid:
    """Return the mean and covariances of the regular rows of an n × k matrix. `start` marks a likely subset."""
    from scipy.special import fdtri

    n, k = rows.shape
    found = raw_mcd(rows, start, random).widened(consistency(covered(n) / n, k))
    # The tightest subset of few rows is tighter than the population, and one step leaves some of that bias.
    for _ in range(2):
        m = found.rows
        limit = k * (m**2 - 1) / (m * (m - k)) * fdtri(k, m - k, REGULAR_SHARE)
        found = Ellipsoid.of(rows[found.distances(rows) <= limit]).widened(consistency(REGULAR_SHARE, k))
    return found


def raw_mcd(rows: Array, start: Array, random: np.random.Generator) -> Ellipsoid:
    """Return the mean and covariances of the 75% of the rows that have the least determinant that the search finds."""
    n, k = rows.shape
    sample = rows[random.permutation(n)[: max(_SAMPLE_ROWS, 5 * k)]]
    tried = []
    for _ in range(_STARTS):
        try:
            tried.append(_concentrated(sample, Ellipsoid.of(sample[random.choice(len(sample), k + 1, False)]), 3))
        except ExactFit:
            # A few rows may be collinear by chance. If most are, the steps on all the rows will say so.
            continue
    finalists = [Ellipsoid.of(rows[start]), *_by_volume(tried)[:_FINALISTS]]
    return _by_volume(_concentrated(rows, found, _MAX_STEPS) for found in finalists)[0]


def _by_volume(ellipsoids: Iterable[Ellipsoid]) -> list[Ellipsoid]:
    return sorted(ellipsoids, key=lambda found: found.log_volume)


def _concentrated(rows: Array, found: Ellipsoid, steps: int) -> Ellipsoid:
    """Refit to the nearest 75% of the rows. After the first step, that never raises the determinant."""
    h = covered(len(rows))
    volume = np.inf
    for _ in range(steps):
        nearest = np.zeros(len(rows), dtype=bool)
        nearest[found.distances(rows).argpartition(h - 1)[:h]] = True
        found = Ellipsoid.of(rows.compress(nearest, axis=0))
        if found.log_volume >= volume:
            break
        volume = found.log_volume
    return found


# PART: ROBPCA (Hubert, Rousseeuw and Vanden Branden 2005), as a covariance matrix whose leading axes are its components.


@dataclass(frozen=True)
class Subset:
    """The ordinary components of some of the n rows."""

    rows: Array  # n × p
    members: Array  # n, true or false
    covariance: Covariance
    standardize: bool
    spectrum: Spectrum

    @classmethod
    def of(cls, rows: Array, members: Array, standardize: bool = False) -> "Subset":
        covariance = Moments.of(Rows(rows[members])).covariance()
        return cls(rows, members, covariance, standardize, decompose(covariance, standardize))

    @property
    def centred(self) -> Array:
        return (self.rows - self.covariance.means) / self.covariance.scale(self.standardize)

    def q(self, k: int) -> Array:
        return squared_residuals(self.centred, self.spectrum.leading_vectors(k))

    def optimism(self, k: int) -> Array:
        """Return how many times larger each row's Q would be if the row were not a member."""
        ratios = np.ones(len(self.rows))
        n = self.covariance.n
        if n >= plentiful_rows(self.covariance.size, k) or self.spectrum.rank <= k:
            return ratios
        axes = self.spectrum.leading_vectors(self.spectrum.rank)
        own = self.centred[self.members]
        held_out = LeaveOneOutQ(n, k, self.spectrum.values, axes, self.standardize).q(own, np.ones(len(own)))
        fitted = squared_residuals(own, axes[:, :k])
        ratios[self.members] = np.divide(held_out, fitted, out=np.ones(len(own)), where=fitted > 0)
        return ratios


@dataclass(frozen=True)
class RobustEstimate:
    covariance: Covariance
    # Marks the rows that lie near the subspace, and so decided it.
    near: Array  # n


def squared_residuals(centred: Array, axes: Array) -> Array:
    """Return Q of each row of an n × p matrix, off the p × k axes."""
    residuals = centred - centred @ axes @ axes.T
    return np.asarray(np.einsum("ij,ij->i", residuals, residuals))


def least_outlying(rows: Array, seed: int) -> Subset:
    """Return the core: the 75% of the rows that stand out least."""
    order = outlyingness(rows, np.random.default_rng(seed)).argsort(kind="stable")
    members = np.zeros(len(rows), dtype=bool)
    members[order[: covered(len(rows))]] = True
    return Subset.of(rows, members)


def robpca(core: Subset, k: int, seed: int) -> RobustEstimate:
    """Return the MCD's covariances within the k-dimensional subspace, plus those of the near rows' residuals off it."""
    near = _near_subspace(_near_subspace(core, k), k)
    axes = near.spectrum.leading_vectors(k)
    centred = near.centred
    scores = centred @ axes
    within = reweighted_mcd(scores, core.members, np.random.default_rng(seed))
    scatter = Scatter.of_rows((axes @ within.root).T)
    dropped = near.spectrum.values[k:]
    if len(dropped):
        # Q is about a scaled χ² with this many degrees of freedom (Box 1954), and its tail was cut off.
        shares = dropped / dropped.sum()
        factor = consistency(REGULAR_SHARE, 1 / (shares @ shares)) / (near.covariance.n - 1)
        scatter += Scatter.of_rows((centred - scores @ axes.T)[near.members] * np.sqrt(factor))
    means = near.covariance.means + axes @ within.centre
    return RobustEstimate(replace(near.covariance, means=means, scatter=scatter), near.members)


def _near_subspace(fitted: Subset, k: int) -> Subset:
    """Return the rows whose distance from the subspace is regular. The cube root of Q is near normal."""
    q = fitted.q(k)
    if fitted.spectrum.rank <= k:
        # The members lie in the subspace, and so does any row whose residual is as negligible beside their spread.
        limit = max(q[fitted.members].max(), np.finfo(float).eps * fitted.spectrum.trace)
        return Subset.of(fitted.rows, q <= limit)
    q *= fitted.optimism(k)
    spread = cube_root_spread(q)
    roots = np.cbrt(q)
    limit = spread.mean + spread.deviation * float(normal_quantile(REGULAR_SHARE))
    return Subset.of(fitted.rows, roots <= max(limit, np.sort(roots)[covered(len(q)) - 1]))


def cube_root_spread(q: Array) -> Spread:
    """Return the robust mean and deviation of the cube roots of n values of Q."""
    (centre,), (deviation,) = reweighted_estimates(np.cbrt(q)[None])
    return Spread(covered(len(q)), float(centre), float(deviation))
