"""What --by adds to a result: the comparison of each group's loadings with the pooled ones."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from dimred_cli.core.document import Block, Cell, Column, Number, ReportTable, Section, Variable, axis_columns
from dimred_cli.core.phrases import Phrase, listed, phrase, plural
from dimred_cli.core.result import Result, Tables
from dimred_cli.core.table import Table, avoid_reserved_names
from dimred_cli.methods.groups import GroupComparison
from dimred_cli.report.labels import display_names
from dimred_cli.report.sections import FAIR_CONGRUENCE

# From this congruence, Lorenzo-Seva and ten Berge (2006) take two factors as equal.
_EQUAL_CONGRUENCE = 0.95
_MAX_VARIABLES = 5


def with_groups(result: Result, comparison: GroupComparison, value_labels: Iterable[tuple[float | str, str]]) -> Result:
    """Return the pooled result with the groups' tables, a section of the report and a sentence on the method added.

    Value labels name the groups in the report, while the tables keep their codes.
    """
    keys = list(comparison.names)
    shown = dict(zip(keys, display_names(keys, list(comparison.names.values()), value_labels)))
    methods = phrase(
        "The analysis was repeated in each group of {column}, and the loadings were compared with the pooled ones by "
        "Tucker's congruence (Lorenzo-Seva & ten Berge, 2006).",
        column=comparison.column,
    )
    heading = phrase("Groups by {column}", column=comparison.column)
    lead = phrase("The loadings were compared across the groups of {column}.", column=comparison.column)
    section = Section(heading, list(_section_blocks(comparison, shown)), lead=lead)
    report = replace(result.report.with_sections(section), methods=[*result.report.methods, methods])
    tables: Tables = {
        **result.tables,
        "by-loadings": partial(_loadings_table, comparison),
        "by-congruence": partial(_congruence_table, comparison),
    }
    return replace(result, tables=tables, report=report)


def _section_blocks(comparison: GroupComparison, shown: Mapping[str, str]) -> Iterator[Block]:
    """Yield the paragraphs and tables of the section. `shown` maps each group's key to the name that is shown."""
    if comparison.ungrouped:
        yield plural(
            "In the pooled fit only: {count:,} row without a value of {column}.",
            "In the pooled fit only: {count:,} rows without a value of {column}.",
            comparison.ungrouped,
            column=comparison.column,
        )
    if comparison.failures:
        failed = listed(shown[label] for label in comparison.failures)
        yield phrase("These groups could not be fitted: {names}.", names=failed)
    if comparison.fits:
        yield ReportTable(
            [Column(comparison.column), Column(phrase("*n*")), *axis_columns(comparison.pooled.names)],
            [[shown[label], fit.n, *fit.congruence] for label, fit in comparison.fits.items()],
            caption=phrase("Congruence of each group's loadings with the pooled ones"),
            notes=list(_congruence_notes(comparison, shown)),
        )
    if len(comparison.fits) > 1:
        yield _largest_differences(comparison, shown)


def _congruence_notes(comparison: GroupComparison, shown: Mapping[str, str]) -> Iterator[Phrase]:
    """Yield the notes that say how to read the congruences, and what may have lowered or raised them."""
    names = comparison.pooled.names

    def between(low: float, high: float) -> Phrase:
        return listed(
            phrase("{name} in group {group}", name=name, group=shown[label])
            for label, fit in comparison.fits.items()
            for name, value in zip(names, np.nan_to_num(fit.congruence))
            if low <= value < high
        )

    fair, equal = (Number(value, "short", bounded=True) for value in (FAIR_CONGRUENCE, _EQUAL_CONGRUENCE))
    yield phrase(
        "From {fair} the loadings are fairly similar, and from {equal} they can be taken as equal (Lorenzo-Seva & ten "
        "Berge, 2006).",
        fair=fair,
        equal=equal,
    )
    dissimilar = between(-np.inf, FAIR_CONGRUENCE)
    similar = between(FAIR_CONGRUENCE, _EQUAL_CONGRUENCE)
    if dissimilar:
        yield phrase("Not similar: {names}.", names=dissimilar)
    if similar:
        yield phrase("Only fairly similar: {names}.", names=similar)
    if not (dissimilar or similar):
        yield phrase("All reach {equal}.", equal=equal)
    elif comparison.keeps_order and len(names) > 1:
        yield phrase(
            "Components of nearly equal variance can swap or mix by chance, which lowers their congruence too."
        )
    if improper := [shown[label] for label in comparison.warned_of("heywood")]:
        yield phrase("The solution is improper (a Heywood case) in: {names}.", names=listed(improper))
    if len(comparison.fits) > 1:
        lowest, axis, first, second = comparison.least_alike()
        yield phrase(
            "Each group is part of the pool, which flatters a large one. Between groups the lowest is {lowest}, for "
            "{name} in groups {first} and {second}.",
            lowest=Number(lowest, bounded=True),
            name=names[axis],
            first=shown[first],
            second=shown[second],
        )


def _largest_differences(comparison: GroupComparison, shown: Mapping[str, str]) -> ReportTable:
    """Return the report's table of the five variables whose loadings differ most, with the lowest and highest group."""
    rows: list[list[Cell]] = []
    for one in comparison.differences(_MAX_VARIABLES):
        at = one.variable, one.axis
        rows.append(
            [
                Variable(comparison.pooled.variables[one.variable]),
                comparison.pooled.names[one.axis],
                comparison.pooled.loadings[at],
                comparison.fits[one.lowest].axes.loadings[at],
                shown[one.lowest],
                comparison.fits[one.highest].axes.loadings[at],
                shown[one.highest],
            ]
        )
    group = Column(phrase("Group"), "names")
    columns = [Column(phrase("Variable")), Column(phrase("Axis"), "names"), Column(phrase("Pooled"))]
    columns += [Column(phrase("Lowest")), group, Column(phrase("Highest")), group]
    return ReportTable(columns, rows, caption=phrase("The variables whose loadings differ most"))


def _loadings_table(comparison: GroupComparison) -> Table:
    """Return every group's loadings, with a row for each group and variable."""
    names = comparison.pooled.names
    loadings = np.reshape([fit.axes.loadings for fit in comparison.fits.values()], (-1, len(names)))
    rows = Table.of(
        group=[comparison.names[label] for label in comparison.fits for _ in comparison.pooled.variables],
        variable=list(comparison.pooled.variables) * len(comparison.fits),
    )
    return rows.beside(Table(avoid_reserved_names(names, rows.names), list(loadings.T)))


def _congruence_table(comparison: GroupComparison) -> Table:
    """Return each axis's share of the variance and its congruence with the pooled axis, in every group."""
    names = comparison.pooled.names
    fits = comparison.fits.values()
    return Table.of(
        group=[comparison.names[label] for label in comparison.fits for _ in names],
        n=[fit.n for fit in fits for _ in names],
        component=names * len(fits),
        proportion=np.ravel([fit.axes.shares for fit in fits]),
        congruence=np.ravel([fit.congruence for fit in fits]),
    )
