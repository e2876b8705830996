"""Linear discriminant analysis of p variables in g classes: axes, shrinkage and classification.

Sw and Sb are the scatter matrices within and between classes. Shrinkage γ replaces Sw by (1 − γ)·Sw + γ·T, for a
diagonal target T.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.linalg import RANK_TOLERANCE, involved
from dimred_cli.stats.moments import Moments, is_constant
from dimred_cli.stats.scatter import Scatter, safe_divisors

# Rounding error grows with the condition number if the Gram matrix is decomposed, and with its square root by the SVD,
# which is slower.
_MAX_GRAM_CONDITION = 1e7
_MAX_CONDITION = 1e22
# If removing a row leaves under this share of a sum of squares, what is left is rounding.
_MIN_REMAINING_SHARE = 1e-10


class ShrinkageTarget(NamedTuple):
    """A diagonal matrix T toward which the within-class scatter is shrunk."""

    formula: str
    # A function from the diagonal of Sw to the diagonal of T.
    diagonal: Callable[[Array], Array]


TARGETS = {
    "diagonal": ShrinkageTarget("diag(Sw)", lambda within: within),
    "sphere": ShrinkageTarget("(trace Sw / p) I", lambda within: np.full(len(within), within.mean())),
    "identity": ShrinkageTarget("I", np.ones_like),
}


class SingularCause(Enum):
    """The reason why the within-class scatter cannot be inverted."""

    # No class has two rows.
    NO_REPLICATES = auto()
    # Some variable is constant within every class.
    SEPARATOR = auto()
    # There are more variables than the number of rows minus the number of classes.
    TOO_WIDE = auto()
    # Some combination of the variables varies between the classes, but not within them.
    DEPENDENT = auto()
    # The shrinkage is lost in rounding.
    FAINT_SHRINKAGE = auto()


class SingularScatter(Exception):
    """The error for a within-class scatter that cannot be inverted.

    It has the cause, and the positions of the variables at fault. The caller knows their names, and writes the message.
    """

    def __init__(self, cause: SingularCause, positions: Array | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.positions: list[int] = [] if positions is None else positions.tolist()


class DiscriminantAxes(NamedTuple):
    """Fisher's k discriminant axes, and the shrinkage γ with which they were found."""

    eigenvalues: Array  # k, descending
    coefficients: Array  # p × k, scaled so that scores have variance 1 within classes
    shrinkage: float
    # The number of directions in which the rows vary, and the positions of the variables that make up any others.
    dimensions: int
    redundant: Array


class _Whitening(NamedTuple):
    """The inverse root of a shrunken scatter diag(u)·M·diag(u). Taking out the units keeps small variables exact."""

    units: Array  # p
    # A function that multiplies columns by M^(−1/2), which is taken on the directions in which the rows vary.
    times: Callable[[Array], Array]
    # The other directions, as orthonormal columns.
    null_space: Array


def discriminant_axes(moments: Moments, shrinkage: float | str | None, toward: str) -> DiscriminantAxes:
    """Return the solutions of Sb·w = λ·Sw·w that have λ > 0, of which there are at most g − 1 (Fisher 1936).

    Sb and Sw are the scatters between and within classes. A `shrinkage` γ, which may be "auto", replaces Sw by
    (1 − γ)·Sw + γ·T, where `toward` names T. Once Sw is whitened, the axes are the singular vectors of the class means.
    A direction in which no row varies is left out. Raise `SingularScatter` if the shrunken Sw is still singular.
    """
    classes = len(moments.labels)
    df = moments.n - classes
    if moments.rows <= classes or df <= 0:
        raise SingularScatter(SingularCause.NO_REPLICATES)
    constant = constant_within_classes(moments)
    # Only a target that borrows from the other variables can give a constant one some variance.
    borrows_variance = bool(shrinkage) and toward != "diagonal" and len(constant) < moments.size
    if len(constant) > 0 and not borrows_variance:
        raise SingularScatter(SingularCause.SEPARATOR, constant)
    target = TARGETS[toward].diagonal(moments.within.diagonal)
    gamma = _oracle_shrinkage(moments.within, target, df) if shrinkage == "auto" else float(shrinkage or 0)
    if gamma == 0 and moments.size > moments.rows - classes:
        raise SingularScatter(SingularCause.TOO_WIDE)

    units, whiten, null_space = _whitening(moments, gamma, target)
    left, singular_values, _ = np.linalg.svd(whiten((moments.between_root / units).T), full_matrices=False)
    eigenvalues = singular_values[: classes - 1] ** 2
    # Class means can agree, or lie on a line, only to the precision at which they are stored.
    rounding_errors = 16 * np.finfo(float).eps * np.abs(moments.means).max(axis=0) / units
    negligible = max(RANK_TOLERANCE * eigenvalues.max(initial=0), moments.n * (rounding_errors**2).sum(), 1e-28)
    rank = int((eigenvalues > negligible).sum())
    coefficients = whiten(left[:, :rank]) / units[:, None] * np.sqrt(df)
    return DiscriminantAxes(
        eigenvalues[:rank], coefficients, gamma, moments.size - null_space.shape[1], involved(null_space)
    )


def constant_within_classes(moments: Moments) -> Array:
    """Return the positions of the variables that are constant within every class."""
    return np.flatnonzero(is_constant(moments.within.diagonal / moments.n, np.abs(moments.means).max(axis=0)))


def structure(within: Scatter, coefficients: Array) -> Array:
    """Return the p × k pooled within-class correlations between variables and scores."""
    products = within.times(coefficients)
    variable_deviations = np.sqrt(within.diagonal)
    score_deviations = np.sqrt((coefficients * products).sum(axis=0).clip(0))
    return (products / safe_divisors(variable_deviations)[:, None] / safe_divisors(score_deviations)).clip(-1, 1)


def posteriors(distances: Array, priors: Array) -> Array:
    """Return the n × g posterior probabilities of the classes, which are proportional to prior·exp(−d/2).

    `distances` holds d, each row's squared Mahalanobis distance from each class mean.
    """
    with np.errstate(divide="ignore", under="ignore"):
        logs = np.log(priors) - distances / 2
        odds = np.exp(logs - logs.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def relative_distances(scores: Array, centroids: Array) -> Array:
    """Return the n × g squared distances from rows of scores to class centroids, less each row's squared length.

    That length is the same for every class, so no comparison of classes needs it.
    """
    return (centroids**2).sum(axis=1) - 2 * scores @ centroids.T


def classification_functions(moments: Moments, priors: Array, gamma: float, toward: str) -> tuple[Array, Array]:
    """Return Fisher's p × g coefficients Σ⁻¹μ, and the g constants ln(prior) − μ′Σ⁻¹μ/2.

    Σ is the pooled covariance, with the divisor n − g, after any shrinkage γ. A prior of 0 has the constant −∞.
    """
    units, whiten, _ = _whitening(moments, gamma, TARGETS[toward].diagonal(moments.within.diagonal))
    df = moments.n - len(moments.labels)
    whitened = whiten((moments.means / units).T)
    with np.errstate(divide="ignore"):
        constants = np.log(priors) - df * (whitened**2).sum(axis=0) / 2
    return df * whiten(whitened) / units[:, None], constants


@dataclass(frozen=True)
class LeaveOneOut:
    """Classification as if refitted without each row (Lachenbruch and Mickey 1968), for plain LDA on every axis."""

    moments: Moments
    whitener: Array  # p × p, which makes the within-class scatter I
    priors: Array | None  # g, or None for priors in proportion to the remaining rows

    @classmethod
    def of(cls, moments: Moments, priors: Array | None) -> "LeaveOneOut":
        """Return the classifier for the rows of these moments. Raise `SingularScatter` if Sw cannot be inverted."""
        return cls(moments, _whitener(moments)[0], priors)

    def __call__(self, values: Array, classes: Array) -> tuple[Array, dict[int, bool]]:
        """Return the n × g posteriors of n × p fitted rows, and the variables that some of their fits had to leave out.

        `classes` are positions in the moments' labels. Removing a row that lies e from the mean of its class of m rows
        takes c·ee′ from the scatter, with c = m/(m − 1). By Sherman and Morrison's (1950) formula, a squared distance
        d′d then becomes d′d + c·(e′d)²/(1 − c·e′e). Where that divisor is 0, the other rows are fitted anew, which
        raises `SingularScatter` if the direction still separates their classes.
        """
        counts = self.moments.counts
        centres = (self.moments.means - self.moments.mean) @ self.whitener
        points = (values - self.moments.mean) @ self.whitener
        offsets = points - centres[classes]
        own_squares = (offsets**2).sum(axis=1)
        class_sizes = counts[classes]
        alone = class_sizes == 1
        c = np.where(alone, 0, class_sizes / (class_sizes - 1).clip(1))
        remaining = 1 - c * own_squares
        is_singular = remaining < _MIN_REMAINING_SHARE
        remaining[is_singular] = 1

        squares = (points**2).sum(axis=1, keepdims=True) + relative_distances(points, centres)
        along = (offsets * points).sum(axis=1, keepdims=True) - offsets @ centres.T
        # Removing a row moves the mean of its own class away from it, so that d = c·e.
        own = (np.arange(len(values)), classes)
        squares[own] = c**2 * own_squares
        along[own] = c * own_squares
        distances = squares + (c / remaining)[:, None] * along**2
        degenerate: dict[int, bool] = {}
        for row in np.flatnonzero(is_singular):
            distances[row], own_degenerate = self._distances_without(values[row], classes[row])
            degenerate |= own_degenerate

        # Removing the only row of a class removes the class too, and so costs no degree of freedom.
        df = counts.sum() - len(counts) - 1 + alone.astype(int)
        if self.priors is None:
            priors = np.tile(counts, (len(values), 1))
            priors[own] -= 1
        else:
            priors = np.tile(self.priors, (len(values), 1))
            priors[alone, classes[alone]] = 0
        return posteriors(df[:, None] * distances, priors), degenerate

    def _distances_without(self, row: Array, own_class: int) -> tuple[Array, dict[int, bool]]:
        """Return a row's squared distances from the class means under the other rows' scatter, and what is left out.

        Variables that vary within classes through this row alone are left out. The second result maps their positions
        to whether they separate the other rows' classes, and the positions of any redundant variables to False.
        """
        moments = self.moments
        size = moments.counts[own_class]
        offset = row - moments.means[own_class]
        means = moments.means.copy()
        means[own_class] -= offset / (size - 1)
        within = Scatter.of_matrix(moments.within.matrix - size / (size - 1) * np.outer(offset, offset))
        others = replace(moments, means=means, within=within)
        negligible = _MIN_REMAINING_SHARE * moments.within.diagonal
        varying = np.flatnonzero(within.diagonal > negligible)
        whitener, redundant = _whitener(others.subset(varying))
        separates = others.sums_of_squares > negligible
        degenerate = {at: bool(separates[at]) for at in np.delete(np.arange(moments.size), varying).tolist()}
        distances = (((row - means)[:, varying] @ whitener) ** 2).sum(axis=1)
        return distances, dict.fromkeys(varying[redundant].tolist(), False) | degenerate


def _oracle_shrinkage(within: Scatter, target: Array, df: float) -> float:
    """Return the oracle approximating shrinkage γ of Chen and others (2010), on the scale where T is spherical.

    For S with trace p, that is (trace S² + p²)/((df + 1)(trace S² − p)), and at most 1.
    """
    p = within.size
    scaled = within.scaled(target**-0.5)
    mean = scaled.diagonal.mean()
    products = scaled.gram if scaled.is_wide else scaled.matrix
    squares = ((products / mean) ** 2).sum()
    share = min(1.0, (squares + p**2) / max((df + 1) * (squares - p), 1e-300))
    # This gives the same blend for a target whose trace is not the scatter's.
    return float(share * mean / (1 - share + share * mean))


def _whitener(moments: Moments) -> tuple[Array, Array]:
    """Return the p × p matrix that makes the within-class scatter I, and the positions of redundant variables."""
    units, whiten, null_space = _whitening(moments, gamma=0, target=np.zeros(moments.size))
    return whiten(np.eye(moments.size)) / units[:, None], involved(null_space)


def _whitening(moments: Moments, gamma: float, target: Array) -> _Whitening:
    """Return the transformation that turns the shrunken within-class scatter into the identity matrix.

    Raise `SingularScatter` if the class means differ in a direction in which that scatter is 0.
    """
    within = moments.within
    if within.is_wide and gamma != 0:
        units = np.sqrt(target)
        return _Whitening(units, _wide_whitening(within.scaled(1 / units), gamma), np.empty((moments.size, 0)))
    matrix = (1 - gamma) * within.matrix + gamma * np.diag(target)
    units = np.sqrt(np.diag(matrix))
    values, vectors = np.linalg.eigh(matrix / np.outer(units, units))
    is_null = values <= RANK_TOLERANCE * values.max(initial=0)
    null_space = vectors[:, is_null]
    between = moments.between_root / units
    separating = null_space @ (between @ null_space).T
    if (separating**2).sum() > RANK_TOLERANCE * (values.max(initial=0) + (between**2).sum()):
        raise SingularScatter(SingularCause.DEPENDENT, involved(separating / np.linalg.norm(separating)))
    values, vectors = values[~is_null], vectors[:, ~is_null]
    return _Whitening(units, lambda columns: (vectors / np.sqrt(values)) @ (vectors.T @ columns), null_space)


def _wide_whitening(scatter: Scatter, gamma: float) -> Callable[[Array], Array]:
    """Return a function that multiplies by M^(−1/2) for M = (1 − γ)·scatter + γI, without forming a p × p matrix.

    M is γI outside the span of the scatter's rows, so only the part inside that span is decomposed. Raise
    `SingularScatter` if γ is so small that it is lost in rounding.
    """
    values, vectors = np.linalg.eigh(scatter.gram)
    outside = np.sqrt(gamma)
    largest = (1 - gamma) * values[-1]
    if largest > _MAX_CONDITION * gamma:
        raise SingularScatter(SingularCause.FAINT_SHRINKAGE)
    if largest > _MAX_GRAM_CONDITION * gamma:
        basis, singular_values, _ = np.linalg.svd(scatter.root.T, full_matrices=False)
        change = 1 / np.sqrt((1 - gamma) * singular_values**2 + gamma) - 1 / outside
        return lambda columns: columns / outside + basis @ (change[:, None] * (basis.T @ columns))
    inside = np.sqrt((1 - gamma) * values.clip(0) + gamma)
    # This is (1/inside − 1/outside)/value, in a form that stays exact as a value nears zero.
    change = (gamma - 1) / (inside * outside * (inside + outside))
    core = (vectors * change) @ vectors.T
    return lambda columns: columns / outside + scatter.row_sums(core @ scatter.row_scores(columns))
