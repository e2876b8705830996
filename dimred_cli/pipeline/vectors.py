"""Which list columns a task takes apart into variables. Any other stays one nested column, and is never read."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from dimred_cli.core.errors import DataError, UsageError
from dimred_cli.core.options import FitOptions
from dimred_cli.core.text import counted, quoted
from dimred_cli.pipeline.command import Needs, Options, Task
from dimred_cli.readers.selection import Selector, items_in, mentions_element, vector_left_out
from dimred_cli.readers.source import Metadata, Source


def with_vectors(source: Source, task: Task[Options], needs: Needs) -> Source:
    if not source.metadata.array_width and not any(column.vector_type for column in source.metadata.columns):
        return source
    from dimred_cli.readers.vectors import with_elements

    options = task.options
    stored = [name for part in task.saved for name in part.summary.variables]
    stored += task.model.columns if task.model else ()
    duties = _duties(options, needs) if isinstance(options, FitOptions) else []
    chosen = items_in(options.columns, "--columns") if isinstance(options, FitOptions) else []
    items = [*stored, *chosen, *items_in((*options.keep, *duties), "--keep")]
    named = {item.casefold() for item in chosen}
    requested = [
        name for name in source.metadata.unopened_vectors if name.casefold() in named or mentions_element(items, name)
    ]
    if requested:
        source = with_elements(source, requested)
    if task.model:
        _require_lengths(source.metadata, task.model.preparation.list_lengths, stored, "the model was fitted to")
    for part in task.saved:
        _require_lengths(source.metadata, part.summary.recipe.list_lengths, stored, f"{part.name} was made from")
    if stored or chosen or source.metadata.array_width:
        return source
    default = _default(source.metadata, duties, options.keep)
    if default is not None and default in source.metadata.unopened_vectors:
        source = with_elements(source, [default])
    return _with_only(default, source)


def _require_lengths(metadata: Metadata, lengths: Iterable[tuple[str, int]], used: Sequence[str], origin: str) -> None:
    """A longer list has every element that is needed, though they mean something else."""
    found = metadata.list_lengths
    for name, length in lengths:
        # An array may lack its last columns, if they were no variables.
        is_other_array = not name and found.get(name, 0) > length
        if is_other_array or (found.get(name, length) != length and mentions_element(used, name)):
            what = f"the lists in {quoted(name)}" if name else "the rows"
            raise DataError(
                f"{metadata.name}: {what} have {counted(found[name], 'value')}, and those that "
                f"{origin} had {length:,}. Give vectors of the same kind, or fit these anew."
            )


def _duties(options: FitOptions, needs: Needs) -> list[str]:
    """Return the selections that take columns out of the variables."""
    single = (options.target, options.weights, options.sampling_weights, needs.by, needs.group)
    return [*filter(None, single), *options.exclude, *options.categorical, *needs.covariates]


def _default(metadata: Metadata, duties: Sequence[str], kept: Sequence[str]) -> str | None:
    """Return the one list column, if no other column of numbers could be a variable."""
    selector = Selector([*(column.name for column in metadata.columns), *metadata.dropped])
    busy = _matches(selector, duties)
    passthrough = _matches(selector, kept)
    free = [
        column
        for column in metadata.columns
        if not (column.exclusion_reason or column.element_of or column.name in busy)
    ]
    if any(column.kind == "number" and column.name not in passthrough for column in free):
        return None
    vectors = [column.name for column in free if column.vector_type]
    # One that is kept is still analysed, unless there is another.
    candidates = [name for name in vectors if name not in passthrough] or vectors
    return candidates[0] if len(candidates) == 1 else None


def _matches(selector: Selector, selections: Iterable[str]) -> set[str]:
    """A selection that is at fault is refused later, under its own flag."""
    names: set[str] = set()
    for selection in selections:
        with suppress(UsageError):
            names.update(selector.many([selection], ""))
    return names


def _with_only(default: str | None, source: Source) -> Source:
    """Return the source with the elements of every other list set aside, since a mere mention opened those."""
    columns = tuple(
        column
        if column.element_of is None or column.element_of == default
        else replace(column, exclusion_reason=vector_left_out(column.element_of))
        for column in source.metadata.columns
    )
    return replace(source, metadata=replace(source.metadata, columns=columns))
