"""From saved summaries to the `Summary` that their rows would have given."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from dimred_cli.core.errors import DataError, UsageError
from dimred_cli.core.text import counted, quoted
from dimred_cli.readers.selection import Selector
from dimred_cli.rows.covariates import Covariates
from dimred_cli.rows.passes import InMemoryRows
from dimred_cli.stats.regression import JointMoments
from dimred_cli.summary.adjusting import without_covariates
from dimred_cli.summary.brief import Brief
from dimred_cli.summary.census import where_gaps_are
from dimred_cli.summary.reading import columns
from dimred_cli.summary.reading.gaps import check_enough_rows, gap_warnings
from dimred_cli.summary.reading.roles import Roles
from dimred_cli.summary.reading.summarising import Reading
from dimred_cli.summary.saved.joining import each_by_itself, joined, select
from dimred_cli.summary.saved.part import Saved, SavedSource
from dimred_cli.summary.summary import MAX_NUMERIC_CLASSES, Summary
from dimred_cli.summary.sums import Sums


def restore(source: SavedSource, brief: Brief) -> Reading:
    """The variables are settled in the order in which a pass over rows settles them."""
    parts = source.parts
    variables, left_out = select(parts, brief.options)
    names = [column.name for column in source.metadata.columns]
    covariates = list(Selector(names).many(brief.covariates, "--covariates"))
    roles = Roles(variables, None, None, None, {}, left_out, (), ()).without(dict.fromkeys(covariates, "a covariate"))
    alone = each_by_itself(parts, roles.variables, brief.missing)
    brief.guard.before_reading(min(len(roles.variables), brief.top or len(variables)), alone.census.rows)
    _check_rows(alone, brief, source.metadata.name)
    candidates = len(roles.variables) if brief.top else None
    roles = roles.without(columns.unfit_in_file(alone) | columns.left_out_by_top(alone, brief))
    whole, summary = _fitted(parts, roles, covariates, brief)
    check_enough_rows(summary, brief, source.metadata.name)
    if constant := columns.unfit_in_fitted_rows(summary):
        roles = roles.without(constant)
        whole, summary = _fitted(parts, roles, covariates, brief)
    summary = without_covariates(replace(summary, recipe=replace(summary.recipe, candidates=candidates)))
    warnings = (*columns.left_out_warnings(roles), *columns.spelling_warnings(summary), *gap_warnings(summary, brief))
    target = next((column for column in whole.columns if column.name == summary.recipe.target), None)
    remarks = tuple(_remarks(parts, summary))
    return Reading(
        summary, replace(roles, target=target), InMemoryRows([]), warnings, None, whole.filtered_out, remarks
    )


def _remarks(parts: Sequence[Saved], summary: Summary) -> Iterator[str]:
    yield "A summary holds no rows, so scores, accuracy and cross-validation need the data files."
    is_narrowed = any(len(part.summary.variables) > len(summary.variables) for part in parts)
    if is_narrowed and summary.recipe.missing.is_pairwise and summary.census.incomplete:
        yield "Rows are counted as incomplete or empty by all the summarised variables, not by these alone."


def _check_rows(alone: Summary, brief: Brief, name: str) -> None:
    census = alone.census
    if census.rows < 2:
        raise DataError(f"{name} has only one row, and a variance needs at least two.")
    brief.guard.before_later_passes(len(alone.variables), census.rows)
    if brief.missing.forbids_gaps and census.missing.any():
        raise DataError(
            f"{name}: there are gaps in {where_gaps_are(alone.variables, census.missing)}, and {brief.missing.flag} "
            "forbids that. Use --missing drop."
        )
    if brief.answer_range:
        low, high = brief.answer_range
        for at in np.flatnonzero((census.low < low) | (census.high > high)):
            value = census.low[at] if census.low[at] < low else census.high[at]
            raise DataError(
                f"{name}, column {quoted(alone.variables[at])}: {value:g} is outside --range {low:g}:{high:g}. "
                f"If it means no answer, summarise the rows again with --na {value:g}."
            )


def _fitted(parts: Sequence[Saved], roles: Roles, covariates: Sequence[str], brief: Brief) -> tuple[Saved, Summary]:
    if not roles.variables:
        raise DataError("Every variable of the summaries is constant or a covariate, so there is nothing to analyse.")
    target = parts[0].summary.recipe.target
    quantities = sorted(name for name in covariates if name != target)
    _check_quantities(parts[0], quantities, brief)
    whole = joined(parts, (*roles.variables, *quantities), roles.left_out, brief.missing)
    recipe = whole.summary.recipe
    by_target = brief.by_class or target in covariates
    sums = _by_class(whole, brief) if by_target else brief.missing.sums_from(whole.reserve)
    intake = replace(
        recipe.intake, classes=recipe.intake.classes if brief.by_class else None, answer_range=brief.answer_range
    )
    census = whole.summary.census
    if not by_target:
        census = replace(census, unlabelled=0, spellings=frozenset())
    recipe = replace(recipe, intake=intake, by_class=brief.by_class, for_saving=False)
    names = Selector([column.name for column in whole.columns])
    recipe = replace(recipe, target=names.one(brief.options.target, "--target") if brief.options.target else None)
    summary = replace(whole.summary, recipe=recipe, census=census, sums=sums)
    return whole, _with_covariates(
        summary, whole, len(roles.variables), target in covariates
    ) if covariates else summary


def _by_class(whole: Saved, brief: Brief) -> Sums:
    reserve = whole.reserve
    target = whole.summary.recipe.target
    asked = brief.options.target or ""
    if brief.by_class and (target or "").casefold() != asked.casefold():
        raise UsageError(
            f"{whole.name} does not know the classes of {quoted(asked)}. Give --target {quoted(asked)} to "
            "dimred summarize."
        )
    if reserve.by_class is None:
        raise DataError(
            f"{quoted(target or '')} has over {MAX_NUMERIC_CLASSES} different numbers, so it was summarised as a "
            f"quantity. If they are classes, give --categorical {quoted(target or '')} to dimred summarize."
        )
    if brief.missing.keeps_incomplete_rows and reserve.partial:
        raise DataError(
            f"A summary does not know the classes of its {counted(reserve.partial.rows, 'incomplete row')}, which "
            f"{brief.missing.flag} needs here. Use --missing drop, or give the rows themselves."
        )
    return Sums(reserve.by_class)


def _check_quantities(first: Saved, quantities: Sequence[str], brief: Brief) -> None:
    summary = first.summary
    categorical = Selector([column.name for column in first.columns]).many(brief.options.categorical, "--categorical")
    for name in quantities:
        if name not in summary.variables or name in categorical:
            raise UsageError(
                f"--covariates: {first.name} has no sums for the categories or values of {quoted(name)}. Summarise "
                "a quantity as a variable, and one column of categories as --target."
            )
        if summary.recipe.intake.transform or (brief.missing.keeps_incomplete_rows and summary.census.incomplete):
            raise UsageError(
                f"--covariates needs {quoted(name)} as it stood, and {first.name} has it transformed or filled as a "
                "variable. Give the rows themselves."
            )


def _with_covariates(summary: Summary, whole: Saved, size: int, by_target: bool) -> Summary:
    """The quantities are the summary's last variables, and any categories are its classes."""
    moments = summary.sums.moments
    assert moments
    quantities = summary.variables[size:]
    classes = whole.summary.recipe.intake.classes
    categories = (classes,) if by_target and classes else ()
    joint = JointMoments(tuple((name, "") for name in quantities), moments, categories[0].name if categories else None)
    intake = replace(summary.recipe.intake, covariates=Covariates(quantities, categories))
    sums = Sums(moments.without_classes())
    narrowed = replace(summary, recipe=replace(summary.recipe, intake=intake), sums=sums).narrowed(np.arange(size))
    return replace(narrowed, sums=replace(narrowed.sums, joint=joint))
