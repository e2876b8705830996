"""Choosing among p variables, one at a time, those that lower Wilks' lambda for g classes (Jennrich 1977)."""

from dataclasses import dataclass

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.stats.discriminant import separators
from dimred_cli.stats.moments import Moments
from dimred_cli.stats.scatter import Scatter

# The least share of a variable's scatter within classes that the other chosen ones must leave unexplained.
LEAST_TOLERANCE = 0.001


@dataclass(frozen=True)
class Step:
    enters: bool
    position: int
    f: float
    # Of the variables that are in after this step.
    wilks_lambda: float


@dataclass(frozen=True)
class Steps:
    taken: tuple[Step, ...]
    chosen: Array  # positions, ascending
    # The variable that came nearest to entering next, if any could have.
    refused: Step | None


class _Swept:
    """A scatter A under the sweep operator (Goodnight 1979), on the s variables S that are in.

    The diagonal holds −diag(A_SS⁻¹) for those, and for each other variable its scatter given them. Only that and
    the s rows of S are kept, so wide data forms no p × p matrix.
    """

    def __init__(self, scatter: Scatter) -> None:
        self._scatter = scatter
        self._rows = np.empty((0, scatter.size))
        self.inside: list[int] = []
        self.diagonal = scatter.diagonal.copy()

    def enter(self, position: int) -> None:
        unit = np.zeros((self._scatter.size, 1))
        unit[position] = 1
        original = self._scatter.times(unit)[:, 0]
        row = original - original[self.inside] @ self._rows
        row[self.inside] = self._rows[:, position]
        self._rows = np.vstack([self._rows, self._sweep(row, position, sign=1)])
        self.inside.append(position)

    def remove(self, position: int) -> None:
        at = self.inside.index(position)
        row = self._rows[at]
        self._rows = np.delete(self._rows, at, axis=0)
        del self.inside[at]
        self._sweep(row, position, sign=-1)

    def tolerable(self, positions: Array) -> Array:
        """Return those of the positions whose entry leaves every variable that is then in with enough tolerance."""
        scatters = self._scatter.diagonal
        # The variables that are in have negative diagonals, and so fail this too.
        positions = positions[self.diagonal[positions] >= LEAST_TOLERANCE * scatters[positions]]
        inverses = self._rows[:, positions] ** 2 / self.diagonal[positions] - self.diagonal[self.inside, None]
        return positions[(LEAST_TOLERANCE * scatters[self.inside, None] * inverses <= 1).all(axis=0)]

    def _sweep(self, row: Array, position: int, sign: int) -> Array:
        """Update the diagonal and the other rows from the pivot's row, and return what that row becomes."""
        pivot = self.diagonal[position]
        ratios = row / pivot
        self._rows -= np.outer(row[self.inside], ratios)
        self._rows[:, position] = sign * ratios[self.inside]
        self.diagonal -= row * ratios
        self.diagonal[position] = ratios[position] = -1 / pivot
        return ratios


class _Search:
    def __init__(self, moments: Moments) -> None:
        self._moments = moments
        self._varying = np.delete(np.arange(moments.size), separators(moments))
        self._wilks_lambda = 1.0
        self.within = _Swept(moments.within)
        self._total = _Swept(moments.total)

    def best_entry(self) -> Step | None:
        moments = self._moments
        classes = len(moments.labels)
        count = len(self.within.inside)
        positions = self.within.tolerable(self._varying)
        if classes < 2 or count >= min(moments.rows, moments.n) - classes or not len(positions):
            return None
        partials = self.within.diagonal[positions] / self._total.diagonal[positions]
        at = partials.argmin()
        return Step(True, int(positions[at]), self._f(partials[at], count), float(self._wilks_lambda * partials[at]))

    def best_removal(self) -> Step | None:
        positions = self.within.inside
        if not positions:
            return None
        partials = self._total.diagonal[positions] / self.within.diagonal[positions]
        at = partials.argmax()
        f = self._f(partials[at], len(positions) - 1)
        return Step(False, positions[at], f, float(self._wilks_lambda / partials[at]))

    def take(self, step: Step) -> None:
        for swept in (self.within, self._total):
            if step.enters:
                swept.enter(step.position)
            else:
                swept.remove(step.position)
        self._wilks_lambda = step.wilks_lambda

    def _f(self, partial_lambda: float, others: int) -> float:
        classes = len(self._moments.labels)
        return max(0.0, float((self._moments.n - classes - others) / (classes - 1) * (1 / partial_lambda - 1)))


def stepwise(moments: Moments, f_enter: float, f_remove: float) -> Steps:
    """Enter the variable with the largest partial F, then remove any whose F is below `f_remove`, until none can enter.

    A variable that multiplies the Λ of s others by λ has F = (n − g − s)/(g − 1) · (1 − λ)/λ. One that is constant
    within every class has no tolerance, and never enters. Nor, as in SPSS, does one that would leave an earlier one
    with too little: without that rule, wide data is chosen until its scatter is singular.
    """
    search = _Search(moments)
    taken = []
    visited = set()
    while (entry := search.best_entry()) and entry.f >= f_enter:
        # With f_remove below f_enter, only rounding could lead back to an earlier set.
        inside = frozenset(search.within.inside)
        if inside in visited:
            break
        visited.add(inside)
        search.take(entry)
        taken.append(entry)
        while (removal := search.best_removal()) and removal.f < f_remove:
            search.take(removal)
            taken.append(removal)
    return Steps(tuple(taken), np.array(sorted(search.within.inside), dtype=int), entry)
