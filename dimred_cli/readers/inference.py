"""Judge text columns from their first rows. The first pass checks the verdict against the rest."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from dimred_cli.core.errors import UsageError
from dimred_cli.core.options import AnswerScale, Options
from dimred_cli.core.text import named
from dimred_cli.readers.levels import (
    MAX_WORDS,
    changes_numbers,
    codes_of,
    folded,
    likeliest_scales,
    read_scale,
    words_of,
)
from dimred_cli.readers.names import is_identifier, is_unnamed
from dimred_cli.readers.numbers import OTHER_MARK, NumberStyle, grouped_columns, is_number_like, plain_pattern, unit_of
from dimred_cli.readers.source import Column, FirstText

# PART: Columns whose neighbours show whether they are variables.


_PLINK_IDENTIFIERS = ["FID", "IID"]
_PLINK_PEDIGREE = ["PAT", "MAT", "SEX", "PHENOTYPE"]


def with_asides(columns: Sequence[Column], sparse: Collection[str] = ()) -> tuple[Column, ...]:
    """Return the columns with `exclusion_reason` settled. The `sparse` ones are mostly empty."""
    settled = list(columns)
    for at, exclusion_reason in enumerate(_plink_asides([column.name.lstrip("#") for column in columns[:6]])):
        settled[at] = replace(settled[at], exclusion_reason=exclusion_reason)
    has_heading = False
    after_gap = False
    for at, column in enumerate(columns):
        if not column.exclusion_reason or not is_unnamed(column.name):
            # Unnamed columns at the very left are an index.
            has_heading = has_heading or bool(column.name)
            after_gap = False
        elif column.kind in ("empty", "unknown"):
            after_gap = True
        elif has_heading and column.kind == "number":
            # A few numbers beyond an empty column are notes in a sheet's margin.
            is_margin = after_gap and column.name in sparse
            settled[at] = column if is_margin else replace(column, exclusion_reason=None)
    return tuple(settled)


def _plink_asides(names: list[str]) -> list[str]:
    if names[:2] != _PLINK_IDENTIFIERS:
        return []
    pedigree = ["PLINK's pedigree"] * 4 if names[2:] == _PLINK_PEDIGREE else []
    return ["identifier", "identifier", *pedigree]


# PART: What the variables mean, from a skipped row of question texts.


_SHORTEST_PHRASE = 5


def with_questions(
    columns: Sequence[Column], names: Sequence[str], skipped: Iterable[Sequence[str]], style: NumberStyle
) -> tuple[Column, ...]:
    """Return the columns, worded by the first skipped row that holds question texts. `names` head that row's cells."""
    variables = [at for at, column in enumerate(columns) if column.kind == "number" and not column.exclusion_reason]

    def is_data(row: Sequence[str]) -> bool:
        return 2 * sum(style.is_value(row[at].strip()) for at in variables) > len(variables)

    # A skipped row of data may be private, and wording reaches reports and summaries.
    row = next((row for row in skipped if _holds_questions(row) and not is_data(row)), ())
    questions = dict(zip(names, row))
    return tuple(
        replace(column, variable_label=questions[column.name]) if _is_words(questions.get(column.name, "")) else column
        for column in columns
    )


def _is_words(cell: str) -> bool:
    """Survey tools also export a row of JSON."""
    return sum(map(str.isalpha, cell)) > sum(map(str.isdigit, cell)) and not cell.startswith("{")


def _holds_questions(row: Sequence[str]) -> bool:
    """Totals and codes are not words, units are short, and the names of types recur."""
    filled = [cell.strip() for cell in row if cell.strip()]
    phrases = [cell for cell in filled if _is_words(cell) and len(cell.encode(errors="replace")) >= _SHORTEST_PHRASE]
    return 2 * len(phrases) > len(filled) and 4 * len(set(phrases)) > len(phrases) and len(set(phrases)) > 1


# PART: Judge text columns from their first rows. The first pass checks the verdict against the rest.


# A number with something attached, such as "70 kg" or "R$ 5".
_DECORATED = r"""(?:[^\w#]{0,3}|[A-Z]{1,2}\$)\s*-?\d[\d.,]*"?\s*[^\W\d_]{0,5}[°/²³]?[^\W\d_]{0,3}"""
# Proof of a decimal point that needs no closer look: 0.5, 12.25 or 1.2345.
_PROOF_OF_POINT = re.compile(r"\.[0-9]{1,2}\n|\.[0-9]{4}|(?<![0-9])0\.[0-9]")
_MAX_VOTING_CELLS = 5_000


@dataclass(frozen=True)
class Judged:
    columns: tuple[Column, ...]
    style: NumberStyle
    # Numeric columns that are not written as programs write numbers.
    unusual: frozenset[str]
    notes: tuple[str, ...]


class _Verdict(NamedTuple):
    column: Column
    # The cells that may show which the decimal mark is.
    voting: Sequence[str] = ()
    # A numeric column's cells, if they need another look once the mark is known.
    doubtful: Sequence[str] = ()


def sample_rows(width: int) -> int:
    """Return how many rows to judge by, which is fewer in a wide table."""
    return max(8, min(300, 30_000 // max(width, 1)))


def style_from(options: Options, delimiter: str | None = None) -> NumberStyle:
    """Return what the flags and the delimiter say about numbers, before any is seen."""
    decimal = options.decimal or OTHER_MARK.get(options.thousands or "")
    if decimal and decimal == options.thousands:
        raise UsageError(f"--decimal and --thousands cannot both be '{decimal}'.")
    stored_parsing = options.stored_parsing
    known = [list(map(folded, scale.words)) for scale in stored_parsing.levels]
    given = [scale for scale in map(read_scale, options.levels) if list(map(folded, scale.words)) not in known]
    levels = (*stored_parsing.levels, *given)
    quantities = set(stored_parsing.variables if levels else ()).difference(*(scale.columns for scale in levels))
    if isinstance(options, Options):
        quantities.add(options.weights or options.sampling_weights or "")
    return NumberStyle(
        decimal,
        options.thousands,
        _presumed_marks(delimiter),
        na=tuple(options.na),
        levels=levels,
        quantities=frozenset(map(folded, quantities)),
    )


def _presumed_marks(delimiter: str | None) -> dict[str, str]:
    # Semicolons come from places where a point may group thousands, and commas from places where it never does.
    if delimiter == ";":
        return {}
    if delimiter == ",":
        return {".": ".", ",": "."}
    return {".": "."}


def judge(
    sample: Mapping[str, Sequence[str | None]], style: NumberStyle, whole: bool, place: Callable[[int, str], str]
) -> Judged:
    """Return each column's kind, and how numbers are written. `whole` says that the sample is every row."""
    missing = style.missing
    scales = scales_of_columns(sample, style)
    verdicts = []
    filled_cells = {}
    for name, cells in sample.items():
        filled = [text for cell in cells if cell and (text := cell.strip()).lower() not in missing]
        filled_cells[name] = filled
        if name in scales:
            verdicts.append(_Verdict(_numeric_column(name)))
        else:
            verdicts.append(_verdict(name, cells, filled, style, whole, place))

    sparse = {name for name, cells in sample.items() if 2 * len(filled_cells[name]) < len(cells)}
    columns = with_asides([verdict.column for verdict in verdicts], sparse)
    style = style.decided_by(_voting_cells(verdicts, columns))
    unusual = _unusual_numbers(verdicts, style)
    numeric = {column.name: filled_cells[column.name] for column in columns if column.kind != "text"}
    grouped = grouped_columns(numeric, style.decimal or ".")
    style = _with_scales(replace(style, units=_units(unusual), grouped=grouped), scales, columns)
    return Judged(columns, style, frozenset([*unusual, *style.level_codes]), _notes(style, unusual))


def scales_of_columns(sample: Mapping[str, Sequence[str | None]], style: NumberStyle) -> dict[str, list[AnswerScale]]:
    """Return the scales that each column of answers in words may be on."""
    if not style.levels:
        return {}
    missing = style.missing
    known = defaultdict(list)
    for scale in style.levels:
        for name in scale.columns:
            known[name].append(scale)
    renumbering = [scale for scale in style.levels if changes_numbers(codes_of([scale]))]
    scales = {}
    for name, cells in sample.items():
        answers = [folded(cell or "") for cell in cells]
        answers = [answer for answer in answers if answer in style.level_words or answer not in missing]
        on_a_scale = [answer for answer in answers if answer in style.level_words]
        # Numbers alone are the codes themselves, unless the model's scale renumbers them.
        are_codes = not on_a_scale and any(map(is_number_like, answers))
        is_quantity = folded(name) in style.quantities
        if name in known and (not are_codes or known[name][0] in renumbering):
            scales[name] = _known_or_translated(known[name], style.levels, set(answers))
        elif _is_in_words(answers, on_a_scale, missing):
            likeliest = likeliest_scales(style.levels, set(answers))
            if not (is_quantity and likeliest[0] in renumbering):
                scales[name] = likeliest
        elif answers and not is_quantity and not is_identifier(name):
            # Numbers alone are answers too if their scale changes them, or a file without "4 or more" would differ.
            holding = [scale for scale in renumbering if _are_answers_to(scale, answers)]
            if holding:
                scales[name] = likeliest_scales(holding, set(answers))
    return scales


def _are_answers_to(scale: AnswerScale, answers: list[str]) -> bool:
    """Return whether a column's numbers are answers on this scale.

    One or two stray codes, such as 9, are allowed here, so that reading the column reports them as errors.
    """
    words = words_of([scale])
    strays = [answer for answer in answers if answer not in words]
    return len(set(strays)) <= 2 and 5 * len(strays) <= len(answers)


def _known_or_translated(
    known: list[AnswerScale], scales: Sequence[AnswerScale], answers: set[str]
) -> list[AnswerScale]:
    """Return the scales on which to code a new column that the model knows.

    These are the model's scales, unless they lack some of the answers and a translation or an extension has them all.
    """
    if answers <= words_of(known):
        return known
    words = list(map(folded, known[0].words))

    def keeps_codes(scale: AnswerScale) -> bool:
        return len(scale.words) == len(words) or list(map(folded, scale.words[: len(words)])) == words

    return [
        scale for scale in scales if not scale.columns and keeps_codes(scale) and answers <= words_of([scale])
    ] or known


def _is_in_words(answers: list[str], on_a_scale: list[str], missing: set[str]) -> bool:
    """Numbers prove nothing, nor does None among them, and a comment may happen to be one word of a scale."""
    telling = {answer for answer in on_a_scale if not is_number_like(answer)}
    if not telling or (telling <= missing and len(on_a_scale) < len(answers)):
        return False
    return 2 * len(on_a_scale) >= len(answers) or len(set(answers)) <= min(MAX_WORDS, len(answers) / 2)


def _with_scales(style: NumberStyle, scales: Mapping[str, list[AnswerScale]], columns: Sequence[Column]) -> NumberStyle:
    if not style.levels:
        return style
    unknown = frozenset(column.name for column in columns if column.kind == "unknown")
    level_codes = dict.fromkeys(unknown, codes_of(style.levels)) | {name: codes_of(own) for name, own in scales.items()}
    levels = (
        AnswerScale(scale.words, tuple(name for name in scales if scale in scales[name])) for scale in style.levels
    )
    return replace(style, levels=tuple(levels), level_codes=level_codes, maybe_levels=unknown)


def _numeric_column(name: str) -> Column:
    return Column(name, "number", exclusion_reason="identifier" if is_identifier(name) else None)


def _verdict(
    name: str,
    cells: Sequence[str | None],
    filled: list[str],
    style: NumberStyle,
    whole: bool,
    place: Callable[[int, str], str],
) -> _Verdict:
    column = _numeric_column(name)
    if not filled:
        return _Verdict(replace(column, kind="empty" if whole else "unknown"))

    lines = _as_lines(filled)
    if _plain_lines(".").fullmatch(lines):
        doubtful = filled if style.decimal == "," else []
        return _Verdict(column, _votes_of_plain(filled, lines), doubtful)

    texts = [cell for cell in filled if not is_number_like(cell)]
    if _mostly_numbers(filled, texts):
        return _Verdict(column, voting=filled, doubtful=filled)

    row = next(row for row, cell in enumerate(cells) if cell and cell.strip() == texts[0])
    text_column = replace(
        column,
        kind="text",
        first_text=FirstText(texts[0], place(row, name)),
        decorated=_mostly_decorated(filled, texts),
        share_of_numbers=1 - len(texts) / len(filled),
        words=_recurring_words(cells, filled),
    )
    return _Verdict(text_column)


def _recurring_words(cells: Sequence[str | None], filled: list[str]) -> tuple[str, ...]:
    words = list(dict.fromkeys(filled))
    if len(words) > MAX_WORDS or len(words) == len(filled):
        return ()
    # It is taken for missing, but is also the lowest answer of many scales.
    return (*words, "None") if "None" in cells else tuple(words)


def _as_lines(cells: Sequence[str]) -> str:
    """Return the cells one to a line, since one match of a whole column is far quicker than one for each cell."""
    return "\n".join([*cells, ""])


@cache
def _plain_lines(decimal: str) -> re.Pattern[str]:
    return re.compile(f"(?:(?>{plain_pattern(decimal)})\n)*+")


def _votes_of_plain(filled: list[str], lines: str) -> list[str]:
    if "." not in lines:
        return []
    if _PROOF_OF_POINT.search(lines):
        # One proof speaks for every cell of its column.
        return ["0.5"] * len(filled)
    return filled


def _mostly_numbers(filled: list[str], texts: list[str]) -> bool:
    """Also true of measurements among many placeholders, such as "n.d." for most rows."""
    distinct_texts = len(set(texts))
    distinct_numbers = len(set(filled)) - distinct_texts
    return 2 * len(texts) <= len(filled) or (distinct_texts <= 2 and distinct_numbers >= 5)


def _mostly_decorated(filled: list[str], texts: list[str]) -> bool:
    distinct = set(texts)
    decorated = [text for text in distinct if re.fullmatch(_DECORATED, text)]
    fewest = max(3, min(6, 0.7 * len(filled)))
    return len(decorated) >= max(fewest, len(distinct) / 2)


def _voting_cells(verdicts: list[_Verdict], columns: Sequence[Column]) -> list[str]:
    """Return an even spread of the cells that may show the decimal mark. An identifier's marks mean nothing."""
    cells = [
        cell for verdict, column in zip(verdicts, columns) if not column.exclusion_reason for cell in verdict.voting
    ]
    step = 1 + len(cells) // _MAX_VOTING_CELLS
    return cells[::step]


def _unusual_numbers(verdicts: list[_Verdict], style: NumberStyle) -> dict[str, list[str]]:
    """Return the numbers of each column that is not written plainly with the decimal mark."""
    unusual = {}
    for column, _, doubtful in verdicts:
        if doubtful and not _plain_lines(style.decimal or ".").fullmatch(_as_lines(doubtful)):
            unusual[column.name] = [cell for cell in doubtful if is_number_like(cell)]
    return unusual


def _units(unusual: Mapping[str, list[str]]) -> dict[str, str]:
    found = {name: unit_of(cells) for name, cells in unusual.items()}
    return {name: unit for name, unit in found.items() if unit}


def _notes(style: NumberStyle, unusual: Mapping[str, list[str]]) -> tuple[str, ...]:
    grouping = f"[0-9][^0-9eE{style.decimal or '.'}][0-9]{{3}}"
    grouped = [name for name, cells in unusual.items() if any(re.search(grouping, cell) for cell in cells)]
    percentages = style.percentages
    level_codes = [name for name in style.level_codes if name not in style.maybe_levels]
    money = [name for name, unit in style.units.items() if unit != "%"]
    notes = []
    if style.decimal == ",":
        notes.append("decimal commas")
    if grouped:
        notes.append(f"thousands separators in {named(grouped, 3)}")
    if percentages:
        notes.append(f"percentages in {named(percentages, 3)} as fractions")
    if money:
        notes.append(f"currency signs in {named(money, 3)}")
    if level_codes:
        notes.append(f"answers in {named(level_codes, 3)} as 1, 2, 3...")
    return tuple(notes)
