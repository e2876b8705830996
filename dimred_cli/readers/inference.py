"""Type inference for text columns: each column's kind, its answer scale, and the notation of the numbers.

All of it is inferred from a sample of the first rows. The first pass checks the result against the other rows.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from dimred_cli.core.errors import UsageError
from dimred_cli.core.options import AnswerScale, Options
from dimred_cli.core.text import named
from dimred_cli.readers.levels import (
    MAX_WORDS,
    MIN_ITEMS,
    SPACED_ANSWER,
    answer_number,
    best_scales,
    changes_numbers,
    codes_of,
    group_by_answers,
    normalize_answer,
    read_scale,
    words_of,
)
from dimred_cli.readers.numbers import (
    OTHER_MARK,
    NumberStyle,
    find_thousands_columns,
    is_number_like,
    plain_pattern,
    unit_of,
)
from dimred_cli.readers.recoding import columns_read_as_text, recode_sample, units_in
from dimred_cli.readers.selection import is_identifier, is_unnamed
from dimred_cli.readers.source import Column, FirstText, Place

# The first cells of each column, by the column's name.
Sample = Mapping[str, Sequence[str | None]]

# A number with a short prefix or suffix, such as "70 kg" or "R$ 5".
_DECORATED = r"""(?:[^\w#]{0,3}|[A-Z]{1,2}\$)\s*-?\d[\d.,]*"?\s*[^\W\d_]{0,5}[°/²³]?[^\W\d_]{0,3}(?:(?<=m)[23])?"""
# A point that cannot be a thousands separator, as in 0.5, 12.25 or 1.2345.
_PROOF_OF_POINT = re.compile(r"\.[0-9]{1,2}\n|\.[0-9]{4}|(?<![0-9])0\.[0-9]")
_WHOLE = "[-+]?[0-9]{1,2}"
_MAX_VOTING_CELLS = 5_000
_MIN_QUESTION_BYTES = 5
_PLINK_IDENTIFIERS = ["FID", "IID"]
_PLINK_PEDIGREE = ["PAT", "MAT", "SEX", "PHENOTYPE"]


class Inference(NamedTuple):
    """What a sample of text shows about its columns and their numbers."""

    columns: tuple[Column, ...]
    style: NumberStyle
    # The numeric columns that a plain float parser cannot read: those with separators, units or answers in words.
    formatted: frozenset[str]
    # Phrases for the report that say how the numbers were read.
    notes: tuple[str, ...]


class _ColumnEvidence(NamedTuple):
    """One inferred column, with those of its cells that bear on the notation of numbers."""

    column: Column
    # The cells that may show which the decimal mark is.
    votes: Sequence[str] = ()
    # A numeric column's cells, if they must be examined again once the decimal mark is known.
    to_recheck: Sequence[str] = ()


def sample_rows(width: int) -> int:
    """Return how many first rows to infer types from: 300 for up to 100 columns, and fewer, down to 8, for more."""
    return max(8, min(300, 30_000 // max(width, 1)))


def style_from(options: Options, delimiter: str | None = None) -> NumberStyle:
    """Return the number style that the options and a delimiter imply. Raise UsageError if --decimal is --thousands."""
    decimal = options.decimal or OTHER_MARK.get(options.thousands or "")
    if decimal and decimal == options.thousands:
        raise UsageError(f"--decimal and --thousands cannot both be '{decimal}'.")
    stored_parsing = options.stored_parsing
    known = [list(map(normalize_answer, scale.words)) for scale in stored_parsing.levels]
    given = [
        scale for scale in map(read_scale, options.levels) if list(map(normalize_answer, scale.words)) not in known
    ]
    levels = (*stored_parsing.levels, *given)
    quantities = set(stored_parsing.variables if levels else ()).difference(*(scale.columns for scale in levels))
    quantities.add(options.weights or options.sampling_weights or "")
    # Semicolons are used in countries where a point may separate thousands, and commas where it never does.
    defaults: dict[str | None, dict[str, str]] = {";": {}, ",": {".": ".", ",": "."}}
    return NumberStyle(
        decimal,
        options.thousands,
        defaults.get(delimiter, {".": "."}),
        na=tuple(options.na),
        levels=levels,
        quantities=frozenset(map(normalize_answer, quantities)),
        stored_variables=frozenset(stored_parsing.variables),
    )


def infer_columns(sample: Sample, style: NumberStyle, is_complete: bool, place: Place) -> Inference:
    """Return each sampled column's kind, and the number style completed from the cells.

    `is_complete` says that the sample holds every row, so that a column without values is known to be empty.
    """
    missing = style.missing
    sample = recode_sample(sample, style)
    scales = infer_scales(sample, style)
    present = {
        name: [text for cell in cells if cell and (text := cell.strip()).lower() not in missing]
        for name, cells in sample.items()
    }
    numbered = _numbered_columns({name: cells for name, cells in present.items() if name not in scales}, style)
    style = replace(style, numbered=style.numbered | numbered)
    evidence = []
    for name, cells in sample.items():
        column = Column(name, "number", exclusion_reason="identifier" if is_identifier(name) else None)
        if name in scales or name in style.numbered:
            evidence.append(_ColumnEvidence(column))
        elif not present[name]:
            evidence.append(_ColumnEvidence(replace(column, kind="empty" if is_complete else "unknown")))
        else:
            evidence.append(_examine_column(column, cells, present[name], style, place))

    sparse = {name for name, cells in sample.items() if 2 * len(present[name]) < len(cells)}
    columns = revise_exclusions([own.column for own in evidence], sparse)
    # The points and commas in an identifier say nothing about the decimal mark.
    votes = [cell for own, column in zip(evidence, columns) if not column.exclusion_reason for cell in own.votes]
    style = style.infer_decimal(votes[:: 1 + len(votes) // _MAX_VOTING_CELLS])

    decimal = style.decimal or "."
    formatted = {
        column.name: list(filter(is_number_like, cells))
        for column, _, cells in evidence
        if cells and not _are_plain_numbers(cells, decimal)
    }
    units = {name: unit for name, cells in formatted.items() if (unit := unit_of(cells))}
    numeric = {column.name: present[column.name] for column in columns if column.kind != "text"}
    style = replace(style, units=units, thousands_columns=find_thousands_columns(numeric, decimal))
    style = _assign_scales(style, scales, columns)
    as_text = [*formatted, *style.level_codes, *style.numbered, *style.extracted, *columns_read_as_text(style)]
    return Inference(columns, style, frozenset(as_text), _notation_notes(style, formatted, columns))


def _numbered_columns(present: Mapping[str, list[str]], style: NumberStyle) -> set[str]:
    """Return the columns that share a scale of numbered answers, such as "5. Always" or "(4)", with two or more others.

    Accountants write −4 as (4), so brackets without any words count only if no number lacks them.
    """
    # A first cell such as 1.5 rules a column out at once, which saves time where there are thousands.
    candidates = (name for name, cells in present.items() if cells and not cells[0].partition(".")[2].isdigit())
    answers = {name: distinct for name in candidates if len(distinct := set(present[name])) <= MAX_WORDS}
    if all(re.fullmatch(_WHOLE, cell) for cells in answers.values() for cell in cells):
        return set()
    answers = {name: cells for name, cells in answers.items() if all(map(_has_a_number, cells))}
    numbered = set()
    for names, words in group_by_answers(answers):
        has_words = not all(map(is_number_like, words))
        are_all_bracketed = all(word.startswith("(") for word in words) and style.stored_variables.isdisjoint(names)
        if len(names) >= MIN_ITEMS and (has_words or are_all_bracketed) and not _are_quantities(words):
            numbered.update(names)
    return numbered


def _are_quantities(answers: Collection[str]) -> bool:
    """Return whether answers such as "2 hours" have units. A scale has other words for each of its few numbers."""
    spaced = [found for answer in answers if (found := re.fullmatch(SPACED_ANSWER, answer))]
    repeats_words = len({found[2].rstrip("s") for found in spaced}) < max(2, len(spaced))
    is_odd_number = (found[1] in answers or abs(int(found[1])) > MAX_WORDS for found in spaced)
    return bool(spaced) and (repeats_words or any(is_odd_number))


def _has_a_number(answer: str) -> bool:
    """Return whether a cell is a small whole number, alone or with an answer's words."""
    return bool(re.fullmatch(f"{_WHOLE}|{SPACED_ANSWER}", answer)) or answer_number(answer) is not None


def _examine_column(
    column: Column,
    cells: Sequence[str | None],
    present: list[str],
    style: NumberStyle,
    place: Place,
) -> _ColumnEvidence:
    """Return the numeric `column` unchanged or as a text column, given its cells and those that are not missing."""
    if _are_plain_numbers(present, "."):
        return _ColumnEvidence(column, _votes_of_plain_numbers(present), present if style.decimal == "," else [])

    texts = [cell for cell in present if not is_number_like(cell)]
    if _is_mostly_numbers(present, texts):
        return _ColumnEvidence(column, votes=present, to_recheck=present)

    row = next(row for row, cell in enumerate(cells) if cell and cell.strip() == texts[0])
    text_column = replace(
        column,
        kind="text",
        first_text=FirstText(texts[0], place(row)),
        units=_units_of_decorated(present, texts),
        share_of_numbers=1 - len(texts) / len(present),
        words=_recurring_words(cells, present),
    )
    return _ColumnEvidence(text_column)


def _are_plain_numbers(cells: Sequence[str], decimal: str) -> bool:
    """Return whether every cell is a plain number. One match of the joined cells is far faster than one for each."""
    return re.fullmatch(f"(?:(?>{plain_pattern(decimal)})\n)*+", "\n".join([*cells, ""])) is not None


def _votes_of_plain_numbers(cells: list[str]) -> list[str]:
    """Return a column's cells for `infer_decimal`: none if no cell has a point, and all "0.5" if one proves it."""
    lines = "\n".join([*cells, ""])
    if "." not in lines:
        return []
    # One cell that proves a decimal point decides for every cell of its column.
    return ["0.5"] * len(cells) if _PROOF_OF_POINT.search(lines) else cells


def _is_mostly_numbers(present: list[str], texts: list[str]) -> bool:
    """Return whether `texts` are at most half of `present`, or one or two words among five or more distinct numbers.

    A sign such as - or ? is no category, so two distinct numbers beside it are enough.
    """
    distinct_texts = set(texts)
    distinct_numbers = len(set(present)) - len(distinct_texts)
    min_numbers = 5 if any(re.search(r"\w", text) for text in distinct_texts) else 2
    return 2 * len(texts) <= len(present) or (len(distinct_texts) <= 2 and distinct_numbers >= min_numbers)


def _units_of_decorated(present: list[str], texts: list[str]) -> frozenset[str] | None:
    """Return the units if most of a column's distinct `texts` are numbers with one, as in "70 kg", and else None."""
    distinct = set(texts)
    decorated = [text for text in distinct if re.fullmatch(_DECORATED, text)]
    min_count = max(3, min(6, 0.7 * len(present)))
    units = units_in(decorated) if len(decorated) >= max(min_count, len(distinct) / 2) else None
    return None if units is None else frozenset(units)


def _recurring_words(cells: Sequence[str | None], present: list[str]) -> tuple[str, ...]:
    """Return a text column's distinct values if they are few and recur, as answers do, and otherwise ()."""
    words = list(dict.fromkeys(present))
    if len(words) > MAX_WORDS or len(words) == len(present):
        return ()
    # "None" is read as a missing value, but it is also the lowest answer of many scales.
    return (*words, "None") if "None" in cells else tuple(words)


def _notation_notes(
    style: NumberStyle, formatted: Mapping[str, list[str]], columns: Sequence[Column]
) -> tuple[str, ...]:
    """Return phrases for the report on how numbers were read, given the cells of the columns that are not plain."""
    separator = f"[0-9][^0-9eE{style.decimal or '.'}][0-9]{{3}}"
    separated = [name for name, cells in formatted.items() if any(re.search(separator, cell) for cell in cells)]
    money = [name for name, unit in style.units.items() if unit != "%"]
    coded = [name for name in style.level_codes if name not in style.maybe_levels]
    notes = []
    if style.decimal == ",":
        notes.append("decimal commas")
    if separated:
        notes.append(f"thousands separators in {named(separated, 3)}")
    if style.percentages:
        notes.append(f"percentages in {named(style.percentages, 3)} as fractions")
    if money:
        notes.append(f"currency signs in {named(money, 3)}")
    if coded:
        notes.append(f"answers in {named(coded, 3)} as 1, 2, 3...")
    if numbered := [column.name for column in columns if column.name in style.numbered]:
        notes.append(f"answers in {named(numbered, 3)} as their own numbers")
    if extracted := [column.name for column in columns if column.name in style.extracted and column.kind == "number"]:
        notes.append(f"numbers without their units in {named(extracted, 3)}")
    for rule in style.recodes:
        notes.append(
            f"'{rule.old}' as {'missing' if rule.new is None else f'{rule.new:g}'} in {named(rule.columns, 3)}"
        )
    return tuple(notes)


def infer_scales(sample: Sample, style: NumberStyle) -> dict[str, list[AnswerScale]]:
    """Return the answer scales that fit each sampled column. A column that holds no answers has no entry."""
    if not style.levels:
        return {}
    missing = style.missing
    model_scales = defaultdict(list)
    for scale in style.levels:
        for name in scale.columns:
            model_scales[name].append(scale)
    renumbering = [scale for scale in style.levels if changes_numbers(codes_of([scale]))]
    scales = {}
    for name, cells in sample.items():
        answers = [normalize_answer(cell or "") for cell in cells]
        answers = [answer for answer in answers if answer in style.level_words or answer not in missing]
        on_a_scale = [answer for answer in answers if answer in style.level_words]
        # A column of numbers alone holds the codes themselves, unless the model's scale renumbers them.
        are_codes = not on_a_scale and any(map(is_number_like, answers))
        is_quantity = normalize_answer(name) in style.quantities
        if name in model_scales and (not are_codes or model_scales[name][0] in renumbering):
            scales[name] = _scales_for_model_column(model_scales[name], style.levels, set(answers))
        elif _is_answered_in_words(answers, on_a_scale, missing):
            best = best_scales(style.levels, set(answers))
            if not (is_quantity and best[0] in renumbering):
                scales[name] = best
        elif answers and not is_quantity and not is_identifier(name):
            # Numbers alone are answers too if their scale renumbers them. Otherwise a file in which nobody answered
            # "4 or more" would be coded differently from one in which somebody did.
            fitting = [scale for scale in renumbering if _fits_scale(answers, scale)]
            if fitting:
                scales[name] = best_scales(fitting, set(answers))
    return scales


def _fits_scale(answers: list[str], scale: AnswerScale) -> bool:
    """Return whether a column's numbers are answers on this scale.

    One or two other codes, such as 9, may be a fifth of the answers, so that reading the column reports them as errors.
    """
    words = words_of([scale])
    others = [answer for answer in answers if answer not in words]
    return len(set(others)) <= 2 and 5 * len(others) <= len(answers)


def _scales_for_model_column(
    model_scales: list[AnswerScale], scales: Sequence[AnswerScale], answers: set[str]
) -> list[AnswerScale]:
    """Return the scales on which to code new data for a column that a model has scales for.

    These are the model's scales, unless they lack some of the answers and a translation or an extension has them all.
    """
    if answers <= words_of(model_scales):
        return model_scales
    words = list(map(normalize_answer, model_scales[0].words))

    def keeps_codes(scale: AnswerScale) -> bool:
        return len(scale.words) == len(words) or list(map(normalize_answer, scale.words[: len(words)])) == words

    others = [scale for scale in scales if not scale.columns and keeps_codes(scale) and answers <= words_of([scale])]
    return others or model_scales


def _is_answered_in_words(answers: list[str], on_a_scale: list[str], missing: set[str]) -> bool:
    """Return whether enough of a column's `answers` are `on_a_scale` for the column to be coded.

    Numbers are no evidence, nor is "None" among numbers, and a free comment may happen to be one word of a scale.
    """
    words = {answer for answer in on_a_scale if not is_number_like(answer)}
    if not words or (words <= missing and len(on_a_scale) < len(answers)):
        return False
    return 2 * len(on_a_scale) >= len(answers) or len(set(answers)) <= min(MAX_WORDS, len(answers) / 2)


def _assign_scales(
    style: NumberStyle, scales: Mapping[str, list[AnswerScale]], columns: Sequence[Column]
) -> NumberStyle:
    """Return the style with each column's codes. A column whose sampled rows are empty may be on any scale."""
    if not style.levels:
        return style
    unknown = frozenset(column.name for column in columns if column.kind == "unknown")
    level_codes = dict.fromkeys(unknown, codes_of(style.levels)) | {name: codes_of(own) for name, own in scales.items()}
    levels = (
        AnswerScale(scale.words, tuple(name for name in scales if scale in scales[name])) for scale in style.levels
    )
    return replace(style, levels=tuple(levels), level_codes=level_codes, maybe_levels=unknown)


def revise_exclusions(columns: Sequence[Column], sparse: Collection[str] = ()) -> tuple[Column, ...]:
    """Return the columns with each `exclusion_reason` revised in the light of the neighbouring columns.

    The leading columns of a PLINK file are excluded. An unnamed numeric column that follows a named one is a variable
    under the same heading, and not an index. `sparse` names the columns that are mostly empty.
    """
    revised = list(columns)
    names = [column.name.lstrip("#") for column in columns[:6]]
    if names[:2] == _PLINK_IDENTIFIERS:
        pedigree = ["PLINK's pedigree"] * 4 if names[2:] == _PLINK_PEDIGREE else []
        for at, reason in enumerate(["identifier", "identifier", *pedigree]):
            revised[at] = replace(revised[at], exclusion_reason=reason)
    has_heading = False
    follows_empty_column = False
    for at, column in enumerate(columns):
        if not column.exclusion_reason or not is_unnamed(column.name):
            has_heading = has_heading or bool(column.name)
            follows_empty_column = False
        elif column.kind in ("empty", "unknown"):
            follows_empty_column = True
        elif has_heading and column.kind == "number":
            # A few numbers beyond an empty column are notes in a sheet's margin.
            is_margin = follows_empty_column and column.name in sparse
            revised[at] = column if is_margin else replace(column, exclusion_reason=None)
    return tuple(revised)


def label_with_questions(
    columns: Sequence[Column], skipped: Iterable[Sequence[str]], style: NumberStyle
) -> tuple[Column, ...]:
    """Return the columns with variable labels from the first of the `skipped` rows that holds question texts."""
    variables = [at for at, column in enumerate(columns) if column.kind == "number" and not column.exclusion_reason]

    def is_data(row: Sequence[str]) -> bool:
        return 2 * sum(style.is_value(row[at].strip()) for at in variables) > len(variables)

    # A skipped row of data may be private, and variable labels are written to reports and summaries.
    row = next((row for row in skipped if _holds_questions(row) and not is_data(row)), None)
    if row is None:
        return tuple(columns)
    return tuple(
        replace(column, variable_label=cell) if _is_prose(cell) else column for column, cell in zip(columns, row)
    )


def _is_prose(cell: str) -> bool:
    """Return whether a cell has more letters than digits, and is not the JSON that survey tools also export."""
    return sum(map(str.isalpha, cell)) > sum(map(str.isdigit, cell)) and not cell.startswith("{")


def _holds_questions(row: Sequence[str]) -> bool:
    """Return whether most of a row's cells are varied phrases, unlike totals, codes, units or the names of types."""
    cells = [cell.strip() for cell in row if cell.strip()]
    phrases = [cell for cell in cells if _is_prose(cell) and len(cell.encode(errors="replace")) >= _MIN_QUESTION_BYTES]
    return 2 * len(phrases) > len(cells) and 4 * len(set(phrases)) > len(phrases) and len(set(phrases)) > 1
