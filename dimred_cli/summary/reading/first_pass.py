"""The first pass: one read that gives the summary, and what was noticed of the file."""

from collections.abc import Mapping
from functools import partial

from dimred_cli.core.errors import DataError
from dimred_cli.core.frozen import frozen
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
    folds = Folds(brief.fold_count, text_hashes(roles.variables), brief.options.seed) if brief.folds else None

    def holds(rows: float) -> bool:
        return brief.holds_rows or (rows * size <= _SMALL_TABLE and not engine.remote)

    expected_rows = outline.estimated_rows or 0
    brief.guard.before_reading(size, expected_rows)
    # An estimate can be high, so only a clear excess rules holding out.
    held: list[Rows] | None = [] if holds(0.8 * expected_rows) else None
    work = partial(_see, recipe, dict.fromkeys(brief.folds, folds) if folds else {}, inspector, held is not None)
    # A pipe is copied until the rows so far prove that no column's role can change and call for another read.
    may_release = not brief.rereads and not any(column.kind == "unknown" for column in roles.watched)
    summary: Summary | None = None
    inspection: Inspection | None = None
    for seen in scan(source, recipe.intake.request(inspector.texts), work, engine, "Reading"):
        summary = summary + seen.summary if summary else seen.summary
        inspection = inspection + seen.inspection if inspection else seen.inspection
        moments = summary.sums.moments
        brief.guard.while_reading(size, summary.census.rows, moments.rows if moments else 0)
        if held is not None and seen.rows is not None and holds(summary.census.rows):
            held.append(seen.rows)
        else:
            held = None
        if may_release and all_vary(summary):
            source.release_replay()
            may_release = False
    if summary is None or inspection is None:
        raise DataError(f"{outline.name} has no rows.")
    rows = Streamed(source, recipe.intake, engine) if held is None else Held(held)
    return FirstPass(roles, summary, inspection, rows)


def _see(recipe: Recipe, folds: Mapping[ViewName, Folds], inspector: Inspector, keep: bool, block: Block) -> _Seen:
    """The work on one block, which runs in the workers."""
    rows = recipe.intake.rows(block)
    summary = Summary.of_block(block, rows, recipe, folds)
    return _Seen(summary, inspector.inspect(block, rows), rows if keep else None)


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
    return Inspector(intake, tuple(column.name for column in roles.watched), headings, outline.style)
