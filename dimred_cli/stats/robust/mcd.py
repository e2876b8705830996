"""The reweighted minimum covariance determinant, by FAST-MCD (Rousseeuw and Van Driessen 1999)."""

from collections.abc import Iterable

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.frozen import frozen
from dimred_cli.stats.robust.univariate import REGULAR_SHARE, consistency, covered

_STARTS = 250
_FINALISTS = 10
# Starts are tried on a sample of this many rows, or of five for each dimension if that is more.
_SAMPLE_ROWS = 600
_MOST_STEPS = 100
# A variable with less of its variance left by the others is a combination of them.
_SINGULAR = 1e-12


class ExactFit(Unavailable):
    """Three quarters of the rows have no spread in some direction."""


@frozen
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
    return _by_volume(_concentrated(rows, found, _MOST_STEPS) for found in finalists)[0]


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
