"""Selecting variables from a summary: leaving out the empty and the constant ones, and applying --top."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from dimred_cli.core.errors import DataError
from dimred_cli.core.limits import MAX_DEVIATION
from dimred_cli.core.options import Options
from dimred_cli.core.text import named, quoted
from dimred_cli.core.warnings import Finding, Setting
from dimred_cli.stats.linalg import positions_of_largest
from dimred_cli.summary.roles import no_variables_error
from dimred_cli.summary.schema import TOO_MANY_MISSING, Schema
from dimred_cli.summary.statistics import ColumnStatistics
from dimred_cli.summary.summary import Summary

OUTSIDE_TOP = "outside --top"


def chooses_top_first(options: Options) -> bool:
    """Return whether --top is applied before the cross products are summed. lda applies it in each fold instead."""
    return bool(options.top) and options.command != "lda"


def select_variables(summary: Summary, options: Options, summarize: Callable[[Schema, bool], Summary]) -> Summary:
    """Return the summary without the variables that are empty, constant, over --max-missing or outside --top.

    The `summarize` command keeps constants, and `lda` leaves most of --top to its own fit. Leaving out a variable with
    missing values changes which rows are complete, so `summarize(schema, without_cross_products)` then reads again.
    Raise DataError if no variable is left, or if one has a range too large or too small to compute with.
    """

    def without(summary: Summary, reasons: Mapping[str, str], must_summarize: bool = False) -> Summary:
        schema = summary.schema.without(reasons)
        if not schema.variables:
            raise no_variables_error(schema.metadata, schema.excluded)
        if not reasons and not must_summarize:
            return summary
        if must_summarize or not _can_cut(summary, reasons, options):
            return summarize(schema, False)
        return summary.with_variables(schema)

    if too_incomplete := over_max_missing(summary.variables, summary.columns, options):
        schema = summary.schema.without(too_incomplete)
        if not schema.variables:
            raise DataError(
                f"Every variable has over {options.max_missing:.0%} of its values missing. Raise --max-missing."
            )
        must_read = chooses_top_first(options) or schema.inputs
        summary = summarize(schema, chooses_top_first(options)) if must_read else without(summary, too_incomplete)
    if chooses_top_first(options):
        if summary.schema.inputs and (empty := summary.empty_variables()):
            # An empty column leaves a transform across the row with no values at all.
            summary = summarize(summary.schema.without(empty), True)
        summary = without(summary, summary.empty_variables() | _outside_top(summary, options), must_summarize=True)
    elif options.top and summary.columns.incomplete and not options.keeps_incomplete_rows and not summary.schema.inputs:
        # The folds of lda choose among the variables again, so only those whose missing values cost rows are left out.
        incomplete = {name for name, missing in zip(summary.variables, summary.columns.missing) if missing}
        outside = {name: reason for name, reason in _outside_top(summary, options).items() if name in incomplete}
        summary = without(summary, summary.empty_variables() | outside)

    if options.command == "summarize":
        # A summary for saving keeps its constants, which may vary in the rows that join it later.
        summary = without(summary, summary.empty_variables())
        _check_spreads(summary)
        return summary
    # Those that are constant in the whole file go first, since their missing values may be what leaves others constant.
    summary = without(summary, summary.constant_or_empty_variables(options))
    _check_spreads(summary)
    return without(summary, summary.constant_in_fitted_rows(options) or {})


def over_max_missing(variables: Sequence[str], columns: ColumnStatistics, options: Options) -> dict[str, str]:
    """Return the variables whose share of missing values is above any --max-missing, each with that reason."""
    if options.max_missing is None:
        return {}
    shares = columns.missing / columns.observations
    return {name: TOO_MANY_MISSING for name, share in zip(variables, shares) if share > options.max_missing}


def exclusion_warnings(schema: Schema) -> Iterator[Finding]:
    """Yield a warning for the columns that were left out as constant, and one for those left out as empty."""
    for code, reason, contents in (
        ("constant-column", "constant", "one value"),
        ("empty-column", "empty", "no values"),
    ):
        if names := tuple(name for name, own in schema.excluded.items() if own == reason):
            message = f"Left out {named(names)}, with {contents} in the rows analysed."
            yield Finding(code, message, names, (Setting("allow", code),))


def _outside_top(summary: Summary, options: Options) -> dict[str, str]:
    """Return the numeric variables with values that are not among the --top by variance. Names decide ties."""
    columns = summary.statistics.columns
    assert columns and options.top
    if options.missing == "half-min":
        columns = columns.filled(summary.schema.fill_values(columns, options.missing))
    candidates = np.flatnonzero(summary.columns.present[: len(summary.schema.numeric_variables)])
    names = [summary.variables[at] for at in candidates]
    deviations = np.nan_to_num(np.sqrt(columns.variances(bool(summary.schema.sampling_weights))))[candidates]
    top = {names[at] for at in positions_of_largest(deviations, names, options.top)}
    return {name: OUTSIDE_TOP for name in names if name not in top}


def _can_cut(summary: Summary, leaving: Mapping[str, str], options: Options) -> bool:
    """Return whether the `leaving` variables can be dropped from the statistics without reading the rows again."""
    if summary.folds or summary.statistics.patterns or summary.schema.keeps_inputs:
        return False
    is_leaving = np.array([name in leaving for name in summary.variables])
    is_complete = summary.columns.present == summary.columns.rows
    # A row that has values only in the leaving variables would become blank.
    may_become_blank = options.keeps_incomplete_rows and not is_complete[~is_leaving].any()
    return bool(is_complete[is_leaving].all()) and not may_become_blank


def _check_spreads(summary: Summary) -> None:
    """Raise DataError for a variable whose range is so large or small that products of variances would overflow."""
    columns = summary.columns
    spreads = columns.high / 2 - columns.low / 2
    is_extreme = (spreads > MAX_DEVIATION) | ((spreads > 0) & (spreads < 1 / MAX_DEVIATION))
    if is_extreme.any():
        at = is_extreme.argmax()
        raise DataError(
            f"{quoted(summary.variables[at])} runs from {columns.low[at]:.3g} to {columns.high[at]:.3g}, and a "
            f"variable's spread must lie between {1 / MAX_DEVIATION:g} and {MAX_DEVIATION:g}. Rescale it, "
            "or add --na if the value means missing."
        )
