"""Each group's fit beside the pooled one, and the warnings about those that went wrong."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.frozen import frozen
from dimred_cli.core.limits import MAX_GROUPS
from dimred_cli.core.notices import Notice
from dimred_cli.core.words import counted, named, quoted
from dimred_cli.methods.groups.refits import Axes, Refit
from dimred_cli.methods.remedies import with_remedies
from dimred_cli.stats.factor.matching import congruences
from dimred_cli.summary.groups import Groups
from dimred_cli.summary.summary import Summary

# The warnings that put a group's loadings in doubt. The others are about scores, or repeat the pooled fit's.
_DOUBTS = ("heywood", "few-rows", "rank-deficient", "not-positive-definite", "empty-cell")


@frozen
class GroupFit:
    n: int
    axes: Axes
    # With the pooled loadings, one for each axis.
    congruence: Array


@frozen
class Difference:
    """Where one variable's loadings lie farthest apart."""

    variable: int
    axis: int
    # The groups with the least and the greatest loading.
    lowest: str
    highest: str


@frozen
class Comparison:
    column: str
    pooled: Axes
    # Every group's label with its name in the file, in order.
    names: Mapping[str, str]
    # Every group's rows in the file, usable or not.
    rows: Mapping[str, int]
    # By label: the groups that were fitted, and why the others were not.
    fits: Mapping[str, GroupFit]
    failures: Mapping[str, str]
    ungrouped: int
    keeps_order: bool

    def least_alike(self) -> tuple[float, int, str, str]:
        """The lowest congruence between two groups, with its axis and their labels."""
        candidates = []
        for first, second in combinations(self.fits, 2):
            between = np.nan_to_num(_congruence(self.fits[first].axes, self.fits[second].axes))
            candidates.append((float(between.min()), int(between.argmin()), first, second))
        return min(candidates)

    def differences(self, most: int) -> list[Difference]:
        """Of the variables whose loadings have the widest range over the groups, widest first."""
        labels = list(self.fits)
        loadings = np.array([fit.axes.loadings for fit in self.fits.values()])
        ranges = np.ptp(loadings, axis=0)
        found = []
        for variable in np.argsort(-ranges.max(axis=1), kind="stable")[:most].tolist():
            axis = int(ranges[variable].argmax())
            own = loadings[:, variable, axis]
            found.append(Difference(variable, axis, labels[own.argmin()], labels[own.argmax()]))
        return found

    def warned_of(self, code: str) -> dict[str, str]:
        """The fitted groups that have this kind of warning, each with its message."""
        notices = ((label, notice) for label, fit in self.fits.items() for notice in fit.axes.notices)
        return {label: notice.message for label, notice in notices if notice.code == code}

    def notices(self) -> Iterator[Notice]:
        by_cause = defaultdict(list)
        for label, cause in self.failures.items():
            by_cause[cause].append(label)
        for cause, labels in by_cause.items():
            rows = counted(sum(self.rows[label] for label in labels), "row")
            yield Notice("group-not-fitted", f"No fit for {self._in_words(labels)}, with {rows} in all. {cause}")
        for code in _DOUBTS:
            if messages := self.warned_of(code):
                first, *others = messages
                also = f" The same warning applies to {self._in_words(others)}." if others else ""
                yield Notice(code, f"In {self._in_words([first])}: {messages[first]}{also}")

    def _in_words(self, labels: Sequence[str]) -> str:
        noun = "group" if len(labels) == 1 else "groups"
        return f"{noun} {named((self.names[label] for label in labels), MAX_GROUPS)} of {quoted(self.column)}"


def compare_groups(groups: Groups, summary_of: Callable[[str], Summary], refit: Refit) -> Comparison:
    """`summary_of` finishes the summary of a label. That is done for one group at a time, to spare memory."""
    fits = {}
    failures = {}
    for label in groups.labels:
        try:
            with with_remedies():
                fits[label] = _fit_group(summary_of(label), refit)
        except DataError as error:
            failures[label] = str(error)
    names = {label: groups.name_of(label) for label in groups.labels}
    rows = {label: part.census.rows for label, part in groups.parts.items()}
    return Comparison(groups.column, refit.pooled, names, rows, fits, failures, groups.ungrouped, refit.keeps_order)


def _fit_group(summary: Summary, refit: Refit) -> GroupFit:
    axes = refit.of(summary)
    for notice in axes.notices:
        if notice.code == "not-converged":
            raise DataError(notice.message)
    return GroupFit(summary.counts.n, axes, _congruence(axes, refit.pooled))


def _congruence(first: Axes, second: Axes) -> Array:
    return np.diag(congruences(first.loadings, second.loadings))
