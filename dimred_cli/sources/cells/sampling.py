"""Judge text columns from their first rows. The first pass checks the verdict against the rest."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from dimred_cli.core.errors import UsageError
from dimred_cli.core.frozen import frozen
from dimred_cli.core.options import InputOptions
from dimred_cli.core.words import named
from dimred_cli.sources.base import Column, FirstText
from dimred_cli.sources.cells.numbers import OTHER_MARK, PLAIN, NumberStyle, is_number_like, unit_of
from dimred_cli.sources.names import is_identifier

# A number with something attached, such as "70 kg" or "R$ 5".
_DECORATED = r"""(?:[^\w#]{0,3}|[A-Z]{1,2}\$)\s*-?\d[\d.,]*"?\s*[^\W\d_]{0,5}[°/²³]?[^\W\d_]{0,3}"""
# Proof of a decimal point that needs no closer look: 0.5, 12.25 or 1.2345.
_PROOF_OF_POINT = re.compile(r"\.[0-9]{1,2}\n|\.[0-9]{4}|(?<![0-9])0\.[0-9]")
_MOST_VOTING_CELLS = 5_000
_USUAL_GAPS = {"", "NA", "NaN", "nan"}


@frozen
class Judged:
    columns: tuple[Column, ...]
    style: NumberStyle
    # Numeric columns that Arrow's own parser would refuse.
    unusual: frozenset[str]
    # Columns that write a gap with another word than NA or NaN, such as "null".
    oddly_gapped: frozenset[str]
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


def style_from(options: InputOptions, delimiter: str | None = None) -> NumberStyle:
    """Return what the flags and the delimiter say about numbers, before any is seen."""
    decimal = options.decimal or OTHER_MARK.get(options.thousands or "")
    if decimal and decimal == options.thousands:
        raise UsageError(f"--decimal and --thousands cannot both be '{decimal}'.")
    return NumberStyle(decimal, options.thousands, _presumed_marks(delimiter), na=options.na_spellings)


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
    verdicts = []
    oddly_gapped = set()
    for name, cells in sample.items():
        trimmed = [cell.strip() for cell in cells if cell]
        filled = [text for text in trimmed if text.lower() not in missing]
        verdicts.append(_verdict(name, cells, filled, style, whole, place))
        if len(filled) < len(trimmed) and _has_odd_gap(trimmed, filled):
            oddly_gapped.add(name)

    style = style.decided_by(_voting_cells(verdicts))
    unusual = _unusual_numbers(verdicts, style)
    style = replace(style, units=_units(unusual))
    columns = tuple(verdict.column for verdict in verdicts)
    return Judged(columns, style, frozenset(unusual), frozenset(oddly_gapped), _notes(style, unusual))


def _verdict(
    name: str,
    cells: Sequence[str | None],
    filled: list[str],
    style: NumberStyle,
    whole: bool,
    place: Callable[[int, str], str],
) -> _Verdict:
    aside = "identifier" if is_identifier(name) else None
    column = Column(name, "number", aside=aside)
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
    )
    return _Verdict(text_column)


def _as_lines(cells: Sequence[str]) -> str:
    """Return the cells one to a line, since one match of a whole column is far quicker than one for each cell."""
    return "\n".join([*cells, ""])


@cache
def _plain_lines(decimal: str) -> re.Pattern[str]:
    number = PLAIN.replace(r"\.", re.escape(decimal))
    return re.compile(f"(?:(?>{number})\n)*+")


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


def _has_odd_gap(cells: list[str], filled: list[str]) -> bool:
    gaps = set(cells) - set(filled) - _USUAL_GAPS
    return not all(re.fullmatch(PLAIN, gap) for gap in gaps)


def _voting_cells(verdicts: list[_Verdict]) -> list[str]:
    """Return an even spread of the cells that may show the decimal mark. An identifier's marks mean nothing."""
    cells = [cell for verdict in verdicts if not verdict.column.aside for cell in verdict.voting]
    step = 1 + len(cells) // _MOST_VOTING_CELLS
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
    percentages = [name for name, unit in style.units.items() if unit == "%"]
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
    return tuple(notes)
