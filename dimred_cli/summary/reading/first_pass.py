"""The first pass: one read that gives the summary, and what was noticed of the file."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

from dimred_cli.core.errors import DataError
from dimred_cli.core.options import works_across_rows
from dimred_cli.core.warnings import AnalysisWarning
from dimred_cli.readers.batches import Batch
from dimred_cli.readers.scan import scan, subtotals
from dimred_cli.readers.source import Column, FilterCounts, Metadata, Request, Source
from dimred_cli.rows.covariates import Covariates
from dimred_cli.rows.intake import Intake, Weights
from dimred_cli.rows.labels import LabelColumn
from dimred_cli.rows.passes import InMemoryRows, RowSet, StreamedRows, merged_if_present
from dimred_cli.runtime.executor import Executor
from dimred_cli.stats.moments import TooManyClasses
from dimred_cli.stats.rows import Rows, text_hashes
from dimred_cli.summary.brief import Brief
from dimred_cli.summary.folds import Folds
from dimred_cli.summary.groups import Groups
from dimred_cli.summary.guard import Guard
from dimred_cli.summary.partition import ViewName
from dimred_cli.summary.reading.columns import all_vary
from dimred_cli.summary.reading.noticing.inspection import Inspection, Inspector
from dimred_cli.summary.reading.noticing.skipping import Skipping
from dimred_cli.summary.reading.roles import Roles
from dimred_cli.summary.summary import Recipe, Summary

# So few values are kept, which spares later passes the reading.
_SMALL_TABLE = 1_000_000
_MAX_HEADINGS = 2


@dataclass(frozen=True)
class FirstPass:
    roles: Roles
    summary: Summary
    inspection: Inspection
    # For later passes.
    rows: RowSet
    filtered_out: int
    # Of rows and values that may be no data.
    warnings: tuple[AnalysisWarning, ...]


@dataclass(frozen=True)
class _Seen:
    """The yield of one block, or of a run of them."""

    summary: Summary
    # One for each file, since an inspection can take in the rows of only one file at a time.
    inspections: dict[int, Inspection]
    # The blocks, while they have no more than `most_held` rows.
    held: list[Rows] | None
    most_held: float

    def __add__(self, other: "_Seen") -> "_Seen":
        summary = self.summary + other.summary
        inspections = dict(self.inspections)
        for file, inspection in other.inspections.items():
            inspections[file] = inspections[file] + inspection if file in inspections else inspection
        held = merged_if_present(self.held, other.held) if summary.census.rows <= self.most_held else None
        return _Seen(summary, inspections, held, self.most_held)


def first_pass(source: Source, roles: Roles, brief: Brief, executor: Executor) -> FirstPass:
    try:
        return _read(source, roles, brief, executor, _fewest_rows(source.metadata))
    except TooManyClasses as error:
        raise DataError(f"{error} It looks continuous or like an identifier; --target needs classes.") from None


def _read(source: Source, roles: Roles, brief: Brief, executor: Executor, expected_rows: int) -> FirstPass:
    metadata = source.metadata
    size = len(roles.variables)
    guard = brief.guard
    only_variances = guard.must_forgo_products(size, expected_rows) or guard.gains_without_products(size, expected_rows)
    recipe = replace(_recipe(source, roles, brief), only_variances=only_variances)
    inspector = _inspector(metadata, roles, brief, recipe.intake)
    brief.guard.before_reading(size, expected_rows)
    most_held = _most_held(brief, recipe, expected_rows, executor)
    work = partial(_see, recipe, _folds(roles, brief), inspector, most_held, brief.guard)
    # A pipe is copied until the rows so far prove that no column's role can change and call for another read.
    may_release = not brief.rereads and not any(column.kind == "unknown" for column in roles.watched)
    if only_variances or guard.must_forgo_products(size, rows=size):
        may_release = False
    summary: Summary | None = None
    inspection: Inspection | None = None
    held: InMemoryRows | None = InMemoryRows([], run_starts=[], executor=executor if only_variances else None)
    filtered: list[FilterCounts] = []
    runs = subtotals(source, recipe.intake.request(inspector.texts), work, executor, "Reading", filtered.append)
    for seen in runs:
        summary = summary + seen.summary if summary else seen.summary
        for of_file in seen.inspections.values():
            inspection = inspection + of_file if inspection else of_file
        if not only_variances and guard.must_forgo_products(size, _rows_in_scatter(summary)):
            # The rows have proved more than was expected, as those of a pipe do.
            runs.close()
            rows_so_far = summary.census.rows
            del seen, summary, held
            return _read(source, roles, brief, executor, rows_so_far)
        _check_room(summary, guard)
        held = held.with_run(seen.held) if held and seen.held and summary.census.rows <= most_held else None
        if may_release and all_vary(summary) and not _may_prove_few(summary, brief):
            source.release_replay()
            may_release = False
    if summary is None or inspection is None:
        raise metadata.no_rows()
    rows = held or StreamedRows(source, recipe.intake, executor)
    warnings = inspector.warnings(inspection, summary.census, Skipping(brief.options, metadata))
    in_all = sum(filtered, FilterCounts())
    return FirstPass(roles, summary, inspection, rows, in_all.rows, (*warnings, *metadata.unmatched_warnings(in_all)))


def is_small(summary: Summary) -> bool:
    return summary.census.rows * len(summary.variables) <= _SMALL_TABLE


def _rows_in_scatter(summary: Summary) -> int:
    return summary.census.rows if summary.recipe.missing.keeps_incomplete_rows else summary.sums.complete_rows


def _check_room(summary: Summary, guard: Guard) -> None:
    size = len(summary.variables)
    guard.while_reading(size, summary.census.rows, summary.sums.complete_rows)
    if summary.groups:
        guard.while_grouping(len(summary.groups.parts), size, summary.census.rows)
    if summary.sums.patterns:
        in_groups = summary.groups.values_in_patterns if summary.groups else 0
        guard.while_keeping_patterns(summary.sums.patterns.held_values + in_groups)


def _most_held(brief: Brief, recipe: Recipe, expected_rows: int, executor: Executor) -> float:
    """Return how many rows may be kept for later passes. If there prove to be more, none are."""
    if brief.holds_rows:
        return math.inf
    variables = len(recipe.intake.variables)
    room = brief.guard.room_for_rows(variables) if recipe.only_variances else _SMALL_TABLE
    if executor.remote or expected_rows * variables > room:
        return 0
    return room / max(variables, 1)


def _may_prove_few(summary: Summary, brief: Brief) -> bool:
    if brief.rereads_below is None:
        return False
    # One more sampling weight can lower the effective n to any value.
    return summary.recipe.has_sampling_weights or summary.counts.n < brief.rereads_below(len(summary.variables))


def _see(
    recipe: Recipe, folds: Mapping[ViewName, Folds], inspector: Inspector, most_held: float, guard: Guard, batch: Batch
) -> _Seen:
    """The work on one block, which runs in the workers."""
    rows = recipe.intake.rows(batch)
    summary = Summary.of_batch(batch, rows, recipe, folds)
    if recipe.intake.by and not recipe.only_profiles:
        summary = replace(summary, groups=Groups.of(batch, rows, recipe.intake, recipe.missing, guard))
    inspection = inspector.inspect(batch, rows, summary.census)
    if most_held and recipe.only_variances:
        rows = rows.packed()
    return _Seen(summary, {batch.file: inspection}, [rows] if most_held else None, most_held)


def _fewest_rows(metadata: Metadata) -> int:
    """An estimate can be high, and nothing should be refused on that account."""
    rows = metadata.estimated_rows or 0
    return int(rows if metadata.rows_are_counted else 0.8 * rows)


def _folds(roles: Roles, brief: Brief) -> dict[ViewName, Folds]:
    if not brief.folds:
        return {}
    single_rows = brief.fold_count is None and roles.group is None
    folds = Folds(brief.fold_count, text_hashes(roles.variables), brief.options.seed, single_rows=single_rows)
    return dict.fromkeys(brief.folds, folds)


def _recipe(source: Source, roles: Roles, brief: Brief) -> Recipe:
    metadata = source.metadata
    classes = None
    outcome = None
    if roles.target and (brief.by_class or "labelled" in brief.folds):
        classifies = _is_category(roles.target, roles) if brief.classifies is None else brief.classifies
        if brief.by_class or classifies:
            classes = LabelColumn.of(roles.target, metadata.style)
        else:
            outcome = roles.target.name
    intake = Intake(
        variables=roles.variables,
        transform=brief.options.transform,
        answer_range=brief.answer_range,
        inputs=roles.inputs if works_across_rows(brief.options.transform) else (),
        covariates=_covariates(source, roles),
        classes=classes,
        outcome=outcome,
        weights=Weights(roles.weights.name, bool(brief.options.weights)) if roles.weights else None,
        group=LabelColumn.of(roles.group, metadata.style) if roles.group and brief.folds else None,
        by=LabelColumn.of(roles.by, metadata.style) if roles.by else None,
    )
    return Recipe(
        intake=intake,
        missing=brief.missing,
        correlation=brief.correlation,
        by_class=brief.by_class,
        profiles=brief.profiles,
        only_profiles=brief.only_profiles,
        candidates=len(roles.inputs) if brief.top else None,
        categorical=roles.categorical,
        target=roles.target.name if roles.target else None,
        na=metadata.style.na,
        decimal=metadata.style.decimal,
        levels=metadata.style.levels,
        percentages=metadata.style.percentages,
        header_rows=brief.options.header_rows or 1,
        skipped_lines=metadata.marks,
        for_saving=brief.for_saving,
        list_lengths=tuple(metadata.list_lengths.items()),
    )


def _is_category(column: Column, roles: Roles) -> bool:
    return column.kind != "number" or column.name in roles.categorical


def _covariates(source: Source, roles: Roles) -> Covariates | None:
    quantities = []
    categories = []
    for column in roles.covariates:
        # One that starts empty is read as numbers, so that text further down is an error and not a wrong model.
        if column.name in roles.categorical or column.kind not in ("number", "unknown"):
            categories.append(LabelColumn.of(column, source.metadata.style))
        else:
            quantities.append(column.name)
    if len(categories) > 1:
        counts = _category_counts(source, tuple(column.name for column in categories))
        categories.sort(key=lambda column: (-counts.get(column.name, 0), column.name))
    return Covariates(tuple(quantities), tuple(categories)) if roles.covariates else None


def _category_counts(source: Source, names: tuple[str, ...]) -> dict[str, int]:
    """Return how many different values each of these columns has in the first block of rows."""

    def counts(batch: Batch) -> dict[str, int]:
        return {name: len(batch.labels[name].unique()) for name in names}

    return next(scan(source, Request(labels=names), counts, Executor(1), "Reading"), {})


def _inspector(metadata: Metadata, roles: Roles, brief: Brief, intake: Intake) -> Inspector:
    headings = None
    if brief.checks_for_totals:
        labelled = [
            column.name
            for column in metadata.columns
            if column.kind == "text" or column.exclusion_reason == "identifier"
        ]
        headings = tuple(labelled[:_MAX_HEADINGS])
    watched = tuple(column.name for column in roles.watched)
    return Inspector(intake, watched, headings, metadata.style, brief.options.transpose)
