"""The arithmetic of the rules that choose the number of components k, parallel analysis among them.

Eigenvalues are in descending order. Parallel analysis draws Wishart matrices instead of simulating rows, so its cost
does not grow with the number of rows n.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.stats.linalg import ROUNDING
from dimred_cli.stats.null_categories import NullCategories
from dimred_cli.stats.scatter import Covariance, safe_divisors

# A drop in the eigenvalues is compared with this many later steps. That many steps of a smooth spectrum seldom add up
# to less than a single one, and that many steps of noise are still small.
_TAIL_STEPS = 5

_MAX_DRAWS = 200
_MIN_DRAWS = 20
# Costs are counts of arithmetic operations. The default number of draws takes about a second.
_MAX_COST = 2.5e9
_BATCH_COST = 4e7
# NumPy releases the GIL only during a call that returns more eigenvalues than this.
_GIL_RELEASE_EIGENVALUES = 500

# A map that keeps the order of its items. It takes a function, the items, and the bytes of memory that one call needs.
OrderedMap = Callable[[Callable[[int], Array], range, float], Iterable[Array]]


class ErrorCurve(NamedTuple):
    """The cross-validated error at each number of components, and the number k that is chosen from it."""

    k: int
    means: Array  # the mean error at 0, 1, 2... components
    standard_errors: Array  # one for each mean


class ParallelAnalysis(NamedTuple):
    """The thresholds of parallel analysis, and the number of random matrices that they come from."""

    line: Array  # the 95th percentile of each eigenvalue, descending
    draws: int


def count_above(values: Array, line: Array | float) -> int:
    """Return how many leading values exceed a threshold by more than rounding.

    The threshold `line` is one number, or an array with one for each value. The count stops where that array ends.
    """
    thresholds = line[: len(values)] if isinstance(line, np.ndarray) else np.full(len(values), line)
    above = values[: len(thresholds)] > thresholds + ROUNDING * np.abs(thresholds)
    return len(above) if above.all() else int(above.argmin())


def components_for_variance(cumulative: Array, share: float) -> int:
    """Return the fewest components whose cumulative proportion of variance reaches `share`, or all if none does."""
    falling_short = int((cumulative < share - 1e-12).sum())
    return min(len(cumulative), falling_short + 1)


def eigenvalue_ratios(values: Array) -> Array:
    """Return the ratio of each positive eigenvalue to the next. The last ratio is to zero, and so is infinite."""
    return np.append(values[:-1] / values[1:], np.inf)


def has_sharp_drop(values: Array, k: int) -> bool:
    """Return whether the eigenvalues drop by a larger ratio after the kth than in the next five steps together."""
    tail = values[k : k + 1 + _TAIL_STEPS]
    return bool(values[k - 1] / tail[0] > tail[0] / tail[-1])


def elbow(values: Array) -> int:
    """Return how many eigenvalues precede the elbow of the scree plot, or 0 if there is none.

    The elbow is the point furthest below the straight line from the first eigenvalue to the last.
    """
    depths = np.linspace(values[0], values[-1], len(values)) - values
    return int(depths.argmax()) if depths.max() > ROUNDING * values[0] else 0


def empirical_kaiser_line(values: Array, n: float, p: int) -> Array:
    """Return the empirical Kaiser criterion's threshold for each eigenvalue (Braeken and van Assen 2017).

    It is (1 + √(p/n))² times the mean of that eigenvalue and the later ones, and at least 1.
    """
    mean_left = (p - np.cumsum(values) + values) / (p - np.arange(len(values)))
    return (mean_left * (1 + np.sqrt(p / n)) ** 2).clip(1)


def average_partials(correlation: Array, loadings: Array, blocks: Collection[slice] = ()) -> Array:
    """Return Velicer's (1976) mean squared partial correlation, after removing 0, 1, 2... of the p × k loadings.

    The indicators in each of `blocks` are first turned into uncorrelated dimensions, and pairs within a block do not
    count. The result ends early, before the first component whose removal would leave a dimension no variance.
    """
    dimensions = len(correlation) - len(blocks)
    sizes = np.array([block.stop - block.start - 1 for block in blocks])
    pairs = dimensions * (dimensions - 1) - (sizes * (sizes - 1)).sum()
    remaining = correlation.copy()
    means = []
    for column in [np.zeros(len(correlation)), *loadings.T]:
        remaining -= np.outer(column, column)
        covariances = _in_principal_axes(remaining, blocks) if blocks else remaining
        if np.diag(covariances).min() < 1e-10:
            break
        precisions = 1 / np.diag(covariances)
        off_diagonal_squares = precisions @ covariances**2 @ precisions - dimensions
        means.append(max(0, off_diagonal_squares) / pairs)
    return np.array(means)


def _in_principal_axes(covariances: Array, blocks: Collection[slice]) -> Array:
    """Return the covariances with each block's L indicators replaced by their own L − 1 principal components."""
    rotated = covariances.copy()
    for block in blocks:
        _, axes = np.linalg.eigh(covariances[block, block])
        rotated[block] = axes.T @ rotated[block]
        rotated[:, block] = rotated[:, block] @ axes
    kept = np.delete(np.arange(len(rotated)), [block.start for block in blocks])
    return rotated[np.ix_(kept, kept)]


def gavish_donoho_threshold(values: Array, n: float, p: int) -> float:
    """Return Gavish and Donoho's (2014) threshold for unknown noise, ω(β)·median singular value, as an eigenvalue."""
    count = len(values)
    beta = min(1.0, count / max(n, p))
    for_known_noise = 2 * (beta + 1) + 8 * beta / (beta + 1 + np.sqrt(beta**2 + 14 * beta + 1))
    median = (values[count // 2] ** 0.5 + values[(count - 1) // 2] ** 0.5) / 2
    return float(for_known_noise / _marchenko_pastur_median(beta) * median**2)


def _marchenko_pastur_median(beta: float) -> float:
    """Return the median of the Marchenko–Pastur distribution with aspect ratio β, by numerical integration."""
    # With x = 1 + β − 2√β·cos(angle), the density is smooth in the angle.
    edges = np.linspace(0, np.pi, 4_001)
    angles = (edges[1:] + edges[:-1]) / 2
    density = np.sin(angles) ** 2 / (1 + beta - 2 * np.sqrt(beta) * np.cos(angles))
    mass = np.append(0, np.cumsum(density))
    median_angle = np.interp(mass[-1] / 2, mass, edges)
    return float(1 + beta - 2 * np.sqrt(beta) * np.cos(median_angle))


def within_one_standard_error(errors: Array, weights: Array) -> ErrorCurve:
    """Return the error curve, with the least k within one standard error of the best (Breiman and others 1984).

    `errors` has a row for each fold, with its total error at k = 0, 1, 2..., and `weights` has each fold's size.
    """
    means = errors.sum(axis=0) / weights.sum()
    standard_errors = (errors / weights[:, None]).std(axis=0, ddof=1) / np.sqrt(len(weights))
    best = means.argmin()
    good_enough = means <= means[best] + standard_errors[best] + ROUNDING * means.max()
    return ErrorCurve(int(good_enough.argmax()), means, standard_errors)


def parallel_analysis(
    covariance: Covariance,
    standardize: bool,
    reduced: bool,
    draws: int | None,
    seed: int,
    parallel_map: OrderedMap | None = None,
) -> ParallelAnalysis:
    """Return the thresholds of parallel analysis (Horn 1965): each eigenvalue's 95th percentile under independence.

    A `reduced` matrix has squared multiple correlations on its diagonal, and raises `Unavailable` unless there are more
    rows than variables. If `draws` is None, as many are made as take about a second, from 20 to 200. The result is the
    same with any `parallel_map`, or none.
    """
    p = covariance.dimensions
    if reduced and round(covariance.n) <= p:
        raise Unavailable("Squared multiple correlations need more rows than variables. Use the parallel rule.")
    # These are sorted, so that the order of the columns does not change the draws.
    blocks = sorted(covariance.blocks.values(), key=lambda block: sorted(covariance.means[block].round(9)))
    categories = NullCategories(tuple(np.sort(covariance.means[block]) for block in blocks), covariance.n)
    deviations = None
    if not standardize:
        own = (np.linalg.eigvalsh(covariance.scatter.matrix[block, block])[1:].clip(0) ** 0.5 for block in blocks)
        deviations = np.concatenate([*own, np.sort(covariance.deviations[: covariance.numeric_count])])
    inflation = None if covariance.inflation is None else np.sort(covariance.inflation)
    model = _NullModel(
        p, covariance.n, covariance.heavy_shares, deviations, inflation, reduced, categories if blocks else None
    )

    draw = model.exact
    cost = model.rank * p * (model.rank + 100)
    if reduced:
        cost *= 2
    cost += 50 * categories.shuffled_rows * len(blocks) ** 2
    if not draws and cost * _MAX_DRAWS > _MAX_COST and model.allows_tridiagonal:
        draw = model.approximate
        cost = 50 * model.rank**2
    count = draws or int(np.clip(_MAX_COST / cost, _MIN_DRAWS, _MAX_DRAWS))
    per_batch = max(1, int(_BATCH_COST / cost))
    per_task = per_batch * (1 + _GIL_RELEASE_EIGENVALUES // (per_batch * model.rank))

    def task(first: int) -> Array:
        starts = range(first, min(first + per_task, count), per_batch)
        return draw([_DrawBatch(np.random.default_rng([seed, at]), min(per_batch, count - at)) for at in starts])

    firsts = range(0, count, per_task)
    bytes_each = 40 * per_task * model.rank * p
    eigenvalues = np.vstack(list(parallel_map(task, firsts, bytes_each) if parallel_map else map(task, firsts)))
    return ParallelAnalysis(np.quantile(eigenvalues, 0.95, axis=0), count)


def null_scatter_roots(
    random: "np.random.Generator", count: int, p: int, n: float, heavy_shares: Array | None
) -> Array:
    """Return `count` matrices r for which r′r is the scatter of p independent normal variables in n effective rows.

    `heavy_shares` are the heaviest rows' shares of the total weight. A few heavy rows raise the first eigenvalues more
    than n equal rows would, so they are drawn one by one. The other rows are drawn together, as their effective number
    of equal rows.
    """
    if heavy_shares is None:
        return _wishart_roots(random, count, p, max(1, round(n) - 1))
    rest_share = 1 - heavy_shares.sum()
    rest_rows = max(2, round(rest_share**2 / max(1 / n - heavy_shares @ heavy_shares, 1e-15)))
    rest = _wishart_roots(random, count, p, rest_rows - 1) * np.sqrt(rest_share / rest_rows)

    # The last point is the mean of the other rows.
    shares = np.append(heavy_shares, rest_share)
    points = random.standard_normal((count, len(shares), p))
    points[:, -1] /= np.sqrt(rest_rows)
    points -= (shares @ points)[:, None]
    rows = np.concatenate([points * np.sqrt(shares)[:, None], rest], axis=1) * np.sqrt(n)
    return np.asarray(np.linalg.qr(rows, mode="r"))


def _wishart_roots(random: "np.random.Generator", count: int, p: int, df: int) -> Array:
    """Return count × rank × p triangular matrices r for which r′r is Wishart, by Bartlett's decomposition."""
    rank = min(p, df)
    above = np.triu(np.ones((rank, p), dtype=bool), 1)
    roots = np.zeros((count, rank, p))
    for root in roots:
        root[above] = random.standard_normal(np.count_nonzero(above))
    diagonal = np.arange(rank)
    roots[:, diagonal, diagonal] = np.sqrt(random.chisquare(float(df) - diagonal, (count, rank)))
    return roots


class _DrawBatch(NamedTuple):
    """A number of draws that share one stream of random numbers."""

    random: "np.random.Generator"
    draws: int


@dataclass(frozen=True)
class _NullModel:
    """The null model of parallel analysis: n effective rows of p independent normal variables."""

    p: int
    n: float
    heavy_shares: Array | None  # the shares of the total weight that the heaviest rows have
    deviations: Array | None  # p, or None for correlations
    inflation: Array | None  # p: how much categorising each variable inflates the error of its correlations
    # A reduced matrix has squared multiple correlations on its diagonal.
    reduced: bool
    # The categorical columns whose dimensions are the leading variables.
    categories: NullCategories | None = None

    @property
    def df(self) -> int:
        """The degrees of freedom of the scatter."""
        return max(1, round(self.n) - 1)

    @property
    def rank(self) -> int:
        """The rank of the scatter, which is its number of positive eigenvalues."""
        return min(self.p, self.df)

    @property
    def allows_tridiagonal(self) -> bool:
        """Whether `approximate` applies: to unreduced Pearson correlations of rank ≥ 20, without heavy rows."""
        is_plain = self.deviations is None and self.inflation is None and self.heavy_shares is None
        return self.rank >= 20 and is_plain and not self.reduced and not self.categories

    def exact(self, batches: Sequence[_DrawBatch]) -> Array:
        """Return a row of eigenvalues for each draw, by decomposing the drawn matrices."""
        roots = np.concatenate(
            [null_scatter_roots(batch.random, batch.draws, self.p, self.n, self.heavy_shares) for batch in batches]
        )
        if self.categories:
            for root, random in zip(roots, (batch.random for batch in batches for _ in range(batch.draws))):
                self.categories.impose(root, random)
            roots[:, :, : self.categories.dimensions] *= np.sqrt(self.df)
        if self.deviations is None:
            roots /= safe_divisors(np.sqrt(np.einsum("nij,nij->nj", roots, roots)))[:, None]
        else:
            roots *= self.deviations / np.sqrt(self.df)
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

    def approximate(self, batches: Sequence[_DrawBatch]) -> Array:
        """Return a row of eigenvalues for each draw, at a cost that grows with the rank's square, not its cube."""
        return np.array([self._tridiagonal_eigenvalues(batch.random) for batch in batches for _ in range(batch.draws)])

    def _tridiagonal_eigenvalues(self, random: "np.random.Generator") -> Array:
        """Return the eigenvalues of one draw from Dumitriu and Edelman's (2002) tridiagonal Wishart model.

        They are rescaled to the trace and the expected dispersion of a correlation matrix's eigenvalues.
        """
        from scipy.linalg import eigvalsh_tridiagonal

        p = float(self.p)
        m = float(self.df)
        main = random.chisquare(max(p, m) - np.arange(self.rank))
        off_diagonal = random.chisquare(np.arange(self.rank - 1, 0, -1))
        values = eigvalsh_tridiagonal(
            main + np.append(0, off_diagonal), np.sqrt(main[:-1] * off_diagonal), lapack_driver="sterf"
        )
        values = values[::-1] * p / values.sum()
        # Each dispersion is the expected sum of the eigenvalues' squared distances from their mean.
        target_dispersion = p + p * (p - 1) / m - p * p / self.rank
        drawn_dispersion = p * p * (m + p + 1) / (m * p + 2) - p * p / self.rank
        mean = p / self.rank
        return mean + (values - mean) * np.sqrt(target_dispersion / drawn_dispersion)
