"""The chance that each of n rows belongs to each of g normal classes with one covariance matrix."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.linalg import RANK_TOLERANCE, dependent_variables
from dimred_cli.stats.moments import Moments, is_constant
from dimred_cli.stats.scatter import Scatter, nonzero

# PART: Why a within-class scatter cannot be inverted.


class Cause(Enum):
    # No class has two rows.
    NO_REPLICATES = auto()
    # Some variable is constant within every class.
    SEPARATOR = auto()
    # There are more variables than rows less classes.
    TOO_WIDE = auto()
    # Within classes, some variables are combinations of each other.
    DEPENDENT = auto()
    # The shrinkage is lost in rounding.
    FAINT_SHRINKAGE = auto()
    # Leaving out one row leaves some direction without spread.
    ONE_ROW = auto()


class Singular(Exception):
    """It gives the positions of the variables at fault. The caller knows their names, and so words the message."""

    def __init__(self, cause: Cause, positions: Array | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.positions: list[int] = [] if positions is None else positions.tolist()


# PART: The within-class scatter Sw, shrunk to (1 − γ)·Sw + γ·T for a diagonal target T, and its inverse root.


# Rounding grows with the condition number on the quick route by the Gram matrix, and with its root by the SVD.
_MAX_GRAM_CONDITION = 1e7
_MAX_CONDITION = 1e22


@dataclass(frozen=True)
class Target:
    formula: str
    # It returns the diagonal of T, given that of Sw.
    diagonal: Callable[[Array], Array]


def _own_variances(within: Array) -> Array:
    return within


def _mean_variance(within: Array) -> Array:
    return np.full(len(within), within.mean())


TARGETS = {
    "diagonal": Target("diag(Sw)", _own_variances),
    "sphere": Target("(trace Sw / p) I", _mean_variance),
    "identity": Target("I", np.ones_like),
}


def oracle_shrinkage(within: Scatter, target: Array, freedom: float) -> float:
    """Return the oracle approximating shrinkage γ of Chen and others (2010), on the scale where T is a sphere.

    For S with trace p, that is (trace S² + p²)/((freedom + 1)(trace S² − p)), and at most 1.
    """
    p = within.size
    scaled = within.scaled(target**-0.5)
    mean = scaled.diagonal.mean()
    products = scaled.gram if scaled.is_wide else scaled.matrix
    squares = ((products / mean) ** 2).sum()
    share = min(1.0, (squares + p**2) / max((freedom + 1) * (squares - p), 1e-300))
    # This gives the same blend for a target whose trace is not the scatter's.
    return float(share * mean / (1 - share + share * mean))


def whitening(within: Scatter, gamma: float, target: Array) -> tuple[Array, Callable[[Array], Array]]:
    """Return p units u, and a function that multiplies p × k columns by M^(−1/2).

    The shrunken scatter is diag(u)·M·diag(u). Taking the units out first keeps small variables accurate.
    """
    if within.is_wide and gamma != 0:
        units = np.sqrt(target)
        return units, _wide_whitening(within.scaled(1 / units), gamma)
    matrix = (1 - gamma) * within.matrix + gamma * np.diag(target)
    units = np.sqrt(np.diag(matrix))
    matrix /= np.outer(units, units)
    values, vectors = np.linalg.eigh(matrix)
    if values[0] <= RANK_TOLERANCE * values[-1]:
        raise Singular(Cause.DEPENDENT, dependent_variables(matrix))
    return units, partial(_whiten_by_eigenvectors, values, vectors)


def _wide_whitening(scatter: Scatter, gamma: float) -> Callable[[Array], Array]:
    """Return multiplication by M^(−1/2) for M = (1 − γ)·scatter + γI, which is γI outside the span of the rows."""
    values, vectors = np.linalg.eigh(scatter.gram)
    outside = np.sqrt(gamma)
    largest = (1 - gamma) * values[-1]
    if largest > _MAX_CONDITION * gamma:
        raise Singular(Cause.FAINT_SHRINKAGE)
    if largest > _MAX_GRAM_CONDITION * gamma:
        basis, singular_values, _ = np.linalg.svd(scatter.root.T, full_matrices=False)
        change = 1 / np.sqrt((1 - gamma) * singular_values**2 + gamma) - 1 / outside
        return partial(_whiten_by_svd, outside, basis, change)
    inside = np.sqrt((1 - gamma) * values.clip(0) + gamma)
    # This is (1/inside − 1/outside)/value, in a form that stays exact as a value nears zero.
    change = (gamma - 1) / (inside * outside * (inside + outside))
    return partial(_whiten_by_gram, outside, scatter, (vectors * change) @ vectors.T)


def _whiten_by_eigenvectors(values: Array, vectors: Array, columns: Array) -> Array:
    return (vectors / np.sqrt(values)) @ (vectors.T @ columns)


def _whiten_by_svd(outside: float, basis: Array, change: Array, columns: Array) -> Array:
    return columns / outside + basis @ (change[:, None] * (basis.T @ columns))


def _whiten_by_gram(outside: float, scatter: Scatter, core: Array, columns: Array) -> Array:
    return columns / outside + scatter.row_sums(core @ scatter.row_scores(columns))


# PART: Fisher's discriminant axes, from the moments of p variables in g classes.


@dataclass(frozen=True)
class Axes:
    eigenvalues: Array  # k, descending
    coefficients: Array  # p × k, scaled so that scores have variance 1 within classes
    shrinkage: float


def separators(moments: Moments) -> Array:
    """Return the positions of the variables that are constant within every class."""
    return np.flatnonzero(is_constant(moments.within.diagonal / moments.n, np.abs(moments.means).max(axis=0)))


def discriminant_axes(moments: Moments, shrinkage: float | str | None, toward: str) -> Axes:
    """Return the solutions of Sb·w = λ·Sw·w that have λ > 0, of which there are at most g − 1 (Fisher 1936).

    Sb and Sw are the scatters between and within classes. A `shrinkage` γ, which may be "auto", replaces Sw by
    (1 − γ)·Sw + γ·T, where `toward` names T. Once Sw is whitened, the axes are the singular vectors of the class means.
    """
    classes = len(moments.labels)
    freedom = moments.n - classes
    if moments.rows <= classes or freedom <= 0:
        raise Singular(Cause.NO_REPLICATES)
    constant = separators(moments)
    # Only a target that borrows from the other variables can give a constant one some spread.
    borrows_spread = bool(shrinkage) and toward != "diagonal" and len(constant) < moments.size
    if len(constant) > 0 and not borrows_spread:
        raise Singular(Cause.SEPARATOR, constant)
    target = TARGETS[toward].diagonal(moments.within.diagonal)
    gamma = oracle_shrinkage(moments.within, target, freedom) if shrinkage == "auto" else float(shrinkage or 0)
    if gamma == 0 and moments.size > moments.rows - classes:
        raise Singular(Cause.TOO_WIDE)

    units, whiten = whitening(moments.within, gamma, target)
    left, singular_values, _ = np.linalg.svd(whiten((moments.between_root / units).T), full_matrices=False)
    eigenvalues = singular_values[: classes - 1] ** 2
    # Class means can agree, or lie on a line, only to the precision at which they are stored.
    precisions = 16 * np.finfo(float).eps * np.abs(moments.means).max(axis=0) / units
    negligible = max(RANK_TOLERANCE * eigenvalues.max(initial=0), moments.n * (precisions**2).sum(), 1e-28)
    rank = int((eigenvalues > negligible).sum())
    coefficients = whiten(left[:, :rank]) / units[:, None] * np.sqrt(freedom)
    return Axes(eigenvalues[:rank], coefficients, gamma)


def structure(within: Scatter, coefficients: Array) -> Array:
    """Return the p × k pooled within-class correlations between variables and scores."""
    products = within.times(coefficients)
    variable_spreads = np.sqrt(within.diagonal)
    score_spreads = np.sqrt((coefficients * products).sum(axis=0).clip(0))
    return (products / nonzero(variable_spreads)[:, None] / nonzero(score_spreads)).clip(-1, 1)


# PART: The chance that each of n rows belongs to each of g normal classes with one covariance matrix.


def posteriors(distances: Array, priors: Array) -> Array:
    """Return n × g chances in proportion to prior·exp(−d/2), for squared distances d in within-class deviations."""
    with np.errstate(divide="ignore", under="ignore"):
        logs = np.log(priors) - distances / 2
        odds = np.exp(logs - logs.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def relative_distances(scores: Array, centroids: Array) -> Array:
    """Return n × g squared distances, less each row's own squared length, which no comparison of classes needs."""
    return (centroids**2).sum(axis=1) - 2 * scores @ centroids.T


def classification_functions(moments: Moments, priors: Array, gamma: float, toward: str) -> tuple[Array, Array]:
    """Return Fisher's p × g coefficients Σ⁻¹μ, and the g constants ln(prior) − μ′Σ⁻¹μ/2.

    Σ is the pooled covariance, with the divisor n − g, after any shrinkage γ. A prior of 0 has the constant −∞.
    """
    units, whiten = whitening(moments.within, gamma, TARGETS[toward].diagonal(moments.within.diagonal))
    freedom = moments.n - len(moments.labels)
    whitened = whiten((moments.means / units).T)
    with np.errstate(divide="ignore"):
        constants = np.log(priors) - freedom * (whitened**2).sum(axis=0) / 2
    return freedom * whiten(whitened) / units[:, None], constants


@dataclass(frozen=True)
class LeaveOneOut:
    """Classification as if refitted without each row (Lachenbruch and Mickey 1968), for plain LDA on every axis."""

    mean: Array  # p
    whitener: Array  # p × p, which makes the within-class scatter I
    centres: Array  # g × p, whitened
    counts: Array  # g
    priors: Array | None  # g, or None for priors in proportion to the remaining rows

    @classmethod
    def of(cls, moments: Moments, priors: Array | None) -> "LeaveOneOut":
        units, whiten = whitening(moments.within, gamma=0, target=np.zeros(moments.size))
        whitener = whiten(np.eye(moments.size)) / units[:, None]
        return cls(moments.mean, whitener, (moments.means - moments.mean) @ whitener, moments.counts, priors)

    def __call__(self, values: Array, classes: Array) -> Array:
        """Return the n × g posteriors of n × p fitted rows. `classes` are positions in the moments' labels.

        A row that lies e from the mean of its class of m takes c·ee′ from the scatter, with c = m/(m − 1). By Sherman
        and Morrison's (1950) formula, a squared distance d′d then becomes d′d + c·(e′d)²/(1 − c·e′e).
        """
        points = (values - self.mean) @ self.whitener
        offsets = points - self.centres[classes]
        own_squares = (offsets**2).sum(axis=1)
        class_sizes = self.counts[classes]
        alone = class_sizes == 1
        boost = np.where(alone, 0, class_sizes / (class_sizes - 1).clip(1))
        remaining = 1 - boost * own_squares
        if (remaining < 1e-10).any():
            raise Singular(Cause.ONE_ROW)

        squares = (points**2).sum(axis=1, keepdims=True) + relative_distances(points, self.centres)
        along = (offsets * points).sum(axis=1, keepdims=True) - offsets @ self.centres.T
        # Its own class's mean moves away from a row that leaves, so that d = c·e.
        own = (np.arange(len(values)), classes)
        squares[own] = boost**2 * own_squares
        along[own] = boost * own_squares
        distances = squares + (boost / remaining)[:, None] * along**2

        # A row that is alone takes its class with it, and so costs no degree of freedom.
        freedom = self.counts.sum() - len(self.counts) - 1 + alone.astype(int)
        if self.priors is None:
            priors = np.tile(self.counts, (len(values), 1))
            priors[own] -= 1
        else:
            priors = np.tile(self.priors, (len(values), 1))
            priors[alone, classes[alone]] = 0
        return posteriors(freedom[:, None] * distances, priors)
