"""Whether summaries were prepared alike, and alike with what the options ask."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from dimred_cli.core.errors import DataError, UsageError
from dimred_cli.core.options import AnswerScale, FitOptions, Remembered
from dimred_cli.core.text import named, quoted
from dimred_cli.readers.levels import changes_numbers, codes_of, folded, read_scale
from dimred_cli.rows.intake import Weights
from dimred_cli.summary.saved.part import Saved
from dimred_cli.summary.summary import Recipe

Options = TypeVar("Options", bound=FitOptions)

_AGAIN = "Summarise the rows again, all with the same flags."


def _words_of_levels(levels: Sequence[AnswerScale]) -> str | None:
    return " and ".join(sorted({",".join(map(folded, scale.words)) for scale in levels})) or None


def _words_of_na(spellings: Sequence[str]) -> str | None:
    return " and ".join(sorted(set(spellings))) or None


def _weights(recipe: Recipe, are_frequencies: bool) -> str | None:
    weights: Weights | None = recipe.intake.weights
    return weights.column if weights and weights.are_frequencies == are_frequencies else None


# The flags that change the sums, each with its value in a recipe.
_PREPARATION: Mapping[str, Callable[[Recipe], str | None]] = {
    "--transform": lambda recipe: recipe.intake.transform,
    "--weights": lambda recipe: _weights(recipe, True),
    "--sampling-weights": lambda recipe: _weights(recipe, False),
    "--na": lambda recipe: _words_of_na(recipe.na),
    "--levels": lambda recipe: _words_of_levels(recipe.levels),
    "--target": lambda recipe: recipe.target,
}


def _with(flag: str, value: str | None) -> str:
    return f"with {flag} {value}" if value else f"without {flag}"


def check_alike(parts: Sequence[Saved]) -> None:
    first = parts[0]
    holders: dict[str, Saved] = {}
    for part in parts:
        for flag, value_in in _PREPARATION.items():
            expected = value_in(first.summary.recipe)
            found = value_in(part.summary.recipe)
            if found != expected:
                raise _differently(first, _with(flag, expected), part, _with(flag, found))
        _check_row_steps(first, part)
        for fingerprint in part.fingerprints:
            if fingerprint in holders:
                raise DataError(
                    f"{holders[fingerprint].name} and {part.name} hold the same rows, which would count twice. "
                    "Give each summary once, and none beside its own rows or a summary that it went into."
                )
            holders[fingerprint] = part
    _check_percentages(parts)
    _check_codes(parts)


def _check_codes(parts: Sequence[Saved]) -> None:
    """Raise DataError if two summaries coded one variable on different scales of --levels.

    This can happen with the same flags, because each summary chooses a column's scale from the answers in its own rows.
    """
    first_coded: dict[str, tuple[Saved, list[dict[str, int]]]] = {}
    for part in parts:
        scales = [(set(scale.columns), codes_of([scale])) for scale in part.summary.recipe.levels]
        for name in part.summary.variables if scales else ():
            codings = [codes for columns, codes in scales if name in columns]
            first, earlier = first_coded.setdefault(name, (part, codings))
            shared = [codes for codes in codings if codes in earlier]
            # Plain numbers are taken for the codes themselves, which they are unless the scale renumbers them.
            if not shared and ((codings and earlier) or any(map(changes_numbers, codings + earlier))):
                raise DataError(
                    f"{first.name} and {part.name} have {quoted(name)} on different scales of --levels. Summarise "
                    "their rows again as one file, or without that column."
                )
            first_coded[name] = (
                (first, shared) if earlier and codings else (first if earlier else part, earlier or codings)
            )


def _differently(first: Saved, how: str, second: Saved, otherwise: str) -> DataError:
    return DataError(
        f"{first.name} and {second.name} were prepared differently: the first {how}, and the second {otherwise}. "
        f"{_AGAIN}"
    )


def _check_row_steps(first: Saved, part: Saved) -> None:
    """A step across the row depends on which columns it took, and smoothing on their order too."""
    intake = first.summary.recipe.intake
    inputs = part.summary.recipe.intake.inputs
    if differing := sorted(set(intake.inputs) ^ set(inputs)):
        having, lacking = (first, part) if differing[0] in intake.inputs else (part, first)
        raise _differently(having, f"with {quoted(differing[0])} in its --transform", lacking, "without it")
    if inputs != intake.inputs and "savgol" in (intake.transform or ""):
        raise _differently(first, "with savgol over the columns in one order", part, "in another")


def _check_percentages(parts: Sequence[Saved]) -> None:
    with_signs = {name: part for part in parts for name in part.summary.recipe.percentages}
    for part in parts:
        plain = with_signs.keys() & set(part.summary.variables).difference(part.summary.recipe.percentages)
        if plain:
            name = min(plain)
            raise _differently(with_signs[name], f"with percent signs in {quoted(name)}", part, "without them")


def inherited(options: Options, parts: Sequence[Saved], with_target: bool) -> Options:
    """The options with the summaries' preparation, which rows beside them then get too."""
    check_alike(parts)
    first = parts[0]
    recipe = first.summary.recipe
    asked = {
        "--transform": options.transform,
        "--weights": options.weights,
        "--sampling-weights": options.sampling_weights,
        "--na": _words_of_na(options.na_spellings),
        "--levels": _words_of_levels([read_scale(listed) for listed in options.levels]),
    }
    for flag, value in asked.items():
        stored = _PREPARATION[flag](recipe)
        if value and folded(value) != folded(stored or ""):
            raise _too_late(f"{flag} {value}", first, _with(flag, stored))
    for part in parts:
        if tests := [test for test in options.where if test not in part.where]:
            raise _too_late(f"--where {named(tests)}", part, "without that test")
    return replace(
        options,
        transform=recipe.intake.transform,
        weights=_weights(recipe, True),
        sampling_weights=_weights(recipe, False),
        na=recipe.na,
        target=options.target or (recipe.target if with_target else None),
        missing=options.missing or _shared_policy(parts),
        remembered=Remembered(first.summary.variables, recipe.levels, recipe.header_rows, recipe.skipped_lines),
    )


def _too_late(asked: str, part: Saved, how: str) -> UsageError:
    return UsageError(
        f"{asked} needs the rows, and {part.name} was summarised {how}. Give that flag to dimred summarize."
    )


def _shared_policy(parts: Sequence[Saved]) -> str | None:
    """Policies that leave incomplete rows out give the same sums, and differ only in what they say."""
    policies = {part.summary.recipe.missing.name: part for part in parts}
    if len(policies) == 1:
        return next(iter(policies))
    for name, part in policies.items():
        if part.summary.recipe.missing.keeps_incomplete_rows:
            other_name, other = next(pair for pair in policies.items() if pair[0] != name)
            raise _differently(part, _with("--missing", name), other, _with("--missing", other_name))
    return None
