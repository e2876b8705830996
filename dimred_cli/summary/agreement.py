"""Checks that saved summaries have the same preprocessing options, which a fit from the summaries then inherits."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from dimred_cli.core.errors import DataError, UsageError
from dimred_cli.core.flags import flag_name
from dimred_cli.core.options import KEEP_INCOMPLETE_ROWS, AnswerScale, Options, Recode, Reversal
from dimred_cli.core.text import named, quoted
from dimred_cli.core.warnings import as_flags, selecting
from dimred_cli.readers.levels import codes_of, codings_conflict, normalize_answer, read_scale
from dimred_cli.readers.numbers import NumberStyle
from dimred_cli.readers.recoding import with_recoding
from dimred_cli.readers.selection import Selector
from dimred_cli.summary.schema import Schema, schema_options
from dimred_cli.summary.summary import Summary


def inherit_options(options: Options, parts: Sequence[Summary]) -> Options:
    """Return the options with those that the summaries were made with, which any rows beside them then get too.

    Raise DataError if the summaries disagree, and UsageError for a flag that had to be given to `summarize`.
    """
    check_alike(parts)
    first = parts[0]
    schema = first.schema
    stored = _preparation_flags(schema)
    asked = {
        **_as_flags(schema_options(options)),
        "--weights": options.weights,
        "--sampling-weights": options.sampling_weights,
        "--na": _na_in_words(options.na),
        "--levels": _levels_in_words(map(read_scale, options.levels)),
    }
    for flag, value in asked.items():
        if value and normalize_answer(value) != normalize_answer(stored[flag] or ""):
            raise _too_late_error(f"{flag} {value}", first, _with_flag(flag, stored[flag]))
    names = [column.name for column in schema.metadata.columns]
    style = with_recoding(NumberStyle(), options, names)
    if not set(style.recodes) <= set(schema.parsing.recodes):
        raise _too_late_error(f"--recode {options.recode[0]}", first, _with_flag("--recode", stored["--recode"]))
    selector = Selector(names)
    reversals = merged_reversals(parts)
    for flag, selections, done in (
        ("--one-hot", options.one_hot, schema.one_hot),
        ("--reverse", options.reverse, reversals),
    ):
        for name, is_named in selector.many(selections, flag).items():
            counts = name in schema.variables or (is_named and schema.excluded.get(name) not in ("empty", "excluded"))
            if counts and name not in done:
                raise _too_late_error(f"{flag} {quoted(name)}", first, "without that")
    if options.range and any((own.low, own.high) != options.range for own in reversals.values()):
        raise _too_late_error("--range", first, "with --reverse over another range")
    if not style.extracted.keys() <= dict(schema.parsing.extracted).keys():
        raise _too_late_error(f"--extract-numbers {options.extract_numbers[0]}", first, "without that")
    for part in parts:
        if tests := [test for test in options.where if test not in part.schema.metadata.where]:
            raise _too_late_error(f"--where {named(tests)}", part, "without that test")
    with_other_roles = selector.matching((*options.exclude, *options.covariates, *options.protect))
    chosen = selector.matching((*options.columns, *options.one_hot)) if options.columns else schema.one_hot
    one_hot = tuple(name for name in schema.one_hot if name in chosen and name not in with_other_roles)
    if one_hot and not options.one_hot and (options.counts_factors or options.missing == "pairwise"):
        raise UsageError(
            f"{first.name} has the categories of {named(one_hot)}, which neither factors nor --missing pairwise can "
            f"take. Summarise the rows again without --one-hot or, if no category is missing, add "
            f"{as_flags(selecting('exclude', one_hot))}."
        )
    return replace(
        options,
        input_kind="summaries",
        **schema_options(schema),
        one_hot=one_hot,
        reverse=tuple(reversals),
        weights=schema.frequency_weights,
        sampling_weights=schema.sampling_weights,
        na=schema.parsing.na,
        target=options.target or (schema.target if options.command == "lda" else None),
        missing=options.missing or _shared_policy(parts),
        stored_parsing=replace(schema.parsing, variables=schema.numeric_variables),
        stored_reversals=tuple(reversals.values()),
    )


def check_alike(parts: Sequence[Summary]) -> None:
    """Raise DataError if two summaries were prepared differently, or hold the same rows."""
    first = parts[0]
    expected = _preparation_flags(first.schema)
    holders: dict[str, Summary] = {}
    for part in parts:
        for flag, value in _preparation_flags(part.schema).items():
            if value != expected[flag]:
                raise _differently_error(first, _with_flag(flag, expected[flag]), part, _with_flag(flag, value))
        _check_row_transforms(first, part)
        for fingerprint in part.fingerprints:
            if fingerprint in holders:
                raise DataError(
                    f"{holders[fingerprint].name} and {part.name} hold the same rows, which would count twice. "
                    "Give each summary once, and none beside its own rows or a summary that it went into."
                )
            holders[fingerprint] = part
    _check_percentages(parts)
    _check_units(parts)
    _check_levels(parts)
    merged_reversals(parts)


def _preparation_flags(schema: Schema) -> dict[str, str | None]:
    """Return the flags that change a summary's statistics, each with its value in this schema."""
    return {
        **_as_flags(schema_options(schema)),
        "--weights": schema.frequency_weights,
        "--sampling-weights": schema.sampling_weights,
        "--na": _na_in_words(schema.parsing.na),
        "--levels": _levels_in_words(schema.parsing.levels),
        "--recode": _recodes_in_words(schema.parsing.recodes),
        "--target": schema.target,
        "--one-hot": ",".join(sorted(schema.one_hot)) or None,
    }


def _as_flags(values: Mapping[str, object]) -> dict[str, str | None]:
    """Return options' values as text under the names of their flags, with None for an option that was not given."""
    return {flag_name(name): None if value is None or value is False else str(value) for name, value in values.items()}


def _levels_in_words(levels: Iterable[AnswerScale]) -> str | None:
    """Return the lists of --levels as one text that ignores their order and case, or None if there are none."""
    return " and ".join(sorted({",".join(map(normalize_answer, scale.words)) for scale in levels})) or None


def _recodes_in_words(rules: Iterable[Recode]) -> str | None:
    """Return the rules of --recode as one text that ignores the order of their columns, or None if there are none."""
    texts = (f"{','.join(sorted(rule.columns))}:{rule.old}={'NA' if rule.new is None else rule.new}" for rule in rules)
    return " and ".join(texts) or None


def _na_in_words(spellings: Iterable[str]) -> str | None:
    """Return the spellings of --na as one text that ignores their order, or None if there are none."""
    return " and ".join(sorted(set(spellings))) or None


def _check_row_transforms(first: Summary, part: Summary) -> None:
    """Raise DataError unless each step of --transform took the same columns in both, and savgol in one order."""
    expected = first.schema.inputs
    inputs = part.schema.inputs
    if differing := sorted(set(expected) ^ set(inputs)):
        having, lacking = (first, part) if differing[0] in expected else (part, first)
        raise _differently_error(having, f"with {quoted(differing[0])} in its --transform", lacking, "without it")
    for (step, own), (_, others) in zip(first.schema.steps, part.schema.steps):
        if ({*own} ^ {*others}) & {*first.variables} & {*part.variables}:
            raise _differently_error(first, f"with {step} of {named(sorted(own))}", part, f"of {named(sorted(others))}")
    if inputs != expected and "savgol" in (first.schema.transform or ""):
        raise _differently_error(first, "with savgol over the columns in one order", part, "in another")


def merged_reversals(parts: Sequence[Summary]) -> dict[str, Reversal]:
    """Return the reversal of each column, or raise DataError unless every summary that has the column agrees on it."""
    merged = {own.column: (own, part) for part in parts for own in part.schema.reversals}
    for part in parts:
        ranges = {own.column: (own.low, own.high) for own in part.schema.reversals}
        for name in merged.keys() & set(part.variables):
            reversal, first = merged[name]
            if ranges.get(name) != (reversal.low, reversal.high):
                otherwise = "from {:g} to {:g}".format(*ranges[name]) if name in ranges else "did not"
                raise DataError(
                    f"{first.name} reversed {quoted(name)} from {reversal.low:g} to {reversal.high:g}, and {part.name} "
                    f"{otherwise}. Summarise the rows again, all with the same --reverse and --range."
                )
    return {name: reversal for name, (reversal, _) in merged.items()}


def _check_percentages(parts: Sequence[Summary]) -> None:
    """Raise DataError if a variable had percent signs in one summary and none in another."""
    with_signs = {name: part for part in parts for name in part.schema.parsing.percentages or ()}
    for part in parts:
        if plain := with_signs.keys() & set(part.variables).difference(part.schema.parsing.percentages or ()):
            name = min(plain)
            raise _differently_error(with_signs[name], f"with percent signs in {quoted(name)}", part, "without them")


def _check_units(parts: Sequence[Summary]) -> None:
    """Raise DataError if --extract-numbers found different units for one column in two summaries."""
    seen: dict[str, tuple[str, Summary]] = {}
    for part in parts:
        for name, unit in filter(all, part.schema.parsing.extracted):
            first_unit, first = seen.setdefault(name, (unit, part))
            if unit != first_unit:
                raise _differently_error(first, f"with {quoted(name)} in {first_unit}", part, f"in {unit}")


def _check_levels(parts: Sequence[Summary]) -> None:
    """Raise DataError if two summaries turned a variable's text answers into numbers by different --levels lists.

    This can happen with the same flags, because each summary chooses a column's list from the answers in its own rows.
    """
    seen: dict[str, list[tuple[Summary, dict[str, int]]]] = {}
    for part in parts:
        scales = [(scale, set(scale.columns)) for scale in part.schema.parsing.levels]
        for name in part.variables if scales else ():
            codes = codes_of(scale for scale, columns in scales if name in columns)
            earlier = seen.setdefault(name, [])
            for other, other_codes in earlier:
                share_no_word = codes and other_codes and codes.keys().isdisjoint(other_codes)
                if share_no_word or codings_conflict(other_codes, codes):
                    raise DataError(
                        f"{other.name} and {part.name} have {quoted(name)} on different scales of --levels. "
                        "Summarise their rows again as one file, or without that column."
                    )
            if all(codes != other_codes for _, other_codes in earlier):
                earlier.append((part, codes))


def _shared_policy(parts: Sequence[Summary]) -> str | None:
    """Return the summaries' value of --missing, or None if they differ but all drop incomplete rows.

    Raise DataError if one was made with a policy that keeps them, and another was not made with the same.
    """
    by_policy = {part.missing: part for part in parts}
    if len(by_policy) == 1:
        return parts[0].missing
    for policy, part in by_policy.items():
        if policy in KEEP_INCOMPLETE_ROWS:
            other_policy, other = next(pair for pair in by_policy.items() if pair[0] != policy)
            raise _differently_error(
                part, _with_flag("--missing", policy), other, _with_flag("--missing", other_policy)
            )
    return None


def _with_flag(flag: str, value: str | None) -> str:
    """Return a phrase such as "with --na -99" or "without --na"."""
    return f"with {flag} {value}" if value else f"without {flag}"


def _differently_error(first: Summary, how: str, second: Summary, otherwise: str) -> DataError:
    """Return the error for summaries prepared differently. `how` and `otherwise` are phrases such as "with --na 9"."""
    return DataError(
        f"{first.name} and {second.name} were prepared differently: the first {how}, and the second {otherwise}. "
        "Summarise the rows again, all with the same flags."
    )


def _too_late_error(flag: str, part: Summary, how: str) -> UsageError:
    """Return the error for a flag that was given to a fit, although it had to be given to `summarize`."""
    return UsageError(
        f"{flag} needs the rows, and {part.name} was summarised {how}. Give that flag to dimred summarize."
    )
