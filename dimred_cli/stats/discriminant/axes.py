"""Fisher's discriminant axes from class moments, and classification on them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.moments.covariance import RANK_TOLERANCE, dependent_variables
from dimred_cli.stats.moments.pooled import Moments, is_constant
from dimred_cli.stats.moments.scatter import Scatter, nonzero

# Rounding grows with the condition number on the quick route by the Gram matrix, and with its root by the SVD.
_MOST_GRAM_CONDITION, _MOST_CONDITION = 1e7, 1e22


@dataclass(frozen=True)
class Target:
    formula: str
    # The diagonal of T, from that of the within-class scatter.
    diagonal: Callable[[Array], Array]


TARGETS = {
    "diagonal": Target("diag(Sw)", lambda within: within),
    "sphere": Target("(trace Sw / p) I", lambda within: np.full(len(within), within.mean())),
    "identity": Target("I", np.ones_like),
}


class Singular(Exception):
    """The within-class scatter cannot be inverted. The caller knows the names, and so words the message."""

    def __init__(self, cause: str, positions: Array | None = None) -> None:
        super().__init__(cause)
        self.cause, self.positions = cause, [] if positions is None else positions.tolist()


@dataclass(frozen=True)
class Axes:
    eigenvalues: Array
    # Scaled so that scores have variance 1 within classes.
    coefficients: Array
    shrinkage: float


def separators(moments: Moments) -> Array:
    """The variables that are constant within every class."""
    return np.flatnonzero(is_constant(moments.within.diagonal / moments.n, np.abs(moments.means).max(axis=0)))


def discriminant_axes(moments: Moments, shrinkage: float | str | None, toward: str) -> Axes:
    freedom = moments.n - len(moments.labels)
    if moments.rows <= len(moments.labels) or freedom <= 0:
        raise Singular("no replicates")
    if len(constant := separators(moments)) and (
        not shrinkage or toward == "diagonal" or len(constant) == moments.size
    ):
        raise Singular("separator", constant)
    target = TARGETS[toward].diagonal(moments.within.diagonal)
    gamma = _oas(moments.within, target, freedom) if shrinkage == "auto" else float(shrinkage or 0)
    if not gamma and moments.size > moments.rows - len(moments.labels):
        raise Singular("too wide")
    units, whiten = whitening(moments.within, gamma, target)
    left, singular, _ = np.linalg.svd(whiten((moments.between_root / units).T), full_matrices=False)
    eigenvalues = singular[: len(moments.labels) - 1] ** 2
    # Class means can agree, or lie on a line, only to the precision at which they are stored.
    rounding = moments.n * ((16 * np.finfo(float).eps * np.abs(moments.means).max(axis=0) / units) ** 2).sum()
    rank = int((eigenvalues > max(RANK_TOLERANCE * eigenvalues.max(initial=0), rounding, 1e-28)).sum())
    return Axes(eigenvalues[:rank], whiten(left[:, :rank]) / units[:, None] * np.sqrt(freedom), gamma)


def whitening(within: Scatter, gamma: float, target: Array) -> tuple[Array, Callable[[Array], Array]]:
    """Units u, and multiplication by M^(-1/2), where diag(u)·M·diag(u) is the shrunken scatter."""
    if within.is_wide and gamma:
        units = np.sqrt(target)
        return units, _wide_whitening(within.root / units, gamma)
    matrix = (1 - gamma) * within.matrix + gamma * np.diag(target)
    units = np.sqrt(np.diag(matrix))
    matrix /= np.outer(units, units)
    values, vectors = np.linalg.eigh(matrix)
    if values[0] <= RANK_TOLERANCE * values[-1]:
        raise Singular("dependent", dependent_variables(matrix))
    return units, lambda columns: (vectors / np.sqrt(values)) @ (vectors.T @ columns)


def _wide_whitening(root: Array, gamma: float) -> Callable[[Array], Array]:
    """Multiplication by M^(-1/2) for M = (1 − γ)·root'root + γI, which is γI outside the span of the rows."""
    values, vectors = np.linalg.eigh(root @ root.T)
    outside, largest = np.sqrt(gamma), (1 - gamma) * values[-1]
    if largest > _MOST_CONDITION * gamma:
        raise Singular("faint shrinkage")
    if largest > _MOST_GRAM_CONDITION * gamma:
        basis, singular, _ = np.linalg.svd(root.T, full_matrices=False)
        change = 1 / np.sqrt((1 - gamma) * singular**2 + gamma) - 1 / outside
        return lambda columns: columns / outside + basis @ (change[:, None] * (basis.T @ columns))
    # This form of the difference stays exact as a value nears zero.
    inside = np.sqrt((1 - gamma) * values.clip(0) + gamma)
    core = (vectors * ((gamma - 1) / (inside * outside * (inside + outside)))) @ vectors.T
    return lambda columns: columns / outside + root.T @ (core @ (root @ columns))


def _oas(within: Scatter, target: Array, freedom: float) -> float:
    """The oracle approximating shrinkage of Chen and others (2010), on the scale where the target is a sphere."""
    scaled, p = within.scaled(target**-0.5), within.size
    mean = scaled.diagonal.mean()
    products = scaled.root @ scaled.root.T if scaled.is_wide else scaled.matrix
    squares = ((products / mean) ** 2).sum()
    share = min(1.0, (squares + p**2) / max((freedom + 1) * (squares - p), 1e-300))
    # The same blend, for a target whose trace is not the scatter's.
    return float(share * mean / (1 - share + share * mean))


def structure(within: Scatter, coefficients: Array) -> Array:
    """Pooled within-class correlations between variables and scores."""
    products = within.times(coefficients)
    spreads = np.sqrt((coefficients * products).sum(axis=0).clip(0))
    return (products / nonzero(np.sqrt(within.diagonal))[:, None] / nonzero(spreads)).clip(-1, 1)


def wilks_tests(eigenvalues: Array, n: float, p: int, classes: int) -> tuple[Array, Array, Array, Array]:
    """For each axis and those after it: Wilks' lambda, Bartlett's χ², its degrees of freedom and p."""
    from scipy.special import chdtrc

    logs, earlier = np.log1p(eigenvalues)[::-1].cumsum()[::-1], np.arange(len(eigenvalues))
    rows = n - 1 - (p + classes) / 2
    chi2, df = (rows if rows > 0 else np.nan) * logs, (p - earlier) * (classes - 1 - earlier)
    return np.exp(-logs), chi2, df, chdtrc(df, chi2)


def univariate_tests(moments: Moments) -> tuple[Array, Array, Array]:
    """Each variable's Wilks' lambda, F and p."""
    from scipy.special import fdtrc

    within, between = moments.within.diagonal, (moments.between_root**2).sum(axis=0)
    first, second = len(moments.labels) - 1, moments.n - len(moments.labels)
    f = np.where(within > 0, between / first / (nonzero(within) / second), np.inf)
    return within / (within + between), f, fdtrc(first, second, f)


def posteriors(distances: Array, priors: Array) -> Array:
    """From squared distances to each class, in within-class deviations."""
    with np.errstate(divide="ignore", under="ignore"):
        logs = np.log(priors) - distances / 2
        odds = np.exp(logs - logs.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def relative_distances(scores: Array, centroids: Array) -> Array:
    """Squared distances, less each row's own squared length, which no comparison of classes needs."""
    return (centroids**2).sum(axis=1) - 2 * scores @ centroids.T


@dataclass(frozen=True)
class LeaveOneOut:
    """Posteriors as if refitted without each row, by a rank-one update. Exact for plain LDA on every axis."""

    mean: Array
    whitener: Array
    centres: Array
    counts: Array
    # None for priors in proportion to the remaining rows.
    priors: Array | None

    @classmethod
    def of(cls, moments: Moments, priors: Array | None) -> "LeaveOneOut":
        units, whiten = whitening(moments.within, 0, np.zeros(moments.size))
        whitener = whiten(np.eye(moments.size)) / units[:, None]
        return cls(moments.mean, whitener, (moments.means - moments.mean) @ whitener, moments.counts, priors)

    def __call__(self, values: Array, classes: Array) -> Array:
        rows, points = np.arange(len(values)), (values - self.mean) @ self.whitener
        own, alone = points - self.centres[classes], self.counts[classes] == 1
        boost = np.where(alone, 0, self.counts[classes] / (self.counts[classes] - 1).clip(1))
        length = (own**2).sum(axis=1)
        if ((remaining := 1 - boost * length) < 1e-10).any():
            raise Singular("one row")
        squares = (points**2).sum(axis=1, keepdims=True) + relative_distances(points, self.centres)
        along = (own * points).sum(axis=1, keepdims=True) - own @ self.centres.T
        # Its own class's mean moves away from a row that leaves.
        squares[rows, classes], along[rows, classes] = boost**2 * length, boost * length
        freedom = self.counts.sum() - len(self.counts) - 1 + alone
        priors = np.tile(self.counts if self.priors is None else self.priors, (len(values), 1))
        priors[rows, classes] = priors[rows, classes] - 1 if self.priors is None else priors[rows, classes] * ~alone
        return posteriors(freedom[:, None] * (squares + (boost / remaining)[:, None] * along**2), priors)
