"""What a scoring pass gathers to describe the scores: a sample for figures, and sums against other columns."""

from dimred_cli.core.errors import UsageError
from dimred_cli.core.options import InputOptions
from dimred_cli.core.text import counted
from dimred_cli.model.evaluation import Associator, NumberColumn
from dimred_cli.model.model import LdaModel, Model
from dimred_cli.model.scoring import Sampler, View
from dimred_cli.pipeline.job import Job
from dimred_cli.pipeline.obstacles import NO_OTHER_COLUMN
from dimred_cli.readers.numbers import NumberStyle
from dimred_cli.readers.selection import Selector
from dimred_cli.readers.source import Column
from dimred_cli.rows.labels import LabelColumn
from dimred_cli.summary.summary import Summary

_JOINED = "from --labels"
# A column of text with a larger share of numbers holds numbers and stray words.
_MOSTLY = 0.5


def sampler_for(job: Job[InputOptions], model: Model, wider: Model | None = None) -> Sampler | None:
    """`wider` is the model with axes that were not kept, for figures to show."""
    requested = job.requested
    if not requested.samples_rows:
        return None
    identifiers = (column.name for column in job.source.metadata.columns if column.exclusion_reason == "identifier")
    names = (
        _selector(job).one(requested.point_labels, "--point-labels")
        if requested.point_labels
        else next(identifiers, None)
    )
    has_classes = model.preparation.target in _declared_categories(job, model)
    view = View(_axes(requested.axes, (wider or model).k), has_classes, bool(requested.point_labels))
    return Sampler(job.options.seed, names, view, wider if max(view.axes) >= model.k else None)


def _axes(chosen: tuple[int, int] | None, available: int) -> tuple[int, ...]:
    if chosen is None:
        return (0, 1)[:available]
    if max(chosen) > available:
        remedy = "Leave --axes out" if available == 1 else f"Choose among 1 to {available}"
        raise UsageError(
            f"--axes {chosen[0]},{chosen[1]} cannot be drawn from {counted(available, 'axis', 'axes')}. {remedy}."
        )
    return tuple(number - 1 for number in chosen)


def associator_for(job: Job[InputOptions], model: Model, summary: Summary | None = None) -> Associator | None:
    """`summary` is that of the rows, if they are the fitted ones."""
    if not job.plan.associates:
        return None
    categories = _declared_categories(job, model)
    named = {*categories, *_selector(job).many(job.options.keep, "--keep"), model.preparation.target}
    columns = tuple(
        _reader(job, column, column.name in categories)
        for column in job.source.metadata.columns
        if (column.name in named or column.exclusion_reason == _JOINED) and column.kind != "nested"
    )
    if not columns:
        if job.requested.names_associations:
            raise UsageError(f"associations is not available: {NO_OTHER_COLUMN}.")
        return None
    if summary is None:
        return Associator(columns)
    weights = summary.recipe.intake.weights
    spent = summary.regression.freedom if summary.regression else 0
    return Associator(columns, weights is not None and not weights.are_frequencies, spent, job.plan.needs.robust)


def _selector(job: Job[InputOptions]) -> Selector:
    return Selector([column.name for column in job.source.metadata.columns])


def _declared_categories(job: Job[InputOptions], model: Model) -> set[str]:
    names = set(_selector(job).many(job.options.categorical, "--categorical"))
    names.update(model.preparation.categorical)
    names.update(column.name for column in job.source.metadata.columns if column.exclusion_reason == "category")
    if model.preparation.target and (isinstance(model, LdaModel) or job.plan.needs.classifies):
        names.add(model.preparation.target)
    return names


def _reader(job: Job[InputOptions], column: Column, is_category: bool) -> LabelColumn | NumberColumn:
    style = job.source.metadata.style
    if is_category or not (column.kind == "number" or column.share_of_numbers > _MOSTLY):
        return LabelColumn.of(column, style)
    if column.exclusion_reason == _JOINED:
        # The second file may write its numbers in another way than the data does.
        style = NumberStyle(job.options.decimal, job.options.thousands, na=style.na)
    return NumberColumn(column.name, style)
