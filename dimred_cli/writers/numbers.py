"""How a report writes its numbers, in text and in documents alike."""

import math
from collections.abc import Callable, Sequence

from dimred_cli.core.document import Cell, Grid, Sentence, Styled
from dimred_cli.core.table import plain
from dimred_cli.core.text import printable

REPORT_DIGITS = 3
UNDEFINED = "n/a"
_LARGEST_FIXED = 1e10
_MAX_EXTRA_DECIMALS = 3
# p-values and fit indices are judged by their third decimal, so --digits does not remove it.
_TEST_DECIMALS = 3


def _fixed(value: float, digits: int) -> str:
    if abs(value) >= _LARGEST_FIXED:
        return f"{value:.{digits}e}"
    return f"{value:z.{digits}f}"


def _exponent(value: float, digits: int) -> str:
    return f"{value:z.{max(digits - 1, 0)}e}"


def _is_tiny(value: float, digits: int) -> bool:
    smallest_fixed = 10 ** min(1 - digits, -2) / 2
    return 0 < abs(value) < smallest_fixed


def _size(value: float, digits: int) -> str:
    """A number in the user's own unit. A small one gets an exponent, so that it is not shown as zero."""
    return _exponent(value, digits) if _is_tiny(value, digits) else _fixed(value, digits)


def _whole(value: float, digits: int) -> str:
    return _fixed(value, 0)


def _tenths(value: float, digits: int) -> str:
    return _fixed(value, max(digits - 2, 0))


def _percent(value: float, digits: int) -> str:
    return f"{value:z.{max(digits - 1, 0)}%}"


def _fit_index(value: float, digits: int) -> str:
    return _fixed(value, max(digits, _TEST_DECIMALS))


def _p_value(value: float, digits: int) -> str:
    decimals = max(digits, _TEST_DECIMALS)
    smallest = 10**-decimals
    if value < smallest:
        return f"< {smallest:.{decimals}f}"
    return _fixed(value, decimals)


def _p_statement(value: float, digits: int) -> str:
    """Either "p = 0.012" or "p < 0.001"."""
    text = _p_value(value, digits)
    return f"p {text}" if text.startswith("<") else f"p = {text}"


_STYLES: dict[str, Callable[[float, int], str]] = {
    "plain": _fixed,
    "strong": _fixed,
    # It cannot pass 1, so a document drops its leading zero.
    "bounded": _fixed,
    "index": _fit_index,
    "bounded index": _fit_index,
    "size": _size,
    "whole": _whole,
    "tenths": _tenths,
    "percent": _percent,
    "p": _p_value,
    "p=": _p_statement,
}


def cell_text(cell: Cell, digits: int) -> str:
    if cell is None:
        return ""
    if isinstance(cell, str):
        return printable(cell)
    styled = cell if isinstance(cell, Styled) else Styled(cell, "plain")
    number = plain(styled.value)
    if number is None:
        return UNDEFINED
    if isinstance(number, int) and styled.style == "plain":
        return str(number)
    return _STYLES[styled.style](float(number), digits)


def in_one_notation(column: Sequence[Cell], digits: int) -> list[Cell]:
    """The cells of a column, with its sizes written alike."""
    sizes = {
        row: cell.value
        for row, cell in enumerate(column)
        if isinstance(cell, Styled) and cell.style == "size" and cell.value is not None and math.isfinite(cell.value)
    }
    texts = dict(zip(sizes, _written_alike(list(sizes.values()), digits)))
    return [texts.get(row, cell) for row, cell in enumerate(column)]


def _written_alike(values: Sequence[float], digits: int) -> list[str]:
    """A small value gives them all a few more decimals. If those would not show it, they all get exponents."""
    tiny = [abs(value) for value in values if _is_tiny(value, digits)]
    decimals = digits
    if tiny:
        decimals = max(digits - 1, 0) - math.floor(math.log10(min(tiny)))
    if decimals > digits + _MAX_EXTRA_DECIMALS or any(abs(value) >= _LARGEST_FIXED for value in values):
        return [_exponent(value, digits) for value in values]
    return [_fixed(value, decimals) for value in values]


def rows_as_shown(grid: Grid, digits: int) -> list[tuple[Cell, ...]]:
    """The grid's rows, with one notation for each column."""
    columns = [in_one_notation(column, digits) for column in zip(*grid.rows)]
    return list(zip(*columns))


def is_strong(cell: Cell) -> bool:
    return isinstance(cell, Styled) and cell.style == "strong"


def sentence_text(sentence: str | Sentence, digits: int) -> str:
    if isinstance(sentence, str):
        return printable(sentence)
    text, *continuations = sentence.template.split("{}")
    for number, continuation in zip(sentence.numbers, continuations):
        text += cell_text(number, digits) + continuation
    return text
