"""Settling which columns are the variables. The first rows suggest it, and only a whole pass can confirm it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from dimred_cli.core.errors import DataError
from dimred_cli.core.frozen import frozen
from dimred_cli.core.notices import Notice
from dimred_cli.engine.ordered import Engine
from dimred_cli.sources.base import Source
from dimred_cli.summary.brief import Brief
from dimred_cli.summary.guard import Guard
from dimred_cli.summary.reading import columns
from dimred_cli.summary.reading.first_pass import FirstPass, first_pass
from dimred_cli.summary.reading.noticing.words import word_notices
from dimred_cli.summary.reading.roles import Roles, assign_roles, no_variables


@frozen
class Settled:
    found: FirstPass
    notices: tuple[Notice, ...]


def settle(source: Source, brief: Brief, engine: Engine) -> Settled:
    """Usually one read. Each of three findings costs another, if it changes which rows are complete."""
    whole = _Reader(source, brief, engine)
    reader = _Reader(source, _for_choosing(brief), engine) if brief.top else whole
    source.expect_replay()
    found = reader.read(assign_roles(source.outline, brief, {}))

    # Columns that began empty may have turned out to hold numbers.
    kinds = columns.corrected_kinds(found.roles, found.inspection)
    if found.summary.census.rows < 2 and not brief.for_saving:
        rows = "row that passes --where" if source.outline.where else "row"
        raise DataError(f"{source.outline.name} has only one {rows}, and a variance needs at least two.")
    text_notices = tuple(columns.text_notices(found.roles, found.inspection))
    roles = assign_roles(source.outline, brief, kinds) if kinds else found.roles
    found = reader.read(roles) if "number" in kinds.values() else replace(found, roles=roles)

    if brief.top:
        found = reader.without(found, columns.empty_in_file(found.summary))
        reader = whole
        found = reader.read(found.roles.without(columns.outside_top(found.summary, brief.top)))

    elif brief.top_in_fit and found.summary.census.incomplete:
        found = reader.without(found, columns.empty_in_file(found.summary))
        described = _Reader(source, _for_choosing(brief), engine).read(found.roles)
        found = reader.without(found, columns.left_out_by_top(described.summary, brief))

    # Those unfit in the whole file go first, since their gaps may be what leaves the others constant.
    # A summary that is saved keeps its constants, which may vary in the rows that join it later.
    unfit = columns.empty_in_file if brief.for_saving else columns.unfit_in_file
    found = reader.without(found, unfit(found.summary))
    columns.check_spreads(found.summary)
    found = reader.without(found, columns.unfit_in_fitted_rows(found.summary))

    notices = (
        *found.notices,
        *columns.left_out_notices(found.roles),
        *text_notices,
        *word_notices(found.roles.in_words, len(found.roles.variables)),
        *found.inspection.block_notices,
        *columns.counter_notices(found.summary),
        *columns.spelling_notices(found.summary),
    )
    return Settled(found, notices)


def _for_choosing(brief: Brief) -> Brief:
    """--top needs only each variable's variance, which takes no room however many they are."""
    return replace(brief, profiles=True, only_profiles=True, folds=(), holds_rows=False, guard=Guard())


@frozen
class _Reader:
    source: Source
    brief: Brief
    engine: Engine

    def read(self, roles: Roles) -> FirstPass:
        return first_pass(self.source, roles, self.brief, self.engine)

    def without(self, found: FirstPass, reasons: Mapping[str, str]) -> FirstPass:
        roles = found.roles.without(reasons)
        if not roles.variables:
            raise no_variables(self.source.outline, roles.left_out, roles.in_words)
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
