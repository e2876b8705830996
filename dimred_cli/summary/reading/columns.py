"""What a whole pass shows of the columns: late numbers, empty and constant ones, counters, and extreme scales."""

from collections.abc import Iterator

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.limits import LARGEST_SPREAD
from dimred_cli.core.text import listing, named, quoted
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.readers.source import Kind
from dimred_cli.stats.linalg import largest
from dimred_cli.stats.moments import is_constant
from dimred_cli.summary.brief import Brief
from dimred_cli.summary.census import Census
from dimred_cli.summary.reading.noticing.inspection import Inspection
from dimred_cli.summary.reading.roles import Roles
from dimred_cli.summary.summary import Summary

_MIN_ROWS_TO_COUNT = 5


def corrected_kinds(roles: Roles, inspection: Inspection) -> dict[str, Kind]:
    """What each column that began empty turned out to be. One that began as text may be mostly numbers."""
    kinds: dict[str, Kind] = {}
    for column, (numbers, filled) in zip(roles.watched, inspection.watched):
        if column.kind == "unknown" and not filled:
            kinds[column.name] = "empty"
        elif column.kind == "unknown":
            kinds[column.name] = "number" if 2 * numbers >= filled else "text"
        elif 2 * numbers > filled and column.first_text:
            # Reading it as numbers then names its first text, if that is in a row that counts.
            kinds[column.name] = "number"
    return kinds


def empty_in_file(summary: Summary) -> dict[str, str]:
    return {summary.variables[at]: "empty" for at in np.flatnonzero(summary.census.present == 0)}


def unfit_in_file(summary: Summary) -> dict[str, str]:
    """The variables that are constant or empty over all the rows, each with which it is."""
    if summary.recipe.intake.inputs:
        # A step across the row can make a constant column vary.
        return empty_in_file(summary)
    reasons = {summary.variables[at]: "constant" for at in np.flatnonzero(_constant_in_file(summary.census))}
    return reasons | empty_in_file(summary)


def outside_top(summary: Summary, count: int) -> dict[str, str]:
    """All but the variables with the largest variance, each over the rows that have it. Names settle ties."""
    assert summary.profile
    deviations = np.nan_to_num(summary.profile.shape(summary.recipe.has_sampling_weights).deviations)
    chosen = largest(deviations, summary.variables, count)
    return {summary.variables[at]: "outside --top" for at in np.delete(np.arange(len(deviations)), chosen)}


def left_out_by_top(summary: Summary, brief: Brief) -> dict[str, str]:
    """Return the variables that --top leaves out before the fit.

    A fit that chooses again in each fold keeps its candidates, except the unchosen ones whose missing values would
    cost it rows.
    """
    if brief.top:
        return outside_top(summary, brief.top)
    if not brief.top_in_fit or brief.missing.keeps_incomplete_rows or summary.recipe.intake.inputs:
        return {}
    incomplete = {name for name, missing in zip(summary.variables, summary.census.missing) if missing}
    return {name: reason for name, reason in outside_top(summary, brief.top_in_fit).items() if name in incomplete}


def unfit_in_fitted_rows(summary: Summary) -> dict[str, str]:
    """The variables that are constant once incomplete rows are left out."""
    moments = summary.sums.moments
    if not moments or moments.rows < 2:
        return {}
    constant = is_constant(moments.total.diagonal / moments.n, moments.mean)
    return {summary.variables[at]: "constant" for at in np.flatnonzero(constant)}


def all_vary(summary: Summary) -> bool:
    """Whether these rows prove every variable fit, which no further row can undo."""
    if summary.recipe.for_saving:
        return not empty_in_file(summary)
    moments = summary.sums.moments
    if not moments or moments.rows < 2:
        return False
    with np.errstate(all="ignore"):
        return not unfit_in_file(summary) and not unfit_in_fitted_rows(summary)


def _constant_in_file(census: Census) -> Array:
    with np.errstate(over="ignore", invalid="ignore", under="ignore"):
        return census.high - census.low <= 4 * np.finfo(float).eps * np.abs(census.high)


def check_spreads(summary: Summary) -> None:
    """Beyond these, products of variances leave the range of floating point."""
    census = summary.census
    spreads = census.high / 2 - census.low / 2
    extreme = (spreads > LARGEST_SPREAD) | ((spreads > 0) & (spreads < 1 / LARGEST_SPREAD))
    if extreme.any():
        at = extreme.argmax()
        raise DataError(
            f"{quoted(summary.variables[at])} runs from {census.low[at]:.3g} to {census.high[at]:.3g}, and a "
            f"variable's spread must lie between {1 / LARGEST_SPREAD:g} and {LARGEST_SPREAD:g}. Rescale it, "
            "or add --na if the value means missing."
        )


def left_out_warnings(roles: Roles) -> Iterator[AnalysisWarning]:
    if constant := [name for name, reason in roles.left_out.items() if reason == "constant"]:
        yield AnalysisWarning("constant-column", f"Left out {named(constant)}, with one value in the rows analysed.")
    if empty := [name for name, reason in roles.left_out.items() if reason == "empty"]:
        yield AnalysisWarning("empty-column", f"Left out {named(empty)}, with no values in the rows analysed.")


def text_warnings(roles: Roles, inspection: Inspection) -> Iterator[AnalysisWarning]:
    """For columns that were left out as text although they hold many numbers."""
    for column, (numbers, filled) in zip(roles.watched, inspection.watched):
        has_many_numbers = 10 * numbers > filled and numbers > 1
        if column.first_text and (column.decorated or has_many_numbers):
            held = (
                "numbers with something attached" if column.decorated else f"{numbers:,} numbers in {filled:,} values"
            )
            yield AnalysisWarning(
                "numbers-as-text",
                f"{quoted(column.name)} was left out as text ({quoted(column.first_text.value)} at "
                f"{column.first_text.place}), but it holds {held}. If it is a variable, correct the text or add "
                "--na; if not, use --exclude.",
            )


def spelling_warnings(summary: Summary) -> Iterator[AnalysisWarning]:
    merged = [named(spellings) for spellings in summary.census.spellings_by_class.values() if len(spellings) > 1]
    if merged:
        yield AnalysisWarning(
            "merged-labels",
            f"In {quoted(summary.recipe.target or '')}, {listing(merged, 3)} are the same number, and were taken as "
            "one class. If they are different codes, put a letter before each.",
        )


def counter_warnings(summary: Summary) -> Iterator[AnalysisWarning]:
    counters = [summary.variables[at] for at in np.flatnonzero(summary.census.counting)]
    if counters and summary.census.rows >= _MIN_ROWS_TO_COUNT:
        yield AnalysisWarning(
            "row-counter",
            f"{named(counters)} merely counts the rows, yet is analysed as a variable. "
            f"Leave it out with --exclude {quoted(counters[0])}.",
        )
