"""From a source to its finished `Summary`: every pass that the brief calls for, in order."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from dimred_cli.core.errors import DataError
from dimred_cli.core.text import named, quoted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.readers.source import Source
from dimred_cli.rows.cells import Cell
from dimred_cli.rows.passes import InMemoryRows, RowSet
from dimred_cli.runtime.executor import Executor
from dimred_cli.stats.rows import stacked
from dimred_cli.summary.adjusting import without_covariates
from dimred_cli.summary.brief import Brief
from dimred_cli.summary.groups import held_rows_of
from dimred_cli.summary.guard import Guard
from dimred_cli.summary.reading.columns import empty_in_file, unfit_in_file, unfit_in_fitted_rows
from dimred_cli.summary.reading.first_pass import is_small
from dimred_cli.summary.reading.gaps import check_enough_rows, gap_warnings
from dimred_cli.summary.reading.roles import Roles
from dimred_cli.summary.reading.settling import settle
from dimred_cli.summary.summary import Summary


@dataclass(frozen=True)
class Reading:
    """A summary, with what only the run that read it can know."""

    summary: Summary
    roles: Roles
    # For the work that the plan says needs them again.
    rows: RowSet
    warnings: tuple[AnalysisWarning, ...]
    first_ungrouped: Cell | None
    # The rows that --where dropped.
    filtered_out: int
    # What the report must add about where the summary came from.
    remarks: tuple[str, ...] = ()


def summarise(source: Source, brief: Brief, executor: Executor) -> Reading:
    settled = settle(source, brief, executor)
    found = settled.found
    name = source.metadata.name
    recipe = found.summary.recipe
    recipe.missing.check_gap(found.inspection.first_gap)
    brief.guard.before_later_passes(len(found.summary.variables), found.summary.census.rows)

    sums = recipe.finished_sums(found.summary.sums, found.rows)
    summary = replace(found.summary, sums=sums)
    check_enough_rows(summary, brief, name)
    _check_variation(unfit_in_fitted_rows(summary))
    if summary.groups and not summary.groups.parts:
        raise DataError(f"--by: no row of {name} has a value of {quoted(summary.groups.column)}. Use another column.")
    summary = without_covariates(summary)
    if measure := recipe.correlation.measure:
        summary = replace(summary, association=measure(found.rows, recipe.missing.counted_rows(sums), brief.guard))
    if brief.holds_rows:
        assert isinstance(found.rows, InMemoryRows)
        summary = replace(summary, rows=found.rows)

    warnings = (*settled.warnings, *gap_warnings(summary, brief), *_matrix_warnings(summary, found.rows, name))
    return Reading(summary, found.roles, found.rows, warnings, found.inspection.first_ungrouped, found.filtered_out)


def summary_of_group(pooled: Summary, label: str, guard: Guard, allows_constants: bool = False) -> Summary:
    """What `summarise` would give for one group's rows alone, without reading any. Raises if they cannot be fitted."""
    assert pooled.groups
    part = pooled.groups.parts[label]
    recipe = pooled.recipe
    summary = Summary(recipe, part.census, part.sums)
    # The plan holds the rows wherever the steps below look at them.
    held = held_rows_of(label, pooled.rows) if pooled.rows else None
    rows = held or InMemoryRows([])
    _check_group_rows(part.census.rows)
    if empty := empty_in_file(summary):
        raise DataError(f"No row there has a value of {named(empty)}. Use --exclude.")
    if part.sums.reserve:
        _check_group_rows(part.sums.reserve.rows)
        sums = recipe.missing.sums_from(part.sums.reserve)
    else:
        sums = recipe.missing.finished_sums(part.sums, rows, recipe.fitted_rows, summary.variables)
    summary = replace(summary, sums=sums, rows=held)
    if sums.moments:
        _check_group_rows(sums.moments.rows)
    if not allows_constants:
        _check_variation(unfit_in_file(summary) | unfit_in_fitted_rows(summary))
    summary = without_covariates(summary)
    if measure := recipe.correlation.measure:
        summary = replace(summary, association=measure(rows, recipe.missing.counted_rows(sums), guard))
    return summary


def _check_group_rows(rows: int) -> None:
    if rows < 2:
        raise DataError(f"A variance needs two usable rows, not {rows}.")


def _check_variation(constant: Mapping[str, str]) -> None:
    if constant:
        raise DataError(f"{named(constant)} cannot be analysed, being constant in the rows that count. Use --exclude.")


def _matrix_warnings(summary: Summary, rows: RowSet, source_name: str) -> Iterator[AnalysisWarning]:
    is_square = summary.census.rows == len(summary.variables)
    if summary.recipe.by_class or not is_square or not isinstance(rows, InMemoryRows):
        return
    if summary.recipe.only_variances and not is_small(summary):
        # These rows are held because they fit once, and the comparison would copy them.
        return
    values = stacked(rows.batches).values
    mirrored = np.where(np.isnan(values.T), values, values.T)
    if np.allclose(values, mirrored, rtol=1e-3, atol=0, equal_nan=True):
        yield AnalysisWarning(
            "looks-like-matrix",
            f"{source_name} is square and symmetric, but was analysed as rows of data. If "
            "it is a correlation or covariance matrix, add --matrix --n N.",
        )
