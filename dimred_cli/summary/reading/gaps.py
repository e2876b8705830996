"""Errors and warnings about the rows that could not be used."""

from collections.abc import Iterator

from dimred_cli.core.errors import DataError
from dimred_cli.core.text import counted, listing, named, quoted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.summary.brief import Brief
from dimred_cli.summary.census import gappiest_first, where_gaps_are
from dimred_cli.summary.missing import POLICIES
from dimred_cli.summary.summary import Summary


def _or_keep_gaps(summary: Summary, brief: Brief) -> str:
    # Gaps can be inferred only from a matrix of full rank.
    may_infer = summary.census.present.min() > len(summary.variables)
    ways = [name for name in brief.ways_to_keep_gaps if may_infer or not POLICIES[name].infers_gaps]
    return f", or keep those rows with --missing {listing(ways, joiner='or')}" if ways else ""


def gap_warnings(summary: Summary, brief: Brief) -> Iterator[AnalysisWarning]:
    census = summary.census
    if census.incomplete and brief.missing.warns_of_gaps:
        yield AnalysisWarning(
            "missing-rows",
            f"Left out {counted(census.incomplete, 'incomplete row')} of {census.represented:,.0f}; the "
            f"gaps are in {where_gaps_are(summary.variables, census.missing)}. Accept that with --missing drop"
            f"{_or_keep_gaps(summary, brief)}.",
        )
    if census.weightless and brief.missing.warns_of_unusable_rows:
        yield AnalysisWarning("missing-rows", f"Left out {counted(census.weightless, 'row')} with no weight.")
    if census.unlabelled and brief.missing.warns_of_unusable_rows:
        yield AnalysisWarning(
            "missing-labels",
            f"{counted(census.unlabelled, 'row')} without a value of {quoted(brief.options.target or '')} took no "
            "part in learning to predict it.",
        )


def check_enough_rows(summary: Summary, brief: Brief, source_name: str) -> None:
    moments = summary.sums.moments
    if not moments or moments.rows >= 2:
        return
    census = summary.census
    fact = f"{source_name} has {counted(moments.rows, 'usable row')} of {census.rows:,}, and at least two are needed."
    if not census.incomplete:
        raise DataError(f"{fact} The others have no weight or no target.")
    worst = named((summary.variables[at] for at in gappiest_first(census.missing)), 3)
    message = f"{fact} Most gaps are in {worst}: use --exclude{_or_keep_gaps(summary, brief)}."
    if census.rows == len(summary.variables):
        message += " If the file is a triangle of correlations, add --matrix --n N."
    raise DataError(message)
