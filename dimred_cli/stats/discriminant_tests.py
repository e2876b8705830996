"""Tests of how g classes differ in p variables, and the stepwise selection of variables that rests on them.

Wilks' lambda, Λ = |Sw|/|Sw + Sb|, tests whether the classes' means differ. Box's M tests whether their covariances do.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from math import nan
from typing import NamedTuple

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.merging import ByKey
from dimred_cli.stats.discriminant import constant_within_classes
from dimred_cli.stats.linalg import RANK_TOLERANCE
from dimred_cli.stats.moments import Moments, is_constant
from dimred_cli.stats.rows import Rows, positions_by_key
from dimred_cli.stats.scatter import Scatter, safe_divisors

# A variable's tolerance is the share of its within-class scatter that the other selected variables leave unexplained.
_MIN_TOLERANCE = 0.001


class WilksTests(NamedTuple):
    """For each discriminant axis, the test that it and the later axes do not separate the classes."""

    wilks_lambda: Array  # axes
    chi2: Array  # axes
    df: Array  # axes
    p_value: Array  # axes


class UnivariateTests(NamedTuple):
    """For each variable, the one-way analysis of variance between the classes."""

    wilks_lambda: Array  # p
    f: Array  # p
    p_value: Array  # p


class BoxTest(NamedTuple):
    """Box's M and its χ² approximation. Every field is NaN if the test cannot be made."""

    m: float = nan
    chi2: float = nan
    df: float = nan
    p_value: float = nan


@dataclass(frozen=True)
class Step:
    """The entry or removal of one variable in stepwise selection, with its partial F."""

    enters: bool
    position: int
    f: float
    # The lambda of the variables that are selected after this step.
    wilks_lambda: float


class StepwiseResult(NamedTuple):
    """The steps that stepwise selection took, and the variables that it ended with."""

    taken: tuple[Step, ...]
    chosen: Array  # positions, ascending
    # The best entry that was not made, or None if no further variable could have entered.
    next_entry: Step | None


def wilks_tests(eigenvalues: Array, n: float, p: int, classes: int) -> WilksTests:
    """Return, for each axis, Bartlett's (1947) test that it and the later ones separate nothing.

    After m axes, Λ = Π 1/(1 + λ) over the rest, and −(n − 1 − (p + g)/2)·ln Λ is χ² on (p − m)(g − 1 − m) degrees of
    freedom. With too few rows for that factor to be positive, the test is NaN.
    """
    from scipy.special import chdtrc

    minus_log_lambda = np.log1p(eigenvalues)[::-1].cumsum()[::-1]
    corrected_n = n - 1 - (p + classes) / 2
    chi2 = corrected_n * minus_log_lambda if corrected_n > 0 else np.full(len(eigenvalues), np.nan)
    earlier = np.arange(len(eigenvalues))
    df = (p - earlier) * (classes - 1 - earlier)
    return WilksTests(np.exp(-minus_log_lambda), chi2, df, chdtrc(df, chi2))


def univariate_tests(moments: Moments) -> UnivariateTests:
    """Return each variable's one-way analysis of variance. F is infinite for one that is constant within classes."""
    from scipy.special import fdtrc

    within = moments.within.diagonal
    between = (moments.between_root**2).sum(axis=0)
    between_df = len(moments.labels) - 1
    within_df = moments.n - len(moments.labels)
    f = np.where(within > 0, between / between_df / (safe_divisors(within) / within_df), np.inf)
    return UnivariateTests(within / (within + between), f, fdtrc(between_df, within_df, f))


def has_rows_for_box(moments: Moments) -> bool:
    """Return whether every class has more rows than there are variables, which Box's test needs."""
    return bool(moments.counts.min() > moments.size and moments.rows >= len(moments.labels) * (moments.size + 1))


@dataclass(frozen=True)
class ClassScatters:
    """Each class's sums of squares and products about its known mean, by label. They merge with `+`."""

    squares: Mapping[str, Array]  # each p
    # The scatter of the variables in Box's test. The mapping is empty if the test is not to be made.
    scatters: Mapping[str, Scatter]

    @classmethod
    def of(cls, means: Mapping[str, Array], tested: Array, weight_scale: float, rows: Rows) -> "ClassScatters":
        """Return the sums of complete, labelled rows about the `means` of their classes.

        `tested` are the positions of the variables in Box's test, and `weight_scale` multiplies every weight.
        """
        assert rows.classes is not None
        squares = {}
        scatters = {}
        for code, positions in positions_by_key(rows.classes):
            label, own = rows.labels[code], rows.at(positions)
            deviations = (own.values - means[label]) * np.sqrt(weight_scale * own.each_weight)[:, None]
            squares[label] = np.einsum("ij,ij->j", deviations, deviations)
            if len(tested):
                scatters[label] = Scatter.of_rows(deviations[:, tested])
        return cls(squares, scatters)

    def __add__(self, other: "ClassScatters") -> "ClassScatters":
        return ClassScatters(ByKey(self.squares) + other.squares, ByKey(self.scatters) + other.scatters)

    def deviations(self, moments: Moments) -> Array:
        """Return each class's standard deviations, g × p, with the divisor n_c − 1, or NaN if that is not positive."""
        df = np.where(moments.counts > 1, moments.counts - 1, np.nan)
        return np.sqrt(np.array([self.squares[label] for label in moments.labels]) / df[:, None])

    def box_test(self, moments: Moments) -> BoxTest:
        """Return Box's (1949) test that the classes share one covariance matrix, from the tested variables' moments.

        With ν_c = n_c − 1 and ν their sum, M = ν·ln|S| − Σ ν_c·ln|S_c|. Then (1 − c)·M is χ² on (g − 1)p(p + 1)/2
        degrees of freedom, for c = (Σ 1/ν_c − 1/ν)(2p² + 3p − 1)/(6(p + 1)(g − 1)). All is NaN if an S_c is singular.
        """
        from scipy.special import chdtrc

        if not self.scatters:
            return BoxTest()
        p = moments.size
        classes = len(moments.labels)
        class_dfs = moments.counts - 1
        scatters = [self.scatters[label] for label in moments.labels]
        own = np.array(list(map(_log_determinant, scatters, class_dfs, moments.means)))
        pooled = _log_determinant(moments.within, class_dfs.sum(), moments.mean)
        m = float(np.maximum(class_dfs @ (pooled - own), 0))
        if np.isnan(m):
            return BoxTest()
        excess = (1 / class_dfs).sum() - 1 / class_dfs.sum()
        chi2 = float(m * (1 - excess * (2 * p**2 + 3 * p - 1) / (6 * (p + 1) * (classes - 1))))
        df = (classes - 1) * p * (p + 1) // 2
        return BoxTest(m, chi2, df, float(chdtrc(df, chi2)))


def _log_determinant(scatter: Scatter, df: float, mean: Array) -> float:
    """Return ln|scatter/df|, or NaN if it is singular. Correlations keep small variables accurate."""
    variances = scatter.diagonal / df
    if is_constant(variances, mean).any():
        return nan
    values = np.linalg.eigvalsh(scatter.scaled(scatter.diagonal**-0.5).matrix)
    if values[0] <= RANK_TOLERANCE * values[-1]:
        return nan
    return float(np.log(values).sum() + np.log(variances).sum())


def stepwise(moments: Moments, f_enter: float, f_remove: float) -> StepwiseResult:
    """Return the variables that stepwise selection by Wilks' lambda chooses, and its steps (Jennrich 1977).

    Each round enters the variable with the largest partial F if that reaches `f_enter`, and then removes any whose F is
    below `f_remove`. A variable that multiplies the Λ of s others by λ has F = (n − g − s)/(g − 1) · (1 − λ)/λ.

    A variable that is constant within every class has no tolerance, and never enters. Nor, as in SPSS, does one that
    would leave an earlier one with too little: without that rule, wide data is selected until its scatter is singular.
    """
    search = _StepwiseSearch(moments)
    taken = []
    visited = set()
    while (entry := search.best_entry()) and entry.f >= f_enter:
        # With f_remove below f_enter, only rounding could lead back to an earlier set.
        selected = frozenset(search.within.selected)
        if selected in visited:
            break
        visited.add(selected)
        search.take(entry)
        taken.append(entry)
        while (removal := search.best_removal()) and removal.f < f_remove:
            search.take(removal)
            taken.append(removal)
    return StepwiseResult(tuple(taken), np.array(sorted(search.within.selected), dtype=int), entry)


class _StepwiseSearch:
    """The state of stepwise selection: the within-class and total scatters, swept on the selected variables."""

    def __init__(self, moments: Moments) -> None:
        self._moments = moments
        self._varying = np.delete(np.arange(moments.size), constant_within_classes(moments))
        self._wilks_lambda = 1.0
        self.within = _SweptScatter(moments.within)
        self._total = _SweptScatter(moments.total)

    def best_entry(self) -> Step | None:
        """Return the entry that would lower Wilks' lambda most, or None if no variable can enter."""
        moments = self._moments
        classes = len(moments.labels)
        count = len(self.within.selected)
        positions = self.within.eligible(self._varying)
        if classes < 2 or count >= min(moments.rows, moments.n) - classes or not len(positions):
            return None
        partials = self.within.diagonal[positions] / self._total.diagonal[positions]
        at = partials.argmin()
        return Step(
            True, int(positions[at]), self._partial_f(partials[at], count), float(self._wilks_lambda * partials[at])
        )

    def best_removal(self) -> Step | None:
        """Return the removal that would raise Wilks' lambda least, or None if no variable is selected."""
        positions = self.within.selected
        if not positions:
            return None
        partials = self._total.diagonal[positions] / self.within.diagonal[positions]
        at = partials.argmax()
        f = self._partial_f(partials[at], len(positions) - 1)
        return Step(False, positions[at], f, float(self._wilks_lambda / partials[at]))

    def take(self, step: Step) -> None:
        """Enter or remove the step's variable."""
        for swept in (self.within, self._total):
            if step.enters:
                swept.enter(step.position)
            else:
                swept.remove(step.position)
        self._wilks_lambda = step.wilks_lambda

    def _partial_f(self, partial_lambda: float, others: int) -> float:
        """Return the partial F of a variable that multiplies the Λ of so many others by `partial_lambda`."""
        classes = len(self._moments.labels)
        return max(0.0, float((self._moments.n - classes - others) / (classes - 1) * (1 / partial_lambda - 1)))


class _SweptScatter:
    """A scatter A under the sweep operator (Goodnight 1979), swept on the s selected variables S.

    The diagonal holds −diag(A_SS⁻¹) for those, and for each other variable its residual scatter given them. Only the
    diagonal and the s rows of S are kept, so wide data forms no p × p matrix.
    """

    def __init__(self, scatter: Scatter) -> None:
        self._scatter = scatter
        self._rows = np.empty((0, scatter.size))
        self.selected: list[int] = []
        self.diagonal = scatter.diagonal.copy()

    def enter(self, position: int) -> None:
        """Sweep on the variable at this position, which adds it to the selected ones."""
        unit = np.zeros((self._scatter.size, 1))
        unit[position] = 1
        original = self._scatter.times(unit)[:, 0]
        row = original - original[self.selected] @ self._rows
        row[self.selected] = self._rows[:, position]
        self._rows = np.vstack([self._rows, self._sweep(row, position, sign=1)])
        self.selected.append(position)

    def remove(self, position: int) -> None:
        """Reverse the sweep on the variable at this position, which removes it from the selected ones."""
        at = self.selected.index(position)
        row = self._rows[at]
        self._rows = np.delete(self._rows, at, axis=0)
        del self.selected[at]
        self._sweep(row, position, sign=-1)

    def eligible(self, positions: Array) -> Array:
        """Return the unselected `positions` whose entry leaves them and every selected variable enough tolerance."""
        scatters = self._scatter.diagonal
        # The selected variables have negative diagonals, and so fail this too.
        positions = positions[self.diagonal[positions] >= _MIN_TOLERANCE * scatters[positions]]
        inverses = self._rows[:, positions] ** 2 / self.diagonal[positions] - self.diagonal[self.selected, None]
        return positions[(_MIN_TOLERANCE * scatters[self.selected, None] * inverses <= 1).all(axis=0)]

    def _sweep(self, row: Array, position: int, sign: int) -> Array:
        """Update the diagonal and the other rows from the pivot's row, and return what that row becomes."""
        pivot = self.diagonal[position]
        ratios = row / pivot
        self._rows -= np.outer(row[self.selected], ratios)
        self._rows[:, position] = sign * ratios[self.selected]
        self.diagonal -= row * ratios
        self.diagonal[position] = ratios[position] = -1 / pivot
        return ratios
