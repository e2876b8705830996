"""What each column is for: a variable, the target, carried along, or left out and why."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from dimred_cli.core.errors import DataError
from dimred_cli.core.text import quoted
from dimred_cli.readers.numbers import not_a_number
from dimred_cli.readers.selection import Selector, is_unnamed, vector_left_out
from dimred_cli.readers.source import Column, Kind, Metadata
from dimred_cli.rows.carrying import passthrough_columns
from dimred_cli.summary.brief import Brief
from dimred_cli.summary.reading.duties import Duties
from dimred_cli.summary.reading.noticing.words import MIN_ITEMS, Items, items_in_words

_MAX_LISTED = 6


@dataclass(frozen=True)
class Roles:
    variables: tuple[str, ...]
    target: Column | None
    weights: Column | None
    group: Column | None
    # What row tables begin with.
    passthrough: Mapping[str, pa.DataType]
    left_out: Mapping[str, str]
    # Columns that would be variables if they held numbers; the first pass checks that they do not.
    watched: tuple[Column, ...]
    # Those that would be variables under --levels.
    in_words: tuple[Items, ...]
    # The variables, and those that were dropped from them although they have values. A step across the row takes all.
    inputs: tuple[str, ...] = ()
    covariates: tuple[Column, ...] = ()
    categorical: tuple[str, ...] = ()
    by: Column | None = None

    def without(self, reasons: Mapping[str, str]) -> "Roles":
        variables = tuple(name for name in self.variables if name not in reasons)
        inputs = tuple(name for name in self.inputs if reasons.get(name) != "empty")
        return replace(self, variables=variables, inputs=inputs, left_out={**self.left_out, **reasons})


@dataclass(frozen=True)
class _Wishes:
    """What the options say of the columns."""

    # Each with whether it was named outright, and not by a range or a glob.
    selected: Mapping[str, bool]
    excluded: Mapping[str, bool]
    kept: Mapping[str, bool]
    # The columns that have another duty, with its name.
    busy: Mapping[str, str]

    def reason_to_pass_over(self, column: Column) -> str | None:
        name = column.name
        if name in self.busy:
            return self.busy[name]
        if name in self.excluded:
            return "excluded"
        if name in self.selected and is_unnamed(name) and column.kind == "number":
            return None
        if column.exclusion_reason and not self.selected.get(name):
            return column.exclusion_reason
        if name in self.selected:
            return None
        if name in self.kept and not column.element_of:
            return "kept"
        return "not selected" if self.selected else None


def assign_roles(metadata: Metadata, brief: Brief, kinds: Mapping[str, Kind]) -> Roles:
    """`kinds` corrects those columns that a pass over all rows has shown to be something else."""
    options = brief.options
    columns = {column.name: column for column in metadata.columns}
    columns |= {name: replace(columns[name], kind=kind) for name, kind in kinds.items()}
    selector = Selector(list(columns))

    duties = Duties.of(columns, selector, brief)
    vectors = metadata.opened_vectors
    wishes = _Wishes(
        selected=Selector(list(columns), vectors).many(options.columns, "--columns"),
        excluded=Selector([*columns, *(set(metadata.dropped) - set(columns))], vectors).many(
            options.exclude, "--exclude"
        ),
        kept=selector.many(options.keep, "--keep"),
        busy=duties.by_name,
    )

    variables = []
    watched = []
    left_out = {}
    for name in dict.fromkeys([*wishes.selected, *columns]):
        column = columns[name]
        outright = wishes.selected.get(name, False)
        if name in vectors and name not in wishes.busy:
            continue
        if reason := wishes.reason_to_pass_over(column):
            left_out[name] = reason
        elif column.vector_type:
            left_out[name] = vector_left_out(name)
        elif column.kind == "number" or (outright and column.kind == "boolean"):
            variables.append(name)
        elif outright and column.kind not in ("empty", "unknown"):
            raise _not_numeric(column, metadata)
        else:
            left_out[name] = "empty" if column.kind == "unknown" else column.kind
            if column.kind == "unknown" or column.first_text:
                watched.append(column)
    in_words = tuple(items_in_words(columns[name] for name, reason in left_out.items() if reason == "text"))
    if not variables and not any(column.kind == "unknown" for column in watched):
        raise no_variables(metadata, left_out, in_words)
    for items in in_words:
        if len(items.names) >= MIN_ITEMS:
            left_out |= dict.fromkeys(items.names, "words, which --levels can make numbers")
    passthrough = passthrough_columns(list(columns.values()), variables, duties.passthrough, options)
    return Roles(
        variables=tuple(variables),
        target=duties.target,
        weights=duties.weights,
        group=duties.group,
        passthrough=passthrough,
        left_out=left_out,
        watched=tuple(watched),
        in_words=in_words,
        inputs=tuple(variables),
        covariates=duties.covariates,
        categorical=duties.categorical,
        by=duties.by,
    )


def no_variables(metadata: Metadata, left_out: Mapping[str, str], in_words: Sequence[Items]) -> DataError:
    found = [f"{quoted(name)} ({reason})" for name, reason in list(left_out.items())[:_MAX_LISTED]]
    if len(left_out) > _MAX_LISTED:
        found.append("...")
    remedy = "Check --columns, and --delimiter or --decimal if numbers were taken for text."
    if scales := [items.advice for items in in_words if len(items.names) > 1]:
        remedy = " ".join(scales[:_MAX_LISTED])
    if vectors := [name for name, reason in left_out.items() if reason == vector_left_out(name)]:
        remedy = f"Choose a list column with --columns, as in --columns {quoted(vectors[0])}."
    return DataError(f"{metadata.name} has no numeric column to analyse. It has {', '.join(found)}. {remedy}")


def _not_numeric(column: Column, metadata: Metadata) -> DataError:
    for items in items_in_words(metadata.columns):
        if column.name in items.names and len(items.words) > 1:
            place = column.first_text.place if column.first_text else metadata.name
            return DataError(
                f"{place}, column {quoted(column.name)}: {quoted(column.words[0])} is not a number. {items.advice}"
            )
    if column.first_text:
        return not_a_number(column.first_text.place, column.name, column.first_text.value)
    return DataError(f"{metadata.name}: {quoted(column.name)} is a {column.kind} column. Take it out of --columns.")
