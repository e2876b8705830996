"""The leading entries of a table of loadings, so that a report stays a screen or two."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.document import Cell, Grid, Part
from dimred_cli.core.figures import HeatMap, Lines
from dimred_cli.stats.factor_solution import ItemAssignment

MAX_ROWS = 30
MAX_AXES = 10
_FEW_ROWS = 20
_MAX_HEAT_ROWS = 50
_MAX_HEAT_COLUMNS = 15
_MAX_LINES = 5
_MIN_WAVELENGTHS = 10
_LOWEST_WAVELENGTH = 100
_QUANTITIES = {
    **dict.fromkeys(("nm", "um", "µm", "μm"), "Wavelength"),
    **dict.fromkeys(("cm-1", "cm^-1", "cm⁻¹", "1/cm"), "Wavenumber"),
    "ppm": "Chemical shift",
}
# R puts an X before a name that begins with a digit.
_WAVELENGTH = re.compile(
    rf"X?(?P<place>[0-9]{{1,9}}(?:[.,][0-9]+)?)(?:[ _.]?(?P<unit>{'|'.join(map(re.escape, _QUANTITIES))}))?"
)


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
    return rows[ItemAssignment.of(loadings[rows], 0).display_order]


def leading_variables(loadings: Array) -> Array:
    if len(loadings) <= MAX_ROWS:
        return np.arange(len(loadings))
    return _strongest_in_order(loadings[:, :MAX_AXES], _FEW_ROWS)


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
        [variables[at], *own[:MAX_AXES], *(column[at] for column in beside.values())] for at, own in zip(shown, cells)
    ]
    return [
        Grid(["variable", *axes[:MAX_AXES], *beside], rows, bounded=axes if table in ("loadings", "hierarchy") else ()),
        *rest_note(len(shown), len(variables), "variables, by size of loading", table, "leading"),
        *rest_note(MAX_AXES, len(axes), "columns", table),
    ]


def shown_in_heat_map(values: Array, row_noun: str, column_noun: str) -> tuple[Array, int, str]:
    """The rows that fit, the number of columns that do, and a note of what is left out."""
    rows = _strongest_in_order(values[:, :_MAX_HEAT_COLUMNS], _MAX_HEAT_ROWS)
    notes = []
    if len(rows) < len(values):
        notes.append(f"The {len(rows)} strongest of {len(values):,} {row_noun}.")
    if values.shape[1] > _MAX_HEAT_COLUMNS:
        notes.append(f"The first {_MAX_HEAT_COLUMNS} of {values.shape[1]:,} {column_noun}.")
    return rows, _MAX_HEAT_COLUMNS, " ".join(notes)


def heat_map(loadings: Array, variables: Sequence[str], axes: Sequence[str], label: str) -> HeatMap:
    rows, columns, note = shown_in_heat_map(loadings, "variables", "columns")
    return HeatMap(loadings[rows, :columns], [variables[at] for at in rows], axes[:columns], label, note)


def loadings_figure(loadings: Array, variables: Sequence[str], axes: Sequence[str], label: str) -> HeatMap | Lines:
    """Lines where the variables are places in a spectrum, and otherwise a heat map."""
    spectrum = _wavelengths(variables)
    if spectrum is None:
        return heat_map(loadings, variables, axes, label)
    places, unit = spectrum
    order = np.argsort(places)
    lines = dict(zip(axes[:_MAX_LINES], loadings[order].T))
    note = f"The first {_MAX_LINES} of {len(axes):,} columns." if len(axes) > _MAX_LINES else ""
    return Lines(places[order], lines, f"{_QUANTITIES[unit]} ({unit})" if unit else "Variable", label, note)


def _wavelengths(variables: Sequence[str]) -> tuple[Array, str] | None:
    """Each variable's place and their one unit, which may be empty, if the names are those of a spectrum."""
    matches = [found for name in variables if (found := _WAVELENGTH.fullmatch(name))]
    units = {found["unit"] or "" for found in matches}
    places = np.array([float(found["place"].replace(",", ".")) for found in matches])
    if len(units) != 1 or len(set(places)) < len(variables):
        return None
    unit = units.pop()
    if unit:
        return (places, unit) if len(places) >= _MIN_WAVELENGTHS else None
    # Without a unit they may be a questionnaire's items, which are fewer or are counted from a low number.
    are_numbered = places.min() < _LOWEST_WAVELENGTH and not (places % 1).any()
    return None if are_numbered or len(places) <= _MAX_HEAT_ROWS else (places, unit)
