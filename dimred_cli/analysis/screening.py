"""Errors and warnings about the input, from its census."""

from typing import Any

import numpy as np

from dimred_cli.analysis.census import Census, refuse_gap
from dimred_cli.analysis.intake import Intake
from dimred_cli.analysis.job import Job
from dimred_cli.analysis.plan import ways_to_keep_gaps
from dimred_cli.analysis.roles import Roles
from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import DataError
from dimred_cli.core.limits import LARGEST_SPREAD
from dimred_cli.core.words import counted, listing, named, quoted
from dimred_cli.sources.cells.numbers import not_a_number

_FEWEST_ROWS_TO_COUNT = 5


def corrected_kinds(roles: Roles, census: Census) -> dict[str, str]:
    """What each column that began empty turned out to be. One that began as text must not be mostly numbers."""
    kinds = {}
    for column, (numbers, filled) in zip(roles.watched, census.watched):
        if column.kind == "unknown":
            kinds[column.name] = "empty" if not filled else "number" if 2 * numbers >= filled else "text"
        elif 2 * numbers > filled and column.first_text:
            raise not_a_number(column.first_text[1], column.name, column.first_text[0])
    return kinds


def check_spreads(roles: Roles, census: Census, constant: Array) -> None:
    """Beyond these, products of variances leave the range of floating point."""
    spreads = census.high / 2 - census.low / 2
    for at in np.flatnonzero(~constant & ((spreads > LARGEST_SPREAD) | (spreads < 1 / LARGEST_SPREAD))):
        raise DataError(
            f"{quoted(roles.variables[at])} runs from {census.low[at]:.3g} to {census.high[at]:.3g}, and a "
            f"variable's spread must lie between {1 / LARGEST_SPREAD:g} and {LARGEST_SPREAD:g}. Rescale it, "
            "or add --na if the value means missing."
        )


def warn_about_columns(job: Job[Any], read: Roles, settled: Roles, census: Census) -> None:
    for reason, code, what in (("constant", "constant-column", "one value"), ("empty", "empty-column", "no values")):
        if names := [name for name, why in settled.left_out.items() if why == reason]:
            job.warn(code, f"Left out {named(names)}, with {what} in the rows analysed.")
    for column, (numbers, filled) in zip(read.watched, census.watched):
        if column.decorated or (column.first_text and 10 * numbers > filled and numbers > 1):
            assert column.first_text
            value, place = column.first_text
            held = (
                "numbers with something attached" if column.decorated else f"{numbers:,} numbers in {filled:,} values"
            )
            job.warn(
                "numbers-as-text",
                f"{quoted(column.name)} was left out as text ({quoted(value)} at {place}), but it holds "
                f"{held}. If it is a variable, correct the text or add --na; if not, use --exclude.",
            )
    counters = [settled.variables[at] for at in np.flatnonzero(census.counting)]
    if counters and census.rows >= _FEWEST_ROWS_TO_COUNT:
        job.warn(
            "row-counter",
            f"{named(counters)} merely counts the rows, yet is analysed as a variable. "
            f"Leave it out with --exclude {quoted(counters[0])}.",
        )


def where_gaps_are(variables: tuple[str, ...], missing: Array, most: int = 3) -> str:
    order = np.argsort(-missing, kind="stable")[: np.count_nonzero(missing)]
    return listing((f"{variables[at]} ({missing[at]:,.0f})" for at in order), most)


def or_keep_gaps(job: Job[Any]) -> str:
    ways = ways_to_keep_gaps(job.options)
    return f", or keep those rows with --missing {listing(ways, joiner='or')}" * bool(ways)


def check_rows(job: Job[Any], intake: Intake, census: Census) -> None:
    if job.options.missing == "error":
        refuse_gap(census.gap)
    if census.incomplete and not job.options.missing:
        job.warn(
            "missing-rows",
            f"Left out {counted(census.incomplete, 'incomplete row')} of {census.represented:,.0f}; the "
            f"gaps are in {where_gaps_are(intake.variables, census.missing)}. Accept that with --missing drop"
            f"{or_keep_gaps(job)}.",
        )
    if census.weightless and job.options.missing != "drop":
        job.warn("missing-rows", f"Left out {counted(census.weightless, 'row')} with no weight.")
    if census.unlabelled and job.options.missing != "drop":
        job.warn(
            "missing-labels",
            f"{counted(census.unlabelled, 'row')} without a value of {quoted(job.options.target)} took no "
            "part in learning to predict it.",
        )
