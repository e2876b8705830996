"""Several saved summaries as one, with the variables that the options select."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from dimred_cli.core.errors import DataError, UsageError
from dimred_cli.core.options import AnswerScale, FitOptions
from dimred_cli.core.text import named, quoted
from dimred_cli.readers.scan import total_of
from dimred_cli.readers.selection import Selector
from dimred_cli.readers.source import Column
from dimred_cli.rows.labels import LabelColumn, as_quantities
from dimred_cli.summary.policy import MissingPolicy
from dimred_cli.summary.saved.part import Saved
from dimred_cli.summary.summary import Recipe, Summary
from dimred_cli.summary.sums import Sums


def columns_of(parts: Sequence[Saved]) -> tuple[Column, ...]:
    columns: dict[str, Column] = {}
    for part in parts:
        for column in part.columns:
            columns.setdefault(column.name, column)
    return tuple(columns.values())


def common_tests(parts: Sequence[Saved]) -> tuple[str, ...]:
    return tuple(test for test in parts[0].where if all(test in part.where for part in parts))


def select(parts: Sequence[Saved], options: FitOptions) -> tuple[tuple[str, ...], dict[str, str]]:
    """The variables, and why each other column is left out."""
    names = [column.name for column in columns_of(parts)]
    held = dict.fromkeys(name for part in parts for name in part.summary.variables)
    reasons = {name: reason for part in parts for name, reason in part.left_out.items() if name not in held}
    # A list column that was taken apart is neither a variable nor left out.
    vectors = {name for name in names if name not in held and name not in reasons}
    selector = Selector(names, vectors)
    selected = selector.many(options.columns, "--columns")
    for name, outright in selected.items():
        if outright and reasons.get(name) not in (None, "empty", "the target", "weights"):
            raise UsageError(
                f"--columns: {quoted(name)} was not summarised ({reasons[name]}). Name it in the --columns of "
                "dimred summarize."
            )
    leaving = {name: "not selected" for name in names if selected and name not in selected}
    leaving |= dict.fromkeys(set(selector.many(options.keep, "--keep")) - set(selected), "kept")
    leaving |= dict.fromkeys(selector.many(options.exclude, "--exclude"), "excluded")
    leaving |= dict.fromkeys(selector.many(options.categorical, "--categorical"), "categorical")
    if options.target:
        leaving[selector.one(options.target, "--target")] = "the target"
    variables = tuple(name for name in selected or held if name in held and name not in leaving)
    if not variables:
        raise UsageError(f"No variable is left. The summaries have {named(held, 8)}.")
    if parts[0].summary.recipe.intake.inputs and len(variables) < len(held):
        raise UsageError(
            f"The --transform of {parts[0].name} worked across all its columns, so none can be left out now. "
            "Choose them in dimred summarize."
        )
    reasons |= {name: reason for name, reason in leaving.items() if name in held or reasons.get(name) == "empty"}
    return variables, {name: reasons[name] for name in names if name in reasons}


def joined(
    parts: Sequence[Saved], variables: Sequence[str], left_out: Mapping[str, str], policy: MissingPolicy
) -> Saved:
    for part in parts:
        _check_gaps(part, variables, left_out, policy)
    return Saved(
        name=parts[0].name,
        fingerprints=tuple(sorted(mark for part in parts for mark in part.fingerprints)),
        summary=_total(parts, variables, policy),
        columns=columns_of(parts),
        left_out=left_out,
        where=common_tests(parts),
        filtered_out=sum(part.filtered_out for part in parts),
    )


def each_by_itself(parts: Sequence[Saved], variables: Sequence[str], policy: MissingPolicy) -> Summary:
    """The census and any profile without the sums, for choosing among the variables."""
    return _total([replace(part, summary=replace(part.summary, sums=Sums())) for part in parts], variables, policy)


def _total(parts: Sequence[Saved], variables: Sequence[str], policy: MissingPolicy) -> Summary:
    recipe = _recipe(parts, tuple(variables), policy)
    return total_of(_arranged(part, recipe) for part in parts)


def _recipe(parts: Sequence[Saved], variables: tuple[str, ...], policy: MissingPolicy) -> Recipe:
    recipes = [part.summary.recipe for part in parts]
    marks = {recipe.decimal for recipe in recipes} - {None}
    return replace(
        recipes[0],
        intake=replace(recipes[0].intake, variables=variables, classes=_classes(parts)),
        missing=policy,
        decimal=marks.pop() if len(marks) == 1 else None,
        levels=_levels(scale for recipe in recipes for scale in recipe.levels),
        categorical=tuple(dict.fromkeys(name for recipe in recipes for name in recipe.categorical)),
        percentages=tuple(dict.fromkeys(name for recipe in recipes for name in recipe.percentages)),
    )


def _classes(parts: Sequence[Saved]) -> LabelColumn | None:
    """The labels are numbers unless some part has a word among them."""
    for part in parts:
        by_class = part.summary.sums.reserve.by_class if part.summary.sums.reserve else None
        if by_class and as_quantities(by_class.labels) is None:
            return part.summary.recipe.intake.classes
    columns = [part.summary.recipe.intake.classes for part in parts]
    return next((column for column in columns if column and column.style), columns[0])


def _levels(scales: Iterable[AnswerScale]) -> tuple[AnswerScale, ...]:
    columns: dict[tuple[str, ...], tuple[str, ...]] = {}
    for scale in scales:
        columns[scale.words] = tuple(dict.fromkeys((*columns.get(scale.words, ()), *scale.columns)))
    return tuple(AnswerScale(words, names) for words, names in columns.items())


def _arranged(part: Saved, recipe: Recipe) -> Summary:
    """With the recipe's variables, in their order."""
    summary = part.summary
    variables = recipe.intake.variables
    if summary.variables == variables:
        return replace(summary, recipe=recipe)
    own = {name: at for at, name in enumerate(summary.variables)}
    census = summary.census
    profile = summary.profile
    reserve = summary.sums.reserve
    if absent := [name for name in variables if name not in own]:
        _check_empty(part, absent)
        census = census.with_absent()
        profile = profile.with_absent() if profile else None
        reserve = reserve.with_absent(recipe.missing.keeps_incomplete_rows) if reserve else None
    if len(variables) != len(own):
        census = replace(census, totals=None)
    positions = np.array([own.get(name, len(own)) for name in variables])
    return Summary(
        recipe,
        census.subset(positions),
        Sums(reserve=reserve.subset(positions) if reserve else None),
        profile=profile.subset(positions) if profile else None,
    )


def _check_empty(part: Saved, absent: Sequence[str]) -> None:
    for name in absent:
        reason = part.left_out.get(name)
        if reason != "empty":
            fate = f"left {quoted(name)} out ({reason})" if reason else f"has no column {quoted(name)}"
            raise DataError(
                f"{part.name} {fate}, which another summary has as a variable. Add --exclude {quoted(name)}, or "
                "summarise the rows again, all with the same --columns."
            )


def _check_gaps(part: Saved, variables: Sequence[str], left_out: Mapping[str, str], policy: MissingPolicy) -> None:
    """Refuse whatever would bring back rows that the summary has lost, or lose rows that it cannot tell apart."""
    summary = part.summary
    census = summary.census
    if census.incomplete == census.blank:
        return
    if policy.keeps_incomplete_rows and not summary.recipe.missing.keeps_incomplete_rows:
        raise DataError(
            f"{part.name} left out its incomplete rows, which {policy.flag} needs. Give that flag to dimred summarize."
        )
    kept = set(variables)
    is_kept = np.array([name in kept for name in summary.variables])
    if is_kept.all() or policy.is_pairwise or summary.recipe.intake.inputs:
        return
    has_missing = census.missing > census.blank
    # A row that has only the variables that leave would become blank, and is then not to be filled.
    may_become_blank = policy.keeps_incomplete_rows and has_missing[is_kept].all()
    in_the_way = ~is_kept if may_become_blank else ~is_kept & has_missing
    if in_the_way.any():
        name = summary.variables[in_the_way.argmax()]
        raise DataError(
            f"{quoted(name)} ({left_out[name]}) cannot be taken out of {part.name}, since which rows were usable "
            f"there depended on it. Summarise its rows again with --exclude {quoted(name)}, or with --missing pairwise."
        )
