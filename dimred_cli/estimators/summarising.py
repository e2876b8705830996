"""From batches to the `Summary` that a fit takes: from sums that merge, or from rows that are all at hand."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.text import named
from dimred_cli.estimators.batch import ArrayBatch, positions_of
from dimred_cli.readers.scan import total_of
from dimred_cli.rows.passes import InMemoryRows
from dimred_cli.stats.missing import ColumnMeans
from dimred_cli.summary.brief import Brief
from dimred_cli.summary.reading import columns
from dimred_cli.summary.reading.balancing import balance_folds
from dimred_cli.summary.reading.gaps import check_enough_rows, gap_warnings
from dimred_cli.summary.reading.roles import Roles
from dimred_cli.summary.reading.summarising import Reading
from dimred_cli.summary.summary import Summary
from dimred_cli.summary.sums import Sums


@dataclass(frozen=True)
class Seen:
    """Of every column, since one that has been constant so far may vary in the next batch."""

    summary: Summary
    means: ColumnMeans

    @classmethod
    def of(cls, batch: ArrayBatch, brief: Brief) -> "Seen":
        brief = replace(brief, for_saving=True, folds=())
        # Values that overflow are refused later, with their column's name.
        with np.errstate(over="ignore", invalid="ignore"):
            return total_of(cls._of_chunk(chunk, brief) for chunk in batch.chunks())

    @classmethod
    def _of_chunk(cls, chunk: ArrayBatch, brief: Brief) -> "Seen":
        summary, rows = chunk.summarised(brief, {})
        return cls(summary, ColumnMeans.of(rows))

    def __add__(self, other: "Seen") -> "Seen":
        return Seen(self.summary + other.summary, self.means + other.means)


def from_sums(seen: Seen, brief: Brief) -> Reading:
    """What `from_rows` would give for all the rows, or an error where the sums cannot tell."""
    whole = seen.summary
    left_out = _unfit(whole, brief)
    summary = _narrowed(whole, left_out, brief)
    check_enough_rows(summary, brief, "X")
    if constant := columns.unfit_in_fitted_rows(summary):
        left_out |= constant
        summary = _narrowed(whole, left_out, brief)
    return _reading(summary, left_out, InMemoryRows([]), brief)


def from_rows(seen: Seen, batch: ArrayBatch, brief: Brief) -> Reading:
    """Without the columns that are left out, other rows may be complete, so the batch is summarised again."""
    left_out = _unfit(seen.summary, brief)
    summary, held = _finished(batch, brief, left_out)
    if constant := columns.unfit_in_fitted_rows(summary):
        left_out |= constant
        summary, held = _finished(batch, brief, left_out)
    if measure := brief.correlation.measure:
        summary = replace(summary, association=measure(held, brief.missing.counted_rows(summary.sums), brief.guard))
    reading = _reading(summary, left_out, held, brief)
    folds = {view: balance_folds(reading, view) for view in brief.folds}
    return replace(reading, summary=replace(summary, folds=folds))


def _unfit(whole: Summary, brief: Brief) -> dict[str, str]:
    if whole.census.rows < 2:
        raise DataError("X has only one sample, and a variance needs at least two.")
    columns.check_spreads(whole)
    return columns.unfit_in_file(whole) | columns.left_out_by_top(whole, brief)


def _kept(names: tuple[str, ...], left_out: Mapping[str, str]) -> Array:
    kept = [name for name in names if name not in left_out]
    if not kept:
        raise DataError("Every column of X is constant or empty, so there is nothing to analyse.")
    return positions_of(kept, names)


def _finished(batch: ArrayBatch, brief: Brief, left_out: Mapping[str, str]) -> tuple[Summary, InMemoryRows]:
    _kept(batch.names, left_out)
    summary, rows = batch.summarised(brief, left_out)
    held = InMemoryRows([rows])
    summary = replace(summary, sums=summary.recipe.finished_sums(summary.sums, held))
    check_enough_rows(summary, brief, "X")
    return summary, held


def _narrowed(whole: Summary, left_out: Mapping[str, str], brief: Brief) -> Summary:
    kept = _kept(whole.variables, left_out)
    _check_gaps(whole, kept, brief)
    reserve = whole.sums.reserve
    assert reserve
    if left_out:
        reserve = reserve.subset(kept)
    intake = replace(whole.recipe.intake, variables=tuple(whole.variables[at] for at in kept))
    sums = Sums(reserve.by_class) if brief.by_class else brief.missing.sums_from(reserve)
    return Summary(replace(whole.recipe, intake=intake, for_saving=False), whole.census.subset(kept), sums)


def _check_gaps(whole: Summary, kept: Array, brief: Brief) -> None:
    """The sums sorted the rows by their gaps in every column, which must come to the same for the kept ones."""
    census = whole.census
    policy = brief.missing
    if brief.by_class and policy.keeps_incomplete_rows and census.incomplete:
        raise DataError(f"partial_fit keeps no classes for incomplete rows, which {policy.flag} needs. Use fit.")
    others = np.delete(np.arange(len(whole.variables)), kept)
    if policy.is_pairwise or whole.recipe.intake.inputs:
        return
    if not policy.keeps_incomplete_rows:
        deciding = others[census.missing[others] > 0]
    elif census.missing[kept].min() > census.blank:
        # A row may have had values only in these, and would then be no observation.
        deciding = others[census.present[others] > 0]
    else:
        return
    if len(deciding):
        raise DataError(
            f"partial_fit cannot leave out {named(whole.variables[at] for at in deciding)}, since the gaps would then "
            "decide otherwise which rows count. Remove such columns from X, or use fit."
        )


def _reading(summary: Summary, left_out: Mapping[str, str], rows: InMemoryRows, brief: Brief) -> Reading:
    roles = Roles(summary.variables, None, None, None, {}, dict(left_out), (), ())
    warnings = (*columns.left_out_warnings(roles), *gap_warnings(summary, brief))
    return Reading(summary, roles, rows, warnings, None, 0)
