"""Grids and sentences in APA's style."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from dimred_cli.core.results.document import NumberedTable, RowGroup, Span, Text
from dimred_cli.core.results.report import Cell, Grid, Sentence, Styled
from dimred_cli.core.words import printable
from dimred_cli.output.report.numbers import cell_text, is_strong, rows_as_shown, sentence_text
from dimred_cli.output.terminal import width_of

# Wherever they appear, these columns cannot pass 1.
_BOUNDED = frozenset(
    (
        *("alpha", "omega", "ordinal alpha", "ordinal omega", "determinacy", "communality"),
        *("canonical r", "Wilks", "stability", "rmsr", "tolerance"),
    )
)
# A heading that is not here may be the user's name for a class or a factor, so it stays as it is.
_CAPITALISED = _BOUNDED | {
    *("eigenvalue", "proportion", "cumulative", "share", "items", "prior", "reason"),
    *("factor", "estimate", "low", "high", "action", "variable"),
}
_HEADINGS = {"chi2": "χ²", "p_value": "p", "rmsea": "RMSEA", "rmsr": "RMSR", "tli": "TLI", "bic": "BIC"}
# These widths are in letters.
_ROOM_FOR_NAMES = 44
_WIDTH_OF_A_NUMBER = 6
_GAP = 2
_SYMBOLS = ("p", "n", "k", "df", "F")
_SYMBOL_IN_TEXT = re.compile(r"(?<![^ (])([pnNk](?= [<=] )|F(?=\([0-9]))")


def text_of(sentence: str | Sentence, digits: int) -> str:
    if isinstance(sentence, str):
        return printable(sentence)
    numbers = [cell if isinstance(cell, str) else _number(cell, digits, bounded=False) for cell in sentence.numbers]
    return sentence_text(Sentence(sentence.template.replace("chi2", "χ²"), numbers), digits)


def with_italics(text: str) -> Text:
    """The symbols of statistics are italic."""
    return [Span(piece, italic=at % 2 == 1) for at, piece in enumerate(_SYMBOL_IN_TEXT.split(text)) if piece]


def table_of(grid: Grid, number: int, title: str, note: str, digits: int) -> NumberedTable:
    if numbers := _numbers_for_names(grid):
        grid = _numbered(grid, numbers)
        key = "; ".join(f"{short} = {printable(name)}" for name, short in numbers.items())
        note = f"{key}. {note}".strip()
    header = _header(grid)
    bounded = [_is_bounded(grid, column) for column in range(len(header))]

    def spans(cells: Sequence[Cell]) -> list[Span]:
        name, *others = cells
        numbers = [Span(_number(cell, digits, own), bold=is_strong(cell)) for cell, own in zip(others, bounded[1:])]
        return [Span(cell_text(name, digits)), *numbers]

    rows = [spans(cells) for cells in rows_as_shown(grid, digits)]
    # A row beneath may mix kinds of number with its column, so each of its cells says whether it is bounded.
    beneath = [
        (label, [[Span(_number(cell, digits, bounded=False)) for cell in cells] for cells in group])
        for label, group in grid.beneath
    ]
    prose = [len(header) - 1] if grid.prose else []
    if grid.wording:
        header[0] = Span("Variable and wording")
        rows = [[_worded(row[0], text), *row[1:]] for row, text in zip(rows, grid.wording)]
        prose.append(0)
    groups = [RowGroup("", rows), *(RowGroup(label, group) for label, group in beneath)]
    return NumberedTable(number, printable(title), header, groups, prose, with_italics(note))


def _numbers_for_names(grid: Grid) -> dict[str, str]:
    """Factors whose names would not fit across the page are numbered, and the note says which is which."""
    # The general factor's g stays, so that the others have the same numbers in every table.
    names = [name for name in grid.header[1:] if name in grid.bounded and name != "g"]
    widths = [width_of(name) for name in names]
    if sum(widths) + _GAP * len(widths) <= _ROOM_FOR_NAMES or max(widths) <= _WIDTH_OF_A_NUMBER:
        return {}
    return {name: str(number) for number, name in enumerate(names, start=1)}


def _numbered(grid: Grid, numbers: Mapping[str, str]) -> Grid:
    def renamed(name: Cell, *cells: Cell) -> list[Cell]:
        return [f"{numbers[name]}. {name}" if isinstance(name, str) and name in numbers else name, *cells]

    return replace(
        grid,
        header=[grid.header[0], *(numbers.get(name, name) for name in grid.header[1:])],
        bounded=[numbers.get(name, name) for name in grid.bounded],
        beneath=[(label, [renamed(*row) for row in rows]) for label, rows in grid.beneath],
    )


def _worded(name: Span, wording: str) -> Span:
    return Span(f"{name.text}. {printable(wording)}") if wording else name


def _header(grid: Grid) -> list[Span]:
    first, *others = map(printable, grid.header)
    # A confusion table is headed by the user's classes.
    if first == "actual":
        return [Span("Actual"), *map(Span, others)]
    headings = [Span(name) if name in grid.bounded else _heading(name) for name in others]
    return [_heading(first if first in _SYMBOLS else _capitalised(first)), *headings]


def _heading(name: str) -> Span:
    name = _HEADINGS.get(name, name)
    return Span(_capitalised(name) if name in _CAPITALISED else name, italic=name in _SYMBOLS)


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def _is_bounded(grid: Grid, column: int) -> bool:
    return grid.header[column] in grid.bounded or (grid.header[column] in _BOUNDED and _are_small(grid, column))


def _are_small(grid: Grid, column: int) -> bool:
    """Communalities, for one, may be in the variables' units."""
    cells = (row[column] for row in grid.rows)
    values = (cell.value if isinstance(cell, Styled) else cell for cell in cells)
    return not any(isinstance(value, float) and abs(value) > 1 + 1e-9 for value in values)


def _number(cell: Cell, digits: int, bounded: bool) -> str:
    """A cell's text, with a true minus sign, and with no leading zero if it cannot pass 1."""
    text = cell_text(cell, digits)
    # A column of sizes is text by now.
    if isinstance(cell, str) and not re.fullmatch(r"-?[0-9]+\.[0-9]+(e[-+][0-9]+)?", cell):
        return text
    if bounded or (isinstance(cell, Styled) and cell.style in ("p", "p=", "bounded", "bounded index")):
        text = re.sub(r"(?<![0-9])0(?=\.)", "", text)
    return re.sub("^-", "−", text)
