"""Where the rows or groups are few, one more pass shares them out evenly over the folds."""

from dataclasses import replace
from functools import partial

import numpy as np

from dimred_cli.rows.passes import View, viewing
from dimred_cli.summary.folds import Folds
from dimred_cli.summary.partition import VIEWS, FoldMoments, FoldRows, FoldSums, ViewName
from dimred_cli.summary.reading.summarising import Reading
from dimred_cli.summary.summary import Summary

_NOTABLE_SHARE_OF_COPIES = 0.1
# With more distinct rows than this for each variable, a fit cannot learn single rows by heart.
_ROWS_FOR_EACH_VARIABLE = 20
_BITS_IN_A_MEASUREMENT = 10


def balance_folds(reading: Reading, view: ViewName) -> FoldSums:
    """Raises `Unavailable` if the rows cannot be split."""
    if reading.first_ungrouped:
        raise reading.first_ungrouped.gap_error("Every row needs a value for --cv-group.")
    summary = reading.summary
    hashed = summary.folds[view]
    units = hashed.units
    if summary.recipe.has_sampling_weights and units.rows:
        # A row is one observation whatever its weight, so the folds must not depend on the weights' scale.
        units = replace(units, weights=units.rows)
    one_row_at_a_time = leaves_single_rows(summary, view)
    if one_row_at_a_time:
        folds = hashed.folds.one_for_each_row(units)
    else:
        folds = hashed.folds.shared_out(
            units, "groups in --cv-group" if summary.recipe.intake.group else "distinct rows"
        )
    if folds.by_unit is None and folds.are_filled_at_once:
        return hashed
    moments = _filled(folds, reading, VIEWS[view])
    return FoldSums(folds, units, moments.one_for_each_copy() if one_row_at_a_time else moments)


def _filled(folds: Folds, reading: Reading, view: View) -> FoldMoments:
    label = "Filling the folds"
    if folds.count and reading.summary.census.rows < len(reading.summary.variables):
        return reading.rows.collect(viewing(view, partial(FoldRows.of, folds)), label).into_moments()
    return reading.rows.collect(viewing(view, partial(FoldMoments.of, folds)), label)


def leaves_single_rows(summary: Summary, view: ViewName) -> bool:
    """Leave-one-out does, as in other programs, unless so many rows are copies that it would test on training rows."""
    sums = summary.folds[view]
    if not sums.folds.single_rows:
        return False
    if not sums.units.rows:
        return True
    rows = sums.units.rows.total()
    distinct = len(sums.units.rows)
    could_mislead = rows - distinct >= _NOTABLE_SHARE_OF_COPIES * rows
    can_be_learnt = distinct <= _ROWS_FOR_EACH_VARIABLE * len(summary.variables)
    return not (could_mislead and can_be_learnt) or _may_repeat_by_chance(summary, rows)


def _may_repeat_by_chance(summary: Summary, rows: int) -> bool:
    """Different people give the same answers to a few ratings, but the possible rows of measurements are too many."""
    census = summary.census
    bits = np.where(census.rating, np.log2(census.high - census.low + 1), _BITS_IN_A_MEASUREMENT).sum()
    # Two of n rows are likely to agree among n² possible ones. The margin allows for correlation and skew.
    return bool(bits < 2 * np.log2(rows) + _BITS_IN_A_MEASUREMENT)
