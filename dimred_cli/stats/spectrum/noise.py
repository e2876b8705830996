"""The eigenvalues of independent noise, drawn without simulating rows, so that the cost does not grow with n."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.frozen import frozen
from dimred_cli.stats.moments.covariance import Covariance

DRAWS = 200
_FEWEST_DRAWS = 20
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


@frozen
class Noise:
    line: Array  # the 95th percentile of each eigenvalue, descending
    draws: int


@frozen
class _Batch:
    """Draws that share a stream of random numbers."""

    random: "np.random.Generator"
    count: int


@frozen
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
    count = draws or int(np.clip(_BUDGET / cost, _FEWEST_DRAWS, DRAWS))
    batch = max(1, int(_BATCH_COST / cost))
    stack = batch * (1 + _FEW_EIGENVALUES // (batch * model.rank))

    def stack_from(first: int) -> Array:
        starts = range(first, min(first + stack, count), batch)
        return draw([_Batch(np.random.default_rng([seed, start]), min(batch, count - start)) for start in starts])

    bytes_each = 40 * stack * model.rank * p
    eigenvalues = np.vstack(list(spread(stack_from, range(0, count, stack), bytes_each)))
    return Noise(np.quantile(eigenvalues, 0.95, axis=0), count)
