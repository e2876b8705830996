"""The first pass: one read that gives the summary, and what was noticed of the file."""

from collections.abc import Mapping
from functools import partial

from dimred_cli.core.errors import DataError
from dimred_cli.core.frozen import frozen
from dimred_cli.core.notices import Notice
from dimred_cli.engine.ordered import Engine
from dimred_cli.rows.intake import Intake, Weights
from dimred_cli.rows.labels import LabelColumn
from dimred_cli.rows.passes import Held, RowSet, Streamed
from dimred_cli.sources.base import Outline, Source
from dimred_cli.sources.blocks import Block
from dimred_cli.sources.scanning import scan
from dimred_cli.stats.failures import TooManyClasses
from dimred_cli.stats.moments.hashing import text_hashes
from dimred_cli.stats.moments.rows import Rows
from dimred_cli.summary.brief import Brief
from dimred_cli.summary.folds import Folds
from dimred_cli.summary.partition import ViewName
from dimred_cli.summary.reading.columns import all_vary
from dimred_cli.summary.reading.inspection import Inspection, Inspector
from dimred_cli.summary.reading.roles import Roles
from dimred_cli.summary.reading.skipping import Skipping
from dimred_cli.summary.summary import Recipe, Summary

# So few values are kept, which spares later passes the reading.
_SMALL_TABLE = 1_000_000
_MOST_HEADINGS = 2


@frozen
class FirstPass:
    roles: Roles
    summary: Summary
    inspection: Inspection
    # For later passes.
    rows: RowSet
    filtered_out: int
    # Of rows and values that may be no data.
    notices: tuple[Notice, ...]


@frozen
class _Seen:
    """One block's yield."""

    summary: Summary
    inspection: Inspection
    rows: Rows | None


def first_pass(source: Source, roles: Roles, brief: Brief, engine: Engine) -> FirstPass:
    try:
        return _read(source, roles, brief, engine)
    except TooManyClasses as error:
        raise DataError(f"{error} It looks continuous or like an identifier; --target needs classes.") from None


def _read(source: Source, roles: Roles, brief: Brief, engine: Engine) -> FirstPass:
    outline = source.outline
    size = len(roles.variables)
    recipe = _recipe(outline, roles, brief)
    inspector = _inspector(outline, roles, brief, recipe.intake)

    def holds(rows: float) -> bool:
        return brief.holds_rows or (rows * size <= _SMALL_TABLE and not engine.remote)

    expected_rows = _fewest_rows(outline)
    brief.guard.before_reading(size, expected_rows)
    held: list[Rows] | None = [] if holds(expected_rows) else None
    work = partial(_see, recipe, _folds(roles, brief), inspector, held is not None)
    # A pipe is copied until the rows so far prove that no column's role can change and call for another read.
    may_release = not brief.rereads and not any(column.kind == "unknown" for column in roles.watched)
    summary: Summary | None = None
    inspection: Inspection | None = None
    filtered_out: list[int] = []
    for seen in scan(source, recipe.intake.request(inspector.texts), work, engine, "Reading", filtered_out.append):
        summary = summary + seen.summary if summary else seen.summary
        inspection = inspection + seen.inspection if inspection else seen.inspection
        moments = summary.sums.moments
        brief.guard.while_reading(size, summary.census.rows, moments.rows if moments else 0)
        if held is not None and seen.rows is not None and holds(summary.census.rows):
            held.append(seen.rows)
        else:
            held = None
        if may_release and all_vary(summary) and not _may_prove_few(summary, brief):
            source.release_replay()
            may_release = False
    if summary is None or inspection is None:
        raise outline.no_rows()
    rows = Streamed(source, recipe.intake, engine) if held is None else Held(held)
    notices = inspector.notices(inspection, summary.census, Skipping(brief.options, outline))
    return FirstPass(roles, summary, inspection, rows, sum(filtered_out), tuple(notices))


def _may_prove_few(summary: Summary, brief: Brief) -> bool:
    if brief.rereads_below is None:
        return False
    # One more sampling weight can lower the effective n to any value.
    return summary.recipe.has_sampling_weights or summary.counts.n < brief.rereads_below(len(summary.variables))


def _see(recipe: Recipe, folds: Mapping[ViewName, Folds], inspector: Inspector, keep: bool, block: Block) -> _Seen:
    """The work on one block, which runs in the workers."""
    rows = recipe.intake.rows(block)
    summary = Summary.of_block(block, rows, recipe, folds)
    return _Seen(summary, inspector.inspect(block, rows, summary.census), rows if keep else None)


def _fewest_rows(outline: Outline) -> int:
    """An estimate can be high, and nothing should be refused on that account."""
    rows = outline.estimated_rows or 0
    return int(rows if outline.rows_are_counted else 0.8 * rows)


def _folds(roles: Roles, brief: Brief) -> dict[ViewName, Folds]:
    if not brief.folds:
        return {}
    single_rows = brief.fold_count is None and roles.group is None
    folds = Folds(brief.fold_count, text_hashes(roles.variables), brief.options.seed, single_rows=single_rows)
    return dict.fromkeys(brief.folds, folds)


def _recipe(outline: Outline, roles: Roles, brief: Brief) -> Recipe:
    classes = None
    outcome = None
    if roles.target and (brief.by_class or "labelled" in brief.folds):
        classifies = roles.target.kind != "number" if brief.classifies is None else brief.classifies
        if brief.by_class or classifies:
            classes = LabelColumn.of(roles.target, outline.style)
        else:
            outcome = roles.target.name
    intake = Intake(
        variables=roles.variables,
        transform=brief.options.transform,
        classes=classes,
        outcome=outcome,
        weights=Weights(roles.weights.name, bool(brief.options.weights)) if roles.weights else None,
        group=LabelColumn.of(roles.group, outline.style) if roles.group and brief.folds else None,
    )
    return Recipe(
        intake=intake,
        missing=brief.missing,
        correlation=brief.correlation,
        by_class=brief.by_class,
        target=roles.target.name if roles.target else None,
        na=outline.style.na,
        decimal=outline.style.decimal,
        levels=outline.style.levels,
        percentages=outline.style.percentages,
        header_rows=brief.options.header_rows or 1,
        skipped_lines=outline.marks,
    )


def _inspector(outline: Outline, roles: Roles, brief: Brief, intake: Intake) -> Inspector:
    headings = None
    if brief.checks_for_totals:
        labelled = [column.name for column in outline.columns if column.kind == "text" or column.aside == "identifier"]
        headings = tuple(labelled[:_MOST_HEADINGS])
    watched = tuple(column.name for column in roles.watched)
    return Inspector(intake, watched, headings, outline.style, brief.options.transpose)
