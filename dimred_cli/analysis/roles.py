"""What each column is for: a variable, the target, carried along, or left out and why."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from dimred_cli.core.errors import DataError, UsageError
from dimred_cli.core.flags import flag_name
from dimred_cli.core.options import FitOptions, InputOptions
from dimred_cli.core.words import named, quoted
from dimred_cli.sources.base import Column, Source
from dimred_cli.sources.cells.numbers import not_a_number
from dimred_cli.sources.selection import Selector

_DUTIES = {"target": "the target", "weights": "weights", "sampling_weights": "weights", "cv_group": "--cv-group"}
_CARRIED_KINDS = ("text", "boolean", "date")


@dataclass(frozen=True)
class Roles:
    variables: tuple[str, ...]
    target: Column | None
    weights: str | None
    group: Column | None
    # What row tables begin with.
    carried: Mapping[str, pa.DataType]
    left_out: Mapping[str, str]
    # Columns that would be variables if they held numbers; the first pass checks that they do not.
    watched: tuple[Column, ...]

    def without(self, reasons: Mapping[str, str]) -> "Roles":
        variables = tuple(name for name in self.variables if name not in reasons)
        return replace(self, variables=variables, left_out={**self.left_out, **reasons})


def assign_roles(source: Source, options: FitOptions, kinds: Mapping[str, str]) -> Roles:
    """`kinds` corrects those columns that a pass over all rows has shown to be something else."""
    columns = {column.name: column for column in source.columns}
    columns |= {name: replace(columns[name], kind=kind) for name, kind in kinds.items()}
    selector = Selector(list(columns))
    duties = {
        option: selector.one(given, flag_name(option))
        for option in _DUTIES
        if (given := getattr(options, option, None))
    }
    weights = duties.get("weights") or duties.get("sampling_weights")
    if weights is not None and weights == duties.get("target"):
        raise UsageError(f"{quoted(weights)} cannot be both the target and the weights.")
    selected = selector.many(options.columns, "--columns")
    excluded = Selector([*columns, *(set(source.dropped) - set(columns))]).many(options.exclude, "--exclude")
    kept = selector.many(options.keep, "--keep")
    busy = {name: _DUTIES[option] for option, name in duties.items()}

    variables, watched, left_out = [], [], {}
    for name in dict.fromkeys([*selected, *columns]):
        column, outright = columns[name], selected.get(name, False)
        if name in busy:
            left_out[name] = busy[name]
        elif name in excluded:
            left_out[name] = "excluded"
        elif column.aside and not outright:
            left_out[name] = column.aside
        elif name not in selected and (selected or name in kept):
            left_out[name] = "kept" if name in kept else "not selected"
        elif column.kind == "number" or (outright and column.kind == "boolean"):
            variables.append(name)
        elif outright and column.kind not in ("empty", "unknown"):
            raise _not_numeric(column, source)
        else:
            left_out[name] = "empty" if column.kind == "unknown" else column.kind
            watched += [column] * (column.kind == "unknown" or bool(column.first_text))
    if not variables and not any(column.kind == "unknown" for column in watched):
        raise no_variables(source, left_out)
    target, group = (columns[duties[option]] if option in duties else None for option in ("target", "cv_group"))
    extra = [column.name for column in (target,) if column]
    carried = carried_columns(list(columns.values()), variables, extra, options)
    return Roles(tuple(variables), target, weights, group, carried, left_out, tuple(watched))


def carried_columns(
    columns: Sequence[Column], variables: Collection[str], extra: Collection[str], options: InputOptions
) -> dict[str, pa.DataType]:
    asked = {*Selector([column.name for column in columns]).many(options.keep, "--keep"), *extra}
    variables = set(variables)

    def is_carried(column: Column) -> bool:
        descriptive = column.name not in variables and (column.kind in _CARRIED_KINDS or column.aside == "identifier")
        return options.keep_all or descriptive or column.name in asked

    return {} if options.bare else {column.name: column.type for column in columns if is_carried(column)}


def no_variables(source: Source, left_out: Mapping[str, str]) -> DataError:
    found = ", ".join(f"{quoted(name)} ({reason})" for name, reason in list(left_out.items())[:6])
    return DataError(
        f"{source.name} has no numeric column to analyse. It has {found}{', ...' * (len(left_out) > 6)}. "
        "Check --columns, and --delimiter or --decimal if numbers were taken for text."
    )


def _not_numeric(column: Column, source: Source) -> DataError:
    if column.first_text:
        value, place = column.first_text
        return not_a_number(place, column.name, value)
    return DataError(f"{source.name}: {named([column.name])} is a {column.kind} column. Take it out of --columns.")
