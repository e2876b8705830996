"""--by: fitting each group with the pooled fit's options and k, and comparing its loadings with the pooled ones."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.limits import MAX_GROUPS
from dimred_cli.core.text import counted, named, quoted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.methods.alignment import Reference
from dimred_cli.methods.fa import FaFit, fit_fa
from dimred_cli.methods.pca import PcaFit, fit_pca
from dimred_cli.methods.robust_pca import fit_robust_pca
from dimred_cli.methods.rules import with_remedies
from dimred_cli.stats.factor_solution import congruences
from dimred_cli.summary.dataset import Dataset, preprocess
from dimred_cli.summary.labels import class_name, sorted_labels
from dimred_cli.summary.summary import Summary

# Random restarts take about fifty times as long as one extraction.
_MAX_GROUPS_WITH_RESTARTS = 10
# The warnings that put a group's loadings in doubt. The others are about scores, or repeat the pooled fit's.
_REPORTED_CODES = ("heywood", "few-rows", "rank-deficient", "not-positive-definite", "empty-cell")


class Axes(NamedTuple):
    """The parts of a fit's components or factors that are compared between groups."""

    variables: tuple[str, ...]
    names: list[str]
    # Variables by axes, as in the `loadings` table.
    loadings: Array
    # Each axis's share of the variance.
    shares: Array
    warnings: tuple[AnalysisWarning, ...]

    @property
    def as_reference(self) -> Reference:
        """Return the axes as the reference that a group's fit is aligned to."""
        return Reference(self.variables, self.loadings, tuple(self.names), "the pooled fit")


class GroupFit(NamedTuple):
    """One group's size and axes, with the congruence of each axis with its pooled counterpart."""

    n: int
    axes: Axes
    congruence: Array


class Difference(NamedTuple):
    """The axis on which one variable's loadings lie farthest apart, and the groups with the least and the greatest."""

    variable: int
    axis: int
    lowest: str
    highest: str


@dataclass(frozen=True)
class GroupComparison:
    """The fit of each group beside the pooled fit. The mappings are by the groups' labels, in order."""

    column: str
    pooled: Axes
    # Each group as the file writes it, and its rows in the file, usable or not.
    names: Mapping[str, str]
    rows: Mapping[str, int]
    # The groups that were fitted, and why each of the others was not.
    fits: Mapping[str, GroupFit]
    failures: Mapping[str, str]
    # The number of rows without a group.
    ungrouped: int
    # Whether a group's axes stay in the order of their variance, and take only the pooled signs.
    keeps_order: bool

    def least_alike(self) -> tuple[float, int, str, str]:
        """Return the lowest congruence between two groups, its axis, and the two labels. It needs two fitted groups."""
        candidates = []
        for first, second in combinations(self.fits, 2):
            between = np.nan_to_num(_congruence(self.fits[first].axes, self.fits[second].axes))
            candidates.append((float(between.min()), int(between.argmin()), first, second))
        return min(candidates)

    def differences(self, count: int) -> list[Difference]:
        """Return the `count` variables whose loadings have the widest range over the groups, the widest first."""
        labels = list(self.fits)
        loadings = np.array([fit.axes.loadings for fit in self.fits.values()])
        ranges = np.ptp(loadings, axis=0)
        found = []
        for variable in np.argsort(-ranges.max(axis=1), kind="stable")[:count].tolist():
            axis = int(ranges[variable].argmax())
            own = loadings[:, variable, axis]
            found.append(Difference(variable, axis, labels[own.argmin()], labels[own.argmax()]))
        return found

    def warned_of(self, code: str) -> dict[str, str]:
        """Return the fitted groups that have a warning with this code, each with the message."""
        warnings = ((label, warning) for label, fit in self.fits.items() for warning in fit.axes.warnings)
        return {label: warning.message for label, warning in warnings if warning.code == code}

    def warnings(self) -> Iterator[AnalysisWarning]:
        """Yield a warning for each cause that kept groups from being fitted, and for each of `_REPORTED_CODES` met."""
        by_cause = defaultdict(list)
        for label, cause in self.failures.items():
            by_cause[cause].append(label)
        for cause, labels in by_cause.items():
            rows = counted(sum(self.rows[label] for label in labels), "row")
            yield AnalysisWarning(
                "group-not-fitted", f"No fit for {self._groups_in_words(labels)}, with {rows} in all. {cause}"
            )
        for code in _REPORTED_CODES:
            if messages := self.warned_of(code):
                first, *others = messages
                also = f" The same warning applies to {self._groups_in_words(others)}." if others else ""
                yield AnalysisWarning(code, f"In {self._groups_in_words([first])}: {messages[first]}{also}")

    def _groups_in_words(self, labels: Sequence[str]) -> str:
        """Return a phrase such as "groups 'a' and 'b' of 'site'"."""
        noun = "group" if len(labels) == 1 else "groups"
        return f"{noun} {named((self.names[label] for label in labels), MAX_GROUPS)} of {quoted(self.column)}"


def compare_components(data: Dataset, fit: PcaFit) -> GroupComparison:
    """Return the principal components of each group of --by beside the pooled ones."""

    def axes_of(fit: PcaFit) -> Axes:
        shares = fit.spectrum.proportions[: fit.k]
        return Axes(fit.matrix.variables, fit.names, fit.axes, shares, fit.warnings)

    pooled = axes_of(fit)
    options = replace(fit.options, k=fit.k, orient=None)

    def refit(group: Dataset) -> Axes:
        if options.robust:
            return axes_of(fit_robust_pca(group, options, noise_line="never", reference=pooled.as_reference))
        return axes_of(fit_pca(group.matrix, options, group, noise_line="never", reference=pooled.as_reference))

    # Unscaled covariances divide by no deviation. In a table of counts, nearly every group has a constant variable.
    is_unscaled = not data.matrix.standardize and data.matrix.divisors is None
    return _compare_groups(data, pooled, refit, allow_constants=is_unscaled, keeps_order=True)


def compare_factors(data: Dataset, fit: FaFit) -> GroupComparison:
    """Return the factors of each group of --by beside the pooled ones."""

    def axes_of(fit: FaFit) -> Axes:
        factors = fit.factors
        return Axes(factors.variables, factors.names, factors.pattern, factors.shares, fit.warnings)

    pooled = axes_of(fit)
    # Only the loadings are compared, so neither scores nor a general factor may cost a group its fit.
    options = replace(fit.factors.options, k=fit.factors.k, score_method="regression", hierarchical=False, orient=None)
    # A target rotation puts a group's factors in the target's order, as it did the pooled ones.
    reference = fit.alignment.reference if fit.alignment and options.rotation == "target" else pooled.as_reference
    restarts = len(data.summary.groups) <= _MAX_GROUPS_WITH_RESTARTS

    def refit(group: Dataset) -> Axes:
        axes = axes_of(fit_fa(group.matrix, options, group, noise_line="never", reference=reference, restarts=restarts))
        # The keys of --scales may have given a pooled factor the opposite sign to the target's.
        is_opposed = (axes.loadings * pooled.loadings).sum(axis=0) < 0
        return axes._replace(loadings=np.where(is_opposed, -axes.loadings, axes.loadings))

    return _compare_groups(data, pooled, refit, allow_constants=False, keeps_order=False)


def _compare_groups(
    data: Dataset, pooled: Axes, refit: Callable[[Dataset], Axes], allow_constants: bool, keeps_order: bool
) -> GroupComparison:
    """Return the pooled axes beside each group's from `refit`. A group that cannot be fitted goes into `failures`."""
    summary = data.summary
    fits = {}
    failures = {}
    names = {}
    for label in sorted_labels(summary.groups):
        group = summary.group(label)
        spellings = group.columns.spellings_by_label(summary.schema.by).get(label)
        names[label] = class_name(spellings) if spellings else label
        try:
            _check_group(group, data)
            with with_remedies():
                prepared = preprocess(group, data.options, allow_constants, data.preprocessor)
                axes = refit(prepared)
            if unconverged := [warning for warning in axes.warnings if warning.code == "not-converged"]:
                raise DataError(unconverged[0].message)
            fits[label] = GroupFit(prepared.size.n, axes, _congruence(axes, pooled))
        except DataError as error:
            failures[label] = str(error)
    rows = {label: group.columns.rows for label, group in summary.groups.items()}
    ungrouped = summary.columns.rows - sum(rows.values())
    return GroupComparison(summary.schema.by or "", pooled, names, rows, fits, failures, ungrouped, keeps_order)


def _check_group(group: Summary, data: Dataset) -> None:
    """Raise DataError if a group has under two usable rows, or no value of some variable."""
    if group.columns.rows >= 2 and (empty := group.empty_variables()):
        raise DataError(f"No row there has a value of {named(empty)}. Use --exclude.")
    rows = group.columns.rows
    if rows >= 2 and data.options.missing != "em":
        rows = group.fitted_row_count(data.options)
    if rows < 2:
        raise DataError(f"A variance needs two usable rows, not {rows}.")


def _congruence(first: Axes, second: Axes) -> Array:
    """Return Tucker's congruence of each axis with the other fit's axis in the same position."""
    return np.diag(congruences(first.loadings, second.loadings))
