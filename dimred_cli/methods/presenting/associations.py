"""Which other columns go with the scores, as a table, a heat map and a sentence."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import Unavailable
from dimred_cli.core.results.figures import HeatMap
from dimred_cli.core.results.report import Section
from dimred_cli.core.results.result import Figures, Tables
from dimred_cli.core.results.table import Table
from dimred_cli.methods.presenting.loadings import shown_in_heat_map
from dimred_cli.models.model import Model
from dimred_cli.models.scoring.associations import Associations
from dimred_cli.models.scoring.tally import Tally
from dimred_cli.stats.association import WithNumber

_LEADING_AXES = 3
_LEVEL = 0.05


def association_tables(model: Model | None, tally: Tally | None) -> Tables:
    if model is None or tally is None or tally.associations is None:
        return {}
    return {"associations": partial(_table, tally.associations, model.axis_names)}


def association_figures(model: Model | None, tally: Tally | None) -> Figures:
    if model is None or tally is None or tally.associations is None:
        return {}
    return {"associations": partial(_heat_map, tally.associations, model.axis_names)}


def association_sections(model: Model | None, tally: Tally | None) -> list[Section]:
    if model is None or tally is None or tally.associations is None:
        return []
    found = tally.associations
    r2, p_values = _matrices(found)
    if np.isnan(r2).all():
        return []
    leading = model.axis_names[:_LEADING_AXES]
    clauses = [_clause(found, axis, r2[:, at], p_values[:, at]) for at, axis in enumerate(leading)]
    among = "Without the outliers, " if found.skips_outliers else ""
    return [Section("Associations", [f"{among}{'; '.join(clauses)}. --table associations has each R² and its test."])]


def _clause(found: Associations, axis: str, r2: Array, p_values: Array) -> str:
    """The column is chosen by its test, since R² grows with the number of categories alone."""
    best = np.lexsort((-r2, p_values))[0]
    if not p_values[best] < _LEVEL:
        return f"{axis} goes with no column at p < {_LEVEL}"
    name = list(found.sums)[best]
    taken_as = " as a number" if isinstance(found.sums[name], WithNumber) else ""
    return f"{axis} goes with {name}{taken_as} (R² = {r2[best]:.1%})"


def _matrices(found: Associations) -> tuple[Array, Array]:
    """R² and the p-values, each as columns by axes."""
    each = [found.explained_by(name) for name in found.sums]
    return np.array([one.r2 for one in each]), np.array([one.p_value for one in each])


def _table(found: Associations, axes: Sequence[str]) -> Table:
    r2, p_values = _matrices(found)
    return Table.of(
        column=[name for name in found.sums for _ in axes],
        component=list(axes) * len(found.sums),
        r2=r2.ravel(),
        p_value=p_values.ravel(),
    )


def _heat_map(found: Associations, axes: Sequence[str]) -> HeatMap:
    r2, _ = _matrices(found)
    if np.isnan(r2).all():
        raise Unavailable(
            "The associations figure has nothing to show: each column is constant, empty or an identifier. "
            "Name another with --keep or --categorical."
        )
    rows, columns, note = shown_in_heat_map(np.nan_to_num(r2), "columns", "axes")
    rows = np.sort(rows)
    names = list(found.sums)
    return HeatMap(r2[rows, :columns], [names[at] for at in rows], axes[:columns], "R²", note, are_shares=True)
