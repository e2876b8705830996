"""Judge text columns from their first rows. The first pass checks the verdict against the rest."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from dimred_cli.core.errors import UsageError
from dimred_cli.core.options import InputOptions
from dimred_cli.core.words import named
from dimred_cli.sources.base import Column, is_identifier
from dimred_cli.sources.cells.numbers import PLAIN, NumberStyle, is_number_like, unit_of

_all_plain = {
    ".": re.compile(f"(?:(?>{PLAIN})\n)*+").fullmatch,
    ",": re.compile(f"(?:(?>{PLAIN})\n)*+".replace(r"\.", ",")).fullmatch,
}
_is_decorated = re.compile(
    r"""(?:[^\w#]{0,3}|[A-Z]{1,2}\$)\s*-?\d[\d.,]*"?\s*[^\W\d_]{0,5}[°/²³]?[^\W\d_]{0,3}"""
).fullmatch
# Proof of the decimal mark that needs no closer look: 0.5, 12.25, 1234.567.
_shows_point = re.compile(r"\.[0-9]{1,2}\n|\.[0-9]{4}|(?<![0-9])0\.[0-9]").search


def sample_rows(width: int) -> int:
    return max(8, min(300, 30_000 // max(width, 1)))


def style_from(options: InputOptions, delimiter: str | None = None) -> NumberStyle:
    decimal = options.decimal or {".": ",", ",": "."}.get(options.thousands or "")
    if decimal and decimal == options.thousands:
        raise UsageError(f"--decimal and --thousands cannot both be '{decimal}'.")
    # Semicolons come from places where a point may group thousands, and commas from places where it never does.
    presumed = {";": {}, ",": {".": ".", ",": "."}}.get(delimiter or "", {".": "."})
    return NumberStyle(decimal, options.thousands, presumed, na=tuple(map(str, options.na)))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Judged:
    columns: list[Column]
    style: NumberStyle
    # Numeric columns that Arrow's own parser would refuse.
    unusual: frozenset[str]
    notes: list[str]


def judge(
    sample: Mapping[str, Sequence[str | None]], style: NumberStyle, whole: bool, place: Callable[[int, str], str]
) -> Judged:
    """`whole` says that the sample is every row."""
    missing = style.missing
    columns, intricate, telling = [], {}, []
    for name, cells in sample.items():
        filled = [text for cell in cells if cell and (text := cell.strip()).lower() not in missing]
        joined = "\n".join([*filled, ""])
        column = Column(
            name, "number", aside="identifier" if is_identifier(name) else None, steady=len(set(filled)) < 2
        )
        if not filled:
            column = replace(column, kind="empty" if whole else "unknown")
        elif _all_plain["."](joined):
            if not column.aside and "." in joined:
                telling += ["0.5"] * len(filled) if _shows_point(joined) else filled
            if style.decimal == ",":
                intricate[name] = filled
        else:
            texts = [cell for cell in filled if not is_number_like(cell)]
            if _mostly_numbers(filled, texts):
                intricate[name] = filled
                telling += [] if column.aside else filled
            else:
                row = next(row for row, cell in enumerate(cells) if cell and cell.strip() == texts[0])
                decorated = {cell for cell in texts if _is_decorated(cell)}
                column = replace(
                    column,
                    kind="text",
                    share_of_numbers=1 - len(texts) / len(filled),
                    first_text=(texts[0], place(row, name)),
                    decorated=len(decorated) >= max(min(6, 0.7 * len(filled)), 3, len(set(texts)) / 2),
                )
        columns.append(column)

    style = style.decided_by(telling[:: 1 + len(telling) // 5_000])
    plain = _all_plain[style.decimal or "."]
    unusual = {name: cells for name, cells in intricate.items() if not plain("\n".join([*cells, ""]))}
    numbers = {name: [cell for cell in cells if is_number_like(cell)] for name, cells in unusual.items()}
    units = {name: unit for name, cells in numbers.items() if (unit := unit_of(cells))}
    return Judged(columns, replace(style, units=units), frozenset(unusual), _notes(style, numbers, units))


def _mostly_numbers(filled: list[str], texts: list[str]) -> bool:
    """Also true of measurements among many placeholders, such as "n.d." for most rows."""
    distinct_texts = len(set(texts))
    return 2 * len(texts) <= len(filled) or (distinct_texts <= 2 and len(set(filled)) - distinct_texts >= 5)


def _notes(style: NumberStyle, numbers: Mapping[str, list[str]], units: Mapping[str, str]) -> list[str]:
    notes = ["decimal commas"] if style.decimal == "," else []
    grouping = re.compile(f"[0-9][^0-9eE{style.decimal or '.'}][0-9]{{3}}").search
    described = {
        "thousands separators in {}": [name for name, cells in numbers.items() if any(map(grouping, cells))],
        "percentages in {} as fractions": [name for name, unit in units.items() if unit == "%"],
        "currency signs in {}": [name for name, unit in units.items() if unit != "%"],
    }
    return notes + [note.format(named(names, 3)) for note, names in described.items() if names]
