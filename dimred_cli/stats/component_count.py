"""The eigenvalues of independent noise, drawn without simulating rows, so that the cost does not grow with n."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.stats.linalg import ROUNDING
from dimred_cli.stats.scatter import Covariance

# PART: The arithmetic of the rules that choose k. Eigenvalues are in descending order.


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


@dataclass(frozen=True)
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


# PART: The eigenvalues of independent noise, drawn without simulating rows, so that the cost does not grow with n.


DRAWS = 200
_MIN_DRAWS = 20
# Costs count arithmetic operations, and the budget is about a second's worth.
_BUDGET = 2.5e9
_BATCH_COST = 4e7
# NumPy lets other threads run only during a call that gives more eigenvalues than this.
_FEW_EIGENVALUES = 500

# An ordered map takes the work, its items, and the bytes that the work on one item holds.
Spread = Callable[[Callable[[int], Array], range, float], Iterable[Array]]


def serially(work: Callable[[int], Array], items: range, bytes_each: float) -> Iterable[Array]:
    """Return the work on each item, done in turn in this thread."""
    return map(work, items)


@dataclass(frozen=True)
class Noise:
    line: Array  # the 95th percentile of each eigenvalue, descending
    draws: int


@dataclass(frozen=True)
class _Batch:
    """Draws that share a stream of random numbers."""

    random: "np.random.Generator"
    count: int


@dataclass(frozen=True)
class _Model:
    p: int
    n: float
    heavy_shares: Array | None
    deviations: Array | None  # p, or None for correlations
    inflation: Array | None  # p
    # A reduced matrix has squared multiple correlations on its diagonal.
    reduced: bool

    @property
    def freedom(self) -> int:
        return max(1, round(self.n) - 1)

    @property
    def rank(self) -> int:
        return min(self.p, self.freedom)

    @property
    def can_approximate(self) -> bool:
        is_plain = self.deviations is None and self.inflation is None and self.heavy_shares is None
        return self.rank >= 20 and is_plain and not self.reduced

    def exact(self, batches: Sequence[_Batch]) -> Array:
        """Return a row of eigenvalues for each draw."""
        roots = np.concatenate(
            [noise_roots(batch.random, batch.count, self.p, self.n, self.heavy_shares) for batch in batches]
        )
        if self.deviations is None:
            roots /= np.sqrt(np.einsum("nij,nij->nj", roots, roots))[:, None]
        else:
            roots *= self.deviations / np.sqrt(self.freedom)
        if self.inflation is None and not self.reduced:
            return np.linalg.eigvalsh(roots @ roots.mT)[:, ::-1]
        matrices = roots.mT @ roots
        diagonal = np.arange(self.p)
        if self.inflation is not None:
            matrices *= np.outer(self.inflation, self.inflation)
            matrices[:, diagonal, diagonal] = 1
        if self.reduced:
            precisions = np.linalg.inv(matrices)[:, diagonal, diagonal]
            matrices[:, diagonal, diagonal] = (1 - 1 / precisions).clip(0, 1)
        return np.linalg.eigvalsh(matrices)[:, ::-1]

    def approximate(self, batches: Sequence[_Batch]) -> Array:
        """Return a row of eigenvalues for each draw, at a cost that grows with the rank's square and not its cube."""
        return np.array([self._tridiagonal(batch.random) for batch in batches for _ in range(batch.count)])

    def _tridiagonal(self, random: "np.random.Generator") -> Array:
        """Return Dumitriu and Edelman's (2002) Wishart spectrum, with a correlation matrix's trace and spread."""
        from scipy.linalg import eigvalsh_tridiagonal

        p = float(self.p)
        m = float(self.freedom)
        main = random.chisquare(max(p, m) - np.arange(self.rank))
        beside = random.chisquare(np.arange(self.rank - 1, 0, -1))
        values = eigvalsh_tridiagonal(main + np.append(0, beside), np.sqrt(main[:-1] * beside), lapack_driver="sterf")
        values = values[::-1] * p / values.sum()
        # Each spread is the expected sum of the eigenvalues' squared distances from their mean.
        wanted_spread = p + p * (p - 1) / m - p * p / self.rank
        drawn_spread = p * p * (m + p + 1) / (m * p + 2) - p * p / self.rank
        mean = p / self.rank
        return mean + (values - mean) * np.sqrt(wanted_spread / drawn_spread)


def wishart_roots(random: "np.random.Generator", count: int, p: int, freedom: int) -> Array:
    """Return count × rank × p triangles r for which r′r is a Wishart matrix, by Bartlett's decomposition."""
    rank = min(p, freedom)
    above = np.triu(np.ones((rank, p), dtype=bool), 1)
    roots = np.zeros((count, rank, p))
    for root in roots:
        root[above] = random.standard_normal(np.count_nonzero(above))
    diagonal = np.arange(rank)
    roots[:, diagonal, diagonal] = np.sqrt(random.chisquare(float(freedom) - diagonal, (count, rank)))
    return roots


def noise_roots(random: "np.random.Generator", count: int, p: int, n: float, heavy_shares: Array | None) -> Array:
    """Return count matrices r for which r′r is the scatter of p unrelated normal variables over n effective rows.

    A few heavy rows raise the first eigenvalues more than n equal rows would, so those rows are drawn one by one. The
    other rows are drawn together, as the number of equal rows that they are worth.
    """
    if heavy_shares is None:
        return wishart_roots(random, count, p, max(1, round(n) - 1))
    rest_share = 1 - heavy_shares.sum()
    rest_rows = max(2, round(rest_share**2 / max(1 / n - heavy_shares @ heavy_shares, 1e-15)))
    rest = wishart_roots(random, count, p, rest_rows - 1) * np.sqrt(rest_share / rest_rows)

    # The last point is the mean of the other rows.
    shares = np.append(heavy_shares, rest_share)
    points = random.standard_normal((count, len(shares), p))
    points[:, -1] /= np.sqrt(rest_rows)
    points -= (shares @ points)[:, None]
    rows = np.concatenate([points * np.sqrt(shares)[:, None], rest], axis=1) * np.sqrt(n)
    return np.asarray(np.linalg.qr(rows, mode="r"))


def noise_line(
    covariance: Covariance, standardize: bool, reduced: bool, draws: int | None, seed: int, spread: Spread = serially
) -> Noise:
    """Return the line of parallel analysis (Horn 1965): how high each eigenvalue of unrelated variables reaches.

    Without a number of `draws`, as many are made as the budget allows. The result does not depend on `spread`.
    """
    p = covariance.size
    if reduced and round(covariance.n) <= p:
        raise Unavailable("Squared multiple correlations need more rows than variables. Use the parallel rule.")
    # These are sorted, so that the order of the columns does not change the draws.
    deviations = None if standardize else np.sort(covariance.deviations)
    inflation = None if covariance.inflation is None else np.sort(covariance.inflation)
    model = _Model(p, covariance.n, covariance.heavy_shares, deviations, inflation, reduced)

    draw = model.exact
    cost = model.rank * p * (model.rank + 100)
    if reduced:
        cost *= 2
    if not draws and cost * DRAWS > _BUDGET and model.can_approximate:
        draw = model.approximate
        cost = 50 * model.rank**2
    count = draws or int(np.clip(_BUDGET / cost, _MIN_DRAWS, DRAWS))
    batch = max(1, int(_BATCH_COST / cost))
    stack = batch * (1 + _FEW_EIGENVALUES // (batch * model.rank))

    def stack_from(first: int) -> Array:
        starts = range(first, min(first + stack, count), batch)
        return draw([_Batch(np.random.default_rng([seed, start]), min(batch, count - start)) for start in starts])

    bytes_each = 40 * stack * model.rank * p
    eigenvalues = np.vstack(list(spread(stack_from, range(0, count, stack), bytes_each)))
    return Noise(np.quantile(eigenvalues, 0.95, axis=0), count)
