"""What --by adds to a result: the comparison of each group's loadings with the pooled ones."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from dimred_cli.core.document import (
    Block,
    Column,
    Number,
    ReportTable,
    Section,
    Sentence,
    loading_columns,
    symbol_column,
)
from dimred_cli.core.result import Result, bound
from dimred_cli.core.table import Table, avoid_reserved_names
from dimred_cli.core.text import counted, listing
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
    shown = dict(
        zip(comparison.names, display_names(list(comparison.names), list(comparison.names.values()), value_labels))
    )
    methods = (
        f"The analysis was repeated in each group of {comparison.column}, and the loadings were compared with the "
        "pooled ones by Tucker's congruence (Lorenzo-Seva & ten Berge, 2006)."
    )
    return replace(
        result,
        tables={**result.tables, **bound(_TABLES, comparison)},
        report=[*result.report, Section(f"Groups by {comparison.column}", list(_section_blocks(comparison, shown)))],
        methods=f"{result.methods} {methods}",
    )


def _section_blocks(comparison: GroupComparison, shown: Mapping[str, str]) -> Iterator[Block]:
    """Yield the paragraphs and tables of the section. `shown` maps each group's key to the name that is shown."""
    if comparison.ungrouped:
        yield f"In the pooled fit only: {counted(comparison.ungrouped, 'row')} without a value of {comparison.column}."
    if comparison.failures:
        yield f"Not fitted, for the reasons in the warnings: {listing(shown[label] for label in comparison.failures)}."
    if comparison.fits:
        yield ReportTable(
            [Column("group"), symbol_column("n"), *loading_columns(comparison.pooled.names)],
            [[shown[label], fit.n, *fit.congruence] for label, fit in comparison.fits.items()],
            caption="Congruence of each group's loadings with the pooled ones",
            notes=list(_congruence_notes(comparison, shown)),
        )
    if len(comparison.fits) > 1:
        yield _largest_differences(comparison, shown)


def _congruence_notes(comparison: GroupComparison, shown: Mapping[str, str]) -> Iterator[str | Sentence]:
    """Yield the notes that say how to read the congruences, and what may have lowered or raised them."""
    names = comparison.pooled.names
    yield (
        f"From {FAIR_CONGRUENCE} the loadings are fairly similar, and from {_EQUAL_CONGRUENCE} they can be taken as "
        f"equal (Lorenzo-Seva & ten Berge, 2006). {_low_congruence_sentences(comparison, shown)}"
    )
    all_equal = all((fit.congruence >= _EQUAL_CONGRUENCE).all() for fit in comparison.fits.values())
    if comparison.keeps_order and len(names) > 1 and not all_equal:
        yield "Components of nearly equal variance can swap or mix by chance, which lowers their congruence too."
    if improper := comparison.warned_of("heywood"):
        yield f"The solution is improper (a Heywood case) in: {listing(shown[label] for label in improper)}."
    if len(comparison.fits) > 1:
        lowest, axis, first, second = comparison.least_alike()
        yield Sentence(
            "Each group is part of the pool, which flatters a large one. Between groups the lowest is {}, for {} in "
            "groups {} and {}.",
            [Number(lowest, bounded=True), names[axis], shown[first], shown[second]],
        )


def _low_congruence_sentences(comparison: GroupComparison, shown: Mapping[str, str]) -> str:
    """Return the sentences that list the axes and groups whose congruence is too low for them to count as equal."""

    def between(low: float, high: float) -> str:
        return listing(
            f"{name} in group {shown[label]}"
            for label, fit in comparison.fits.items()
            for name, value in zip(comparison.pooled.names, np.nan_to_num(fit.congruence))
            if low <= value < high
        )

    places = {
        "Not similar": between(-np.inf, FAIR_CONGRUENCE),
        "Only fairly similar": between(FAIR_CONGRUENCE, _EQUAL_CONGRUENCE),
    }
    sentences = [f"{words}: {where}." for words, where in places.items() if where]
    return " ".join(sentences) or f"All reach {_EQUAL_CONGRUENCE}."


def _largest_differences(comparison: GroupComparison, shown: Mapping[str, str]) -> ReportTable:
    """Return the report's table of the five variables whose loadings differ most, with the lowest and highest group."""
    rows = []
    for one in comparison.differences(_MAX_VARIABLES):
        at = one.variable, one.axis
        rows.append(
            [
                comparison.pooled.variables[one.variable],
                comparison.pooled.names[one.axis],
                comparison.pooled.loadings[at],
                comparison.fits[one.lowest].axes.loadings[at],
                shown[one.lowest],
                comparison.fits[one.highest].axes.loadings[at],
                shown[one.highest],
            ]
        )
    columns = [Column(name) for name in ("variable", "on", "pooled", "lowest", "in", "highest", "in")]
    return ReportTable(columns, rows, caption="The variables whose loadings differ most", rows_are_variables=True)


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


_TABLES = {"by-loadings": _loadings_table, "by-congruence": _congruence_table}
