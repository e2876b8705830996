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
from dimred_cli.methods.groups import Comparison
from dimred_cli.report.labels import display_names
from dimred_cli.report.sections import FAIR_CONGRUENCE

# From this congruence, Lorenzo-Seva and ten Berge (2006) take two factors as equal.
_EQUAL_CONGRUENCE = 0.95
_MAX_VARIABLES = 5


def with_groups(result: Result, found: Comparison, value_labels: Iterable[tuple[float | str, str]]) -> Result:
    """Return the pooled result with the groups' tables, a section of the report and a sentence on the method added.

    Value labels name the groups in the report, while the tables keep their codes.
    """
    shown = dict(zip(found.names, display_names(list(found.names), list(found.names.values()), value_labels)))
    methods = (
        f"The analysis was repeated in each group of {found.column}, and the loadings were compared with the pooled "
        "ones by Tucker's congruence (Lorenzo-Seva & ten Berge, 2006)."
    )
    return replace(
        result,
        tables={**result.tables, **bound(_TABLES, found)},
        report=[*result.report, Section(f"Groups by {found.column}", list(_blocks(found, shown)))],
        methods=f"{result.methods} {methods}",
    )


def _blocks(found: Comparison, shown: Mapping[str, str]) -> Iterator[Block]:
    """Yield the paragraphs and tables of the section. `shown` maps each group's key to the name that is shown."""
    if found.ungrouped:
        yield f"In the pooled fit only: {counted(found.ungrouped, 'row')} without a value of {found.column}."
    if found.failures:
        yield f"Not fitted, for the reasons in the warnings: {listing(shown[label] for label in found.failures)}."
    if found.fits:
        yield ReportTable(
            [Column("group"), symbol_column("n"), *loading_columns(found.pooled.names)],
            [[shown[label], fit.n, *fit.congruence] for label, fit in found.fits.items()],
            caption="Congruence of each group's loadings with the pooled ones",
            notes=list(_congruence_notes(found, shown)),
        )
    if len(found.fits) > 1:
        yield _largest_differences(found, shown)


def _congruence_notes(found: Comparison, shown: Mapping[str, str]) -> Iterator[str | Sentence]:
    """Yield the notes that say how to read the congruences, and what may have lowered or raised them."""
    names = found.pooled.names
    yield (
        f"From {FAIR_CONGRUENCE} the loadings are fairly similar, and from {_EQUAL_CONGRUENCE} they can be taken as "
        f"equal (Lorenzo-Seva & ten Berge, 2006). {_verdict(found, shown)}"
    )
    all_equal = all((fit.congruence >= _EQUAL_CONGRUENCE).all() for fit in found.fits.values())
    if found.keeps_order and len(names) > 1 and not all_equal:
        yield "Components of nearly equal variance can swap or mix by chance, which lowers their congruence too."
    if improper := found.warned_of("heywood"):
        yield f"The solution is improper (a Heywood case) in: {listing(shown[label] for label in improper)}."
    if len(found.fits) > 1:
        lowest, axis, first, second = found.least_alike()
        yield Sentence(
            "Each group is part of the pool, which flatters a large one. Between groups the lowest is {}, for {} in "
            "groups {} and {}.",
            [Number(lowest, bounded=True), names[axis], shown[first], shown[second]],
        )


def _verdict(found: Comparison, shown: Mapping[str, str]) -> str:
    """Return the sentences that list the axes and groups whose congruence is too low for them to count as equal."""

    def between(low: float, high: float) -> str:
        return listing(
            f"{name} in group {shown[label]}"
            for label, fit in found.fits.items()
            for name, value in zip(found.pooled.names, np.nan_to_num(fit.congruence))
            if low <= value < high
        )

    places = {
        "Not similar": between(-np.inf, FAIR_CONGRUENCE),
        "Only fairly similar": between(FAIR_CONGRUENCE, _EQUAL_CONGRUENCE),
    }
    sentences = [f"{words}: {where}." for words, where in places.items() if where]
    return " ".join(sentences) or f"All reach {_EQUAL_CONGRUENCE}."


def _largest_differences(found: Comparison, shown: Mapping[str, str]) -> ReportTable:
    """Return the report's table of the loadings that differ most, with the groups that have the lowest and highest."""
    rows = []
    for one in found.differences(_MAX_VARIABLES):
        at = one.variable, one.axis
        rows.append(
            [
                found.pooled.variables[one.variable],
                found.pooled.names[one.axis],
                found.pooled.loadings[at],
                found.fits[one.lowest].axes.loadings[at],
                shown[one.lowest],
                found.fits[one.highest].axes.loadings[at],
                shown[one.highest],
            ]
        )
    columns = [Column(name) for name in ("variable", "on", "pooled", "lowest", "in", "highest", "in")]
    return ReportTable(columns, rows, caption="The variables whose loadings differ most", rows_are_variables=True)


def _loadings_table(found: Comparison) -> Table:
    """Return every group's loadings, with a row for each group and variable."""
    names = found.pooled.names
    loadings = np.reshape([fit.axes.loadings for fit in found.fits.values()], (-1, len(names)))
    rows = Table.of(
        group=[found.names[label] for label in found.fits for _ in found.pooled.variables],
        variable=list(found.pooled.variables) * len(found.fits),
    )
    return rows.beside(Table(avoid_reserved_names(names, rows.names), list(loadings.T)))


def _congruence_table(found: Comparison) -> Table:
    """Return each axis's share of the variance and its congruence with the pooled axis, in every group."""
    names = found.pooled.names
    fits = found.fits.values()
    return Table.of(
        group=[found.names[label] for label in found.fits for _ in names],
        n=[fit.n for fit in fits for _ in names],
        component=names * len(fits),
        proportion=np.ravel([fit.axes.shares for fit in fits]),
        congruence=np.ravel([fit.congruence for fit in fits]),
    )


_TABLES = {"by-loadings": _loadings_table, "by-congruence": _congruence_table}
