"""Deciding which list columns are expanded into variables. Any other stays one nested column, and is never read."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from dimred_cli.core.errors import DataError
from dimred_cli.core.options import Options
from dimred_cli.core.text import counted, quoted
from dimred_cli.readers.selection import Selector, candidate_items, list_exclusion_reason, mentions_element
from dimred_cli.readers.source import Metadata, Source
from dimred_cli.summary.schema import Schema


def expand_vectors(source: Source, options: Options, stored: Mapping[str, Schema]) -> Source:
    """Return the source with a column for each element of the list columns that the options or stored schemas need.

    `stored` has the schema of a model or of each summary, under a phrase such as "the model was fitted to". Raise
    DataError if a list's length differs from theirs. If nothing selects columns, `_default_vector` is expanded.
    """
    if not source.metadata.array_width and not any(column.vector_type for column in source.metadata.columns):
        return source
    from dimred_cli.readers.vectors import expand_lists

    stored_columns = [name for schema in stored.values() for name in schema.columns]
    with_roles = _selections_with_roles(options)
    chosen = candidate_items(options.columns, "--columns")
    items = [*stored_columns, *chosen, *candidate_items((*options.keep, *with_roles), "--keep")]
    named = {item.casefold() for item in chosen}
    vectors = source.metadata.unexpanded_lists
    if needed := [name for name in vectors if name.casefold() in named or mentions_element(items, name)]:
        source = expand_lists(source, needed)
    for origin, schema in stored.items():
        _check_lengths(source.metadata, schema.parsing.list_lengths, stored_columns, origin)
    if stored_columns or chosen or source.metadata.array_width:
        return source

    default = _default_vector(source.metadata, with_roles, options.keep)
    if default is not None and default in source.metadata.unexpanded_lists:
        source = expand_lists(source, [default])
    # The elements of any other list were expanded only because an option mentions one.
    columns = tuple(
        column
        if column.element_of is None or column.element_of == default
        else replace(column, exclusion_reason=list_exclusion_reason(column.element_of))
        for column in source.metadata.columns
    )
    return replace(source, metadata=replace(source.metadata, columns=columns))


def _selections_with_roles(options: Options) -> list[str]:
    """Return the values of --target, --exclude and the other flags that take columns out of a fit's variables."""
    if options.command == "apply":
        return []
    single = (options.target, options.weights, options.sampling_weights, options.by, options.cv_group)
    return [*filter(None, single), *options.exclude, *options.categorical, *options.covariates, *options.protect]


def _check_lengths(metadata: Metadata, lengths: Iterable[tuple[str, int]], used: Sequence[str], origin: str) -> None:
    """Raise DataError if a list has another length than it had, since its elements would then mean something else."""
    found = metadata.list_lengths
    for name, length in lengths:
        # An array may lack its last columns, if they were not variables.
        is_other_array = not name and found.get(name, 0) > length
        if is_other_array or (found.get(name, length) != length and mentions_element(used, name)):
            what = f"the lists in {quoted(name)}" if name else "the rows"
            raise DataError(
                f"{metadata.name}: {what} have {counted(found[name], 'value')}, and those that "
                f"{origin} had {length:,}. Give vectors of the same kind, or fit these anew."
            )


def _default_vector(metadata: Metadata, with_roles: Sequence[str], kept: Sequence[str]) -> str | None:
    """Return the list column to analyse by default: the only one, if no other column of numbers could be a variable."""
    selector = Selector([*(column.name for column in metadata.columns), *metadata.annotation_columns])
    taken = selector.matching(with_roles)
    passthrough = selector.matching(kept)
    free = [
        column
        for column in metadata.columns
        if not (column.exclusion_reason or column.element_of or column.name in taken)
    ]
    if any(column.kind == "number" and column.name not in passthrough for column in free):
        return None
    vectors = [column.name for column in free if column.vector_type]
    # A list that --keep names is still analysed, unless there is another.
    candidates = [name for name in vectors if name not in passthrough] or vectors
    return candidates[0] if len(candidates) == 1 else None
