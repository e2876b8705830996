"""Settling which columns are the variables. The first rows suggest it, and only a whole pass can confirm it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from dimred_cli.core.errors import DataError
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.readers.source import Source
from dimred_cli.runtime.executor import Executor
from dimred_cli.summary.brief import Brief
from dimred_cli.summary.guard import Guard
from dimred_cli.summary.reading import columns
from dimred_cli.summary.reading.first_pass import FirstPass, first_pass
from dimred_cli.summary.reading.noticing.words import word_warnings
from dimred_cli.summary.reading.roles import Roles, assign_roles, no_variables


@dataclass(frozen=True)
class Settled:
    found: FirstPass
    warnings: tuple[AnalysisWarning, ...]


def settle(source: Source, brief: Brief, executor: Executor) -> Settled:
    """Usually one read. Each of three findings costs another, if it changes which rows are complete."""
    whole = _Reader(source, brief, executor)
    reader = _Reader(source, _for_choosing(brief), executor) if brief.top else whole
    source.expect_replay()
    found = reader.read(assign_roles(source.metadata, brief, {}))

    # Columns that began empty may have turned out to hold numbers.
    kinds = columns.corrected_kinds(found.roles, found.inspection)
    if found.summary.census.rows < 2 and not brief.for_saving:
        rows = "row that passes --where" if source.metadata.where else "row"
        raise DataError(f"{source.metadata.name} has only one {rows}, and a variance needs at least two.")
    text_warnings = tuple(columns.text_warnings(found.roles, found.inspection))
    roles = assign_roles(source.metadata, brief, kinds) if kinds else found.roles
    found = reader.read(roles) if "number" in kinds.values() else replace(found, roles=roles)

    if brief.top:
        found = reader.without(found, columns.empty_in_file(found.summary))
        reader = whole
        found = reader.read(found.roles.without(columns.outside_top(found.summary, brief.top)))

    elif brief.top_in_fit and found.summary.census.incomplete:
        found = reader.without(found, columns.empty_in_file(found.summary))
        described = _Reader(source, _for_choosing(brief), executor).read(found.roles)
        found = reader.without(found, columns.left_out_by_top(described.summary, brief))

    # Those unfit in the whole file go first, since their gaps may be what leaves the others constant.
    # A summary that is saved keeps its constants, which may vary in the rows that join it later.
    unfit = columns.empty_in_file if brief.for_saving else columns.unfit_in_file
    found = reader.without(found, unfit(found.summary))
    columns.check_spreads(found.summary)
    found = reader.without(found, columns.unfit_in_fitted_rows(found.summary))

    warnings = (
        *found.warnings,
        *columns.left_out_warnings(found.roles),
        *text_warnings,
        *word_warnings(found.roles.in_words, len(found.roles.variables)),
        *found.inspection.batch_warnings,
        *columns.counter_warnings(found.summary),
        *columns.spelling_warnings(found.summary),
    )
    return Settled(found, warnings)


def _for_choosing(brief: Brief) -> Brief:
    """--top needs only each variable's variance, which takes no room however many they are."""
    return replace(brief, profiles=True, only_profiles=True, folds=(), holds_rows=False, guard=Guard())


@dataclass(frozen=True)
class _Reader:
    source: Source
    brief: Brief
    executor: Executor

    def read(self, roles: Roles) -> FirstPass:
        return first_pass(self.source, roles, self.brief, self.executor)

    def without(self, found: FirstPass, reasons: Mapping[str, str]) -> FirstPass:
        roles = found.roles.without(reasons)
        if not roles.variables:
            raise no_variables(self.source.metadata, roles.left_out, roles.in_words)
        if not reasons:
            return found
        summary = found.summary
        leaving = np.array([name in reasons for name in summary.variables])
        had_no_gaps = (summary.census.present[leaving] == summary.census.rows).all()
        if had_no_gaps and summary.sums.moments and not self.brief.folds and not self.brief.holds_rows:
            # Columns without gaps decided nothing about the rows, so they can be cut from what is known.
            kept = np.flatnonzero(~leaving)
            return replace(found, roles=roles, summary=summary.narrowed(kept), rows=found.rows.subset(kept))
        return self.read(roles)
