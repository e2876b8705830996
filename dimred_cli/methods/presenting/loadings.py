"""The leading entries of a table of loadings, so that a report stays a screen or two."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.figures import HeatMap
from dimred_cli.core.report import Cell, Grid, Part
from dimred_cli.stats.factor.groups import Groups

MOST_ROWS = 30
MOST_AXES = 10
_FEW_ROWS = 20
_MOST_HEAT_ROWS = 50
_MOST_HEAT_COLUMNS = 15


def rest_note(shown: int, total: int, noun: str, table: str, which: str = "first") -> list[Part]:
    if shown >= total:
        return []
    return [f"The {which} {shown} of {total:,} {noun}; --table {table} has them all."]


def strongest(loadings: Array, most: int) -> Array:
    """The positions of the variables that matter most, taking each column's leaders in turn."""
    ranked = np.argsort(-np.abs(loadings).round(9), axis=0, kind="stable")[:most]
    return np.sort(list(dict.fromkeys(ranked.ravel().tolist()))[:most])


def _strongest_in_order(loadings: Array, most: int) -> Array:
    rows = strongest(loadings, most)
    return rows[Groups.of(loadings[rows], 0).display_order]


def leading_variables(loadings: Array) -> Array:
    if len(loadings) <= MOST_ROWS:
        return np.arange(len(loadings))
    return _strongest_in_order(loadings[:, :MOST_AXES], _FEW_ROWS)


def by_variable(
    variables: Sequence[str],
    axes: Sequence[str],
    shown: Array,
    cells: Iterable[Sequence[Cell]] | Array,
    table: str,
    beside: Mapping[str, Array] | None = None,
) -> list[Part]:
    """`cells` has a row for each variable that is `shown`. `beside` are whole columns to put after them."""
    beside = beside or {}
    rows = [
        [variables[at], *own[:MOST_AXES], *(column[at] for column in beside.values())] for at, own in zip(shown, cells)
    ]
    return [
        Grid(
            ["variable", *axes[:MOST_AXES], *beside], rows, bounded=axes if table in ("loadings", "hierarchy") else ()
        ),
        *rest_note(len(shown), len(variables), "variables, by size of loading", table, "leading"),
        *rest_note(MOST_AXES, len(axes), "columns", table),
    ]


def heat_map(loadings: Array, variables: Sequence[str], axes: Sequence[str], label: str) -> HeatMap:
    shown = loadings[:, :_MOST_HEAT_COLUMNS]
    rows = _strongest_in_order(shown, _MOST_HEAT_ROWS)
    notes = []
    if len(rows) < len(variables):
        notes.append(f"The {len(rows)} strongest of {len(variables):,} variables.")
    if len(axes) > _MOST_HEAT_COLUMNS:
        notes.append(f"The first {_MOST_HEAT_COLUMNS} of {len(axes):,} columns.")
    return HeatMap(shown[rows], [variables[at] for at in rows], axes[:_MOST_HEAT_COLUMNS], label, " ".join(notes))
