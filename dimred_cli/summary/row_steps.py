"""Resolving --transform and --reverse: which columns they take, and over which range an item is reversed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from dimred_cli.core.arrays import Array
from dimred_cli.core.errors import UsageError
from dimred_cli.core.options import Options, Reversal, has_row_transform, transform_steps
from dimred_cli.core.text import quoted
from dimred_cli.readers.levels import MIN_ITEMS
from dimred_cli.readers.selection import Selector
from dimred_cli.stats.column_moments import ColumnMoments
from dimred_cli.summary.schema import Schema, schema_options


def with_row_steps(schema: Schema, options: Options) -> Schema:
    """Return the schema with the options that change each row, and with the columns that those select."""
    if options.transform and schema.one_hot and not schema.numeric_variables:
        raise UsageError("--transform changes numbers, and every variable is in --one-hot. Leave it out.")
    named_columns = tuple(
        _numeric_variables(schema, [step.selection], f"--transform {step.name}", options) if step.selection else ()
        for step in transform_steps(options.transform)
    )
    reversals = {}
    for name in _numeric_variables(schema, options.reverse, "--reverse", options) if options.reverse else ():
        codes = schema.metadata.style.level_codes.get(name, {}).values()
        low, high = options.range or ((min(codes), max(codes)) if codes else (np.nan, np.nan))
        reversals[name] = Reversal(name, float(low), float(high), is_declared=bool(options.range))
    reversals |= {reversal.column: reversal for reversal in options.stored_reversals}
    return replace(
        schema,
        **schema_options(options),
        transform_columns=named_columns if any(named_columns) else (),
        inputs=schema.numeric_variables if has_row_transform(options.transform) else (),
        reversals=tuple(reversal for name, reversal in reversals.items() if name in schema.variables),
        answer_range=options.range if options.command == "fa" else None,
    )


def with_ranges(
    reversals: Sequence[Reversal], names: Sequence[str], columns: ColumnMoments, are_ratings: Array
) -> tuple[Reversal, ...]:
    """Return the reversals with each unknown range taken from the extremes of the named columns.

    A rating may not have drawn every answer, so its range is the commonest of the ratings' ranges that contain its own.
    Where several ratings have that very range, it is a scale of its own unless another ends only one answer higher.
    A column without values is not reversed.
    """
    seen = dict(zip(names, zip(columns.low.tolist(), columns.high.tolist())))
    ratings = set(compress(names, are_ratings & (columns.rows > 0)))
    counts = Counter(seen[name] for name in ratings)

    def range_of(name: str) -> tuple[float, float]:
        low, high = seen[name]
        if name not in ratings:
            return low, high
        highest = high + 1 if counts[low, high] >= MIN_ITEMS else np.inf
        wider = [ends for ends in counts if ends[0] <= low and high <= ends[1] <= highest]
        return max(wider, key=lambda ends: (counts[ends], ends[0] - ends[1], ends))

    known = (own if own.low < own.high else Reversal(own.column, *range_of(own.column)) for own in reversals)
    return tuple(own for own in known if not np.isnan(own.low))


def _numeric_variables(schema: Schema, selections: Sequence[str], flag: str, options: Options) -> tuple[str, ...]:
    """Return the numeric variables that a flag selects, and any that it selects which are empty or in --exclude.

    Raise UsageError if it names any other column, or if it matches none of these.
    """
    metadata = schema.metadata
    selected = Selector([column.name for column in metadata.columns], metadata.expanded_lists).many(selections, flag)
    # Beside summaries the flag is theirs, and the fit may have chosen fewer columns.
    reasons = ("excluded", "empty", *(["not selected"] if options.input_kind == "summaries" else []))
    allowed = {*schema.numeric_variables, *(name for name, reason in schema.excluded.items() if reason in reasons)}
    chosen = tuple(name for name in selected if name in allowed)
    for name, is_named in selected.items():
        if name not in allowed and (is_named or not chosen):
            reason = schema.excluded.get(name, "categories")
            raise UsageError(f"{flag}: {quoted(name)} is not a numeric variable ({reason}). Take it out of that flag.")
    return chosen
