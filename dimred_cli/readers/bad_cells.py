"""Cells that cannot be read as numbers, and the messages that say why."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from dimred_cli.core.errors import DataError
from dimred_cli.core.text import printable, quoted
from dimred_cli.core.warnings import Setting
from dimred_cli.readers.numbers import SPACES, TOTAL_LABEL, is_number_like
from dimred_cli.readers.source import Cell

Fault = Literal["text", "not on the scale", "on two scales", "number or answer", "unit", "size", "thousands", "decimal"]

# This many distinct texts are kept of one column's bad cells.
MAX_TEXTS = 50

# What follows the quoted cell in a message, for each fault but "text". {mark} is the cell's point or comma.
_COMPLAINTS: dict[Fault, str] = {
    "not on the scale": (
        "is not on the column's scale. Correct it, add it to --levels, add {na} if it means missing, or leave the "
        "column out with --exclude."
    ),
    "on two scales": (
        "has different positions on two scales of --levels, and the column fits both. Give only its own scale, or "
        "leave the column out with --exclude."
    ),
    "number or answer": (
        "may be a number or an answer of --levels, since the column begins empty. Move a row that has its answer to "
        "the top, or use --exclude."
    ),
    "unit": (
        "has another unit than the column's first cell with one, here or in a fit. Convert such cells, give their "
        "numbers with --recode, or leave the column out with --exclude."
    ),
    "size": (
        "is far from the column's numbers that lack its unit, which must be in another. Convert such cells, give "
        "their numbers with --recode, or leave the column out with --exclude."
    ),
    "thousands": (
        "is written unlike the other numbers. Correct it if '{mark}' marks decimals there, or add --thousands "
        "'{mark}' if it marks thousands."
    ),
    "decimal": (
        "could be read two ways. Say whether '{mark}' marks decimals (--decimal '{mark}') or thousands "
        "(--thousands '{mark}')."
    ),
}


class PlaceWithAdvice(str):
    """The description of where a line is, with advice on how to skip that line in case it is not a row of data.

    It is a string, so the advice passes unchanged through every source that wraps another.
    """

    advice: str
    # The flag of that advice, unless it could discard rows of data.
    remedy: tuple[Setting, ...]

    @classmethod
    def of(cls, place: str, advice: str, remedy: Iterable[Setting] = ()) -> "PlaceWithAdvice":
        """Return the description `place` with this advice attached."""
        described = cls(place)
        described.advice = advice
        described.remedy = tuple(remedy)
        return described


@dataclass(frozen=True)
class BadCells:
    """The cells of one column that have the same fault. Those of consecutive batches merge with `+`."""

    fault: Fault
    first: Cell
    count: int
    # The distinct texts in the order of their rows, up to `MAX_TEXTS`.
    texts: tuple[str, ...]

    @classmethod
    def of(cls, fault: Fault, first: Cell, count: int, texts: Iterable[str]) -> "BadCells":
        """Return the bad cells that have these texts, without the spaces around them."""
        # A plain `strip` would also remove some control characters, which may be the very fault.
        distinct = dict.fromkeys(text.strip(f"{SPACES}\t\r\n") for text in texts)
        return cls(fault, first, count, tuple(distinct)[:MAX_TEXTS])

    def __add__(self, other: "BadCells") -> "BadCells":
        texts = tuple(dict.fromkeys(self.texts + other.texts))
        return replace(self, count=self.count + other.count, texts=texts[:MAX_TEXTS])

    @property
    def column(self) -> str:
        """The name of the cells' column."""
        return self.first.column

    def error(self) -> DataError:
        """Return the error that locates and quotes the first cell, with its fault and the remedies."""
        place = self.first.place(self.first.row)
        if self.fault == "text":
            return not_a_number(place, self.column, self.texts[0])
        mark = "," if "," in self.texts[0] else "."
        complaint = _COMPLAINTS[self.fault].format(mark=mark, na=Setting("na", self.texts[0]))
        return _cell_error(place, self.column, self.texts[0], complaint)


def _cell_error(place: str, column: str, value: str, complaint: str) -> DataError:
    """Return an error that locates and quotes a cell, then gives `complaint`. A `PlaceWithAdvice` adds advice."""
    advice = f" {place.advice}" if isinstance(place, PlaceWithAdvice) else ""
    return DataError(f"{place}, column {quoted(column)}: {quoted(value)} {complaint}{advice}")


def not_a_number(place: str, column: str, value: str, remedy: str | None = None) -> DataError:
    """Return the error for a cell that is not a finite number. The default `remedy` depends on its value."""
    is_infinite = re.fullmatch(r"[-+]?(inf|infinity|∞)", value, re.IGNORECASE)
    usual_remedy = f"Correct it, add --na {quoted(value)} if it means missing, or leave the column out with --exclude."
    remedy = remedy or special_advice(column, value) or usual_remedy
    return _cell_error(place, column, value, f"is not {'a finite number' if is_infinite else 'a number'}. {remedy}")


def control_character_advice(text: str) -> str:
    """Return a sentence that shows the first control character in the text, or "" if the text has none."""
    found = re.search("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]", text)
    if not found:
        return ""
    return f"It holds the control character {printable(found[0])}, which an editor may not show. Delete that."


def special_advice(column: str, value: str) -> str:
    """Return what to do about a bad cell that cannot mean a missing value, or "" for any other."""
    if re.fullmatch(TOTAL_LABEL, value, re.IGNORECASE):
        return "This looks like a totals row: leave it out with --skip-footer, or --skip-after-header if it is first."
    if value.lstrip("\ufeff") == column and any(map(str.isalpha, column)):
        return "The header seems to be repeated here: delete that line, or give the files separately."
    if is_number_like(value) and re.search("[.,]", value):
        return "It is written unlike the other numbers. Correct it, set --decimal and --thousands, or use --exclude."
    return control_character_advice(value)
