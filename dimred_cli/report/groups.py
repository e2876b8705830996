"""The comparison of groups as tables and a section of the report."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from dimred_cli.core.document import Grid, Part, Section, Sentence, Styled
from dimred_cli.core.result import Result, bound
from dimred_cli.core.table import Table, renamed_apart
from dimred_cli.core.text import counted, listing
from dimred_cli.methods.groups import Comparison
from dimred_cli.report.labels import shown_names
from dimred_cli.report.sections import FAIR

# From this, Lorenzo-Seva and ten Berge (2006) take two factors as equal.
_EQUAL = 0.95
_MAX_VARIABLES = 5


def with_groups(result: Result, found: Comparison, value_labels: Iterable[tuple[float | str, str]]) -> Result:
    """The pooled result with the groups added. Value labels name them in the report, and tables keep the codes."""
    shown = dict(zip(found.names, shown_names(list(found.names), list(found.names.values()), value_labels)))
    methods = (
        f"The analysis was repeated in each group of {found.column}, and the loadings were compared with the pooled "
        "ones by Tucker's congruence (Lorenzo-Seva & ten Berge, 2006)."
    )
    return replace(
        result,
        tables={**result.tables, **bound(TABLES, found)},
        report=[*result.report, Section(f"Groups by {found.column}", list(_parts(found, shown)))],
        methods=f"{result.methods} {methods}",
    )


def _parts(found: Comparison, shown: Mapping[str, str]) -> Iterator[Part]:
    if found.ungrouped:
        yield f"In the pooled fit only: {counted(found.ungrouped, 'row')} without a value of {found.column}."
    if found.failures:
        yield f"Not fitted, for the reasons in the warnings: {listing(shown[label] for label in found.failures)}."
    if not found.fits:
        return
    names = found.pooled.names
    yield "Congruence of each group's loadings with the pooled ones:"
    yield Grid(
        ["group", "n", *names],
        [[shown[label], fit.n, *fit.congruence] for label, fit in found.fits.items()],
        bounded=names,
    )
    yield (
        f"From {FAIR} the loadings are fairly similar, and from {_EQUAL} they can be taken as equal "
        f"(Lorenzo-Seva & ten Berge, 2006). {_verdict(found, shown)}"
    )
    if (
        found.keeps_order
        and len(names) > 1
        and not all((fit.congruence >= _EQUAL).all() for fit in found.fits.values())
    ):
        yield "Components of nearly equal variance can swap or mix by chance, which lowers their congruence too."
    if improper := found.warned_of("heywood"):
        yield f"The solution is improper (a Heywood case) in: {listing(shown[label] for label in improper)}."
    if len(found.fits) < 2:
        return
    least, axis, first, second = found.least_alike()
    yield Sentence(
        "Each group is part of the pool, which flatters a large one. Between groups the lowest is {}, for {} in "
        "groups {} and {}.",
        [Styled(least, "bounded"), names[axis], shown[first], shown[second]],
    )
    yield "The variables whose loadings differ most:"
    yield _differences(found, shown)


def _verdict(found: Comparison, shown: Mapping[str, str]) -> str:
    def between(low: float, high: float) -> str:
        return listing(
            f"{name} in group {shown[label]}"
            for label, fit in found.fits.items()
            for name, value in zip(found.pooled.names, np.nan_to_num(fit.congruence))
            if low <= value < high
        )

    places = {"Not similar": between(-np.inf, FAIR), "Only fairly similar": between(FAIR, _EQUAL)}
    return " ".join(f"{words}: {where}." for words, where in places.items() if where) or f"All reach {_EQUAL}."


def _differences(found: Comparison, shown: Mapping[str, str]) -> Grid:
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
    return Grid(["variable", "on", "pooled", "lowest", "in", "highest", "in"], rows)


def _loadings(found: Comparison) -> Table:
    names = found.pooled.names
    loadings = np.reshape([fit.axes.loadings for fit in found.fits.values()], (-1, len(names)))
    rows = Table.of(
        group=[found.names[label] for label in found.fits for _ in found.pooled.variables],
        variable=list(found.pooled.variables) * len(found.fits),
    )
    return rows.beside(Table(renamed_apart(names, rows.names), list(loadings.T)))


def _congruence(found: Comparison) -> Table:
    names = found.pooled.names
    fits = found.fits.values()
    return Table.of(
        group=[found.names[label] for label in found.fits for _ in names],
        n=[fit.n for fit in fits for _ in names],
        component=names * len(fits),
        proportion=np.ravel([fit.axes.shares for fit in fits]),
        congruence=np.ravel([fit.congruence for fit in fits]),
    )


TABLES = {"by-loadings": _loadings, "by-congruence": _congruence}
