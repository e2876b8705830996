"""Each group's fit beside the pooled one, and the warnings about those that went wrong."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Protocol

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.limits import MAX_GROUPS
from dimred_cli.core.table import numbered
from dimred_cli.core.text import counted, named, quoted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.methods.alignment import Reference
from dimred_cli.methods.fa import FaFit, fit_fa
from dimred_cli.methods.pca import PcaFit, fit_pca
from dimred_cli.methods.rules import RuleResult, Support, with_remedies
from dimred_cli.stats.factor_solution import congruences
from dimred_cli.summary.groups import Groups
from dimred_cli.summary.summary import Summary

# PART: How each method fits one group: with the pooled fit's settings and k, and aligned to it.


# A group has no scree plot, so its lines of noise are not worked out.
WITHOUT_SCREE = Support(answers={rule: RuleResult(rule, None, "not drawn") for rule in ("parallel", "gavish-donoho")})


@dataclass(frozen=True)
class Axes:
    """What is compared of a fit."""

    variables: tuple[str, ...]
    names: list[str]
    # Variables by axes, as in the `loadings` table.
    loadings: Array
    # Each axis's share of the variance.
    shares: Array
    warnings: tuple[AnalysisWarning, ...]

    @property
    def as_reference(self) -> Reference:
        return Reference(self.variables, self.loadings, tuple(self.names), "the pooled fit")


class Refit(Protocol):
    @property
    def pooled(self) -> Axes: ...

    @property
    def allows_constants(self) -> bool:
        """Whether a variable that is constant in a group merely gets loadings of zero."""

    @property
    def keeps_order(self) -> bool:
        """Whether a group's axes stay in the order of their variance, and take only the pooled signs."""

    def of(self, summary: Summary) -> Axes: ...


# PART: The principal components of one group.


@dataclass(frozen=True)
class ComponentRefit:
    fit: PcaFit
    keeps_order = True

    @property
    def pooled(self) -> Axes:
        return _axes(self.fit)

    @property
    def allows_constants(self) -> bool:
        """Covariances divide by no deviation. In a table of counts, nearly every group has such a variable."""
        return not self.fit.matrix.standardize and not self.fit.settings.pareto

    def of(self, summary: Summary) -> Axes:
        settings = replace(self.fit.settings, k=self.fit.k)
        reference = self.pooled.as_reference
        if not settings.robust:
            return _axes(fit_pca(summary, settings, WITHOUT_SCREE, reference))
        from dimred_cli.methods.robust_pca import fit_robust_pca, fitted_values

        assert summary.rows
        return _axes(fit_robust_pca(summary, fitted_values(summary, summary.rows), settings, WITHOUT_SCREE, reference))


def _axes(fit: PcaFit) -> Axes:
    return Axes(fit.matrix.variables, numbered("PC", fit.k), fit.axes, fit.spectrum.proportions[: fit.k], fit.warnings)


# PART: The factors of one group.


# Random restarts take about fifty times as long as one extraction.
_MAX_GROUPS_WITH_RESTARTS = 10


@dataclass(frozen=True)
class FactorRefit:
    fit: FaFit
    group_count: int
    allows_constants = False
    keeps_order = False

    @property
    def pooled(self) -> Axes:
        return _factors_axes(self.fit)

    def of(self, summary: Summary) -> Axes:
        factors = self.fit.factors
        # Only the loadings are wanted, so neither scores nor a general factor may cost a group its fit.
        settings = replace(factors.settings, k=factors.k, score_method="regression", hierarchical=False)
        reference = self.pooled.as_reference
        if settings.rotation == "target":
            # The pooled fit's own target puts the factors in its order too.
            assert factors.alignment
            reference = factors.alignment.reference
        restarts = self.group_count <= _MAX_GROUPS_WITH_RESTARTS
        axes = _factors_axes(fit_fa(summary, settings, WITHOUT_SCREE, reference=reference, restarts=restarts))
        # The keys of --scales may have turned a pooled factor away from the target's sign.
        is_opposed = (axes.loadings * factors.pattern).sum(axis=0) < 0
        return replace(axes, loadings=np.where(is_opposed, -axes.loadings, axes.loadings))


def _factors_axes(fit: FaFit) -> Axes:
    factors = fit.factors
    return Axes(factors.variables, factors.names, factors.pattern, factors.shares, fit.warnings)


# PART: Each group's fit beside the pooled one, and the warnings about those that went wrong.


# The warnings that put a group's loadings in doubt. The others are about scores, or repeat the pooled fit's.
_DOUBTS = ("heywood", "few-rows", "rank-deficient", "not-positive-definite", "empty-cell")


@dataclass(frozen=True)
class GroupFit:
    n: int
    axes: Axes
    # With the pooled loadings, one for each axis.
    congruence: Array


@dataclass(frozen=True)
class Difference:
    """Where one variable's loadings lie farthest apart."""

    variable: int
    axis: int
    # The groups with the least and the greatest loading.
    lowest: str
    highest: str


@dataclass(frozen=True)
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
        warnings = ((label, warning) for label, fit in self.fits.items() for warning in fit.axes.warnings)
        return {label: warning.message for label, warning in warnings if warning.code == code}

    def warnings(self) -> Iterator[AnalysisWarning]:
        by_cause = defaultdict(list)
        for label, cause in self.failures.items():
            by_cause[cause].append(label)
        for cause, labels in by_cause.items():
            rows = counted(sum(self.rows[label] for label in labels), "row")
            yield AnalysisWarning(
                "group-not-fitted", f"No fit for {self._in_words(labels)}, with {rows} in all. {cause}"
            )
        for code in _DOUBTS:
            if messages := self.warned_of(code):
                first, *others = messages
                also = f" The same warning applies to {self._in_words(others)}." if others else ""
                yield AnalysisWarning(code, f"In {self._in_words([first])}: {messages[first]}{also}")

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
    for warning in axes.warnings:
        if warning.code == "not-converged":
            raise DataError(warning.message)
    return GroupFit(summary.counts.n, axes, _congruence(axes, refit.pooled))


def _congruence(first: Axes, second: Axes) -> Array:
    return np.diag(congruences(first.loadings, second.loadings))
