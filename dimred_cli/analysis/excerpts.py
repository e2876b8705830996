"""The leading entries of a large table, so that a report stays a screen or two."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from dimred_cli.analysis.pictures import strongest_in_order
from dimred_cli.core.arrays import Array
from dimred_cli.core.report import Cell, Grid, Part, Styled, percents
from dimred_cli.core.table import Table, numbered
from dimred_cli.stats.spectrum.decomposition import Spectrum

MOST_ROWS = 30
MOST_AXES = 10
_FEW_ROWS = 20


def rest_note(shown: int, total: int, noun: str, table: str, which: str = "first") -> list[Part]:
    return [f"The {which} {shown} of {total:,} {noun}; --table {table} has them all."] * (shown < total)


def leading_variables(loadings: Array) -> Array:
    return np.arange(len(loadings)) if len(loadings) <= MOST_ROWS else strongest_in_order(loadings, _FEW_ROWS)


def by_variable(
    variables: Sequence[str], axes: Sequence[str], cells: Iterable[Any], shown: Array, table: str, **more: Array
) -> list[Part]:
    """`cells` has a row for each variable that is `shown`; `more` are whole columns to put beside them."""
    rows = [
        [variables[at], *own[:MOST_AXES], *(column[at] for column in more.values())] for at, own in zip(shown, cells)
    ]
    return [
        Grid(["variable", *axes[:MOST_AXES], *more], rows),
        *rest_note(len(shown), len(variables), "variables, by size of loading", table, "leading"),
        *rest_note(min(len(axes), MOST_AXES), len(axes), "columns", table),
    ]


def variance_table(spectrum: Spectrum) -> Table:
    return Table.of(
        component=numbered("PC", spectrum.rank),
        eigenvalue=spectrum.values,
        proportion=spectrum.proportions,
        cumulative=spectrum.cumulative,
    )


def variance_parts(spectrum: Spectrum, k: int) -> list[Part]:
    count = min(spectrum.rank, max(6, min(k + 2, 12)))
    rows: list[list[Cell]] = [
        [f"PC{at + 1}", Styled(value, "size"), *percents([share, total])]
        for at, value, share, total in zip(range(count), spectrum.values, spectrum.proportions, spectrum.cumulative)
    ]
    grid = Grid(["component", "eigenvalue", "proportion", "cumulative"], rows)
    return [grid, *rest_note(count, spectrum.rank, "components", "variance")]
