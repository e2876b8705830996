"""The share of clean normal rows, fitted and new, that the limits flag at alpha = 1%. Usage: outliers.py [ROWS].

Each cell of the grid is drawn until ROWS fitted rows have been judged, and each shape shows its lowest and highest
cell. It calls the functions that pca calls, since reading so many tables would take hours.
"""

import sys
from functools import partial
from itertools import product
from math import ceil
from multiprocessing import Pool

import numpy as np
from threadpoolctl import threadpool_limits
from timing import print_header, print_row

from dimred_cli.stats.eigen import decompose
from dimred_cli.stats.moments import Moments
from dimred_cli.stats.outliers import LeaveOneOutQ, MeanAndDeviation, fitted_limits, large_sample_rows, new_limits
from dimred_cli.stats.rows import Rows

ALPHA = 0.01
SHAPES = [(12, 5_000), (12, 200), (40, 2_000), (30, 30), (200, 1_000), (200, 20), (400, 20), (1_000, 50), (5_000, 50)]
KS = (1, 2, 3, 8)
# The size of three components' loadings, beside noise of variance 1.
STRENGTHS = (0, 0.15, 1)
MIN_FITS = 10


def spread(values):
    return MeanAndDeviation(len(values), values.mean(), values.std(ddof=1))


def flagged(random, n, p, strength, standardize):
    """Yield, for each k, the flagged shares of one table's n fitted rows and of as many new ones."""
    loadings = strength * random.standard_normal((3, p)) * [[1], [0.75], [0.5]]
    rows = random.standard_normal((2 * n, p)) + random.standard_normal((2 * n, 3)) @ loadings
    covariance = Moments.of(Rows(rows[:n])).covariance()
    rows = (rows - covariance.means) / covariance.scale(standardize)
    spectrum = decompose(covariance, standardize)
    axes = spectrum.leading_vectors(spectrum.rank)
    for k in KS:
        squares = (rows @ axes[:, :k]) ** 2
        t2 = squares @ (1 / spectrum.values[:k])
        q = (rows**2).sum(axis=1) - squares.sum(axis=1)
        fitted_q = None
        roots = None
        if n < large_sample_rows(p, k):
            fitted_q = spread(q[:n])
            roots = spread(np.cbrt(LeaveOneOutQ(n, k, spectrum.values, axes, standardize).q(rows[:n], np.ones(n))))
        fitted = fitted_limits(n, k, spectrum.values[k:], fitted_q, ALPHA)
        new = new_limits(n, k, spectrum.values[k:], roots, ALPHA)
        yield ((t2 > fitted.t2) | (q > fitted.q))[:n].mean(), ((t2 > new.t2) | (q > new.q))[n:].mean()


def cells(rows, n, p, case):
    seed, (strength, standardize) = case
    random = np.random.default_rng([n, p, seed])
    fits = max(MIN_FITS, ceil(rows / n))
    with threadpool_limits(1):
        return np.mean([list(flagged(random, n, p, strength, standardize)) for _ in range(fits)], axis=0)


if __name__ == "__main__":
    rows = int(sys.argv[1]) if sys.argv[1:] else 12_000
    cases = list(enumerate(product(STRENGTHS, (False, True))))
    print_header("Rows × variables", "Fitted rows", "New rows")
    with Pool() as pool:
        for n, p in SHAPES:
            shares = np.vstack(pool.map(partial(cells, rows, n, p), cases))
            print_row(f"{n:,} × {p:,}", *(f"{column.min():.1%} to {column.max():.1%}" for column in shares.T))
