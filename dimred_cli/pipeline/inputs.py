"""From what a task names to the one source that its steps are given: rows, saved summaries, or both."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from dimred_cli.core.errors import DataError, DimredError, TooManyDimensions, UsageError
from dimred_cli.core.formats import SUMMARY_EXTENSION, SUMMARY_START, split_extension
from dimred_cli.core.options import FitOptions, InputOptions
from dimred_cli.core.text import named, quoted
from dimred_cli.core.warnings import WarningLog
from dimred_cli.pipeline.command import Needs, Options, Task
from dimred_cli.pipeline.engines import check_reach
from dimred_cli.pipeline.plan import Plan
from dimred_cli.pipeline.vectors import with_vectors
from dimred_cli.readers.opening import header_of
from dimred_cli.readers.opening import open_source as open_input
from dimred_cli.readers.source import Metadata, Source
from dimred_cli.runtime.executor import Executor
from dimred_cli.runtime.location import Location
from dimred_cli.summary.reading.noticing.words import MIN_ITEMS


def with_what_is_stored(task: Task[Options], needs: Needs) -> Task[Options]:
    """A model or a summary says how rows are to be read, so its options need not be given again."""
    options = task.options
    paths = task.data if isinstance(task.data, Sequence) else ()
    summaries = [path for path in paths if _is_summary(Location(path))]
    if task.model and not summaries and not task.saved:
        na = (*task.model.preparation.na, *options.na_spellings)
        return replace(task, options=replace(options, na=na, remembered=task.model.remembered))
    if not summaries and not task.saved:
        return task
    if not isinstance(options, FitOptions):
        raise UsageError("A model scores rows, and a summary holds none. Give the data file instead.")
    from dimred_cli.summary.saved.agreement import inherited
    from dimred_cli.summary.saved.file import load_summary

    requested = replace(task.requested, accuracy=False, rereads=False)
    with_profile = bool(requested.screens or options.top or needs.saves_summary)
    saved = [*task.saved, *(load_summary(Location(path), with_profile) for path in summaries)]
    return replace(
        task,
        options=inherited(options, saved, with_target=needs.by_class),
        data=[path for path in paths if path not in summaries],
        saved=saved,
        requested=requested,
    )


def _is_summary(place: Location) -> bool:
    return split_extension(place.path)[0] == SUMMARY_EXTENSION or place.first_bytes().startswith(SUMMARY_START)


def header_as_input(place: Location, options: InputOptions, matrix: bool) -> frozenset[str]:
    """Return the names of a file's columns if it is read as the inputs were, or no names if it cannot be."""
    alone = replace(options, transpose=False, samples=(), labels=None, where=())
    try:
        return header_of(open_input([place.path], alone, Executor(1), matrix=matrix))
    except DimredError:
        return frozenset()


def file_names(task: Task[Options]) -> list[str]:
    return [Location(path).name for path in task.data] if isinstance(task.data, Sequence) else []


def open_source(task: Task[Options], plan: Plan, executor: Executor, warnings: WarningLog) -> Source:
    if not task.saved:
        return _open_rows(task, plan, executor, warnings)
    from dimred_cli.summary.saved.taking import as_source, take_beside

    parts = list(task.saved)
    if task.data:
        assert isinstance(task.options, FitOptions)
        rows = _open_rows(task, plan, executor, warnings)
        part, notices = take_beside(parts, rows, task.options, plan.budget, executor, file_names(task))
        warnings.add(notices)
        parts.append(part)
    return as_source(parts, has_rows=bool(task.data))


def _open_rows(task: Task[Options], plan: Plan, executor: Executor, warnings: WarningLog) -> Source:
    source = open_input(task.data, task.options, executor, matrix=plan.needs.matrix, exclude=plan.needs.excluded)
    check_reach(source.metadata, executor)
    source = with_vectors(source, task, plan.needs)
    if task.model and (percentages := task.model.preparation.percentages) is not None:
        from dimred_cli.readers.combine import require_percentages

        require_percentages(source, task.model.columns, percentages, "the data that the model was fitted to")
    settled = set()
    if task.model:
        # A header that names a model's variables is a header, whatever it looks like.
        settled.add("header-looks-like-data")
    if task.model or plan.needs.matrix:
        settled.add("looks-like-matrix")
    warnings.add(warning for warning in source.metadata.warnings if warning.code not in settled)
    return source


@contextmanager
def pointing_to_left_out(metadata: Metadata) -> Iterator[None]:
    """Where there are too few variables, a list column or answers in words that were left out are the likely cause."""
    try:
        yield
    except TooManyDimensions as error:
        in_words = [column.name for column in metadata.columns if column.kind == "text" and column.words]
        if vectors := metadata.unopened_vectors:
            cause = f"The list column {quoted(vectors[0])} was left out; --columns {quoted(vectors[0])} analyses it."
        elif len(in_words) >= MIN_ITEMS:
            cause = (
                f"{named(in_words, 2)} were left out as text. Answers in words need --levels, and a row of question "
                "texts needs --skip-after-header 1."
            )
        else:
            raise
        raise DataError(f"{error} {cause}") from None
