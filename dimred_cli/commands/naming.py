"""Matching the names in --scales and --orient to the variables that a fit analyses."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from dimred_cli.core.errors import DataError, UsageError
from dimred_cli.core.flags import is_inline_scale
from dimred_cli.core.options import Options
from dimred_cli.core.text import named, quoted, suggestion
from dimred_cli.methods.keys import ScoringKey
from dimred_cli.readers.selection import Selector, clean_text
from dimred_cli.readers.side_tables import read_side_table
from dimred_cli.readers.source import Metadata
from dimred_cli.summary.dataset import Dataset

# The meaning of each value that the column `reversed` of a file of keys may have.
_REVERSED = {
    **dict.fromkeys(("true", "yes", "y", "r", "reversed", "1", "1.0"), True),
    **dict.fromkeys(("false", "no", "n", "0", "0.0", ""), False),
}


def with_oriented_variables(options: Options, metadata: Metadata, variables: Sequence[str]) -> Options:
    """Return the options with the variables of --orient spelt exactly, since a selector accepts other spellings."""
    if not options.orient:
        return options
    selector = Selector(list(dict.fromkeys([*(column.name for column in metadata.columns), *variables])))
    return replace(options, orient=tuple(item and selector.one(item, "--orient") for item in options.orient))


def read_keys(options: Options, metadata: Metadata) -> list[ScoringKey]:
    """Return the scoring keys that --scales gives, as NAME=SEL or in files. Every item must be a column of the data."""
    columns = [column.name for column in metadata.columns]
    keys: dict[tuple[str, str], ScoringKey] = {}
    for given in options.scales:
        own = _inline_keys(given, columns) if is_inline_scale(given) else _keys_in_file(given, columns, options)
        keys |= {(key.variable, key.scale): key for key in own}
    # A user who reverses some items has left the others as they are on purpose.
    if options.reverse or any(key.reversed for key in keys.values()):
        return [key._replace(reversed=bool(key.reversed)) for key in keys.values()]
    return list(keys.values())


def keys_of_variables(keys: Sequence[ScoringKey], variables: Sequence[str], data: Dataset | None) -> list[ScoringKey]:
    """Return the keys of the items that are analysed. Raise if there are none, or if --reverse has reversed one too."""
    analysed = set(variables)
    kept = [key for key in keys if key.variable in analysed]
    if keys and not kept:
        items = named(dict.fromkeys(key.variable for key in keys))
        raise DataError(f"None of the items of --scales is analysed: {items}. Add them to --columns.")
    reversed_first = {reversal.column for reversal in data.schema.reversals} if data else set()
    if twice := [key.variable for key in kept if key.reversed and key.variable in reversed_first]:
        raise UsageError(
            f"Both --reverse and --scales reverse {named(dict.fromkeys(twice))}, and the second would undo the first. "
            "Leave out --reverse."
        )
    return kept


def _inline_keys(given: str, columns: Sequence[str]) -> list[ScoringKey]:
    """Return the keys in NAME=SEL. A minus sign before a part of the selector reverses those items, as in a:e,-c."""
    name, _, selection = map(clean_text, given.partition("="))
    if not name:
        raise UsageError(f"--scales {quoted(given)} needs a name before the =, as in Calm=q1:q5.")
    selector = Selector(columns)
    parts = [part.strip() for part in selection.split(",")]
    negated = [part for part in parts if part.startswith("-") and part not in columns]
    selections = [part[1:] if part in negated else part for part in parts if part] if negated else [selection]
    items = selector.many(selections, f"--scales {name}")
    reversed_items = selector.matching(part[1:] for part in negated)
    return [ScoringKey(item, name, True if item in reversed_items else None) for item in items]


def _keys_in_file(path: str, columns: Sequence[str], options: Options) -> Iterator[ScoringKey]:
    """Yield the key on each line of a file of variable,factor,reversed, or raise DataError at a faulty line.

    A line without a factor is skipped, since that is how the `groups` table lists a variable that is in no scale.
    """
    known = set(columns)
    seen = set()
    for line in read_side_table(path, "--scales", ("variable", "factor"), options.encoding):
        variable = line.cells["variable"]
        scale = line.cells["factor"]
        flag = line.cells.get("reversed", "")
        if not scale:
            continue
        if variable not in known:
            hint = suggestion(variable, columns)
            raise DataError(f"{line.place}: the data has no {quoted(variable)}.{hint} Correct it, or remove the line.")
        if flag.lower() not in _REVERSED:
            raise DataError(f"{line.place}: 'reversed' is {quoted(flag)}. Write true or false.")
        if (variable, scale) in seen:
            raise DataError(f"{line.place}: {quoted(variable)} is in {quoted(scale)} twice. Remove one line.")
        seen.add((variable, scale))
        yield ScoringKey(variable, scale, _REVERSED[flag.lower()])
    if not seen:
        raise DataError("The file of --scales gives no variable a factor. Fill in its column 'factor'.")
