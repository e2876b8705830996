"""Formatting a report's numbers and table cells as plain text. Pages and Word files add their typography to it."""

import math
from collections.abc import Sequence
from itertools import chain, groupby
from typing import TypeGuard, assert_never

from dimred_cli.core.document import Cell, Number, NumberStyle, Variable
from dimred_cli.core.phrases import Phrase, Wording
from dimred_cli.core.table import plain
from dimred_cli.core.text import printable, quoted

UNDEFINED = "n/a"
# A number of this size or more is written with an exponent.
_MIN_FOR_EXPONENT = 1e10
_MAX_EXTRA_DECIMALS = 3
# p-values and fit indices are judged by their third decimal, so --digits does not remove it.
_MIN_TEST_DECIMALS = 3


def format_cell(cell: Cell, digits: int) -> str:
    """Return the printable text of one cell: "" for None, "n/a" for NaN or infinity. `digits` sets the decimals."""
    if cell is None:
        return ""
    if isinstance(cell, str):
        return printable(cell)
    if isinstance(cell, Phrase):
        return "".join(_format_part(part, digits) for part in cell.parts())
    number = cell if isinstance(cell, Number) else Number(cell)
    value = plain(number.value)
    if value is None:
        return UNDEFINED
    if isinstance(value, int) and number.style == "plain":
        return str(value)
    return _format_number(float(value), number.style, digits)


def format_column(cells: Sequence[Cell], digits: int) -> list[str]:
    """Return the text of each cell of a column. Numbers of the style "size" (in the data's units) share a notation."""
    sizes = {
        row: cell.value
        for row, cell in enumerate(cells)
        if _is_size(cell) and cell.value is not None and math.isfinite(cell.value)
    }
    texts = dict(zip(sizes, _format_sizes(list(sizes.values()), digits)))
    return [texts[row] if row in texts else format_cell(cell, digits) for row, cell in enumerate(cells)]


def format_rows(rows: Sequence[Sequence[Cell]], digits: int) -> list[list[str]]:
    """Return the text of each cell of a table, row by row. Neighbouring columns of sizes share one notation."""
    columns = []
    for has_sizes, run in groupby(zip(*rows), key=lambda column: any(map(_is_size, column))):
        for cells in [list(chain.from_iterable(run))] if has_sizes else run:
            texts = format_column(cells, digits)
            columns += [texts[start : start + len(rows)] for start in range(0, len(texts), len(rows))]
    return [list(row) for row in zip(*columns)]


def is_bold(cell: Cell) -> bool:
    """Return whether the cell is a number to be shown in bold."""
    return isinstance(cell, Number) and cell.bold


def _is_size(cell: Cell) -> TypeGuard[Number]:
    """Return whether the cell is a number in the data's own units."""
    return isinstance(cell, Number) and cell.style == "size"


def _format_part(part: Cell, digits: int) -> str:
    """Return one part of a phrase as a terminal shows it, without Greek letters, and names with spaces quoted."""
    if isinstance(part, Wording):
        return part.replace("*", "").replace("χ²", "chi2").replace("Wilks' Λ", "Wilks")
    return printable(quoted(part)) if isinstance(part, Variable) and " " in part else format_cell(part, digits)


def _format_number(value: float, style: NumberStyle, digits: int) -> str:
    """Return a number as a report shows it in this style, such as a p-value or a percentage."""
    match style:
        case "plain":
            return _fixed_point(value, digits)
        case "index":
            return _fixed_point(value, max(digits, _MIN_TEST_DECIMALS))
        case "size":
            # A size is in the data's own unit, so it may be tiny, and must not then be shown as zero.
            return _scientific(value, digits) if _is_tiny(value, digits) else _fixed_point(value, digits)
        case "whole":
            return f"{value:z,.0f}"
        case "tenths":
            return _fixed_point(value, max(digits - 2, 0))
        case "short":
            # A threshold has two decimals, unless it was given with more.
            return f"{value:.2f}" if round(value, 2) == value else f"{value:g}"
        case "percent":
            return f"{value:z.{max(digits - 1, 0)}%}"
        case "p":
            return _p_value(value, digits)
        case "p=":
            text = _p_value(value, digits)
            return text if text.startswith("<") else f"= {text}"
        case _:
            assert_never(style)


def _format_sizes(values: Sequence[float], digits: int) -> list[str]:
    """Return the values in one notation: up to three extra decimals if one is tiny, or exponents if tinier or huge."""
    tiny = [abs(value) for value in values if _is_tiny(value, digits)]
    decimals = digits
    if tiny:
        decimals = max(digits - 1, 0) - math.floor(math.log10(min(tiny)))
    if decimals > digits + _MAX_EXTRA_DECIMALS or any(abs(value) >= _MIN_FOR_EXPONENT for value in values):
        return [_scientific(value, digits) for value in values]
    return [_fixed_point(value, decimals) for value in values]


def _fixed_point(value: float, decimals: int) -> str:
    """Return the value with this many decimals. Only a huge value gets an exponent."""
    if abs(value) >= _MIN_FOR_EXPONENT:
        return f"{value:.{decimals}e}"
    return f"{value:z.{decimals}f}"


def _scientific(value: float, significant_digits: int) -> str:
    """Return a number in scientific notation."""
    return f"{value:z.{max(significant_digits - 1, 0)}e}"


def _is_tiny(value: float, digits: int) -> bool:
    """Return whether the value is not zero, yet too small to be read with this many decimals."""
    return 0 < abs(value) < 10 ** min(1 - digits, -2) / 2


def _p_value(value: float, digits: int) -> str:
    """Return a p-value as "0.012", or as "< 0.001" if it is too small to show."""
    decimals = max(digits, _MIN_TEST_DECIMALS)
    smallest = 10**-decimals
    if value < smallest:
        return f"< {smallest:.{decimals}f}"
    return _fixed_point(value, decimals)
