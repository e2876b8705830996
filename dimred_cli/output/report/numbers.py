"""How a report writes its numbers, in text and in HTML alike."""

from collections.abc import Callable
from typing import Any

from dimred_cli.core.report import Sentence, Styled
from dimred_cli.core.table import plain
from dimred_cli.core.words import printable

REPORT_DIGITS = 3
UNDEFINED = "n/a"


def _fixed(value: float, digits: int) -> str:
    return f"{value:.{digits}e}" if abs(value) >= 1e10 else f"{value:z.{digits}f}"


def _size(value: float, digits: int) -> str:
    """For a number whose unit is the user's, so that a small one is not shown as zero."""
    return (
        f"{value:.{max(digits - 1, 0)}e}" if 0 < abs(value) < 10 ** min(-digits + 1, -2) / 2 else _fixed(value, digits)
    )


def _p_value(value: float, digits: int) -> str:
    floor = 10 ** -(digits := max(digits, 2))
    return f"< {floor:.{digits}f}" if value < floor else _fixed(value, digits)


_STYLES: dict[str, Callable[[float, int], str]] = {
    "plain": _fixed,
    "strong": _fixed,
    "size": _size,
    "whole": lambda value, digits: _fixed(value, 0),
    "tenths": lambda value, digits: _fixed(value, max(digits - 2, 0)),
    "percent": lambda value, digits: f"{value:z.{max(digits - 1, 0)}%}",
    "p": _p_value,
    "p=": lambda value, digits: f"p = {_p_value(value, digits)}".replace("= <", "<"),
}


def cell_text(cell: Any, digits: int) -> str:
    """None is a blank left on purpose; NaN is undefined."""
    if cell is None or isinstance(cell, str):
        return printable(cell or "")
    value, style = (plain(cell.value), cell.style) if isinstance(cell, Styled) else (plain(cell), "plain")
    if value is None:
        return UNDEFINED
    return str(value) if isinstance(value, int) and style == "plain" else _STYLES[style](value, digits)


def is_strong(cell: Any) -> bool:
    return isinstance(cell, Styled) and cell.style == "strong"


def sentence_text(sentence: str | Sentence, digits: int) -> str:
    if isinstance(sentence, str):
        return printable(sentence)
    first, *rest = sentence.template.split("{}")
    return first + "".join(cell_text(number, digits) + text for number, text in zip(sentence.numbers, rest))
