"""The eigenvalues of independent noise, drawn without simulating rows, so that the cost does not grow with n."""

from dataclasses import dataclass

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.engine.ordered import Engine
from dimred_cli.stats.moments.covariance import Covariance

DRAWS = 200
_FEWEST_DRAWS = 20
# About a second's arithmetic.
_BUDGET = 2.5e9


@dataclass(frozen=True)
class Noise:
    # The 95th percentile of each eigenvalue.
    line: Array
    draws: int


@dataclass(frozen=True)
class _Model:
    p: int
    freedom: int
    # None for correlations.
    deviations: Array | None
    inflation: Array | None
    reduced: bool

    def exact(self, random: "np.random.Generator", count: int) -> Array:
        """Bartlett's decomposition of a Wishart matrix. NumPy lets other threads run only on a whole stack of them."""
        side = min(self.p, self.freedom)
        above, diagonal = np.triu(np.ones((side, self.p), dtype=bool), 1), np.arange(side)
        roots = np.zeros((count, side, self.p))
        for root in roots:
            root[above] = random.standard_normal(np.count_nonzero(above))
        roots[:, diagonal, diagonal] = np.sqrt(random.chisquare(float(self.freedom) - diagonal, (count, side)))
        if self.deviations is None:
            roots /= np.sqrt(np.einsum("nij,nij->nj", roots, roots))[:, None]
        else:
            roots *= self.deviations / np.sqrt(self.freedom)
        if self.inflation is None and not self.reduced:
            return np.linalg.eigvalsh(roots @ roots.mT)[:, ::-1]
        matrices, diagonal = roots.mT @ roots, np.arange(self.p)
        if self.inflation is not None:
            matrices *= np.outer(self.inflation, self.inflation)
            matrices[:, diagonal, diagonal] = 1
        if self.reduced:
            matrices[:, diagonal, diagonal] = (1 - 1 / np.linalg.inv(matrices)[:, diagonal, diagonal]).clip(0, 1)
        return np.linalg.eigvalsh(matrices)[:, ::-1]

    def approximate(self, random: "np.random.Generator", count: int) -> Array:
        return np.array([self._tridiagonal(random) for _ in range(count)])

    def _tridiagonal(self, random: "np.random.Generator") -> Array:
        """Dumitriu and Edelman's (2002) Wishart spectrum, given the trace and spread of a correlation matrix's."""
        from scipy.linalg import eigvalsh_tridiagonal

        p, m = float(self.p), float(self.freedom)
        side = int(min(p, m))
        main, beside = (random.chisquare(max(p, m) - np.arange(side)), random.chisquare(np.arange(side - 1, 0, -1)))
        values = eigvalsh_tridiagonal(main + np.append(0, beside), np.sqrt(main[:-1] * beside), lapack_driver="sterf")
        wanted, drawn = p + p * (p - 1) / m - p * p / side, p * p * (m + p + 1) / (m * p + 2) - p * p / side
        return p / side + (values[::-1] * p / values.sum() - p / side) * np.sqrt(wanted / drawn)


def noise_line(
    covariance: Covariance, standardize: bool, reduced: bool, draws: int | None, seed: int, engine: Engine
) -> Noise:
    p, freedom = covariance.size, max(1, round(covariance.n) - 1)
    if reduced and freedom < p:
        raise Unavailable("Squared multiple correlations need more rows than variables. Use the parallel rule.")
    # Sorted, so that the order of the columns does not change the draws.
    deviations = None if standardize else np.sort(covariance.deviations)
    inflation = None if covariance.inflation is None else np.sort(covariance.inflation)
    model, side = _Model(p, freedom, deviations, inflation, reduced), min(p, freedom)
    draw, cost = model.exact, side * p * (side + 100) * (2 if reduced else 1)
    if not draws and cost * DRAWS > _BUDGET and side >= 20 and standardize and not reduced and inflation is None:
        draw, cost = model.approximate, 50 * side**2
    count = draws or int(np.clip(_BUDGET / cost, _FEWEST_DRAWS, DRAWS))
    batch = max(1, int(4e7 / cost))

    def some_draws(first: int) -> Array:
        return draw(np.random.default_rng([seed, first]), min(batch, count - first))

    firsts = range(0, count, batch)
    batches = engine.map(some_draws, firsts, "Drawing noise", len(firsts), 40 * batch * side * p)
    ordered = np.sort(np.vstack(list(batches)), axis=0)
    # np.quantile would load numpy.ma, which takes longer than a small analysis.
    below, share = divmod(0.95 * (count - 1), 1)
    return Noise((1 - share) * ordered[int(below)] + share * ordered[min(int(below) + 1, count - 1)], count)
